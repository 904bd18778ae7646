"""Living in someone else's process."""

import io
import multiprocessing
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import equiclust as ec
import polars as pl
import pytest
from oracles import frame, normal

X = normal(20_000, 6)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses signals, fork or rlimits")


def run(script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout


@linux_only
@pytest.mark.parametrize(
    "endless",
    [
        "ec.NashKMeans(200, effort=900_000).fit(X)",
        "ec.KMaxoids(200, n_init=10**6).fit(X)",
        "ec.KMedoids(200, n_init=10**6).fit(X)",
        "ec.FuzzyCMeans(200, n_init=10**6).fit(X)",
        "table.select(ec.k_maxoids(pl.all(), 200, n_init=10**6))",
        "table.select(ec.k_maxoids(pl.all(), 200, n_init=10**6).over(pl.nth(0) > 0))",
        "ec.KMaxoids(9, n_init=10**6).fit(table.with_columns(g=pl.int_range(50_000) % 99), by='g')",
        "ec.NashKMeans(4000).partial_fit(X[:1]).partial_fit(np.tile(X, (40, 1)))",
        "ec.NashKMeans(200, effort=900_000).fit(csr_array(X))",
        "ec.KMaxoids(200, n_init=10**6).fit(csr_array(X))",
    ],
)
def test_ctrl_c_stops_a_fit_that_would_run_for_hours_and_the_next_one_works(endless):
    script = f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        import numpy as np, polars as pl, equiclust as ec
        from scipy.sparse import csr_array
        X = np.random.default_rng(0).random((50_000, 8))
        table = pl.DataFrame(X)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {endless}
        except KeyboardInterrupt:
            print(ec.NashKMeans(2).fit(X).converged_)
    """
    assert run(script) == "True\n"


@linux_only
def test_a_fit_without_enough_memory_raises_memory_error():
    script = """
        import resource, numpy as np, psutil, equiclust as ec
        X = np.random.default_rng(0).random((10_000_000, 1), dtype=np.float32)
        ec.NashKMeans(2).fit(X[:100_000])
        for room in (5, 45, 100, 200):
            limit = psutil.Process().memory_info().vms + room * 2**20
            resource.setrlimit(resource.RLIMIT_AS, (limit, -1))
            try:
                ec.NashKMeans(2).fit(X)
            except MemoryError:
                print(ec.NashKMeans(2).fit(X[:100]).converged_)
    """
    assert run(script) == "True\n" * 4


@linux_only
def test_many_threads_ask_for_no_room_for_their_own_centres(monkeypatch):
    # Each further arena would reserve addresses that count against the limit.
    monkeypatch.setenv("MALLOC_ARENA_MAX", "2")
    script = """
        import resource, numpy as np, psutil, equiclust as ec
        X = np.random.default_rng(0).random((5000, 768), dtype=np.float32)
        ec.NashKMeans(64, tol=1, effort=0, n_threads=64).fit(X)
        limit = psutil.Process().memory_info().vms + 3 * 2**30
        resource.setrlimit(resource.RLIMIT_AS, (limit, -1))
        print(ec.NashKMeans(4096, tol=1, init=X[:4096], n_threads=64).fit(X).converged_)
    """
    assert run(script) == "True\n"


@linux_only
@pytest.mark.parametrize("group", ["scoring", "fitting", "wide"])
def test_any_amount_of_memory_gives_a_result_or_memory_error(group):
    script = Path(__file__).with_name("short_of_memory.py")
    command = [sys.executable, "-X", "faulthandler", script, group]
    subprocess.run(command, timeout=300, check=True)


def inertia(seed):
    return ec.NashKMeans(8, random_state=seed, n_threads=2 + seed % 2).fit(X).inertia_


def test_fits_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(inertia, range(12))) == list(map(inertia, range(12)))


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_after_fork():
    expected = inertia(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(inertia, (0,)).get(timeout=120) == expected


def test_ten_thousand_small_fits_leak_nothing():
    # In this process, what other tests left running would be measured too.
    printed = run("""
        import gc, numpy as np, psutil, equiclust as ec
        X = np.random.default_rng(0).normal(size=(40, 6))
        for fits in (500, 10_000):
            for seed in range(fits):
                ec.NashKMeans(3, random_state=seed).fit(X).predict(X)
            gc.collect()
            print(psutil.Process().memory_info().rss, psutil.Process().num_threads())
    """)
    memory, threads, later_memory, later_threads = map(int, printed.split())
    assert later_memory - memory < 3_000_000
    assert later_threads <= threads


def test_importing_loads_no_optional_package():
    script = "import sys, equiclust; print(*sys.modules)"
    assert not {"sklearn", "altair", "pandas", "tqdm", "dask", "scipy"} & set(run(script).split())


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "progress", "grouped", "shown"),
    [
        (Terminal, "auto", False, True),
        (io.StringIO, True, False, True),
        (io.StringIO, "auto", False, False),
        (Terminal, False, False, False),
        (Terminal, "auto", True, True),
    ],
)
def test_a_bar_is_shown_only_where_a_person_watches(monkeypatch, stream, progress, grouped, shown):
    monkeypatch.setattr("equiclust._engine.progress._QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", stream())
    expression = ec.k_medoids(pl.all(), 50, n_init=60, progress=progress)
    frame(X).select(expression.over(pl.col("x") > 0) if grouped else expression)
    assert ("KMedoids" in sys.stderr.getvalue()) == shown


@linux_only
@pytest.mark.parametrize("name", ["POLARS_MAX_THREADS", "OMP_NUM_THREADS"])
def test_a_thread_limit_in_the_environment_holds_unless_n_threads_is_given(name):
    script = f"""
import os, pathlib, numpy as np, equiclust as ec
os.environ[{name!r}] = "1"
X = np.random.default_rng(0).random((50_000, 8))
for n_threads in (None, 3):
    ec.NashKMeans(20, n_threads=n_threads).fit(X).predict(X)
    names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
    print(sum(name.startswith("equiclust") for name in names))
"""
    assert run(script).split() == ["0", "2"]
