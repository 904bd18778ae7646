"""A model file as an estimator of the right class."""

from __future__ import annotations

import os

from equiclust._estimators.archetypes import Archetypes
from equiclust._estimators.fuzzy_cmeans import FuzzyCMeans
from equiclust._estimators.k_maxoids import KMaxoids
from equiclust._estimators.k_medoids import KMedoids
from equiclust._estimators.nash_kmeans import NashKMeans
from equiclust._model.file import read_model

_ESTIMATORS = {
    kind._method.name: kind for kind in (KMaxoids, KMedoids, NashKMeans, FuzzyCMeans, Archetypes)
}


def load(
    path: str | os.PathLike[str],
) -> KMaxoids | KMedoids | NashKMeans | FuzzyCMeans | Archetypes:
    """Read a model that `save` wrote.

    Parameters
    ----------
    path
        The file, from this release or an earlier one.

    Returns
    -------
    Estimator
        A fitted model of the class that was saved. It has everything but `labels_`.

    Examples
    --------
    >>> import equiclust as ec
    >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
    >>> model.save("model.equiclust")
    >>> ec.load("model.equiclust").predict([[3], [8]]).tolist()
    [0, 1]
    """
    saved = read_model(path)
    model = _ESTIMATORS[saved.fitted.method.name](**saved.options)
    return model._keep(saved.fitted, saved.roles, seed=saved.options.get("random_state", 0))
