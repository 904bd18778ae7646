"""`KMedoids` against every single swap, every choice of rows, and FasterPAM."""

from itertools import combinations

import equiclust as ec
import kmedoids
import numpy as np
import pytest
from oracles import normal, squared_distances
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import euclidean_distances


def least_cost_after_a_swap(X, medoids, weights):
    distances = squared_distances(X, X)
    costs = []
    for removed in range(len(medoids)):
        others = distances[:, np.delete(medoids, removed)].min(axis=1)
        costs.append((weights @ np.minimum(distances, others[:, None])).min())
    return min(costs)


def test_seven_rows_on_which_the_alternation_stops_at_95():
    X = np.array([[3, 7], [3, 0], [9, 2], [2, 0], [4, 2], [0, 0], [9, 9]])
    distances = squared_distances(X, X)
    optimum = min(distances[:, pair].min(axis=1).sum() for pair in combinations(range(7), 2))
    assert ec.KMedoids(2).fit(X).inertia_ == optimum == 84


TABLES = {
    "normal": normal(400, 5),
    "wide": normal(150, 200),
    "heavy tails": np.exp(2 * normal(300, 3)),
    "a grid": np.random.default_rng(0).integers(6, size=(300, 3)).astype(float),
    "far groups": normal(300, 4) + 1e7 * (np.arange(300) % 3)[:, None],
    "long": normal(2500, 2),
}


@pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("k", [2, 7, 30])
@pytest.mark.parametrize("weighted", [False, True])
def test_no_single_swap_helps(X, k, weighted):
    rng = np.random.default_rng(k)
    weights = rng.lognormal(0, 1, len(X)) if weighted else np.ones(len(X))
    model = ec.KMedoids(k, n_init=1).fit(X, sample_weight=weights)
    best = least_cost_after_a_swap(X, model.prototype_indices_, weights)
    assert best == pytest.approx(model.inertia_, rel=1e-9)


@pytest.mark.parametrize(("X", "k"), [(load_digits().data, 10), (np.exp(normal(5000, 12)), 25)])
def test_as_good_as_fasterpam(X, k):
    distances = euclidean_distances(X, squared=True)
    theirs = [kmedoids.fasterpam(distances, k, random_state=seed).loss for seed in range(3)]
    assert ec.KMedoids(k).fit(X).inertia_ <= 1.005 * np.median(theirs)


def test_a_given_start_is_not_searched_from():
    X = np.array([[0.0], [1], [2], [10], [11], [12], [100], [101], [102]])
    model = ec.KMedoids(3, init=[[0.0], [2], [12]]).fit(X)
    assert model.inertia_ > ec.KMedoids(3).fit(X).inertia_ == 6
