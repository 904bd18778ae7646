"""Each library's k-means, as a function that gives a label for every row.

A library is imported only when it is called, so that its threads stay out of the others' processes.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from audit import Labels
from workloads import WORKLOADS, Table

Tool = Callable[[Table, int, int], Labels]

# Both libraries get as many iterations as faiss takes by default.
ITERATIONS = 25
WARM_UP_ROWS, WARM_UP_CLUSTERS = 10_000, 100


def equiclust(X: Table, k: int, seed: int, **options: Any) -> Labels:
    import equiclust as ec

    return np.asarray(ec.NashKMeans(k, random_state=seed, **options).fit(X).labels_)


def equiclust_avx2(X: Table, k: int, seed: int) -> Labels:
    os.environ["EQUICLUST_SIMD"] = "avx2"
    return equiclust(X, k, seed)


def scikit_learn(X: Table, k: int, seed: int, n_init: int = 1) -> Labels:
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=n_init, random_state=seed).fit(X).labels_


def bkmeans(X: Table, k: int, seed: int) -> Labels:
    from bkmeans import BKMeans

    return BKMeans(n_clusters=k, random_state=seed).fit(X).predict(X)


def intelex(X: Table, k: int, seed: int) -> Labels:
    from sklearnex.cluster import KMeans

    return KMeans(k, random_state=seed).fit(X).labels_


def faiss_default(X: Table, k: int, seed: int, **options: int) -> Labels:
    import faiss

    # The least number of rows for a cluster only decides whether faiss prints a warning.
    model = faiss.Kmeans(X.shape[1], k, seed=seed, min_points_per_centroid=1, **options)
    model.train(X)
    return model.assign(X)[1]


def faiss(X: Table, k: int, seed: int) -> Labels:
    return faiss_default(X, k, seed, niter=ITERATIONS, max_points_per_centroid=len(X) // k + 1)


def superkmeans_default(X: Table, k: int, seed: int, **options: Any) -> Labels:
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, X.shape[1], seed=seed, **options)
    return model.assign_training_points(X, model.train(X))


def superkmeans(X: Table, k: int, seed: int) -> Labels:
    all_rows = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X) + 1}
    return superkmeans_default(X, k, seed, hierarchical=False, iters=ITERATIONS, **all_rows)


def e_means(X: Table, k: int, seed: int) -> Labels:
    from faiss.contrib.e_means import NumpyEmeans

    # Its labels are those of its last pass, and not the nearest centres, which would take one more.
    return NumpyEmeans(X.shape[1], k, seed=seed).train(X)[1]


# Each `tol` and `effort`, from the quickest to the default.
SETTINGS = [
    (1.0, 0),
    *((tol, effort) for effort in (0, 0.1, 1) for tol in (1e-2, 1e-3, 1e-4)),
    (0, 1),
]
LADDER: dict[str, Tool] = {
    f"equiclust, tol={tol:g}, effort={effort}": partial(equiclust, tol=tol, effort=effort)
    for tol, effort in SETTINGS
}
*_, DEFAULT = LADDER
ALL_ROWS: dict[str, Tool] = {"faiss": faiss, "superkmeans": superkmeans, "e-means": e_means}
DEFAULTS: dict[str, Tool] = {
    "faiss, default": faiss_default,
    "superkmeans, default": superkmeans_default,
}
MODES: dict[str, Tool] = {
    "superkmeans, hierarchical": partial(superkmeans_default, hierarchical=True),
    **{
        f"superkmeans, {quantizer}": partial(superkmeans_default, quantizer=quantizer)
        for quantizer in ("sq8", "lvq4", "rabitq")
    },
}


def timed_fits(tool: Tool, workload: str, seeds: int) -> tuple[float, Table, list[Labels]]:
    """The median seconds, the rows and each seed's labels. A small fit first loads the library."""
    load, k = WORKLOADS[workload]
    X, times, partitions = load(), [], []
    tool(X[:WARM_UP_ROWS].copy(), min(k, WARM_UP_CLUSTERS), 0)
    for seed in range(seeds):
        started = time.perf_counter()
        partitions.append(tool(X, k, seed))
        times.append(time.perf_counter() - started)
    return float(np.median(times)), X, partitions
