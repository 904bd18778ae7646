"""NumPy arrays in the forms that the core can read."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiclust import _core
from equiclust._errors import AbsentError

_STAYS_SPARSE = (
    'Rows stay sparse in a fit in memory by NashKMeans or KMaxoids, with scale=None, "unit" or '
    '"share" and without feature_weights, size limits, trim or another algorithm, and in that '
    "model's predict, transform, score, nearest, exemplars, profile and refit. For anything else, "
    "reduce the rows with TruncatedSVD"
)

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


def is_sparse(X: object) -> bool:
    return hasattr(X, "toarray")


def as_matrix(X: Any) -> NDArray[Any]:
    """A 2-D array of Booleans, or of a type that the core reads."""
    if is_sparse(X):
        check_shape(X.shape)
        check_dense_size(X.shape, X.dtype.itemsize)
        check_dense_limits(X.shape[1], 1)
        X = X.toarray()
    matrix = np.asarray(unmasked(X))
    if matrix.ndim == 0:
        raise TypeError(f"X must be a frame or a 2-D array, not {type(X).__name__}")
    if matrix.ndim == 1 and matrix.dtype.kind == "U":
        raise ValueError(
            "X is a list of texts; turn them into rows of numbers first, as scikit-learn's "
            "TfidfVectorizer does"
        )
    check_shape(matrix.shape)
    _core.check_limits(len(matrix), matrix.shape[1], 1)
    return readable_numbers(matrix)


def densified(X: Any) -> Any:
    check_dense_size(X.shape, X.dtype.itemsize)
    return X.toarray()


def check_dense_limits(features: int, clusters: int) -> None:
    """For what is sparse, and is needed in dense form."""
    try:
        _core.check_limits(0, features, clusters)
    except ValueError as error:
        cause = str(error).partition(";")[0]
        raise AbsentError(f"this needs the dense form, where {cause}. {_STAYS_SPARSE}") from None


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be 2-D, but its shape is {shape}. Reshape your data: "
            "X.reshape(1, -1) makes one row, X.reshape(-1, 1) makes one feature, and "
            "X.reshape(len(X), -1) flattens each row"
        )
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def check_dense_size(shape: tuple[int, ...], value_bytes: int) -> None:
    size = math.prod(shape) * value_bytes
    if size > _MOST_DENSE_BYTES:
        raise ValueError(
            f"this sparse matrix would take {size / 1e9:,.1f} GB when dense, past the limit of "
            f"{_MOST_DENSE_BYTES / 1e9:g} GB. {_STAYS_SPARSE}"
        )


def readable_numbers(matrix: NDArray[Any]) -> NDArray[Any]:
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
