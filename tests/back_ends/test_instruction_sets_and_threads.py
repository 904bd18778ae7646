"""Fits on each instruction set that the processor has, with many clusters and on many threads."""

import contextlib

import equiclust as ec
import numpy as np
import pytest
from equiclust import _core
from oracles import (
    assert_equilibrium,
    assert_maxoid_constraint,
    assert_optimal_mixtures,
    normal,
    squared_distances,
)

# The core chooses its path by a table's size and width, so these lie on both sides of its limits.
TABLES = {
    "small": normal(300, 5),
    "flat": np.exp(normal(8000, 2)),
    "narrow": np.exp(normal(8000, 11)).astype(np.float32),
    "wide": normal(7000, 70) * np.geomspace(1, 0.01, 70),
}


@contextlib.contextmanager
def using(instruction_set):
    before = _core.simd()
    try:
        _core.use_simd(instruction_set)
    except ValueError:
        pytest.skip(f"this processor has no {instruction_set}")
    try:
        yield
    finally:
        _core.use_simd(before)


@pytest.fixture(params=["avx512", "avx2", "neon", "portable"])
def each_instruction_set(request):
    with using(request.param):
        yield


def quick(method, k, **options):
    """The estimator, without the restarts and the search that only improve a valid result."""
    return method(k, **({"effort": 0.1} if method is ec.NashKMeans else {"n_init": 1}), **options)


def assert_meets_its_definition(model, X):
    X, labels, k = X.astype(float), model.labels_, model.n_clusters
    distances = squared_distances(X, model.cluster_centers_)
    if isinstance(model, ec.Archetypes):
        assert_optimal_mixtures(X, model.cluster_centers_, model.mixture(X))
        assert np.array_equal(labels, model.mixture(X).argmax(axis=1))
        return
    assert np.array_equal(labels, distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum(), rel=1e-10)
    match model:
        case ec.NashKMeans():
            assert_equilibrium(X, labels, k)
        case ec.KMaxoids():
            assert_maxoid_constraint(X, labels, model.prototype_indices_)
        case ec.KMedoids():
            for cluster, prototype in enumerate(model.prototype_indices_):
                members = labels == cluster
                to_mean = squared_distances(X, [X[members].mean(axis=0)])[:, 0]
                assert to_mean[prototype] <= to_mean[members].min() * (1 + 1e-9)
        case ec.FuzzyCMeans():
            nearness = distances.min(axis=1, keepdims=True) / distances
            memberships = nearness ** (1 / (model.fuzziness_ - 1))
            memberships /= memberships.sum(axis=1, keepdims=True)
            np.testing.assert_allclose(model.predict_proba(X), memberships, atol=1e-9)
            objective = (memberships**model.fuzziness_ * distances).sum()
            assert model.objective_ == pytest.approx(objective, rel=1e-9)


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("name", TABLES)
def test_fits_meet_their_definitions(method, name):
    X = TABLES[name]
    model = quick(method, 7).fit(X)
    assert_meets_its_definition(model, X)
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.usefixtures("each_instruction_set")
def test_hundreds_of_clusters(method):
    X = normal(6500, 5)
    options = {"tol": 0.1} if method in (ec.FuzzyCMeans, ec.Archetypes) else {}
    model = quick(method, 330, **options).fit(X)
    assert_meets_its_definition(model, X)
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("name", TABLES)
def test_avx2_and_avx512_agree_bit_for_bit(method, name):
    results = []
    for instruction_set in ("avx512", "avx2"):
        with using(instruction_set):
            model = quick(method, 7).fit(TABLES[name])
            results.append((model.cluster_centers_.tobytes(), model.inertia_))
    assert results[0] == results[1]


@pytest.mark.parametrize("threads", [4, 7, 16])
def test_many_threads_change_nothing(method, threads):
    X = np.exp(normal(20_000, 8))
    options = {"tol": 1e-4} if method is ec.FuzzyCMeans else {}
    alone, shared = (quick(method, 20, n_threads=n, **options).fit(X) for n in (1, threads))
    assert np.array_equal(shared.cluster_centers_, alone.cluster_centers_)
    assert np.array_equal(shared.labels_, alone.labels_)
    assert np.array_equal(shared.predict(X), alone.labels_)
