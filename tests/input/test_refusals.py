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
    ("call", "error", "message"),
    [
        (lambda m: m.fit(X, eligible=X[:, 0] > 0), TypeError, "no eligible=; only KMaxoids and"),
        (lambda m: m.fit(X).refit(X, eligible=X[:, 0] > 0), TypeError, "takes no eligible="),
        (lambda m: ec.choose_k(m, X, [2], eligible=X[:, 0] > 0), TypeError, "takes no eligible="),
        (lambda m: m.fit(X).rename(["a", "b"]), TypeError, "rename takes a dict"),
        (lambda m: m.fit(X).rename({0: 7}), TypeError, "cluster 0 must be a string, not 7"),
        (lambda m: m.fit(X).rename({"big": "a"}), ValueError, "no cluster is named 'big'"),
        (lambda m: m.fit(X).rename({0.5: "a"}), TypeError, "cluster to rename must be an integer"),
        (lambda m: ec.choose_k(type(m), X, [2]), TypeError, "needs an estimator such as"),
        (lambda m: ec.choose_k(m.set_params(init=X[:2]), X, [2]), ValueError, "init fixes the"),
        (lambda m: ec.choose_k(m, X, 5), ValueError, "ks must list the numbers of clusters"),
        (lambda m: ec.choose_k(m, X, []), ValueError, "ks must list the numbers of clusters"),
        (lambda m: ec.choose_k(m, X, [2, 0]), ValueError, "n_clusters must be from 1"),
        (lambda m: m.fit(TABLE, id=0), TypeError, "id must be the name of a column, not int"),
        (lambda m: m.fit(TABLE, id=pl.col("x")), TypeError, "name of a column, not Expr"),
        (lambda m: m.fit(TABLE, memory_limit="1GB", client=object()), ValueError, "not both"),
        (lambda m: m.set_params(init=[0, 1, 0]).fit(X), ValueError, "3 labels for 20 rows"),
        (lambda m: m.set_params(init=[0, 2] * 10).fit(X), ValueError, "label 2 in row 1"),
        (lambda m: m.set_params(init=[0, -2] * 10).fit(X), ValueError, "label -2 in row 1"),
        (lambda m: m.set_params(init=[0.5, 1] * 10).fit(X), ValueError, r"label 0\.5 in row 0"),
        (lambda m: m.set_params(init=["a", "b"] * 10).fit(X), TypeError, "integer label per row"),
        (lambda m: m.set_params(init=[0, 1] * 9 + [-1, 0]).fit(X), ValueError, "18.*needs a label"),
        (lambda m: m.fit_predict(TABLE, memory_limit="1GB"), ValueError, "keeps no labels"),
        (lambda m: m.fit_predict([TABLE], client=object()), ValueError, "keeps no labels"),
    ],
)
def test_a_bad_call_of_k_means_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(ec.NashKMeans(2))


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
