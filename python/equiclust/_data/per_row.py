"""An estimator's weights or mask, in any of their forms, as a column."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.arrays import readable
from equiclust._data.foreign import pandas_index, to_series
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
    if pandas_index(value) is not None and np.ndim(value) == 1:
        value = to_series(role, value)
    array = value if isinstance(value, pl.Series) else np.asanyarray(value)
    if array.shape == () and role == "sample_weight":
        array = np.full(rows, array)
    if array.shape != (rows,):
        raise ValueError(f"{role} must have one value for each of {rows} rows, not {array.shape}")
    return array if isinstance(array, pl.Series) else _from_array(array)


def require_aligned(role: str, value: object, X: object) -> None:
    """Values go by position, as in scikit-learn. In pandas they would go by label."""
    own, theirs = pandas_index(value), pandas_index(X)
    if own is None or theirs is None or len(own) != len(theirs) or own.equals(theirs):
        return
    if own.nlevels == theirs.nlevels and own.isin(theirs).all():
        raise ValueError(
            f"{role} has the rows' index in another order; use .reindex(X.index) to match by "
            "label, or .to_numpy() to match by position"
        )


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
