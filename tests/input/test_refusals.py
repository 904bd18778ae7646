"""Bad options and input past a limit get an error that names the cause."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import EXPRESSIONS, frame, normal

X = normal(20)
TABLE = frame(X)


def assert_refused(method, k, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method(k, **options).fit(X)
    with pytest.raises((ValueError, TypeError), match=message):
        EXPRESSIONS[method]("x", k, **options)


@pytest.mark.parametrize("k", [0, -1, 2.5, "3", True, None, 100_001, 10**30])
def test_bad_cluster_counts(method, k):
    assert_refused(method, k, {}, "n_clusters")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scale", "zscore"),
        ("scale", np.ones(2)),
        ("missing", None),
        ("max_iter", 0),
        ("random_state", -1),
        ("random_state", "seed"),
        ("n_threads", 0),
        ("progress", "yes"),
        ("init", "farthest"),
        ("init", [[0, 0]]),
        ("init", [[0, 0], [np.nan, 1]]),
        ("init", [0, 1, 7]),
        ("colour", 1),
    ],
)
def test_bad_shared_options(method, name, value):
    assert_refused(method, 2, {name: value}, name)


@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        (ec.FuzzyCMeans, "fuzziness", 0.8),
        (ec.FuzzyCMeans, "fuzziness", 1),
        (ec.FuzzyCMeans, "fuzziness", np.nan),
        (ec.FuzzyCMeans, "tol", -1),
        (ec.KMaxoids, "trim", 1),
        (ec.KMaxoids, "trim", np.nan),
        (ec.KMedoids, "n_init", 0),
        (ec.KMedoids, "trim", 0.1),
        (ec.NashKMeans, "effort", -1),
        (ec.NashKMeans, "effort", np.inf),
        (ec.NashKMeans, "algorithm", "minibatch"),
    ],
)
def test_bad_own_options(estimator, name, value):
    assert_refused(estimator, 2, {name: value}, name)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit(X[:, 0]), "Reshape"),
        (lambda m: m.fit(X[:0]), "0 rows"),
        (lambda m: m.fit(TABLE.clear()), "0 rows"),
        (lambda m: m.fit(None), "frame or a 2-D array"),
        (lambda m: m.fit(X.astype(str)), "numeric"),
        (lambda m: m.fit(X, features=["x"]), "pass a frame"),
        (lambda m: m.fit(TABLE, features=["q"]), "no column 'q'"),
        (lambda m: m.fit(TABLE.lazy(), id="q"), "no column 'q'"),
        (lambda m: m.fit(TABLE, features=[]), "empty"),
        (lambda m: m.fit(TABLE, features=[1]), "names, selectors"),
        (lambda m: m.fit(TABLE, features=pl.col("x") * 2), "with_columns"),
        (lambda m: m.fit(TABLE, sample_weight="q"), "sample_weight"),
        (lambda m: m.fit(TABLE, sample_weight=[0] * 20), "zero weight"),
        (lambda m: m.fit(TABLE, sample_weight=[1, 2]), "20 rows"),
        (lambda m: m.fit(TABLE, sample_weight=["a"] * 20), "numbers"),
        (lambda m: m.set_params(init=np.eye(2, 3)).fit(X), "3 columns for 2"),
        (lambda m: m.set_params(init=np.eye(2) * 1e200).fit(X), "same units"),
        (lambda m: m.predict(X), "not fitted"),
        (lambda m: m.fit(X).predict(normal(5, 3)), "3 features"),
        (lambda m: m.fit(X).predict(X * 1e200), "too far"),
        (lambda m: m.fit(X).predict_expr("prototypes"), "output"),
        (lambda m: m.fit(X).rename({5: "a"}), "from 0 to"),
        (lambda m: m.fit(X).profile(0), "top"),
        (lambda m: m.fit(X).exemplars(X, kind="odd"), "kind"),
    ],
)
def test_bad_calls(method, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(method(2))


@pytest.mark.parametrize(
    ("shape", "k", "message"),
    [
        ((10**11 + 1, 1), 2, "rows is past the limit"),
        ((10**6, 250_001), 2, "features is past the limit"),
    ],
)
def test_limits_are_checked_before_allocating(method, shape, k, message):
    with pytest.raises(ValueError, match=message):
        method(k).fit(np.broadcast_to(0.0, shape))


def test_the_limit_on_prototypes(method):
    with pytest.raises(ValueError, match="clusters × features is past the limit"):
        method(100_000).fit(np.zeros((2, 2001)))


def test_a_failed_fit_leaves_the_model_as_it_was(method):
    model = method(2).fit(X)
    labels = model.labels_
    with pytest.raises(ValueError, match="distinct"):
        model.fit(np.zeros((5, 3)))
    assert np.array_equal(model.predict(X), labels)
