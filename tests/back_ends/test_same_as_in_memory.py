"""Fits from disk and on Dask give what a fit in memory gives."""

from decimal import Decimal

import dask.dataframe as dd
import equiclust as ec
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from large_tables import MESSY, PLAIN, ROW, X, assert_same, partitions
from oracles import assert_equilibrium

SMALL = X[:3000]


@pytest.mark.parametrize("scale", [None, "robust", "log"])
def test_memory_disk_and_dask_agree(method, scale, client):
    table, options, arguments = PLAIN, {"tol": 1e-4} if method is ec.FuzzyCMeans else {}, {}
    if scale:
        table, arguments = MESSY, {"id": "name", "sample_weight": pl.col("w")}
        options |= {"scale": scale, "missing": "partial"}
    if method is ec.KMaxoids and scale:
        options["trim"], arguments["eligible"] = 0.01, pl.col("z") > 0.5
        if not hasattr(pl.col("z").meta, "is_row_separable"):
            table = table.with_columns(mask=arguments["eligible"])
            arguments["eligible"] = "mask"
    expected = method(5, **options).fit(table, **arguments)
    on_disk = method(5, **options).fit(table.lazy(), memory_limit="2MB", **arguments)
    on_dask = method(5, **options).fit(partitions(table), client=client, **arguments)
    for model in (on_disk, on_dask):
        assert_same(model, expected)
        assert table.select(model.predict_expr()).to_series().equals(expected.labels_)


@pytest.mark.parametrize("row_method", [ec.KMaxoids, ec.KMedoids])
def test_a_prototype_is_its_row_in_its_own_types(in_pieces, row_method):
    table = pl.DataFrame({"x": SMALL[:, 0], "pair": SMALL[:, 1:3].astype(np.float32)})
    table = table.with_columns(
        count=ROW,
        # Only the later batches and partitions hold integers that Float64 would round.
        large=pl.when(ROW > 2500).then(ROW * 2 + (2**53 + 1)).otherwise(ROW),
        unsigned=ROW.cast(pl.UInt64) + pl.lit(2**63 + 1, pl.UInt64),
        flag=ROW % 2 == 0,
        small=pl.when(ROW % 50 > 0).then(ROW % 100).cast(pl.Int8),
        price=pl.Series([Decimal(row) / 100 + 10**17 for row in range(3000)]),
        counts=pl.concat_list(ROW % 3, -ROW * 2 - (2**53 + 1)),
        flags=pl.concat_list(ROW % 3 == 0, ROW % 5 == 0).list.to_array(2),
        record=pl.struct(a=pl.col("x").cast(pl.Float32), b=ROW * 2 + (2**60 + 1)),
        name=pl.Series([f"p{row}" for row in range(3000)]),
    )
    table = table.cast({"name": pl.Enum(table["name"])})
    roles = {"features": table.drop("name").columns, "id": "name"}
    expected = row_method(6, scale="standard").fit(table, **roles)
    model = in_pieces(row_method(6, scale="standard").fit, table, **roles)
    assert_same(model, expected)
    chosen = model.prototypes_
    rows = table.unnest("record")[chosen["count"]]
    assert chosen.select(rows.columns).schema == rows.schema
    assert chosen.select(rows.columns).equals(rows)
    assert chosen["large"].min() < 2**53 < chosen["large"].max()


@pytest.mark.parametrize("kind", ["columns", "array", "list"])
@pytest.mark.filterwarnings("ignore:.*by position:equiclust.DataWarning")
def test_a_model_of_an_array_is_refitted_by_position(in_pieces, kind):
    counts = (SMALL * 100).astype(np.int32)
    table = (
        pl.DataFrame(counts, list("abcde")) if kind == "columns" else pl.DataFrame({"v": counts})
    )
    table = table.cast(pl.List(pl.Int32)) if kind == "list" else table
    old = ec.KMedoids(3).fit(counts[:100])
    assert_same(in_pieces(old.refit, table), old.refit(table))
    with pytest.raises(ValueError, match="expecting 4 features"):
        in_pieces(ec.KMedoids(3).fit(counts[:100, :4]).refit, table)


@pytest.mark.parametrize("name", ["^a.*$", "*"])
def test_a_name_is_never_a_pattern(in_pieces, method, name):
    table = pl.DataFrame({name: SMALL[:, 0], "x": SMALL[:, 1]})
    model = in_pieces(method(3).fit, table)
    assert list(model.feature_names_in_) == [name, "x"]
    assert model.inertia_ == method(3).fit(SMALL[:, :2]).inertia_


@pytest.mark.parametrize("dtype", [pl.List(pl.Int64), pl.Array(pl.Int64, 2)])
def test_nor_is_that_of_a_list_or_an_array(in_pieces, dtype):
    pairs = pl.Series("v", [None, *(SMALL[:500, :2] * 100).astype(int).tolist()], dtype)
    model = in_pieces(ec.KMedoids(3).fit, pairs.alias("^v.*$").to_frame())
    assert model.prototypes_.rows() == ec.KMedoids(3).fit(pairs).prototypes_.rows()


def test_nor_is_the_name_of_a_field_an_id_a_weight_or_a_mask(in_pieces):
    plain = pl.DataFrame({"a": SMALL[:, 0], "b": SMALL[:, 1]}).with_columns(
        i=ROW, w=ROW % 4, e=ROW % 3 == 0
    )
    expected = ec.KMaxoids(3).fit(plain, id="i", sample_weight="w", eligible="e")
    a, b, i, w, e = (series.alias(f"^{series.name}.*$") for series in plain)
    table = pl.DataFrame([pl.DataFrame([a, b]).to_struct("both"), i, w, e])
    model = in_pieces(ec.KMaxoids(3).fit, table, id=i.name, sample_weight=w.name, eligible=e.name)
    assert model.prototypes_.rows() == expected.prototypes_.rows()


def test_a_selector_goes_by_the_whole_table(in_pieces):
    model = in_pieces(ec.NashKMeans(3).fit, PLAIN[:3000], features=cs.by_index(1, 2))
    assert list(model.feature_names_in_) == PLAIN.columns[1:3]


def test_lists_may_be_null_throughout_the_first_pieces(in_pieces):
    values, nulls = SMALL[:300].tolist(), [None] * 300
    # No piece shows both widths until the last rows.
    table = pl.DataFrame({"u": nulls * 2 + values * 2, "v": nulls + values + nulls + values})
    table = table.with_columns(name=ROW)
    expected = ec.KMedoids(3).fit(table, id="name")
    assert_same(in_pieces(ec.KMedoids(3).fit, table, id="name"), expected)


def test_a_list_that_is_null_in_every_row_is_named(in_pieces):
    table = pl.DataFrame({"x": SMALL[:99, 0], "v": pl.Series([None] * 99, dtype=pl.List(pl.Int8))})
    with pytest.raises(ValueError, match="'v' is null or NaN in every row"):
        in_pieces(ec.KMedoids(3, init=SMALL[:3]).fit, table)


def test_lists_of_two_lengths_are_refused_beside_one_of_unknown_length(in_pieces):
    table = pl.DataFrame({"u": [[1.0]] * 70 + [[1.0, 2.0]] * 30, "v": [None] * 99 + [[1.0]]})
    with pytest.raises(ValueError, match=r"column 'u' has .* every row needs the same length"):
        in_pieces(ec.NashKMeans(1).fit, table)


@pytest.mark.parametrize("dtype", [pl.Array(pl.Float64, 5), pl.List(pl.Float64)])
def test_a_partition_of_untyped_nulls_takes_the_type_of_the_others(client, dtype):
    table = pl.DataFrame({"v": SMALL}).cast(dtype).with_columns(name=ROW)
    nulls = pl.DataFrame({"v": [None] * 5, "name": [None] * 5})
    expected = ec.KMedoids(3).fit(pl.concat([nulls.cast(table.schema), table]), id="name")
    assert_same(ec.KMedoids(3).fit([nulls, table], id="name", client=client), expected)


def test_a_dask_dataframe_ends_in_an_equilibrium(client):
    model = ec.NashKMeans(6).fit(dd.from_pandas(PLAIN.to_pandas(), npartitions=3), client=client)
    assert_same(model, ec.NashKMeans(6).fit(PLAIN))
    assert_equilibrium(X, model.predict(PLAIN).to_numpy(), 6)


def test_starts_refits_and_columns_in_another_order(client):
    source, old = [PLAIN[:9000].lazy(), PLAIN[9000:, ::-1].lazy()], ec.KMedoids(3).fit(PLAIN[:500])
    assert_same(old.refit(source, client=client), old.refit(PLAIN))
    assert_same(
        ec.KMedoids(3, init=X[:3]).fit(source, client=client), ec.KMedoids(3, init=X[:3]).fit(PLAIN)
    )


@pytest.mark.parametrize(
    "odd",
    [PLAIN.drop("z"), PLAIN.cast({"z": pl.Int64}), PLAIN.cast({"z": pl.String})],
    ids=["absent", "integer", "text"],
)
def test_a_partition_with_another_schema_names_the_column(client, odd):
    with pytest.raises((ValueError, TypeError), match="column 'z'"):
        ec.NashKMeans(3).fit([PLAIN.lazy(), odd.lazy()], client=client)


def test_a_bad_value_on_a_worker_is_named_by_its_row_in_the_whole(client):
    table = PLAIN.with_columns(pl.when(ROW == 25_000).then(np.inf).otherwise("y").alias("y"))
    with pytest.raises(ValueError, match="column 'y', row 25000"):
        ec.NashKMeans(3).fit(partitions(table), client=client)


@pytest.mark.parametrize("algorithm", ["s-ibrc", "fs-ibrc"])
def test_ordered_sweeps_are_refused_on_dask(client, algorithm):
    with pytest.raises(ValueError, match='algorithm="auto"'):
        ec.NashKMeans(3, algorithm=algorithm).fit(partitions(PLAIN), client=client)


def test_a_mask_that_depends_on_other_rows_is_refused_on_dask(client):
    eligible = pl.col("x") > pl.col("x").median()
    with pytest.raises(ValueError, match="its own rows alone"):
        ec.KMaxoids(3).fit(partitions(PLAIN), client=client, eligible=eligible)
