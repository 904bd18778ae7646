"""Rows and per-row values as other libraries hand them over."""

import pickle

import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest
from distributed import Client
from equiclust._data import foreign
from oracles import frame, normal

X = normal(60)
TABLE = frame(X)
WEIGHTS = np.arange(1.0, 61)


@pytest.mark.parametrize(
    "call",
    [
        lambda model, query: model.fit(query),
        lambda model, query: model.fit_predict(query),
        lambda model, query: model.fit_transform(query),
        lambda model, query: model.fit_transform(query, memory_limit="1GB"),
        lambda model, query: model.refit(query),
        lambda model, query: model.predict(query),
        lambda model, query: model.score(query, sample_weight=pl.col("x").abs()),
        lambda model, query: model.mixture(query),
        lambda model, query: model.exemplars(query),
        lambda model, query: ec.choose_k(model, query, [2, 3]),
        lambda model, query: ec.plot.scatter(model, query),
    ],
)
def test_a_query_runs_once(call):
    runs = []
    query = TABLE.lazy().map_batches(lambda rows: runs.append(1) or rows)
    call(ec.KMaxoids(3).fit(TABLE), query)
    assert runs == [1]


def test_fit_transform_takes_a_stream_that_can_be_read_only_once():
    distances = ec.NashKMeans(3).fit_transform(TABLE.to_arrow().to_reader(max_chunksize=25))
    assert np.array_equal(distances, ec.NashKMeans(3).fit_transform(TABLE))


def test_fit_transform_agrees_with_the_labels_of_a_query_that_shuffles(by_distance):
    query = TABLE.lazy().with_row_index().sort(pl.col("index").shuffle())
    model = by_distance(3)
    distances = model.fit_transform(query, features=cs.float(), sample_weight=pl.col("index") + 1)
    assert distances.to_numpy().argmin(axis=1).tolist() == model.labels_.to_list()


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow]
)
@pytest.mark.parametrize(
    ("options", "features"),
    [
        ({"features": pl.nth(1, 2)}, ["x", "y"]),
        ({"features": cs.numeric() - cs.by_name("w")}, ["x", "y"]),
        ({"features": "y", "sample_weight": pl.nth(0)}, ["y"]),
        ({"features": "y", "sample_weight": pl.sum_horizontal(cs.starts_with("w"))}, ["y"]),
    ],
)
def test_a_selector_sees_the_columns_that_are_not_read(convert, options, features):
    table = TABLE.select(pl.Series("w", WEIGHTS), "x", "y")
    model = ec.NashKMeans(3)
    distances = model.fit_transform(convert(table), **options)
    assert model.feature_names_in_.tolist() == features
    assert np.array_equal(distances, ec.NashKMeans(3).fit(table, **options).transform(table))
    assert np.array_equal(ec.NashKMeans(3).fit(convert(table), **options).labels_, model.labels_)


def test_a_columns_own_name_is_not_read_as_a_pattern():
    table = pl.DataFrame({"^x.*$": X[:, 0], "xy": X[:, 1], "^id$": range(60), "^w$": WEIGHTS})
    roles = {"id": "^id$", "sample_weight": "^w$"}
    model = ec.KMedoids(3).fit(table, **roles)
    assert model.inertia_ == ec.KMedoids(3).fit(X, sample_weight=WEIGHTS).inertia_
    assert ec.KMedoids(3).fit(table.lazy(), **roles).prototypes_.equals(model.prototypes_)
    assert model.fit(table, features="^x.*$", **roles).feature_names_in_.tolist() == ["^x.*$"]


@pytest.mark.parametrize("dtype", [pl.List(pl.Int64), pl.Array(pl.Int64, 2)])
def test_a_vector_column_may_be_named_like_a_pattern(dtype):
    table = pl.Series("^v$", [[0, 0], [0, 1], None, [9, 9]], dtype).to_frame()
    model = ec.KMedoids(2).fit(table.lazy())
    assert model.labels_.to_list() == [0, 0, None, 1]
    assert table.select(model.predict_expr()).to_series().equals(model.labels_)


def test_a_masked_value_is_missing(method):
    masked = np.ma.masked_greater(np.where(WEIGHTS == 5, 1e20, WEIGHTS), 100)
    with pytest.raises(ValueError, match="weight in row 4"):
        method(3).fit(X, sample_weight=masked)
    with pytest.raises(ValueError, match="weight in row 4"):
        method(3).fit(X).score(X, sample_weight=masked)
    with pytest.raises(ValueError, match="init has a missing"):
        method(2, init=np.ma.masked_equal([[0, 1], [2, -99]], -99)).fit(X)
    rows = np.ma.masked_equal([[0], [1], [-99], [8], [9]], -99)
    assert method(2).fit(rows).labels_.tolist() == [0, 0, -1, 1, 1]


def test_a_masked_row_is_not_eligible():
    eligible = np.ma.array(np.ones(60, bool), mask=np.arange(60) >= 3)
    assert set(ec.KMaxoids(3).fit(X, eligible=eligible).prototype_indices_) == {0, 1, 2}


@pytest.mark.parametrize("name", [None, "customer"])
@pytest.mark.parametrize("features", [None, cs.numeric()], ids=["default", "selector"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.filterwarnings("ignore:.*by position:equiclust.DataWarning")
def test_an_index_is_no_feature(name, features, stream):
    filtered = TABLE.to_pandas().rename_axis(name).query("x > 0")
    table = pa.Table.from_pandas(filtered)
    model = ec.KMedoids(3).fit(table.to_reader() if stream else table, features=features)
    assert model.feature_names_in_.tolist() == ["x", "y"]
    assert ec.KMedoids(3).fit(filtered.to_numpy()).predict(table).equals(model.labels_)


def test_an_index_can_be_named():
    filtered = TABLE.to_pandas().rename_axis("customer").query("x > 0")
    table = pa.Table.from_pandas(filtered)
    prototypes = ec.KMedoids(3).fit(table, id="customer").prototypes_
    assert prototypes["customer"].to_list() == list(filtered.index[prototypes["row_index"]])
    assert ec.KMedoids(3).fit(table, features=["customer", "x"]).n_features_in_ == 2


ODD_PANDAS = TABLE.to_pandas().assign(
    zoned=pd.date_range("2024-01-01", periods=60, tz="+05:30"), complex=1j, huge=[2**70] * 60
)
ODD_ARROW = pa.table(
    TABLE.to_dict(as_series=False)
    | {"zoned": pa.array(range(60), pa.timestamp("s", "+05:30"))}
    | {"huge": pa.array([10**50] * 60, pa.decimal256(60))}
)
odd_tables = pytest.mark.parametrize("table", [ODD_PANDAS, ODD_ARROW], ids=["pandas", "arrow"])


@odd_tables
@pytest.mark.parametrize("features", [["x", "y"], cs.float()], ids=["names", "selector"])
def test_columns_that_are_not_used_are_not_converted(table, features, monkeypatch):
    converted, to_series = set(), foreign.to_series

    def spy(name, column):
        if len(column):
            converted.add(name)
        return to_series(name, column)

    monkeypatch.setattr(foreign, "to_series", spy)
    model, expected = ec.NashKMeans(3), ec.NashKMeans(3).fit(TABLE)
    assert np.array_equal(model.fit_transform(table, features=features), expected.transform(TABLE))
    assert np.array_equal(model.predict(table), expected.labels_)
    # A selector has to look at Python objects to learn their type.
    looked_at = {"huge"} if table is ODD_PANDAS and cs.is_selector(features) else set()
    assert converted == {"x", "y"} | looked_at


@odd_tables
def test_a_column_without_a_polars_type_is_refused_as_a_feature_but_returned(table):
    with pytest.raises(TypeError, match="column 'huge' is Object"):
        ec.NashKMeans(3).fit(table, features=["x", "huge"])
    assert "zoned" in ec.NashKMeans(3).fit(TABLE).exemplars(table).columns


def test_a_repeated_name_matters_only_if_it_is_used():
    table = pd.DataFrame(normal(60, 3), columns=["x", "y", "y"])
    assert ec.NashKMeans(3).fit(table, features="x").n_features_in_ == 1
    with pytest.raises(ValueError, match="2 columns are named 'y'"):
        ec.NashKMeans(3).fit(table)


def sent(value):
    """A copy whose arrays are read-only and start at odd addresses, as Dask may deliver them."""
    buffers = []
    stream = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    assert buffers
    shifted = [memoryview(b"\0" + bytes(buffer.raw()))[1:] for buffer in buffers]
    return pickle.loads(stream, buffers=shifted)


@pytest.mark.parametrize(
    "rows",
    [
        X,
        np.asfortranarray(X),
        TABLE.to_pandas(),
        TABLE.to_pandas().convert_dtypes(),
        TABLE.to_arrow(),
    ],
    ids=["C", "Fortran", "pandas", "nullable", "arrow"],
)
@pytest.mark.parametrize("weights", [WEIGHTS, pd.Series(WEIGHTS)], ids=["array", "series"])
def test_misaligned_rows_and_weights(method, rows, weights):
    expected = method(3).fit(rows, sample_weight=weights)
    model = method(3).fit(sent(rows), sample_weight=sent(weights))
    assert model.prototypes_.equals(expected.prototypes_)
    assert model.score(sent(rows), sample_weight=sent(weights)) == expected.score(
        rows, None, weights
    )


def test_a_misaligned_model(method):
    model = method(3, init=X[:3]).fit(TABLE)
    copy = sent(model)
    assert copy.predict(TABLE).equals(model.labels_)
    assert copy.labels_.equals(model.labels_)
    assert copy.prototypes_.equals(model.prototypes_)
    assert copy.profile().equals(model.profile())
    assert copy.refit(TABLE).inertia_ == model.refit(TABLE).inertia_
    assert copy.fit(TABLE).inertia_ == model.inertia_


def test_a_model_predicts_on_a_dask_worker():
    # Over TCP the arguments are serialised, even for a worker in this process.
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, processes=False, **local) as client:
        for k in (3, 7):
            model = ec.NashKMeans(k).fit(X)
            labels = client.submit(ec.NashKMeans.predict, model, X).result()
            assert np.array_equal(labels, model.labels_)
