"""A run of values for each group."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray


class Ragged(NamedTuple):
    """Group g has the values from the g-th bound to the next."""

    values: NDArray[Any]
    bounds: NDArray[np.int64]

    @classmethod
    def of(cls, values: NDArray[Any], lengths: NDArray[Any]) -> Ragged:
        return cls(values, bounds_of(lengths))

    @classmethod
    def single(cls, values: NDArray[Any]) -> Ragged:
        return cls(values, np.array([0, len(values)], np.int64))

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    @property
    def groups(self) -> NDArray[np.uint32]:
        """Each value's group."""
        return groups_of(self.bounds)

    def at(self, group: int) -> NDArray[Any]:
        return self.values[self.bounds[group] : self.bounds[group + 1]]

    def sums(self) -> NDArray[np.float64]:
        return np.bincount(self.groups, self.values, len(self.bounds) - 1).astype(np.float64)

    def take(self, groups: NDArray[Any]) -> Ragged:
        bounds = bounds_of(self.lengths[groups])
        shifts = np.repeat(self.bounds[groups] - bounds[:-1], np.diff(bounds))
        return Ragged(self.values[np.arange(bounds[-1]) + shifts], bounds)


def bounds_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def groups_of(bounds: NDArray[np.int64]) -> NDArray[np.uint32]:
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.uint32), np.diff(bounds))


def as_lists(values: pl.Series, bounds: NDArray[np.int64]) -> pl.Series:
    """A list for each group."""
    values, filled = values.alias("values"), np.diff(bounds) > 0
    if len(filled) == 1:
        return values.implode()
    frame = pl.DataFrame([pl.Series("group", groups_of(bounds)).set_sorted(), values])
    lists = frame.group_by("group", maintain_order=True).agg("values")["values"]
    if filled.all():
        return lists
    # Place 0 has the empty list.
    return values.clear().implode().append(lists).gather(np.cumsum(filled) * filled)
