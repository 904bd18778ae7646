"""Timing, memory and printing, shared by the benchmarks."""

import argparse
import importlib.util
import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")


def package_folder(name: str) -> Path:
    """Without importing the package, which may load all its tables."""
    spec = importlib.util.find_spec(name)
    assert spec is not None and spec.origin is not None, "install the bench extra"
    return Path(spec.origin).parent


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    """Keeps one library's idle threads and freed memory out of another's figures."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def seconds(run: Callable[[int], object], seeds: int = 3) -> float:
    """The median time of `run(seed)`."""
    times = []
    for seed in range(seeds):
        started = time.perf_counter()
        run(seed)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def anonymous_memory() -> int:
    """The bytes that this process holds and that no file backs. Linux only."""
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) * 1024


def with_peak_memory(run: Callable[[], T], interval: float = 0.002) -> tuple[T, int]:
    """The result, and the most anonymous memory seen while it was computed."""
    peak, done = anonymous_memory(), threading.Event()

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
    return result, peak


def run_parts(description: str | None, *parts: Callable[[Path], None]) -> None:
    """Runs the parts that the command line names, or all, on its folder of tables."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(named))
    arguments = parser.parse_args()
    for name in arguments.parts:
        named[name](arguments.folder)


def show(table: pl.DataFrame) -> None:
    """Prints a Markdown table."""
    print("| " + " | ".join(table.columns) + " |", "|" + " --- |" * table.width, sep="\n")
    for row in table.rows():
        cells = (f"{cell:,}" if isinstance(cell, int | float) else str(cell or "") for cell in row)
        print("| " + " | ".join(cells) + " |")
    print(flush=True)
