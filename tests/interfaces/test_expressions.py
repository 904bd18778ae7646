"""The clustering expressions, in each kind of query."""

import io

import equiclust as ec
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from oracles import (
    EXPRESSIONS,
    FLAT_SCALES,
    SCALES,
    costs,
    frame,
    normal,
    scaled,
    squared_distances,
)

TABLE = frame(normal(300, 3)).with_columns(g=pl.int_range(300) % 3)
XYZ = ["x", "y", "z"]


@pytest.fixture(params=["eager", "in-memory", "streaming"])
def run(request):
    """Applies a query to a table."""
    if request.param == "eager":
        return lambda table, query: query(table)
    return lambda table, query: query(table.lazy()).collect(engine=request.param)


@pytest.mark.parametrize(
    "features",
    [
        XYZ,
        cs.float(),
        pl.col(XYZ),
        ["x", pl.col("y") * 1, cs.by_name("z")],
        pl.struct(XYZ),
        pl.concat_arr(XYZ),
    ],
    ids=range(6),
)
def test_labels_equal_the_estimators(method, run, features):
    result = run(TABLE, lambda t: t.with_columns(EXPRESSIONS[method](features, 4)))
    assert result.schema["cluster"] == pl.UInt32
    assert result["cluster"].equals(method(4).fit(TABLE, features=XYZ).labels_)


@pytest.mark.parametrize("output", ["label", "details"])
def test_over_and_agg_equal_fitting_each_group_alone(method, run, output):
    weights = pl.col("x").abs()
    expression = EXPRESSIONS[method](XYZ, 4, scale="standard", weights=weights, output=output)
    over = run(TABLE, lambda t: t.with_columns(expression.over("g")))
    agg = run(TABLE, lambda t: t.group_by("g").agg(expression))
    for g in range(3):
        alone = TABLE.filter(g=g).select(expression).to_series().to_list()
        assert over.filter(g=g)["cluster"].to_list() == alone
        assert agg.filter(g=g)["cluster"].item().to_list() == alone


def test_details(by_distance, run):
    query = lambda t: t.select(d=EXPRESSIONS[by_distance](XYZ, 4, output="details")).unnest("d")  # noqa: E731
    details, model = run(TABLE, query), by_distance(4).fit(TABLE, features=XYZ)
    assert details.schema == query(TABLE.lazy()).collect_schema()
    distances = np.sqrt(squared_distances(TABLE[XYZ].to_numpy(), model.cluster_centers_))
    nearest, second = np.sort(distances, axis=1)[:, :2].T
    assert details["cluster", "runner_up"].rows() == list(map(tuple, distances.argsort()[:, :2]))
    np.testing.assert_allclose(details["distance"], nearest, atol=1e-12)
    np.testing.assert_allclose(details["margin"], second - nearest, atol=1e-12)
    if by_distance is ec.FuzzyCMeans:
        np.testing.assert_allclose(details["memberships"].to_list(), model.predict_proba(TABLE))
    elif by_distance is not ec.NashKMeans:
        assert set(details["is_prototype"].arg_true()) == set(model.prototype_indices_)


def test_prototypes(method, run):
    table = TABLE.with_columns(cluster=(pl.col("x") * 10).cast(pl.Int32))
    expression = EXPRESSIONS[method]([*XYZ, "cluster"], 4, output="prototypes")
    whole = run(table, lambda t: t.select(expression))
    assert whole.schema == table.lazy().select(expression).collect_schema()
    assert whole.item().struct.unnest().equals(method(4).fit(table.drop("g")).prototypes_)
    grouped = run(table, lambda t: t.group_by("g").agg(expression))
    spread = run(table, lambda t: t.with_columns(expression.over("g")))
    expected = method(4).fit(table.filter(g=1).drop("g")).prototypes_
    assert grouped.filter(g=1)["prototypes"].item().struct.unnest().equals(expected)
    assert spread["prototypes"][1].struct.unnest().equals(expected)


@pytest.mark.parametrize("vector", [pl.concat_arr(XYZ), pl.concat_list(XYZ)], ids=["array", "list"])
def test_prototypes_of_embeddings(method, run, vector):
    table = TABLE.select(v=vector)
    result = run(table, lambda t: t.select(EXPRESSIONS[method]("v", 4, output="prototypes")))
    centres = method(4).fit(table).cluster_centers_
    assert result.item().struct.field("v").to_list() == centres.tolist()


@pytest.mark.parametrize("output", ["label", "details", "prototypes"])
def test_small_and_empty_groups_leave_the_others_alone(method, run, output):
    odd = {"x": [1.0, 2, None, None, 3], "y": [1.0, 2, None, None, None], "z": 0.0}
    odd = pl.DataFrame(odd | {"g": [7, 7, 8, 8, 9]})
    expression = EXPRESSIONS[method](XYZ, 5, output=output, missing="skip").over("g")
    result = run(pl.concat([TABLE, odd]), lambda t: t.select(expression)).to_series()
    assert result[:300].equals(TABLE.select(expression).to_series())
    if output == "prototypes":
        assert result[300:].list.len().to_list() == [2, 2, 0, 0, 0]
    else:
        labels = result if output == "label" else result.struct.field("cluster")
        assert labels[300:].to_list() == [0, 1, None, None, None]


@pytest.mark.parametrize("output", ["label", "details", "prototypes"])
def test_an_empty_frame_gives_an_empty_result(method, run, output):
    expression = EXPRESSIONS[method](XYZ, 3, output=output)
    result = run(TABLE.clear(), lambda t: t.select(expression))
    assert result.schema == TABLE.select(expression).schema
    assert len(result.item() if output == "prototypes" else result) == 0
    assert run(TABLE.clear(), lambda t: t.with_columns(expression.over("g"))).is_empty()
    assert run(TABLE.clear(), lambda t: t.group_by("g").agg(expression)).is_empty()


def test_positions_work_like_arg_max(run):
    table = pl.DataFrame({"g": [0, 0, 0, 0, 1, 1, 1, 2], "x": [0, 1, 2, 9, -9, 1, 2, None]})
    table = table.with_columns(name=pl.Series(list("abcdefgh")))
    picks = {"far": ec.arg_maxoid("x"), "near": ec.arg_medoid("x")}
    named = {key: pl.col("name").get(position) for key, position in picks.items()}
    result = run(table, lambda t: t.group_by("g").agg(**named).sort("g"))
    assert result.rows() == [(0, "d", "c"), (1, "e", "f"), (2, None, None)]


def test_best_response_audits_labels_of_any_type(run):
    labels = np.random.default_rng(0).integers(3, size=300)
    names = pl.Series("segment", ["a", "b", "c"]).gather(labels)
    table = TABLE.with_columns(names).vstack(
        TABLE[:1].with_columns(segment=pl.lit(None, pl.String))
    )
    audit = run(table, lambda t: t.select(a=ec.best_response(XYZ, "segment")).unnest("a"))
    stay, join = costs(TABLE[XYZ].to_numpy(), labels, 3)
    best = np.where(join.min(axis=1) < stay, join.argmin(axis=1), labels)
    assert audit["cluster"].to_list() == [*np.array(["a", "b", "c"])[best], None]
    np.testing.assert_allclose(
        audit["gain"][:300], np.maximum(stay - join.min(axis=1), 0), atol=1e-12
    )


def test_best_response_finds_nothing_to_gain_in_an_equilibrium(run):
    table = TABLE.with_columns(ec.nash_kmeans(XYZ, 6).over("g"))
    audit = ec.best_response(cs.numeric() - cs.by_name("g"), "cluster").over("g")
    best, gain = run(table, lambda t: t.select(audit)).to_series().struct.unnest()
    assert best.equals(table["cluster"])
    assert gain.max() == 0


def test_predict_expr_streams_from_parquet_to_parquet(method, tmp_path):
    model = method(3, missing="skip").fit(TABLE, features=XYZ).rename({0: "big"})
    new = frame(normal(50_000, 3, seed=1))
    new[0, "x"], new[1, "y"] = 1000.0, None
    new.write_parquet(tmp_path / "in.parquet", row_group_size=4000)
    scored = pl.scan_parquet(tmp_path / "in.parquet").select(d=model.predict_expr("details"))
    scored.unnest("d").sink_parquet(tmp_path / "out.parquet")
    details = pl.read_parquet(tmp_path / "out.parquet")
    assert details["cluster"].equals(model.predict(new))
    assert details["is_outlier"][:2].to_list() == [True, None]
    assert details["is_outlier"].mean() < 0.002
    assert not TABLE.select(model.predict_expr("details").struct.field("is_outlier").any()).item()


@pytest.mark.parametrize(
    "features", [pl.all(), "*", pl.exclude("q"), "^[aw]$", cs.numeric()], ids=range(5)
)
def test_a_selection_leaves_out_the_weights(features):
    table = pl.DataFrame({"a": [0.0, 1, 10, 11], "w": [1.0, 100, 1, 100]})
    assert table.select(ec.nash_kmeans(features, 2, weights="w"))["cluster"].to_list() == [
        0,
        0,
        1,
        1,
    ]
    assert table.select(ec.best_response(features, "w").struct.field("gain").max()).item() > 0


def test_prototypes_per_group_leave_out_the_key(run):
    result = run(
        TABLE, lambda t: t.group_by("g").agg(ec.k_maxoids(cs.numeric(), 2, output="prototypes"))
    )
    assert result["prototypes"][0].struct.fields[-4:] == ["row_index", *XYZ]
    with pytest.raises(TypeError, match="column 'g' holds numbers as text"):
        run(
            TABLE.cast({"g": pl.String}),
            lambda t: t.select(ec.k_maxoids(pl.all(), 2, output="prototypes")),
        )


def test_a_group_of_null_lists_does_not_fail_a_query_with_a_start(run):
    table = pl.DataFrame({"g": [0, 0, 1], "v": [[1.0, 2], [3, 4], None]})
    result = run(table, lambda t: t.select(ec.nash_kmeans("v", 2, init=[[1, 1], [3, 3]]).over("g")))
    assert result["cluster"].to_list() == [0, 1, None]


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("weights", [None, "w"])
def test_best_response_audits_in_the_space_of_the_fit(scale, weights):
    table = frame(np.exp(normal(400, 3)) * [1, 30, 900]).with_columns(w=pl.int_range(400) % 7 / 2)
    table[3, "x"] = None
    table = table.with_columns(ec.nash_kmeans(XYZ, 6, scale=scale, weights=weights))
    strangers = pl.DataFrame({"x": [1e9, np.inf, -5], "y": 0.0, "z": 0.0})
    table = pl.concat([table, strangers], how="diagonal")
    audit = ec.best_response(XYZ, "cluster", scale=scale, weights=weights)
    best, gain = table.select(audit).to_series().struct.unnest()
    takes_part = table["cluster"].is_not_null() & (table["w"] > 0 if weights else True)
    assert gain.is_not_null().equals(takes_part)
    assert gain.max() == 0
    assert best.filter(takes_part).equals(table["cluster"].filter(takes_part))


@pytest.mark.parametrize("scale", FLAT_SCALES)
def test_best_response_measures_gains_in_the_scaled_space(scale):
    X, rng = np.exp(normal(200, 3)) * [1, 30, 900], np.random.default_rng(0)
    labels = rng.integers(3, size=200)
    # The oracle's statistics are unweighted, and without a scale there are none.
    weights = rng.lognormal(size=200) if scale is None else np.full(200, 3.0)
    table = frame(X).with_columns(label=labels, w=weights)
    audit = ec.best_response(cs.numeric(), "label", scale=scale, weights="w")
    stay, join = costs(scaled(X, scale), labels, 3, weights)
    gains = table.select(audit.struct.field("gain")).to_series()
    np.testing.assert_allclose(gains, np.maximum(stay - join.min(axis=1), 0), rtol=1e-8)


@pytest.mark.parametrize(
    ("options", "bad"),
    [
        ({}, np.inf),
        ({}, 1e250),
        ({"missing": "partial"}, -np.inf),
        ({"missing": "error"}, None),
        ({"scale": "log", "missing": "partial"}, -3.0),
        ({"scale": "share"}, -0.5),
    ],
    ids=str,
)
def test_a_row_that_cannot_be_scored_is_null_in_a_query(method, run, options, bad):
    good = frame(np.exp(normal(100, 2)))
    model = method(3, **options).fit(good)
    table = good.clone()
    table[7, "x"] = bad
    with pytest.raises(ValueError, match="'x', row 7"):
        model.predict(table)
    for output in ("label", "details"):
        scored = run(table, lambda t: t.select(model.predict_expr(output))).to_series()  # noqa: B023
        expected = good.select(model.predict_expr(output)).to_series().to_list()
        expected[7] = None if output == "label" else dict.fromkeys(expected[7])
        assert scored.to_list() == expected
    in_range, first = pl.col("x").is_between(0, 1e9), model.predict_expr() == 0
    kept = run(table, lambda t: t.filter(in_range).filter(first))
    assert kept.equals(table.filter(in_range).filter(first))


def test_a_list_of_another_width_is_null_in_a_query(run):
    good = pl.DataFrame({"v": [[0.0, 0], [0, 1], [9, 9]], "x": 1.0})
    model = ec.NashKMeans(2, missing="partial").fit(good)
    table = pl.DataFrame({"v": [[], [9.0, 9], [1], [0, 0]], "x": 1.0})
    scored = run(table, lambda t: t.select(model.predict_expr()))
    assert scored["cluster"].to_list() == [None, 1, None, 0]


GAPPED = pl.DataFrame({"t": range(6), "x": [1, 2, 3, 4, None, None]})


def cluster_counts(results):
    """For each window's labels, details or prototypes, the number of clusters."""
    return [
        len({item["cluster"] if isinstance(item, dict) else item for item in result} - {None})
        for result in results.to_list()
    ]


@pytest.mark.parametrize("output", ["label", "details", "prototypes"])
@pytest.mark.parametrize(
    ("windows", "expected"),
    [
        (lambda t: t.rolling("t", period="2i"), [1, 2, 2, 2, 1, 0]),
        (lambda t: t.rolling("t", period="2i", closed="left"), [0, 1, 2, 2, 2, 1]),
        (lambda t: t.group_by_dynamic("t", every="2i"), [2, 2, 0]),
        (lambda t: t.tail(2).group_by(pl.lit(1)), [0]),
    ],
    ids=["rolling", "no rows", "dynamic", "literal"],
)
def test_an_empty_window_gets_nulls(method, run, output, windows, expected):
    expression = EXPRESSIONS[method]("x", 2, output=output)
    result = run(GAPPED, lambda t: windows(t).agg(result=expression))
    assert cluster_counts(result["result"]) == expected


def test_an_empty_window_has_no_position_and_no_gain(run):
    audit = ec.best_response("x", pl.col("t") % 2).struct.field("gain").max()
    result = run(GAPPED, lambda t: t.rolling("t", period="2i").agg(ec.arg_medoid("x"), audit))
    assert result.row(4) == (4, 0, 0.0)
    assert result.row(5) == (5, None, None)


@pytest.mark.parametrize(
    ("options", "clusters"),
    [
        ({"eligible": pl.col("t") < 2}, 2),
        ({"eligible": pl.col("t") > 3}, 0),
        ({"weights": pl.col("t") * 0}, 0),
    ],
)
def test_a_frame_and_a_group_follow_one_rule(run, options, clusters):
    expression = ec.k_maxoids("x", 3, **options)
    whole = run(GAPPED, lambda t: t.select(expression)).to_series()
    assert whole.drop_nulls().n_unique() == clusters
    grouped = run(GAPPED, lambda t: t.select(expression.over(pl.col("t") < 9)))
    assert grouped.to_series().equals(whole)


def test_a_query_can_be_serialised():
    table = frame(normal())
    model, fit = ec.NashKMeans(3).fit(table), ec.k_maxoids(pl.all(), 3, scale={cs.all(): "robust"})
    query = table.lazy().select(fitted=fit, predicted=model.predict_expr())
    assert pl.LazyFrame.deserialize(io.BytesIO(query.serialize())).collect().equals(query.collect())
