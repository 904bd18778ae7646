"""Numbers, shares, dates and levels as a reader would say them."""

from __future__ import annotations

import datetime
import math

import numpy as np
import polars as pl

from equiclust._data.layout import Layout
from equiclust._data.level_values import is_value_type, value_type
from equiclust._data.times import DAY, from_seconds

_CLOCK_STEPS = (DAY, 3600, 60, 1)
_YEAR = 365 * DAY


def format_share(value: float) -> str:
    return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"


def format_percent(value: float) -> str:
    """In two digits, and never all or none unless it is."""
    if 0.995 <= value < 1 - 1e-9:
        return ">99%"
    return format_share(value).replace(".0%", "%") if 1e-9 < value < 0.1 else f"{abs(value):.0%}"


def quoted(level: str, dtype: pl.DataType | None) -> str:
    """Numbers and Booleans need no marks."""
    return level if dtype is not None and is_value_type(value_type(dtype)) else f'"{level}"'


def format_level(level: str | None, share: float) -> str:
    return format_percent(share) if level is None else f"{level}: {format_percent(share)}"


def higher_of_two(low: float, high: float, dtype: pl.DataType | None) -> str | None:
    """What to call the higher of a column's two values. A 1 beside a 0 needs no name."""
    return None if (low, high) == (0, 1) else format_number(high, high - low, dtype)


def format_step(mean: float, order: tuple[str, ...], dtype: pl.DataType | None) -> str:
    """The mean of an ordinal column: the nearest level, and the place on the scale."""
    return f"{quoted(order[round(mean) - 1], dtype)}, step {mean:.1f}/{len(order)}"


def thousands_mark(value: float) -> str:
    """None in four digits, which may be a year."""
    return "," if abs(value) >= 10_000 else ""


def format_amount(value: float, spread: float) -> str:
    """About three digits, or as many as show a tenth of the column's spread."""
    digits = 3
    if 0 < spread < abs(value) < math.inf:
        needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) + 2
        digits = min(max(digits, needed), 15)
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:{thousands_mark(value)}.0f}"
    return f"{value:{thousands_mark(value)}.{digits}g}"


def level_of(layout: Layout, feature: int) -> str | None:
    """The level that a feature stands for, if it is a category's."""
    number = layout.column_of[feature]
    category = layout.columns[number].category
    place = feature - layout.spans[number].start
    return category.levels[place] if category and place < len(category.levels) else None


def format_value(
    layout: Layout,
    feature: int,
    value: float,
    spread: float,
    ends: tuple[float, float] | None,
    *,
    of_row: bool,
) -> str | None:
    """A feature's mean, or its value in one row. A category's mean is a level and its share.

    `ends` are its values, if it has only two.
    """
    number = layout.column_of[feature]
    column, dtype = layout.columns[number], layout.type_of(number)
    if math.isnan(value):
        return None
    if column.kind == "category":
        if (level := level_of(layout, feature)) is None or (of_row and value != 1):
            return None
        return quoted(level, dtype) if of_row else format_level(quoted(level, dtype), value)
    if order := column.order:
        return (
            quoted(order[round(value) - 1], dtype)
            if of_row
            else format_step(np.clip(value, 1, len(order)), order, dtype)
        )
    if dtype == pl.Boolean and of_row:
        return str(bool(value)).lower()
    if ends and not of_row:
        return format_level(higher_of_two(*ends, dtype), (value - ends[0]) / (ends[1] - ends[0]))
    return format_number(value, spread, dtype)


def format_number(value: float, spread: float, dtype: pl.DataType | None) -> str | None:
    """A plain number, or a time of this type from its seconds."""
    if math.isnan(value):
        return None
    if dtype is None or not dtype.is_temporal():
        return format_amount(value, spread)
    if dtype == pl.Duration:
        return _format_duration(value)
    return _format_moment(from_seconds("", np.array([round(value)]), dtype))


def format_rounded(value: float, width: float, spread: float, dtype: pl.DataType) -> str | None:
    """As `format_number`, without the digits that differ within `width`, but for the first."""
    width = min(width, abs(value)) if dtype not in (pl.Date, pl.Datetime) else width
    if not width > 0:
        return format_number(value, spread, dtype)
    if not dtype.is_temporal():
        decimals = math.floor(math.log10(abs(value))) - math.floor(math.log10(width))
        return format_amount(np.nan_to_num(float(f"{value:.{decimals}e}")), spread)
    step = next((step for step in _CLOCK_STEPS if step <= width), 0)
    text = format_number(value - value % step if step else value, spread, dtype)
    if text and dtype != pl.Duration and width > DAY:
        # The month, or only the year.
        return text.rsplit("-", 1 if width < _YEAR else 2)[0]
    return text


def _format_duration(seconds: float) -> str:
    if abs(seconds) < 60:
        return f"{seconds:.3g} s"
    return ("-" if seconds < 0 else "") + str(datetime.timedelta(seconds=round(abs(seconds))))


def _format_moment(moment: pl.Series) -> str | None:
    patterns = {pl.Date: "%Y-%m-%d", pl.Time: "%H:%M:%S", pl.Datetime: "%Y-%m-%d %H:%M"}
    text: str | None = moment.dt.to_string(patterns[moment.dtype.base_type()]).item()  # type: ignore[index]
    return text
