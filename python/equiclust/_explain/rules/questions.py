"""The yes-or-no questions that a rule can ask of a feature."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from equiclust._data.categories import MOST_LEVELS, UNSEEN
from equiclust._explain.members import Members, totals_by
from equiclust._explain.variables import Variable


@dataclass(frozen=True, eq=False)
class Topic:
    """A feature as rules see it."""

    variable: Variable
    values: NDArray[np.float64]
    """Numbers, seconds or places among the levels, with NaN for a missing one."""
    levels: list[str] | None = None
    """Those that a rule may name. All others share the place after them."""
    others: int = 0
    """How many such others the rows have."""

    @classmethod
    def of(cls, variable: Variable, members: Members) -> Topic:
        if not variable.has_levels:
            return cls(variable, variable.numbers())
        places, texts = variable.levels()
        is_named = np.ones(len(texts), bool)
        if members.least_rows > 1:
            counts = np.bincount(places[members.takes_part] + 1, minlength=len(texts) + 1)
            is_named &= counts[1:] >= members.least_rows
        if (category := variable.column.category) and category.pooled:
            numbers = category.numbers(variable.series)
            is_named[places[(numbers == len(category.levels)) | (numbers == UNSEEN)]] = False
        levels = list(itertools.compress(texts, is_named))
        values = np.r_[np.where(is_named, np.cumsum(is_named) - 1, len(levels)), np.nan][places]
        return cls(variable, values, levels, len(texts) - len(levels))

    @functools.cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.values).any())

    @functools.cached_property
    def distinct(self) -> NDArray[np.float64]:
        """In rising order."""
        return np.unique(self.values[~np.isnan(self.values)])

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

    topic: Topic
    value: float
    gap_says_yes: bool

    def ask(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        values = self.topic.values[rows]
        answers = values < self.value if self.topic.levels is None else values == self.value
        return answers | np.isnan(values) if self.gap_says_yes else answers
