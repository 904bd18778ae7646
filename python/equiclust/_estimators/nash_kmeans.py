"""The `NashKMeans` estimator."""

from __future__ import annotations

from typing import Literal

from equiclust._estimators.streaming import StreamingEstimator
from equiclust._options.methods import NASH_KMEANS
from equiclust.typing import (
    Algorithm,
    FeatureWeights,
    Fuzziness,
    Init,
    Missing,
    Progress,
    RandomState,
    Scale,
)


class NashKMeans(StreamingEstimator):
    """k-means that ends in an equilibrium: no row can lower the sum of squares by moving.

    Parameters
    ----------
    n_clusters
        The number of clusters.
    algorithm
        `"auto"` searches among equilibria. `"s-ibrc"` and `"fs-ibrc"` sweep the rows in order from
        a random or a fuzzy start, as published. `"lloyd"` and `"elkan"` are read as `"auto"`.
    effort
        Scales the search's budget, which is counted in work and not in time. 0 turns it off.
    tol
        Above 0, stop once a round gains less than this share of the sum of squares. The labels
        still equal `predict`, but are no exact equilibrium. Only for `algorithm="auto"`.
    min_share, max_share
        Limits on each cluster's share of the weight, kept by a price per cluster that `predict`
        also applies. Either at 1/k gives sizes as equal as whole rows and their copies allow.
    fuzziness
        The exponent of the fuzzy start of `"fs-ibrc"`.
    n_init
        How many whole fits to make, of which the best is kept. `"auto"` is 1, or 10 from random
        rows or a function. More `effort` gains more in the same time.
    verbose
        For calls written for scikit-learn. It shows the progress bar.
    copy_x
        For calls written for scikit-learn. It does nothing, since `X` is never changed.
    init
        Starting prototypes in input units: a k × d array, or a frame such as `prototypes_`.
        It may also be one label per row, to polish another tool's result.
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
    >>> import equiclust as ec
    >>> model = ec.NashKMeans(2).fit([[0, 0], [1, 0], [2, 3], [9, 9], [11, 9]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1]
    >>> model.cluster_centers_.tolist()
    [[1.0, 1.0], [10.0, 9.0]]
    """

    __module__ = "equiclust"
    _method = NASH_KMEANS

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        algorithm: Algorithm = "auto",
        effort: float = 1.0,
        tol: float = 0.0,
        min_share: float | None = None,
        max_share: float | None = None,
        fuzziness: Fuzziness = "auto",
        n_init: int | Literal["auto"] = 1,
        verbose: int = 0,
        copy_x: bool = True,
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
        self.algorithm = algorithm
        self.effort = effort
        self.tol = tol
        self.min_share = min_share
        self.max_share = max_share
        self.fuzziness = fuzziness
        self.n_init = n_init
        self.verbose = verbose
        self.copy_x = copy_x
        self.init = init
        self.scale = scale
        self.feature_weights = feature_weights
        self.missing = missing
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress
