"""`by=`: each group gets the model that its rows alone would."""

import datetime as dt
import decimal
import pickle
import warnings

import equiclust as ec
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from oracles import EXPRESSIONS, SCALES, frame, normal

RNG = np.random.default_rng(0)
XYZ = ["x", "y", "z"]
PLAIN = frame(np.exp(normal(600, 3))).with_columns(g=RNG.integers(4, size=600))
RAW = PLAIN.with_columns(
    y=pl.when(pl.int_range(600) % 9 + pl.col("g") > 0).then("y"),
    kind=pl.format(
        "k{}", pl.Series(RNG.geometric(0.04, 600)) % (2 + 20 * pl.col("g")) + pl.col("g")
    ),
    day=pl.date(2020, 1, 1) + pl.duration(days=pl.Series(RNG.integers(300, size=600))),
    v=pl.concat_arr(pl.col("x") % 1, pl.col("z") % 1),
    w=RNG.integers(4, size=600),
    name=pl.format("r{}", pl.int_range(600)),
).with_columns(pl.col("kind").cast(pl.Categorical))
ROLES = {"id": "name", "sample_weight": "w"}


def details(model, table):
    return table.select(model.predict_expr("details")).to_series()


def assert_as_alone(model, alone, table, key):
    """The group's model, and what the whole one says of the group's rows."""
    own, rows, is_own = model.group(key), table.filter(g=key), table["g"] == key
    assert own.prototypes_.equals(alone.prototypes_)
    assert own.profile().equals(alone.profile())
    assert own.labels_.equals(alone.labels_)
    assert model.labels_.filter(is_own).equals(alone.labels_)
    stacked = model.prototypes_.filter(g=key).drop("g")
    assert stacked.drop("row_index", strict=False).equals(
        alone.prototypes_.drop("row_index", strict=False)
    )
    assert model.groups_.filter(g=key).row(0) == (
        key,
        alone.prototypes_["cluster_size"].sum(),
        alone.inertia_,
    )
    assert details(model, table).filter(is_own).equals(details(own, rows))


@pytest.mark.parametrize("missing", ["partial", "skip"])
def test_each_group_of_a_raw_table_is_fitted_as_on_its_own(method, missing):
    options = {"scale": "auto", "missing": missing, "feature_weights": {"kind": 2}}
    model = method(3, **options).fit(RAW, by="g", **ROLES)
    for key in range(4):
        with ignoring_unseen():
            assert_as_alone(
                model, method(3, **options).fit(RAW.filter(g=key).drop("g"), **ROLES), RAW, key
            )
    over = EXPRESSIONS[method](pl.exclude("g"), 3, id="name", weights="w", **options).over("g")
    assert RAW.select(over).to_series().equals(model.labels_)
    with ignoring_unseen():
        assert model.predict(RAW).equals(model.labels_)
    if "row_index" in model.prototypes_:
        assert RAW[model.prototypes_["row_index"]]["g", "name"].equals(
            model.prototypes_["g", "name"]
        )


def ignoring_unseen():
    """A row without weight may have a level that its group has not seen."""
    return warnings.catch_warnings(action="ignore", category=ec.DataWarning)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("options", [{}, {"min_share": 0.3}])
def test_every_scale_and_size_limits_hold_in_each_group(scale, options):
    model = ec.NashKMeans(3, scale=scale, **options).fit(PLAIN, by="g")
    assert model.predict(PLAIN).equals(model.labels_)
    assert model.score(PLAIN) == pytest.approx(-model.inertia_)
    for key in range(4):
        alone = ec.NashKMeans(3, scale=scale, **options).fit(PLAIN.filter(g=key), features=XYZ)
        assert_as_alone(model, alone, PLAIN, key)


def test_row_order_threads_a_file_and_a_pickle_change_nothing(method, tmp_path):
    table = RAW.filter(pl.col("w") > 0)
    model = method(3, scale="auto", n_threads=1).fit(table, by="g", **ROLES)
    other = method(3, scale="auto", n_threads=3).fit(table.reverse(), by="g", **ROLES)
    assert other.labels_.reverse().equals(model.labels_)
    model.save(tmp_path / "model")
    for stored in (ec.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert stored.prototypes_.equals(model.prototypes_)
        assert repr(stored).splitlines()[1:] == repr(model).splitlines()[1:]
        assert repr(stored.group(3)).splitlines()[1:] == repr(model.group(3)).splitlines()[1:]
        assert details(stored, table).equals(details(model, table))
        assert stored.refit(table).prototypes_.equals(model.refit(table).prototypes_)
        stored.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_one_huge_group_among_small_ones_and_ties_are_labelled_as_alone():
    table = frame(normal(60_000, 3).round()).with_columns(
        g=(pl.int_range(60_000) % 3000 - 2500).clip(0)
    )
    model = ec.NashKMeans(4, n_threads=3).fit(table, by="g")
    halfway = table.with_columns(cs.float() + 0.5)
    for key in (0, 1, 499):
        alone = ec.NashKMeans(4).fit(table.filter(g=key), features=XYZ)
        assert model.labels_.filter(table["g"] == key).equals(alone.labels_)
        assert (
            model.predict(halfway)
            .filter(table["g"] == key)
            .equals(alone.predict(halfway.filter(g=key)))
        )
    assert model.predict(table).equals(model.labels_)
    assert len(repr(model).splitlines()) < 20


KEYS = {
    "integers": pl.Series([-5, 0, 7, 8]),
    "far integers": pl.Series([0, 2**63 + 1, 2**63, 8], dtype=pl.UInt64),
    "floats": pl.Series([0.0, float("nan"), None, 1.5]),
    "text": pl.Series(["a", "", None, "<b>"]),
    "categorical": pl.Series(["b", "a", None, "c"], dtype=pl.Categorical),
    "enum": pl.Series(["b", "a", None, "c"], dtype=pl.Enum([*"cba", "secret"])),
    "dates": pl.Series([dt.date(2020, 1, day) for day in (3, 1, 2, 4)]),
    "zoned": pl.Series([dt.datetime(2020, 1, day, tzinfo=dt.UTC) for day in (3, 1, 2, 4)]),
    "durations": pl.Series([dt.timedelta(day) for day in range(4)]),
    "decimals": pl.Series([decimal.Decimal(f"1.{digit}") for digit in range(4)]),
    "binary": pl.Series([b"a", b"", None, b"c"]),
    "lists": pl.Series([[1], [], None, [1, 2]]),
    "arrays": pl.Series([[1, 2], [1, None], None, [2, 2]], dtype=pl.Array(pl.Int64, 2)),
    "structs": pl.Series([{"a": 1, "b": "x"}, {"a": 1, "b": None}, None, {"a": 2, "b": "x"}]),
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("by", [["^key$"], ["^key$", "flag"]], ids=["one", "two"])
def test_keys_may_be_of_any_type_and_an_unseen_one_gets_null(keys, by, tmp_path):
    table = PLAIN.drop("g").hstack([keys.gather(PLAIN["g"]).alias("^key$")]).with_columns(flag=True)
    is_seen = PLAIN["g"] < 3
    model = ec.NashKMeans(2).fit(table.filter(is_seen), features=XYZ, by=by)
    expected = PLAIN.select(pl.when(is_seen).then(ec.nash_kmeans(XYZ, 2).over("g"))).to_series()
    model.save(tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes() + pickle.dumps(model)
    for one in (model, ec.load(tmp_path / "model")):
        assert one.predict(table).equals(expected)
        assert (
            table.lazy()
            .select(one.predict_expr())
            .collect(engine="streaming")
            .to_series()
            .equals(expected)
        )
        assert one.prototypes_.columns[: len(by) + 1] == [*by, "cluster"]
        for group, key in enumerate(keys[:3].to_list()):
            own = one.group((key, True)[: len(by)])
            assert (
                own.predict(table)
                .filter(PLAIN["g"] == group)
                .equals(expected.filter(PLAIN["g"] == group))
            )


def test_keys_match_by_value_and_another_kind_is_refused():
    model = ec.NashKMeans(2).fit(PLAIN.cast({"g": pl.Int8}), by="g")
    for dtype in (pl.Int64, pl.Float64):
        assert model.predict(PLAIN.cast({"g": dtype})).equals(model.labels_)
    for other in (pl.col("g") + 0.5, pl.col("g") + 256, pl.lit(None)):
        assert model.predict(PLAIN.with_columns(g=other)).null_count() == 600
    with pytest.raises(TypeError, match="the key 'g' is String, but the model's is Int8"):
        model.predict(PLAIN.cast({"g": pl.String}))
    with pytest.raises(ValueError, match="no column 'g'"):
        PLAIN.drop("g").select(model.predict_expr())
    with pytest.raises(ValueError, match="no group 9"):
        model.group(9)


def test_pandas_and_lazy_frames_give_the_same_groups():
    expected = ec.NashKMeans(2).fit(PLAIN, by="g").labels_
    assert ec.NashKMeans(2).fit(PLAIN.lazy(), by=cs.integer()).labels_.equals(expected)
    for table in (PLAIN.to_pandas().set_index("g"), PLAIN.to_pandas().astype({"g": "category"})):
        model = ec.NashKMeans(2).fit(table, by="g")
        assert (
            model.labels_.tolist()
            == model.predict(table).tolist()
            == model.predict(PLAIN).to_list()
            == expected.to_list()
        )


def test_small_and_empty_groups_follow_the_expressions_rule(method):
    odd = pl.DataFrame(
        {"x": [1.0, 5, 5, None], "y": [1.0, 2, 2, None], "z": [0.0, 0, 0, None], "g": [7, 7, 7, 8]}
    )
    table = pl.concat([odd, PLAIN])
    model = method(3).fit(table, by="g")
    assert model.labels_[:4].to_list() == [1, 0, 0, None]
    assert model.labels_.equals(table.select(EXPRESSIONS[method](XYZ, 3).over("g")).to_series())
    assert model.groups_[-1].row(0) == (8, 0, None)
    assert "fewer than 3 clusters: 1. Groups with no row to fit, and so no labels: 1" in repr(model)
    distances, clusters = model.nearest(table, 3)
    assert clusters[0].tolist() == [1, 0, -1]
    np.testing.assert_array_equal(
        distances[4:5], model.group(PLAIN["g"][0]).nearest(PLAIN[0], 3)[0]
    )
    assert details(model, table)[:3].equals(details(model.group(7), odd[:3]))
    with pytest.raises(ValueError, match="g=8 had no row to fit"):
        model.group(8)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, {"z": float("inf")}, "the value in column 'z', row 17 is inf"),
        ({}, {"w": -1}, "the weight in row 17 is -1"),
        ({"max_share": 0.5}, {"w": 10_000}, "the size limits cannot be met: row 17 "),
    ],
)
def test_a_bad_values_error_names_its_group_and_its_row(options, change, message):
    table = RAW.select("kind", "z", "w", "g")
    [(column, value)] = change.items()
    table[17, column] = value
    with pytest.raises(ValueError, match=f"^in the group g={table['g'][17]}, {message}"):
        ec.NashKMeans(3, scale="standard", **options).fit(table, by="g", sample_weight="w")


def test_a_new_rows_error_names_its_group_and_a_level_that_only_others_saw_is_unseen():
    model = ec.NashKMeans(3, scale="standard").fit(RAW["kind", "z", "g"], by="g")
    with pytest.raises(
        ValueError, match=r"^in the group g=2, the value in column 'z', row 1 is inf"
    ):
        model.predict(
            pl.DataFrame({"kind": "k2", "z": [0, float("inf")], "g": [1, 2]}, strict=False)
        )
    assert model.predict(RAW.with_columns(g=9)).null_count() == 600
    with pytest.warns(ec.DataWarning, match="did not see: 'k5'"):
        model.predict(pl.DataFrame({"kind": "k5", "z": 1.0, "g": [0, 1]}))


def test_a_refit_starts_each_group_from_the_one_model(method):
    table = RAW.filter(pl.col("w") > 0)
    pooled = method(3, scale="auto").fit(table.drop("g"), **ROLES).rename({1: "middle"})
    model = pooled.refit(table, by="g")
    for key in range(4):
        rows = table.filter(g=key)
        alone = pooled.refit(rows)
        assert_as_alone(model, alone, table, key)
        same = pl.DataFrame(
            [alone.labels_, (alone.labels_ == pooled.predict(rows)).alias("agreement")]
        )
        expected = same.group_by("cluster").mean().sort("cluster")
        assert model.agreement_.filter(g=key).drop("g").equals(alone.agreement_)
        assert alone.agreement_.rows() == expected.rows()
    assert not hasattr(pooled, "agreement_")


def test_a_small_group_of_a_refit_keeps_the_numbers_of_the_nearest_clusters():
    pooled = ec.NashKMeans.from_centers(pl.DataFrame({"x": [0.0, 10, 20, 30]}))
    table = pl.DataFrame({"g": [*"aabbbbb"], "x": [31.0, 9, 1, 11, 19, 28, 30]})
    model = pooled.refit(table, by="g")
    assert model.labels_.to_list() == model.predict(table).to_list() == [3, 1, 0, 1, 2, 3, 3]
    assert model.agreement_.rows()[:2] == [("a", 1, 1.0), ("a", 3, 1.0)]
    assert details(model, table).struct.field("runner_up")[:2].to_list() == [1, 3]
    assert model.rename({3: "top"}).group("a").labels_.to_list() == ["top", "1"]
    later = model.refit(pl.DataFrame({"g": [*"aaaacccc"], "x": [30.0, 20, 10, 0] * 2}))
    assert later.labels_.to_list() == ["top", "2", "1", "0"] * 2


def test_a_refit_of_groups_keeps_each_ones_model_and_fits_a_new_key_afresh():
    table = RAW.select("kind", "x", "g")
    old = ec.NashKMeans(3, scale="auto").fit(table.filter(pl.col("g") < 3), by="g")
    later = table.filter(pl.col("g") > 0).with_columns(pl.col("x") * 1.2)
    model = old.refit(later)
    assert_as_alone(model, old.group(2).refit(later.filter(g=2)), later, 2)
    assert_as_alone(
        model, ec.NashKMeans(3, scale="auto").fit(later.filter(g=3).drop("g")), later, 3
    )
    assert model.agreement_["agreement"].is_null().to_list() == [False] * 6 + [True] * 3


def test_a_start_applies_to_each_group():
    table = RAW.select("kind", "x", "g").with_columns(kind=pl.Series([*"abc"] * 200))
    for init in (pl.DataFrame({"kind": [*"ab"], "x": [9.0, 0]}), np.arange(600) % 2):
        model = ec.NashKMeans(2, scale="auto", init=init).fit(table, by="g")
        own = init if isinstance(init, pl.DataFrame) else init[table["g"].to_numpy() == 1]
        assert_as_alone(
            model,
            ec.NashKMeans(2, scale="auto", init=own).fit(table.filter(g=1).drop("g")),
            table,
            1,
        )


def test_row_prototypes_of_an_expression_carry_the_id():
    expression = ec.k_medoids(cs.by_name("x", "name"), 2, id="name", output="prototypes")
    found = RAW.lazy().group_by("g").agg(expression).sort("g")
    assert found.collect_schema() == found.collect().schema
    expected = (
        ec.KMedoids(2).fit(RAW["g", "name", "x"], by="g", id="name").prototypes_.drop("row_index")
    )
    assert (
        found.collect()
        .explode("prototypes", empty_as_null=False)
        .unnest("prototypes")
        .drop("row_index")
        .equals(expected)
    )


def test_a_total_row_in_one_group_is_noticed():
    table = PLAIN.vstack(PLAIN.filter(g=2).sum().with_columns(g=pl.lit(2, pl.Int64)))
    with pytest.warns(ec.DataWarning, match="one row is the sum"):
        ec.NashKMeans(2).fit(table, by="g")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.transform(PLAIN), r"use model.group\(key\)"),
        (lambda model: model.cluster_centers_, r"use model.group\(key\)"),
        (lambda model: model.describe(PLAIN), r"use model.group\(key\)"),
        (lambda model: model.to_sql(), r"use model.group\(key\)"),
        (lambda model: ec.plot.profile(model), r"use model.group\(key\)"),
        (lambda model: model.rename({0: "a"}), "something else in each group"),
        (lambda model: model.refit(PLAIN, by="x"), "has groups by 'g'"),
        (lambda model: model.fit(PLAIN, by="g", memory_limit="1GB"), "fitted in memory"),
        (lambda model: model.fit(PLAIN, by="h"), "no column 'h'"),
        (lambda model: model.fit(PLAIN, by=pl.col("g") % 2), "names or selectors"),
        (lambda model: model.fit(normal(), by="g"), "an array lacks"),
        (lambda model: model.predict(normal(9, 3)), "an array lacks"),
        (lambda model: model.fit(PLAIN["g"], by="g"), "no feature columns"),
        (lambda model: model.fit(PLAIN.clear(), by="g"), "0 rows"),
        (lambda model: model.fit(PLAIN, by="g", sample_weight=0), "no group has a row"),
        (lambda model: model.fit(PLAIN).groups_, "has no groups"),
    ],
)
def test_what_groups_cannot_do_is_refused_with_the_way_out(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(ec.NashKMeans(2).fit(PLAIN, by="g"))
