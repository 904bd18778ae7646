"""Dates, times and durations as seconds, which are the same in any unit or zone."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
DAY = 86_400
# Float64 holds today's date to about a microsecond. Digits past that are its rounding.
_FINEST_TICKS = 10**6


def kind_of_time(dtype: Any) -> Literal["date", "time", "duration"]:
    """A Date and a Datetime are of one kind. One without a zone is read as UTC."""
    return "time" if dtype == pl.Time else "duration" if dtype == pl.Duration else "date"


def as_seconds(series: pl.Series) -> pl.Series:
    ticks = series.to_physical().fill_null(0).to_numpy()
    if series.dtype == pl.Date:
        seconds = ticks * float(DAY)
    else:
        # Dividing the whole count would round it differently in each unit.
        whole, rest = np.divmod(ticks, per_second := _ticks_per_second(series.dtype))
        seconds = whole + rest / per_second
    if series.has_nulls():
        seconds[series.is_null().to_numpy()] = np.nan
    return pl.Series(series.name, seconds)


def from_seconds(name: str, seconds: NDArray[Any], dtype: Any) -> pl.Series:
    """The nearest values of this type, with null for NaN."""
    values = pl.Series(name, np.asarray(seconds, np.float64), nan_to_null=True)
    if dtype == pl.Date:
        return (values / DAY).round().cast(pl.Int32, strict=False).cast(dtype)
    per_second = _ticks_per_second(dtype)
    step = max(1, per_second // _FINEST_TICKS)
    ticks = (values * (per_second // step)).round().cast(pl.Int64, strict=False) * step
    return ticks.cast(dtype, strict=False)


def _ticks_per_second(dtype: Any) -> int:
    return _TICKS_PER_SECOND["ns" if dtype == pl.Time else dtype.time_unit]
