import logging
import os
import subprocess
import sys
import tempfile

import dask.dataframe as dd
import equiclust as ec
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from equiclust import _spill
from oracles import assert_equilibrium, frame, normal

X = np.exp(normal(30_000, 5))
PLAIN = frame(X)
ROW = pl.int_range(pl.len())
MESSY = PLAIN.with_columns(pl.when(ROW % 40 > 0).then("x"), w=ROW % 5, name=pl.format("p{}", ROW))
MESSY = MESSY.sort("y")  # So that partitions lack whole clusters.


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


@pytest.fixture
def spill_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path


def partitions(table):
    return [table[a:b].lazy() for a, b in [(0, 0), (0, 3), (3, 21_000), (21_000, 30_000), (0, 0)]]


def assert_same(model, expected):
    assert model.prototypes_.equals(expected.prototypes_)
    assert (model.inertia_, model.n_iter_) == (expected.inertia_, expected.n_iter_)
    assert model.profile().equals(expected.profile())
    assert not hasattr(model, "labels_")


@pytest.mark.parametrize("scale", [None, "robust", "log"])
def test_memory_disk_and_dask_agree(method, scale, client, spill_folder):
    table, options, arguments = PLAIN, {"tol": 1e-4} if method is ec.FuzzyCMeans else {}, {}
    if scale:
        table, arguments = MESSY, {"id": "name", "sample_weight": pl.col("w")}
        options |= {"scale": scale, "missing": "partial"}
    if method is ec.KMaxoids and scale:
        options["trim"], arguments["eligible"] = 0.01, pl.col("z") > 0.5
    expected = method(5, **options).fit(table, **arguments)
    on_disk = method(5, **options).fit(table.lazy(), memory_limit="2MB", **arguments)
    on_dask = method(5, **options).fit(partitions(table), client=client, **arguments)
    for model in (on_disk, on_dask):
        assert_same(model, expected)
        assert table.select(model.predict_expr()).to_series().equals(expected.labels_)
    assert list(spill_folder.glob("equiclust*")) == []


def test_embeddings_and_ordered_sweeps_work_on_disk():
    table = pl.DataFrame({"v": X.astype(np.float32)})
    expected = ec.NashKMeans(3, algorithm="s-ibrc").fit(table)
    assert_same(ec.NashKMeans(3, algorithm="s-ibrc").fit(table.lazy(), memory_limit=1), expected)


def test_the_query_runs_once_and_spills_under_tmpdir(spill_folder):
    seen = []

    def watch(batch):
        seen.append((len(batch), len(list(spill_folder.glob("equiclust*")))))
        return batch

    column = pl.col("x").map_batches(watch, return_dtype=pl.Float64, is_elementwise=True)
    ec.NashKMeans(3).fit(PLAIN.lazy().with_columns(column), memory_limit="1GB")
    assert sum(rows for rows, _ in seen) == len(PLAIN)
    assert {folders for _, folders in seen} == {1}


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_the_folder_is_removed_when_a_fit_is_cut_short(spill_folder, monkeypatch, error):
    def fail(*_):
        assert list(spill_folder.glob("equiclust*/values"))
        raise error

    monkeypatch.setattr(_spill, "fit_parts", fail)
    with pytest.raises(error):
        ec.NashKMeans(3).fit(PLAIN.lazy(), memory_limit="1GB")
    assert list(spill_folder.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="uses rlimits")
@pytest.mark.parametrize("room", [100_000, 1_000_000], ids=["for the rows", "for their state"])
def test_a_full_disk_gives_a_clear_error(spill_folder, room):
    script = (
        "import resource, polars as pl, equiclust as ec\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))\n"
        "ec.NashKMeans(3).fit(pl.LazyFrame({'x': range(100_000)}), memory_limit='1GB')"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "no space left for the spilled rows; free some, or set TMPDIR" in result.stderr
    assert list(spill_folder.iterdir()) == []


@pytest.mark.parametrize("limit", ["lots", "0MB", -1, 1.5])
def test_bad_memory_limits(limit):
    with pytest.raises((ValueError, TypeError), match="memory_limit"):
        ec.NashKMeans(3).fit(PLAIN.lazy(), memory_limit=limit)


def test_a_dask_dataframe_ends_in_an_equilibrium(client):
    model = ec.NashKMeans(6).fit(dd.from_pandas(PLAIN.to_pandas(), npartitions=3), client=client)
    assert_same(model, ec.NashKMeans(6).fit(PLAIN))
    assert_equilibrium(X, model.predict(X), 6)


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


@pytest.mark.parametrize("victim_pass", [3, 12, -2])
def test_killing_a_worker_loses_nothing(client, caplog, victim_pass):
    source = [piece.lazy() for piece in PLAIN.iter_slices(5000)]
    client.wait_for_workers(2)
    with caplog.at_level(logging.DEBUG, "equiclust"):
        expected = ec.NashKMeans(8).fit(source, client=client)
        passes = sum(record.name == "equiclust" for record in caplog.records)
        countdown, killed = victim_pass % passes, []

        def kill_once(_record):
            nonlocal countdown
            countdown -= 1
            if countdown == 0:
                holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
                killed.append(client.run(os.getpid, workers=[holder])[holder])
                os.kill(killed[0], 9)
            return True

        logging.getLogger("equiclust").addFilter(kill_once)
        try:
            model = ec.NashKMeans(8).fit(source, client=client)
        finally:
            logging.getLogger("equiclust").removeFilter(kill_once)
    assert len(killed) == 1
    assert_same(model, expected)


def test_a_mask_that_depends_on_other_rows_is_refused_on_dask(client):
    eligible = pl.col("x") > pl.col("x").median()
    with pytest.raises(ValueError, match="its own rows alone"):
        ec.KMaxoids(3).fit(partitions(PLAIN), client=client, eligible=eligible)
    on_disk = ec.KMaxoids(3).fit(PLAIN.lazy(), memory_limit="1MB", eligible=eligible)
    assert_same(on_disk, ec.KMaxoids(3).fit(PLAIN, eligible=eligible))


def test_lists_may_be_null_throughout_the_first_batches(client):
    table = pl.DataFrame({"v": [None] * 3000 + X[:3000].tolist()}).with_columns(name=ROW)
    expected = ec.KMedoids(3).fit(table, id="name")
    assert_same(ec.KMedoids(3).fit(table.lazy(), id="name", memory_limit=1), expected)
    assert_same(
        ec.KMedoids(3).fit([table[:9].lazy(), table[9:].lazy()], id="name", client=client), expected
    )
    with pytest.raises(ValueError, match=r"v.*null or NaN in every row"):
        ec.KMedoids(3).fit(table[:3000].lazy(), id="name", memory_limit=1)
