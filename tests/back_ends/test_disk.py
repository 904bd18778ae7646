"""Fits with `memory_limit=`: their batches, their files and their errors."""

import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from equiclust._engine import disk
from large_tables import PLAIN, ROW, X, assert_same

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses rlimits, signals or /proc")


@pytest.fixture
def spill_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path


def open_files(folder):
    """The sizes of this process's open files in the folder, which have no names to list."""
    links = Path("/proc/self/fd").iterdir()
    return [link.stat().st_size for link in links if link.resolve().parent == folder]


@pytest.fixture
def spilled(spill_folder, monkeypatch):
    """Gets the sizes of the open files when the rows have been written and the fit starts."""
    sizes, fit_parts = [], disk.fit_parts

    def look(*arguments):
        sizes[:] = open_files(spill_folder)
        return fit_parts(*arguments)

    monkeypatch.setattr(disk, "fit_parts", look)
    return sizes


def test_embeddings_and_ordered_sweeps_work_on_disk():
    table = pl.DataFrame({"v": X.astype(np.float32)})
    expected = ec.NashKMeans(3, algorithm="s-ibrc").fit(table)
    assert_same(ec.NashKMeans(3, algorithm="s-ibrc").fit(table.lazy(), memory_limit=1), expected)


def test_the_query_runs_once():
    seen = []

    def watch(batch):
        seen.append(len(batch))
        return batch

    column = pl.col("x").map_batches(watch, return_dtype=pl.Float64, is_elementwise=True)
    ec.KMedoids(3).fit(PLAIN.lazy().with_columns(column), memory_limit="1GB")
    assert sum(seen) == len(PLAIN)


@linux_only
def test_many_batches_share_a_few_files_under_tmpdir(spill_folder, spilled):
    table = pl.DataFrame({"v": [None] * 500 + X[:500].tolist()}).with_columns(name=ROW)
    ec.KMedoids(3).fit(table.lazy(), id="name", memory_limit=1)
    assert 0 < len(spilled) < 10
    assert open_files(spill_folder) == []


@linux_only
def test_columns_that_the_spilled_values_hold_exactly_are_not_stored_twice(spilled):
    table = PLAIN.select(pl.struct("x", "y"), count=ROW // 2, flag=ROW % 2 == 0)
    ec.NashKMeans(3).fit(table.lazy(), memory_limit="1GB")
    without_rows = sum(spilled)
    ec.KMedoids(3).fit(table.lazy(), memory_limit="1GB")
    assert 0 < sum(spilled) < 1.01 * without_rows


@linux_only
@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_the_files_are_closed_when_a_query_is_cut_short(spill_folder, monkeypatch, error):
    def fail(_):
        assert sum(open_files(spill_folder)) > 0
        raise error

    monkeypatch.setattr(disk._Spill, "finish", fail)
    with pytest.raises(error):
        ec.KMedoids(3).fit(PLAIN.lazy(), memory_limit="1GB")
    assert open_files(spill_folder) == []


@linux_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_fit_leaves_nothing(spill_folder, name):
    script = (
        "import signal, polars as pl, equiclust as ec, equiclust._engine.disk as spill\n"
        f"spill.fit_parts = lambda *_: signal.raise_signal(signal.{name})\n"
        "rows = pl.LazyFrame({'x': [None] * 50 + [[1.0]] * 50, 'name': range(100)})\n"
        "ec.KMedoids(1).fit(rows, id='name', memory_limit=1)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -getattr(signal, name)
    assert list(spill_folder.iterdir()) == []


@linux_only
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


def test_a_bad_value_in_the_middle_of_a_file_is_an_error(tmp_path):
    lines = [f"{'oops' if row == 200_000 else row},{row % 7}\n" for row in range(300_000)]
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(lines))
    with pytest.raises(pl.exceptions.ComputeError, match="oops"):
        ec.NashKMeans(3).fit(pl.scan_csv(tmp_path / "rows.csv"), memory_limit="16MB")


@pytest.mark.parametrize("kind", ["columns", "array", "list"])
def test_batches_of_wide_rows_follow_the_limit(monkeypatch, kind):
    values = np.random.default_rng(0).random((300, 1000))
    table = pl.DataFrame(values) if kind == "columns" else pl.DataFrame({"v": values})
    table = table.cast(pl.List(pl.Float64)) if kind == "list" else table
    sizes, append = [], disk._Spill.append

    def watch(spill, batch):
        sizes.append(batch.estimated_size())
        append(spill, batch)

    monkeypatch.setattr(disk._Spill, "append", watch)
    model = ec.KMaxoids(2).fit(table.lazy(), memory_limit=16_000_000)
    assert max(sizes) < 16_000_000 / 15
    assert model.prototypes_.equals(ec.KMaxoids(2).fit(table).prototypes_)


def test_a_mask_may_depend_on_other_rows():
    eligible = pl.col("x") > pl.col("x").median()
    on_disk = ec.KMaxoids(3).fit(PLAIN.lazy(), memory_limit="1MB", eligible=eligible)
    assert_same(on_disk, ec.KMaxoids(3).fit(PLAIN, eligible=eligible))
