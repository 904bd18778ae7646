"""One SQL expression that labels a row as `predict` does."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from equiclust._checks import choice
from equiclust._data.categories import UNSEEN
from equiclust._data.column import Column
from equiclust._data.parts import Part
from equiclust._model.fitted import Fitted
from equiclust._options.job import Job
from equiclust._options.scaling import ON_SPHERE
from equiclust._sql.curves import LARGEST, curve_of
from equiclust._sql.dialects import DIALECTS, SMALLEST, Syntax, clamped, double, joined
from equiclust._sql.levels import LevelTests
from equiclust._sql.query import Query

# PostgreSQL's tables have at most 1,664 columns.
_MOST_FEATURES = 1_500
# More make a text of over a few megabytes.
_MOST_NUMBERS = 200_000

# Equal costs differ by less than this share, however a database rounds them.
_TIED = 2.0**-44


def assignment_sql(fitted: Fitted, dialect: str) -> str:
    spelling = DIALECTS[choice("dialect", dialect, DIALECTS)]
    _check_expressible(fitted, spelling)
    return _Assignment(fitted, spelling).sql()


def _check_expressible(fitted: Fitted, dialect: Syntax) -> None:
    layout = fitted.layout
    if fitted.prototypes.components is not None:
        raise ValueError(
            "SQL cannot express Archetypes, whose label comes from solving for each row's mixture; "
            "use predict_expr(), or rules() for an approximation"
        )
    levels = sum(len(column.category.rare) for column in layout.columns if column.category)
    if layout.width > _MOST_FEATURES or fitted.prototypes.points.size + levels > _MOST_NUMBERS:
        raise ValueError(
            f"this model is too large for SQL, which takes {_MOST_FEATURES:,} features and "
            f"{_MOST_NUMBERS:,} clusters × features; use predict_expr()"
        )
    if dialect.name != "postgres" and len({name.lower() for name in layout.inputs}) < len(
        layout.inputs
    ):
        raise ValueError(
            f"{dialect.name} cannot tell apart columns that differ only in case; rename one"
        )


class _Assignment:
    """Reads a row, takes it to the space of the points, and prices it in each cluster."""

    def __init__(self, fitted: Fitted, dialect: Syntax) -> None:
        self.fitted = fitted
        self.dialect = dialect
        self.query = Query(dialect, fitted.layout.inputs)
        self.numbers: dict[int, str] = {}
        """The name of each feature that is no category's."""
        self.present: list[str] = []
        self.terms: list[str] = []

    def sql(self) -> str:
        fitted, layout, query = self.fitted, self.fitted.layout, self.query
        for number, (column, span) in enumerate(zip(layout.columns, layout.spans, strict=True)):
            (self._read_category if column.category else self._read_numbers)(number, column, span)
        query.usable.append(joined(" OR ", self.present))
        query.step(
            dict(self._constant(*one) for one in fitted.space.constants if one[0] in self.numbers)
        )
        cost = self._sphere_cost() if fitted.space.scale in ON_SPHERE else self._plain_cost()
        # A tie goes to the smaller coordinates or, under prices, to the lower number.
        if fitted.prototypes.prices is None:
            order = np.lexsort(fitted.prototypes.points.T[::-1])
            cost = f"{cost} * {query.centre(1 + _TIED * np.argsort(order))}"
        else:
            order = np.arange(fitted.clusters)
            unit = fitted.space.unit if fitted.space.scale in ON_SPHERE else 1
            cost = f"{cost} + {query.centre(fitted.prototypes.prices / unit / unit)}"
        names = (
            fitted.titles
            if fitted.prototypes.names is None
            else map(self.dialect.text, fitted.prototypes.names)
        )
        return query.cheapest(cost, list(names), order)

    def _read_category(self, number: int, column: Column, span: slice) -> None:
        """A level's cost in each cluster is worked out here, and only looked up in SQL."""
        fitted, query, category = self.fitted, self.query, column.category
        assert category is not None
        raw, dtype = self.dialect.column(column), fitted.layout.type_of(number)
        tests = LevelTests(self.dialect, raw, dtype, category.levels + category.rare)
        groups = [(level,) for level in category.levels] + [category.rare] * bool(category.rare)
        cases = "".join(f" WHEN {tests.among(levels)} THEN {j}" for j, levels in enumerate(groups))
        other = len(category.levels) if category.pools_others else UNSEEN
        name = f"x{span.start}"
        query.steps[0][name] = f"CASE{cases} WHEN NOT ({tests.is_missing()}) THEN {other} END"
        level = query.value(name)
        self.present.append(f"{level} > {UNSEEN}")
        if fitted.missing != "partial":
            query.usable.append(f"{level} IS NOT NULL")
        places = (np.eye(category.features) - fitted.space.origin[span]) * fitted.space.factor[span]
        lookups = ""
        for j, place in enumerate(places):
            costs = ((place - fitted.prototypes.points[:, span]) ** 2).sum(axis=1)
            lookups += f" WHEN {j} THEN {query.centre(costs)}"
        self.terms.append(f"CASE {level}{lookups} ELSE 0 END")

    def _read_numbers(self, number: int, column: Column, span: slice) -> None:
        dialect, query, dtype = self.dialect, self.query, self.fitted.layout.type_of(number)
        for place, feature in enumerate(range(span.start, span.stop)):
            raw = dialect.column(column, None if column.width is None else place)
            if column.order:
                tests = LevelTests(dialect, raw, dtype, column.order)
                cases = (
                    f" WHEN {tests.among([level])} THEN {double(step)}"
                    for step, level in enumerate(column.order, 1)
                )
                value = f"CASE{''.join(cases)} END"
            else:
                value = (
                    dialect.number(raw, dtype)
                    if column.kind == "number"
                    else dialect.seconds(raw, column)
                )
            if place == 0 and column.width is not None:
                # An array of another length is refused, as an infinite value is.
                is_ragged = f"array_length({dialect.column(column)}, 1) <> {column.width}"
                value = f"CASE WHEN {is_ragged} THEN {dialect.infinity} ELSE {value} END"
            name = self.numbers[feature] = f"x{feature}"
            query.steps[0][name] = value
            self.present.append(f"{query.value(name)} IS NOT NULL")

    def _require(self, x: str, low: float, high: float) -> None:
        if_missing = "TRUE" if self.fitted.missing == "partial" else "FALSE"
        is_within = f"{x} BETWEEN {double(low)} AND {double(high)}"
        self.query.usable.append(f"COALESCE({is_within}, {if_missing})")

    def _constant(self, feature: int, value: float, tolerance: float) -> tuple[str, str]:
        x = self.query.value(name := self.numbers[feature])
        is_near = f"{x} BETWEEN {double(value - tolerance)} AND {double(value + tolerance)}"
        return name, f"CASE WHEN {is_near} THEN {double(value)} ELSE {x} END"

    def _plain_cost(self) -> str:
        """The squared distance, less the row's own to the box that holds the centres.

        With b the row's nearest place in that box, a term is (x - c)² - (x - b)², which is
        (b - c)(2x - b - c). So a far value does not round away the centres' differences.
        """
        query, points = self.query, _flushed(self.fitted.prototypes.points)
        steps: list[dict[str, str]] = [{}, {}, {}, {}]
        has_room = len(query.steps[0]) + len(self.numbers) <= _MOST_FEATURES
        for feature, name in self.numbers.items():
            x, centres = query.value(name), points[:, feature]
            curve = curve_of(self.fitted, feature, x, self.dialect)
            self._require(x, curve.low, curve.high)
            for step, sql in zip(steps, curve.steps, strict=False):
                step[name] = sql
            b, c = clamped(x, centres.min(), centres.max()), query.centre(centres)
            mirrored = f"{x} + {x} - {b}"
            if has_room:
                steps[-1] |= {f"b{feature}": b, name: mirrored}
                b, mirrored = query.value(f"b{feature}"), x
            self.terms.append(f"COALESCE(({b} - {c}) * ({mirrored} - {c}), 0)")
        for step in steps:
            query.step(step)
        return joined(" + ", self.terms)

    def _sphere_cost(self) -> str:
        fitted, query = self.fitted, self.query
        values = {name: query.value(name) for name in self.numbers.values()}
        for x in values.values():
            self._require(x, 0 if fitted.space.scale == "share" else -LARGEST, LARGEST)
        total, length = query.value("total"), query.value("length")
        query.step({"total": _sum(f"abs({x})" for x in values.values())})
        # Roots compare a share with `SMALLEST`, where a quotient or a product could underflow.
        least = f"{double(SMALLEST**0.5)} * sqrt({total})"
        share = f"CASE WHEN sqrt(abs({{0}})) <= {least} THEN 0 ELSE {{0}} / {total} END"
        query.step({name: share.format(x) for name, x in values.items()})
        if fitted.space.scale == "share":
            query.step({name: f"sqrt({x})" for name, x in values.items()})
        else:
            squares = _sum(f"{x} * {x}" for x in values.values())
            query.step({"length": f"CASE WHEN {total} > 0 THEN sqrt({squares}) ELSE 1 END"})
            query.step({name: f"{x} / {length}" for name, x in values.items()})
        query.step({"gaps": f"CASE WHEN {joined(' AND ', self.present)} THEN 0 ELSE 1 END"})

        points = _flushed(fitted.prototypes.points / fitted.space.factor + fitted.space.origin)
        pairs = [(x, query.centre(c)) for x, c in zip(values.values(), points.T, strict=True)]
        distance = joined(" + ", (f"({x} - {c}) * ({x} - {c})" for x, c in pairs))
        # For a row with gaps, each centre is stretched over the features that the row has.
        dot = _sum(f"{x} * {c}" for x, c in pairs)
        part = _sum(f"{c} * {c} + 0 * {x}" for x, c in pairs)
        whole = query.centre((points**2).sum(axis=1))
        stretched = f"2 + COALESCE({whole} - 2 * {dot} * sqrt({whole} / NULLIF({part}, 0)), 0)"
        # A row of zeros is equally far from the centres, so only `predict` can say where it goes.
        zeros = Part(1, [np.zeros((1, len(pairs)))])
        [label] = fitted.core.predict([zeros], Job(fitted.layout.names, threads=1))
        elsewhere = np.where(np.arange(fitted.clusters) == label, 0.0, LARGEST)
        return (
            f"CASE WHEN {query.value('gaps')} = 1 THEN {stretched}"
            f" WHEN {total} > 0 THEN {distance} ELSE {query.centre(elsewhere)} END"
        )


def _sum(terms: Iterable[str]) -> str:
    """Of those that are not NULL."""
    return joined(" + ", (f"COALESCE({term}, 0)" for term in terms))


def _flushed(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(np.abs(values) < SMALLEST, 0.0, values)
