"""Copies of an estimator: whole in memory, and in a pickle without other rows' values."""

from __future__ import annotations

import copy
from typing import Any, Self

import numpy as np
import polars as pl

from equiclust._data.foreign import as_frame, by_position, in_memory
from equiclust._data.frame_bytes import Pickled
from equiclust._engine.start import SUMMARY, without_suffixes
from equiclust._estimators.fitted import FittedEstimator
from equiclust.typing import Init


class Pickling(FittedEstimator):
    """A pickle holds what the model file holds, the labels, and the options that `clone` needs."""

    init: Init

    def __getstate__(self) -> dict[str, Any]:
        state, features = dict(vars(self)), []
        if self.__sklearn_is_fitted__():
            features = self._fitted.layout.inputs
            state["_selection"] = self._selection.storable()
        return state | {"init": _bare_start(self.init, features)}

    def __copy__(self) -> Self:
        new = object.__new__(type(self))
        vars(new).update(vars(self))
        return new

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        new = memo[id(self)] = copy.copy(self)
        vars(new).update(copy.deepcopy(vars(self), memo))
        return new


def _bare_start(init: Any, features: list[str]) -> Any:
    """`init` without an index, the table that it was cut from, or columns beside the features."""
    init = by_position(init)
    if not hasattr(init, "columns") or (table := as_frame(init)) is None:
        return np.asanyarray(init) if hasattr(init, "__array__") else init
    columns = [series for series in in_memory(table) if series.dtype != pl.Object]
    names = [series.name for series in columns]
    # A start that lacks the features' names is matched to them by position.
    if features and set(features) <= set(names):
        wanted = {*SUMMARY, *without_suffixes(features)}
        plain = zip(columns, without_suffixes(names), strict=True)
        columns = [series for series, name in plain if name in wanted]
    return Pickled(pl.DataFrame(columns))
