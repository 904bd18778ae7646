"""Results as Polars objects: labels, prototypes and tables with a column per cluster."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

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


def summary_columns(
    clusters: pl.Series, sizes: ArrayLike, shares: ArrayLike, positions: ArrayLike | None
) -> list[pl.Series]:
    """The first columns of `prototypes_`."""
    summary = (clusters, pl.Series(np.asarray(sizes, np.int64)), pl.Series(np.asarray(shares)))
    own = [series.alias(name) for name, series in zip(SUMMARY, summary, strict=True)]
    return (
        own
        if positions is None
        else [*own, pl.Series("row_index", np.asarray(positions, np.int64))]
    )


def agreement_columns(
    clusters: pl.Series, sizes: ArrayLike, agreeing: ArrayLike
) -> list[pl.Series]:
    with np.errstate(invalid="ignore"):
        return [clusters, float_series(np.divide(agreeing, sizes)).alias("agreement")]


def prototypes_table(fitted: Fitted) -> pl.DataFrame:
    training = fitted.training
    own = summary_columns(
        cluster_column(fitted), training.sizes, training.shares, training.positions
    )
    ids = [] if fitted.prototypes.ids is None else [fitted.prototypes.ids]
    if fitted.prototypes.rows is None:
        features = fitted.layout.series(fitted.where_present(fitted.prototypes.centres))
        if fitted.training.presence is not None:
            features = map(nulled, features)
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


def nulled(series: pl.Series) -> pl.Series:
    return unnamed(series).fill_nan(None).alias(series.name) if series.dtype.is_float() else series


def empty_prototypes_table(
    layout: Layout, rows: pl.DataFrame | None, ids: pl.Series | None
) -> pl.DataFrame:
    """An empty table with the columns of `prototypes`. For a row method, `rows` has their types."""
    own = summary_columns(pl.Series(dtype=pl.UInt32), [], [], None if rows is None else [])
    if rows is None:
        return beside(own, layout.series(np.empty((0, layout.width))))
    return beside(own, [*([] if ids is None else [ids.clear()]), *layout.find(rows.clear())])


def cluster_columns(fitted: Fitted) -> Sequence[str]:
    return fitted.prototypes.names or [f"cluster_{cluster}" for cluster in range(fitted.clusters)]
