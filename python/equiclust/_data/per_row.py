"""An estimator's weights or mask, in any of their forms, as a column."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.arrays import readable
from equiclust._data.foreign import to_series
from equiclust._data.memory import require_room
from equiclust.typing import PerRow

# While Polars looks for the type of Python objects, each takes the room of this many numbers.
_VALUES_PER_OBJECT = 8


def per_row_series(role: str, value: PerRow, frame: pl.DataFrame | None, rows: int) -> pl.Series:
    """`role` is the argument's name, and `frame` is None if the rows are an array."""
    if isinstance(value, str | pl.Expr):
        if frame is None:
            raise TypeError(f"{role} refers to columns, which an array lacks; pass it as an array")
        return _from_frame(role, value, frame)
    if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Series):
        value = to_series(role, value)
    array = value if isinstance(value, pl.Series) else np.asanyarray(value)
    if array.shape != (rows,):
        raise ValueError(f"{role} must have one value for each of {rows} rows, not {array.shape}")
    return array if isinstance(array, pl.Series) else _from_array(array)


def _from_frame(role: str, value: str | pl.Expr, frame: pl.DataFrame) -> pl.Series:
    if isinstance(value, str) and value in frame:
        return frame.get_column(value).alias(role)
    # What an expression needs cannot be known. This allows for a result and one step.
    require_room(values=2 * frame.height)
    try:
        selected = frame.with_columns(__equiclust=value)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{role} cannot be computed from the frame: {error}") from None
    return selected.get_column("__equiclust")


def _from_array(array: NDArray[Any]) -> pl.Series:
    """A masked value becomes null."""
    if array.dtype.kind not in "biuf":
        items = array.tolist()
        require_room(values=_VALUES_PER_OBJECT * len(items))
        return pl.Series(items, strict=False)
    values = readable(np.ascontiguousarray(array))
    require_room(nbytes=2 * values.nbytes)
    series = pl.Series(values)
    if np.ma.is_masked(array):
        return series.set(pl.Series(np.ma.getmaskarray(array)), None)
    return series
