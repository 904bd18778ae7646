"""A table's columns one value at a time, as numbers or as levels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import is_blank, is_category_type
from equiclust._data.column import Column
from equiclust._data.layout import Layout
from equiclust._data.level_values import as_text
from equiclust._data.names import unnamed
from equiclust._data.rows import Rows, spread
from equiclust._data.times import as_seconds


@dataclass(frozen=True)
class Variable:
    """A column of plain values, a field of a struct, or one `place` in an array."""

    name: str
    series: pl.Series
    column: Column
    is_feature: bool = True
    place: int | None = None

    @property
    def has_levels(self) -> bool:
        dtype = self.series.dtype
        return self.column.kind == "category" or dtype == pl.Boolean or is_category_type(dtype)

    def numbers(self) -> NDArray[np.float64]:
        """Times are in seconds. A value that is missing or infinite is NaN."""
        series = unnamed(self.series)
        values = as_seconds(series) if series.dtype.is_temporal() else series.cast(pl.Float64)
        numbers = values.to_numpy()
        return np.where(np.isfinite(numbers), numbers + 0.0, np.nan)

    def levels(self) -> tuple[NDArray[np.int64], list[str]]:
        """Each row's place among the levels, or -1 if it has none, and the levels in order."""
        text = as_text(self.series)
        levels = [level for level in text.drop_nulls().unique().sort() if not is_blank(level)]
        places = text.cast(pl.Enum(levels), strict=False).to_physical()
        return places.cast(pl.Int64).fill_null(-1).to_numpy(), levels


def features_of(rows: Rows) -> Iterator[Variable]:
    """Under the names that the rows have them by."""
    layout = rows.own_layout or rows.layout
    origin = rows.origin
    found = layout.find(origin) if isinstance(origin, pl.DataFrame) else layout.series(origin)
    for column, span, series in zip(layout.columns, layout.spans, found, strict=True):
        if column.width is None:
            yield Variable(layout.names[span.start], series, column)
        else:
            for place, one in enumerate(spread(series, column.width)):
                yield Variable(layout.names[span.start + place], one, column, place=place)


def other_columns(frame: pl.DataFrame, layout: Layout, id: str | None) -> Iterator[Variable]:
    """Those of numbers, times or levels that are no features."""
    for series in frame.get_columns():
        dtype = series.dtype
        is_plain = dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean
        if series.name not in (id, *layout.inputs) and (is_plain or is_category_type(dtype)):
            yield Variable(series.name, series, Column(series.name), is_feature=False)
