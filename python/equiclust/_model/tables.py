"""Results as Polars objects: labels, prototypes and tables with a column per cluster."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.layout import Layout
from equiclust._data.names import unnamed
from equiclust._data.source import label_series
from equiclust._model.fitted import Fitted
from equiclust._options.start import SUMMARY


def float_series(values: NDArray[np.float64]) -> pl.Series:
    """The values, with null for NaN."""
    return pl.Series(np.ascontiguousarray(values), nan_to_null=True)


def cluster_column(fitted: Fitted) -> pl.Series:
    return label_series(np.arange(fitted.clusters, dtype=np.uint32), fitted.label_type)


def beside(own: Iterable[pl.Series], theirs: Iterable[pl.Series]) -> pl.DataFrame:
    """Our columns, then the user's. One whose name is taken gets `_right`, as in a join."""
    columns = {series.name: series for series in own}
    theirs = list(theirs)
    wanted = {series.name for series in theirs}
    for series in theirs:
        name = series.name
        while name in columns or (name != series.name and name in wanted):
            name += "_right"
        columns[name] = series.alias(name)
    return pl.DataFrame(list(columns.values()))


def prototypes_table(fitted: Fitted) -> pl.DataFrame:
    summary = (
        cluster_column(fitted),
        pl.Series(fitted.training.sizes, dtype=pl.Int64),
        pl.Series(fitted.training.shares),
    )
    own = [series.alias(name) for name, series in zip(SUMMARY, summary, strict=True)]
    if fitted.training.positions is not None:
        own.append(pl.Series("row_index", fitted.training.positions, pl.Int64))
    ids = [] if fitted.prototypes.ids is None else [fitted.prototypes.ids]
    if fitted.prototypes.rows is None:
        features = fitted.layout.series(fitted.where_present(fitted.prototypes.centres))
        if fitted.training.presence is not None:
            features = map(_nulled, features)
    else:
        features = fitted.layout.find(fitted.prototypes.rows)
    return beside(own, [*ids, *features])


def components_table(fitted: Fitted) -> pl.DataFrame:
    assert fitted.prototypes.components is not None, "only archetypes have components"
    clusters, positions, weights = zip(*fitted.prototypes.components, strict=True)
    own = [
        label_series(np.array(clusters, np.uint32), fitted.label_type),
        pl.Series("row_index", positions, pl.Int64),
        pl.Series("weight", weights),
    ]
    table = beside(
        own, [] if fitted.prototypes.component_ids is None else [fitted.prototypes.component_ids]
    )
    return table[:, [0, 1, *range(3, table.width), 2]]


def _nulled(series: pl.Series) -> pl.Series:
    return unnamed(series).fill_nan(None).alias(series.name) if series.dtype.is_float() else series


def empty_prototypes_table(layout: Layout, rows: pl.DataFrame | None) -> pl.DataFrame:
    """An empty table with the columns of `prototypes`. For a row method, `rows` has their types."""
    own = dict(SUMMARY)
    if rows is None:
        features = layout.series(np.empty((0, layout.width)))
    else:
        own["row_index"] = pl.Int64()
        features = layout.find(rows.clear())
    return beside(pl.DataFrame(schema=own).get_columns(), features)


def cluster_columns(fitted: Fitted) -> Sequence[str]:
    return fitted.prototypes.names or [f"cluster_{cluster}" for cluster in range(fitted.clusters)]
