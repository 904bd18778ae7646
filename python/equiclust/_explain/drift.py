"""How far each feature has shifted between two tables."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import as_text
from equiclust._explain.amounts import format_share
from equiclust._explain.describe import quartiles_text
from equiclust._explain.distributions import Numbers, level_totals
from equiclust._explain.members import Members
from equiclust._explain.variables import Variable, features_of

# A column was rescaled if these quantiles of its sizes all changed by nearly one factor: each
# ratio's logarithm is within this share of the median one's, and that is over the least.
_COMPARED = [0.2, 0.35, 0.5, 0.65, 0.8]
_SAME_FACTOR = 0.5
_LEAST_FACTOR = 1.25
# Two samples of one distribution are this many standard errors apart once in a thousand times.
_BY_CHANCE = 1.95

# Dates that shift this far hardly overlap.
_MOVED_ON = 0.5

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
    lines = []
    for pair in zip(features_of(before.rows), features_of(after.rows), strict=True):
        is_category = pair[0].column.kind == "category" or all(one.has_levels for one in pair)
        compare = _levels if is_category else _numbers
        lines.append(
            compare(pair, chosen, periods[chosen], weights[chosen]) | {"feature": pair[0].name}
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
        "before": quartiles_text(then, both.spread, pair[0].series.dtype),
        "after": quartiles_text(now, both.spread, pair[1].series.dtype),
        "null_share_before": then.null_share,
        "null_share_after": now.null_share,
    }
    counts = np.bincount(periods[np.abs(values) > 0], minlength=2)
    if pair[0].column.kind == "date" and line["shift"] > _MOVED_ON:
        line["note"] = (
            "the dates have moved on, which alone moves rows; cluster on days before a cut-off"
        )
    if pair[0].column.kind in ("date", "time") or counts.min() == 0:
        return line
    then, now = then.sizes(), now.sizes()
    logs = np.log(now.quantiles(_COMPARED)) - np.log(then.quantiles(_COMPARED))
    middle = np.median(logs)
    is_alike = np.abs(logs - middle).max() <= _SAME_FACTOR * abs(middle)
    is_real = then.distance(now) > _BY_CHANCE * np.sqrt((1 / counts).sum())
    line["ratio"] = np.exp(middle)
    if is_alike and is_real and abs(middle) > np.log(_LEAST_FACTOR):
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
    text = pl.concat([as_text(variable.series) for variable in pair])
    places, levels = Variable("", text, pair[0].column).levels()
    totals = level_totals(places[chosen], len(levels), periods, weights, 2)
    then, now = totals / totals.sum(axis=1, keepdims=True)
    shifts = np.abs(now - then)
    line = {"shift": shifts.max(), "null_share_before": then[-1], "null_share_after": now[-1]}
    if levels:
        most = int(shifts[:-1].argmax())
        line["before"], line["after"] = (
            f"{levels[most]}: {format_share(s[most])}" for s in (then, now)
        )
    if (new := now[:-1][then[:-1] == 0].sum()) >= 0.05:
        line["note"] = f"{new:.0%} of the rows have a level that none had before"
    return line
