"""`to_sql` gives `predict`'s labels, on three real databases."""

import functools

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
def assert_agrees(dialect, request):
    run = {"duckdb": on_duckdb, "sqlite": on_sqlite}.get(dialect)
    run = run or functools.partial(on_postgres, request.getfixturevalue("postgres"))

    def check(model, table):
        expected = table.select(model.predict_expr()).to_series()
        assert expected.n_unique() > 1
        assert run(model.to_sql(dialect), table) == expected.to_list()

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
