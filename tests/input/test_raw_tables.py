"""Categories, dates and skewed columns, as they come."""

import datetime as dt
import io
import pickle

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from large_tables import assert_same
from oracles import EXPRESSIONS, blobs, normal, same_partition


def customers(rows=900, seed=0):
    """Three kinds of customer, and which kind each is."""
    rng = np.random.default_rng(seed)
    kind = np.arange(rows) % 3
    start = np.datetime64("2024-01-01T00:00", "us")
    table = pl.DataFrame(
        {
            "customer": [f"c{row}" for row in range(rows)],
            "spend": np.round(np.exp(2.0 * kind + rng.normal(2, 0.2, rows)), 2),
            "region": np.array(["north", "south", "west"])[kind],
            "member": kind == 1,
            "joined": np.datetime64("2020-01-01")
            + (500 * kind + rng.integers(60, size=rows)).astype("m8[D]"),
            "seen": start
            + (kind * 40 + rng.integers(5, size=rows)) * np.timedelta64(86_400_123, "ms"),
            "wait": (kind * 600 + rng.integers(60, size=rows)) * np.timedelta64(1000, "ms"),
            "age": pl.Series(30 + 15 * kind + rng.integers(4, size=rows)).scatter(
                range(0, rows, 2), None
            ),
        }
    )
    return table, kind


TABLE, KINDS = customers()
FEATURES = TABLE.drop("customer")


def fit(table=TABLE, method=ec.NashKMeans, k=3, **options):
    return method(k, **{"scale": "auto"} | options).fit(table, id="customer")


@pytest.mark.parametrize("scale", ["auto", "standard", "robust", "log", {"spend": "log"}])
def test_every_scale_of_columns_takes_a_raw_table(method, route, scale):
    assert same_partition(route(method, FEATURES, 3, scale=scale), KINDS)


@pytest.mark.parametrize("scale", [None, "unit", "share"])
def test_the_other_scales_name_auto(scale):
    with pytest.raises(TypeError, match=r"'region' is String.*scale=\"auto\""):
        fit(scale=scale)


def test_the_space_is_the_one_that_the_manual_describes():
    x = np.array([-5.0, 1, 2, 3, 4, 6, 9, 14, 30])
    table = pl.DataFrame({"x": x, "kind": list("aabbbcccc"), "two": [3, 7] * 4 + [3]})
    free = np.arcsinh((x - 4) / max(1.4826 * np.median(np.abs(x - 4)), (14 - 1) / 2.0729))
    fenced = np.clip(free, free[1] - 0.5, free[-2] + 0.5)
    bent = fenced + (free - fenced) / 8
    levels = table["kind"].to_dummies().to_numpy()
    space = np.column_stack([bent / bent.std(), np.sqrt(3) * levels, table["two"] / 4 * np.sqrt(2)])
    model = ec.KMedoids(1, scale="auto", feature_weights={"kind": 3}).fit(table)
    expected = np.linalg.norm(space - space[model.prototype_indices_], axis=1)
    np.testing.assert_allclose(model.transform(table).to_series(), expected, atol=1e-12)


def test_a_feature_weight_multiplies_that_columns_squares():
    X = normal(300, 2)
    weighted = ec.NashKMeans(1, feature_weights={"column_1": 4}).fit(X)
    assert weighted.inertia_ == pytest.approx(ec.NashKMeans(1).fit(X * [1, 2]).inertia_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": {"spent": "log"}}, "scale names 'spent'"),
        ({"scale": {"spend": "unit"}}, r"scale\['spend'\] must be one of"),
        ({"feature_weights": {"customer": 2}}, "feature_weights names 'customer'"),
        ({"feature_weights": {"spend": -1}}, "at least"),
        ({"feature_weights": {"spent": 0}}, "feature_weights names 'spent'"),
        ({"scale": "unit", "feature_weights": {"spend": 2}}, "whole rows"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(**options)


def test_results_are_in_the_users_terms():
    model = fit()
    assert model.prototypes_[:, 3:].schema == pl.Schema(
        FEATURES.schema | {"member": pl.Float64, "age": pl.Float64}
    )
    south = model.prototypes_.row(by_predicate=pl.col("region") == "south", named=True)
    assert south["member"] == 1
    assert dt.date(2021, 6, 1) < south["joined"] < dt.date(2021, 7, 1)
    assert dt.timedelta(minutes=10) < south["wait"] < dt.timedelta(minutes=11)
    assert list(model.feature_names_in_) == FEATURES.columns
    profile = model.profile(top=99).filter(cluster=south["cluster"])
    assert sorted(profile["feature"]) == sorted(FEATURES.columns)
    said = dict(profile["feature", "value"].rows())
    assert (said["region"], said["member"], said["joined"][:7]) == (
        '"south": 100%',
        "100%",
        "2021-06",
    )
    assert 'region "south": 100% ↑' in repr(model)
    assert r"\"south\": 100%" in ec.plot.profile(model).to_json()
    assert ec.plot.scatter(model, TABLE).to_dict()


def test_preprocessing_says_what_was_done():
    done = fit(scale={"spend": "log", "age": None}, feature_weights={"region": 2}).preprocessing_
    rows = {name: rest for name, *rest in done.rows()}
    assert list(rows) == FEATURES.columns
    assert rows["spend"] == ["Float64", "log1p, then standardised", 1, 0]
    assert rows["region"] == ["String", "category of 3 levels", 2, 0]
    assert rows["member"] == ["Boolean", "two values, as a category", 1, 0]
    assert rows["age"] == ["Int64", "as it is", 1, 0.5]


@pytest.mark.parametrize("estimator", [ec.KMaxoids, ec.KMedoids])
def test_a_row_prototype_is_the_row(estimator):
    model = fit(method=estimator)
    assert model.prototypes_[:, 4:].equals(TABLE[model.prototype_indices_])
    assert fit(method=estimator, init=model.prototypes_).prototypes_.equals(model.prototypes_)


RETYPED = [
    pl.col("region").cast(pl.Categorical),
    pl.col("region").cast(pl.Enum(["west", "unused", "south", "north"])),
    pl.col("seen")
    .dt.cast_time_unit("ns")
    .dt.replace_time_zone("UTC")
    .dt.convert_time_zone("Asia/Tokyo"),
    pl.col("seen").dt.cast_time_unit("ms"),
    pl.col("joined").cast(pl.Datetime("ns")),
    pl.col("wait").dt.cast_time_unit("ns"),
]


@pytest.mark.parametrize("change", RETYPED, ids=range(len(RETYPED)))
def test_another_type_for_the_same_values_changes_nothing(change):
    model, other = fit(k=7), TABLE.with_columns(change)
    assert np.array_equal(fit(other, k=7).cluster_centers_, model.cluster_centers_)
    assert model.transform(other).equals(model.transform(TABLE))


def test_a_pandas_frame_gives_the_same():
    table = TABLE.to_pandas().astype({"region": "category"})
    assert np.array_equal(fit(table, k=7).cluster_centers_, fit(k=7).cluster_centers_)


def with_many_levels(rows):
    table, _ = customers(rows)
    shops = np.random.default_rng(0).zipf(1.3, rows) % 90
    shop = pl.Series("shop", [f"shop {number}" for number in shops]).scatter(
        range(0, rows, 11), None
    )
    return table.with_columns(shop, w=pl.int_range(pl.len()) % 4).sort("region", "shop")


def test_row_order_and_the_back_end_change_nothing(method, in_pieces):
    table, options = with_many_levels(10_000), {"tol": 1e-3} if method is ec.FuzzyCMeans else {}
    roles = {"id": "customer", "sample_weight": "w"}
    expected = method(5, scale="auto", **options).fit(table, **roles)
    shuffled = method(5, scale="auto", **options).fit(
        table.sample(fraction=1, shuffle=True, seed=0), **roles
    )
    assert np.array_equal(shuffled.cluster_centers_, expected.cluster_centers_)
    model = in_pieces(method(5, scale="auto", **options).fit, table, **roles)
    assert_same(model, expected)
    assert model.preprocessing_.equals(expected.preprocessing_)
    assert "32 levels, and 58 rarer" in model.preprocessing_["treatment"][-1]
    assert_same(in_pieces(expected.refit, table[::2]), expected.refit(table[::2]))


def test_weights_act_as_repeats():
    counts = np.random.default_rng(0).integers(1, 4, 900)
    weighted = ec.NashKMeans(3, scale="auto").fit(FEATURES, sample_weight=counts)
    repeated = ec.NashKMeans(3, scale="auto").fit(FEATURES[np.arange(900).repeat(counts)])
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


def test_a_saved_model_scores_raw_rows(method, tmp_path):
    table = with_many_levels(900).drop("w")
    model = fit(table, method, scale={"spend": "log"}, feature_weights={"shop": 0.5})
    model.save(tmp_path / "model.equiclust")
    for copy in (ec.load(tmp_path / "model.equiclust"), pickle.loads(pickle.dumps(model))):
        assert table.lazy().select(copy.predict_expr()).collect().to_series().equals(model.labels_)
        assert copy.transform(table).equals(model.transform(table))
        assert copy.prototypes_.equals(model.prototypes_)
        assert copy.preprocessing_.equals(model.preprocessing_)
        assert repr(copy) == repr(model)
        assert copy.refit(table).inertia_ == model.refit(table).inertia_


@pytest.mark.parametrize("output", ["label", "details", "prototypes"])
def test_each_group_learns_its_own_levels(method, output):
    table = FEATURES.with_columns(g=pl.int_range(pl.len()) % 4 // 3)
    expression = EXPRESSIONS[method](FEATURES.columns, 3, scale="auto", output=output)
    query = table.lazy().group_by("g").agg(expression).sort("g")
    result = query.collect()
    assert result.schema == query.collect_schema()
    alone = table.filter(g=1).select(expression).to_series()
    assert result[1, 1].equals(alone[0] if output == "prototypes" else alone, check_names=False)


@pytest.mark.parametrize("missing", ["partial", "skip", "error"])
def test_an_unseen_level_is_named_and_its_row_labelled_by_the_other_columns(missing):
    table = TABLE.drop("age")
    model = fit(table, missing=missing)
    new = table[:3].with_columns(region=pl.Series(["east", "south", "North"]))
    for predict in (model.predict, lambda rows: rows.select(model.predict_expr()).to_series()):
        with pytest.warns(
            UserWarning, match="'region' has levels that the fit did not see: 'North', 'east'"
        ):
            assert predict(new).equals(model.labels_[:3])


@pytest.mark.filterwarnings("ignore:.*did not see")
def test_an_unseen_level_is_no_gap_beside_numbers_that_float32_holds():
    table = pl.DataFrame({"x": np.arange(40.0), "kind": ["a", "b"] * 20})
    new = table.with_columns(kind=table["kind"].clone().scatter(0, "c"))
    strict, lax = (
        ec.NashKMeans(2, scale="auto", missing=missing).fit(table)
        for missing in ("error", "partial")
    )
    assert strict.exemplars(new).equals(lax.exemplars(new))
    assert strict.explained_variance(new) == strict.explained_variance(new[1:])
    assert strict.refit(new).labels_.equals(lax.refit(new).labels_)


def test_any_finite_value_can_be_scored():
    table = TABLE.with_columns(pl.col("member").cast(pl.Float64), same=1.0)
    model = fit(table)
    for value in (-5, 1e30, -np.finfo(float).max, np.finfo(float).max):
        new = table[:1].with_columns(spend=float(value), member=float(value), same=float(value))
        details = new.select(model.predict_expr("details")).unnest("cluster")
        assert details["cluster"].equals(model.predict(new))
        assert details["is_outlier"].item()
    with pytest.raises(ValueError, match="'spend', row 0 is inf"):
        model.predict(table.with_columns(spend=np.inf))


@pytest.mark.parametrize("each", [30, 3000])
def test_one_value_a_million_times_too_large_is_no_cluster(each):
    X, truth = blobs([[20, 20], [26, 20], [20, 26]], each, spread=0.6)
    X[0, 0] *= 1e6
    assert same_partition(ec.NashKMeans(3, scale="auto").fit_predict(X)[1:], truth[1:])


ROW = pl.int_range(pl.len())


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.format("order-{}", ROW), "an id or free text.*id="),
        (
            pl.format("the parcel came on day {}", ROW % 500).cast(pl.Categorical),
            "an id or free text",
        ),
        (pl.format("{},5", ROW % 3), "numbers as text, such as '2,5'.*decimal_comma"),
        (pl.format("${}.00", ROW % 9), "numbers as text"),
        ((ROW % 50).cast(pl.String), "numbers as text.*category"),
        (pl.when(ROW > 0).then((ROW % 4).cast(pl.String)).otherwise(pl.lit("N/A")), "beside 'N/A'"),
        (pl.format("2024-03-0{}", 1 + ROW % 2), "dates or times as text.*to_datetime"),
        (pl.format("{}.03.2024 10:15", 1 + ROW % 9), "dates or times as text"),
        (pl.format("March {}, 2024", 1 + ROW % 9), "dates or times as text"),
    ],
)
def test_text_that_is_no_category_is_named_with_the_way_out(column, message, in_pieces):
    table = FEATURES.with_columns(odd=column)
    with pytest.raises(ValueError, match=f"column 'odd'.*{message}"):
        ec.NashKMeans(3, scale="auto").fit(table)
    with pytest.raises(ValueError, match=f"column 'odd'.*{message}"):
        in_pieces(ec.NashKMeans(3, scale="auto").fit, table)


def test_codes_are_a_category_if_they_are_few_or_declared():
    table = TABLE.with_columns(
        size=(ROW % 9).cast(pl.String).replace("8", "8+"), zip=10_000 + ROW % 25
    )
    model = fit(table, scale={"zip": "category"})
    assert model.preprocessing_["treatment"][-2:].to_list() == [
        "category of 9 levels",
        "category of 25 levels",
    ]
    assert model.prototypes_["zip"].dtype == pl.Int64
    assert model.predict(table.cast({"zip": pl.Float64})).equals(model.labels_)


def test_levels_that_may_be_one_or_none_are_named():
    region = TABLE["region"].clone()
    with pytest.warns(
        UserWarning, match="only in case or surrounding spaces: ' north', 'North', 'north'"
    ):
        fit(TABLE.with_columns(region.clone().scatter([0, 3], ["North", " north"])))
    with pytest.warns(UserWarning, match="the level 'NA', which may mean a missing value"):
        fit(TABLE.with_columns(region.clone().scatter(0, "NA")))


def test_a_csv_with_empty_rows_and_blank_marks_gives_the_clean_clusters():
    clean = TABLE.drop("wait").with_columns(pl.when(ROW % 7 > 0).then("region"))
    marked = clean.with_columns(pl.col("region").fill_null("N/A")).write_csv() + ",,,,,,\n\n"
    model = fit(pl.read_csv(io.StringIO(marked), try_parse_dates=True), k=6)
    assert model.labels_[:900].equals(fit(clean, k=6).labels_)
    assert model.labels_[900:].is_null().all()


def test_a_column_of_another_kind_is_named():
    with pytest.raises(TypeError, match="'joined' is String, but the model needs a date"):
        fit().predict(TABLE.cast({"joined": pl.String}))
    with pytest.raises(TypeError, match="pass a frame"):
        fit().predict(np.zeros((1, 9)))


def test_choose_k_takes_a_raw_table():
    result = ec.choose_k(ec.NashKMeans(scale="auto"), TABLE, [2, 3, 5], id="customer")
    assert result["k"][result["silhouette"].arg_max()] == 3


@pytest.mark.parametrize("scale", ["auto", "log", "standard"])
@pytest.mark.parametrize("columns", [["region"], ["region", "joined"]])
def test_a_table_without_numbers_is_scored_as_it_was_fitted(columns, scale):
    model = ec.NashKMeans(2, scale=scale).fit(TABLE[columns])
    assert model.predict(TABLE).equals(model.labels_)
    assert model.score(TABLE) == pytest.approx(-model.inertia_)
