"""Columns as the arrays that the core borrows, copied only where they have to be."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.categories import Levels
from equiclust._data.dtypes import NATIVE_TYPES
from equiclust._data.names import unnamed

# Float32 holds every value of these types.
_NARROW = frozenset({pl.Float32, pl.Float16, pl.Int16, pl.Int8, pl.UInt16, pl.UInt8, pl.Boolean})

# Chunks that average fewer rows than this are cheaper to join than to visit one by one.
_LEAST_CHUNK_ROWS = 4096


Panel: TypeAlias = NDArray[Any] | Levels


class Part(NamedTuple):
    """A run of rows: contiguous, aligned arrays of one or more features each, side by side."""

    rows: int
    panels: list[Panel]
    weights: NDArray[np.float64] | None = None
    eligible: NDArray[np.uint8] | None = None
    """1 for a row that may be a prototype, and `_core.KEPT` for one that must."""

    def run(self, start: int, end: int) -> Part:
        """Some of the rows and their weights, in place."""
        panels = [
            Levels(panel.numbers[start:end], panel.features)
            if isinstance(panel, Levels)
            else panel[start:end]
            for panel in self.panels
        ]
        weights = None if self.weights is None else self.weights[start:end]
        return Part(end - start, panels, weights)

    def take(self, rows: NDArray[np.intp] | slice) -> NDArray[np.float64]:
        return np.column_stack(
            [
                panel.spread(rows) if isinstance(panel, Levels) else panel[rows].astype(np.float64)
                for panel in self.panels
            ]
        )


def take(parts: list[Part], width: int, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    values, start = np.empty((len(rows), width)), 0
    for part in parts:
        inside = (start <= rows) & (rows < start + part.rows)
        values[inside] = part.take(rows[inside] - start)
        start += part.rows
    return values


def checked_weights(parts: list[Part]) -> NDArray[np.float64]:
    weights = np.concatenate([np.ones(p.rows) if p.weights is None else p.weights for p in parts])
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0)):
        raise ValueError(f"the weight in row {row} is {weights[row]}; it must be 0 or more")
    return weights


def array_of(panel: Panel) -> NDArray[Any]:
    return panel.numbers if isinstance(panel, Levels) else panel


def as_parts(
    encoded: list[pl.Series | Levels],
    weights: NDArray[np.float64] | None,
    eligible: NDArray[np.uint8] | None,
) -> list[Part]:
    """A part for each chunk of the first column, or one in all if the chunks are short."""
    columns = [column for column in encoded if isinstance(column, pl.Series)]
    if len(columns) < len(encoded):
        # Levels are a copy in one piece, and their many features make a copy of the others cheap.
        numbers = map(_panel, columns)
        mixed = [column if isinstance(column, Levels) else next(numbers) for column in encoded]
        return [Part(len(array_of(mixed[0])), mixed, weights, eligible)]
    rows = len(columns[0])
    if not 1 < columns[0].n_chunks() <= rows // _LEAST_CHUNK_ROWS:
        return [Part(rows, [*map(_panel, columns)], weights, eligible)]
    bounds = itertools.accumulate(columns[0].chunk_lengths(), initial=0)
    runs = [slice(start, end) for start, end in itertools.pairwise(bounds)]
    return [
        Part(
            run.stop - run.start,
            [_panel(series[run]) for series in columns],
            None if weights is None else weights[run],
            None if eligible is None else eligible[run],
        )
        for run in runs
    ]


def as_weights(series: pl.Series) -> NDArray[np.float64]:
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        raise TypeError(f"weights must be numbers, not {series.dtype}; cast them to Float64")
    return series.cast(pl.Float64).to_numpy()


def as_eligible(eligible: pl.Series | None, keep: pl.Series | None) -> NDArray[np.uint8] | None:
    """As in `Part`. A row to keep need not be eligible."""
    marks = None if eligible is None else _mask("eligible", eligible).view(np.uint8)
    if keep is None:
        return marks
    return np.where(
        _mask("keep", keep), np.uint8(_core.KEPT), np.uint8(1) if marks is None else marks
    )


def _mask(role: str, series: pl.Series) -> NDArray[np.bool_]:
    """Null counts as false, as in `filter`."""
    if series.dtype != pl.Boolean:
        raise TypeError(f"{role} must be Boolean, not {series.dtype}; use a comparison")
    return series.fill_null(value=False).to_numpy()


def _panel(series: pl.Series) -> NDArray[Any]:
    """The values in place, if they are one chunk of a type that the core reads, with no null."""
    dtype = series.dtype
    if type(dtype.inner if isinstance(dtype, pl.Array) else dtype) in NATIVE_TYPES:
        with suppress(RuntimeError):
            return series.to_numpy(allow_copy=False)
    return _copy(series)


def _copy(series: pl.Series) -> NDArray[Any]:
    """The values, with NaN for null."""
    dtype = series.dtype
    if isinstance(dtype, pl.Array):
        if series.has_nulls() or type(dtype.inner) not in NATIVE_TYPES:
            wide = pl.Float32() if type(dtype.inner) in _NARROW else pl.Float64()
            series = series.cast(pl.Array(wide, dtype.size))
        values = series.to_numpy()
        if series.has_nulls():
            values = np.where(unnamed(series).is_null().to_numpy()[:, None], np.nan, values)
        return np.ascontiguousarray(values)
    if type(dtype) not in NATIVE_TYPES:
        series = series.cast(pl.UInt8 if dtype == pl.Boolean else pl.Float64)
    return series.to_numpy()
