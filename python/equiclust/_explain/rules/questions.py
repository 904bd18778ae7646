"""The yes-or-no questions that a rule can ask of a feature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import MOST_LEVELS
from equiclust._explain.members import totals_by
from equiclust._explain.variables import Variable


@dataclass(frozen=True, eq=False)
class Subject:
    """A feature as rules see it."""

    variable: Variable
    values: NDArray[np.float64]
    """Numbers, seconds or places among the levels, with NaN for a missing one."""
    levels: list[tuple[str, ...]] | None
    """Each alone, but for those that the model takes as one."""
    has_gaps: bool

    @classmethod
    def of(cls, variable: Variable) -> Subject:
        values, levels = _pooled(variable) if variable.has_levels else (variable.numbers(), None)
        return cls(variable, values, levels, bool(np.isnan(values).any()))

    def questions(self, weights: NDArray[np.int64]) -> list[Question]:
        """One for each column of the tree's input. Thresholds are still to be chosen."""
        if self.levels is None:
            return [Question(self, np.inf, gap) for gap in (False, True)[: 1 + self.has_gaps]]
        known = ~np.isnan(self.values)
        totals = totals_by(self.values[known].astype(np.intp), weights[known], len(self.levels))
        commonest = np.argsort(-totals, kind="stable")[: MOST_LEVELS + 1]
        asked = [Question(self, float(place), gap_says_yes=False) for place in commonest]
        return asked + [Question(self, -1.0, gap_says_yes=True)] * (self.has_gaps or not asked)


@dataclass(frozen=True)
class Question:
    """Is a number below `value`, or is a level the one at that place?"""

    subject: Subject
    value: float
    gap_says_yes: bool

    def ask(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        values = self.subject.values[rows]
        answers = values < self.value if self.subject.levels is None else values == self.value
        return answers | np.isnan(values) if self.gap_says_yes else answers


def _pooled(variable: Variable) -> tuple[NDArray[np.float64], list[tuple[str, ...]]]:
    """Each row's place among the levels, of which the model's rare ones share the last."""
    places, texts = variable.levels()
    rare = variable.column.category.rare if variable.column.category else ()
    is_rare = pl.Series(texts, dtype=pl.String).is_in(list(rare)).to_numpy()
    levels: list[tuple[str, ...]] = [
        (text,) for text, pooled in zip(texts, is_rare, strict=True) if not pooled
    ]
    numbers = np.where(is_rare, len(levels), np.cumsum(~is_rare) - 1)
    return np.r_[numbers, np.nan][places], levels + [rare] * bool(rare)
