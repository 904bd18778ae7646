"""`compare`, and what a refit says of the old model."""

from collections import Counter

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from customers import customers
from large_tables import MESSY
from oracles import frame, normal

pytestmark = pytest.mark.filterwarnings("ignore:.*levels that the fit did not see")
BEFORE, AFTER = customers()[:1400], customers(seed=1)[50:]
MODEL = ec.NashKMeans(4, scale="auto").fit(BEFORE, id="customer").rename({0: "Regulars"})


def test_sizes_and_moves_count_the_labels():
    found = MODEL.compare(BEFORE, AFTER.reverse().cast({"customer": pl.Categorical}), id="customer")
    then, now = (dict(zip(t["customer"], MODEL.predict(t), strict=True)) for t in (BEFORE, AFTER))
    expected = Counter((then.get(name), now.get(name)) for name in then | now)
    assert {(before, after): rows for before, after, rows in found.moves.rows()} == expected
    shares = Counter(now.values())
    assert found.sizes["share_after"].to_list() == [
        shares[c] / len(AFTER) for c in found.sizes["cluster"]
    ]
    assert "100 came and 50 left" in repr(found)
    assert MODEL.compare(BEFORE, AFTER).moves is None


def test_two_samples_of_one_population_have_no_drift():
    drift = MODEL.compare(BEFORE, AFTER).drift
    assert drift["shift"].max() < 0.07
    assert drift["note"].is_null().all()


@pytest.mark.parametrize("spread", [0.3, 1, 2])
@pytest.mark.parametrize("zeros", [0, 0.7])
def test_a_change_from_miles_to_kilometres_comes_first_and_is_named(spread, zeros):
    def trips(seed, unit):
        rng = np.random.default_rng(seed)
        distance = unit * rng.lognormal(3, spread, 10_000) * (rng.random(10_000) > zeros)
        return frame(normal(10_000, 3, seed) + 0.2 * seed).with_columns(distance=distance)

    model = ec.NashKMeans(4, scale="auto").fit(trips(0, 1))
    found = model.compare(trips(0, 1), trips(1, 1.609))
    assert found.drift["feature"][0] == "distance"
    assert found.drift["ratio"][0] == pytest.approx(1.609, rel=0.1)
    assert "distance: small and large values alike are 1." in repr(found)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: 0.002 * x**1.8,
        lambda x: x * np.interp(x, np.quantile(x, [0.25, 0.5, 0.75]), [0.056, 0.041, 0.225]),
        lambda x: -3 * x,
        lambda x: 3 * x * (np.arange(len(x)) % 2),
    ],
    ids=["power", "uneven", "sign", "zeros"],
)
@pytest.mark.parametrize("rows", [100, 5000])
def test_a_change_of_shape_is_no_change_of_unit(change, rows):
    then, now = np.random.default_rng(0).lognormal(4, 1, (2, rows, 1))
    now[:, 0] = change(now[:, 0])
    assert ec.NashKMeans(2).fit(then).compare(then, now).drift["note"].item() is None


def test_the_values_shown_say_something_of_a_column():
    then = pl.DataFrame({"debt": [0] * 17 + [10, 20, 30], "home": ["boat"] + ["rent"] * 19})
    model = ec.NashKMeans(2, scale="auto").fit(then)
    drift = model.compare(then, then.with_columns(pl.col("debt") * 100)).drift
    assert drift["before", "after"].rows() == [
        ("0: 85.0%, else 20 (15 to 25)", "0: 85.0%, else 2000 (1500 to 2500)"),
        ("rent: 95.0%", "rent: 95.0%"),
    ]


def test_pooled_levels_are_neither_named_nor_new():
    then, now = (
        pl.DataFrame({"address": ["none"] * 600 + [f"{n} {street}" for n in range(400)]})
        for street in ("High St", "Low Rd")
    )
    found = ec.NashKMeans(2, scale="auto").fit(then).compare(then, now)
    assert found.drift["shift", "before", "note"].row(0) == (0, "none: 60.0%", None)


def test_levels_match_by_value_between_the_tables():
    then = pl.DataFrame({"flag": [True, False] * 20})
    model = ec.NashKMeans(2, scale={"flag": "category"}).fit(then)
    assert model.compare(then, then.cast(pl.Float64)).drift["shift", "note"].row(0) == (0, None)


def test_dates_that_go_missing_have_not_moved_on():
    after = AFTER.with_columns(pl.when(pl.int_range(pl.len()) % 10 == 0).then("joined"))
    assert MODEL.compare(BEFORE, after).drift["note"].is_null().all()


@pytest.mark.parametrize("weights", ["w", pl.col("w") * 2], ids=["name", "expression"])
def test_a_table_without_the_weights_of_the_fit_is_not_passed_in_silence(weights, tmp_path):
    table = pl.DataFrame({"x": [0, 1, 10, 11], "w": [50, 48, 1, 1]})
    model, bare = ec.NashKMeans(2).fit(table, features="x", sample_weight=weights), table.drop("w")
    for side, pair in [("after", (table, bare)), ("before", (bare.to_numpy(), table))]:
        with pytest.raises(ValueError, match=f"{side} lacks 'w'"):
            model.compare(*pair)
    assert model.compare(table, table).sizes["share_after"].to_list() == [0.98, 0.02]
    assert model.compare(table, bare, sample_weight=1).sizes["change"].to_list() == [0, 0]
    for call in (model.describe, model.rules, lambda X: model.report(X, tmp_path / "r.html")):
        with pytest.warns(ec.DataWarning, match="X lacks 'w'"):
            call(bare)
    with pytest.warns(ec.DataWarning, match="weights that it did not keep"):
        model.fit(bare, sample_weight=table["w"]).describe(bare)


def test_new_levels_new_gaps_and_later_dates_are_drift():
    after = AFTER.with_columns(
        pl.col("shop").str.to_uppercase(), pl.col("seen").dt.offset_by("2y"), spend=None
    )
    drift = MODEL.compare(BEFORE, after).drift
    assert set(drift["feature"][:3]) == {"shop", "seen", "spend"}
    assert drift.filter(feature="spend")["null_share_after"].item() == 1
    assert "level that none had before" in drift.filter(feature="shop")["note"].item()


def test_weights_count_as_copies():
    weighted = [t.with_columns(w=pl.int_range(pl.len()) % 3) for t in (BEFORE, AFTER)]
    copies = [t[np.repeat(np.arange(len(t)), t["w"])] for t in weighted]
    found, expected = MODEL.compare(*weighted, sample_weight="w"), MODEL.compare(*copies)
    assert found.drift.equals(expected.drift)
    assert found.sizes["change"].equals(expected.sizes["change"])


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        (AFTER.drop("customer"), "after has no column 'customer'"),
        (pl.concat([AFTER, AFTER[:1]]), "has 'c00050' twice"),
        (AFTER.with_columns(pl.col("customer").shift()), "has null"),
        (AFTER.with_columns(customer=pl.int_range(pl.len())), "String before and Int64 after"),
    ],
)
def test_ids_that_cannot_be_matched_are_refused(after, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        MODEL.compare(BEFORE, after, id="customer")


@pytest.mark.parametrize(
    "model", [ec.NashKMeans(4, min_share=0.2), ec.KMedoids(4), ec.Archetypes(3, tol=1e-3)], ids=repr
)
def test_a_refit_says_what_share_the_old_model_labels_the_same(model, in_pieces, tmp_path):
    table = MESSY[::4].drop("name", "w")
    old, rows = model.set_params(scale="log").fit(table), table.select(pl.all() ** 1.3 * 40)
    new = in_pieces(old.refit, rows)
    share = (old.predict(rows) == new.predict(rows)).mean()
    new.save(tmp_path / "model")
    assert f"would have labelled {share:.1%} of the rows the same" in repr(
        ec.load(tmp_path / "model")
    )
    assert "would have" not in repr(old)
