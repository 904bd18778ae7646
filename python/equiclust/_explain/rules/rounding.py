"""Moving a tree's thresholds to round numbers, at little cost in agreement."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.times import DAY
from equiclust._explain.members import Members
from equiclust._explain.rules.tree import Node

# One threshold may lose this share of its node's weight, if the whole tree has that to spare.
_ALLOWANCE = 0.004
# The share of the tree's lead that rounding may use up.
_SPENT = 0.5

_CLOCK_STEPS = (DAY, 3600, 900, 60, 1, 1e-3, 1e-6)


def round_thresholds(root: Node, members: Members, lead: float) -> None:
    spare = _SPENT * lead
    for node, rows in root.walk(np.flatnonzero(members.takes_part)):
        # An earlier threshold may have taken all the rows from one side of this one.
        while only := [child for child, own in node.divide(rows) if len(own) == len(rows)]:
            node.question, node.children, node.label = (
                only[0].question,
                only[0].children,
                only[0].label,
            )
        question = node.question
        if question is None or question.topic.levels is not None:
            continue
        values, weights = question.topic.values[rows], members.weights[rows]
        known = ~np.isnan(values)
        if not question.topic.has_gaps:
            # A new row with a gap then goes with the majority.
            question = replace(
                question, gap_says_yes=bool(2 * weights[question.ask(rows)].sum() > weights.sum())
            )
        below = values[known] < question.value
        if below.all() or not below.any():
            # It only asks whether there is a value.
            node.question = replace(question, value=np.inf if below.all() else -np.inf)
            continue
        yes, no = (_agrees(child, members, rows) for child in node.children)
        values, gains = values[known], ((yes - no) * weights)[known]
        allowed = min(spare, _ALLOWANCE * weights.sum())
        value, loss = _roundest(
            values, gains, question.value, allowed, question.topic.variable.series.dtype
        )
        node.question, spare = replace(question, value=value), spare - loss


def _agrees(node: Node, members: Members, rows: NDArray[np.intp]) -> NDArray[np.int64]:
    """1 for each row that this subtree would label as the model does."""
    labels = np.empty(len(members.labels), np.int32)
    for below, own in node.walk(rows):
        if below.question is None:
            labels[own] = below.label
    return np.asarray(labels[rows] == members.labels[rows], np.int64)


def _roundest(
    values: NDArray[np.float64],
    gains: NDArray[np.int64],
    old: float,
    allowed: float,
    dtype: pl.DataType,
) -> tuple[float, float]:
    """The threshold, and what it loses. `gains` are what each row adds by being below it."""
    low, high = values.min(), values.max()
    middle = values[values < old].max() / 2 + values[values >= old].min() / 2
    values, gains = values[gains != 0], gains[gains != 0]
    kept = gains[values < old].sum()
    for step in _steps(max(abs(low), abs(high)), dtype):
        # Printing and reading a multiple gives the float that its text means.
        near = [float(f"{(middle // step + side) * step:.15g}") + 0.0 for side in (0, 1)]
        if dtype == pl.Float32:
            # Or a row that shows 1.8 could meet "below 1.8".
            near = pl.Series(near).cast(dtype).to_list()
        losses = [
            (kept - gains[values < at].sum(), abs(at - middle), at)
            for at in near
            if low < at <= high
        ]
        if losses and min(losses)[0] <= allowed:
            return min(losses)[2], float(min(losses)[0])
    return old, 0.0


def _steps(size: float, dtype: pl.DataType) -> Iterator[float]:
    """Ever finer grids."""
    if dtype.is_temporal():
        yield from _CLOCK_STEPS[: 1 if dtype == pl.Date else None]
        return
    top = math.floor(math.log10(size))
    for exponent in range(top, max(top - 30, -300), -1):
        yield 10.0**exponent
        if exponent <= 0 and dtype.is_integer():
            return
        yield 10.0**exponent / 2
