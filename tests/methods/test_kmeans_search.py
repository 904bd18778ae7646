"""The quality of the search, on tables whose good clusters are known."""

import equiclust as ec
import numpy as np
import pytest
from oracles import blobs, normal, squared_distances
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score


def clumps_on_axes(rows, width, seed=0):
    """A flat spectrum: each clump has its own axis, and the largest are the best clusters."""
    rng = np.random.default_rng(seed)
    sizes = rng.uniform(1, 3, width)
    X = 0.05 * rng.standard_normal((rows, width))
    X[np.arange(rows), rng.choice(width, rows, p=sizes / sizes.sum())] += 1
    return X


@pytest.mark.parametrize("k", [12, 60])
def test_a_flat_spectrum_ends_no_higher_than_ten_starts_of_scikit_learn(k):
    X = clumps_on_axes(9000, 100)
    theirs = KMeans(k, n_init=10, random_state=0).fit(X).inertia_
    default, thorough = (ec.NashKMeans(k, effort=effort).fit(X).inertia_ for effort in (1, 20))
    assert default <= 1.001 * theirs
    assert thorough <= 1.001 * default


def test_blobs_that_differ_only_in_directions_of_little_variance_are_found():
    X, truth = blobs(12 * np.eye(90), 100, spread=1)
    assert adjusted_rand_score(truth, ec.NashKMeans(90).fit(X).labels_) == 1


def test_further_constant_columns_do_not_spoil_many_clusters():
    # From 32 features on, distances are estimated in bytes, which are too coarse for this table.
    X = np.exp(normal(20_000, 2))
    narrow, wide = (ec.NashKMeans(400).fit(np.pad(X, [(0, 0), (0, more)])) for more in (29, 30))
    assert wide.inertia_ == pytest.approx(narrow.inertia_, rel=0.02)


@pytest.mark.parametrize("seed", range(1, 6))
def test_fuzzy_c_means_finds_thirty_blobs_in_128_features(seed):
    X, truth = blobs(normal(30, 128, seed), 67, spread=1)
    assert adjusted_rand_score(truth, ec.FuzzyCMeans(30).fit(X).labels_) == 1


@pytest.mark.parametrize("trim", [0.004, 0.03, 0.3])
@pytest.mark.parametrize("shift", [0, 1e6])
def test_trim_bars_just_the_rows_farthest_from_their_neighbours(trim, shift):
    # On so few rows every row is a landmark, so the scores are exact.
    X = np.exp(normal(1000, 3)) + shift * (np.arange(1000) % 2)[:, None]
    barred = int(np.ceil(trim * len(X) - 1e-9))
    scores = np.sort(squared_distances(X, X), axis=1)[:, barred]
    kept = np.argsort(scores)[:-barred]
    model = ec.KMaxoids(len(kept), trim=trim, n_init=1).fit(X)
    assert set(model.prototype_indices_) == set(kept)
