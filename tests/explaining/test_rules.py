"""`rules`: their SQL is run, so that their figures are checked against the rows themselves."""

import re
import sys

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from customers import customers
from databases import on_duckdb
from oracles import blobs, frame, normal
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.tree import DecisionTreeClassifier

pytestmark = pytest.mark.filterwarnings("ignore:.*levels that the fit did not see")
TABLE = customers().with_columns(
    wait=pl.col("joined") - pl.col("joined").min(), ratio=pl.col("spend").fill_null(np.nan)
)


def matches(rules, table):
    return np.array([on_duckdb(f"COALESCE({sql}, FALSE)", table) for sql in rules["sql"]])


@pytest.mark.parametrize(
    "features",
    [pl.all(), *([name, "score"] for name in TABLE.columns[1:])],
    ids=lambda f: str(f)[:12],
)
def test_every_row_meets_one_rule_and_the_figures_are_true(features):
    model = ec.NashKMeans(5, scale="auto").fit(TABLE, id="customer", features=features)
    rules, labels = model.rules(TABLE), model.labels_.to_numpy()
    met = matches(rules, TABLE)
    assert len(rules) <= 15
    assert np.all(met.sum(axis=0) == 1)
    inside = labels == rules["cluster"].to_numpy()[:, None]
    assert rules["rows"].to_list() == met.sum(axis=1).tolist()
    np.testing.assert_allclose(rules["precision"], (met & inside).sum(axis=1) / met.sum(axis=1))
    np.testing.assert_allclose(rules["coverage"], (met & inside).sum(axis=1) / inside.sum(axis=1))
    others = pl.concat(
        [TABLE.select(pl.all().shuffle()).with_columns(shop=pl.lit("unseen")), TABLE.clear(1)]
    )
    assert np.all(matches(rules, others).sum(axis=0) == 1)


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_digits])
@pytest.mark.parametrize(("k", "max_rules"), [(3, None), (8, None), (5, 4)])
def test_they_agree_as_often_as_a_tree_with_as_many_leaves(load, k, max_rules):
    X = load().data
    model = ec.NashKMeans(k, scale="standard").fit(X)
    rules = model.rules(X, max_rules)
    tree = DecisionTreeClassifier(max_leaf_nodes=len(rules), random_state=0).fit(X, model.labels_)
    assert (
        round((rules["rows"] * rules["precision"]).sum())
        >= (tree.predict(X) == model.labels_).sum()
    )


def test_thresholds_are_round_and_in_input_units():
    X, _ = blobs([[1234.5, 0.0123], [3456.7, 0.0123], [1234.5, 0.0456]], spread=1e-3)
    rules = ec.NashKMeans(3, scale="standard").fit(frame(X)).rules(frame(X))
    assert set(re.findall(r"[\d.,]+", " ".join(rules["rule"]))) == {"2000", "0.03"}
    assert rules["precision"].to_list() == [1, 1, 1]


def test_levels_dates_and_gaps_are_named_as_such():
    def texts(*features):
        model = ec.NashKMeans(3, scale="auto").fit(TABLE, features=features)
        return " | ".join(model.rules(TABLE)["rule"])

    assert re.search(r"seen ≥ \d{4}-\d\d-\d\d\b", texts("seen"))
    assert 'shop is "s1"' in texts("shop")
    assert "missing" in texts("visits", "score")


def test_row_order_changes_nothing_and_weights_count_as_copies(method):
    table, weights = frame(normal(60_000, 3)), np.random.default_rng(0).integers(0, 3, 60_000)
    model = method(3).fit(table[:500])
    copies = table[np.repeat(np.arange(60_000), weights)].reverse()
    weighted = model.rules(table, sample_weight=weights)
    assert weighted.drop("rows").equals(model.rules(copies).drop("rows"))


def test_one_rule_is_every_row():
    rules = ec.NashKMeans(3).fit(normal()).rules(normal(), max_rules=1)
    assert rules["cluster", "rule", "sql", "rows"].rows() == [(0, "every row", "TRUE", 200)]


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.tree", None)
    with pytest.raises(ImportError, match="pip install scikit-learn"):
        ec.NashKMeans(2).fit(normal()).rules(normal())


def test_levels_that_the_model_pools_are_asked_about_together():
    shops = [f"s{number}" for number in range(32)] * 20 + [f"r{number}" for number in range(90)] * 3
    table = pl.DataFrame({"shop": shops})
    rules = ec.NashKMeans(2, scale="auto").fit(table).rules(table)
    assert "shop is one of 90 rarer levels" in rules["rule"]
    assert rules["precision"].to_list() == [1, 1]
    assert not re.search(r"'r\d", " ".join(rules["sql"]))
    pooled = rules.filter(pl.col("rule") == "shop is one of 90 rarer levels")
    assert matches(pooled, pl.DataFrame({"shop": ["new", "r1", "s1"]})).tolist() == [[1, 1, 0]]


def test_no_rule_is_empty():
    rng = np.random.default_rng(11)
    table = pl.DataFrame(
        {"a": rng.integers(0, 2, 100), "b": rng.normal(size=100), "c": rng.normal(size=100)}
    )
    assert ec.NashKMeans(4).fit(table).rules(table)["rows"].min() > 0


@pytest.mark.filterwarnings("error")
def test_many_small_clusters_draw_no_warning():
    X = normal(60)
    assert ec.NashKMeans(50).fit(X).rules(X)["precision"].min() == 1


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64, pl.Decimal(5, 1), pl.Int8])
@pytest.mark.parametrize("scale", ["category", None])
def test_numbers_of_any_type_are_counted_as_sql_finds_them(dtype, scale):
    tenths = pl.DataFrame({"x": np.random.default_rng(0).integers(0, 30, 300) / 10})
    table = tenths.cast(dtype)
    rules = ec.NashKMeans(3, scale={"x": scale}).fit(table).rules(table)
    stored = table.cast(pl.Float32) if dtype == pl.Float16 else table
    assert matches(rules, stored).sum(axis=1).tolist() == rules["rows"].to_list()


def test_a_float32_meets_the_words_of_its_rule_as_it_is_printed():
    table = pl.DataFrame({"x": [1.71, 1.72, 1.8, 1.81]}, {"x": pl.Float32})
    rules = ec.NashKMeans(2).fit(table).rules(table)
    assert sorted(rules["rule", "rows"].rows()) == [("x < 1.8", 2), ("x ≥ 1.8", 2)]
