"""One SQL expression that labels a row as `predict` does.

It is a subquery in three layers: the row's numbers and levels, its features in the scaled space,
and its cost in each cluster, which come from a table of VALUES.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from equiclust import _core
from equiclust._checks import choice
from equiclust._data.column import Column
from equiclust._engine.scaling import ON_SPHERE
from equiclust._explain.sql.dialects import DIALECTS, Dialect, double
from equiclust._explain.sql.levels import LevelTests
from equiclust._model.state import Fitted

# PostgreSQL's tables have at most 1,664 columns.
_MOST_FEATURES = 1_500
# More make a text of over a few megabytes.
_MOST_NUMBERS = 200_000

# A row with a larger value in the scaled space gets no label, or its square could overflow.
_FARTHEST = 1e150
_UNSEEN = -1


def assignment_sql(fitted: Fitted, dialect: str) -> str:
    spelling = DIALECTS[choice("dialect", dialect, DIALECTS)]
    _check_expressible(fitted, spelling)
    return _Assignment(fitted, spelling).sql()


def _check_expressible(fitted: Fitted, dialect: Dialect) -> None:
    layout = fitted.layout
    if fitted.components is not None:
        raise ValueError(
            "SQL cannot express Archetypes, whose label comes from solving for each row's mixture; "
            "use predict_expr(), or rules() for an approximation"
        )
    levels = sum(len(column.category.rare) for column in layout.columns if column.category)
    if layout.width > _MOST_FEATURES or fitted.points.size + levels > _MOST_NUMBERS:
        raise ValueError(
            f"this model is too large for SQL, which takes {_MOST_FEATURES:,} features and "
            f"{_MOST_NUMBERS:,} clusters × features or rare levels; use predict_expr()"
        )
    if dialect.name != "postgres" and len({name.lower() for name in layout.inputs}) < len(
        layout.inputs
    ):
        raise ValueError(
            f"{dialect.name} cannot tell apart columns that differ only in case; rename one"
        )


class _Assignment:
    """Collects each layer's parts, a feature at a time."""

    def __init__(self, fitted: Fitted, dialect: Dialect) -> None:
        self.fitted = fitted
        self.dialect = dialect
        self.prefix = "ec_"
        # No alias may hide one of the user's columns.
        while any(name.lower().startswith(self.prefix) for name in fitted.layout.inputs):
            self.prefix += "_"
        self.inputs: dict[str, str] = {}
        self.features: dict[str, str] = {}
        self.centres: dict[str, NDArray[np.float64]] = {}
        self.usable: list[str] = []
        self.present: list[str] = []
        self.terms: list[str] = []

    def sql(self) -> str:
        fitted, layout = self.fitted, self.fitted.layout
        for number, (column, span) in enumerate(zip(layout.columns, layout.spans, strict=True)):
            if column.category:
                self._add_category(number, column, span)
            else:
                for place, feature in enumerate(range(span.start, span.stop)):
                    self._add_number(number, feature, None if column.width is None else place)
        cost = self._cosine_cost() if fitted.scale in ON_SPHERE else _joined(" + ", self.terms)
        # A tie goes to the smaller coordinates or, under prices, to the lower number.
        ranks = np.argsort(np.lexsort(fitted.points.T[::-1]))
        if fitted.prices is not None:
            ranks = np.arange(fitted.clusters)
            cost += f" + {self._centre('price', fitted.prices / fitted.unit / fitted.unit)}"
        self.usable.append(_joined(" OR ", self.present))
        rank = self._centre("rank", ranks.astype(np.float64))
        p, once = self.prefix, self.dialect.once
        return (
            f"(WITH {p}centres({p}label, {', '.join(self.centres)}) AS (VALUES\n{self._values()})\n"
            f"SELECT {p}label FROM (\n"
            f"  SELECT\n{_listed(self.features, 4)}\n"
            f"  FROM (SELECT\n{_listed(self.inputs, 4)}{once}) AS {p}inputs\n"
            f"  WHERE {_joined(' AND ', self.usable)}{once}\n"
            f") AS {p}features CROSS JOIN {p}centres\n"
            f"ORDER BY {cost}, {rank} LIMIT 1)"
        )

    def _values(self) -> str:
        fitted = self.fitted
        labels = fitted.titles if fitted.names is None else map(self.dialect.text, fitted.names)
        rows = [list(map(double, row)) for row in np.column_stack(list(self.centres.values()))]
        # The first row sets the columns' type.
        rows[0] = [f"CAST({number} AS DOUBLE PRECISION)" for number in rows[0]]
        return ",\n".join(
            f"  ({label}, {', '.join(row)})" for label, row in zip(labels, rows, strict=True)
        )

    def _centre(self, name: object, values: NDArray[np.float64]) -> str:
        """Adds a column to the table of clusters, and returns its name."""
        self.centres[alias := f"{self.prefix}c{name}"] = values
        return alias

    def _add_category(self, number: int, column: Column, span: slice) -> None:
        """A level's cost in each cluster is worked out here, and only looked up in SQL."""
        fitted, category = self.fitted, column.category
        assert category is not None
        tests = LevelTests(self.dialect, self.dialect.column(column), fitted.layout.type_of(number))
        groups = [(level,) for level in category.levels] + [category.rare] * bool(category.rare)
        cases = "".join(f" WHEN {tests.among(levels)} THEN {j}" for j, levels in enumerate(groups))
        level = f"{self.prefix}x{span.start}"
        self.inputs[level] = f"CASE{cases} WHEN NOT ({tests.is_missing()}) THEN {_UNSEEN} END"
        self.features[level] = level
        self.present.append(f"{level} > {_UNSEEN}")
        if fitted.missing != "partial":
            self.usable.append(f"{level} IS NOT NULL")
        places = (np.eye(category.features) - fitted.origin[span]) * fitted.factor[span]
        lookups = ""
        for j, place in enumerate(places):
            costs = (((place - fitted.points[:, span]) / fitted.unit) ** 2).sum(axis=1)
            lookups += f" WHEN {j} THEN {self._centre(span.start + j, costs)}"
        self.terms.append(f"CASE {level}{lookups} ELSE 0 END")

    def _add_number(self, number: int, feature: int, place: int | None) -> None:
        fitted, dialect = self.fitted, self.dialect
        column = fitted.layout.columns[number]
        raw = dialect.column(column, place)
        x, z = f"{self.prefix}x{feature}", f"{self.prefix}z{feature}"
        is_time = column.kind != "number"
        self.inputs[x] = (
            dialect.seconds(raw, column)
            if is_time
            else dialect.number(raw, fitted.layout.type_of(number))
        )
        value = x
        for _, constant, tolerance in (c for c in fitted.constants if c[0] == feature):
            is_near = f"abs({x} - {double(constant)}) <= {double(tolerance)}"
            value = f"(CASE WHEN {is_near} THEN {double(constant)} ELSE {x} END)"
        factor = float(fitted.factor[feature]) / fitted.unit
        curved, domain = self._curve(feature, value, factor)
        self.present.append(f"{x} IS NOT NULL")
        self.usable.append(
            f"COALESCE({domain}, {'TRUE' if fitted.missing == 'partial' else 'FALSE'})"
        )
        if fitted.scale in ON_SPHERE:
            self.features[z] = curved
            return
        self.features[z] = f"({curved} - {double(fitted.origin[feature])}) * {double(factor)}"
        gap = f"({z} - {self._centre(feature, fitted.points[:, feature] / fitted.unit)})"
        self.terms.append(f"COALESCE({gap} * {gap}, 0)")

    def _curve(self, feature: int, x: str, factor: float) -> tuple[str, str]:
        """The value after its curve, and whether it is in that curve's domain."""
        fitted, clamp = self.fitted, self.dialect.clamp
        has_own = bool(fitted.curves) or not fitted.layout.is_numeric
        name, numbers = (
            fitted.curves[feature] if fitted.curves else (None if has_own else fitted.scale, [])
        )
        is_finite = f"abs({x}) <= {double(np.finfo(float).max)}"
        if name == "bend":
            centre, spread, low, high = numbers
            free = f"asinh(({x} - {double(centre)}) / {double(spread)})"
            outer, inner = double(_core.OUTER_SLOPE), double(1 - _core.OUTER_SLOPE)
            return f"({outer} * {free} + {inner} * {clamp(free, low, high)})", is_finite
        if name == "between":
            low, high = numbers
            end, step = clamp(x, low, high), double(high - low or max(abs(high), 1))
            return f"({end} + {step} * asinh(({x} - {end}) / {step}))", is_finite
        if name == "log":
            return f"ln(1 + {x})", f"{x} > -1 AND {is_finite}"
        if name == "share":
            return f"sqrt({x})", f"{x} BETWEEN 0 AND {double(_FARTHEST)}"
        return x, f"abs({x}) <= {double(min(_FARTHEST / factor, 1e300))}"

    def _cosine_cost(self) -> str:
        """The squared distance less 1. A centre is stretched over the features that a row has."""
        fitted = self.fitted
        points = fitted.points / fitted.factor + fitted.origin
        pairs = [(z, self._centre(j, points[:, j])) for j, z in enumerate(self.features)]
        dot = _joined(" + ", (f"COALESCE({z} * {c}, 0)" for z, c in pairs))
        length = _joined(" + ", (f"COALESCE({z} * {z}, 0)" for z, _ in pairs))
        part = _joined(" + ", (f"COALESCE({c} * {c} + 0 * {z}, 0)" for z, c in pairs))
        whole = self._centre("length", (points**2).sum(axis=1))
        cosine = f"COALESCE({dot} / NULLIF(sqrt({length}), 0), 0)"
        return f"COALESCE({whole} - 2 * {cosine} * sqrt({whole} / NULLIF({part}, 0)), 0)"


def _listed(columns: dict[str, str], indent: int) -> str:
    lines = (name if sql == name else f"{sql} AS {name}" for name, sql in columns.items())
    return ",\n".join(" " * indent + line for line in lines)


def _joined(operator: str, terms: Iterable[str], most: int = 32) -> str:
    """In brackets, and in groups, since databases limit how deeply operators may nest."""
    listed = list(terms)
    if len(listed) > most:
        listed = [_joined(operator, listed[at : at + most]) for at in range(0, len(listed), most)]
    return f"({operator.join(listed)})"
