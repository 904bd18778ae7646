"""Any table either gets a result that meets the definitions, or a clear refusal."""

import statistics
import warnings

import equiclust as ec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from oracles import (
    BY_DISTANCE,
    METHODS,
    SCALES,
    assert_equilibrium,
    assert_exact,
    assert_maxoid_constraint,
    assert_optimal_mixtures,
    squared_distances,
)

seeded = settings(derandomize=True, deadline=None, max_examples=400, database=None)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, width = draw(st.sampled_from([1, 2, 5, 63, 65, 300, 7000])), draw(st.integers(1, 18))
    values = rng.integers(0, draw(st.sampled_from([2, 5, 10**6])), (rows, width)).astype(float)
    values = values[rng.integers(draw(st.integers(1, rows)), size=rows)]
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    exponent = draw(st.integers(-60, 60) if dtype == np.float32 else st.integers(-400, 400))
    values = (values + draw(st.sampled_from([0, 2**20]))) * 2.0**exponent
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.02]))] = np.nan
    weights = draw(st.sampled_from([None, rng.integers(0, 3, rows), rng.lognormal(0, 3, rows)]))
    return values.astype(dtype), 2.0**exponent, weights


@seeded
@given(tables(), st.sampled_from(METHODS), st.integers(1, 9), st.integers(0, 2**64 - 1))
def test_results_meet_the_definitions(table, method, k, seed):
    X, unit, weights = table
    complete = ~np.isnan(X).any(axis=1)
    fitted = complete & (True if weights is None else weights > 0)
    model = method(k, random_state=seed, **({"tol": 1e-3} if method is ec.FuzzyCMeans else {}))
    try:
        model.set_params(missing="skip").fit(X, sample_weight=weights)
    except ValueError:
        assert len(np.unique(X[fitted], axis=0)) < k
        return
    assert np.array_equal(model.labels_ >= 0, complete)
    assert np.array_equal(model.predict(X), model.labels_)
    rows, labels = X[fitted].astype(float) / unit, model.labels_[fitted]
    if method is ec.Archetypes:
        mixtures = model.mixture(X)[fitted]
        assert np.array_equal(mixtures[np.arange(len(rows)), labels], mixtures.max(axis=1))
        points = model.cluster_centers_ / unit
        assert_optimal_mixtures(rows - points[0], points - points[0], mixtures)
        return
    distances = squared_distances(rows, model.cluster_centers_ / unit)
    assert np.all(
        distances[np.arange(len(rows)), labels] <= distances.min(axis=1) * (1 + 1e-9) + 1e-8
    )
    if method is ec.NashKMeans:
        assert_equilibrium(
            rows, labels, k, None if weights is None else weights[fitted], slack=1e-9
        )
    if method is ec.KMaxoids:
        assert_maxoid_constraint(rows, labels, np.cumsum(fitted)[model.prototype_indices_] - 1)


@seeded
@given(
    arrays.arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 3)), elements=st.floats()),
    st.sampled_from(METHODS),
    st.sampled_from(SCALES),
    st.sampled_from(["skip", "partial"]),
    st.integers(1, 4),
    st.none() | arrays.arrays(float, 12, elements=st.floats(0, 1e300)),
)
def test_any_floats_give_a_result_or_a_value_error(X, method, scale, missing, k, weights):
    model = method(k, scale=scale, missing=missing)
    try:
        model.fit(X, sample_weight=None if weights is None else weights[: len(X)])
    except ValueError as error:
        assert any(cause in str(error) for cause in ("column", "distinct", "no row"))
        return
    assert np.isfinite(model.cluster_centers_).all()
    assert np.array_equal(model.predict(X), model.labels_)
    mixture = model.mixture(X)[model.labels_ >= 0]
    np.testing.assert_allclose(mixture.sum(axis=1), 1)
    with warnings.catch_warnings(action="error"):
        assert method.__name__ in repr(model)


@st.composite
def awkward_tables(draw):
    """A table with codes, vast ranges and rounding noise, and the same table without the noise."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, columns, noisy = draw(st.sampled_from([8, 13, 40, 150])), [], []
    for _ in range(draw(st.integers(1, 4))):
        whole = rng.integers(0, draw(st.sampled_from([2, 6, 1000])), rows) + 0.0
        values = draw(st.sampled_from([whole, whole / 10, rng.standard_normal(rows), whole + 1e9]))
        values = values * 10.0 ** draw(st.sampled_from([0, 0, 0, -30, -9, 9, 30]))
        for code in draw(st.lists(st.sampled_from([-9999, 1e20, -3.4028235e38, 1e99]), max_size=2)):
            values[rng.random(rows) < draw(st.floats(0, 1))] = code
        columns.append(values)
        noisy.append(values)
    if draw(st.booleans()) and np.ptp(columns, axis=1).any():
        value = draw(st.sampled_from([0.3, 1e-40, 7e25]))
        columns.append(np.full(rows, value))
        noisy.append(value + np.spacing(value) * np.r_[0, rng.integers(-3, 4, rows - 1)])
    weights = draw(st.sampled_from([None, rng.lognormal(0, 1, rows)]))
    return np.column_stack(noisy), np.column_stack(columns), weights


@seeded
@given(awkward_tables(), st.sampled_from(BY_DISTANCE), st.integers(1, 6), st.booleans())
def test_awkward_numbers_give_the_result_of_exact_arithmetic(table, method, k, standard):
    noisy, X, weights = table
    spreads = 1
    if standard:
        weights, spreads = None, [statistics.pstdev(values) or 1 for values in X.T.tolist()]
    model = method(k, scale="standard" if standard else None)
    if len(np.unique(X, axis=0)) < k:
        with pytest.raises(ValueError, match="distinct"):
            model.fit(noisy, sample_weight=weights)
        return
    assert_exact(model.fit(noisy, sample_weight=weights), X, weights, spreads)
    assert np.array_equal(model.predict(noisy), model.labels_)
