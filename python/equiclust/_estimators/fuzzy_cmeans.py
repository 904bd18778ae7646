"""The `FuzzyCMeans` estimator."""

from __future__ import annotations

from typing import Any, overload

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from equiclust._estimators.base import Estimator
from equiclust._model.tables import cluster_columns
from equiclust._options.methods import FUZZY_CMEANS
from equiclust.typing import (
    Data,
    FeatureWeights,
    Fuzziness,
    Init,
    Missing,
    NativeFrame,
    PandasTable,
    Progress,
    RandomState,
    Scale,
)


class FuzzyCMeans(Estimator):
    """Clusters that each row belongs to by degrees.

    Parameters
    ----------
    n_clusters
        The number of clusters.
    fuzziness
        The exponent m, above 1 and at most 20. `"auto"` chooses one that keeps the centres apart.
    tol
        The fit ends when the objective falls by this share or less.
    n_init
        Restarts, which run on a sample. The best goes on to all rows.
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
    objective_ : float
        The fuzzy objective J, in the scaled space.
    fuzziness_ : float
        The exponent that was used.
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
    >>> model = ec.FuzzyCMeans(2, fuzziness=2).fit([[0], [1], [2], [9], [11]])
    >>> model.cluster_centers_.round(1).tolist()
    [[1.0], [10.0]]
    """

    __module__ = "equiclust"
    _method = FUZZY_CMEANS

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        fuzziness: Fuzziness = "auto",
        tol: float = 1e-7,
        n_init: int = 4,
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
        self.fuzziness = fuzziness
        self.tol = tol
        self.n_init = n_init
        self.init = init
        self.scale = scale
        self.feature_weights = feature_weights
        self.missing = missing
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @property
    def objective_(self) -> float:
        """The fuzzy objective J, in the scaled space."""
        objective = self._state.training.objective
        assert objective is not None, "a fuzzy fit has an objective"
        return objective

    @property
    def fuzziness_(self) -> float:
        """The exponent that was used."""
        fuzziness = self._state.training.fuzziness
        assert fuzziness is not None, "a fuzzy fit has an exponent"
        return fuzziness

    @overload
    def predict_proba(self, X: PandasTable) -> Any: ...
    @overload
    def predict_proba(self, X: NativeFrame) -> pl.DataFrame: ...
    @overload
    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]: ...
    def predict_proba(self, X: Data) -> Any:
        """Give each row's membership of each cluster. A row's memberships sum to 1.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.

        Returns
        -------
        polars.DataFrame or numpy.ndarray
            A column per cluster: an array for an array or pandas, and Polars for other frames.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.FuzzyCMeans(2, fuzziness=2).fit([[0], [1], [2], [9], [11]])
        >>> model.predict_proba([[1], [4]]).round(1).tolist()
        [[1.0, 0.0], [0.8, 0.2]]
        """
        values, results = self._measure(X, "memberships")
        is_frame = results.library == "polars"
        return results.table(values, cluster_columns(self._state), "polars") if is_frame else values

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        # scikit-learn reads these of anything that has `predict_proba`.
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags
