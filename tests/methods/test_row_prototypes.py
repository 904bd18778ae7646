"""`KMaxoids` and `KMedoids` against their definitions."""

import pickle

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import (
    EXPRESSIONS,
    assert_maxoid_constraint,
    blobs,
    column,
    frame,
    normal,
    squared_distances,
)
from scipy.spatial import ConvexHull
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.integers(6, 80), st.integers(2, 4), st.integers(0, 10_000))
def test_lemmas_1_and_2(rows, width, seed):
    X = np.exp(normal(rows, width, seed))
    maxoid, medoid = frame(X).select(ec.arg_maxoid(pl.all()), ec.arg_medoid(pl.all())).row(0)
    to_all, to_mean = squared_distances(X, X).mean(axis=1), squared_distances(X, [X.mean(axis=0)])
    assert maxoid == to_all.argmax() == to_mean.argmax()
    assert medoid == to_all.argmin() == to_mean.argmin()
    assert maxoid in ConvexHull(X).vertices


@pytest.mark.parametrize(("rows", "width", "k"), [(40, 2, 2), (500, 5, 7), (20_000, 12, 30)])
def test_results_satisfy_the_constraint(rows, width, k):
    X = normal(rows, width)
    model = ec.KMaxoids(k).fit(X)
    assert_maxoid_constraint(X, model.labels_, model.prototype_indices_)
    assert np.array_equal(model.cluster_centers_, X[model.prototype_indices_])


@pytest.mark.parametrize("seed", range(5))
def test_digits_converge(seed):
    X = load_digits().data
    model = ec.KMaxoids(10, n_init=1, random_state=seed).fit(X)
    assert model.converged_
    assert_maxoid_constraint(X, model.labels_, model.prototype_indices_)


def test_more_restarts_keep_the_lowest_sum_of_squares():
    X = load_digits().data
    inertias = [ec.KMaxoids(10, n_init=n).fit(X).inertia_ for n in (1, 3, 10, 40)]
    assert inertias == sorted(inertias, reverse=True)
    assert inertias[-1] < inertias[0]


def prototypes_both_ways(X, k, **options):
    rows = set(ec.KMaxoids(k, **options).fit(X).prototype_indices_)
    table = frame(X).select(ec.k_maxoids(pl.all(), k, output="prototypes", **options))
    assert rows == {prototype["row_index"] for prototype in table.item()}
    return rows


def test_a_square_that_cycles_as_printed_ends_on_a_diagonal():
    X = np.array([[0.0, 1], [0, 5], [6, 5], [7, 1]])
    assert prototypes_both_ways(X, 2, init=X[:2]) in ({1, 3}, {0, 2})


def test_two_prototypes_never_take_the_same_row():
    X = np.array([[0.0, 0], [2, 0], [1, 9]])
    assert len(prototypes_both_ways(X, 2, init=X[:2])) == 2
    assert len(prototypes_both_ways(X, 3, init=np.zeros((3, 2)))) == 3


@pytest.mark.parametrize(
    ("values", "k", "trim", "expected"),
    [
        ([0, 0, 5, 9], 3, 0, {0, 5, 9}),
        ([0, 1, 2, 10], 1, 0, {10}),
        ([0, 1, 2, 10, 11, 12, 100], 2, 0, {0, 100}),
        ([0, 1, 2, 10, 11, 12, 100], 2, 0.1, {0, 12}),
    ],
)
def test_maxoids_on_a_line(values, k, trim, expected):
    assert {values[row] for row in prototypes_both_ways(column(values), k, trim=trim)} == expected


@pytest.mark.parametrize("share", [0.001, 0.005, 0.01])
@pytest.mark.parametrize("each", [200, 4000])
def test_trim_recovers_blobs_among_outliers(share, each):
    X, truth = blobs([[0, 0, 0], [20, 0, 0], [0, 20, 0], [0, 0, 20], [20, 20, 20]], each, spread=1)
    outliers = np.random.default_rng(1).uniform(-300, 300, (round(share * len(X)), 3))
    table = np.vstack([X, outliers])
    scores = [
        adjusted_rand_score(truth, ec.KMaxoids(5, trim=trim).fit(table).labels_[: len(X)])
        for trim in (0, 0.02)
    ]
    assert scores[0] < 0.9
    assert scores[1] >= 0.99


def test_only_eligible_rows_are_prototypes():
    X = normal(5000, 3)
    table = frame(X).with_columns(tries=pl.int_range(5000))
    model = ec.KMaxoids(4).fit(table, features=["x", "y", "z"], eligible=pl.col("tries") >= 4980)
    assert model.prototype_indices_.min() >= 4980
    labels = model.labels_.to_numpy()
    assert_maxoid_constraint(X, labels, model.prototype_indices_, np.arange(5000) >= 4980)
    expression = ec.k_maxoids(["x", "y", "z"], 4, eligible=pl.col("tries") >= 4980)
    assert table.select(expression).to_series().equals(model.labels_)


def test_the_eligible_copy_of_a_row_is_the_one_named():
    model = ec.KMaxoids(2).fit(column([0, 0, 9]), eligible=[False, True, True])
    assert model.prototype_indices_.tolist() == [1, 2]


@pytest.mark.parametrize("count", [0, 2])
def test_too_few_eligible_rows_is_an_error(count):
    table, eligible = frame(normal()), pl.int_range(pl.len()) < count
    with pytest.raises(ValueError, match=f"{count} .*eligible"):
        ec.KMaxoids(3).fit(table, eligible=eligible)


@pytest.mark.parametrize("weighted", [False, True])
def test_each_medoid_is_the_row_nearest_its_clusters_mean(weighted):
    X = normal(3000, 4)
    weights = np.random.default_rng(0).uniform(0.1, 5, 3000) if weighted else np.ones(3000)
    model = ec.KMedoids(6).fit(X, sample_weight=weights if weighted else None)
    assert np.array_equal(
        model.labels_, squared_distances(X, model.cluster_centers_).argmin(axis=1)
    )
    for cluster, medoid in enumerate(model.prototype_indices_):
        members = np.flatnonzero(model.labels_ == cluster)
        mean = np.average(X[members], axis=0, weights=weights[members])
        assert members[squared_distances(X[members], [mean]).argmin()] == medoid


def test_starts_that_all_want_the_same_row_get_different_ones():
    model = ec.KMedoids(40, init=np.full((40, 2), 50.0)).fit(normal(45))
    assert len(set(model.prototype_indices_)) == 40


ROW = pl.int_range(40, eager=True)
TYPED = pl.select(
    big=2**60 + 1 + ROW * 2**20,
    flag=ROW % 3 == 0,
    price=ROW.cast(pl.Decimal(12, 2)) / 4,
    narrow=(ROW / 7).cast(pl.Float32),
    array=pl.concat_arr(ROW.cast(pl.Int16), (ROW % 5).cast(pl.Int16)),
    items=pl.concat_list(ROW % 2, ROW % 7),
    box=pl.struct(count=(ROW % 11).cast(pl.UInt8), on=ROW > 9),
)
row_methods = pytest.mark.parametrize("method", [ec.KMaxoids, ec.KMedoids])


def assert_own_rows(prototypes, table):
    expected = table[prototypes["row_index"]]
    assert prototypes[:, 4:].schema == expected.schema
    assert prototypes[:, 4:].equals(expected)


@row_methods
@pytest.mark.parametrize("scale", [None, "log"])
def test_a_prototype_is_the_row_in_its_own_types(method, scale, tmp_path):
    model = method(3, scale=scale).fit(TYPED)
    model.save(tmp_path / "model.equiclust")
    copies = ec.load(tmp_path / "model.equiclust"), pickle.loads(pickle.dumps(model))
    for same in (model, *copies, model.refit(TYPED.lazy())):
        assert_own_rows(same.prototypes_, TYPED.unnest("box"))
        assert same.cluster_centers_.dtype == np.float64
    assert len(TYPED.join(model.prototypes_, on=["big", "flag", "price", "narrow"])) == 3
    restarted = method(3, scale=scale, init=model.prototypes_).fit(TYPED)
    assert restarted.prototypes_.equals(model.prototypes_)


@row_methods
def test_an_expressions_prototypes_are_rows_in_their_own_types(method):
    expression = EXPRESSIONS[method](TYPED.columns, 3, output="prototypes")
    result = TYPED.select(expression)
    assert_own_rows(result.item().struct.unnest(), TYPED.unnest("box"))
    assert TYPED.lazy().select(expression).collect_schema() == result.schema
    assert TYPED.clear().select(expression).schema == result.schema
    grouped = TYPED.lazy().group_by(half=pl.col("narrow") > 3).agg(expression).collect()
    upper = TYPED.filter(pl.col("narrow") > 3).unnest("box")
    assert_own_rows(grouped.filter("half")["prototypes"].item().struct.unnest(), upper)


@row_methods
@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.bool_, np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_the_prototypes_of_an_array_have_its_type(method, dtype, order):
    X = np.random.default_rng(0).integers(2, size=(40, 4)) * (2**60 + 1)
    X = X.astype(dtype, order=order)
    model = method(3).fit(X)
    assert_own_rows(model.prototypes_, pl.DataFrame(X))


@row_methods
@pytest.mark.filterwarnings("ignore:.* by position:equiclust.DataWarning")
def test_a_refit_by_position_keeps_the_new_rows_types(method):
    table = TYPED.select("array", "box")
    X = np.column_stack([table["array"], table["box"].struct.unnest()]).astype(np.int32)
    of_frame = method(3).fit(X).refit(table).prototypes_
    assert of_frame.dtypes[4:] == [pl.Int16, pl.Int16, pl.UInt8, pl.Boolean]
    assert np.array_equal(of_frame[:, 4:], X[of_frame["row_index"]])
    wider = {"array": pl.Array(pl.Int32, 2), "count": pl.Int32, "on": pl.Int32}
    assert_own_rows(method(3).fit(table).refit(X).prototypes_, table.unnest("box").cast(wider))


@pytest.mark.parametrize("scale", [None, "standard", "log"])
def test_central_exemplars_are_nearest_the_members_mean(method, scale):
    X = np.r_[1000:1101, 3000:3101][:, None]
    central = method(2, scale=scale).fit(X).exemplars(X, kind="central")
    np.testing.assert_allclose(sorted(central["column_0"]), [1050, 3050], atol=1)


def test_a_rating_halfway_between_two_prototypes_goes_to_the_smaller():
    for top in range(5, 40, 2):
        X = np.array([1, 1, 1, top, top, top, top])[:, None]
        model = ec.KMedoids(2, scale="standard").fit(X + 0.1)
        assert model.predict([[(1 + top) / 2 + 0.1], [1.1]]).tolist() == [1, 1]
