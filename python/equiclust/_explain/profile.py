"""What sets each cluster apart: its features, and its rows."""

from __future__ import annotations

import numpy as np
import polars as pl

from equiclust._data.memory import gather, require_room
from equiclust._data.selection import Rows
from equiclust._errors import choice, integer, number
from equiclust._model.state import Fitted
from equiclust._model.tables import beside, cluster_column, label_series

_MOST = 2**31


def profile_table(fitted: Fitted, top: int) -> pl.DataFrame:
    deviation = np.where(fitted.overall_deviation > 0, fitted.overall_deviation, np.inf)
    z_scores = (fitted.centres - fitted.overall_mean) / deviation
    ranked = np.argsort(-np.abs(z_scores), axis=1, kind="stable")[
        :, : integer("top", top, 1, _MOST)
    ]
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


def exemplars_table(
    fitted: Fitted, rows: Rows, n: int, kind: str, trim: float, threads: int | None
) -> pl.DataFrame:
    choice("kind", kind, ("extreme", "central"))
    n, trim = integer("n", n, 1, _MOST), number("trim", trim, 0, 1)
    job = (fitted.layout.names, threads, None)
    counts, positions = fitted.model.exemplars(rows.parts, n, kind == "extreme", trim, job)
    chosen = positions.view(np.int64)
    clusters = np.repeat(np.arange(fitted.clusters, dtype=np.uint32), counts)
    ranks = np.concatenate([np.arange(1, count + 1, dtype=np.uint32) for count in counts])
    own = [
        label_series(clusters, fitted.label_type),
        pl.Series("rank", ranks),
        pl.Series("row_index", chosen),
    ]
    if rows.frame is None:
        return beside(own, rows.layout.series(rows.take(chosen)))
    return beside(own, gather(rows.frame, chosen).get_columns())
