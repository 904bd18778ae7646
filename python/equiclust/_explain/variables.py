"""A table's columns one value at a time, as numbers or as levels."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import is_blank, is_category_type
from equiclust._data.column import Column
from equiclust._data.level_values import as_text
from equiclust._data.names import unnamed
from equiclust._data.rows import Rows, spread
from equiclust._data.times import as_seconds
from equiclust._sql.dialects import DUCKDB, joined
from equiclust.typing import Scale

ROW_TOTAL, ROW_LENGTH = "row total", "row length"
ALL_ZERO = "all 0"


@dataclass(frozen=True)
class Variable:
    """A column of plain values, a field of a struct, or one `place` in an array."""

    name: str
    series: pl.Series
    column: Column
    is_feature: bool = True
    place: int | None = None
    feature: int | None = None
    """Its place among the model's features, if it has the values of one."""
    is_share: bool = False
    """Whether its values are shares of their rows."""
    gap: str = "missing"
    """The word for its lack of a value."""
    sql: str | None = None
    """How a database computes it, if it is no column as it stands."""

    @property
    def has_levels(self) -> bool:
        dtype = self.series.dtype
        if self.column.order:
            return False
        return self.column.kind == "category" or dtype == pl.Boolean or is_category_type(dtype)

    def numbers(self) -> NDArray[np.float64]:
        """Times are in seconds. A value that is missing or infinite is NaN."""
        series = unnamed(self.series)
        if self.column.order:
            return self.column.steps(series).astype(np.float64)
        values = as_seconds(series) if series.dtype.is_temporal() else series.cast(pl.Float64)
        numbers = values.to_numpy()
        return np.where(np.isfinite(numbers), numbers + 0.0, np.nan)

    def levels(self) -> tuple[NDArray[np.int64], list[str]]:
        """Each row's place among the levels, or -1 if it has none, and the levels in order."""
        text = as_text(self.series)
        dtype, seen = self.series.dtype, text.drop_nulls().unique().sort()
        if isinstance(dtype, pl.Enum):
            seen = seen.cast(dtype).sort()
        levels = [level for level in seen if not is_blank(level)]
        places = text.cast(pl.Enum(levels), strict=False).to_physical()
        return places.cast(pl.Int64).fill_null(-1).to_numpy(), levels


def features_of(rows: Rows) -> Iterator[Variable]:
    """Under the names that the rows have them by."""
    layout = rows.own_layout or rows.layout
    origin = rows.origin
    found = layout.find(origin) if isinstance(origin, pl.DataFrame) else layout.series(origin)
    for column, span, series in zip(layout.columns, layout.spans, found, strict=True):
        if column.width is None:
            yield Variable(layout.names[span.start], series, column, feature=span.start)
        else:
            for place, one in enumerate(spread(series, column.width)):
                yield Variable(
                    layout.names[span.start + place],
                    one,
                    column,
                    place=place,
                    feature=span.start + place,
                )


def on_sphere(rows: Rows, scale: Scale) -> tuple[Callable[[Variable], Variable], Variable]:
    """What gives a feature as the model sees it under "share" or "unit", and the rows' sizes."""
    sizes, terms = np.zeros(len(rows)), []
    for variable in features_of(rows):
        values = np.nan_to_num(variable.numbers())
        sizes = sizes + values if scale == "share" else np.hypot(sizes, values)
        terms.append(f"COALESCE({_number_sql(variable)}, 0)")
    total, divisors = joined(" + ", terms), np.where(sizes > 0, sizes, np.nan)

    has_zeros = not sizes.all()

    def divided(variable: Variable) -> Variable:
        return replace(
            variable,
            series=pl.Series(variable.numbers() / divisors, nan_to_null=True),
            is_share=scale == "share",
            gap=ALL_ZERO if has_zeros else variable.gap,
            sql=f"({_number_sql(variable)} / NULLIF({total}, 0))",
        )

    name = ROW_TOTAL if scale == "share" else ROW_LENGTH
    return divided, Variable(name, pl.Series(sizes), Column(name), is_feature=False)


def _number_sql(variable: Variable) -> str:
    return DUCKDB.number(DUCKDB.column(variable.column, variable.place), variable.series.dtype)


def is_plain(dtype: pl.DataType) -> bool:
    return (
        dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean or is_category_type(dtype)
    )


def other_columns(rows: Rows, left_out: Collection[str | None]) -> Iterator[Variable]:
    """Those of numbers, times or levels that are no features."""
    features = set((rows.own_layout or rows.layout).inputs)
    for series in () if rows.frame is None else rows.frame.get_columns():
        if series.name not in features and series.name not in left_out and is_plain(series.dtype):
            yield Variable(series.name, series, Column(series.name), is_feature=False)
