"""A small table to add doubtful columns to, and a check of the warnings that they raise."""

import warnings
from contextlib import contextmanager

import equiclust as ec
import numpy as np
import polars as pl

ROWS = 900
ROW = pl.int_range(pl.len())
POINTS = np.random.default_rng(0).normal(size=(ROWS, 2)) + 10 * (np.arange(ROWS)[:, None] % 3)
BLOBS = pl.DataFrame(POINTS, ["x", "y"])
CUSTOMERS = BLOBS.with_columns(customer_id=ROW + 100_001)


@contextmanager
def warns(*patterns):
    """Exactly one `DataWarning` for each pattern, and no other warning."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    assert [found.category for found in caught] == [ec.DataWarning] * len(patterns), caught
    for pattern in patterns:
        assert any(pattern in str(found.message) for found in caught), caught


def shuffled(table, share=1.0):
    return table.sample(fraction=share, shuffle=True, seed=0)
