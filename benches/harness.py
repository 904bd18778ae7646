"""Timing, memory and printing, shared by the benchmarks."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Rows = Iterable[dict[str, Any]]

# A quick call is repeated until this many seconds have passed, and its least time counts.
TIMED_SECONDS = 0.05

# faiss's OpenBLAS does not know recent processors, and is under half as fast unless it is told.
BLAS_KERNELS = {"avx512": "SkylakeX", "avx2": "Haswell"}


def run(*parts: Callable[[], Rows]) -> None:
    """Prints the tables of the parts that the command line names, or of all."""
    from equiclust import _core

    named = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - named.keys():
        raise SystemExit(f"there is no part {unknown}; choose from {list(named)}")
    if kernels := BLAS_KERNELS.get(_core.simd()):
        os.environ["OPENBLAS_CORETYPE"] = kernels
    for name in sys.argv[1:] or named:
        print(f"\n## {name}", flush=True)
        try:
            in_new_process(show, named[name])
        except FileNotFoundError as absent:
            print(f"Skipped: {absent}")


def show(part: Callable[[], Rows]) -> None:
    """As Markdown. A row with other keys starts a new table."""
    header: list[str] = []
    for row in part():
        if list(row) != header:
            header = list(row)
            print("", "| " + " | ".join(header) + " |", "|" + " --- |" * len(header), sep="\n")
        print("| " + " | ".join(map(_cell, row.values())) + " |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else "" if value is None else str(value)


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    """Keeps one library's idle threads and freed memory out of another's figures."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(call: Callable[[], T], runs: int = 1) -> tuple[float, T]:
    """The least seconds of at least so many runs, and the result."""
    times: list[float] = []
    while len(times) < runs or sum(times) < TIMED_SECONDS:
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return min(times), result


def percent_above(value: float, base: float) -> str:
    return f"{100 * (value / base - 1):+.2f}%"


def anonymous_memory() -> int:
    """The bytes that this process holds and that no file backs. Linux only."""
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) * 1024


def with_peak_memory(run: Callable[[], T], interval: float = 0.002) -> tuple[T, int]:
    """The result, and the most megabytes that were added while it was computed."""
    peak, done = (before := anonymous_memory()), threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(interval):
            peak = max(peak, anonymous_memory())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = run()
    finally:
        done.set()
        watcher.join()
    return result, round((peak - before) / 1e6)
