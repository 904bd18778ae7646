"""Rows that must be prototypes."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import frame, normal, squared_distances
from scipy import sparse

both = pytest.mark.parametrize("kind", [ec.KMaxoids, ec.KMedoids])
X = normal(300, 4)
KEPT = np.isin(np.arange(300), [7, 150])
TABLE = frame(X).with_columns(peak=KEPT)


@both
@pytest.mark.parametrize("k", [2, 3, 9])
@pytest.mark.parametrize("init", [None, "random"])
def test_they_are_prototypes_and_the_others_are_their_clusters_best(kind, k, init):
    model = kind(k, init=init).fit(X, keep=KEPT)
    assert {7, 150} <= set(model.prototype_indices_)
    assert np.array_equal(model.labels_, model.predict(X))
    for cluster, row in enumerate(model.prototype_indices_):
        own = np.flatnonzero(model.labels_ == cluster)
        if kind is ec.KMaxoids:
            scores = squared_distances(X[own], np.delete(model.cluster_centers_, cluster, 0)).sum(1)
        else:
            scores = -squared_distances(X[own], X[own]).sum(1)
        assert KEPT[row] or row == own[scores.argmax()]


def test_no_swap_of_a_free_medoid_gains():
    model, distances = ec.KMedoids(6).fit(X, keep=KEPT), squared_distances(X, X)
    rows = model.prototype_indices_
    for free in np.flatnonzero(~KEPT[rows]):
        others = distances[:, np.delete(rows, free)].min(axis=1)
        assert np.minimum(distances, others[:, None]).sum(0).min() >= model.inertia_ * (1 - 1e-9)


@both
@pytest.mark.parametrize("k", [1, 12])
def test_a_row_that_no_sample_has(kind, k):
    rows = normal(60_000, 3)
    assert 41_234 in kind(k).fit(rows, keep=np.arange(60_000) == 41_234).prototype_indices_


@both
def test_every_interface_and_order_gives_the_same(kind, in_pieces, tmp_path):
    model = kind(5).fit(TABLE, keep="peak")
    assert "peak" not in model.feature_names_in_
    centres, expression = model.cluster_centers_, getattr(ec, f"k_{kind.__name__[1:].lower()}")
    for other in (
        kind(5, n_threads=1).fit(TABLE.reverse(), keep=pl.col("peak")),
        in_pieces(kind(5).fit, TABLE, keep="peak"),
        kind(5).fit(TABLE.with_columns(g=1), keep="peak", by="g").group(1),
    ):
        np.testing.assert_array_equal(other.cluster_centers_, centres)
    assert TABLE.select(expression(pl.all(), 5, keep="peak")).to_series().equals(model.labels_)
    model.save(tmp_path / "model")
    moved = TABLE.with_columns(peak=pl.int_range(300) == 20)
    assert 20 in ec.load(tmp_path / "model").refit(moved).prototype_indices_
    assert ec.choose_k(kind(), TABLE, [3, 4], keep="peak")["stability"].null_count() == 0


def test_it_wins_over_a_copy_a_gap_trim_and_eligible():
    rows = np.vstack([X, X[7], [50, 50, 50, 50], [0, 0, np.nan, 0]])
    keep = np.arange(303) >= 300
    model = ec.KMaxoids(5, trim=0.05).fit(rows, keep=keep, eligible=~keep)
    assert {300, 301, 302} <= set(model.prototype_indices_)


def test_sparse_rows():
    model = ec.KMaxoids(4).fit(sparse.csr_array(np.vstack([X[7], X])), keep=np.r_[False, KEPT])
    assert {8, 151} <= set(model.prototype_indices_)


@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)], ids=["dense", "sparse"])
def test_what_cannot_be_kept_is_refused(rows):
    with pytest.raises(ValueError, match="more than 1 distinct rows"):
        ec.KMaxoids(1).fit(rows, keep=KEPT)
    with pytest.raises(ValueError, match=r"2 row.*no weight"):
        ec.KMaxoids(3).fit(rows, sample_weight=~KEPT, keep=KEPT)
    with pytest.raises(TypeError, match="keep must be Boolean"):
        ec.KMaxoids(3).fit(rows, keep=1 * KEPT)
    with pytest.raises(TypeError, match="only KMaxoids and KMedoids"):
        ec.NashKMeans(3).fit(rows, keep=KEPT)
    with pytest.raises(ValueError, match="later batches"):
        ec.KMaxoids(3).fit(rows, keep=KEPT).partial_fit(rows)
