"""Large tables: sparse, under size limits, from disk, on Dask and with many clusters.

python benches/large.py [sparse] [growth] [equal] [memory] [disk] [many_clusters]

The last two write about 4 GB under TMPDIR. Memory is measured on Linux only.
"""

import contextlib
import io
import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import equiclust as ec
import numpy as np
import polars as pl
import tables
from harness import Rows, in_new_process, percent_above, run, timed, with_peak_memory
from scipy.sparse import csr_matrix
from sklearn.cluster import KMeans
from tables import Table

SPARSE = {
    "noun terms": partial(tables.weighted_terms, "noun", stop_words="english"),
    "verb letters": partial(tables.weighted_terms, "verb", analyzer="char_wb", ngram_range=(3, 4)),
    "baskets": partial(tables.baskets, 50_000, 30_000, 16),
}


def measured(fit: Callable[[], ec.Estimator]) -> dict[str, Any]:
    (seconds, model), megabytes = with_peak_memory(partial(timed, fit), 0.01)
    return {"seconds": seconds, "MB": megabytes, "sum of squares": model.inertia_}


def sparsekmeans(X: csr_matrix, k: int) -> Any:
    from sparsekmeans import LloydKmeans

    with contextlib.redirect_stdout(io.StringIO()):
        return LloydKmeans(n_clusters=k, random_state=0).fit(X)


def sparse_fit(tool: str, X: csr_matrix, k: int) -> dict[str, Any]:
    """The rows have length 1. A small fit first loads the library."""
    fit = {
        "equiclust": lambda X, k: ec.NashKMeans(k).fit_predict(X),
        "equiclust, unit": lambda X, k: ec.NashKMeans(k, scale="unit").fit_predict(X),
        "scikit-learn": lambda X, k: KMeans(k, random_state=0).fit(X).labels_,
        "sparsekmeans": sparsekmeans,
    }[tool]
    fit(X[:500], 3)
    (seconds, labels), rows = (
        timed(partial(fit, X, k), 3 if k < 100 and tool != "sparsekmeans" else 1),
        X.shape[0],
    )
    sums = csr_matrix((np.ones(rows), (labels := np.asarray(labels, int), np.arange(rows)))) @ X
    norms = np.asarray(sums.power(2).sum(axis=1)).ravel()
    error = rows - (norms / np.maximum(np.bincount(labels), 1)).sum()
    return {
        "k": k,
        "tool": tool,
        "seconds": seconds,
        "sum of squares": error,
        "mean cosine": f"{np.sqrt(norms).sum() / rows:.4f}",
    }


def sparse() -> Rows:
    for name, load in SPARSE.items():
        X = load()
        for k in (26, 256):
            for tool in ("equiclust", "equiclust, unit", "scikit-learn", "sparsekmeans"):
                yield {"table": name} | in_new_process(sparse_fit, tool, X, k)


def growth() -> Rows:
    for rows, width, length, k in (
        (30_000, 50_000, 12, 64),
        (300_000, 50_000, 12, 64),
        (30_000, 50_000, 150, 64),
        (1_000_000, 200_000, 20, 1000),
    ):
        X = tables.baskets(rows, width, length)
        yield {"rows": rows, "values": X.nnz, "k": k} | measured(
            partial(ec.NashKMeans(k, scale="unit").fit, X)
        )


def equal_sizes(tool: str, X: Table, k: int) -> tuple[float, float, str]:
    from faiss.contrib.e_means.e_means_balanced_numpy import NumpyEmeansBalanced

    def e_means() -> tuple[float, np.ndarray]:
        model = NumpyEmeansBalanced(X.shape[1], k)
        model.train(X)
        distances, labels = model.assign(X)
        return distances.sum(dtype=float), labels

    def ours() -> tuple[float, np.ndarray]:
        model = ec.NashKMeans(k, max_share=1 / k).fit(X)
        return model.inertia_, model.labels_

    seconds, (error, labels) = timed(ours if tool == "equiclust" else e_means)
    return seconds, error, f"{np.bincount(labels).min()} to {np.bincount(labels).max()}"


def equal() -> Rows:
    """Equal clusters of every second gloss, against faiss's balanced e-means."""
    X = tables.glosses()[::2].copy()
    for k in (100, 1024, 4096):
        ours, theirs = (
            in_new_process(equal_sizes, tool, X, k) for tool in ("equiclust", "e-means")
        )
        yield {
            "k": k,
            "seconds": ours[0],
            "sizes": ours[2],
            "e-means": theirs[0],
            "its sizes": theirs[2],
            "its error": percent_above(theirs[1], ours[1]),
        }


def on_threads(name: str, k: int, threads: int) -> dict[str, Any]:
    return measured(partial(ec.NashKMeans(k, n_threads=threads).fit, getattr(tables, name)()))


def memory() -> Rows:
    for name, k in (("mixture", 50), ("fashion", 100), ("glosses", 1024)):
        for threads in (1, 2):
            yield {"table": name, "k": k, "threads": threads} | in_new_process(
                on_threads, name, k, threads
            )


def from_files(how: str, files: list[Path], k: int) -> dict[str, Any]:
    """The time and the memory include reading."""
    model = ec.NashKMeans(k, progress=False)
    if how != "on two Dask workers":
        return measured(
            partial(
                model.fit,
                pl.scan_parquet(files),
                memory_limit="512MB" if how == "from disk" else None,
            )
        )
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        return measured(partial(model.fit, list(map(pl.scan_parquet, files)), client=client)) | {
            "MB": None
        }


def mixtures(count: int, shape: tuple[int, int, int], k: int, ways: list[str]) -> Rows:
    """So many files, each of these rows, features and centres."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.parquet") for number in range(count)]
        for seed, file in enumerate(files):
            pl.DataFrame({"vector": tables.mixture(*shape, seed)}).write_parquet(
                file, row_group_size=shape[0] // 10
            )
        for how in ways:
            yield {
                "rows": count * shape[0],
                "features": shape[1],
                "k": k,
                "fit": how,
            } | in_new_process(from_files, how, files, k)


def disk() -> Rows:
    return mixtures(20, (1_000_000, 16, 32), 32, ["in memory", "from disk", "on two Dask workers"])


def many_clusters() -> Rows:
    return mixtures(20, (50_000, 256, 4096), 16_384, ["from disk"])


if __name__ == "__main__":
    run(sparse, growth, equal, memory, disk, many_clusters)
