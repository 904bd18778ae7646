"""`output="details"`: where each row stands among the prototypes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.columns import blanked
from equiclust._data.memory import require_room
from equiclust._data.parts import Part
from equiclust._engine.job import Job
from equiclust._engine.methods import Method
from equiclust._model.state import Fitted
from equiclust._model.tables import flag_series, float_series, label_series


class Nearest(NamedTuple):
    """For each row, its two nearest prototypes. All four are NaN for a row that has no label."""

    cluster: NDArray[np.float64]
    distance: NDArray[np.float64]
    runner_up: NDArray[np.float64]
    margin: NDArray[np.float64]

    @classmethod
    def measure(cls, model: _core.Model, parts: Sequence[Part], job: Job) -> Nearest:
        return cls(*model.measure(parts, "details", job).reshape(-1, len(cls._fields)).T)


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
        members["is_outlier"] = pl.Boolean()
    return pl.Struct(members)


def details_column(fitted: Fitted, parts: Sequence[Part], job: Job, *, new_rows: bool) -> pl.Series:
    """`new_rows` were not fitted, so some may be outliers or impossible to score."""
    model = fitted.lenient_model if new_rows else fitted.model
    nearest = Nearest.measure(model, parts, job)
    labels = _as_labels(nearest.cluster)
    members = {
        "cluster": label_series(labels, fitted.label_type),
        "distance": float_series(nearest.distance),
        "runner_up": label_series(_as_labels(nearest.runner_up), fitted.label_type),
        "margin": float_series(nearest.margin),
    }
    if fitted.positions is not None:
        if new_rows:
            is_prototype = nearest.distance == 0
        else:
            # Of a prototype's copies in the training rows, only the first is the prototype.
            is_prototype = np.isin(np.arange(len(labels)), fitted.positions)
        members["is_prototype"] = flag_series(is_prototype)
    if fitted.fuzziness is not None:
        shares = model.measure(parts, "memberships", job, fitted.fuzziness)
        members["memberships"] = _lists(shares, fitted.clusters)
    if fitted.components is not None:
        members["weights"] = _lists(model.measure(parts, "mixture", job), fitted.clusters)
        members["residual"] = float_series(model.measure(parts, "residual", job))
    if new_rows:
        limits = fitted.outlier_distances.take(labels, mode="clip")
        members["is_outlier"] = flag_series((nearest.distance > limits) & (fitted.rows_seen > 0))
    table = pl.DataFrame(members)
    if members["distance"].has_nulls():
        table = blanked(table, members["distance"].is_null())
    return table.to_struct("cluster")


def _lists(values: NDArray[np.float64], length: int) -> pl.Series:
    require_room(values=values.size + 2 * values.size // length)
    return pl.Series(values.reshape(-1, length)).arr.to_list()


def _as_labels(clusters: NDArray[np.float64]) -> NDArray[np.uint32]:
    return np.nan_to_num(clusters, nan=_core.NO_LABEL).astype(np.uint32)
