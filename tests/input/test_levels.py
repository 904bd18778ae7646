"""Which levels a model keeps, and which values count as one level."""

import pickle
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from large_tables import assert_same

ADDRESSES = pl.DataFrame(
    {
        "x": np.random.default_rng(0).normal(size=1000),
        "address": ["none"] * 600 + [f"{number} Elm Street" for number in range(400)],
    }
)
LISTED = Path(__file__).parents[1] / "saving" / "models" / "v2-levels" / "listed-rare.equiclust"


def fit(table, k=3, method=ec.NashKMeans, **options):
    return method(k, **{"scale": "auto"} | options).fit(table)


def distances(model, rows):
    return np.asarray(model.transform(rows))


def test_a_model_keeps_no_level_that_it_pools(tmp_path):
    model = fit(ADDRESSES)
    model.save(tmp_path / "model")
    assert model.cluster_centers_.shape == (3, 3)
    for kept in ((tmp_path / "model").read_bytes(), pickle.dumps(model), model.to_sql().encode()):
        assert b"none" in kept
        assert b"Elm" not in kept
    assert ec.load(tmp_path / "model").predict(ADDRESSES).equals(model.labels_)


def test_a_new_level_joins_the_pool_and_a_blank_does_not():
    rows = pl.DataFrame({"x": 0.5, "address": ["7 Elm Street", "1 Oak Road", None, " N/A"]})
    seen, new, null, blank = distances(fit(ADDRESSES), rows).tolist()
    assert seen == new != null == blank


def test_pieces_pool_as_the_whole_table_does(in_pieces):
    # Each piece has this level once, and the table has it often enough for a feature.
    table = ADDRESSES.with_columns(ADDRESSES["address"].clone().scatter([0, 999], "depot"))
    model = in_pieces(ec.NashKMeans(3, scale="auto").fit, table)
    assert model.cluster_centers_.shape == (3, 4)
    assert_same(model, fit(table))
    later = table.with_columns(pl.col("address").str.replace("Elm", "Oak"))
    assert_same(in_pieces(model.refit, later), model.refit(table))


def test_a_category_may_pool_all_its_levels():
    model = fit(ADDRESSES[600:], scale={"address": "category"})
    assert model.prototypes_["address"].to_list() == [None] * 3
    assert model.cluster_centers_[:, 1:].tolist() == [[1]] * 3


def test_a_file_that_lists_its_rare_levels_pools_no_others():
    rows = pl.DataFrame({"x": 0.5, "shop": ["r3", "new", None]})
    with pytest.warns(ec.DataWarning, match="did not see: 'new'"):
        rare, new, null = distances(ec.load(LISTED), rows).tolist()
    assert rare != new == null


def with_code(values, dtype=None):
    """A pandas frame, of which the first row has no code."""
    code = pd.Series([None, *values * 30], dtype=object)
    return pd.DataFrame({"x": np.arange(len(code)) % 7.0, "code": code.astype(dtype or object)})


@pytest.mark.parametrize(
    ("values", "first", "later"),
    [
        ([10, 20], "int64", ["float64", "Int8", "float16", "object"]),
        ([True, False], "bool", ["boolean", "float64", "object"]),
        ([0.1, 2.0], "float64", ["float32", "Float64"]),
        ([0.1, 2.0], "float32", ["float64"]),
    ],
)
def test_a_pandas_category_matches_by_value(values, first, later, method, tmp_path):
    table = with_code(values)[1:].astype({"code": first})
    model = fit(table.astype({"code": "category"}), 2, method)
    assert model.preprocessing_["treatment"][1] == "category of 2 levels"
    assert model.prototypes_["code"].dtype == pl.from_pandas(table)["code"].dtype
    model.save(tmp_path / "model")
    expected = distances(model, table)
    for dtype in later:
        batches = [with_code(values, dtype)]
        if dtype != "float16":  # pandas has no categories of these.
            batches.append(batches[0].astype({"code": "category"}))
        for batch in batches:
            assert np.array_equal(distances(ec.load(tmp_path / "model"), batch)[1:], expected)


FRACTIONS = [pl.Float16, pl.Float32, pl.Float64, pl.Decimal(9, 2), pl.Decimal(38, 20)]


@pytest.mark.parametrize("first", FRACTIONS, ids=str)
@pytest.mark.parametrize("later", FRACTIONS, ids=str)
def test_a_number_is_one_level_in_every_type(first, later):
    codes = pl.DataFrame({"code": ["0.1", "2.5", "10", "0"] * 5})
    model = fit(codes.cast(first), 4, scale={"code": "category"})
    assert model.labels_.n_unique() == 4
    assert model.predict(codes.cast(later)).equals(model.labels_)
    assert model.predict(codes.cast(first).cast(pl.Float64)).equals(model.labels_)
    assert model.predict(pl.DataFrame({"code": [10, 0]})).equals(model.labels_[2:4])


@pytest.mark.parametrize("value", [1, 2, Decimal("1.2"), Decimal("1.3"), True])
def test_no_level_is_rounded_to_match(value):
    model = fit(pl.DataFrame({"code": [1.25, 7.0] * 5}), 2, scale={"code": "category"})
    with pytest.warns(ec.DataWarning, match="did not see"):
        model.predict(pl.DataFrame({"code": [value]}))


def test_named_categories_are_categories():
    table = ADDRESSES.with_columns(plan=pl.Series(["annual", "monthly"] * 500)).drop("address")
    named = table.cast({"plan": pl.Categorical(pl.Categories("plans"))})
    assert fit(named).labels_.equals(fit(table).labels_)
    assert "plan" in fit(table[["x"]]).describe(named)["column"]


@pytest.mark.parametrize("estimator", [ec.NashKMeans, ec.KMedoids])
def test_a_cluster_of_pooled_levels_can_be_a_start(estimator):
    model = fit(ADDRESSES, 2, estimator, feature_weights={"address": 9})
    again = fit(ADDRESSES, 2, estimator, feature_weights={"address": 9}, init=model.prototypes_)
    assert model.prototypes_["address"].has_nulls() == (estimator is not ec.KMedoids)
    assert again.labels_.equals(model.labels_)


def test_a_start_may_lack_a_level_where_the_new_rows_pool_none():
    start = fit(ADDRESSES, 2, feature_weights={"address": 9}).prototypes_
    later = ADDRESSES.with_columns(pl.col("address").str.replace(r"\d+ ", ""))
    model = fit(later, 2, feature_weights={"address": 9}, init=start)
    assert model.prototypes_["address"].to_list() == ["none", "Elm Street"]


def test_a_refit_does_not_inherit_a_list_of_rare_levels():
    rows = pl.DataFrame({"x": np.arange(9.0), "shop": ["s01", "r3", "new"] * 3})
    assert b"r7" in pickle.dumps(ec.load(LISTED)._state.layout)
    model = ec.load(LISTED).refit(rows)
    assert b"r7" not in pickle.dumps(model._state.layout)
    _, rare, new = distances(model, rows[:3].with_columns(x=0.0)).tolist()
    assert rare == new


def test_two_spellings_in_the_pool_are_one_level_and_get_no_warning():
    table = ADDRESSES.with_columns(pl.col("address").replace("1 Elm Street", "2 ELM STREET"))
    assert fit(table).labels_.equals(fit(ADDRESSES).labels_)


@pytest.mark.parametrize("values", [[10, 20], [True, False], [0.1, 2.0]], ids=str)
@pytest.mark.parametrize("method", [ec.NashKMeans, ec.KMedoids])
def test_a_pandas_category_keeps_its_values_in_pieces(values, method, client):
    table = with_code(values).astype({"code": "category"})
    expected = fit(table, 2, method).prototypes_
    on_disk = method(2, scale="auto").fit(table, memory_limit="8MB")
    on_dask = method(2, scale="auto").fit(dd.from_pandas(table, 3), client=client)
    assert on_disk.prototypes_.equals(expected)
    assert on_dask.prototypes_.equals(expected)
