"""The features that set each cluster apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import MOST_RESULTS, integer
from equiclust._data.memory import require_room
from equiclust._model.state import Fitted
from equiclust._model.tables import cluster_column


class Traits(NamedTuple):
    """A row per cluster, and a column per rank."""

    features: NDArray[np.intp]
    values: NDArray[np.float64]
    z_scores: NDArray[np.float64]

    @classmethod
    def of(cls, fitted: Fitted, top: int, clusters: int) -> Traits:
        """Of the first `clusters` clusters."""
        values = fitted.among_rows[:clusters]
        z_scores = values - fitted.overall_mean
        # A feature that never varies gets a z-score of 0.
        z_scores /= np.where(fitted.overall_deviation > 0, fitted.overall_deviation, np.inf)
        features = _largest(np.abs(z_scores), min(top, fitted.layout.width))
        chosen = (np.take_along_axis(matrix, features, axis=1) for matrix in (values, z_scores))
        return cls(features, *chosen)


def _largest(sizes: NDArray[np.float64], top: int) -> NDArray[np.intp]:
    """The columns of each row's `top` largest values, with ties in order. Only those are sorted."""
    least = np.partition(sizes, -top, axis=1)[:, [-top]]
    rows, columns = np.nonzero(sizes >= least)
    ranked = columns[np.lexsort((-sizes[rows, columns], rows))]
    starts = np.searchsorted(rows, np.arange(len(sizes)))
    places: NDArray[np.intp] = starts[:, None] + np.arange(top)
    return ranked[places]


def profile_table(fitted: Fitted, top: int) -> pl.DataFrame:
    traits = Traits.of(fitted, integer("top", top, 1, MOST_RESULTS), fitted.clusters)
    cluster, rank = np.indices(traits.features.shape).reshape(2, -1)
    feature = traits.features.ravel()
    # Polars makes the clusters, the ranks and the names. It borrows the other columns.
    require_room(values=4 * len(feature), columns=fitted.layout.width)
    return pl.DataFrame(
        {
            "cluster": cluster_column(fitted).gather(cluster),
            "cluster_share": fitted.shares[cluster],
            "rank": pl.Series(rank + 1, dtype=pl.UInt32),
            "feature": pl.Series(fitted.layout.names).gather(feature),
            "prototype": traits.values.ravel(),
            "cluster_mean": fitted.means[cluster, feature],
            "overall_mean": fitted.overall_mean[feature],
            "z_score": traits.z_scores.ravel(),
        }
    )
