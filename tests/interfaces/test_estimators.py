"""What all the estimators share: their results, options, refits and copies."""

import pickle

import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest
from oracles import (
    FLAT_SCALES,
    METHODS,
    SCALES,
    frame,
    normal,
    scaled,
    squared_distances,
    three_blobs,
)
from sklearn.base import ClusterMixin, clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

X = np.exp(normal(300, 3))
TABLE = frame(X)

# scikit-learn runs its clustering checks only on a ClusterMixin, and pickles by name.
for _method in METHODS:
    globals()[_method.__name__] = type(
        _method.__name__, (_method, ClusterMixin), {"__module__": __name__}
    )


def test_scikit_learns_checks(method):
    with pytest.warns(UserWarning, match="does not inherit from"):
        results = check_estimator(globals()[method.__name__](2), on_skip=None, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert "check_clustering" in {r["check_name"] for r in results if r["status"] == "passed"}


def test_scikit_learns_checks_at_the_default_k_fail_only_as_the_manual_says(method):
    with pytest.warns(UserWarning, match="does not inherit from"):
        results = check_estimator(method(), on_skip=None, on_fail=None)
    failed = {r["check_name"]: str(r["exception"]) for r in results if r["status"] == "failed"}
    for name in ("check_sample_weights_shape", "check_sample_weights_not_overwritten"):
        assert "only 4 distinct rows" in failed.pop(name)
    of_probabilities = {"check_estimator_sparse_array", "check_estimator_sparse_matrix"}
    assert failed.keys() == (of_probabilities if method is ec.FuzzyCMeans else set())


def test_a_subclass_may_fix_options_in_its_own_constructor():
    class Segments(ec.NashKMeans):
        def __init__(self, n_clusters=3):
            super().__init__(n_clusters, scale="log")

    assert Segments().fit(X).inertia_ == ec.NashKMeans(3, scale="log").fit(X).inertia_


def test_clone_pipeline_search_and_pickle(method):
    blobs, _ = three_blobs()
    pipeline = make_pipeline(StandardScaler(), clone(method(2, random_state=3)))
    grid = {f"{method.__name__.lower()}__n_clusters": [2, 3]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(np.random.default_rng(0).permutation(blobs))
    assert list(search.best_params_.values()) == [3]
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(blobs), search.predict(blobs))


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        lambda table: pa.RecordBatchReader.from_stream(table.to_arrow()),
    ],
    ids=["lazy", "arrow", "stream"],
)
def test_other_frames_than_pandas_give_polars(method, convert):
    expected, model = method(3).fit(TABLE), method(3).fit(convert(TABLE))
    assert model.labels_.equals(expected.labels_)
    assert model.predict(convert(TABLE)).equals(expected.labels_)
    assert model.transform(convert(TABLE)).equals(expected.transform(TABLE))
    assert model.feature_names_in_.tolist() == ["x", "y", "z"]


def test_every_kind_of_array_is_read_and_left_unchanged(method, tmp_path):
    values = np.round(X * 10)
    np.save(tmp_path / "x.npy", values)
    locked = values.copy()
    locked.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + values.tobytes(), float, offset=1).reshape(values.shape)
    arrays = [
        np.asfortranarray(values),
        values.repeat(2, axis=1)[:, ::2],
        values[::-1].copy()[::-1],
    ]
    arrays += [locked, np.load(tmp_path / "x.npy", mmap_mode="r"), unaligned, values.tolist()]
    arrays += [values.astype(dtype) for dtype in (">f8", "f2", "i2", "u8", "g", object)]
    expected = method(3, scale="log").fit_predict(values.copy())
    for array in [values, *arrays]:
        assert np.array_equal(method(3, scale="log").fit_predict(array), expected)
        assert np.array_equal(array, np.round(X * 10))


def test_masked_values_are_missing():
    masked = np.ma.masked_greater(X, 8)
    assert np.array_equal(
        ec.NashKMeans(2, missing="skip").fit_predict(masked) == -1, masked.mask.any(axis=1)
    )


@pytest.mark.parametrize("scale", SCALES)
def test_scaling_is_learnt_once_and_applied_to_new_rows(scale):
    new = np.exp(normal(50, 3, seed=1)) * 3
    model = ec.KMedoids(4, scale=scale).fit(X)
    distances = squared_distances(scaled(new, scale, X), scaled(model.cluster_centers_, scale, X))
    np.testing.assert_allclose(model.transform(new), np.sqrt(distances), rtol=1e-10)
    assert model.score(new) == pytest.approx(-distances.min(axis=1).sum())
    assert model.score(X) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("scale", FLAT_SCALES)
def test_a_mean_prototype_is_the_mean_of_its_members(scale):
    model = ec.NashKMeans(4, scale=scale).fit(X)
    there, back = (np.log1p, np.expm1) if scale == "log" else (np.asarray, np.asarray)
    means = [back(there(X[model.labels_ == cluster]).mean(axis=0)) for cluster in range(4)]
    np.testing.assert_allclose(model.cluster_centers_, means, rtol=1e-12)


def test_prototypes_are_numbered_by_falling_weight(method):
    table = TABLE.with_columns(name=pl.format("p{}", pl.int_range(300)), w=pl.col("x") ** 2)
    model = method(4).fit(table, id="name", sample_weight="w")
    labelled = table.with_columns(model.labels_).group_by("cluster").agg(pl.len(), pl.sum("w"))
    labelled, prototypes = labelled.sort("cluster"), model.prototypes_
    assert labelled["w"].is_sorted(descending=True)
    assert prototypes["cluster_size"].to_list() == labelled["len"].to_list()
    np.testing.assert_allclose(prototypes["cluster_share"], labelled["w"] / table["w"].sum())
    own = ["row_index", "name"] if method in (ec.KMaxoids, ec.KMedoids) else []
    assert prototypes.columns == ["cluster", "cluster_size", "cluster_share", *own, "x", "y", "z"]
    if own:
        assert prototypes["name", "x"].equals(table[prototypes["row_index"]]["name", "x"])


def test_a_selector_leaves_out_the_id_and_the_weights():
    table = TABLE.with_columns(key=pl.int_range(300), w=2)
    model = ec.KMedoids(2).fit(table, features=cs.numeric(), id="key", sample_weight=pl.col("w"))
    assert model.feature_names_in_.tolist() == ["x", "y", "z"]


def test_init_takes_an_earlier_models_prototypes(method):
    first = method(4, scale="standard").fit(TABLE)
    for init in (first.cluster_centers_, first.prototypes_):
        assert method(4, scale="standard", init=init).fit(TABLE).labels_.equals(first.labels_)


@pytest.mark.filterwarnings("ignore:.*by position:equiclust.DataWarning")
def test_rename_gives_enum_labels(method):
    model = method(3).fit(TABLE)
    numbers = model.labels_
    assert model.rename({0: "most", 2: "few"}) is model
    expected = pl.Series(["most", "1", "few"], dtype=pl.Enum(["most", "1", "few"]))
    assert model.labels_.equals(expected.gather(numbers), check_dtypes=True)
    assert model.prototypes_["cluster"].equals(expected, check_dtypes=True)
    assert TABLE.select(model.predict_expr()).to_series().equals(model.labels_, check_dtypes=True)
    assert np.array_equal(model.predict(X), numbers)
    with pytest.raises(ValueError, match="2 clusters would be named 'few'"):
        model.rename({"most": "few"})


def test_refit_keeps_scaling_numbers_and_names(method):
    blobs, _ = three_blobs()
    week_1 = frame(blobs[np.r_[0:50, 50:80, 100:110]]).with_columns(w=1)
    week_2 = frame(blobs[np.r_[0:10, 50:80, 100:150]] + 0.2).with_columns(w=2)
    old = method(3, scale="standard").fit(week_1, sample_weight="w").rename({0: "origin"})
    before = old.cluster_centers_
    new = old.refit(week_2)
    assert new.labels_.equals(old.predict(week_2), check_dtypes=True)
    assert new.prototypes_["cluster_size"].to_list() == [10, 30, 50]
    spread = week_1["x", "y"].to_numpy().std(axis=0)
    distances = squared_distances(
        week_2["x", "y"].to_numpy() / spread, new.cluster_centers_ / spread
    )
    assert new.inertia_ == pytest.approx(2 * distances.min(axis=1).sum())
    assert np.array_equal(old.cluster_centers_, before)


def test_refit_warns_if_it_lacks_the_weights():
    model = ec.NashKMeans(2).fit(X, sample_weight=X[:, 0])
    with pytest.warns(UserWarning, match="weights"):
        pickle.loads(pickle.dumps(model)).refit(X)


def test_init_finds_features_that_prototypes_renamed_or_unnested():
    values = pl.DataFrame({"cluster_size": [100.0, 101, 200, 201, 300, 301, 302]})
    for table in (values, values.select(s=pl.struct(pl.all()))):
        first = ec.NashKMeans(3).fit(table)
        for rows in (table, values.to_numpy()):
            again = ec.NashKMeans(3, init=first.prototypes_).fit(rows)
            assert np.array_equal(again.cluster_centers_, first.cluster_centers_)


def test_odd_pandas_columns_matter_only_where_they_are_used():
    table = TABLE.to_pandas().assign(odd=[1, "x"] * 150, zip=pd.Categorical([10001, 94110] * 150))
    eligible = pd.Series([True, pd.NA] * 150, dtype="boolean")
    model = ec.KMaxoids(2).fit(table, features=["x", "y"], eligible=eligible)
    assert np.array_equal(model.predict(table), model.labels_)
    assert not (model.prototype_indices_ % 2).any()
    for name in ("odd", "zip"):
        with pytest.raises(TypeError, match=f"column '{name}'"):
            model.fit(table, features=["x", name])


@pytest.mark.parametrize("shape", [(20, 3000), (3000, 3), (1, 5), (5, 1)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_an_array_in_fortran_order_is_borrowed_once(shape, dtype):
    X = (100 * normal(*shape)).astype(dtype)
    by_column = np.asfortranarray(X)
    model = ec.KMedoids(min(3, len(X))).fit(X)
    [part] = model._read(by_column).parts
    [panel] = part.panels
    assert np.shares_memory(panel, by_column)
    assert np.array_equal(model.transform(by_column), model.transform(X))
