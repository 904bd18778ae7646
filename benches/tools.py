"""Each library's k-means, as a function that gives a label for every row, and a judge of the
labels.

A library is imported only when it is called, so that its threads stay out of the others' processes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from tables import Table

Labels = NDArray[np.integer]
Tool = Callable[[Table, int, int], Labels]

# Both libraries get as many iterations as faiss takes by default.
ITERATIONS = 25
BLOCK_VALUES = 2**22


def equiclust(X: Table, k: int, seed: int, **options: Any) -> Labels:
    import equiclust as ec

    return np.asarray(ec.NashKMeans(k, random_state=seed, **options).fit(X).labels_)


def scikit_learn(X: Table, k: int, seed: int, n_init: int = 1) -> Labels:
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=n_init, random_state=seed).fit(X).labels_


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


PEERS: dict[str, Tool] = {
    "scikit-learn": scikit_learn,
    "faiss": faiss_default,
    "faiss, all rows": faiss,
    "superkmeans": superkmeans_default,
    "superkmeans, all rows": superkmeans,
    "e-means": e_means,
}


def sum_of_squares(X: Table, labels: Labels, k: int) -> float:
    """In `f64`, around the means of the labels, whatever centres the library had."""
    labels, step = np.asarray(labels, np.intp).ravel(), max(1, BLOCK_VALUES // X.shape[1])
    blocks = [(X[at : at + step], labels[at : at + step]) for at in range(0, len(X), step)]
    sums = sum(
        csr_array((np.ones(len(own)), (own, np.arange(len(own)))), (k, len(own))) @ rows
        for rows, own in blocks
    )
    means = sums / np.maximum(np.bincount(labels, minlength=k), 1)[:, None]
    return sum(((rows - means[own]) ** 2).sum() for rows, own in blocks)
