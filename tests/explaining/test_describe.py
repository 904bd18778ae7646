"""`describe`, against Polars' own aggregations."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from customers import customers
from oracles import normal
from scipy.stats import ks_2samp

TABLE = customers()
MODEL = ec.NashKMeans(4, scale="auto").fit(
    TABLE, id="customer", features=["spend", "member", "joined"]
)
LABELLED = TABLE.with_columns(MODEL.predict_expr())
DESCRIBED = MODEL.describe(TABLE)


@pytest.mark.parametrize("name", ["spend", "visits", "score"])
def test_quartiles_of_features_and_of_other_columns(name):
    column = pl.col(name).cast(pl.Float64)
    facts = [column.quantile(q, "linear").alias(str(q)) for q in (0.25, 0.5, 0.75)]
    facts.append(column.is_null().mean())
    found = DESCRIBED.filter(column=name)
    names = ["q25", "median", "q75", "null_share"]
    np.testing.assert_allclose(
        found[names], LABELLED.group_by("cluster").agg(facts).sort("cluster")[:, 1:]
    )
    np.testing.assert_allclose(found[0, [f"overall_{name}" for name in names]], TABLE.select(facts))
    assert set(found["is_feature"]) == {name == "spend"}


def test_the_commonest_levels_with_their_lift():
    known = LABELLED.drop_nulls("shop")
    for (cluster,), found in DESCRIBED.filter(column="shop").group_by("cluster"):
        own = known.filter(cluster=cluster)["shop"]
        commonest = own.value_counts(sort=True, normalize=True)["proportion"][:10]
        np.testing.assert_allclose(found["share"].sort(descending=True)[:9], commonest[:9])
        assert (found["share"] - found["overall_share"]).arg_max() == 0
        for level, lift in found["level", "lift"].rows():
            assert lift == pytest.approx((own == level).mean() / (known["shop"] == level).mean())


def test_columns_come_by_how_much_they_differ():
    for (cluster,), found in DESCRIBED.group_by("cluster"):
        first = found.unique("column", keep="first", maintain_order=True)
        assert (first["z_score"].abs() * (1 - first["null_share"]).sqrt()).is_sorted(
            descending=True
        )
        expected = ks_2samp(LABELLED.filter(cluster=cluster)["score"], TABLE["score"]).statistic
        assert found.filter(column="score")["difference"].item() == pytest.approx(expected)


def test_dates_are_dates_and_ids_and_free_text_are_left_out():
    described = MODEL.describe(
        TABLE.with_columns(note=pl.format("about {}", "customer"), tags=[1, 2])
    )
    assert set(described["column"]) == set(TABLE.columns) - {"customer"}
    assert described.filter(column="seen")["overall"][0].startswith(str(TABLE["seen"].median())[:7])


def test_weights_count_as_copies_and_the_order_of_rows_changes_nothing():
    weights = np.random.default_rng(0).integers(0, 4, len(TABLE))
    copies = TABLE[np.repeat(np.arange(len(TABLE)), weights)]
    assert MODEL.describe(TABLE, sample_weight=weights).equals(MODEL.describe(copies.reverse()))
    table = TABLE.with_columns(w=weights / 7)
    model = ec.NashKMeans(3, scale="auto").fit(table, features="spend", sample_weight="w")
    assert model.describe(table).equals(model.describe(table.reverse(), sample_weight="w"))


def test_an_array_and_nested_features(method):
    X = normal(100, 3)
    for rows, names in [(X, "column_{}"), (pl.DataFrame({"v": X}), "v[{}]")]:
        described = method(2).fit(rows).describe(rows).sort("column")
        assert described["column"].to_list() == [names.format(j // 2) for j in range(6)]
        np.testing.assert_allclose(described["overall_median"][::2], np.median(X, axis=0))


def test_a_table_without_a_labelled_row_is_refused():
    with pytest.raises(ValueError, match="no row with a label"):
        MODEL.describe(TABLE.clear(3))


def test_enough_digits_are_shown_to_tell_the_clusters_apart():
    table = pl.DataFrame({"lat": [40.711] * 5 + [40.742] * 4, "year": [1999] * 5 + [2021] * 4})
    model = ec.NashKMeans(2).fit(table)
    assert "lat 40.711 ↓ (40.725)" in repr(model)
    assert set(model.describe(table)["value"]) == {
        f"{high}: {share}%" for high in (40.742, 2021) for share in (0, 100)
    }
