"""Rows in memory, beside the frame or array that they came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.checks.review import Tally
from equiclust._data.dtypes import shaped
from equiclust._data.layout import Layout
from equiclust._data.names import unnamed
from equiclust._data.parts import Part, checked_weights, take
from equiclust._data.source import Results


@dataclass(frozen=True)
class Rows:
    """Rows in memory."""

    parts: list[Part]
    layout: Layout
    origin: pl.DataFrame | NDArray[Any]
    ids: pl.Series | None = None
    tally: Tally = field(default_factory=dict)
    """The levels that the layout was learnt from."""
    own_layout: Layout | None = None
    """The frame's own features, if they were matched to `layout` by position."""
    results: Results = field(default_factory=Results)

    @property
    def frame(self) -> pl.DataFrame | None:
        return self.origin if isinstance(self.origin, pl.DataFrame) else None

    def __len__(self) -> int:
        return sum(part.rows for part in self.parts)

    def weights(self) -> NDArray[np.float64]:
        return checked_weights(self.parts)

    def reweighted(self, weights: NDArray[np.float64]) -> Rows:
        ends = np.cumsum([part.rows for part in self.parts[:-1]], dtype=int)
        pieces = np.split(weights, ends)
        parts = [part._replace(weights=w) for part, w in zip(self.parts, pieces, strict=True)]
        return replace(self, parts=parts)

    def take(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The features of some rows."""
        return take(self.parts, self.layout.width, rows)

    def ids_at(self, rows: Sequence[int]) -> pl.Series | None:
        # `Series.gather` would read some names as patterns.
        return None if self.ids is None else self.ids.to_frame()[rows].to_series()

    def originals(self, rows: Sequence[int]) -> pl.DataFrame | None:
        """Some rows of the columns `layout.inputs`, in the types that they came in.

        None for complete rows of a float64 array, which have nothing to keep, and may be slow to
        make a frame of.
        """
        if isinstance(self.origin, np.ndarray):
            chosen_rows = self.origin[list(rows)]
            is_plain = chosen_rows.dtype == np.float64 and not np.isnan(chosen_rows).any()
            return None if is_plain else self.layout.frame(chosen_rows)
        if self.own_layout is None:
            return self.layout.select(self.origin)[list(rows)]
        chosen = self.origin[list(rows)]
        found = zip(self.own_layout.find(chosen), self.own_layout.columns, strict=True)
        features = (one for series, column in found for one in spread(series, column.width))
        return pl.DataFrame(dict(zip(self.layout.inputs, features, strict=True)))


def spread(series: pl.Series, width: int | None) -> list[pl.Series]:
    """A column of numbers as it is, and one of arrays or lists as a column for each place."""
    if width is None:
        return [series]
    arrays = unnamed(shaped(series, width)).arr
    return [arrays.get(place) for place in range(width)]
