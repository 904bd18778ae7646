"""The `KMaxoids` estimator."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from equiclust._estimators.streaming import StreamingEstimator
from equiclust._options.methods import K_MAXOIDS
from equiclust.typing import FeatureWeights, Init, Missing, Progress, RandomState, Scale


class KMaxoids(StreamingEstimator):
    """Clusters whose prototypes are real, extreme rows (Bauckhage and Sifa, 2015).

    Parameters
    ----------
    n_clusters
        The number of clusters.
    n_init
        Restarts. The one with the lowest sum of squares is kept.
    trim
        The share of the rows, the most isolated, that may not be prototypes.
    init
        Starting prototypes in input units: a k × d array, or a frame such as `prototypes_`.
        Cluster j is the one that started at `init[j]`. With a start there is one run and no search.
        `"random"` starts from random rows, `"k-means++"` is the default, and a function is
        called as in scikit-learn.
    scale
        `"auto"` for a raw table, `"standard"`, `"robust"`, `"log"`, `"share"`, `"unit"`, or a dict
        by name or selector. A dict also takes `"category"` and `"ordinal"`, and the columns that it
        leaves out get `"auto"`. Learnt at fit, applied at predict.
    feature_weights
        A dict by name or selector, which multiplies those columns' parts of the squared distance.
        Not with `"share"` or `"unit"`.
    missing
        A row with a null or NaN takes part by the values that it has (`"partial"`), gets no label
        (`"skip"`), or is an `"error"`.
    max_iter
        A limit on iterations. By default the fit runs to convergence. Reaching the limit warns,
        and can leave a cluster empty.
    random_state
        The same seed and rows give the same clusters, in any order and on any number of threads.
        None, a `RandomState` or a `Generator` gives each fit a new seed.
    n_threads
        By default, all cores, or the fewer of `POLARS_MAX_THREADS` and `OMP_NUM_THREADS`.
    progress
        `"auto"` shows a bar on a terminal or in a notebook once a fit passes two seconds.

    Attributes
    ----------
    labels_ : polars.Series or numpy.ndarray
        Each training row's cluster. Without a start, they are numbered by falling weight.
    prototypes_ : polars.DataFrame
        A row per cluster, with its size, its share and its prototype.
    cluster_centers_ : numpy.ndarray
        The prototypes in input units, k × d.
    prototype_indices_ : numpy.ndarray
        Each prototype's position among the training rows.
    preprocessing_ : polars.DataFrame
        A row per column, with its type, its treatment, its weight and its share of nulls.
    groups_ : polars.DataFrame
        After a fit with `by=`, a row per group, with its keys, its rows and its inertia.
    agreement_ : polars.DataFrame
        After `refit`, the share of each cluster's rows that the old model labels the same.
    inertia_ : float
        The weighted sum of squared distances to the prototypes, in the scaled space.
    n_iter_ : int
        The iterations over the rows.
    converged_ : bool
        False if `max_iter` stopped the fit.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : numpy.ndarray
        Their names, after a fit on a frame.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"name": list("ABCDE"), "homers": [0, 2, 7, 30, 50]})
    >>> ec.KMaxoids(2).fit(players, id="name").prototypes_["name", "homers"].rows()
    [('A', 0), ('E', 50)]
    """

    __module__ = "equiclust"
    _method = K_MAXOIDS

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_init: int = 10,
        trim: float = 0.0,
        init: Init = None,
        scale: Scale = None,
        feature_weights: FeatureWeights = None,
        missing: Missing = "partial",
        max_iter: int | None = None,
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.trim = trim
        self.init = init
        self.scale = scale
        self.feature_weights = feature_weights
        self.missing = missing
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @property
    def prototype_indices_(self) -> NDArray[np.int64]:
        """Each prototype's position among the training rows."""
        return self._positions()
