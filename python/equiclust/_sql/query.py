"""The frame of the expression: steps over one row, and then the choice of its cheapest cluster."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from equiclust._sql.dialects import DUCKDB, POSTGRES, Syntax, double, joined


class Query:
    """Each step names some values of the row, and can use only those of the step before."""

    def __init__(self, dialect: Syntax, columns: Iterable[str]) -> None:
        self.dialect = dialect
        self.steps: list[dict[str, str]] = [{}]
        """The first reads the user's columns."""
        self.usable: list[str] = []
        """What a row's first values must meet. Any other row gets NULL, and no later step."""
        self._places: dict[str, int] = {}
        self._centres: list[NDArray[np.float64]] = []
        prefix, lowered = "ec_", [name.lower() for name in columns]
        # No alias may hide one of the user's columns.
        while any(name.startswith(prefix) for name in lowered):
            prefix += "_"
        self._prefix = prefix

    def value(self, name: str) -> str:
        return self._member("r", name, self._places.setdefault(name, len(self._places)))

    def step(self, changes: dict[str, str]) -> None:
        """Adds or replaces these values, and keeps the others."""
        if changes:
            self.steps.append({name: self.value(name) for name in self.steps[-1]} | changes)

    def centre(self, values: NDArray[np.float64]) -> str:
        """A number for each cluster, which the cost can use."""
        self._centres.append(values)
        place = len(self._centres) - 1
        return self._member("c", f"c{place}", place)

    def cheapest(self, cost: str, labels: Sequence[str], order: NDArray[np.intp]) -> str:
        """The label of the least cost. Of equal ones, the first in this order wins."""
        rank = self.centre(np.argsort(order).astype(np.float64))
        table = np.column_stack(self._centres)[order]
        rows, labels = [list(map(double, row)) for row in table], [labels[j] for j in order]
        if self.dialect == DUCKDB:
            return self._lists(cost, labels, rows)
        return self._subquery(f"{cost}, {rank}", labels, rows)

    def _member(self, owner: str, name: str, place: int) -> str:
        # DuckDB's time to plan for a struct grows with the square of its fields.
        return self._prefix + owner + (f"[{place + 1}]" if self.dialect == DUCKDB else f".{name}")

    def _subquery(self, order: str, labels: Sequence[str], rows: list[list[str]]) -> str:
        p, source = self._prefix, ""
        for step in self.steps:
            values = _lines(f"{sql} AS {name}" for name, sql in step.items())
            rest = f"\nFROM {source}" if source else ""
            source = f"(SELECT{values}{rest}{self.dialect.once}) AS {p}r"
            if not rest:
                source += f"\nWHERE {joined(' AND ', self.usable)}"
        # The first row sets the columns' type.
        rows[0] = [f"CAST({number} AS DOUBLE PRECISION)" for number in rows[0]]
        values = _lines(f"({one}, {', '.join(row)})" for one, row in zip(labels, rows, strict=True))
        names = ", ".join(f"c{place}" for place in range(len(self._centres)))
        # Unless it is materialised, PostgreSQL builds this table again for each row.
        choice = (
            f"WITH {p}c(label, {names}) AS MATERIALIZED (VALUES{values})\n"
            f"SELECT {p}c.label\nFROM {p}c, {source}\nORDER BY {order}"
        )
        if self.dialect != POSTGRES:
            return f"({choice} LIMIT 1)"
        # Its planner does not count the cost of a lateral VALUES. Otherwise a few thousand rows
        # start its compiler, which takes twenty times as long as they do.
        return (
            f"(SELECT max({p}v.label) FROM (SELECT 1 AS one OFFSET 0) AS {p}o, LATERAL (VALUES\n"
            f"(({choice} LIMIT {p}o.one)), (NULL)) AS {p}v(label))"
        )

    def _lists(self, cost: str, labels: Sequence[str], rows: list[list[str]]) -> str:
        """DuckDB would keep all rows in memory for a subquery. Here a row is a list of one."""
        p = self._prefix
        first, *later = (
            f"[{_lines(step.get(name, 'NULL') for name in self._places)}]" for step in self.steps
        )
        row = (
            f"[CASE WHEN {joined(' AND ', self.usable)} THEN [{p}r] END\nFOR {p}r IN [{first}]][1]"
        )
        for step in later:
            row = f"[{step}\nFOR {p}r IN {row}]"
        centres = _lines(f"[{', '.join(numbers)}]" for numbers in rows)
        costs = f"[[{cost}\nFOR {p}c IN [{centres}]]\nFOR {p}r IN {row}]"
        place = f"[list_position({p}s, list_min({p}s)) FOR {p}s IN\n{costs}][1]"
        return f"([{', '.join(labels)}][{place}])"


def _lines(items: Iterable[str]) -> str:
    return ",".join(f"\n  {item}" for item in items)
