"""What the tests of fits from disk and on Dask share."""

import logging
from contextlib import contextmanager

import numpy as np
import polars as pl
from oracles import frame, normal

X = np.exp(normal(30_000, 5))
PLAIN = frame(X)
ROW = pl.int_range(pl.len())
MESSY = PLAIN.with_columns(pl.when(ROW % 40 > 0).then("x"), w=ROW % 5, name=pl.format("p{}", ROW))
MESSY = MESSY.sort("y")  # So that partitions lack whole clusters.


@contextmanager
def two_workers():
    """A client of two Dask workers, each a process with one thread."""
    from distributed import Client, LocalCluster

    # Port 0 is any free one, so that two clusters can run at once.
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def partitions(table):
    """Some are empty and one is tiny."""
    cuts = [(0, 0), (0, 3), (3, len(table) * 7 // 10), (len(table) * 7 // 10, len(table)), (0, 0)]
    return [table[start:end].lazy() for start, end in cuts]


def assert_same(model, expected):
    assert model.prototypes_.schema == expected.prototypes_.schema
    assert model.prototypes_.equals(expected.prototypes_)
    assert (model.inertia_, model.n_iter_) == (expected.inertia_, expected.n_iter_)
    assert model.profile().equals(expected.profile())
    assert not hasattr(model, "labels_")
