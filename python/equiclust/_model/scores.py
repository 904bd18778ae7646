"""Rows beside the model, or the groups' models, that score them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.group_layout import GroupedRows
from equiclust._data.parts import Part
from equiclust._data.ragged import Ragged
from equiclust._data.roles import RowValues
from equiclust._data.sparse import Csr
from equiclust._model.fitted import Fitted, outlier_distances
from equiclust._model.grouped import Grouped
from equiclust._model.parts import Floats
from equiclust._model.sparse import SparseFitted
from equiclust._options.job import Job

Labels: TypeAlias = NDArray[np.uint32]


class Nearest(NamedTuple):
    """For each row, its two nearest prototypes. All four are NaN for a row that has no label."""

    cluster: Floats
    distance: Floats
    runner_up: Floats
    margin: Floats

    @classmethod
    def measure(cls, model: _core.Model, parts: Sequence[Part], job: Job) -> Nearest:
        values = model.measure(parts, "details", job, by_column=True)
        return cls(*values.reshape(len(cls._fields), -1))


def as_labels(clusters: Floats) -> Labels:
    return np.fmin(clusters, _core.NO_LABEL).astype(np.uint32)


class PlainScores(NamedTuple):
    model: Fitted
    parts: Sequence[Part]
    job: Job
    is_lenient: bool = False
    """Whether a row that cannot be scored has no label, where it would be an error."""

    @property
    def _core(self) -> _core.Model:
        return self.model.lenient_core if self.is_lenient else self.model.core

    def predict(self) -> Labels:
        return self._core.predict(self.parts, self.job)

    def labels(self, clusters: Floats) -> Labels:
        """From the clusters that `nearest` gives."""
        return as_labels(clusters)

    def nearest(self) -> Nearest:
        return Nearest.measure(self._core, self.parts, self.job)

    def nearest_few(self, n: int) -> tuple[Floats, Labels]:
        """The distances and the clusters, with a row for each row."""
        found = self._core.measure(self.parts, "nearest", self.job, n).reshape(-1, 2, n)
        return np.ascontiguousarray(found[:, 0]), as_labels(found[:, 1])

    def lists(self, what: str) -> pl.Series:
        """A value for each cluster."""
        values = self._core.measure(self.parts, what, self.job, self.model.training.fuzziness)
        return pl.Series(values.reshape(-1, self.model.clusters)).arr.to_list()

    def residuals(self) -> Floats:
        return self._core.measure(self.parts, "residual", self.job)

    def are_outliers(self, nearest: Nearest) -> NDArray[np.bool_]:
        limits = self.model.outlier_distances.take(as_labels(nearest.cluster), mode="clip")
        return (nearest.distance > limits) & (self.model.training.rows > 0)

    def percentiles(self, distances: Floats) -> Floats:
        quantiles = self.model.training.distance_quantiles
        return _core.percentiles(
            distances, None, Ragged.single(np.zeros(0) if quantiles is None else quantiles)
        )


class GroupScores(NamedTuple):
    """As `PlainScores`."""

    model: Grouped
    rows: GroupedRows
    groups: NDArray[np.uint32]
    job: Job
    is_lenient: bool = False

    @property
    def _core(self) -> _core.GroupModels:
        return self.model.lenient_core if self.is_lenient else self.model.core

    def predict(self) -> Labels:
        return self.model.labels(self.groups, self._core.predict(self.rows, self.groups, self.job))

    def labels(self, clusters: Floats) -> Labels:
        return self.model.labels(self.groups, as_labels(clusters))

    def nearest(self) -> Nearest:
        return Nearest(*np.ascontiguousarray(self._measure("details", len(Nearest._fields)).T))

    def nearest_few(self, n: int) -> tuple[Floats, Labels]:
        found, counts = self._measure("nearest", 2 * n), np.minimum(self._clusters(), n)[:, None]
        is_there = np.arange(n) < counts
        clusters = np.where(is_there, np.take_along_axis(found, counts + np.arange(n), 1), np.nan)
        return np.where(is_there, found[:, :n], np.nan), self.model.labels(
            self.groups[:, None], as_labels(clusters)
        )

    def lists(self, what: str) -> pl.Series:
        counts = self._clusters()
        most = int(counts.max(initial=1))
        lists = pl.Series(self._measure(what, most)).arr.to_list()
        return lists if (counts == most).all() else lists.list.head(pl.lit(pl.Series(counts)))

    def residuals(self) -> Floats:
        return self._measure("residual", 1).ravel()

    def are_outliers(self, nearest: Nearest) -> NDArray[np.bool_]:
        radii, typical = self.model.field("radii"), self.model.field("typical_distance").sums()
        limits = outlier_distances(radii.values, typical[radii.groups])
        places = self.model.places(self.groups, as_labels(nearest.cluster))
        return nearest.distance > limits.take(places, mode="clip")

    def percentiles(self, distances: Floats) -> Floats:
        return _core.percentiles(distances, self.groups, self.model.field("distance_quantiles"))

    def _clusters(self) -> NDArray[Any]:
        return np.append(self.model.numbers.lengths, 0).take(self.groups, mode="clip")

    def _measure(self, what: str, per_row: int) -> Floats:
        return self._core.measure(self.rows, self.groups, what, per_row, self.job).reshape(
            -1, per_row
        )


class SparseScores(NamedTuple):
    """As `PlainScores`, for what a sparse model says of sparse rows."""

    model: SparseFitted
    rows: Csr
    values: RowValues
    job: Job

    def predict(self) -> Labels:
        return self.nearest_few(1)[1].ravel()

    def nearest(self) -> Nearest:
        distances, clusters = self.nearest_few(min(2, self.model.clusters))
        margins = distances[:, -1] - distances[:, 0]
        numbers = clusters.astype(np.float64)
        return Nearest(numbers[:, 0], distances[:, 0], numbers[:, -1], margins)

    def nearest_few(self, n: int) -> tuple[Floats, Labels]:
        distances, clusters = self.model.core.measure(self.rows, n, self.job)
        return distances.reshape(-1, n), clusters.reshape(-1, n)

    def distances(self) -> Floats:
        return self.model.core.measure(self.rows, None, self.job)[0].reshape(
            -1, self.model.clusters
        )


Scores: TypeAlias = PlainScores | GroupScores
