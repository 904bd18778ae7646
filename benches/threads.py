"""How NashKMeans takes to more threads, and the Dask driver to more rounds.

python benches/threads.py [WORKLOAD ...] [--seeds 3]
python benches/threads.py --dask

The serial share is the part of a fit on one core that lies outside work split 32 or more ways.
Linux only.
"""

import argparse
import logging
import os
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import equiclust as ec
import polars as pl
from equiclust import _core
from harness import anonymous_memory, in_new_process, seconds, show, with_peak_memory
from workloads import LARGE_K, WORKLOADS, mixture

# The fewest threads for which a table is cut into over 32 blocks.
SPLITTING_THREADS = 5
MANY_THREADS = 64


def speed(workload: str, seeds: int) -> dict[str, Any]:
    load, k = WORKLOADS[workload]
    X = load()

    def fit(threads: int, seed: int = 0) -> None:
        ec.NashKMeans(k, n_threads=threads, random_state=seed, progress=False).fit(X)

    one = seconds(lambda seed: fit(1, seed), seeds)
    two = seconds(lambda seed: fit(2, seed), seeds)
    # Threads that start from here on inherit the one core.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    before, started = _core.seconds_split_widely(), time.perf_counter()
    fit(SPLITTING_THREADS)
    split = (_core.seconds_split_widely() - before) / (time.perf_counter() - started)
    return {
        "Workload": workload,
        "Seconds on one thread": round(one, 2),
        "Speed-up on two": round(one / two, 2),
        "Serial share %": round(100 * (1 - split), 1),
    }


def memory(workload: str, threads: int) -> tuple[int, float]:
    load, k = WORKLOADS[workload]
    X, before = load(), anonymous_memory()
    model = ec.NashKMeans(k, n_threads=threads, progress=False)
    _, peak = with_peak_memory(lambda: model.fit(X))
    return round((peak - before) / 1e6), model.inertia_


def measure(workload: str, seeds: int) -> dict[str, Any]:
    row = in_new_process(speed, workload, seeds)
    row["MB on 2 threads"], error = in_new_process(memory, workload, 2)
    row[f"MB on {MANY_THREADS}"], other_error = in_new_process(memory, workload, MANY_THREADS)
    assert error == other_error, "the result depends on the threads"
    return row


def driver_memory(file: Path, max_iter: int) -> tuple[int, int]:
    """The rounds of a fit on Dask, and the driver's peak MB above what it had before."""
    from distributed import Client, LocalCluster

    warnings.simplefilter("ignore", ec.ConvergenceWarning)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with LocalCluster(n_workers=1, **options) as local, Client(local) as client:
        model, before = ec.NashKMeans(1024, max_iter=max_iter, progress=False), anonymous_memory()
        _, peak = with_peak_memory(lambda: model.fit([pl.scan_parquet(file)], client=client))
    return model.n_iter_, round((peak - before) / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(LARGE_K))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dask", action="store_true")
    arguments = parser.parse_args()
    if not arguments.dask:
        return show(pl.DataFrame([measure(name, arguments.seeds) for name in arguments.workloads]))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "rows.parquet"
        pl.DataFrame({"vector": mixture(50_000, 256, 8)}).write_parquet(file)
        rows = [in_new_process(driver_memory, file, max_iter) for max_iter in (20, 200)]
    show(pl.DataFrame(rows, ["Rounds", "Driver's peak MB"], orient="row"))


if __name__ == "__main__":
    main()
