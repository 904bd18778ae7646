"""`predict_expr(features=)` reads other columns in place of the model's own."""

import equiclust as ec
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from customers import customers
from oracles import frame, normal

X = normal(100, 3)
TABLE = frame(X)
OTHERS = pl.DataFrame(X, schema=["a", "b", "c"]).with_columns(
    array=pl.Series(X), list=pl.Series(X.tolist()), pair=pl.Series(X[:, 1:]), text=pl.lit("t")
)


def labels(model, table, features):
    return table.lazy().select(model.predict_expr(features=features)).collect()["cluster"].to_list()


@pytest.mark.parametrize(
    "training", [X, TABLE, pl.DataFrame({"v": X})], ids=["numpy", "columns", "vectors"]
)
@pytest.mark.parametrize(
    "features",
    [["a", "b", "c"], cs.float(), "array", pl.col("array"), "list", ["a", "pair"]],
    ids=str,
)
def test_any_columns_of_the_right_width_are_scored(training, features):
    model = ec.NashKMeans(4).fit(training)
    assert labels(model, OTHERS, features) == list(model.labels_)


def test_position_wins_over_the_models_own_names(method):
    model = method(4, scale="standard", n_init=1).fit(TABLE)
    expected = model.predict(frame(X[:, ::-1])).to_list()
    assert labels(model, TABLE, ["z", "y", "x"]) == expected != model.labels_.to_list()


def test_features_may_be_computed():
    model = ec.NashKMeans(4).fit(TABLE)
    expected = model.predict(frame(X * [2, 1, -1])).to_list()
    assert labels(model, OTHERS, [pl.col("a") * 2, "b", -pl.col("c")]) == expected


@pytest.mark.parametrize(("output", "n"), [("label", None), ("details", None), ("nearest", 2)])
def test_a_raw_table_under_other_names_gives_every_output(output, n):
    table = customers(400).drop("customer")
    model = ec.NashKMeans(4, scale="auto").fit(table)
    renamed = table.rename(lambda name: f"new {name}")
    found = renamed.select(model.predict_expr(output, n=n, features=renamed.columns))
    assert found.equals(table.select(model.predict_expr(output, n=n)))


def test_a_null_vector_has_no_label():
    model = ec.NashKMeans(4).fit(X)
    table = OTHERS.select(pl.when(pl.int_range(100) > 0).then("array"))
    assert labels(model, table, "array") == [None, *model.labels_[1:]]


@pytest.mark.parametrize(
    "training", [X, TABLE, pl.DataFrame({"v": X})], ids=["numpy", "columns", "vectors"]
)
@pytest.mark.parametrize("features", ["a", ["a", "b"], "pair", ["a", "array"]], ids=str)
def test_the_wrong_width_is_refused(training, features):
    with pytest.raises(ValueError, match=r"\b3\b"):
        labels(ec.NashKMeans(4).fit(training), OTHERS, features)


def test_text_in_the_place_of_a_number_is_refused_by_name():
    with pytest.raises((TypeError, ValueError), match="'text'"):
        labels(ec.NashKMeans(4).fit(np.abs(X)), OTHERS, ["a", "b", "text"])
