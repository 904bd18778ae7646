"""The real rows that show each cluster best."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import MOST_RESULTS, choice, integer
from equiclust._data.rows import Rows
from equiclust._data.source import label_series
from equiclust._model.fitted import Fitted
from equiclust._model.scores import SparseScores
from equiclust._model.tables import beside
from equiclust._options.job import Job
from equiclust._options.values import check_option


def exemplars_table(
    fitted: Fitted, rows: Rows, n: int, kind: str, trim: float, job: Job
) -> pl.DataFrame:
    n, is_central = _checked(n, kind)
    near = mean_points(fitted).ravel() if is_central else None
    table = _ranked(
        fitted, *fitted.core.exemplars(rows.parts, n, near, check_option("trim", trim), job)
    )
    chosen = table["row_index"].to_numpy()
    if rows.frame is None:
        return beside(table, rows.layout.series(rows.take(chosen)))
    return beside(table, rows.frame[chosen].get_columns())


def sparse_exemplars_table(scores: SparseScores, n: int, kind: str) -> pl.DataFrame:
    (n, is_central), (model, rows, values, job) = _checked(n, kind), scores
    means = model.matrices.get("working_means", model.matrices["means"]).run(0, model.clusters)
    near = (
        means._replace(values=means.values * model.figures["unit"]).readable()
        if is_central
        else None
    )
    return _ranked(model.outline, *model.core.exemplars((rows, *values), n, near, job))


def _checked(n: int, kind: str) -> tuple[int, bool]:
    is_central = choice("kind", kind, ("extreme", "central")) == "central"
    return integer("n", n, 1, MOST_RESULTS), is_central


def _ranked(fitted: Fitted, counts: list[int], positions: NDArray[np.uint64]) -> pl.DataFrame:
    clusters = np.repeat(np.arange(fitted.clusters, dtype=np.uint32), counts)
    ranks = np.concatenate([np.arange(1, count + 1, dtype=np.uint32) for count in counts])
    labels = label_series(clusters, fitted.label_type)
    return pl.DataFrame({"cluster": labels, "rank": ranks, "row_index": positions.view(np.int64)})


def mean_points(fitted: Fitted) -> NDArray[np.float64]:
    """The means of each cluster's training rows, in the space of the points."""
    if fitted.training.working is not None:
        return fitted.training.working.means[:-1]
    return fitted.core.scaled(fitted.training.means.ravel()) * fitted.space.unit
