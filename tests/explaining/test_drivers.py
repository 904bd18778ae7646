"""`importance`, the summary's caution, and the one rule for traits."""

import duckdb
import equiclust as ec
import numpy as np
import polars as pl
import pytest
from customers import customers
from oracles import frame, normal

X = normal(600, 13)
REPEATS = pl.DataFrame(
    np.column_stack([X[:, :1] * np.resize([1, -1], 10) + 0.2 * X[:, 1:11], X[:, 11:]])
)
NAMES = REPEATS.columns
rng = np.random.default_rng(0)
MIXES = np.repeat([[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]], 300, axis=0)
GENRES = pl.DataFrame(
    rng.multinomial(np.repeat([20, 400], 300), MIXES), ["drama", "news", "sport"], orient="row"
)


def test_importance_against_its_definitions(method):
    table, weights = frame(X[:, :4] * [1, 2, 3, 0]), np.arange(600) % 3
    model = method(3).fit(table)
    labels, found = model.labels_.to_numpy(), model.importance(table, sample_weight=weights)
    assert found.equals(model.importance(table[::-1], sample_weight=weights[::-1]))
    assert found["explained"].is_sorted(descending=True)
    for column, explained, relabelled, echoes in found.rows():
        values, own = (np.repeat(one, weights) for one in (table[column].to_numpy(), labels))
        within = sum(values[own == c].var() * (own == c).sum() for c in set(own))
        assert explained == pytest.approx(
            1 - within / values.var() / len(own) if values.any() else 0
        )
        without = table.with_columns(pl.when(pl.int_range(600) < 0).then(column).alias(column))
        with pytest.warns(ec.DataWarning):
            moved = model.predict(without).to_numpy() != labels
        assert (relabelled, echoes) == (pytest.approx(np.average(moved, weights=weights)), [])


def test_repeats_are_named_also_with_gaps_and_among_categories():
    is_high = pl.col(NAMES[-1]) > 0
    table = REPEATS.with_columns(
        pl.when(pl.int_range(600) % 4 > 0).then(NAMES[0]),
        side=pl.when(is_high).then(pl.lit("up")).otherwise(pl.lit("down")),
        code=pl.when(is_high).then(pl.lit("u")).otherwise(pl.lit("d")),
    )
    model = ec.NashKMeans(3, scale="auto").fit(table)
    echoes = dict(model.importance(table)["column", "echoes"].rows())
    assert (echoes[NAMES[0]], echoes[NAMES[10]], echoes["side"]) == (NAMES[1:10], [], ["code"])
    assert "10 columns nearly repeat" in model.report(table).html


def test_the_summary_says_when_columns_repeat_until_that_is_mended(method, tmp_path):
    model = method(3, scale="standard").fit(REPEATS)
    line = repr(model).splitlines()[-1]
    assert "and 5 more nearly repeat" in line
    assert "feature_weights" in line
    model.save(tmp_path / "model")
    assert repr(ec.load(tmp_path / "model")).endswith(line)
    assert repr(method(3, scale="standard").fit(REPEATS.lazy(), memory_limit="1MB")).endswith(line)
    weights = dict.fromkeys(NAMES[:10], 0.1)
    assert "repeat" not in repr(method(3, scale="standard", feature_weights=weights).fit(REPEATS))
    far = np.vstack([X[:99], np.full(13, 1000)])
    assert "repeat" not in repr(method(3).fit(far))


def test_the_summary_says_when_one_column_holds_the_distance():
    table = frame(X[:, :3] * [1, 1000, 1])
    line = repr(ec.NashKMeans(3).fit(table)).splitlines()[-1]
    assert line.startswith(f"Column {table.columns[1]!r} holds >99%")
    assert line.endswith('use scale="auto"')
    assert "holds" not in repr(ec.NashKMeans(3, scale="auto").fit(table))


@pytest.mark.parametrize("scale", [None, "auto", "log", "share", "unit", "mixed"])
def test_profile_and_describe_rank_and_measure_alike(scale):
    table = frame(np.exp(X[:, :5]))
    if scale == "mixed":
        table, scale = customers().drop("customer"), "auto"
    model = ec.NashKMeans(4, scale=scale).fit(table)
    described = model.describe(table).filter("is_feature")
    described = described.unique(["cluster", "column"], keep="first", maintain_order=True)
    profile = model.profile(top=table.width)
    assert described["column"].to_list() == profile["feature"].to_list()
    np.testing.assert_allclose(described["z_score"], profile["z_score"], atol=1e-4)


def test_under_share_all_speak_of_shares():
    model = ec.NashKMeans(2, scale="share").fit(GENRES)
    light = model.labels_[0]
    shares = GENRES.select(pl.col("drama") / pl.sum_horizontal(pl.all())).to_series()
    own, overall = f"{shares.filter(model.labels_ == light).mean():.0%}", f"{shares.mean():.0%}"
    described = model.describe(GENRES).filter(cluster=light)
    assert described.filter(column="drama")["value", "overall"].row(0) == (own, overall)
    assert described.filter(column="row total")["median"].item() == 20
    assert f"drama {own} ↑ ({overall})" in repr(model)
    assert (
        f'larger share <span class="figures">({own} against {overall})' in model.report(GENRES).html
    )
    for rule, sql, rows in model.rules(GENRES)["rule", "sql", "rows"].rows():
        assert "%" in rule
        assert duckdb.sql(f"SELECT count(*) FROM GENRES WHERE {sql}").fetchall() == [(rows,)]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.Boolean])
def test_two_values_are_a_percentage_and_a_rating_has_its_mean(dtype):
    row = pl.int_range(1000)
    table = pl.select(
        x=100.0 * (row // 500),
        paid=(row % 100 < pl.when(row < 500).then(45).otherwise(2)).cast(dtype),
        stars=pl.when(row < 500).then(1 + row % 4).otherwise(5),
    )
    model = ec.NashKMeans(2).fit(table)
    described = model.describe(table)
    assert described.filter(column="paid")["value"].to_list() == ["45%", "2%"]
    assert described.filter(column="stars")["value"].to_list() == ["2.5", "5"]
    for text in ("paid 45% ↑", "paid 2% ↓", "stars 2.5 ↓"):
        assert text in repr(model)
    for text in ("(45% against", "(2% against", "(2.5 against 3.75)"):
        assert text in model.report(table).html


def test_rules_on_other_columns():
    table = customers().drop_nulls("spend")
    model = ec.NashKMeans(2, scale="auto").fit(table, features="spend")
    table = table.with_columns(tier=model.labels_.replace_strict({0: "a", 1: "b"}), tags=[1])
    rules = model.rules(table, features=["tier", "visits"])
    assert rules["rule", "precision"].rows() == [('tier is "a"', 1), ('tier is "b"', 1)]
    with pytest.raises(TypeError, match="'tags'"):
        model.rules(table, features="tags")


def test_neighbours_in_an_array_are_one_trait():
    hours = np.arange(24)
    bumps = 5 * np.exp(-((hours - np.repeat([[7], [19]], 100, axis=0)) ** 2) / 8)
    table = pl.DataFrame({"load": bumps + normal(200, 24)})
    model = ec.NashKMeans(2).fit(table)
    for line in repr(model).splitlines()[2:4]:
        places = [int(part.partition("]")[0]) for part in line.split("load[")[1:]]
        assert np.diff(np.sort(places)).min() > 1
    page = model.report(table, labels={"load": "Load"}).html
    assert page.count("<polyline") == 4
    assert page.partition("side by side")[0].count("<b>Load[") == 4
    lines = ec.plot.profile(model).to_dict()
    assert lines["vconcat"][0]["mark"]["type"] == "line"


def test_the_heatmap_has_the_figures_of_describe():
    model = ec.NashKMeans(2, scale="share").fit(GENRES)
    chart = ec.plot.heatmap(model, GENRES, labels={"news": "News"}).to_dict()
    [cells] = chart["datasets"].values()
    found = {(cell["place"], cell["column"].lower()): cell["value"] for cell in cells}
    for cluster, column, value in (
        model.describe(GENRES).filter("is_feature")["cluster", "column", "value"].rows()
    ):
        assert found[cluster, column] == value


@pytest.mark.parametrize("width", [1, 2, 10, 200])
@pytest.mark.parametrize("draw", ["standard_normal", "random", "lognormal"])
def test_rows_without_clusters_are_not_separated(draw, width):
    rows = getattr(np.random.default_rng(width), draw)(size=(1000, width))
    assert not ec.choose_k(ec.NashKMeans(), rows, range(1, 9))["separated"].any()


@pytest.mark.parametrize("width", [2, 50])
def test_blobs_are_separated_and_a_split_one_is_the_weakest(width):
    rows = normal(900, width) + 6 * np.tile(
        np.pad([[0, 0], [1, 0], [0, 1]], [(0, 0), (0, width - 2)]), (300, 1)
    )
    right, split = ec.choose_k(ec.NashKMeans(), rows, [3, 7]).rows(named=True)
    assert (right["separated"], split["separated"]) == (True, False)
    assert split["weakest"] < 0.8 < 0.98 < right["weakest"]


def test_rows_of_zeros_have_no_shares_and_are_not_called_missing():
    table = pl.DataFrame({"a": [9] * 30 + [1] * 10 + [0] * 15, "b": [1] * 30 + [9] * 10 + [0] * 15})
    model = ec.NashKMeans(2, scale="share").fit(table)
    profile, described = model.profile(), model.describe(table).filter("is_feature")
    assert sorted(profile["cluster", "feature", "value", "overall"].rows()) == sorted(
        described["cluster", "column", "value", "overall"].rows()
    )
    np.testing.assert_allclose(profile["z_score"].sort(), described["z_score"].sort(), 1e-5)
    np.testing.assert_allclose(model.importance(table)["explained"], 1)
    page = model.report(table).html
    assert "missing" not in page
    assert "<b>row total</b> is more often 0" in page


def test_under_share_a_prototype_is_ranked_by_its_shares():
    model = ec.KMedoids(2, scale="share").fit(GENRES)
    found = model.profile(of="prototype").filter(cluster=model.labels_[0], feature="drama")
    assert found["z_score"].item() > 0
    assert found["value"].item() == f"{found['prototype'].item() / 20:.0%}"


def test_a_sentence_says_how_many_have_the_value():
    row = pl.int_range(400)
    table = pl.select(x=row // 200, helmet=pl.when(row % 5 < 2).then(10.0 * (row // 200) + row % 3))
    assert "; known for 40%)" in ec.NashKMeans(2).fit(table).report(table).html
