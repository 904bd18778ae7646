"""`NashKMeans` with hundreds of clusters, where each row keeps a list of candidates."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from large_tables import assert_same
from oracles import assert_equilibrium, normal, squared_distances, sum_of_squares

TABLES = {"narrow": normal(4000, 3), "wide": normal(1500, 64).astype(np.float32)}
narrow_and_wide = pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)


def assert_sound(model, X, weights=None):
    assert model.converged_
    assert set(model.labels_) == set(range(model.n_clusters))
    assert np.array_equal(model.predict(X), model.labels_)
    # Rounding leaves the oracle's mean of copies of a row slightly off that row.
    assert_equilibrium(X, model.labels_, model.n_clusters, weights, slack=1e-20)
    cost = sum_of_squares(X.astype(float), model.labels_, weights)
    assert model.inertia_ == pytest.approx(cost, rel=1e-9, abs=1e-20)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("rows", "width", "k"),
    [(3000, 1, 300), (7000, 2, 1000), (3000, 9, 500), (2500, 33, 1000), (1200, 200, 300)],
)
def test_the_result_is_an_equilibrium(rows, width, k, weighted):
    X = np.exp(normal(rows, width))
    weights = np.random.default_rng(1).lognormal(0, 2, rows) if weighted else None
    assert_sound(ec.NashKMeans(k).fit(X, sample_weight=weights), X, weights)


@narrow_and_wide
def test_copies_of_rows(X):
    X = X[np.random.default_rng(0).zipf(1.2, 3000) % len(X)]
    assert_sound(ec.NashKMeans(300).fit(X), X)


def test_a_grid_full_of_ties():
    X = np.random.default_rng(0).integers(0, 9, (4000, 3)).astype(float)
    assert_sound(ec.NashKMeans(300).fit(X), X)


@narrow_and_wide
@pytest.mark.parametrize("code", [-9999, 2.0**66])
def test_no_data_codes_cost_the_other_rows_no_precision(X, code):
    X, coded = X.astype(float), np.arange(len(X)) % 20 == 0
    X[coded, 0] = code
    model = ec.NashKMeans(300).fit(X)
    assert set(model.labels_[coded]).isdisjoint(model.labels_[~coded])
    assert np.array_equal(model.predict(X), model.labels_)
    # The two groups are far apart, so each is a game of its own.
    for group in (coded, ~coded):
        clusters, labels = np.unique(model.labels_[group], return_inverse=True)
        assert_equilibrium(X[group], labels, len(clusters))


@narrow_and_wide
@pytest.mark.parametrize("distinct", [300, 301, 330])
def test_nearly_as_many_clusters_as_distinct_rows(X, distinct):
    X = X[np.arange(1000) % distinct]
    assert_sound(ec.NashKMeans(300).fit(X), X)


@narrow_and_wide
def test_more_clusters_than_distinct_rows_are_refused(X):
    with pytest.raises(ValueError, match="only 299 distinct rows"):
        ec.NashKMeans(300).fit(X[np.arange(1000) % 299])


@narrow_and_wide
@pytest.mark.parametrize("start", ["labels", "points", "one point"])
def test_a_start_is_improved_to_an_equilibrium(X, start):
    init = {"labels": np.arange(len(X)) % 300, "points": X[:300], "one point": X[[0] * 300]}
    assert_sound(ec.NashKMeans(300, init=init[start]).fit(X), X)


@narrow_and_wide
def test_an_equilibrium_as_a_start_is_kept(X):
    model = ec.NashKMeans(300).fit(X)
    assert np.array_equal(ec.NashKMeans(300, init=model.labels_).fit(X).labels_, model.labels_)


@narrow_and_wide
@pytest.mark.parametrize("max_iter", [1, 3])
def test_max_iter_warns_and_leaves_each_row_with_its_nearest_centre(X, max_iter):
    with pytest.warns(ec.ConvergenceWarning, match=f"max_iter={max_iter}"):
        model = ec.NashKMeans(300, max_iter=max_iter).fit(X)
    distances = squared_distances(X, model.cluster_centers_)
    assert (model.n_iter_, model.converged_) == (max_iter, False)
    assert np.array_equal(model.labels_, distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum(), rel=1e-10)


@narrow_and_wide
@pytest.mark.parametrize("scale", [None, "unit"])
def test_threads_and_row_order_change_nothing(X, scale):
    rng = np.random.default_rng(0)
    weights = rng.integers(4, size=len(X))
    first = ec.NashKMeans(300, scale=scale, n_threads=1).fit(X, sample_weight=weights)
    for threads in (2, 7, 64):
        order = rng.permutation(len(X))
        model = ec.NashKMeans(300, scale=scale, n_threads=threads)
        model.fit(X[order], sample_weight=weights[order])
        assert np.array_equal(model.labels_, first.labels_[order])
        assert np.array_equal(model.cluster_centers_, first.cluster_centers_)
        assert (model.inertia_, model.n_iter_) == (first.inertia_, first.n_iter_)


@narrow_and_wide
def test_disk_and_dask_agree_with_memory(in_pieces, X):
    table = pl.DataFrame(X[:1500]).sort("column_0")
    assert_same(in_pieces(ec.NashKMeans(300).fit, table), ec.NashKMeans(300).fit(table))


@pytest.mark.parametrize("width", [2, 100])
def test_details_name_the_nearest_two_centres(width):
    rng = np.random.default_rng(0)
    # Whole numbers make ties among the runners-up.
    train, new = rng.integers(0, 40, (2, 1500, width)).astype(np.float32)
    model = ec.KMedoids(300, n_init=1).fit(pl.DataFrame(train))
    found = pl.DataFrame(new).select(model.predict_expr("details")).to_series().struct.unnest()
    distances = np.linalg.norm(new[:, None].astype(float) - model.cluster_centers_, axis=2)
    least, next_least = np.sort(distances, axis=1)[:, :2].T
    rows = np.arange(len(new))
    np.testing.assert_allclose(found["distance"], least)
    np.testing.assert_allclose(distances[rows, found["runner_up"].to_numpy()], next_least)
    np.testing.assert_allclose(found["margin"], next_least - least, atol=1e-9)


@pytest.mark.parametrize("method", [ec.KMaxoids, ec.KMedoids])
def test_seeding_in_groups_gives_distinct_rows_in_any_order(method):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(3000, 3))
    centres = method(1100, n_init=2).fit(X).cluster_centers_
    assert len(np.unique(centres, axis=0)) == 1100
    again = method(1100, n_init=2, n_threads=1).fit(rng.permutation(X))
    np.testing.assert_array_equal(again.cluster_centers_, centres)


def test_rows_of_no_weight_change_nothing():
    X = TABLES["wide"]
    padded = np.vstack([X] + [X[::-1]] * 9)
    weights = (np.arange(len(padded)) < len(X)).astype(float)
    alone = ec.NashKMeans(300).fit(X, sample_weight=weights[: len(X)])
    model = ec.NashKMeans(300).fit(padded, sample_weight=weights)
    assert np.array_equal(model.cluster_centers_, alone.cluster_centers_)


def test_max_iter_warns_under_a_large_tol_too():
    with pytest.warns(ec.ConvergenceWarning):
        model = ec.NashKMeans(300, tol=0.005, effort=0, max_iter=1).fit(TABLES["narrow"])
    assert not model.converged_


def test_gaps_end_lower_than_the_same_rows_with_the_gaps_filled():
    """Relocation must not take a cluster for spare because its neighbour lacks a column."""
    rng = np.random.default_rng(0)
    X = normal(1200, 16) * rng.lognormal(0, 1, (1200, 1))
    X[:, :3][rng.random((1200, 3)) < 0.3] = np.nan
    model = ec.NashKMeans(400)
    assert model.fit(X).inertia_ < model.fit(np.nan_to_num(X)).inertia_
