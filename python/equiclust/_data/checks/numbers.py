"""Numbers that measure nothing: ids, and the total of the other rows.

Each check first asks a cheap question, which clears nearly every table.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from equiclust._data.categories import listed
from equiclust._data.checks.survey import Run, Survey
from equiclust._data.notices import warn_once

LEAST_FOR_ID = 100
"""Fewer consecutive integers may well be ages or years."""
# An id of which this many times fewer rows are left is still nearly consecutive.
_MOST_THINNING = 5
# Numbers that are drawn at random from an id's range would repeat at least this often.
_LEAST_EXPECTED_REPEATS = 20
# Repeats are sought among this many of the lowest integers, which bounds the memory.
_ID_WINDOW = 2**16

# A spreadsheet holds no more rows than this.
_TOTALLED_ROWS = range(5, 2**20 + 1)
# A total is sought in the first column that can show it, among this many.
_PROBES = 5
# A sheet may have rounded its cells after it summed them.
_TOTAL_TOLERANCE = 1e-3
# Small integers add up by chance. A total towers over the other rows: by this factor at least, once
# the factors of all columns are multiplied.
_LEAST_TOWERING = 8


class _Figures(NamedTuple):
    """Of some values of one feature."""

    size: int = 0
    gaps: int = 0
    sum: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> _Figures:
        rows, total = len(values), values.sum()
        if math.isnan(total):
            values = values[~np.isnan(values)]
            total = values.sum()
        if not len(values):
            return cls(0, rows)
        ends = float(values.min()), float(values.max())
        return cls(len(values), rows - len(values), float(total), *ends)

    def merged(self, other: _Figures) -> _Figures:
        sums = self.size + other.size, self.gaps + other.gaps, self.sum + other.sum
        return _Figures(*sums, min(self.low, other.low), max(self.high, other.high))

    @property
    def magnitude(self) -> float:
        return max(0.0, -self.low, self.high)


def _slack(total: Any, magnitude: Any) -> Any:
    """How far a total of values up to this magnitude may be off. Even 0 has been rounded."""
    return _TOTAL_TOLERANCE * abs(total) + 1e-12 * magnitude


def may_have_total(values: list[float]) -> bool:
    """Whether one of a column's few values is half their sum, or a gap hides that."""
    half = sum(values) / 2
    slack = _slack(half, math.hypot(*values))
    low, high = half - slack, half + slack
    return not math.isfinite(half) or any(low <= value <= high for value in values)


def groups_with_a_half(values: NDArray[np.float64], bounds: NDArray[np.int64]) -> list[int]:
    """The groups whose least or greatest value is half their sum, as a total is."""
    [groups] = np.nonzero(lengths := np.diff(bounds))
    starts, gaps = bounds[groups], np.isnan(values)
    with np.errstate(all="ignore"):
        half = np.add.reduceat(np.where(gaps, 0, values), starts) / 2
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        has_half = np.minimum(abs(half - low), abs(half - high)) <= _slack(
            half, np.maximum(-low, high)
        )
    found: list[int] = groups[has_half & (lengths[groups] >= _TOTALLED_ROWS.start)].tolist()
    return found


def id_error(table: Survey, feature: int, name: str, low: float, high: float) -> ValueError | None:
    """For integers from `low` to `high` that are all different and nearly consecutive."""
    # Integers above 2⁵³ have been rounded, so that up to this many of them are now equal.
    grain = max(1.0, math.ulp(max(-low, high)))
    span = high - low + grain
    if not LEAST_FOR_ID <= span <= _MOST_THINNING * table.rows:
        return None
    rows = table.ask(_count, operator.add, feature)
    is_dense = span <= rows * min(_MOST_THINNING, rows / (2 * _LEAST_EXPECTED_REPEATS))
    if not (is_dense and LEAST_FOR_ID <= rows <= span):
        return None
    repeats = table.ask(_lowest_counts, operator.add, feature, low, min(int(span), _ID_WINDOW))
    # The sparse tail of a measure has no repeats either.
    is_tail = span > _ID_WINDOW > _MOST_THINNING * repeats.sum()
    if is_tail or repeats.max() > (1 if grain == 1 else grain + 1):
        return None
    return ValueError(
        f"column {name!r} has a different integer in each of {rows:,} rows, nearly consecutive as "
        "an id's are; pass it as id=, or leave it out with features=. If it is a measure, name it "
        "among the features or cast it to Float64"
    )


def _count(run: Run, feature: int) -> int:
    return int(np.count_nonzero(~np.isnan(run.column(feature))))


def _lowest_counts(run: Run, feature: int, low: float, window: int) -> NDArray[np.intp]:
    offsets = run.column(feature) - low
    return np.bincount(offsets[offsets < window].astype(np.intp), minlength=window)


class _Mark(NamedTuple):
    """The rows in which a feature has about this value."""

    feature: int
    value: float
    slack: float

    def rows(self, run: Run) -> NDArray[np.bool_]:
        return np.abs(run.column(self.feature) - self.value) <= self.slack


def warn_of_total(table: Survey, features: Sequence[int], names: Sequence[str]) -> None:
    """Of a row that is the sum of the others in each of these features, or else has a gap there."""
    if table.rows not in _TOTALLED_ROWS or (mark := _half_of_a_sum(table, features)) is None:
        return
    # The first few spare a wide table most of the work, if the row has matched by chance.
    if _summed(table, mark, features[:_PROBES]) is None:
        return
    factors = _summed(table, mark, features)
    if factors and math.prod(factors.values()) >= _LEAST_TOWERING:
        warn_once(
            "total",
            f"one row is the sum of all the others in {listed([names[j] for j in factors])}, as a "
            "spreadsheet's Total is; it counts as a row like any other. If it is a total, filter "
            f"it out: its {names[mark.feature]!r} is about {mark.value:g}",
        )


def _half_of_a_sum(table: Survey, features: Sequence[int]) -> _Mark | None:
    """The one row that could be a total, which is half the sum of a column that includes it."""
    for feature in features[:_PROBES]:
        figures = table.ask(_figures, _Figures.merged, feature)
        half = figures.sum / 2
        slack = _slack(half, figures.magnitude)
        is_inside = math.isfinite(half) and figures.low - slack <= half <= figures.high + slack
        mark = _Mark(feature, half, slack)
        rows = table.ask(_count_marked, operator.add, mark) if is_inside else 0
        if rows == 1:
            return mark
        if rows == 0 and figures.gaps == 0:
            break
    return None


def _summed(table: Survey, mark: _Mark, features: Sequence[int]) -> dict[int, float] | None:
    """By what factor the marked row towers in each feature, or None unless it is their sum."""
    figures = table.ask(_marked_and_others, _merge_each, mark, features)
    factors = {}
    for feature, row, others in zip(features, figures[::2], figures[1::2], strict=True):
        if row.size and not abs(row.sum - others.sum) <= _slack(row.sum, others.magnitude):
            return None
        if row.size and others.magnitude:
            factors[feature] = max(1.0, row.magnitude / others.magnitude)
    return factors


def _figures(run: Run, feature: int) -> _Figures:
    return _Figures.of(run.column(feature))


def _count_marked(run: Run, mark: _Mark) -> int:
    return int(np.count_nonzero(mark.rows(run)))


def _marked_and_others(run: Run, mark: _Mark, features: Sequence[int]) -> list[_Figures]:
    marked = mark.rows(run)
    columns = map(run.column, features)
    return [_Figures.of(column[rows]) for column in columns for rows in (marked, ~marked)]


def _merge_each(ours: list[_Figures], theirs: list[_Figures]) -> list[_Figures]:
    return list(map(_Figures.merged, ours, theirs))
