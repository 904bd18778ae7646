"""How each database spells names, text, numbers and times."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from equiclust._data.column import Column

# The Julian days at which SQLite's dates, and its times without a date, are 0.
_UNIX_EPOCH = 2440587.5
_TIME_EPOCH = 2451544.5

SMALLEST = 2.0**-480
"""If no number but 0 is smaller, no product of two of their differences rounds to 0."""


@dataclass(frozen=True)
class Syntax:
    """One of the databases."""

    name: str
    quote: str = '"'
    character: str = "chr"
    bytewise: str = '"C"'
    """The collation under which only the same text is equal."""
    infinity: str = "CAST('Infinity' AS DOUBLE PRECISION)"
    once: str = ""
    """Ends a subquery, so that it is not worked out again for each use."""

    def identifier(self, name: str) -> str:
        if not name:
            raise ValueError("SQL cannot refer to a column with an empty name; rename it")
        return self.quote + _checked(name).replace(self.quote, self.quote * 2) + self.quote

    def text(self, text: str) -> str:
        # What a backslash means in PostgreSQL's quotes depends on `standard_conforming_strings`.
        pieces = ["'" + piece.replace("'", "''") + "'" for piece in _checked(text).split("\\")]
        return joined(f" || {self.character}(92) || ", pieces) if pieces[1:] else pieces[0]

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

    def exact(self, value: str, dtype: pl.DataType | None) -> str:
        """A column of numbers or Booleans as numbers, with every digit of an integer."""
        if self.name == "sqlite":
            # Its import of a CSV leaves text, in which a cast would read any word or blank as 0.
            return (
                f"CASE WHEN {value} = CAST({value} AS NUMERIC) THEN CAST({value} AS NUMERIC)"
                f" WHEN lower({value}) IN ('true', 't') THEN 1"
                f" WHEN lower({value}) IN ('false', 'f') THEN 0"
                f" WHEN {value} LIKE 'inf%' THEN {self.infinity}"
                f" WHEN {value} LIKE '-inf%' THEN -{self.infinity} END"
            )
        if isinstance(dtype, pl.Array | pl.List):
            dtype = dtype.inner  # type: ignore[assignment]
        return f"CAST({value} AS INTEGER)" if dtype == pl.Boolean else value

    def number(self, value: str, dtype: pl.DataType | None) -> str:
        """A column as a double, with NULL for a missing value."""
        return f"NULLIF(CAST({self.exact(value, dtype)} AS DOUBLE PRECISION), 'NaN')"

    def seconds(self, value: str, column: Column) -> str:
        if self.name != "sqlite":
            return f"CAST(EXTRACT(EPOCH FROM {value}) AS DOUBLE PRECISION)"
        if column.kind == "duration":
            raise ValueError(f"SQLite has no durations, as {column.title!r} is; fit on its seconds")
        epoch = _TIME_EPOCH if column.kind == "time" else _UNIX_EPOCH
        # It reads an offset only as +05:30, where Polars writes +0530, and PostgreSQL +05.
        text = (
            f"CASE WHEN {value} GLOB '*:*[-+]??' THEN {value} || ':00'"
            f" WHEN {value} GLOB '*:*[-+]????'"
            f" THEN substr({value}, 1, length({value}) - 2) || ':' || substr({value}, -2)"
            f" ELSE {value} END"
        )
        # A Julian day is only good to a millisecond.
        fraction = f"CAST(substr({value}, instr({value} || '.', '.')) AS REAL)"
        return f"round((julianday({text}) - {epoch}) * 86400 - {fraction}) + {fraction}"

    def flushed(self, value: str, unit: float) -> str:
        """Rounded to 0 or to at least `SMALLEST` units, if an underflow would end the query."""
        if self.name != "postgres":
            return value
        large = double(SMALLEST * 2**54 * unit)
        return f"({value} + {large} - {large})"


def double(value: float) -> str:
    """With an exponent, or DuckDB would read it as a decimal."""
    assert math.isfinite(value), "each dialect has its own infinity"
    text = repr(float(value))
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text.startswith("-") else text


def clamped(value: str, low: float, high: float) -> str:
    """Unlike LEAST and GREATEST, this keeps a NULL."""
    least, most = double(low), double(high)
    return (
        f"CASE WHEN {value} < {least} THEN {least} WHEN {value} > {most} THEN {most} "
        f"ELSE {value} END"
    )


def joined(operator: str, terms: Iterable[str], most: int = 32) -> str:
    """In brackets, and in groups, since databases limit how deeply operators may nest."""
    listed = list(terms)
    while len(listed) > most:
        listed = [joined(operator, listed[at : at + most]) for at in range(0, len(listed), most)]
    return f"({operator.join(listed)})"


def _checked(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}; remove it")
    return text


DUCKDB = Syntax("duckdb")
POSTGRES = Syntax("postgres", once=" OFFSET 0")
# SQLite would read a name in double quotes as text, if the table lacked that column.
_SQLITE = Syntax("sqlite", "`", "char", "BINARY", "9e999", " LIMIT -1 OFFSET 0")
DIALECTS = {dialect.name: dialect for dialect in (DUCKDB, POSTGRES, _SQLITE)}
