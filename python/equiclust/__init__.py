"""Fast, repeatable clustering for Polars: best-response k-means, k-maxoids, archetypes and more."""

import os as _os

from equiclust import _core, plot
from equiclust import typing as typing
from equiclust._choosing.choose_k import choose_k
from equiclust._errors import ConvergenceWarning, DataWarning, NotFittedError
from equiclust._estimators.archetypes import Archetypes
from equiclust._estimators.base import Estimator
from equiclust._estimators.fuzzy_cmeans import FuzzyCMeans
from equiclust._estimators.k_maxoids import KMaxoids
from equiclust._estimators.k_medoids import KMedoids
from equiclust._estimators.load import load
from equiclust._estimators.nash_kmeans import NashKMeans
from equiclust._explain.comparison import Comparison
from equiclust._explain.report.document import Report
from equiclust._expressions.audit import best_response
from equiclust._expressions.clustering import (
    archetypes,
    fuzzy_cmeans,
    k_maxoids,
    k_medoids,
    nash_kmeans,
)
from equiclust._expressions.positions import arg_maxoid, arg_medoid

__version__ = _core.VERSION

# `typing` is left out, or `import *` would hide the standard library's module.
__all__ = [
    "Archetypes",
    "Comparison",
    "ConvergenceWarning",
    "DataWarning",
    "Estimator",
    "FuzzyCMeans",
    "KMaxoids",
    "KMedoids",
    "NashKMeans",
    "NotFittedError",
    "Report",
    "archetypes",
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
