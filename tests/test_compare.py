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
