"""The real rows that show each cluster best."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import MOST_RESULTS, choice, integer
from equiclust._data.rows import Rows
from equiclust._data.source import label_series
from equiclust._model.fitted import Fitted
from equiclust._model.tables import beside
from equiclust._options.job import Job
from equiclust._options.values import check_option


def exemplars_table(
    fitted: Fitted, rows: Rows, n: int, kind: str, trim: float, job: Job
) -> pl.DataFrame:
    choice("kind", kind, ("extreme", "central"))
    n = integer("n", n, 1, MOST_RESULTS)
    trim = check_option("trim", trim)
    near = mean_points(fitted).ravel() if kind == "central" else None
    counts, positions = fitted.core.exemplars(rows.parts, n, near, trim, job)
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
    return beside(own, rows.frame[chosen].get_columns())


def mean_points(fitted: Fitted) -> NDArray[np.float64]:
    """The means of each cluster's training rows, in the space of the points."""
    if fitted.training.working is not None:
        return fitted.training.working.means[:-1]
    return fitted.core.scaled(fitted.training.means.ravel()) * fitted.space.unit
