"""A model of sparse rows, whose prototypes and means are sparse too."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.arrays import check_dense_limits
from equiclust._data.layout import Layout
from equiclust._data.sparse import Csr
from equiclust._model.fitted import Fitted
from equiclust._model.record import Record
from equiclust._options.methods import Method
from equiclust.typing import Missing


@dataclass(frozen=True, eq=False)
class SparseFitted:
    """A record in two parts. Whatever has no sparse form works on a dense model made of it."""

    method: Method
    missing: Missing
    scale: Any
    figures: Record
    matrices: Mapping[str, Csr]
    """The fields that have a value for each feature."""
    feature_names: tuple[str, ...] | None
    names: tuple[str, ...] | None = None

    @property
    def feature_weights(self) -> None:
        return None

    @property
    def width(self) -> int:
        return self.matrices["points"].width

    @property
    def clusters(self) -> int:
        return self.matrices["points"].rows

    @functools.cached_property
    def centres(self) -> Csr:
        """In input units."""
        points = self.matrices["points"]
        values = points.values / self.figures["unit"].item()
        implied = points._replace(values=values**2 if self.scale == "share" else values)
        return self.matrices.get("centres", implied)

    @functools.cached_property
    def core(self) -> _core.SparseModel:
        points = self.matrices["points"].readable()
        return _core.SparseModel(points, self.scale, self.figures["unit"].item())

    @property
    def columns(self) -> Layout:
        """Slow for millions of features."""
        return (
            Layout.named(self.feature_names) if self.feature_names else Layout.numbered(self.width)
        )

    @functools.cached_property
    def dense(self) -> Fitted:
        check_dense_limits(self.width, self.clusters)
        return self._as_dense(self.columns, None, range(self.clusters))

    @functools.cached_property
    def outline(self) -> Fitted:
        """For what does not depend on the features, such as the clusters' sizes and names."""
        return self.narrowed(np.arange(1), range(self.clusters))

    def narrowed(self, features: NDArray[Any], clusters: range) -> Fitted:
        """What it says of some features, which are in rising order, in a run of its clusters."""
        names = tuple(
            self.feature_names[feature] if self.feature_names else f"column_{feature}"
            for feature in features.tolist()
        )
        return replace(self._as_dense(Layout.named(names), features, clusters), is_narrowed=True)

    def _as_dense(self, layout: Layout, features: NDArray[Any] | None, clusters: range) -> Fitted:
        own = slice(clusters.start, clusters.stop)
        record = {
            name: values[own] if name in _PER_CLUSTER else values
            for name, values in self.figures.items()
        }
        for name, matrix in {**self.matrices, "centres": self.centres}.items():
            runs = [(own.start, own.stop)] * (name not in _OVERALL)
            runs += [(matrix.rows - 1, matrix.rows)] * (name in _OVERALL + _WITH_OVERALL)
            record[name] = np.concatenate(
                [matrix.run(*run).dense(features).ravel() for run in runs]
            )
        record["origin"] = np.zeros(layout.width)
        record["factor"] = np.full(layout.width, self.figures["unit"].item())
        record["null_counts"] = np.zeros(layout.width)
        return Fitted.of(record, self, layout, from_frame=False).named(
            self.names and self.names[own]
        )

    def renamed(self, changes: Mapping[Any, str]) -> SparseFitted:
        return replace(self, names=self.outline.renamed(changes).prototypes.names)

    def __deepcopy__(self, memo: dict[int, Any]) -> SparseFitted:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


_PER_CLUSTER = ("sizes", "shares", "radii", "positions", "agreeing")
_OVERALL = ("overall_mean", "overall_deviation", "working_deviation")
# These have a row for each cluster, and a last one for all rows.
_WITH_OVERALL = ("working_means", "mean_shares")
