"""`percentile` in the details: the share of training rows that are nearer to their prototype."""

import json
import pickle
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import frame, normal

TABLE = frame(np.exp(normal(3000, 3)))
NEW = frame(np.exp(1.3 * normal(300, 3, seed=1)))
MODELS = Path(__file__).parents[1] / "saving" / "models"


def details(model, table):
    return table.select(model.predict_expr("details").struct.unnest())


def assert_near_the_true_share(model, training, new, weights=None):
    own, found = details(model, training)["distance"].to_numpy(), details(model, new)
    nearer = own < found["distance"].to_numpy()[:, None]
    expected = np.average(nearer, axis=1, weights=weights)
    np.testing.assert_allclose(found["percentile"], expected, atol=0.02)
    assert found.sort("distance")["percentile"].is_sorted()


@pytest.mark.parametrize("scale", [None, "log", "unit"])
def test_it_is_near_the_true_share(by_distance, scale):
    assert_near_the_true_share(by_distance(4, scale=scale, n_init=1).fit(TABLE), TABLE, NEW)


def test_archetypes_rank_the_distance_that_they_show():
    assert_near_the_true_share(ec.Archetypes(4, n_init=1).fit(TABLE), TABLE, NEW)


def test_rows_count_by_their_weight(by_distance):
    weights = np.where(TABLE["x"] > 2, 10, np.arange(3000) % 2)
    model = by_distance(4, n_init=1).fit(TABLE, sample_weight=weights)
    assert_near_the_true_share(model, TABLE, NEW, weights)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_it_holds_in_any_unit(unit):
    assert_near_the_true_share(ec.NashKMeans(4).fit(TABLE * unit), TABLE * unit, NEW * unit)


@pytest.mark.parametrize("width", [64, 768])
def test_it_tells_apart_the_close_distances_of_embeddings(width):
    table = pl.DataFrame({"v": normal(2000, width)})
    assert_near_the_true_share(ec.NashKMeans(4, scale="unit").fit(table), table, table[:300])


def test_it_runs_from_zero_to_one_and_is_null_without_a_label():
    table = pl.DataFrame({"x": [0.0] * 60 + [-1.0, 1.0] * 20})
    model = ec.NashKMeans(1, missing="skip").fit(table)
    found = details(model, pl.DataFrame({"x": [0.0, 0.5, 1.0, 50.0, None]}))["percentile"].to_list()
    assert found[:4] == pytest.approx([0, 0.6, 0.6, 1], abs=0.01)
    assert found[4] is None


def test_a_saved_or_pickled_model_gives_the_same(method, tmp_path):
    model = method(3, n_init=1).fit(TABLE[:300])
    model.save(tmp_path / "model")
    expected = details(model, NEW)["percentile"]
    assert not expected.has_nulls()
    for same in (ec.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert details(same, NEW)["percentile"].equals(expected)


def test_a_fit_in_pieces_gives_the_same(in_pieces):
    model = in_pieces(ec.NashKMeans(4).fit, TABLE)
    assert details(model, NEW).equals(details(ec.NashKMeans(4).fit(TABLE), NEW))


def test_a_model_of_given_centres_has_none_until_it_is_refitted(tmp_path):
    model = ec.NashKMeans.from_centers(TABLE[:3])
    model.save(tmp_path / "model")
    for same in (model, ec.load(tmp_path / "model")):
        assert details(same, NEW)["percentile"].null_count() == len(NEW)
    assert_near_the_true_share(model.refit(TABLE), TABLE, NEW)


@pytest.mark.parametrize("name", ["v1/NashKMeans.json", "v2/KMaxoids.equiclust"])
def test_a_file_without_quantiles_has_none(name, tmp_path):
    rows = pl.DataFrame(json.loads((MODELS / name).with_name("expected.json").read_text())["rows"])
    model = ec.load(MODELS / name)
    model.save(tmp_path / "model")
    for same in (model, ec.load(tmp_path / "model")):
        found = details(same, rows)
        assert found["percentile"].null_count() == len(rows) > found["distance"].null_count()


def test_a_file_with_quantiles_gives_what_it_gave_when_saved():
    expected = json.loads((MODELS / "v2-quantiles" / "expected.json").read_text())
    rows, expected = pl.DataFrame(expected["rows"]), expected["percentiles.equiclust"]
    model = ec.load(MODELS / "v2-quantiles" / "percentiles.equiclust")
    assert model.predict(rows).to_list() == expected["labels"]
    np.testing.assert_allclose(details(model, rows)["percentile"], expected["percentiles"])
