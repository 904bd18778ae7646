"""`output="details"`: where each row stands among the prototypes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.dtypes import blanked
from equiclust._data.parts import Part
from equiclust._data.source import label_series
from equiclust._model.fitted import Fitted
from equiclust._model.tables import float_series
from equiclust._options.job import Job
from equiclust._options.methods import Method


class Nearest(NamedTuple):
    """For each row, its two nearest prototypes. All four are NaN for a row that has no label."""

    cluster: NDArray[np.float64]
    distance: NDArray[np.float64]
    runner_up: NDArray[np.float64]
    margin: NDArray[np.float64]

    @classmethod
    def measure(cls, model: _core.Model, parts: Sequence[Part], job: Job) -> Nearest:
        values = model.measure(parts, "details", job, by_column=True)
        return cls(*values.reshape(len(cls._fields), -1))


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


def details_column(fitted: Fitted, parts: Sequence[Part], job: Job, *, new_rows: bool) -> pl.Series:
    """`new_rows` were not fitted, so some may be outliers or impossible to score."""
    model = fitted.lenient_core if new_rows else fitted.core
    nearest = Nearest.measure(model, parts, job)
    labels = _as_labels(nearest.cluster)
    members = {
        "cluster": label_series(labels, fitted.label_type),
        "distance": float_series(nearest.distance),
        "runner_up": label_series(_as_labels(nearest.runner_up), fitted.label_type),
        "margin": float_series(nearest.margin),
    }
    if fitted.method.row_prototypes:
        if new_rows:
            is_prototype = nearest.distance == 0
        else:
            # Of a prototype's copies in the training rows, only the first is the prototype.
            is_prototype = np.isin(np.arange(len(labels)), fitted.training.positions or [])
        members["is_prototype"] = pl.Series(is_prototype)
    if fitted.method.fuzzy:
        shares = model.measure(parts, "memberships", job, fitted.training.fuzziness)
        members["memberships"] = _lists(shares, fitted.clusters)
    if fitted.method.mixes:
        members["weights"] = _lists(model.measure(parts, "mixture", job), fitted.clusters)
        members["residual"] = float_series(model.measure(parts, "residual", job))
    if new_rows:
        limits = fitted.outlier_distances.take(labels, mode="clip")
        members["is_outlier"] = pl.Series((nearest.distance > limits) & (fitted.training.rows > 0))
        members["percentile"] = float_series(_percentiles(fitted, nearest.distance))
    table = pl.DataFrame(members)
    if members["distance"].has_nulls():
        table = blanked(table, members["distance"].is_null())
    return table.to_struct("cluster")


def _percentiles(fitted: Fitted, distances: NDArray[np.float64]) -> NDArray[np.float64]:
    if (quantiles := fitted.training.distance_quantiles) is None:
        return np.full(len(distances), np.nan)
    # Read from the far end, a distance that many rows share has none of them nearer.
    return np.interp(-distances, -quantiles[::-1], np.linspace(1, 0, len(quantiles)))


def nearest_few(
    model: _core.Model, parts: Sequence[Part], n: int, job: Job
) -> tuple[NDArray[np.float64], NDArray[np.uint32]]:
    """The distances and the clusters, with a row for each row."""
    found = model.measure(parts, "nearest", job, n).reshape(-1, 2, n)
    return np.ascontiguousarray(found[:, 0]), _as_labels(found[:, 1])


def nearest_type(fitted: Fitted, n: int) -> pl.Struct:
    return pl.Struct(
        {"distances": pl.Array(pl.Float64, n), "clusters": pl.Array(fitted.label_type, n)}
    )


def nearest_column(fitted: Fitted, parts: Sequence[Part], n: int, job: Job) -> pl.Series:
    distances, clusters = nearest_few(fitted.lenient_core, parts, n, job)
    labels = label_series(clusters.ravel(), fitted.label_type).reshape((len(clusters), n))
    table = pl.DataFrame({"distances": pl.Series(distances), "clusters": labels})
    unlabelled = pl.Series(np.isnan(distances[:, 0]))
    return (blanked(table, unlabelled) if unlabelled.any() else table).to_struct("cluster")


def _lists(values: NDArray[np.float64], length: int) -> pl.Series:
    return pl.Series(values.reshape(-1, length)).arr.to_list()


def _as_labels(clusters: NDArray[np.float64]) -> NDArray[np.uint32]:
    return np.fmin(clusters, _core.NO_LABEL).astype(np.uint32)
