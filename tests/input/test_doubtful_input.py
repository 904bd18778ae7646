"""Rows that take no part, and input that can be read in two ways."""

import pickle

import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
from doubts import BLOBS, CUSTOMERS, POINTS, ROW, ROWS, shuffled, warns


def streamed(table, expression):
    batches = pl.concat([piece.lazy() for piece in table.iter_slices(20)], rechunk=False)
    return batches.select(expression).collect(engine="streaming")


def with_skipped_rows(levels, gap):
    """Complete rows, and three commoner levels in rows with a gap."""
    whole = BLOBS.with_columns(
        kind=pl.format("k{}", ROW % levels), plan=pl.format("p{}", ROW % 2), v=pl.Series(POINTS)
    )
    others = whole.head(300).with_columns(gap, kind=pl.format("K{}", ROW % 3))
    return whole, shuffled(pl.concat([whole, others]))


GAPS = [
    pl.lit(None, pl.Float64).alias("x"),
    pl.lit(np.nan).alias("y"),
    pl.lit(" N/A").alias("plan"),
    pl.Series("v", np.tile([1, np.nan], (300, 1))),
]


@pytest.mark.parametrize("levels", [5, 33])
@pytest.mark.parametrize("gap", GAPS)
def test_skipped_rows_choose_no_levels(in_pieces, levels, gap):
    whole, table = with_skipped_rows(levels, gap)
    options = {"scale": "auto", "missing": "skip"}
    expected = ec.NashKMeans(3, **options).fit(whole)
    in_memory = ec.NashKMeans(3, **options).fit(table)
    for model in (in_memory, in_pieces(ec.NashKMeans(3, **options).fit, table)):
        assert np.array_equal(model.cluster_centers_, expected.cluster_centers_)
        assert model.preprocessing_.filter(column="kind")["null_share"].item() == 0
    labels = table.select(ec.nash_kmeans(pl.all(), 3, **options)).to_series()
    assert labels.equals(in_memory.labels_)
    assert labels.null_count() == 300


def test_rows_that_take_no_part_raise_no_doubt(fit):
    others = BLOBS.head(200).with_columns(x=-9999.0)
    with warns():
        fit(pl.concat([BLOBS, others]).with_columns(w=ROW < ROWS), weights="w", scale="auto")
        fit(pl.concat([BLOBS, others.with_columns(y=np.nan)]), scale="auto", missing="skip")


def coded(code, values=POINTS[:, 0]):
    return BLOBS.with_columns(z=np.where(np.arange(ROWS) % 10 == 0, code, values))


def test_a_code_for_no_data_warns(fit):
    with warns("'z' is -9999 in 90 of 900 rows"):
        fit(coded(-9999), scale="auto")


@pytest.mark.parametrize("code", [-99, 999, -999, 9999, 99999])
def test_other_codes_warn(code):
    ratings = np.arange(ROWS) % 5 + 1
    with warns(f"'z' is {code}"):
        ec.NashKMeans(3, scale="auto").fit(coded(code, ratings))
    with warns("'column_2'"):
        ec.NashKMeans(3, scale="auto").fit(coded(code).to_numpy())


@pytest.mark.parametrize("code", [-1, -8, -9, 9, 97, 98, 99])
@pytest.mark.parametrize("rows", [ROWS, 99])
def test_a_usual_code_beside_a_short_scale_warns(code, rows):
    table = BLOBS.with_columns(z=pl.when(ROW % 5 == 0).then(code).otherwise(ROW % 6 + 1))
    with warns(f"'z' is {code} in"):
        table.head(rows).select(ec.nash_kmeans(pl.all(), 3, scale="auto"))


def test_one_warning_mends_every_column_that_has_the_code(fit):
    def answers(rows, code, steps):
        return pl.when(ROWS - rows <= ROW).then(code).otherwise(ROW % steps + 1)

    table = BLOBS.with_columns(a=answers(1, 99, 5), b=answers(5, 99, 9), c=answers(30, 9, 4))
    with pytest.warns(ec.DataWarning, match="'b' is 99 in 5 of 900 rows.* 2 more") as caught:
        fit(table, scale="auto")
    (warning,) = caught
    mended = table.with_columns([eval(way) for way in str(warning.message).split("`")[1::2]])
    assert mended.null_count().row(0) == (0, 0, 1, 5, 30)


@pytest.mark.parametrize(
    "values",
    [
        range(10),
        range(100),
        range(-9, 1),
        [-1, 0, 1],
        [-1, 1],
        [-2, -1, 1, 2],
        [1, 3, 9],
        [0, 3, 6, 9],
        [4, 5, 6, 9],
        [9, 19, 99],
        [*[0, 1, 2, 3, 4, 5, 6] * 40, 9],
    ],
    ids=lambda values: str(sorted(set(values))[:7]),
)
def test_ordinary_integers_are_no_codes(values):
    with warns():
        ec.NashKMeans(3, scale="auto").fit(BLOBS.with_columns(z=np.sort(np.resize(values, ROWS))))


def test_a_code_is_found_in_any_row_of_a_long_array():
    X = np.tile(POINTS, (6, 1))[:4159]
    X[-63:, 1] = 9999
    for rows in (X, X[::-1]):
        with warns("'column_1' is 9999 in 63"):
            ec.NashKMeans(3, scale="auto").fit(rows)


def test_caps_and_spikes_are_no_codes():
    amounts = np.random.default_rng(0).lognormal(6, 1.5, ROWS)
    with warns():
        for table in (coded(0, amounts), coded(999, amounts.clip(0, 999)), coded(999, 0)):
            ec.NashKMeans(3, scale="auto").fit(table)
        ec.NashKMeans(3, scale={"z": "category"}).fit(coded(999, np.arange(ROWS) % 5))


HOUSES = BLOBS.head(40).select(change="x", bedrooms=ROW % 4 + 1, price=(pl.col("y") + 5) * 1e4)
HOUSES = HOUSES.with_columns(pl.col("change") - 10)


@pytest.mark.parametrize("place", [0, 17, 40])
def test_a_total_row_warns(fit, place):
    with warns("'bedrooms'"):
        fit(pl.concat([HOUSES[:place], HOUSES.sum(), HOUSES[place:]]), scale="auto")


def test_a_small_group_is_judged_on_the_rows_that_take_part():
    table = pl.concat([HOUSES, HOUSES.sum(), HOUSES.head(1).with_columns(price=np.nan)])
    for options in ({"missing": "skip"}, {"weights": ROW < 41}):
        with warns("'bedrooms'"):
            table.select(ec.nash_kmeans(pl.all(), 3, **options))
    with warns("'z'"):
        coded(999).head(50).select(ec.nash_kmeans(pl.all(), 3, scale="auto"))


def test_a_total_may_be_rounded_and_have_gaps():
    table = HOUSES.select(pl.lit(0).alias("none"), (ROW % 9 + 1990).alias("year"), pl.all())
    table = table.with_columns(sold=ROW % 2 == 0, town=pl.format("t{}", ROW % 3))
    total = table.select(cs.numeric().sum()).with_columns(pl.col("price").round(), year=None)
    table = pl.concat([table, total.with_columns(town=pl.lit("Total"))], how="diagonal_relaxed")
    with warns("'price'"):
        ec.NashKMeans(3, scale="auto").fit(table)


def test_a_sum_in_some_columns_or_by_chance_is_no_total():
    counts = pl.DataFrame(np.random.default_rng(0).integers(-1, 3, (6000, 2)), ["a", "b"])
    with warns():
        ec.NashKMeans(3).fit(pl.concat([HOUSES, HOUSES.sum().with_columns(price=1e5)]))
        counts.select(ec.nash_kmeans(["a", "b"], 2).over(ROW // 6))


SEASONS = BLOBS.select(pl.all().abs(), season=ROW // 9, homers=ROW % 7 // 5)


@pytest.mark.parametrize("scale", ["unit", "share"])
def test_a_key_among_the_features_warns_on_a_sphere(scale):
    with warns("'season'"):
        SEASONS.select(ec.nash_kmeans(cs.numeric(), 2, scale=scale).over("season"))
    with warns("'season'"):
        SEASONS.select(ec.best_response(pl.all(), ROW % 2, scale=scale).over("season"))
    with warns():
        for features in (cs.numeric() - cs.by_name("season"), ["x", "season"]):
            SEASONS.select(ec.nash_kmeans(features, 2, scale=scale).over("season"))
        SEASONS.select(ec.nash_kmeans(cs.numeric(), 2).over("season"))
        SEASONS.with_columns(season=1).select(ec.nash_kmeans(cs.numeric(), 2, scale=scale))


PLANS = BLOBS.with_columns(plan=pl.format("p{}", ROW % 3))


@pytest.mark.parametrize(
    "gap",
    [pl.lit(None, pl.Float64).alias("y"), pl.lit(np.nan).alias("y"), pl.lit("").alias("plan")],
)
def test_a_feature_that_has_gone_empty_warns(gap, tmp_path):
    ec.FuzzyCMeans(3, scale="auto").fit(PLANS).save(tmp_path / "model")
    model, empty = ec.load(tmp_path / "model"), PLANS.with_columns(gap)
    name = repr(gap.meta.output_name())
    for use in (model.predict, model.transform, model.score, model.predict_proba, model.describe):
        with warns(name):
            use(empty)
    with warns(name):
        model.refit(empty)
    with warns(name):
        streamed(empty, model.predict_expr())
    with warns():
        model.predict(empty.head(1))
        model.predict(pl.concat([empty, PLANS.head(1)]))
        empty.head(3).select(model.predict_expr())
        ec.NashKMeans(3, scale="auto").fit(pl.concat([PLANS, empty.head(1)])).predict(empty)


def test_matching_by_position_warns(in_pieces):
    of_array, of_frame = ec.KMedoids(3).fit(POINTS), ec.KMedoids(3).fit(BLOBS)
    for model, rows in [(of_array, BLOBS), (of_array, BLOBS.to_pandas()), (of_frame, POINTS)]:
        for use in (model.predict, model.transform, model.refit, model.exemplars):
            with warns("'x', 'y'"):
                use(rows)
    with warns("'x', 'y'"):
        in_pieces(of_array.refit, BLOBS)


def test_columns_without_names_match_in_silence():
    vectors = pl.DataFrame({"v": POINTS})
    with warns():
        for frame in (pd.DataFrame(POINTS), pl.DataFrame(POINTS), vectors):
            ec.NashKMeans(3).fit(POINTS).predict(frame)
            ec.NashKMeans(3).fit(frame).predict(POINTS)


def test_unseen_levels_warn_once_for_all_batches(in_pieces):
    model = ec.NashKMeans(3, scale="auto").fit(PLANS)
    later = PLANS.with_columns(
        plan=pl.when(ROW % 2 == 0).then("plan").otherwise(pl.format("q{}", ROW))
    )
    with warns("did not see"):
        streamed(later, model.predict_expr())
    with warns("did not see"):
        in_pieces(model.refit, later)


def test_spellings_and_codes_warn_once_for_all_groups():
    table = coded(-9999).with_columns(plan=pl.Series(["a", "A", "b"] * 300), group=ROW // 90)
    for expression in (
        ec.nash_kmeans(["z", "plan"], 2, scale="auto"),
        ec.best_response(["z", "plan"], ROW % 2, scale="auto"),
    ):
        with warns("'plan'", "'z'"):
            table.select(pickle.loads(pickle.dumps(expression)).over("group"))


def test_a_warning_that_is_an_error_stops_every_run():
    expression = ec.nash_kmeans("z", 2, scale="auto")
    for _ in range(2):
        with pytest.raises(ec.DataWarning, match="'z'"):
            coded(-9999).select(expression)


NAMED = CUSTOMERS.with_columns(name=pl.format("n{}", ROW))
WEIGHTLESS = {"scale": {"name": None}, "feature_weights": {"name": 0, "customer_id": 0, "x": 2}}


def test_a_column_of_weight_zero_is_left_out(in_pieces, tmp_path):
    expected = ec.KMedoids(3, scale="auto", feature_weights={"x": 2}).fit(BLOBS)
    ec.KMedoids(3, **WEIGHTLESS).fit(NAMED.to_pandas()).save(tmp_path / "model")
    for model in (ec.load(tmp_path / "model"), in_pieces(ec.KMedoids(3, **WEIGHTLESS).fit, NAMED)):
        assert model.prototypes_.equals(expected.prototypes_)
        assert model.refit(BLOBS).labels_.equals(expected.labels_)
    found = NAMED.select(ec.k_medoids(pl.all(), 3, output="prototypes", **WEIGHTLESS))
    assert found.item().struct.unnest().equals(expected.prototypes_)
    audit = NAMED.select(ec.best_response(pl.all(), ROW % 3, **WEIGHTLESS))
    assert audit.to_series().struct.field("gain").max() == 0


def test_weights_of_zero_are_checked(fit):
    fit(NAMED, **WEIGHTLESS)
    with pytest.raises(ValueError, match="every feature a weight of 0"):
        fit(BLOBS, feature_weights={"x": 0, "y": 0})
    with pytest.raises(ValueError, match="names 'z'"):
        fit(BLOBS, feature_weights={"z": 0})


def test_a_weight_of_zero_silences_what_cannot_be_left_out():
    expected = ec.NashKMeans(3).fit_predict(POINTS)
    noisy = BLOBS.with_columns(z=np.random.default_rng(1).normal(0, 1e3, ROWS))
    for table, name in [(noisy.to_numpy(), "column_2"), (noisy.select(pl.struct("*")), "z")]:
        labels = ec.NashKMeans(3, feature_weights={name: 0}).fit_predict(table)
        assert np.array_equal(labels, expected)
    with pytest.raises(ValueError, match="names 'z'"):
        ec.NashKMeans(3, feature_weights={"z": 0}).fit(POINTS)
