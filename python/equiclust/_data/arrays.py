"""NumPy arrays in the forms that the core can read."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiclust import _core

_MOST_DENSE_BYTES = 4_000_000_000
_NO_NUMBERS = (
    "but an array's features must be numeric; for categories and dates, pass the frame itself and "
    'not its values, and fit with scale="auto"'
)


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """The array, or a copy if it is misaligned or in another byte order.

    An array that was unpickled from an out-of-band buffer, as on Dask, can start at any address.
    """
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def unmasked(values: Any) -> Any:
    """A masked array's values with NaN for each masked one, and anything else as it is."""
    if not np.ma.is_masked(values):
        return values
    return np.where(values.mask, np.nan, values.data)


def as_matrix(X: Any) -> NDArray[Any]:
    """A 2-D array of Booleans, or of a type that the core reads."""
    if hasattr(X, "toarray"):
        X = _dense(X)
    matrix = np.asarray(unmasked(X))
    if matrix.ndim == 0:
        raise TypeError(f"X must be a frame or a 2-D array, not {type(X).__name__}")
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be 2-D, but its shape is {matrix.shape}. Reshape your data: "
            "X.reshape(1, -1) makes one row, X.reshape(-1, 1) makes one feature, and "
            "X.reshape(len(X), -1) flattens each row"
        )
    if matrix.shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        )
    _core.check_limits(len(matrix), matrix.shape[1], 1)
    return _readable_numbers(matrix)


def _dense(sparse: Any) -> Any:
    size = math.prod(sparse.shape) * sparse.dtype.itemsize
    if size > _MOST_DENSE_BYTES:
        raise ValueError(
            f"this sparse matrix would take {size / 1e9:,.1f} GB when dense, past the limit of "
            f"{_MOST_DENSE_BYTES / 1e9:g} GB; reduce it with TruncatedSVD, or pass the raw "
            'categories in a frame with scale="auto"'
        )
    return sparse.toarray()


def _readable_numbers(matrix: NDArray[Any]) -> NDArray[Any]:
    kind = matrix.dtype.kind
    size = matrix.dtype.itemsize
    if kind == "c":
        raise ValueError(
            "Complex data not supported; pass the real and imaginary parts as features"
        )
    if kind not in "biufO":
        raise TypeError(f"X holds {matrix.dtype}, {_NO_NUMBERS}")
    if kind == "O" and (pandas := sys.modules.get("pandas")):
        # `to_numpy` of nullable columns leaves `pd.NA` in their gaps.
        matrix = np.where(pandas.isna(matrix), np.nan, matrix)
    if kind == "O" or (kind == "f" and size > 8):
        try:
            return matrix.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise type(error)(f"X holds text or other objects ({error}), {_NO_NUMBERS}") from None
    return readable(matrix)
