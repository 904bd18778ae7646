"""`NashKMeans` ends in an equilibrium, by each algorithm and from any start."""

from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import (
    assert_equilibrium,
    blobs,
    column,
    frame,
    naive_sweep,
    normal,
    same_partition,
    squared_distances,
    sum_of_squares,
)
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris

ALGORITHMS = ["auto", "s-ibrc", "fs-ibrc"]
IRIS = load_iris().data
IRIS_OPTIMA = [152.347952, 78.851441, 57.228473, 46.446182, 39.039987, 34.298230, 29.988944]
IRIS_OPTIMA += [27.786092, 25.834055]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("rows", "width", "k"), [(60, 300, 4), (900, 3, 12), (7000, 7, 9)])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_result_is_an_equilibrium(algorithm, rows, width, k, weighted):
    X = normal(rows, width)
    weights = np.random.default_rng(1).lognormal(0, 2, rows) if weighted else None
    model = ec.NashKMeans(k, algorithm=algorithm).fit(X, sample_weight=weights)
    assert_equilibrium(X, model.labels_, k, weights)
    assert model.inertia_ == pytest.approx(sum_of_squares(X, model.labels_, weights), rel=1e-12)


@pytest.mark.parametrize(("width", "k"), [(2, 300), (3, 20), (20, 40), (150, 12)])
def test_large_tables_end_in_an_equilibrium(width, k):
    X = np.exp(normal(30_000, width)).astype(np.float32)
    model = ec.NashKMeans(k).fit(X)
    assert_equilibrium(X, model.labels_, k)
    assert np.array_equal(model.predict(X), model.labels_)


def test_a_move_changes_the_sum_of_squares_by_the_movers_gain():
    rng = np.random.default_rng(0)
    X, labels = normal(80, 3), rng.integers(4, size=80)
    for _ in range(40):
        audit = frame(X).select(ec.best_response(["x", "y", "z"], pl.lit(pl.Series(labels))))
        best, gain = audit.to_series().struct.unnest()
        row, before = gain.arg_max(), sum_of_squares(X, labels)
        labels[row] = best[row]
        assert gain[row] > 0
        assert before - sum_of_squares(X, labels) == pytest.approx(gain[row], rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_s_ibrc_equals_a_naive_sweep(seed):
    X = normal(90, 3, seed)
    start = squared_distances(X, X[:5]).argmin(axis=1)
    expected, sweeps = naive_sweep(X, start, 5)
    for init in (start, X[:5]):
        model = ec.NashKMeans(5, algorithm="s-ibrc", init=init).fit(X)
        assert same_partition(model.labels_, expected)
        assert model.n_iter_ == sweeps


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("X", "init", "expected"),
    [
        (column([0, 3, 5]), [0, 0, 1], 2.0),
        (column([0, 2, 3.2]), [[1], [3.2]], 0.72),
        (np.array([[3.0, 6], [0, 6], [1, 3], [1, 9]]), [0, 1, 0, 1], None),
        (column([0, 1, 10, 11]), [0, 0, 0, 0], 1.0),
    ],
)
def test_starts_that_trap_lloyd(route, algorithm, X, init, expected):
    labels = route(ec.NashKMeans, frame(X), 2, algorithm=algorithm, init=init).astype(int)
    assert_equilibrium(X, labels, 2)
    assert expected is None or sum_of_squares(X, labels) == pytest.approx(expected)


def test_copies_of_a_row_never_fill_two_clusters():
    model = ec.NashKMeans(3, init=[0, 0, 1, 1, 2, 2]).fit(column([0, 0, 0, 0, 5, 9]))
    assert model.inertia_ == 0


@pytest.mark.parametrize(("k", "optimum"), list(enumerate(IRIS_OPTIMA, start=2)))
def test_iris_reaches_the_published_optima(k, optimum):
    assert ec.NashKMeans(k).fit(IRIS).inertia_ == pytest.approx(optimum, abs=1e-6)


def test_ecoli_reaches_the_published_optimum():
    ecoli = pl.read_csv(Path(__file__).parents[2] / "examples/data/ecoli.csv").drop("id", "label")
    assert ec.NashKMeans(8).fit(ecoli).inertia_ == pytest.approx(13.848022, abs=1e-6)


def test_polishing_improves_scikit_learns_result():
    X = load_digits().data
    theirs = KMeans(30, random_state=0).fit(X)
    ours = ec.NashKMeans(30, init=theirs.labels_).fit(X)
    assert ours.inertia_ < theirs.inertia_
    assert_equilibrium(X, ours.labels_, 30)


def test_the_search_or_relocation_finds_a_grid_of_blobs_that_one_start_misses():
    X, truth = blobs([[i, j] for i in range(8) for j in range(8)], each=200, spread=0.15)
    best = sum_of_squares(X, truth)
    assert all(ec.NashKMeans(64, random_state=s).fit(X).inertia_ <= best for s in range(5))
    assert all(
        ec.NashKMeans(64, effort=0, random_state=s).fit(X).inertia_ <= best for s in range(5)
    )
    assert any(KMeans(64, random_state=s).fit(X).inertia_ > best for s in range(5))


def test_a_centre_is_at_no_distance_from_itself():
    X = np.random.default_rng(0).normal(3, 2, (200, 5))
    model = ec.NashKMeans(6).fit(X)
    assert not model.transform(model.cluster_centers_).diagonal().any()


@pytest.mark.parametrize("width", [2, 8, 100])
def test_ten_far_rows_among_200_000_are_a_cluster(width):
    far = np.zeros((10, width))
    far[:, :2] = 100 if width == 2 else 400
    X = np.vstack([normal(200_000, width), far]).astype(np.float32)
    for seed in range(10 if width == 2 else 2):
        model = ec.NashKMeans(3, random_state=seed).fit(X)
        assert np.flatnonzero(model.labels_ == 2).tolist() == list(range(200_000, 200_010))


def test_a_row_with_many_copies_counts_as_many():
    spread = normal(20_000, 6)
    X = np.vstack([spread, np.tile([1.5, 0, 0, 0, 0, 0], (200_000, 1))])
    weighted = ec.NashKMeans(4).fit(X[:20_001], sample_weight=[1] * 20_000 + [200_000])
    for seed in range(5):
        assert ec.NashKMeans(4, random_state=seed).fit(X).inertia_ < 1.01 * weighted.inertia_


def test_heavy_tails_are_served_better_than_by_scikit_learn():
    X = np.exp(1.5 * normal(100_000, 6))
    assert ec.NashKMeans(12).fit(X).inertia_ <= KMeans(12, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_stopping_at_max_iter_warns(algorithm):
    X = normal(20_000, 6)
    with pytest.warns(ec.ConvergenceWarning, match="max_iter=2"):
        model = ec.NashKMeans(10, algorithm=algorithm, max_iter=2, init=X[:10]).fit(X)
    assert (model.converged_, model.n_iter_) == (False, 2)
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_copies_whose_means_differ_by_rounding_are_joined(algorithm):
    model = ec.NashKMeans(3, algorithm=algorithm, init=[0, 0, 0, 1, 2, 2, 2, 2])
    assert model.fit(column([0.1] * 4 + [5, 6, 7, 8])).inertia_ == pytest.approx(1)


@pytest.mark.parametrize("seed", range(40))
def test_random_labels_on_repeated_rows_end_in_an_equilibrium(seed):
    rng = np.random.default_rng(seed)
    X = normal(20, 2, seed)[rng.integers(20, size=3000)]
    assert_equilibrium(
        X, ec.NashKMeans(12, init=rng.integers(12, size=3000)).fit(X).labels_, 12, slack=1e-20
    )


def test_rows_that_differ_in_the_last_digit_can_be_clusters():
    assert ec.NashKMeans(3).fit_predict(column([0, 0, 0, 0.3, 0.1 + 0.2])).tolist() == [
        0,
        0,
        0,
        1,
        2,
    ]


def test_a_far_start_is_refilled_or_refused():
    X = normal(1000)
    start = ec.NashKMeans(299, effort=0).fit(X).cluster_centers_
    assert_equilibrium(X, ec.NashKMeans(300, init=[*start, [1e5, 0]]).fit(X).labels_, 300)
    with pytest.raises(ValueError, match="same units"):
        ec.NashKMeans(300, init=[*start, [1e31, 0]]).fit(X)
