"""`NashKMeans(tol=)`. Any warning fails a test, so each also shows that there is none."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from large_tables import assert_same
from oracles import assert_equilibrium, costs, normal, scaled, squared_distances

X = normal(8000, 8)
TABLE = pl.DataFrame(X)

# Few clusters and many are refined in different ways.
few_and_many = pytest.mark.parametrize("k", [20, 300])


@few_and_many
@pytest.mark.parametrize("scale", [None, "unit"])
@pytest.mark.parametrize("tol", [1e-4, 1e-2, 10])
def test_a_fit_that_stops_early_labels_each_row_by_its_nearest_centre(k, scale, tol):
    weights = np.random.default_rng(0).lognormal(size=len(X))
    model = ec.NashKMeans(k, tol=tol, scale=scale).fit(X, sample_weight=weights)
    distances = squared_distances(scaled(X, scale), model.cluster_centers_)
    assert model.converged_
    assert np.array_equal(model.labels_, distances.argmin(axis=1))
    assert np.array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1), rel=1e-10)
    assert model.prototypes_["cluster_size"].to_list() == np.bincount(model.labels_).tolist()


@few_and_many
def test_a_lower_tolerance_gives_a_lower_cost_in_more_rounds(k):
    # A search would leave too little for the rounds to gain.
    loose, tight, exact = (ec.NashKMeans(k, tol=tol, init=X[:k]).fit(X) for tol in (1e-2, 1e-3, 0))
    assert loose.inertia_ > tight.inertia_ > exact.inertia_
    assert loose.n_iter_ < tight.n_iter_ < exact.n_iter_
    stay, join = costs(X, loose.labels_, k)
    assert np.any(join.min(axis=1) < stay)
    assert_equilibrium(X, exact.labels_, k)


@few_and_many
def test_row_order_and_threads_change_nothing(k):
    order = np.random.default_rng(0).permutation(len(X))
    first = ec.NashKMeans(k, tol=1e-3, n_threads=1).fit(X)
    second = ec.NashKMeans(k, tol=1e-3, n_threads=5).fit(X[order])
    assert np.array_equal(first.labels_[order], second.labels_)
    assert np.array_equal(first.cluster_centers_, second.cluster_centers_)
    assert (first.inertia_, first.n_iter_) == (second.inertia_, second.n_iter_)


def test_the_expression_stops_where_the_estimator_does():
    labels = TABLE.select(ec.nash_kmeans(pl.all(), 20, tol=1e-2, init=X[:20])).to_series()
    assert labels.equals(ec.NashKMeans(20, tol=1e-2, init=X[:20]).fit(TABLE).labels_)
    assert not labels.equals(ec.NashKMeans(20, init=X[:20]).fit(TABLE).labels_)


@few_and_many
def test_disk_and_dask_stop_where_memory_does(in_pieces, k):
    model = in_pieces(ec.NashKMeans(k, tol=1e-2).fit, TABLE)
    assert_same(model, ec.NashKMeans(k, tol=1e-2).fit(TABLE))


def test_a_saved_model_keeps_its_tolerance(tmp_path):
    model = ec.NashKMeans(20, tol=1e-2).fit(TABLE)
    model.save(tmp_path / "model")
    loaded = ec.load(tmp_path / "model")
    assert (loaded.tol, loaded.converged_) == (1e-2, True)
    assert loaded.predict(TABLE).equals(model.labels_)
    assert_same(loaded, model)


def test_a_start_with_repeated_centres_leaves_no_cluster_empty():
    model = ec.NashKMeans(20, tol=0.5, init=np.zeros((20, 8))).fit(X)
    assert set(model.labels_) == set(range(20))


def test_max_iter_still_warns():
    with pytest.warns(ec.ConvergenceWarning, match="max_iter=1"):
        assert not ec.NashKMeans(20, tol=1e-9, max_iter=1).fit(X).converged_


@pytest.mark.parametrize("algorithm", ["s-ibrc", "fs-ibrc"])
def test_the_published_algorithms_refuse_a_tolerance(route, algorithm):
    with pytest.raises(ValueError, match=f'tol=0.01 needs algorithm="auto".*{algorithm}'):
        route(ec.NashKMeans, TABLE, 3, tol=0.01, algorithm=algorithm)


@pytest.mark.parametrize("tol", [-1e-9, np.nan, np.inf])
def test_a_tolerance_out_of_range_is_refused(route, tol):
    with pytest.raises(ValueError, match="tol"):
        route(ec.NashKMeans, TABLE, 3, tol=tol)
