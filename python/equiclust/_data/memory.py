"""Asking for memory before Polars does, since Polars aborts the process when it gets none.

NumPy and the core raise `MemoryError` by themselves. Any Polars call that allocates in proportion
to the input comes after a call of `require_room`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core

# The widest number that we copy, and what Polars and Python need for a column beside its values.
VALUE_BYTES = 8
_COLUMN_BYTES = 1024

# A check takes a few microseconds, which a query of many small groups would notice.
_LEAST_CHECKED_BYTES = 2**20

# The system's allocator can grant this much from space that it holds, and that Polars cannot use.
_HELD_BYTES = 64 * 2**20


def require_room(*, values: int = 0, columns: int = 0, nbytes: int = 0) -> None:
    """Raises `MemoryError` unless Polars could make this many numbers, columns and other bytes."""
    wanted = values * VALUE_BYTES + columns * _COLUMN_BYTES + nbytes
    if wanted >= _LEAST_CHECKED_BYTES:
        _core.check_room(wanted + _HELD_BYTES)


def gather(
    frame: pl.DataFrame, rows: Sequence[int] | NDArray[np.int64] | pl.Series
) -> pl.DataFrame:
    """Some rows of a frame."""
    require_room(columns=frame.width)
    taken = int(frame.estimated_size()) * len(rows) // max(frame.height, 1)
    # Polars joins the chunks of a nested column before it takes any row.
    joined = [series for series in frame if series.n_chunks() > 1 and series.dtype.is_nested()]
    joined_bytes = sum(int(series.estimated_size()) for series in joined)
    require_room(values=len(rows), nbytes=taken + joined_bytes)
    return frame[rows]
