"""What a rule demands of one feature, in words and in SQL."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from equiclust._data.names import unnamed
from equiclust._data.times import from_seconds
from equiclust._explain.amounts import thousands_mark
from equiclust._explain.rules.questions import Question, Subject
from equiclust._explain.sql.dialects import DUCKDB
from equiclust._explain.sql.levels import LevelTests

# A list of the allowed levels is clearer than one of the others, up to this length.
_FEW_LEVELS = 2

_Levels = tuple[str, ...]


@dataclass(frozen=True)
class Condition:
    """A number from `low` to below `high`, or a level. Either may also allow a missing value."""

    subject: Subject
    low: float = -math.inf
    high: float = math.inf
    only: tuple[_Levels, ...] | None = None
    excluded: tuple[_Levels, ...] = ()
    allows_gap: bool = True

    def given(self, question: Question, answer: bool) -> Condition:
        """The condition, once the question has this answer."""
        new = replace(self, allows_gap=self.allows_gap and question.gap_says_yes == answer)
        if (levels := self.subject.levels) is None:
            if answer:
                return replace(new, high=min(self.high, question.value))
            return replace(new, low=max(self.low, question.value))
        asked = (levels[int(question.value)],) if question.value >= 0 else ()
        return replace(new, only=asked) if answer else replace(new, excluded=self.excluded + asked)

    def text(self) -> str:
        name = self.subject.variable.name
        words = self._range_text(name) if self.subject.levels is None else self._levels_text(name)
        if self._allows_no_value():
            return f"{name} is missing"
        if words is None:
            return f"{name} is known"
        return f"({words}, or missing)" if self.allows_gap and self.subject.has_gaps else words

    def sql(self) -> str:
        """Also rows that the table did not have meet exactly one rule."""
        variable = self.subject.variable
        column, dtype = DUCKDB.column(variable.column, variable.place), variable.series.dtype
        if self.subject.levels is not None:
            levels = LevelTests(DUCKDB, column, dtype)
            is_missing = levels.is_missing()
            tests = [levels.among(sum(self.only, ()))] if self.only else []
            tests += [levels.among(sum(self.excluded, ()), negated=True)] * bool(
                self.excluded and not tests
            )
            tests += [f"NOT ({is_missing})"] * (not self.only and not self.allows_gap)
        else:
            if dtype == pl.Float32:
                column = f"CAST({column} AS DOUBLE PRECISION)"
            # A database takes NaN for the largest number.
            column = f"NULLIF({column}, 'NaN')" if _has_nan(variable.series) else column
            is_missing = f"{column} IS NULL"
            ends = ((">=", self.low), ("<", self.high))
            tests = [
                f"{column} {sign} {_literal(end, dtype)}"
                for sign, end in ends
                if math.isfinite(end)
            ]
            tests = tests or [f"{column} IS NOT NULL"]
        if self._allows_no_value():
            return is_missing
        return (
            f"({' AND '.join(tests)} OR {is_missing})" if self.allows_gap else " AND ".join(tests)
        )

    def _allows_no_value(self) -> bool:
        return self.only == () or self.low >= self.high

    def _range_text(self, name: str) -> str | None:
        dtype = self.subject.variable.series.dtype
        low, high = (
            _spelt(end, dtype) if math.isfinite(end) else None for end in (self.low, self.high)
        )
        if low and high:
            return f"{low} ≤ {name} < {high}"
        return f"{name} ≥ {low}" if low else high and f"{name} < {high}"

    def _levels_text(self, name: str) -> str | None:
        others = [level for level in self.subject.levels or () if level not in self.excluded]
        allowed = self.only or (others if self.excluded and len(others) <= _FEW_LEVELS else ())
        if allowed:
            return f"{name} is {_either(allowed)}"
        return f"{name} is not {_either(self.excluded)}" if self.excluded else None


def _either(groups: Sequence[_Levels]) -> str:
    texts = (
        " or ".join(group) if len(group) <= _FEW_LEVELS else f"one of {len(group):,} rarer levels"
        for group in groups
    )
    return " or ".join(texts)


def _has_nan(series: pl.Series) -> bool:
    return series.dtype.is_float() and bool(unnamed(series).is_nan().any())


def _spelt(value: float, dtype: pl.DataType) -> str:
    if not dtype.is_temporal():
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


def _literal(value: float, dtype: pl.DataType) -> str:
    if dtype == pl.Duration:
        return f"INTERVAL '{value:f} seconds'"
    if dtype.is_temporal():
        return f"'{_moment(value, dtype)}'"
    text = _spelt(value, dtype).replace(",", "")
    # DuckDB reads a plain number as a decimal, and rounds a long one on its way to a double.
    return f"{text}e0" if len(text) > 15 and "e" not in text and not dtype.is_integer() else text
