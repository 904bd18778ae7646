"""Tests of a category's level in SQL."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from equiclust._data.categories import BLANKS, SPACES
from equiclust._explain.sql.dialects import Dialect, double


class LevelTests:
    """A number or a Boolean is compared as such, since databases spell them differently."""

    def __init__(self, dialect: Dialect, column: str, dtype: pl.DataType | None) -> None:
        self._dialect = dialect
        self._dtype = dtype
        self._is_text = dtype is None or not (dtype.is_numeric() or dtype == pl.Boolean)
        if self._is_text:
            self._value = f"CAST({column} AS TEXT)"
        elif dtype is not None and dtype.is_float():
            self._value = dialect.number(column, dtype)
        else:
            self._value = column

    def among(self, levels: Sequence[str], *, negated: bool = False) -> str:
        listed = ", ".join(map(self._literal, levels))
        return f"{self._value} {'NOT IN' if negated else 'IN'} ({listed})"

    def is_missing(self) -> str:
        if not self._is_text:
            return f"{self._value} IS NULL"
        blanks = ", ".join(map(self._dialect.text, sorted(BLANKS)))
        spaces = " || ".join(f"{self._dialect.character}({ord(space)})" for space in SPACES)
        return f"lower(trim(COALESCE({self._value}, ''), {spaces})) IN ({blanks})"

    def _literal(self, level: str) -> str:
        if self._is_text:
            return self._dialect.text(level)
        if self._dtype == pl.Boolean:
            return "TRUE" if level == "true" else "FALSE"
        if self._dtype is not None and self._dtype.is_integer():
            return str(int(level))
        return double(float(np.float32(level)) if self._dtype == pl.Float32 else float(level))
