"""The four estimators: their options, and what only some of them have."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from equiclust._data.selection import Features, PerRow, Selection
from equiclust._engine.settings import Algorithm, Fuzziness, Missing, Progress, Scale
from equiclust._estimators.base import Model
from equiclust._model.file import read_model

if TYPE_CHECKING:
    from distributed import Client

_SHARED_PARAMETERS = """
    init
        Starting prototypes, k × d in input units. With a start there is one run and no search.
    scale
        `"standard"`, `"robust"`, `"log"`, `"share"` or `"unit"`. Learnt at fit, applied at predict.
    missing
        A row with a null or NaN gets no label (`"skip"`), is an `"error"`, or is labelled by the
        columns it has (`"partial"`). It never takes part in the fit.
    max_iter
        A limit on iterations. By default the fit runs to convergence.
    random_state
        The same seed and rows give the same clusters, in any order and on any number of threads.
    n_threads
        By default, all cores.
    progress
        `"auto"` shows a bar on a terminal or in a notebook once a fit passes two seconds.
    """


class _Documented(Model):
    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__ and cls.__doc__ and "_method" in vars(cls):
            cls.__doc__ = cls.__doc__.rstrip() + _SHARED_PARAMETERS

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores the constructor's arguments unchecked, as scikit-learn requires."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})


class _RowPrototypes(_Documented):
    @property
    def prototype_indices_(self) -> NDArray[np.int64]:
        """Each prototype's position among the training rows."""
        return np.array(self._state.positions, dtype=np.int64)


class KMaxoids(_RowPrototypes):
    """Clusters whose prototypes are real, extreme rows (Bauckhage and Sifa, 2015).

    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"name": list("ABCDE"), "homers": [0, 2, 7, 30, 50]})
    >>> ec.KMaxoids(2).fit(players, id="name").prototypes_["name", "homers"].rows()
    [('A', 0), ('E', 50)]

    Parameters
    ----------
    n_clusters
        The number of clusters.
    n_init
        Restarts. The one with the lowest sum of squares is kept.
    trim
        The share of the rows, the most isolated, that may not be prototypes.
    """

    _method = "KMaxoids"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_init: int = 10,
        trim: float = 0.0,
        init: ArrayLike | pl.DataFrame | None = None,
        scale: Scale = None,
        missing: Missing = "skip",
        max_iter: int | None = None,
        random_state: int = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: Any,
        y: object = None,
        *,
        features: Features | None = None,
        id: str | None = None,
        sample_weight: PerRow | None = None,
        eligible: PerRow | None = None,
        memory_limit: str | int | None = None,
        client: Client | None = None,
    ) -> Self:
        """Cluster the rows of `X`, and return the model.

        `eligible` is a Boolean expression, column or array of the rows that may be prototypes.
        The other arguments are as in `NashKMeans.fit`.
        """
        selection = Selection(features, id, sample_weight, eligible)
        return self._fit(X, selection, self._settings(), memory_limit, client)


class KMedoids(_RowPrototypes):
    """Clusters whose prototypes are the real rows nearest to their means.

    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"name": list("ABCDEF"), "homers": [0, 2, 7, 30, 42, 50]})
    >>> ec.KMedoids(2).fit(players, id="name").prototypes_["name", "homers"].rows()
    [('B', 2), ('E', 42)]

    Parameters
    ----------
    n_clusters
        The number of clusters.
    n_init
        Restarts. The one with the lowest sum of squares is kept.
    """

    _method = "KMedoids"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_init: int = 10,
        init: ArrayLike | pl.DataFrame | None = None,
        scale: Scale = None,
        missing: Missing = "skip",
        max_iter: int | None = None,
        random_state: int = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self._keep(locals())


class NashKMeans(_Documented):
    """k-means that ends in an equilibrium: no row can lower the sum of squares by moving.

    `init` may also be one label per row, to polish another tool's result.

    >>> import equiclust as ec
    >>> model = ec.NashKMeans(2).fit([[0, 0], [1, 0], [2, 3], [9, 9], [11, 9]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1]
    >>> model.cluster_centers_.tolist()
    [[1.0, 1.0], [10.0, 9.0]]

    Parameters
    ----------
    n_clusters
        The number of clusters.
    algorithm
        `"auto"` searches among equilibria. `"s-ibrc"` and `"fs-ibrc"` sweep the rows in order from
        a random or a fuzzy start, as published.
    effort
        Scales the search's budget, which is counted in work and not in time. 0 turns it off.
    fuzziness
        The exponent of the fuzzy start of `"fs-ibrc"`.
    """

    _method = "NashKMeans"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        algorithm: Algorithm = "auto",
        effort: float = 1,
        fuzziness: Fuzziness = "auto",
        init: ArrayLike | pl.DataFrame | None = None,
        scale: Scale = None,
        missing: Missing = "skip",
        max_iter: int | None = None,
        random_state: int = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self._keep(locals())


class FuzzyCMeans(_Documented):
    """Clusters that each row belongs to by degrees.

    >>> import equiclust as ec
    >>> model = ec.FuzzyCMeans(2, fuzziness=2).fit([[0], [1], [2], [9], [11]])
    >>> model.predict_proba([[1], [4]]).round(1).tolist()
    [[1.0, 0.0], [0.8, 0.2]]

    Parameters
    ----------
    n_clusters
        The number of clusters.
    fuzziness
        The exponent m, above 1. `"auto"` chooses one at which the centres stay apart.
    tol
        The fit ends when the objective falls by this share or less.
    n_init
        Restarts, which run on a sample. The best goes on to all rows.
    """

    _method = "FuzzyCMeans"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        fuzziness: Fuzziness = "auto",
        tol: float = 1e-7,
        n_init: int = 4,
        init: ArrayLike | pl.DataFrame | None = None,
        scale: Scale = None,
        missing: Missing = "skip",
        max_iter: int | None = None,
        random_state: int = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self._keep(locals())

    @property
    def objective_(self) -> float | None:
        """The fuzzy objective J, in the scaled space."""
        return self._state.objective

    @property
    def fuzziness_(self) -> float | None:
        """The exponent that was used."""
        return self._state.fuzziness

    def predict_proba(self, X: Any) -> pl.DataFrame | NDArray[np.float64]:
        """Each row's membership of each cluster."""
        return self._per_cluster(X, "memberships")


def load(path: str | os.PathLike[str]) -> KMaxoids | KMedoids | NashKMeans | FuzzyCMeans:
    """Read a model that `save` wrote. It has everything but `labels_`."""
    method, options, fitted, selection = read_model(path)
    kinds = (KMaxoids, KMedoids, NashKMeans, FuzzyCMeans)
    model = next(kind for kind in kinds if kind._method == method)(**options)
    model._fitted, model._selection, model._labels = fitted, selection, None
    return model
