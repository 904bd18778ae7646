"""Rows in memory, beside the frame or array that they came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.columns import shaped
from equiclust._data.layout import Layout
from equiclust._data.memory import gather
from equiclust._data.names import unnamed
from equiclust._data.parts import Part


@dataclass(frozen=True)
class Rows:
    """Rows in memory."""

    parts: list[Part]
    layout: Layout
    frame: pl.DataFrame | None = None
    """Where they came from, unless that was an array."""
    ids: pl.Series | None = None
    array: NDArray[Any] | None = None
    """Where they came from, unless that was a frame."""
    by_position: Layout | None = None
    """The frame's own features, if they were matched to `layout` by position."""

    def __len__(self) -> int:
        return sum(part.rows for part in self.parts)

    def weights(self) -> NDArray[np.float64]:
        pieces = (np.ones(p.rows) if p.weights is None else p.weights for p in self.parts)
        weights = np.concatenate(list(pieces))
        for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0)):
            raise ValueError(f"the weight in row {row} is {weights[row]}; it must be 0 or more")
        return weights

    def reweighted(self, weights: NDArray[np.float64]) -> Rows:
        ends = np.cumsum([part.rows for part in self.parts[:-1]], dtype=int)
        pieces = np.split(weights, ends)
        parts = [part._replace(weights=w) for part, w in zip(self.parts, pieces, strict=True)]
        return replace(self, parts=parts)

    def take(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The features of some rows."""
        values = np.empty((len(rows), self.layout.width))
        start = 0
        for part in self.parts:
            inside = (start <= rows) & (rows < start + part.rows)
            values[inside] = part.take(rows[inside] - start)
            start += part.rows
        return values

    def ids_at(self, rows: Sequence[int]) -> pl.Series | None:
        # `Series.gather` would read some names as patterns.
        return None if self.ids is None else gather(self.ids.to_frame(), rows).to_series()

    def originals(self, rows: Sequence[int]) -> pl.DataFrame | None:
        """Some rows of the columns `layout.inputs`, in the types that they came in.

        None for complete rows of a float64 array, which have nothing to keep, and may be slow to
        make a frame of.
        """
        if self.frame is None:
            assert self.array is not None, "rows come from a frame or an array"
            chosen_rows = self.array[list(rows)]
            is_plain = chosen_rows.dtype == np.float64 and not np.isnan(chosen_rows).any()
            return None if is_plain else self.layout.frame(chosen_rows)
        if self.by_position is None:
            return gather(self.layout.select(self.frame), list(rows))
        chosen = gather(self.frame, list(rows))
        found = zip(self.by_position.find(chosen), self.by_position.columns, strict=True)
        features = (one for series, column in found for one in spread(series, column.width))
        return pl.DataFrame(dict(zip(self.layout.inputs, features, strict=True)))


def spread(series: pl.Series, width: int | None) -> list[pl.Series]:
    """A column of numbers as it is, and one of arrays or lists as a column for each place."""
    if width is None:
        return [series]
    arrays = unnamed(shaped(series, width)).arr
    return [arrays.get(place) for place in range(width)]
