"""Results as Polars objects: labels, prototypes and tables with a column per cluster."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.layout import Layout
from equiclust._data.memory import require_room
from equiclust._data.names import unnamed
from equiclust._engine.start import SUMMARY
from equiclust._model.state import Fitted


def label_series(labels: NDArray[np.uint32], dtype: pl.DataType | None = None) -> pl.Series:
    series = pl.Series("cluster", labels)
    if len(labels) and labels[labels.argmax()] == _core.NO_LABEL:
        unlabelled = np.flatnonzero(labels == _core.NO_LABEL)
        require_room(values=len(labels) + 2 * len(unlabelled))
        series = series.scatter(unlabelled, None)
    if isinstance(dtype, pl.Enum):
        require_room(values=len(labels))
        return pl.Series("cluster", dtype.categories, dtype).gather(series)
    return series


def float_series(values: NDArray[np.float64]) -> pl.Series:
    """The values, with null for NaN."""
    values = np.ascontiguousarray(values)
    require_room(values=len(values))
    return pl.Series(values, nan_to_null=True)


def flag_series(flags: NDArray[np.bool_]) -> pl.Series:
    require_room(nbytes=flags.nbytes)
    return pl.Series(flags)


def cluster_column(fitted: Fitted) -> pl.Series:
    return label_series(np.arange(fitted.clusters, dtype=np.uint32), fitted.label_type)


def beside(own: Iterable[pl.Series], theirs: Iterable[pl.Series]) -> pl.DataFrame:
    """Our columns, then the user's. One whose name is taken gets `_right`, as in a join."""
    columns = {series.name: series for series in own}
    theirs = list(theirs)
    require_room(columns=len(theirs))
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
        pl.Series(fitted.sizes, dtype=pl.Int64),
        pl.Series(fitted.shares),
    )
    own = [series.alias(name) for name, series in zip(SUMMARY, summary, strict=True)]
    if fitted.positions is not None:
        own.append(pl.Series("row_index", fitted.positions, pl.Int64))
    ids = [] if fitted.ids is None else [fitted.ids]
    if fitted.rows is None:
        features = fitted.layout.series(fitted.where_present(fitted.centres))
        if fitted.presence is not None:
            features = map(_nulled, features)
    else:
        features = fitted.layout.find(fitted.rows)
    return beside(own, [*ids, *features])


def components_table(fitted: Fitted) -> pl.DataFrame:
    assert fitted.components is not None, "only archetypes have components"
    clusters, positions, weights = zip(*fitted.components, strict=True)
    own = [
        label_series(np.array(clusters, np.uint32), fitted.label_type),
        pl.Series("row_index", positions, pl.Int64),
        pl.Series("weight", weights),
    ]
    table = beside(own, [] if fitted.component_ids is None else [fitted.component_ids])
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
    return fitted.names or [f"cluster_{cluster}" for cluster in range(fitted.clusters)]


def per_cluster_table(values: NDArray[np.float64], names: Sequence[str]) -> pl.DataFrame:
    # Each column passes through NumPy on its way.
    require_room(values=values.size + 2 * len(values), columns=len(names))
    columns = zip(names, values.T, strict=True)
    return pl.DataFrame([pl.Series(name, column, nan_to_null=True) for name, column in columns])
