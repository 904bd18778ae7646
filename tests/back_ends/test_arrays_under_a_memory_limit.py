"""`memory_limit=` reads an array in place, and gives the model of a fit in memory."""

import equiclust as ec
import numpy as np
import pytest
from large_tables import assert_same
from oracles import normal

X = np.exp(normal(3000, 5))


@pytest.fixture(params=["array", "memmap", "memmap by column"])
def stored(request, tmp_path):
    if request.param == "array":
        return X
    np.save(tmp_path / "rows.npy", X if request.param == "memmap" else np.asfortranarray(X))
    return np.load(tmp_path / "rows.npy", mmap_mode="r")


def test_every_method_gives_its_model_in_memory(method, stored):
    model = method(4, scale="log", n_init=1).fit(stored, memory_limit="1MB")
    expected = method(4, scale="log", n_init=1).fit(X)
    assert_same(model, expected)
    np.testing.assert_array_equal(model.predict(stored), expected.labels_)


def test_weights_and_eligible_rows_may_be_arrays(stored):
    roles = {"sample_weight": np.arange(3000) % 4, "eligible": np.arange(3000) % 7 == 0}
    model = ec.KMaxoids(4).fit(stored, memory_limit="1MB", **roles)
    assert_same(model, ec.KMaxoids(4).fit(X, **roles))


def test_a_refit_gives_its_model_in_memory(stored):
    old = ec.NashKMeans(40).fit(X[:500])
    assert_same(old.refit(stored, memory_limit="1MB"), old.refit(X))


@pytest.mark.parametrize("missing", ["partial", "skip"])
def test_an_array_with_gaps(missing):
    rows = np.where(normal(3000, 5, seed=1) > 1.5, np.nan, X)
    model = ec.NashKMeans(4, missing=missing).fit(rows, memory_limit="1MB")
    assert_same(model, ec.NashKMeans(4, missing=missing).fit(rows))
