"""Fits of large mixtures.

python benches/large.py [disk] [dask] [--millions 50]
python benches/large.py many-clusters [--rows 1000000] [--clusters 16384] [--threads N]

The first two have 16 features and k = 32, and the last has 256 features. The Parquet files and the
spilled rows go under TMPDIR: about 8 GB for 50 million rows, and 2 GB for many clusters.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path
from typing import Any

import equiclust as ec
import numpy as np
import polars as pl
from harness import anonymous_memory, in_new_process, seconds, show, with_peak_memory
from workloads import mixture

K, WIDTH, FILE_ROWS = 32, 16, 1_000_000
WIDE, WIDE_FILE_ROWS = 256, 50_000


def write(folder: Path, millions: int) -> list[Path]:
    files = [folder / f"{index:03}.parquet" for index in range(millions)]
    for index, file in enumerate(files):
        pl.DataFrame(mixture(FILE_ROWS, WIDTH, K, seed=index)).write_parquet(file)
    return files


def inertia(files: list[Path], centres: np.ndarray) -> float:
    """The sum of squares to the nearest centres, a file at a time."""
    centres, total = np.asarray(centres, np.float64), 0.0
    for file in files:
        X = pl.read_parquet(file).to_numpy().astype(np.float64)
        total += (X**2).sum() + ((centres**2).sum(axis=1) - 2 * X @ centres.T).min(axis=1).sum()
    return total


def on_one_machine(how: str, files: list[Path]) -> tuple[float, int, np.ndarray]:
    """The seconds, reading included, the peak anonymous memory, and the centres."""
    from sklearn.cluster import MiniBatchKMeans

    def fit() -> np.ndarray:
        if how == "MiniBatchKMeans, one pass":
            model = MiniBatchKMeans(K, random_state=0)
            for file in files:
                for batch in pl.read_parquet(file).iter_slices(4096):
                    model.partial_fit(batch.to_numpy(order="c"))
            return model.cluster_centers_
        limit = "512MB" if how == "equiclust, from disk" else None
        return ec.NashKMeans(K).fit(pl.scan_parquet(files), memory_limit=limit).cluster_centers_

    started = time.perf_counter()
    centres, peak = with_peak_memory(fit, interval=0.02)
    return time.perf_counter() - started, peak, centres


def disk(files: list[Path]) -> None:
    rows = []
    for how, some in [
        ("equiclust, from disk", files[: len(files) // 10]),
        ("equiclust, from disk", files),
        ("equiclust, in memory", files),
        ("MiniBatchKMeans, one pass", files[: len(files) // 10]),
    ]:
        elapsed, peak, centres = in_new_process(on_one_machine, how, some)
        figures = round(elapsed, 1), round(peak / 1e6), round(inertia(some, centres))
        rows.append((how, len(some) * FILE_ROWS, *figures))
    show(pl.DataFrame(rows, ["Fit", "Rows", "Seconds", "Peak MB", "Sum of squares"], orient="row"))


class Traffic(logging.Handler):
    """The bytes of each pass: to each partition, and back from all."""

    def __init__(self) -> None:
        super().__init__()
        self.passes: list[tuple[int, int]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.passes.append(record.args)


def dask(files: list[Path]) -> None:
    import dask.dataframe as dd
    from dask_ml.cluster import KMeans
    from distributed import Client, LocalCluster, wait

    traffic, log = Traffic(), logging.getLogger("equiclust")
    log.setLevel(logging.DEBUG)
    log.addHandler(traffic)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        scans = [pl.scan_parquet(file) for file in files]

        def ours(seed: int) -> np.ndarray:
            traffic.passes.clear()
            return ec.NashKMeans(K, random_state=seed).fit(scans, client=client).cluster_centers_

        def theirs(seed: int) -> np.ndarray:
            X = dd.read_parquet(files).to_dask_array(lengths=[FILE_ROWS] * len(files)).persist()
            wait(X)
            return KMeans(K, random_state=seed).fit(X).cluster_centers_

        rows = []
        for name, fit, seeds in [("equiclust", ours, 3), ("dask-ml KMeans", theirs, 1)]:
            runs = []
            for seed in range(seeds):
                started = time.perf_counter()
                centres = fit(seed)
                runs.append((time.perf_counter() - started, inertia(files, centres)))
            elapsed, error = np.median(runs, axis=0)
            rows.append((name, len(files) * FILE_ROWS, round(elapsed, 1), round(error)))
            show(pl.DataFrame(rows, ["Fit", "Rows", "Seconds", "Sum of squares"], orient="row"))
    sent, received = np.array(traffic.passes).T
    print(f"{len(sent)} passes over {len(files)} partitions")
    for title, sizes in [("to each partition", sent), ("back from all", received)]:
        figures = f"median {np.median(sizes):,.0f}, most {sizes.max():,}, total {sizes.sum():,}"
        print(f"Bytes {title}: {figures}")


def with_many_clusters(how: str, files: list[Path], k: int, threads: int | None) -> dict[str, Any]:
    """In memory, neither the time nor the peak counts the rows that were read before the fit."""
    rows, limit = pl.scan_parquet(files), "512MB"
    if how == "in memory":
        # Polars would hand back what it read with during the fit, and hide the fit's own memory.
        rows = np.vstack([np.load(file.with_suffix(".npy")) for file in files])
        limit = None
    model = ec.NashKMeans(k, n_threads=threads, progress=False)
    before, started = anonymous_memory(), time.perf_counter()
    _, peak = with_peak_memory(lambda: model.fit(rows, memory_limit=limit), interval=0.02)
    elapsed = time.perf_counter() - started
    path = files[0].with_name("model.equiclust")
    return {
        "Fit": how,
        "Seconds": round(elapsed, 1),
        "Rounds": model.n_iter_,
        "Peak MB above the input": round((peak - before) / 1e6),
        "Sum of squares": round(model.inertia_),
        "Seconds to save": round(seconds(lambda _: model.save(path)), 2),
        "Seconds to load": round(seconds(lambda _: ec.load(path)), 2),
        "File MB": round(path.stat().st_size / 1e6),
    }


def many_clusters(folder: Path, rows: int, k: int, threads: int | None) -> None:
    """The mixture has a quarter as many centres as are asked for, so that clusters share them."""
    starts = range(0, rows, WIDE_FILE_ROWS)
    files = [folder / f"wide-{start:09}.parquet" for start in starts]
    for start, file in zip(starts, files, strict=True):
        values = mixture(min(WIDE_FILE_ROWS, rows - start), WIDE, max(k // 4, 1), seed=start)
        pl.DataFrame({"vector": values}).write_parquet(file, row_group_size=5000)
        np.save(file.with_suffix(".npy"), values)
    print(f"{rows:,} × {WIDE}, k = {k:,}: the input takes {rows * WIDE * 4 / 1e6:,.0f} MB\n")
    for how in ("in memory", "from disk"):
        show(pl.DataFrame([in_new_process(with_many_clusters, how, files, k, threads)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["disk", "dask"])
    parser.add_argument("--millions", type=int, default=50, help="Dask takes the first 10")
    parser.add_argument("--rows", type=int, default=1_000_000, help="for many-clusters")
    parser.add_argument("--clusters", type=int, default=16_384, help="for many-clusters")
    parser.add_argument("--threads", type=int, help="for many-clusters")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "many-clusters" in arguments.parts:
            many_clusters(Path(folder), arguments.rows, arguments.clusters, arguments.threads)
        if {"disk", "dask"}.isdisjoint(arguments.parts):
            return
        files = write(Path(folder), arguments.millions)
        if "disk" in arguments.parts:
            disk(files)
        if "dask" in arguments.parts:
            dask(files[:10])


if __name__ == "__main__":
    main()
