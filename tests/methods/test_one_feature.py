"""On one feature k-means finds the global optimum, and row prototypes label by distance."""

import equiclust as ec
import numpy as np
import pytest
from oracles import assert_maxoid_constraint, normal, squared_distances, sum_of_squares

pytestmark = pytest.mark.filterwarnings("ignore::equiclust.DataWarning")

SHAPES = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "long tail": lambda rng, rows: rng.lognormal(0, 2.5, rows),
    "copies": lambda rng, rows: rng.integers(90, size=rows) ** 2.0,
    "evenly spaced": lambda rng, rows: rng.permutation(rows) * 1.0,
    "far from zero": lambda rng, rows: 1e9 + rng.normal(size=rows),
    "far groups": lambda rng, rows: 1e7 * rng.integers(2, size=rows) + rng.normal(size=rows),
}


def least_sum_of_squares(values, weights, k):
    """By dynamic programming, since the best clusters are intervals of the sorted values."""
    values, places = np.unique(values[weights > 0], return_inverse=True)
    weights = np.bincount(places, weights[weights > 0])
    # `cost[i, j]` is that of one cluster of `values[i:j]`.
    cost = np.full((len(values) + 1,) * 2, np.inf)
    for first in range(len(values)):
        x, w = values[first:] - values[first], weights[first:]
        cost[first, first + 1 :] = np.cumsum(w * x**2) - np.cumsum(w * x) ** 2 / np.cumsum(w)
    best = cost[0]
    for _ in range(k - 1):
        best = (best[:, None] + cost).min(axis=0)
    return best[-1]


def assert_optimal(values, k, weights=None):
    labels = ec.NashKMeans(k).fit(values[:, None], sample_weight=weights).labels_
    weights = np.ones(len(values)) if weights is None else weights
    found = sum_of_squares(values[:, None] - values.min(), labels, weights)
    assert len(set(labels)) == k
    assert found == pytest.approx(least_sum_of_squares(values, weights, k), rel=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [2, 3, 7, 33, 70])
@pytest.mark.parametrize("weighting", ["none", "counts", "uneven"])
def test_k_means_reaches_the_global_optimum(shape, k, weighting):
    rng = np.random.default_rng(k)
    weights = {"counts": rng.integers(4, size=400), "uneven": rng.lognormal(0, 2, 400)}
    assert_optimal(SHAPES[shape](rng, 400), k, weights.get(weighting))


@pytest.mark.parametrize("k", [2, 5, 20])
@pytest.mark.parametrize("rows", [6_000, 150_000])
def test_the_optimum_of_many_rows(k, rows):
    values = np.random.default_rng(k).lognormal(0, 0.7, rows)
    assert_optimal((values * 60).round(), k)


@pytest.mark.parametrize("shape", ["normal", "long tail"])
def test_the_optimum_of_over_a_thousand_distinct_values_for_each_cluster(shape):
    assert_optimal(SHAPES[shape](np.random.default_rng(0), 2200), 2)


@pytest.mark.parametrize("k", range(1, 13))
def test_the_optimum_where_many_partitions_are_as_good(k):
    assert_optimal(np.arange(12.0), k)


@pytest.mark.parametrize("estimator", [ec.KMaxoids, ec.KMedoids])
@pytest.mark.parametrize("shape", ["normal", "copies", "far groups"])
@pytest.mark.parametrize("k", [2, 9, 70])
def test_row_prototypes_of_one_column_label_by_distance(estimator, shape, k):
    assert_labelled_by_distance(estimator, SHAPES[shape](np.random.default_rng(k), 900)[:, None], k)


@pytest.mark.parametrize("estimator", [ec.KMaxoids, ec.KMedoids])
@pytest.mark.parametrize("width", [1, 2, 20])
def test_many_row_prototypes_label_by_distance(estimator, width):
    assert_labelled_by_distance(estimator, normal(3000, width), 300)


def assert_labelled_by_distance(estimator, X, k):
    model = estimator(k, n_init=1).fit(X)
    labels, prototypes = model.labels_, model.prototype_indices_
    distances = squared_distances(X, X[prototypes])
    own = distances[np.arange(len(X)), labels]
    np.testing.assert_allclose(own, distances.min(axis=1), rtol=1e-9)
    np.testing.assert_array_equal(labels[prototypes], np.arange(k))
    np.testing.assert_array_equal(model.predict(X), labels)
    assert model.inertia_ == pytest.approx(own.sum())
    if estimator is ec.KMaxoids and model.converged_:
        assert_maxoid_constraint(X, labels, prototypes)
