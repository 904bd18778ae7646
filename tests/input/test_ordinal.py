"""Ordered levels, and selectors as the keys of options."""

import pickle

import dask.dataframe as dd
import duckdb
import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest

LEVELS = ["Never", "It's rare", "Sometimes", "Often", "Always"]
rng = np.random.default_rng(0)
CODES = pl.DataFrame({f"q{j}": rng.integers(1, 6, 400) for j in range(3)}).with_columns(
    pl.when(pl.int_range(400) % 9 > 0).then("q0"), age=rng.normal(40, 9, 400)
)
ANSWERS = CODES.with_columns(
    cs.starts_with("q").replace_strict(dict(enumerate(LEVELS, 1)), return_dtype=pl.Enum(LEVELS))
)
TEXT = ANSWERS.with_columns(cs.enum().cast(pl.String))
ORDERED = TEXT.to_pandas().astype({f"q{j}": pd.CategoricalDtype(LEVELS, True) for j in range(3)})
SCALE = {cs.starts_with("q"): "ordinal", "age": "standard"}
MODEL = ec.NashKMeans(4, scale=SCALE).fit(ANSWERS)


def test_levels_cluster_as_their_places_and_come_back_as_levels(method):
    model, plain = method(4, scale=SCALE).fit(ANSWERS), method(4, scale="standard").fit(CODES)
    assert model.labels_.equals(plain.labels_)
    nearest = [LEVELS[round(step) - 1] for step in plain.prototypes_["q1"]]
    assert model.prototypes_["q1"].to_list() == nearest
    assert model.prototypes_["q1"].dtype == pl.Enum(LEVELS)


def test_every_interface_gives_the_same(tmp_path):
    MODEL.save(tmp_path / "model")
    for model in (
        ec.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(MODEL)),
        ec.NashKMeans(4, scale={"age": "standard"}).fit(ORDERED),
        ec.NashKMeans(4, scale=SCALE).fit(ORDERED, memory_limit="1MB"),
        ec.NashKMeans(4, scale=SCALE).fit(ANSWERS.with_columns(qg=1), by="qg").group(1),
        MODEL.refit(TEXT),
    ):
        assert model.predict(TEXT).equals(MODEL.labels_)
    assert (
        ANSWERS.select(ec.nash_kmeans(pl.all(), 4, scale=SCALE)).to_series().equals(MODEL.labels_)
    )
    found = ANSWERS.lazy().select(ec.nash_kmeans(pl.all(), 4, scale=SCALE, output="prototypes"))
    assert found.collect().item().struct.field("q2").equals(MODEL.prototypes_["q2"])
    audit = ec.best_response(pl.all(), pl.lit(MODEL.labels_), scale=SCALE)
    assert ANSWERS.select(audit).unnest("best_response")["gain"].max() == 0
    assert ec.choose_k(ec.NashKMeans(scale=SCALE), ANSWERS, [4])["inertia"].item() == MODEL.inertia_
    stream = ec.NashKMeans(4, scale=SCALE).partial_fit(ANSWERS).partial_fit(TEXT)
    assert stream.prototypes_["cluster_size"].sum() == 800


def test_sql_and_rules_go_by_the_order():
    rows = TEXT.clone()
    rows[0, "q1"] = "No idea"
    with pytest.warns(ec.DataWarning, match="No idea"):
        labels = MODEL.predict(rows)
    assert duckdb.sql(f"SELECT {MODEL.to_sql()} FROM rows").pl().to_series().to_list() == list(
        labels
    )
    rules = MODEL.rules(ANSWERS)
    assert rules["rule"].str.contains('" or (higher|lower)').any()
    for sql, count in rules["sql", "rows"].rows():
        assert duckdb.sql(f"SELECT count(*) FROM ANSWERS WHERE {sql}").fetchall() == [(count,)]
    met = " + ".join(f"COALESCE({sql}, FALSE)::INT" for sql in rules["sql"])
    assert duckdb.sql(f"SELECT DISTINCT {met} FROM rows").fetchall() == [(1,)]


def test_a_mean_is_said_as_its_level_and_place():
    mean = CODES.filter(MODEL.labels_ == 0)["q1"].mean()
    text = f'"{LEVELS[round(mean) - 1]}", step {mean:.1f}/5'
    assert MODEL.describe(ANSWERS).filter(cluster=0, column="q1")["value"].item() == text
    assert MODEL.profile().filter(cluster=0, feature="q1")["value"].item() == text


def test_a_name_wins_over_a_selector_and_a_later_selector_over_an_earlier():
    weights = {"q0": 3, cs.all(): 2, cs.string(): 0.5, cs.by_name("q2"): 0}
    model = ec.NashKMeans(2, scale="auto", feature_weights=weights).fit(
        ANSWERS.cast({cs.enum(): pl.String}).to_arrow().to_reader()
    )
    assert model.preprocessing_["column", "weight"].rows() == [("q0", 3), ("q1", 0.5), ("age", 2)]


@pytest.mark.parametrize(
    ("scale", "rows", "message"),
    [
        ({"q1": "log"}, ANSWERS, "is a category"),
        ({"q1": "ordinal"}, ANSWERS.cast({"q1": pl.String}), "no order"),
        ({cs.starts_with("Q"): "ordinal"}, ANSWERS, "picks none"),
        (SCALE, np.eye(4), "an array lacks"),
    ],
)
def test_refusals(scale, rows, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ec.NashKMeans(2, scale=scale).fit(rows)


def test_from_disk_and_on_dask(in_pieces):
    model = in_pieces(ec.KMedoids(4, scale=SCALE).fit, ANSWERS)
    assert model.prototypes_.equals(ec.KMedoids(4, scale=SCALE).fit(ANSWERS).prototypes_)


def test_an_ordered_category_of_a_dask_frame(client):
    ordered = dd.from_pandas(ORDERED, npartitions=3)
    model = ec.NashKMeans(4, scale={cs.float(): "standard"}).fit(ordered, client=client)
    assert model.predict(ANSWERS).equals(MODEL.labels_)
