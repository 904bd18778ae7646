"""How each database spells names, text, numbers and times."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from equiclust._data.column import Column

# The Julian days at which SQLite's dates, and its times without a date, are 0.
_UNIX_EPOCH = 2440587.5
_TIME_EPOCH = 2451544.5


@dataclass(frozen=True)
class Dialect:
    """One of the databases."""

    name: str
    quote: str = '"'
    least: str = "LEAST"
    greatest: str = "GREATEST"
    character: str = "chr"
    once: str = ""
    """Ends a subquery, so that it is not worked out again for each use."""

    def identifier(self, name: str) -> str:
        if not name:
            raise ValueError("SQL cannot refer to a column with an empty name; rename it")
        return self.quote + _checked(name).replace(self.quote, self.quote * 2) + self.quote

    def text(self, text: str) -> str:
        quoted = "'" + _checked(text).replace("'", "''") + "'"
        if self.name == "postgres" and "\\" in text:
            # This form means the same whatever `standard_conforming_strings` is.
            return "E" + quoted.replace("\\", "\\\\")
        return quoted

    def column(self, column: Column, place: int | None = None) -> str:
        """`place` is in an array, from 0."""
        if self.name == "sqlite" and (column.field is not None or place is not None):
            raise ValueError(
                f"SQLite has no arrays or structs, as {column.name!r} is; fit on plain columns"
            )
        path = self.identifier(column.name)
        if column.field is not None:
            path = f"({path}).{self.identifier(column.field)}"
        return path if place is None else f"{path}[{place + 1}]"

    def number(self, value: str, dtype: pl.DataType | None) -> str:
        """A column as a double, with NULL for a missing value."""
        if self.name == "sqlite":
            # Its import of a CSV leaves an empty cell as text, which would be read as 0.
            return f"CAST(NULLIF({value}, '') AS REAL)"
        if dtype == pl.Boolean:
            value = f"CAST({value} AS INTEGER)"
        return f"NULLIF(CAST({value} AS DOUBLE PRECISION), 'NaN')"

    def seconds(self, value: str, column: Column) -> str:
        if self.name != "sqlite":
            return f"CAST(EXTRACT(EPOCH FROM {value}) AS DOUBLE PRECISION)"
        if column.kind == "duration":
            raise ValueError(f"SQLite has no durations, as {column.title!r} is; fit on its seconds")
        epoch = _TIME_EPOCH if column.kind == "time" else _UNIX_EPOCH
        return f"round((julianday({value}) - {epoch}) * 86400, 3)"

    def clamp(self, value: str, low: float, high: float) -> str:
        return f"{self.least}({self.greatest}({value}, {double(low)}), {double(high)})"


def double(value: float) -> str:
    """With an exponent, or DuckDB would read it as a decimal."""
    text = repr(float(value))
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text.startswith("-") else text


def _checked(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}; remove it")
    return text


DUCKDB = Dialect("duckdb")
# SQLite would read a name in double quotes as text, if the table lacked that column.
_OTHERS = (
    Dialect("postgres", once=" OFFSET 0"),
    Dialect("sqlite", "`", "min", "max", "char", " LIMIT -1 OFFSET 0"),
)
DIALECTS = {dialect.name: dialect for dialect in (DUCKDB, *_OTHERS)}
