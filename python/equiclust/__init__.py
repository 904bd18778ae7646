"""Fast, repeatable clustering for Polars: k-maxoids, best-response k-means and fuzzy c-means."""

import os as _os

from equiclust import _core, plot
from equiclust._errors import ConvergenceWarning
from equiclust._estimators.choose_k import choose_k
from equiclust._estimators.methods import FuzzyCMeans, KMaxoids, KMedoids, NashKMeans, load
from equiclust._expressions.clustering import (
    arg_maxoid,
    arg_medoid,
    best_response,
    fuzzy_cmeans,
    k_maxoids,
    k_medoids,
    nash_kmeans,
)

__version__ = _core.VERSION

__all__ = [
    "ConvergenceWarning",
    "FuzzyCMeans",
    "KMaxoids",
    "KMedoids",
    "NashKMeans",
    "arg_maxoid",
    "arg_medoid",
    "best_response",
    "choose_k",
    "fuzzy_cmeans",
    "k_maxoids",
    "k_medoids",
    "load",
    "nash_kmeans",
    "plot",
]

if _simd := _os.environ.get("EQUICLUST_SIMD"):
    _core.use_simd(_simd)
