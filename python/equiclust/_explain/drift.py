"""How far each feature has shifted between two tables."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import Category
from equiclust._data.level_values import as_text
from equiclust._explain.amounts import format_share
from equiclust._explain.distributions import Numbers, level_totals, quartiles_text
from equiclust._explain.members import Members
from equiclust._explain.variables import Variable, features_of

# A column was rescaled if these quantiles of its sizes all changed by one factor, and that is over
# the least. Each may be off by the first of these factors and by chance, but never by the second.
_COMPARED = np.array([0.15, 0.25, 0.5, 0.75, 0.85])
_SAME_FACTOR, _OTHER_FACTOR = 1.1, 1.5
_LEAST_FACTOR = 1.25
# Its shares of zeros and of each sign stay within this, and chance.
_SAME_SHARE = 0.05
# Two samples of one distribution are this many standard errors apart once in a thousand times.
_BY_CHANCE = 1.95

# Dates that shift this far hardly overlap.
_MOVED_ON = 0.5
# New levels get a note if they hold this much more of the rows than is to be expected.
_NEW_LEVELS = 0.05

_SCHEMA = {
    "feature": pl.String,
    "shift": pl.Float64,
    "before": pl.String,
    "after": pl.String,
    "ratio": pl.Float64,
    "null_share_before": pl.Float64,
    "null_share_after": pl.Float64,
    "note": pl.String,
}


def drift_table(before: Members, after: Members) -> pl.DataFrame:
    weights = np.r_[before.weights, after.weights]
    chosen = weights > 0
    periods = np.repeat(np.array([0, 1], np.int32), [len(before.weights), len(after.weights)])

    def line(pair: tuple[Variable, Variable]) -> dict[str, Any]:
        kind = pair[0].column.kind
        is_category = kind in ("category", "ordinal") or all(one.has_levels for one in pair)
        compare = _levels if is_category else _numbers
        return compare(pair, chosen, periods[chosen], weights[chosen]) | {"feature": pair[0].name}

    lines = list(
        before.each(line, zip(features_of(before.rows), features_of(after.rows), strict=True))
    )
    table = pl.DataFrame(lines, _SCHEMA)
    return table.sort(pl.col("note").is_null(), -pl.col("shift"), maintain_order=True)


def _numbers(
    pair: tuple[Variable, Variable],
    chosen: NDArray[np.bool_],
    periods: NDArray[np.int32],
    weights: NDArray[np.int64],
) -> dict[str, Any]:
    values = np.concatenate([variable.numbers() for variable in pair])[chosen]
    then, now, both = Numbers.by_group(values, periods, weights, 2)
    line: dict[str, Any] = {
        "shift": then.distance(now),
        "before": _summary(then, both.spread, pair[0].series.dtype),
        "after": _summary(now, both.spread, pair[1].series.dtype),
        "null_share_before": then.null_share,
        "null_share_after": now.null_share,
    }
    kind = pair[0].column.kind
    if len(then.values) == 0 or len(now.values) == 0 or kind == "time":
        return line
    if kind != "date":
        return line | _rescaling(then.known(), now.known())
    if then.known().distance(now.known()) > _MOVED_ON:
        line["note"] = (
            "the dates have moved on, which alone moves rows; cluster on days before a cut-off"
        )
    return line


def _summary(numbers: Numbers, spread: float, dtype: pl.DataType) -> str | None:
    """The quartiles. If one value is all three, its share and the quartiles of the others."""
    text = quartiles_text(numbers, spread, dtype)
    low, high = numbers.quantiles([0.25, 0.75])
    if low != high or len(numbers.values) < 2:
        return text
    others = numbers.without(low)
    share = format_share(1 - others.total / numbers.known().total)
    return f"{text}: {share}, else {quartiles_text(others, others.spread, dtype)}"


def _rescaling(then: Numbers, now: Numbers) -> dict[str, Any]:
    """The typical ratio of the values' sizes, with a note if that is the whole change."""
    counts = np.array([np.diff(one.rows)[one.values != 0].sum() for one in (then, now)])
    if counts.min() == 0:
        return {}
    chance = _BY_CHANCE * np.sqrt((1 / counts).sum())
    # No unit changes a sign, or makes a zero.
    signs_change = np.abs(then.signs() - now.signs()).max() > chance + _SAME_SHARE
    then, now = then.sizes(), now.sizes()
    old = np.log(then.quantiles(_COMPARED))
    low, new, high = np.log(now.quantiles(np.clip(_COMPARED + chance * np.c_[-1:2], 0, 1)))
    middle = np.median(new - old)
    scaled, slack = old + middle, np.log(_SAME_FACTOR)
    is_near = np.abs(scaled - new) <= min(np.log(_OTHER_FACTOR), abs(middle) / 2)
    is_alike = np.all(is_near & (low - slack <= scaled) & (scaled <= high + slack))
    is_real = then.distance(now) > chance and abs(middle) > np.log(_LEAST_FACTOR)
    line = {"ratio": np.exp(middle)}
    if is_alike and is_real and not signs_change:
        line["note"] = (
            f"small and large values alike are {line['ratio']:.3g} times what they were; "
            "has the unit changed?"
        )
    return line


def _levels(
    pair: tuple[Variable, Variable],
    chosen: NDArray[np.bool_],
    periods: NDArray[np.int32],
    weights: NDArray[np.int64],
) -> dict[str, Any]:
    category = pair[0].column.category or Category()
    text = pl.concat([_as_in_the_fit(variable.series, category) for variable in pair])
    places, levels = Variable("", text, pair[0].column).levels()
    totals, counts = (
        level_totals(places[chosen], len(levels), periods, own, 2) for own in (weights, None)
    )
    shares = totals / totals.sum(axis=1, keepdims=True)
    shares, gaps = shares[:, :-1], shares[:, -1]
    new = shares[1, shares[0] == 0].sum()
    # About as many rows have a new level as had one to themselves (the Good-Turing estimate).
    is_single = counts[0, :-1] == 1
    expected = shares[0, is_single].sum() * (1 + _BY_CHANCE * np.sqrt(2 / max(is_single.sum(), 1)))
    if category.pooled:
        is_own = np.array([level in category.levels for level in levels], np.bool_)
        levels = [*itertools.compress(levels, is_own), "rarer levels"]
        shares = np.column_stack([shares[:, is_own], shares[:, ~is_own].sum(axis=1)])
    shifts = np.ptp(shares, axis=0)
    line = {
        "shift": shifts.max(initial=np.ptp(gaps)),
        "null_share_before": gaps[0],
        "null_share_after": gaps[1],
    }
    if levels:
        # Of levels that shifted alike but for rounding, the commonest says the most.
        most = np.lexsort((-shares.sum(axis=0), -shifts.round(12)))[0]
        line["before"], line["after"] = (
            f"{levels[most]}: {format_share(share)}" for share in shares[:, most]
        )
    if new >= _NEW_LEVELS + expected:
        line["note"] = f"{new:.0%} of the rows have a level that none had before"
    return line


def _as_in_the_fit(series: pl.Series, category: Category) -> pl.Series:
    """Each row's level, spelt as the model has it, since the two tables' types may differ."""
    places = np.nan_to_num(category.numbers(series), nan=-1).astype(np.int64)
    places[places == len(category.levels)] = -1
    known = pl.Series([*category.levels, None], dtype=pl.String).gather(places)
    return known.fill_null(as_text(series))
