"""Fits of sparse rows, against the oracles for dense ones."""

import equiclust as ec
import numpy as np
import pytest
from counts import counts
from oracles import (
    assert_equilibrium,
    assert_maxoid_constraint,
    same_partition,
    scaled,
    sphere_gains,
    squared_distances,
    sum_of_squares,
)
from scipy import sparse
from sklearn.cluster import KMeans

X = counts()
both = pytest.mark.parametrize("kind", [ec.NashKMeans, ec.KMaxoids])
scales = pytest.mark.parametrize("scale", [None, "unit", "share"])


def drawn(seed, scale):
    """A table, its weights, which rows take part, those rows as they are clustered, and a k."""
    rng = np.random.default_rng(seed)
    table = counts(*rng.integers([40, 8, 2, 3], [400, 300, 12, 40]), seed)
    if seed % 3 == 0:
        table.data *= rng.lognormal(0, 1, table.nnz) * 10.0 ** rng.integers(-40, 40)
    if seed % 4 == 0 and scale != "share":
        table.data *= rng.choice([-1, 1], table.nnz)
    rows = table.shape[0]
    weights = rng.lognormal(0, 2, rows) * (rng.random(rows) > 0.1) if seed % 2 else np.ones(rows)
    plays = (weights > 0) & ((np.diff(table.indptr) > 0) | (scale is None))
    return table, weights, plays, scaled(table.toarray()[plays], scale), int(rng.integers(1, 20))


def assert_stable(labels, points, k, weights, scale):
    if scale is None:
        assert_equilibrium(points, labels, k, weights, 1e-10 * np.abs(points).max() ** 2)
    else:
        assert sphere_gains(points, labels, k, weights).max() < 1e-9 * weights.max()


@scales
@pytest.mark.parametrize("seed", range(12))
def test_no_row_gains_by_moving(seed, scale):
    table, weights, plays, points, k = drawn(seed, scale)
    model = ec.NashKMeans(k, scale=scale, random_state=seed).fit(table, sample_weight=weights)
    assert_stable(model.labels_[plays], points, k, weights[plays], scale)
    assert np.array_equal(model.predict(table), model.labels_)
    assert model.score(table, sample_weight=weights) == pytest.approx(-model.inertia_)
    if scale is None:
        expected = sum_of_squares(points, model.labels_[plays], weights[plays])
        assert model.inertia_ == pytest.approx(expected, 1e-9, 0)


@scales
@pytest.mark.parametrize("seed", range(12))
def test_no_row_is_more_extreme_than_its_prototype(seed, scale):
    table, weights, plays, points, k = drawn(seed, scale)
    eligible = np.arange(len(weights)) % 5 >= seed % 2
    model = ec.KMaxoids(k, scale=scale).fit(table, sample_weight=weights, eligible=eligible)
    chosen = model.prototype_indices_
    assert eligible[chosen].all()
    assert np.array_equal(model.cluster_centers_, table[chosen].toarray())
    places = np.cumsum(plays)[chosen] - 1
    assert_maxoid_constraint(points, model.labels_[plays], places, eligible[plays])
    assert np.array_equal(model.predict(table), model.labels_)


@both
@scales
def test_the_order_of_rows_and_the_threads_change_nothing(kind, scale):
    table, rng = counts(5000, 400, 20), np.random.default_rng(0)
    order, weights = rng.permutation(5000), rng.random(5000)
    first = kind(15, scale=scale, n_threads=1).fit(table, sample_weight=weights)
    second = kind(15, scale=scale, n_threads=3).fit(table[order], sample_weight=weights[order])
    assert np.array_equal(first.labels_[order], second.labels_)
    assert first.cluster_centers_.tobytes() == second.cluster_centers_.tobytes()
    assert first.inertia_ == second.inertia_


@both
def test_a_whole_weight_is_as_many_copies(kind):
    times = np.random.default_rng(0).integers(0, 4, X.shape[0])
    copied = kind(5).fit(X[np.repeat(np.arange(X.shape[0]), times)])
    weighted = kind(5).fit(X, sample_weight=times)
    np.testing.assert_allclose(weighted.cluster_centers_, copied.cluster_centers_)


@pytest.mark.parametrize("k", [6, 40])
def test_the_sum_of_squares_is_below_scikit_learns(k):
    table = counts(3000, 500, 20)
    assert ec.NashKMeans(k).fit(table).inertia_ < KMeans(k, random_state=0).fit(table).inertia_


@scales
@pytest.mark.parametrize(
    "init",
    [
        "random",
        X[:4],
        X[:4].toarray(),
        X[[0, 0, 0, 1]],
        np.arange(300) % 4,
        np.zeros(300, int),
        lambda rows, k, random_state: rows[random_state.choice(300, k, replace=False)],
    ],
    ids=["random", "sparse", "dense", "copies", "labels", "one label", "function"],
)
def test_every_start_ends_in_an_equilibrium(init, scale):
    labels = ec.NashKMeans(4, init=init, scale=scale).fit(X).labels_
    plays = (np.diff(X.indptr) > 0) | (scale is None)
    assert set(labels) == {0, 1, 2, 3}
    assert_stable(labels[plays], scaled(X.toarray()[plays], scale), 4, np.ones(plays.sum()), scale)


@both
@scales
def test_a_fit_from_its_own_result_stays(kind, scale):
    model = kind(5, scale=scale).fit(X).rename({1: "one"})
    again = model.refit(X)
    assert np.array_equal(again.labels_, model.labels_)
    assert again.agreement_.rows() == [(name, 1.0) for name in ("0", "one", "2", "3", "4")]
    started = kind(5, scale=scale, init=model.cluster_centers_[::-1]).fit(X)
    assert same_partition(started.labels_, model.labels_)


def test_a_refit_says_how_many_rows_kept_their_labels():
    model, new = ec.NashKMeans(5).fit(X), counts(seed=1)
    refitted = model.refit(new)
    agrees = refitted.labels_ == model.predict(new)
    expected = [agrees[refitted.labels_ == cluster].mean() for cluster in range(5)]
    assert refitted.agreement_["agreement"].to_list() == pytest.approx(expected)


def test_tol_and_max_iter_stop_early():
    table = counts(4000, 500, 30)
    exact, loose = (ec.NashKMeans(12, tol=tol, effort=0).fit(table) for tol in (0, 0.05))
    assert loose.n_iter_ < exact.n_iter_
    with pytest.warns(ec.ConvergenceWarning):
        assert not ec.NashKMeans(12, effort=0, max_iter=1).fit(table).converged_


def test_rows_that_are_far_from_zero_and_near_each_other_are_told_apart():
    points = np.random.default_rng(0).normal(size=(200, 3)) + np.array([1e8, 0, 0])
    model = ec.NashKMeans(4).fit(sparse.csr_array(points))
    assert_equilibrium(points, model.labels_, 4, slack=1e-6)
    expected = squared_distances(points, model.cluster_centers_) ** 0.5
    np.testing.assert_allclose(model.transform(sparse.csr_array(points)), expected, 1e-6)


def test_a_large_offset_does_not_hide_the_clusters():
    """In `f32` these rows are all alike."""
    rng = np.random.default_rng(0)
    topics = rng.integers(12, size=600)
    X = np.column_stack([np.full(600, 1e5), np.eye(12)[topics] + 0.05 * rng.random((600, 12))])
    labels = ec.NashKMeans(12).fit_predict(sparse.csr_array(X))
    assert len(set(zip(topics, labels, strict=True))) == 12
