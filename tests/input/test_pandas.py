"""pandas input, whose results go by position as in scikit-learn."""

import pickle

import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from oracles import frame, normal
from pandas.testing import assert_frame_equal

TABLE = frame(np.exp(normal(300, 3)))
SHUFFLED = np.random.default_rng(0).permutation(300)
INDEXES = {
    "shuffled": pd.Index(SHUFFLED * 3),
    "text": pd.Index([f"c{number}" for number in SHUFFLED], name="customer"),
    "repeated": pd.Index(SHUFFLED % 7),
    "two levels": pd.MultiIndex.from_arrays([SHUFFLED % 7, SHUFFLED], names=["shop", "customer"]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pd.DataFrame.convert_dtypes])
def test_results_are_arrays_but_for_a_mixture_or_a_chosen_output(method, index, convert):
    df = convert(TABLE.to_pandas().set_index(index))
    expected, model = method(3).fit(TABLE), method(3).fit(df)
    for found in (
        model.labels_,
        model.predict(df),
        method(3).fit_predict(df),
        pickle.loads(pickle.dumps(model)).labels_,
    ):
        assert type(found) is np.ndarray
        assert_array_equal(found, expected.labels_.to_numpy().astype(np.int32), strict=True)
    for name in (
        "transform",
        "fit_transform",
        *["predict_proba"] * hasattr(model, "predict_proba"),
    ):
        found = getattr(model, name)(df)
        assert type(found) is np.ndarray
        assert_array_equal(found, getattr(expected, name)(TABLE))
    assert_frame_equal(model.mixture(df), expected.mixture(TABLE).to_pandas().set_index(index))
    assert_frame_equal(
        model.set_output(transform="pandas").transform(df),
        pd.DataFrame(expected.transform(TABLE).to_numpy(), index, model.get_feature_names_out()),
    )
    assert model.prototypes_.equals(expected.prototypes_)


def test_labels_of_a_rebuilt_frame_land_on_their_rows(method):
    df = TABLE.to_pandas().query("x > 1")
    rebuilt, expected = pd.DataFrame(df.to_numpy()), method(2).fit_predict(df.to_numpy())
    df["number"] = (model := method(2)).fit_predict(rebuilt)
    df["name"] = model.rename({0: "Most", 1: "Few"}).predict(rebuilt)
    assert df["number"].tolist() == expected.tolist()
    assert df["name"].tolist() == [["Most", "Few"][label] for label in expected]


def test_a_row_without_a_label_has_minus_one_or_no_name():
    df = TABLE.to_pandas().set_index(INDEXES["text"])
    df.iloc[5] = np.nan
    model = ec.NashKMeans(2).fit(df)
    assert np.flatnonzero(model.labels_ == -1).tolist() == [5]
    model.rename({0: "Most", 1: "Few"})
    for labels in (
        model.labels_,
        pickle.loads(pickle.dumps(model)).labels_,
        model.refit(df).labels_,
    ):
        assert type(labels) is pd.Categorical
        assert labels.categories.tolist() == model.mixture(df).columns.tolist() == ["Most", "Few"]
        assert np.flatnonzero(labels.isna()).tolist() == [5]


@pytest.mark.parametrize("index", ["text", "two levels"])
def test_the_id_may_be_the_index(index, tmp_path):
    df = TABLE.to_pandas().set_index(INDEXES[index])
    ids = df.index.get_level_values("customer")
    model = ec.KMaxoids(3).fit(df, id="customer")
    assert model.feature_names_in_.tolist() == ["x", "y", "z"]
    assert model.prototypes_["customer"].to_list() == ids[model.prototype_indices_].tolist()
    assert model.refit(df).prototypes_.equals(model.prototypes_)
    assert model.exemplars(df)["customer"].is_in(ids.tolist()).all()
    assert (
        model.compare(df, df[10:], id="customer")
        .moves.filter(pl.col("after").is_null())["rows"]
        .sum()
        == 10
    )
    model.report(df, tmp_path / "report.html", examples=1)
    assert ">customer<" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_pandas_frame_as_init_or_as_centres_and_sparse_columns():
    df = TABLE.to_pandas()
    expected = ec.NashKMeans(3, init=TABLE[:3]).fit(TABLE).labels_.to_list()
    assert (
        ec.NashKMeans(3, init=df[:3]).fit(df.astype(pd.SparseDtype(float))).labels_.tolist()
        == expected
    )
    assert ec.NashKMeans.from_centers(df[:3]).predict(df[["z", "y", "x"]])[:3].tolist() == [0, 1, 2]


def test_weights_on_the_same_index_in_another_order_are_refused():
    df = TABLE.to_pandas().set_index(INDEXES["shuffled"])
    with pytest.raises(ValueError, match="in another order"):
        ec.NashKMeans(2).fit(df, None, df["x"].sort_index())


def test_weights_may_be_the_index():
    df = TABLE.to_pandas().assign(w=SHUFFLED % 5)
    model = ec.NashKMeans(2).fit(df.set_index("w"), sample_weight="w")
    assert model.describe(df.set_index("w")).equals(model.describe(df))


def test_an_array_of_nullable_columns_has_their_gaps():
    df = TABLE.to_pandas().convert_dtypes()
    df.iloc[::7, 1] = pd.NA
    assert df.to_numpy().dtype == object
    assert np.array_equal(*(ec.NashKMeans(3).fit_predict(X) for X in (df, df.to_numpy())))


def test_a_period_is_its_start_as_a_feature_and_as_an_id():
    months = pd.period_range("2000-01", periods=300, freq="M", name="month")
    periods, starts = (
        ec.KMaxoids(3, scale="auto").fit(TABLE.to_pandas().assign(t=t).set_index(t), id="month")
        for t in (months, months.start_time.rename("month"))
    )
    assert periods.prototypes_.equals(starts.prototypes_)


def test_one_row_as_a_series_and_a_column_of_mixed_types_name_the_way_out():
    df = TABLE.to_pandas()
    with pytest.raises(ValueError, match="one row as a series"):
        ec.NashKMeans(3).fit(df).predict(df.iloc[0])
    column = pd.Series([0.0, 1, 9], ["x", "y", "z"], name="x")
    assert ec.NashKMeans(2).fit(column).predict(column).tolist() == [0, 0, 1]
    with pytest.raises(TypeError, match=r"'mixed'.*astype\(str\)"):
        ec.NashKMeans(3, scale="auto").fit(df.assign(mixed=[1, "a", None] * 100))
