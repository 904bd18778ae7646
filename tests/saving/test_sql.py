"""`to_sql` gives `predict`'s labels, on three real databases."""

import functools
import io
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import equiclust as ec
import numpy as np
import polars as pl
import pytest
from customers import HOSTILE, customers
from databases import on_duckdb, on_postgres, on_sqlite, postgres_server
from oracles import SCALES, frame, normal

pytestmark = pytest.mark.filterwarnings("ignore:.*levels that the fit did not see")
TABLE, NEW = customers(600), customers(600, seed=1)


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as connection:
        yield connection


@pytest.fixture(params=["duckdb", "sqlite", pytest.param("postgres", marks=pytest.mark.programs)])
def dialect(request):
    return request.param


@pytest.fixture
def run(dialect, request):
    found = {"duckdb": on_duckdb, "sqlite": on_sqlite}.get(dialect)
    return found or functools.partial(on_postgres, request.getfixturevalue("postgres"))


@pytest.fixture
def assert_agrees(dialect, run):
    def check(model, table, *storage):
        expected = table.select(model.predict_expr()).to_series()
        assert expected.n_unique() > 1
        assert run(model.to_sql(dialect), table, *storage) == expected.to_list()

    return check


@pytest.mark.parametrize("missing", ["partial", "skip"])
@pytest.mark.parametrize("limits", [{}, {"min_share": 0.19}], ids=["free", "priced"])
def test_a_raw_table_with_names(limits, missing, assert_agrees):
    model = ec.NashKMeans(5, scale="auto", missing=missing, feature_weights={"shop": 3}, **limits)
    model.fit(TABLE, id="customer").rename({0: HOSTILE, 1: "größte"})
    odd = NEW[:200].with_columns(pl.col("spend") * -1e6, shop=pl.lit("unseen"), visits=10**12)
    assert_agrees(model, pl.concat([TABLE, NEW, odd, NEW.clear(1)], how="vertical_relaxed"))


@pytest.mark.parametrize("scale", SCALES)
def test_every_method_and_scale_with_gaps_and_refused_values(by_distance, scale, assert_agrees):
    X = np.exp(normal(400, 4))
    model = by_distance(6, scale=scale).fit(frame(X[:200]))
    X[np.arange(300, 400), np.arange(100) % 4] = np.nan
    X[390:, 0] = [np.inf, -np.inf, -3, -1, 0, 1e9, 1e-30, np.nan, np.nan, np.nan]
    X[399] = np.nan
    assert_agrees(model, frame(X))
    assert_agrees(model, frame(X).fill_nan(None))


def test_prices_on_the_sphere(assert_agrees):
    table = frame(normal(500, 3) + 1)
    assert_agrees(ec.NashKMeans(4, scale="unit", min_share=0.25).fit(table), table)


def test_codes_zones_constants_and_names_like_our_own(assert_agrees):
    table = TABLE.select(
        pl.col("joined").dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York"),
        ec_x0="visits",
        EC_label=pl.col("score").round(0) / 10,
        ec_c1=pl.col("visits").cast(pl.Float64) / 2,
        flag="member",
        rate=pl.Series([0.3, 0.1 + 0.2] * 300),
    )
    scale = dict.fromkeys(["ec_x0", "EC_label", "ec_c1", "flag"], "category") | {"rate": "standard"}
    assert_agrees(ec.KMedoids(4, scale=scale).fit(table), table)


def test_durations_and_arrays(dialect, assert_agrees):
    durations = TABLE.select(wait=pl.col("joined") - pl.col("joined").min())
    arrays = pl.DataFrame({"vector": normal(100, 3)})
    for table, cause in [(durations, "no durations"), (arrays, "no arrays")]:
        model = ec.NashKMeans(3, scale="auto").fit(table)
        if dialect == "sqlite":
            with pytest.raises(ValueError, match=cause):
                model.to_sql(dialect)
        else:
            assert_agrees(model, table)


def test_a_wide_model_and_many_clusters(assert_agrees):
    for rows, width, k in [(6, 1000, 2), (700, 2, 600)]:
        table = pl.DataFrame(normal(rows, width))
        assert_agrees(ec.NashKMeans(k, scale="standard").fit(table), table)


def test_a_model_from_a_file_gives_the_same_sql(tmp_path):
    model = ec.NashKMeans(4, scale="auto", max_share=0.26).fit(TABLE, id="customer")
    model.save(tmp_path / "model")
    assert ec.load(tmp_path / "model").to_sql("postgres") == model.to_sql("postgres")


def test_a_column_that_sqlite_lacks_is_an_error():
    model = ec.NashKMeans(2).fit(frame(normal()))
    with pytest.raises(Exception, match="no such column: y"):
        on_sqlite(model.to_sql("sqlite"), frame(normal()).drop("y"))


@pytest.mark.parametrize(
    ("model", "table", "dialect", "cause"),
    [
        (ec.Archetypes(3), normal(), "duckdb", "cannot express Archetypes"),
        (ec.NashKMeans(2), normal(5, 1501), "duckdb", "too large"),
        (ec.NashKMeans(2), normal(), "oracle", "dialect must be one of"),
        (
            ec.NashKMeans(2),
            pl.DataFrame({"a": [0, 1], "A": [2, 3]}),
            "duckdb",
            "differ only in case",
        ),
        (ec.NashKMeans(2), pl.DataFrame({"a\0": [0, 1]}), "postgres", "NUL"),
    ],
)
def test_what_sql_cannot_say_is_refused(model, table, dialect, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(table).to_sql(dialect)


def test_ties_go_the_same_way_whatever_the_names_and_blanks_are_missing(assert_agrees):
    table = TABLE.select("member", shop=pl.col("shop").replace({"s2": "\t", "s3": "\xa0n/a "}))
    model = ec.KMedoids(4, scale="auto", missing="skip").fit(table)
    assert_agrees(model.rename(dict(enumerate("DCBA"))), table)


def test_pooled_levels_are_not_named_and_new_ones_join_them(dialect, assert_agrees):
    table = pl.DataFrame({"mail": ["none"] * 60 + [f"{number}@old.org" for number in range(40)]})
    model = ec.NashKMeans(2, scale={"mail": "category"}).fit(table)
    assert "@" not in model.to_sql(dialect)
    assert_agrees(model, table.vstack(pl.DataFrame({"mail": ["a@new.org", "N/A", None]})))


@pytest.mark.parametrize(
    ("values", "fitted", "stored"),
    [
        ([10, 20, 30], pl.Int64, pl.Float64),
        ([10, 20, 30], pl.Float64, pl.Int64),
        ([2**62, 2**62 + 1, 3], pl.Int64, pl.Int64),
        ([0, 1, 1], pl.Boolean, pl.Int64),
        ([0.1, 1.8, np.inf], pl.Float64, pl.Float64),
        ([0.1, 1.8, 1e-7], pl.Float64, pl.Float32),
        ([0.1, 1.8, -np.inf], pl.Float32, pl.Float64),
        ([0.1, 1.8, 0.0], pl.Float16, pl.Float64),
        ([Decimal("0.10"), Decimal("1.80"), Decimal(3)], pl.Decimal(9, 2), pl.Float64),
    ],
    ids=str,
)
def test_levels_match_by_value(values, fitted, stored, assert_agrees):
    table = pl.DataFrame({"code": [*values * 5, None]})
    model = ec.NashKMeans(len(set(values)), scale={"code": "category"}).fit(table.cast(fitted))
    assert_agrees(model, table.cast(stored))


@pytest.mark.parametrize("scale", ["unit", "share"])
@pytest.mark.parametrize("limits", [{}, {"min_share": 0.19}], ids=["free", "priced"])
def test_rows_of_zeros_go_where_predict_puts_them(scale, limits, assert_agrees):
    for seed in range(3):
        X = np.random.default_rng(seed).random((200, 3))
        model = ec.NashKMeans(5, scale=scale, **limits).fit(frame(X))
        X[:3] = [[0, 0, 0], [0, np.nan, 0], [np.nan, 2, np.nan]]
        assert_agrees(model, frame(X))


@pytest.mark.parametrize("method", [ec.KMedoids, ec.KMaxoids])
def test_ties_among_ratings_flags_and_levels(method, assert_agrees):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {name: rng.integers(1, 5, 400) for name in "abc"}
        | {"flag": rng.random(400) < 0.4, "plan": rng.choice(list("xyz"), 400)}
    )
    for scale in ("auto", "robust"):
        assert_agrees(method(9, scale=scale).fit(table), table)


@pytest.mark.parametrize("scale", SCALES)
def test_no_value_is_too_small_or_too_large(scale, assert_agrees):
    rng = np.random.default_rng(0)
    X = np.exp(-rng.exponential(150, (200, 3)))
    X[np.arange(200), rng.integers(0, 3, 200)] = rng.uniform(0.5, 1, 200)
    model = ec.KMedoids(4, scale=scale).fit(frame(X))
    for row, value in enumerate([5e-324, 1e-170, 1e20, 1e100, 1e299, sys.float_info.max]):
        X[4 * row : 4 * row + 4] = [
            [value, 0, 0],
            [0.5, value, 1],
            [-value, 0, value],
            [0, 0, value],
        ]
    assert_agrees(model, frame(X))


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.parametrize("scale", SCALES)
def test_a_whole_table_may_be_tiny_or_huge(scale, size, assert_agrees):
    table = frame(np.exp(normal(100, 3)) * size)
    assert_agrees(ec.NashKMeans(4, scale=scale).fit(table), table)


def test_a_fit_may_have_seen_the_largest_doubles(assert_agrees):
    largest = [1.7e308, -1.7e308]
    table = pl.DataFrame({"x": [*normal(98, 1).ravel(), *largest], "y": [1.7e308, 0.0] * 50})
    model = ec.NashKMeans(4, scale="auto").fit(table)
    assert_agrees(model, table.vstack(pl.DataFrame({"x": largest, "y": largest})))


@pytest.mark.filterwarnings("ignore:.*differ only in case")
def test_a_collation_that_ignores_case_merges_no_levels(dialect, assert_agrees):
    table = pl.DataFrame({"grade": ["a"] * 5 + ["A"] * 4 + ["b"] * 3})
    storage = {
        "duckdb": "SET default_collation = 'nocase'",
        "sqlite": "TEXT COLLATE NOCASE",
        "postgres": "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', "
        "deterministic = false); ALTER TABLE t ALTER grade TYPE text COLLATE loose",
    }
    assert_agrees(ec.NashKMeans(3, scale="auto").fit(table), table, storage[dialect])


@pytest.mark.parametrize("dialect", ["sqlite"])
@pytest.mark.parametrize("declared", ["TEXT", "NUMERIC"])
@pytest.mark.parametrize("name", ["member", "code", "spend", "utc", "india", "hour", "brief"])
def test_sqlite_reads_a_csv_that_polars_wrote(name, declared, dialect):
    utc = pl.col("joined").dt.replace_time_zone("UTC")
    table = TABLE.with_columns(
        pl.col("spend").fill_null(np.nan),
        code=pl.col("visits") % 3,
        utc=utc,
        india=utc.dt.convert_time_zone("Asia/Kolkata"),
        brief=pl.datetime(2024, 1, 1) + pl.duration(microseconds=pl.int_range(pl.len()) ** 2 % 997),
    ).select(name)
    model = ec.NashKMeans(2, scale={name: "category" if name == "code" else "auto"}).fit(table)
    text = pl.read_csv(io.StringIO(table.with_row_index().write_csv()), infer_schema=False)
    assert on_sqlite(model.to_sql(dialect), text.fill_null(""), declared) == model.labels_.to_list()


@pytest.mark.parametrize(
    "dialect", ["duckdb", pytest.param("postgres", marks=pytest.mark.programs)]
)
def test_arrays_of_flags_and_of_another_length(assert_agrees):
    table = pl.DataFrame({"flags": (normal(100, 4) > 0).tolist()})
    odd = pl.DataFrame({"flags": [None, [True], [True] * 5, [True, None, False, True]]})
    assert_agrees(ec.NashKMeans(3).fit(table), table.vstack(odd))


def test_duckdb_needs_no_memory_for_each_row():
    table = frame(normal(300_000, 4))
    model = ec.NashKMeans(3).fit(table[:1000])
    limits = "SET threads = 1; SET memory_limit = '30MB'; SET temp_directory = ''"
    sql = f"SELECT sum({model.to_sql()}) FROM t"
    with duckdb.connect() as connection:
        connection.execute(limits).register("t", table.to_arrow())
        assert connection.execute(sql).fetchall() == [(model.predict(table).sum(),)]


@pytest.mark.programs
def test_a_wide_model_does_not_start_the_compiler_of_postgres(postgres):
    table = pl.DataFrame(normal(20, 400))
    sql = ec.NashKMeans(10, scale="auto").fit(table).to_sql("postgres")
    columns = ", ".join(f"random() AS {name}" for name in table.columns)
    with postgres.transaction(force_rollback=True):
        postgres.execute(f"CREATE TABLE t AS SELECT {columns} FROM generate_series(1, 3000)")
        [[[plan]]] = postgres.execute(f"EXPLAIN (FORMAT JSON) SELECT {sql} FROM t")
        [[bar]] = postgres.execute("SHOW jit_above_cost")
    assert plan["Plan"]["Total Cost"] < float(bar)


def assert_rules_count_their_rows(postgres, model, table, setup):
    rules = model.rules(table)
    assert len(rules) > 1
    for sql, rows in rules["sql", "rows"].rows():
        assert sum(on_postgres(postgres, f"COALESCE({sql}, FALSE)", table, setup)) == rows


@pytest.mark.programs
@pytest.mark.parametrize(
    ("levels", "setup"),
    [
        (["ab   ", "abc  ", "abcde"], "ALTER TABLE t ALTER code TYPE char(5)"),
        (["ab", "abc", "abcde"], "ALTER TABLE t ALTER code TYPE char(5)"),
        (["a\\", "\\' OR TRUE --", "\\t"], "SET standard_conforming_strings = off"),
    ],
    ids=["padded", "trimmed", "backslashes"],
)
def test_text_stays_text_on_postgres(levels, setup, postgres):
    table = pl.DataFrame({"code": [*levels * 5, None]})
    model = ec.NashKMeans(3, scale="auto").fit(table)
    assert on_postgres(postgres, model.to_sql("postgres"), table, setup) == model.labels_.to_list()
    assert_rules_count_their_rows(postgres, model, table, setup)


@pytest.mark.programs
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
@pytest.mark.parametrize("stored", ["real", "double precision"])
def test_rules_hold_for_floats_of_either_width(dtype, stored, postgres):
    table = pl.DataFrame({"x": np.random.default_rng(0).integers(-20, 20, 400) / 10}).cast(dtype)
    setup = f"ALTER TABLE t ALTER x TYPE {stored} USING round(x::numeric, 1)"
    assert_rules_count_their_rows(postgres, ec.NashKMeans(12).fit(table), table, setup)


def test_the_expression_can_filter_and_group(dialect, run):
    table = frame(normal())
    model = ec.NashKMeans(3).fit(table).rename({0: "first"})
    sql = model.to_sql(dialect)
    counts = f"SELECT {sql} AS segment, count(*) AS n FROM t WHERE {sql} = 'first' GROUP BY 1"
    found = run(f"(SELECT sum(n) FROM ({counts}) AS counts)", table)
    assert found[0] == (model.labels_ == "first").sum()


def test_a_file_that_lists_its_rare_levels_pools_no_others(assert_agrees):
    model = ec.load(Path(__file__).parent / "models/v2-levels/listed-rare.equiclust")
    shops = pl.DataFrame({"shop": ["r3", "new", None]})
    assert_agrees(
        model, shops.join(pl.DataFrame({"x": [None, *np.arange(-3, 3, 0.1)]}), how="cross")
    )
