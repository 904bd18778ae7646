"""`output="details"`: where each row stands among the prototypes."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.dtypes import blanked
from equiclust._data.source import label_series
from equiclust._model.scores import Scores
from equiclust._model.tables import float_series
from equiclust._options.methods import Method


def details_type(method: Method, label_type: pl.DataType, *, new_rows: bool) -> pl.Struct:
    """The type of `details_column`, which Polars needs before there is a row."""
    members: dict[str, pl.DataType] = {
        "cluster": label_type,
        "distance": pl.Float64(),
        "runner_up": label_type,
        "margin": pl.Float64(),
    }
    if method.row_prototypes:
        members["is_prototype"] = pl.Boolean()
    if method.fuzzy:
        members["memberships"] = pl.List(pl.Float64)
    if method.mixes:
        members |= {"weights": pl.List(pl.Float64), "residual": pl.Float64()}
    if new_rows:
        members |= {"is_outlier": pl.Boolean(), "percentile": pl.Float64()}
    return pl.Struct(members)


def details_column(scores: Scores, prototypes: NDArray[np.intp] | None = None) -> pl.Series:
    """For the training rows, `prototypes` has the positions of any that are rows.

    New rows may be outliers.
    """
    nearest, method, label_type = scores.nearest(), scores.model.method, scores.model.label_type
    members = {
        "cluster": label_series(scores.labels(nearest.cluster), label_type),
        "distance": float_series(nearest.distance),
        "runner_up": label_series(scores.labels(nearest.runner_up), label_type),
        "margin": float_series(nearest.margin),
    }
    if method.row_prototypes:
        is_prototype = nearest.distance == 0
        if prototypes is not None:
            # Of a prototype's copies in the training rows, only the first is the prototype.
            is_prototype = np.bincount(prototypes, minlength=len(is_prototype)) > 0
        members["is_prototype"] = pl.Series(is_prototype)
    if method.fuzzy:
        members["memberships"] = scores.lists("memberships")
    if method.mixes:
        members["weights"] = scores.lists("mixture")
        members["residual"] = float_series(scores.residuals())
    if prototypes is None:
        members["is_outlier"] = pl.Series(scores.are_outliers(nearest))
        members["percentile"] = float_series(scores.percentiles(nearest.distance))
    table = pl.DataFrame(members)
    if members["distance"].has_nulls():
        table = blanked(table, members["distance"].is_null())
    return table.to_struct("cluster")


def nearest_type(label_type: pl.DataType, n: int) -> pl.Struct:
    return pl.Struct({"distances": pl.Array(pl.Float64, n), "clusters": pl.Array(label_type, n)})


def nearest_column(scores: Scores, n: int) -> pl.Series:
    distances, clusters = scores.nearest_few(n)
    labels = label_series(clusters.ravel(), scores.model.label_type).reshape(clusters.shape)
    table = pl.DataFrame(
        {"distances": float_series(distances.ravel()).reshape(clusters.shape), "clusters": labels}
    )
    unlabelled = pl.Series(np.isnan(distances[:, 0]))
    return (blanked(table, unlabelled) if unlabelled.any() else table).to_struct("cluster")
