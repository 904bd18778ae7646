"""The features that set each cluster apart."""

from __future__ import annotations

import numpy as np
import polars as pl

from equiclust._checks import MOST_RESULTS, integer
from equiclust._data.memory import require_room
from equiclust._model.state import Fitted
from equiclust._model.tables import cluster_column


def profile_table(fitted: Fitted, top: int) -> pl.DataFrame:
    top = integer("top", top, 1, MOST_RESULTS)
    # A feature that never varies gets a z-score of 0.
    deviation = np.where(fitted.overall_deviation > 0, fitted.overall_deviation, np.inf)
    z_scores = (fitted.centres - fitted.overall_mean) / deviation
    ranked = np.argsort(-np.abs(z_scores), axis=1, kind="stable")[:, :top]
    cluster, rank = np.indices(ranked.shape).reshape(2, -1)
    feature = ranked.ravel()
    # Polars makes the clusters, the ranks and the names. It borrows the other columns.
    require_room(values=4 * len(feature), columns=fitted.layout.width)
    return pl.DataFrame(
        {
            "cluster": cluster_column(fitted).gather(cluster),
            "cluster_share": fitted.shares[cluster],
            "rank": pl.Series(rank + 1, dtype=pl.UInt32),
            "feature": pl.Series(fitted.layout.names).gather(feature),
            "prototype": fitted.centres[cluster, feature],
            "cluster_mean": fitted.means[cluster, feature],
            "overall_mean": fitted.overall_mean[feature],
            "z_score": z_scores[cluster, feature],
        }
    )
