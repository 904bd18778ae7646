"""`init`: checked when it is given, and matched to the features once they are known."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import choice
from equiclust._data.arrays import densified, is_sparse, readable, unmasked
from equiclust._data.frame_bytes import Pickled
from equiclust._data.layout import Layout
from equiclust._data.source import as_points
from equiclust._options.methods import Method

SUMMARY: dict[str, pl.DataType] = {
    "cluster": pl.UInt32(),
    "cluster_size": pl.Int64(),
    "cluster_share": pl.Float64(),
}
"""The first columns of `prototypes_`."""

Start: TypeAlias = NDArray[Any] | pl.DataFrame | str | Callable[..., Any] | None


def is_drawn(init: object) -> bool:
    """Whether each run has another start."""
    return isinstance(init, str) or callable(init)


def is_given(init: object) -> TypeGuard[NDArray[Any] | pl.DataFrame]:
    return isinstance(init, np.ndarray | pl.DataFrame)


def without_summary(prototypes: pl.DataFrame) -> pl.DataFrame:
    """Any frame but `prototypes_` stays as it is."""
    if not _has_summary(prototypes):
        return prototypes
    if "row_index" in prototypes:
        raise ValueError(
            "these prototypes may have an id beside their features; select the features"
        )
    return prototypes.drop(list(SUMMARY))


def _has_summary(frame: pl.DataFrame) -> bool:
    return frame.columns[: len(SUMMARY)] == list(SUMMARY)


def check_init(init: Any, method: Method, clusters: int) -> Start:
    """Prototypes as a frame or a float matrix, labels as a vector, "random" or a function."""
    if isinstance(init, str):
        return "random" if choice("init", init, ("k-means++", "random")) == "random" else None
    if init is None or callable(init):
        function: Callable[..., Any] | None = init
        return function
    wanted = f"init must be {clusters} prototypes, one per row of a 2-D array or a frame"
    if method.starts_from_labels:
        wanted += ", or one integer label per row"
    start: NDArray[Any] | pl.DataFrame = densified(init) if is_sparse(init) else as_points(init)
    if not isinstance(start, pl.DataFrame):
        try:
            start = np.array(unmasked(start), dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{wanted}; leave it out for the default start ({error})") from None
        if start.ndim == 1 and method.starts_from_labels:
            return _check_labels(start, clusters)
        _check_finite(start)
    if len(start.shape) != 2 or len(start) != clusters:
        raise ValueError(f"{wanted}, but its shape is {start.shape}")
    return start


def flat_start(init: NDArray[Any] | pl.DataFrame, layout: Layout, rows: int) -> NDArray[Any]:
    """A checked start as the core takes it, for a table of this shape."""
    if isinstance(init, pl.DataFrame):
        # A prototype of rows with gaps may have gaps itself. The core refuses them for other rows.
        are_rows = _has_summary(init) and "row_index" in init
        init = _features_of(init, layout)
        if layout.has_categories and not are_rows:
            _fill_levels(init, layout)
    if init.ndim == 1 and len(init) != rows:
        raise ValueError(f"init has {len(init)} labels for {rows} rows; give one per row")
    if init.ndim == 2 and init.shape[1] != layout.width:
        raise ValueError(f"init has {init.shape[1]} columns for {layout.width} features")
    return readable(init).ravel()


def _features_of(frame: pl.DataFrame, layout: Layout) -> NDArray[np.float64]:
    """The features of a frame of prototypes, by name, or in order for the rows of an array."""
    in_order = layout.matches_by_position(frame.columns)
    if _has_summary(frame):
        # In `prototypes_` the features come last, some perhaps with a suffix.
        last = frame[:, -len(layout.columns) :]
        titles = [column.title for column in layout.columns]
        if in_order or without_suffixes(last.columns) == without_suffixes(titles):
            if layout.is_numeric:
                return Layout.of(last).matrix(last)
            renamed = (series.alias(title) for series, title in zip(last, titles, strict=True))
            return layout.matrix(layout.assemble(renamed))
    try:
        return (Layout.of(frame) if in_order else layout).matrix(frame)
    except ValueError as error:
        raise ValueError(f"in init, {error}") from None


def _fill_levels(start: NDArray[np.float64], layout: Layout) -> None:
    """A mean shows a null for pooled levels. With no pool, it starts equally far from all."""
    for column, span in zip(layout.columns, layout.spans, strict=True):
        if (category := column.category) and (category.levels or category.pooled):
            shares = np.eye(category.features)
            unnamed = np.isnan(start[:, span.start])
            start[unnamed, span] = shares[-1] if category.pooled else shares.mean(axis=0)


def bare_start(init: Any, features: list[str]) -> Any:
    """`init` without an index, the table that it was cut from, or columns beside the features."""
    if not isinstance(init := as_points(init), pl.DataFrame):
        return np.asanyarray(init) if hasattr(init, "__array__") else init
    columns = [series for series in init if series.dtype != pl.Object]
    names = [series.name for series in columns]
    # A start that lacks the features' names is matched to them by position.
    if features and set(features) <= set(names):
        wanted = {*SUMMARY, *without_suffixes(features)}
        plain = zip(columns, without_suffixes(names), strict=True)
        columns = [series for series, name in plain if name in wanted]
    return Pickled(pl.DataFrame(columns))


def without_suffixes(names: list[str]) -> list[str]:
    return [name.replace("_right", "") for name in names]


def _check_finite(prototypes: NDArray[np.float64]) -> None:
    if not np.isfinite(prototypes).all():
        raise ValueError("init has a missing or infinite value; give finite prototypes")


def _check_labels(labels: NDArray[np.float64], clusters: int) -> NDArray[np.uint32]:
    """Null and -1 mark rows that have no label, which the fit must be skipping too."""
    labels = np.where(np.isnan(labels), -1, labels)
    for row in np.flatnonzero((labels < -1) | (labels >= clusters) | (labels != labels.round())):
        raise ValueError(
            f"init has the label {labels[row]:g} in row {row}, but labels must be integers from 0 "
            f"to {clusters - 1}; prototypes need a 2-D array"
        )
    return labels.astype(np.int32).view(np.uint32)
