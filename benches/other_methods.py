"""The methods other than plain k-means, each against its best known peer. `calls.py` runs it."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import equiclust as ec
import numpy as np
import tables
from harness import Rows, in_new_process, percent_above, timed
from tables import Table

# A fit gives what its method minimises.
Fit = Callable[[Table, int], float]


def ours(method: type[ec.Estimator], X: Table, k: int, **options: Any) -> float:
    model = method(k, **options).fit(X)
    if method is ec.Archetypes:
        return 1 - model.explained_variance_
    return model.objective_ if method is ec.FuzzyCMeans else model.inertia_


def tsam(X: Table, k: int) -> float:
    from tsam.algorithms.k_maxoids import KMaxoids

    np.random.seed(0)
    return -ec.NashKMeans.from_centers(KMaxoids(k).fit(X).cluster_centers_).score(X)


def fasterpam(X: Table, k: int) -> float:
    import kmedoids
    from sklearn.metrics.pairwise import euclidean_distances

    # Given one array twice, OpenBLAS takes a path that can crash at this size.
    return kmedoids.fasterpam(
        euclidean_distances(X, X.copy(), squared=True), k, random_state=0
    ).loss


def scikit_fuzzy(X: Table, k: int) -> float:
    from skfuzzy import cmeans

    return cmeans(X.T, k, 1.3, 0.005, 1000, seed=0)[4][-1]


def spams(X: Table, k: int) -> float:
    """Its archetypes are judged by their best mixtures, as ours are."""
    from spams import archetypalAnalysis

    # It prints every iteration, from C.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    points = archetypalAnalysis(np.asfortranarray(X.T, np.float64), p=k).T
    return 1 - ec.KMaxoids(k).fit(points).explained_variance(X)


def constrained(X: Table, k: int) -> float:
    from k_means_constrained import KMeansConstrained

    return KMeansConstrained(k, size_min=-(-len(X) // 20), n_init=1, random_state=0).fit(X).inertia_


CASES: dict[str, tuple[Fit, Fit]] = {
    "KMaxoids, n_init=100": (partial(ours, ec.KMaxoids, n_init=100), tsam),
    "KMedoids": (partial(ours, ec.KMedoids), fasterpam),
    "FuzzyCMeans, m = 1.3": (partial(ours, ec.FuzzyCMeans, fuzziness=1.3), scikit_fuzzy),
    "Archetypes": (partial(ours, ec.Archetypes), spams),
    "NashKMeans, min_share=0.05": (partial(ours, ec.NashKMeans, min_share=0.05), constrained),
}


def warm(fit: Fit, X: Table, k: int) -> tuple[float, float]:
    fit(X[:200], 2)
    return timed(partial(fit, X, k))


def methods() -> Rows:
    for name, X in (("digits", tables.digits()), ("batting", tables.batting()[::10].copy())):
        for method, fits in CASES.items():
            (seconds, error), (theirs, their_error) = (
                in_new_process(warm, fit, X, 9) for fit in fits
            )
            yield {
                "table": f"{name}, {len(X):,} rows",
                "method": method,
                "ms": 1000 * seconds,
                "peer": fits[1].__name__,
                "× as fast": theirs / seconds,
                "its error": percent_above(their_error, error),
            }
