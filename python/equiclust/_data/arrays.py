"""NumPy arrays that cannot be read as they are."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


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
