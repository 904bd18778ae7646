"""Fits from disk and on Dask, of a mixture with 16 features and k = 32.

python benches/large.py [disk] [dask] [--millions 50]

The Parquet files and the spilled rows go under TMPDIR: about 8 GB for 50 million rows.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
from harness import in_new_process, show, with_peak_memory
from workloads import mixture

K, WIDTH, FILE_ROWS = 32, 16, 1_000_000


def write(folder: Path, millions: int) -> list[Path]:
    files = [folder / f"{index:03}.parquet" for index in range(millions)]
    for index, file in enumerate(files):
        pl.DataFrame(mixture(FILE_ROWS, WIDTH, K, seed=index)).write_parquet(file)
    return files


def sum_of_squares(files: list[Path], centres: np.ndarray) -> float:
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
        figures = round(elapsed, 1), round(peak / 1e6), round(sum_of_squares(some, centres))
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
                runs.append((time.perf_counter() - started, sum_of_squares(files, centres)))
            elapsed, error = np.median(runs, axis=0)
            rows.append((name, len(files) * FILE_ROWS, round(elapsed, 1), round(error)))
            show(pl.DataFrame(rows, ["Fit", "Rows", "Seconds", "Sum of squares"], orient="row"))
    sent, received = np.array(traffic.passes).T
    print(f"{len(sent)} passes over {len(files)} partitions")
    for title, sizes in [("to each partition", sent), ("back from all", received)]:
        figures = f"median {np.median(sizes):,.0f}, most {sizes.max():,}, total {sizes.sum():,}"
        print(f"Bytes {title}: {figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["disk", "dask"])
    parser.add_argument("--millions", type=int, default=50, help="Dask takes the first 10")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = write(Path(folder), arguments.millions)
        if "disk" in arguments.parts:
            disk(files)
        if "dask" in arguments.parts:
            dask(files[:10])


if __name__ == "__main__":
    main()
