"""Any table either gets a result that meets the definitions, or a clear refusal."""

import warnings

import equiclust as ec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from oracles import (
    METHODS,
    SCALES,
    assert_equilibrium,
    assert_maxoid_constraint,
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
        model.fit(X, sample_weight=weights)
    except ValueError:
        assert len(np.unique(X[fitted], axis=0)) < k
        return
    assert np.array_equal(model.labels_ >= 0, complete)
    assert np.array_equal(model.predict(X), model.labels_)
    rows, labels = X[fitted].astype(float) / unit, model.labels_[fitted]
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
