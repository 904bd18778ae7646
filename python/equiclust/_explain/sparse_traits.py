"""The traits of a sparse model, from dense models of the few features that can be among them."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import MOST_RESULTS, integer
from equiclust._explain.profile import all_traits, profile_table
from equiclust._explain.traits import largest, z_scores_of
from equiclust._model.fitted import Fitted
from equiclust._model.sparse import SparseFitted
from equiclust._model.tables import cluster_column
from equiclust.typing import Subject

_CLUSTERS_AT_ONCE = 64


def sparse_profile(model: SparseFitted, top: int, subject: Subject) -> pl.DataFrame:
    top, tables = integer("top", top, 1, MOST_RESULTS), []
    for first in range(0, model.clusters, _CLUSTERS_AT_ONCE):
        clusters = range(first, min(first + _CLUSTERS_AT_ONCE, model.clusters))
        narrow = model.narrowed(_leading(model, top, subject, clusters, np.abs), clusters).named(
            None
        )
        table = profile_table(all_traits(narrow, top, subject))
        labels = cluster_column(model.outline).gather(table["cluster"] + first)
        tables.append(table.with_columns(labels))
    return pl.concat(tables)


def for_summary(model: SparseFitted, top: int, shown: int) -> Fitted:
    """All the clusters, with the features that the first ones have most of."""
    features = _leading(model, top, "members", range(min(shown, model.clusters)), np.positive)
    return model.narrowed(features, range(model.clusters))


def _leading(
    model: SparseFitted, top: int, subject: Subject, clusters: range, size: np.ufunc
) -> NDArray[Any]:
    """Each of these clusters' first `top` features, by the `size` of their z-scores."""
    matrices = model.matrices
    own, overall, deviation = (
        matrices[name] for name in ("means", "overall_mean", "overall_deviation")
    )
    if "working_means" in matrices and (subject == "members" or model.scale == "share"):
        own, deviation = matrices["working_means"], matrices["working_deviation"]
        overall = own.run(model.clusters, own.rows)
        own = own if subject == "members" else matrices["points"]
    elif subject != "members" and model.method.row_prototypes:
        own = model.centres
    # The first features stand in for those that no row has.
    used = np.union1d(deviation.columns, np.arange(min(top, model.width)))
    mean, spread = overall.dense(used), deviation.dense(used)
    sizes = (
        size(z_scores_of(own.run(cluster, cluster + 1).dense(used), mean, spread))
        for cluster in clusters
    )
    return used.take(np.unique([largest(one, min(top, len(used))) for one in sizes]))
