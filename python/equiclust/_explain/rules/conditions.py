"""What a rule demands of one feature, in words and in SQL."""

from __future__ import annotations

import datetime
import math
from collections.abc import Set
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.names import unnamed
from equiclust._data.times import from_seconds
from equiclust._explain.amounts import quoted, thousands_mark
from equiclust._explain.rules.questions import Question, Topic
from equiclust._explain.variables import ALL_ZERO
from equiclust._sql.dialects import DUCKDB
from equiclust._sql.levels import LevelTests

# A list of the allowed levels is clearer than one of the others, up to this length.
_FEW_LEVELS = 2
# A threshold in SQL lies this share off a value: more than a 32-bit float is rounded by.
_CLEARANCE = 1e-6


@dataclass(frozen=True)
class Condition:
    """A number from `low` to below `high`, or a level. Either may also allow a missing value."""

    topic: Topic
    low: float = -math.inf
    high: float = math.inf
    excluded: frozenset[int] = frozenset()
    """Places among the topic's levels, of which the last stands for all others."""
    allows_gap: bool = True

    def given(self, question: Question, answer: bool) -> Condition:
        """The condition, once the question has this answer."""
        new = replace(self, allows_gap=self.allows_gap and question.gap_says_yes == answer)
        if (levels := self.topic.levels) is None:
            if answer:
                return replace(new, high=min(self.high, question.value))
            return replace(new, low=max(self.low, question.value))
        asked = {int(question.value)} if question.value >= 0 else set()
        others = set(range(len(levels) + 1)) - asked
        return replace(new, excluded=self.excluded | (others if answer else asked))

    def text(self) -> str:
        name, gap = self.topic.variable.name, self.topic.variable.gap
        words = self._range_text(name) if self.topic.levels is None else self._levels_text(name)
        if self._allows_no_value():
            return "the row is all 0" if gap == ALL_ZERO else f"{name} is missing"
        if words is None:
            return "the row is not all 0" if gap == ALL_ZERO else f"{name} is known"
        return f"({words}, or {gap})" if self.allows_gap and self.topic.has_gaps else words

    def sql(self) -> str:
        """Also rows that the table did not have meet exactly one rule."""
        variable = self.topic.variable
        column = variable.sql or DUCKDB.column(variable.column, variable.place)
        if variable.column.order:
            is_missing, tests = self._steps_sql(column)
        else:
            is_missing, tests = (
                self._range_sql(column) if self.topic.levels is None else self._levels_sql(column)
            )
        if self._allows_no_value():
            return is_missing
        return (
            f"({' AND '.join(tests)} OR {is_missing})" if self.allows_gap else " AND ".join(tests)
        )

    def _range_sql(self, column: str) -> tuple[str, list[str]]:
        series = self.topic.variable.series
        if series.dtype == pl.Float32:
            column = f"CAST({column} AS DOUBLE PRECISION)"
        # A database takes NaN for the largest number.
        column = f"NULLIF({column}, 'NaN')" if _has_nan(series) else column
        ends = [end for end in ((">=", self.low), ("<", self.high)) if math.isfinite(end[1])]
        tests = [f"{column} {sign} {_literal(end, self.topic)}" for sign, end in ends]
        return f"{column} IS NULL", tests or [f"{column} IS NOT NULL"]

    def _steps_sql(self, column: str) -> tuple[str, list[str]]:
        """A level that the model lacks counts as missing."""
        variable, allowed = self.topic.variable, self._steps()
        sql = LevelTests(DUCKDB, column, variable.series.dtype, variable.column.order)
        return f"NOT COALESCE({sql.among(variable.column.order)}, FALSE)", [
            sql.among(allowed)
        ] if allowed else []

    def _steps(self) -> list[str]:
        """The allowed levels of an ordinal column."""
        return [
            level
            for step, level in enumerate(self.topic.variable.column.order, 1)
            if self.low <= step < self.high
        ]

    def _steps_text(self, name: str) -> str | None:
        variable, allowed = self.topic.variable, self._steps()
        if len(allowed) in (0, len(variable.column.order)):
            return None
        low, high = (quoted(level, variable.series.dtype) for level in (allowed[0], allowed[-1]))
        if len(allowed) == 1:
            return f"{name} is {low}"
        if math.isinf(self.low) or math.isinf(self.high):
            return (
                f"{name} is {high} or lower"
                if math.isinf(self.low)
                else f"{name} is {low} or higher"
            )
        return f"{name} is {low} to {high}"

    def _levels_sql(self, column: str) -> tuple[str, list[str]]:
        """The other levels are never listed, since they may be private."""
        levels = self.topic.levels or []
        sql = LevelTests(DUCKDB, column, self.topic.variable.series.dtype, levels)
        if len(levels) in self.excluded:
            allowed = [level for j, level in enumerate(levels) if j not in self.excluded]
            return sql.is_missing(), [sql.among(allowed)] if allowed else []
        excluded = [levels[j] for j in sorted(self.excluded)]
        tests = [f"NOT ({sql.among(excluded)})"] if excluded else []
        if not (tests and self.allows_gap):
            tests.append(f"NOT ({sql.is_missing()})")
        return sql.is_missing(), tests

    def _allows_no_value(self) -> bool:
        levels = self.topic.levels
        if self.topic.variable.column.order:
            return not self._steps()
        return self.low >= self.high if levels is None else len(self.excluded) > len(levels)

    def _range_text(self, name: str) -> str | None:
        variable = self.topic.variable
        if variable.column.order:
            return self._steps_text(name)
        low, high = (
            (f"{100 * end:.12g}%" if variable.is_share else _spelt(end, variable.series.dtype))
            if math.isfinite(end)
            else None
            for end in (self.low, self.high)
        )
        if low and high:
            return f"{low} ≤ {name} < {high}"
        return f"{name} ≥ {low}" if low else high and f"{name} < {high}"

    def _levels_text(self, name: str) -> str | None:
        if not self.excluded:
            return None
        seen = set(range(len(self.topic.levels or ()) + bool(self.topic.others)))
        if 0 < len(allowed := seen - self.excluded) <= _FEW_LEVELS:
            return f"{name} is {self._either(allowed)}"
        return f"{name} is not {self._either(seen & self.excluded)}"

    def _either(self, places: Set[int]) -> str:
        others = self.topic.others
        rest = "a rarer level" if others == 1 else f"one of {others:,} rarer levels"
        texts = [
            *(quoted(level, self.topic.variable.series.dtype) for level in self.topic.levels or ()),
            rest,
        ]
        return " or ".join(texts[place] for place in sorted(places))


def _has_nan(series: pl.Series) -> bool:
    return series.dtype.is_float() and bool(unnamed(series).is_nan().any())


def _spelt(value: float, dtype: pl.DataType) -> str:
    if not dtype.is_temporal():
        value = float(str(np.float32(value))) if dtype == pl.Float32 else value
        comma = thousands_mark(value)
        return (
            f"{value:{comma}.0f}"
            if value.is_integer() and abs(value) < 1e16
            else f"{value:{comma}}"
        )
    if dtype == pl.Duration:
        length = str(datetime.timedelta(seconds=abs(value))).removesuffix(", 0:00:00")
        return f"-{length}" if value < 0 else length
    return _moment(value, dtype).removesuffix(" 00:00:00")


def _moment(seconds: float, dtype: pl.DataType) -> str:
    moment: datetime.date | datetime.time = from_seconds("", np.array([seconds]), dtype).item()
    return str(moment)


def _clear_of(values: NDArray[np.float64], threshold: float) -> float:
    """A threshold that divides these values alike, whether a database keeps 32 or 64 bits."""
    above = int(np.searchsorted(values, threshold))
    sides = values[above - 1 : above + 1]
    with np.errstate(over="ignore"):
        narrow = np.float32(threshold)
        clear = sides[sides.astype(np.float32) != narrow]
    if len(clear) != 1 or float(narrow) == float(str(narrow)) == threshold:
        return threshold
    room, step = clear[0] / 2 - threshold / 2, _CLEARANCE * abs(threshold)
    if abs(room) < 2 * step:
        return float(threshold + room)
    return float(f"{threshold + math.copysign(step, room):.7g}")


def _literal(value: float, topic: Topic) -> str:
    dtype = topic.variable.series.dtype
    if dtype.is_float() and (clear := _clear_of(topic.distinct, value)) != value:
        value, dtype = clear, pl.Float64()
    if dtype == pl.Duration:
        return f"INTERVAL '{value:f} seconds'"
    if dtype.is_temporal():
        return f"'{_moment(value, dtype)}'"
    text = _spelt(value, dtype).replace(",", "")
    # DuckDB reads a plain number as a decimal, and rounds a long one on its way to a double.
    return f"{text}e0" if len(text) > 15 and "e" not in text and not dtype.is_integer() else text
