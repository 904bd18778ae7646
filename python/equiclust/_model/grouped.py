"""A model for each group, kept as one stack of their records."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.frame_bytes import Pickled
from equiclust._data.group_keys import GroupKeys
from equiclust._data.group_layout import GroupLayout
from equiclust._data.layout import Layout
from equiclust._data.ragged import Ragged
from equiclust._model.fitted import Fitted, changed_names, core_kind
from equiclust._options.methods import Method
from equiclust.typing import FeatureWeights, Missing, Scale

_NO_KEYS = GroupKeys(pl.DataFrame())


@dataclass(frozen=True, eq=False)
class Grouped:
    """A group that had no row to fit has no values in any field."""

    method: Method
    missing: Missing
    scale: Scale
    feature_weights: FeatureWeights
    clusters: int
    """How many were asked for."""
    layout: GroupLayout
    stack: Mapping[str, Ragged]
    """The fields of the groups' records, whose positions count from each group's first row.

    "table_positions" has the prototypes' positions in the whole table.
    """
    rows: pl.DataFrame | None = None
    ids: pl.Series | None = None
    """Both are of the `cited` rows."""
    keys: GroupKeys = _NO_KEYS
    """An expression's groups have none."""
    is_aligned: bool = False
    """Whether all started from one model, so that a cluster's number means the same in each."""
    names: tuple[str, ...] | None = None

    @property
    def columns(self) -> Layout:
        return self.layout.draft

    def field(self, name: str) -> Ragged:
        return self.stack.get(name) or Ragged(
            np.zeros(0), np.zeros(self.layout.groups + 1, np.int64)
        )

    @property
    def cited(self) -> Ragged:
        """The positions of the rows that the prototypes are, or are mixed from."""
        values, bounds = self.field("components" if self.method.mixes else "positions")
        return Ragged(values[1::3], bounds // 3) if self.method.mixes else Ragged(values, bounds)

    @functools.cached_property
    def numbers(self) -> Ragged:
        """The labels of each group's clusters. Only a small group of a refit skips any."""
        sizes, inherited = self.field("sizes"), self.field("inherited")
        numbers = np.arange(len(sizes.values)) - sizes.bounds[sizes.groups]
        numbers[(inherited.lengths > 0)[sizes.groups]] = inherited.values
        return Ragged(numbers.astype(np.uint32), sizes.bounds)

    def places(self, groups: NDArray[Any], clusters: NDArray[Any]) -> NDArray[np.int64]:
        """Where these groups' clusters are in a field of clusters. `take` must clip them."""
        places: NDArray[np.int64] = self.numbers.bounds.take(groups, mode="clip") + clusters
        return places

    def labels(self, groups: NDArray[Any], clusters: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """From the places that clusters have in their groups."""
        if "inherited" not in self.stack:
            return clusters
        numbers = self.numbers.values.take(self.places(groups, clusters), mode="clip")
        return np.where(clusters == _core.NO_LABEL, clusters, numbers)

    @functools.cached_property
    def label_type(self) -> pl.DataType:
        return pl.UInt32() if self.names is None else pl.Enum(self.names)

    @property
    def titles(self) -> list[str]:
        return list(self.names or map(str, range(self.clusters)))

    def renamed(self, changes: Mapping[Any, str]) -> Grouped:
        if not self.is_aligned:
            raise ValueError(
                "a cluster's number means something else in each group; rename in group(key), or "
                "fit one model of all rows and refit it with by="
            )
        return replace(self, names=changed_names(self.titles, changes))

    def of_group(self, group: int) -> Fitted:
        record = {name: run for name, field in self.stack.items() if len(run := field.at(group))}
        if not record:
            raise ValueError(f"the group {self.keys.title(group)} had no row to fit, so no model")
        cited = slice(*self.cited.bounds[group : group + 2].tolist())
        rows, ids = (
            None if self.rows is None else self.rows[cited],
            None if self.ids is None else self.ids[cited],
        )
        fitted = Fitted.of(record, self, self.layout.of_group(group), rows, ids)
        if self.names is None and "inherited" not in record:
            return fitted
        titles = self.titles
        return fitted.named(tuple(titles[number] for number in self.numbers.at(group)))

    @functools.cached_property
    def core(self) -> _core.GroupModels:
        return self._core(is_lenient=False)

    @functools.cached_property
    def lenient_core(self) -> _core.GroupModels:
        return self._core(is_lenient=True)

    def _core(self, *, is_lenient: bool) -> _core.GroupModels:
        kind = core_kind(self, self.layout.draft)
        return _core.GroupModels(kind, dict(self.stack), self.layout.groups, is_lenient)

    @functools.cached_property
    def null_counts(self) -> NDArray[Any]:
        """For each feature of the draft, the rows of all groups that lacked it."""
        counts = self.field("null_counts")
        total: NDArray[Any] = self.layout.collapsed(
            counts.values, np.flatnonzero(counts.lengths)
        ).sum(axis=0)
        return total

    def __deepcopy__(self, memo: dict[int, Any]) -> Grouped:
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {
            name: Pickled(state[name]) for name in ("rows", "ids") if state[name] is not None
        }
