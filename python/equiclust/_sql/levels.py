"""Tests of a category's level in SQL."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from equiclust._data.categories import BLANKS, SPACES
from equiclust._data.level_values import is_value_type
from equiclust._sql.dialects import Syntax, double, joined

_FLOATS = (pl.Float16, pl.Float32, pl.Float64)


class LevelTests:
    """A number or a Boolean is compared by value, since databases spell them differently."""

    def __init__(
        self, dialect: Syntax, column: str, dtype: pl.DataType | None, levels: Sequence[str]
    ) -> None:
        """`levels` are all that will be asked about."""
        self._dialect, self._column, self._levels = dialect, column, frozenset(levels)
        self._dtype = dtype if dtype is not None and is_value_type(dtype) else None
        self._is_whole = dtype.scale == 0 if isinstance(dtype, pl.Decimal) else dtype not in _FLOATS
        if self._dtype is None:
            # PostgreSQL's cast drops the padding that a CHAR(n) column is read with.
            is_padded = dialect.name != "sqlite" and any(level.endswith(" ") for level in levels)
            text = f"concat({column})" if is_padded else f"CAST({column} AS TEXT)"
            self._value = f"{text} COLLATE {dialect.bytewise}"
        else:
            self._value = (dialect.exact if self._is_whole else dialect.number)(column, dtype)

    def among(self, levels: Sequence[str]) -> str:
        if self._dtype in (pl.Float16, pl.Float32):
            return joined(" OR ", map(self._rounds_to, levels))
        return f"({self._value}) IN ({', '.join(map(self._literals, levels))})"

    def is_missing(self) -> str:
        if self._dtype is not None:
            return f"{self._dialect.number(self._column, self._dtype)} IS NULL"
        blanks = ", ".join(map(self._dialect.text, sorted(BLANKS)))
        spaces = " || ".join(f"{self._dialect.character}({ord(space)})" for space in SPACES)
        return f"lower(trim(COALESCE({self._value}, ''), {spaces})) IN ({blanks})"

    def _rounds_to(self, level: str) -> str:
        """`predict` rounds a column to the type that the fit saw."""
        value = (np.float16 if self._dtype == pl.Float16 else np.float32)(level)
        with np.errstate(over="ignore"):
            sides = np.nextafter(value, np.array([-np.inf, np.inf], value.dtype))
        if not np.isfinite(sides).all():
            return f"{self._value} = {self._float(float(value))}"
        low, high = (sides.astype(np.float64) + value) / 2
        return f"{self._value} BETWEEN {double(low)} AND {double(high)}"

    def _literals(self, level: str) -> str:
        if self._dtype is None:
            return self._dialect.text(level)
        if self._dtype == pl.Boolean:
            return "1" if level == "true" else "0"
        if self._is_whole:
            return str(int(level))
        # A column of 32-bit floats holds 1.8 as another number.
        with np.errstate(over="ignore"):
            narrow = np.float32(level)
        values = {float(level)}
        if float(str(narrow)) in values and repr(float(narrow)) not in self._levels:
            values.add(float(narrow))
        return ", ".join(map(self._float, sorted(values)))

    def _float(self, value: float) -> str:
        return double(value) if math.isfinite(value) else "-" * (value < 0) + self._dialect.infinity
