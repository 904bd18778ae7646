"""Learning a layout from rows, which may come in pieces, and judging its columns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import (
    MOST_VALUES,
    UNSEEN,
    Category,
    Levels,
    add_counts,
    count_levels,
)
from equiclust._data.codes import has_code, warn_of_codes
from equiclust._data.column import Key
from equiclust._data.layout import Layout
from equiclust._data.notices import Notices
from equiclust._data.number_checks import (
    LEAST_FOR_ID,
    id_error,
    may_have_total,
    warn_of_total,
)
from equiclust._data.parts import Part, array_of
from equiclust._data.request import Request
from equiclust._data.review import review_levels
from equiclust._data.survey import Survey, is_complete

Tally: TypeAlias = dict[Key, Counter[str]]
"""For each category, how many of the rows that take part in the fit have each level."""

# Python reads up to this many values in less time than NumPy takes to be called.
_GLANCED_VALUES = 1024


def layout_of(frame: pl.DataFrame, request: Request) -> Layout:
    """An error about the columns' types also lists any integer id among these rows."""

    def ids() -> list[ValueError]:
        integers = pl.DataFrame([series for series in frame if series.dtype.is_integer()])
        if integers.is_empty():
            return []
        layout = Layout.of(integers)
        table = Survey.of(layout.parts(integers))
        return _id_errors(table, layout, request, table.ends(range(layout.width)))

    return Layout.of(frame, request.scale, ids)


def tally_of(
    layout: Layout, frame: pl.DataFrame, weights: NDArray[np.float64] | None, skips: bool = False
) -> Tally:
    """With `skips`, a row with a gap takes no part."""
    if not layout.has_categories:
        return {}
    counted = None if weights is None else weights > 0
    if skips:
        parts = own_parts(learnt(layout, {}), frame, None)
        whole = np.concatenate([is_complete(map(array_of, part.panels)) for part in parts])
        counted = whole if counted is None else counted & whole
    found = zip(layout.columns, layout.find(frame), strict=True)
    categories = (pair for pair in found if pair[0].kind == "category")
    return {column.key: count_levels(series, counted) for column, series in categories}


def add_tallies(tallies: Sequence[Tally]) -> Tally:
    keys = dict.fromkeys(key for tally in tallies for key in tally)
    return {key: add_counts(tally[key] for tally in tallies if key in tally) for key in keys}


def learnt(layout: Layout, tally: Tally, *, is_whole: bool = True) -> Layout:
    """The layout with each category's levels. In one piece of a table, no level is rare yet."""
    if not layout.has_categories:
        return layout
    most = () if is_whole else (MOST_VALUES,)
    columns = (
        column._replace(category=Category.of(tally.get(column.key, Counter()), *most))
        if column.kind == "category"
        else column
        for column in layout.columns
    )
    return replace(layout, columns=tuple(columns))


def own_parts(
    layout: Layout,
    frame: pl.DataFrame,
    weights: NDArray[np.float64] | None,
    eligible: NDArray[np.bool_] | None = None,
) -> list[Part]:
    """The parts of rows that the layout was learnt from.

    Only a row that takes no part can have an unseen level, which is no cause for a warning.
    """
    if not layout.has_categories:
        return layout.parts(frame, weights, eligible)
    with Notices(silent=True):
        parts = layout.parts(frame, weights, eligible)
    for part in parts:
        weighty = True if part.weights is None else part.weights > 0
        for panel in part.panels:
            if isinstance(panel, Levels):
                # The core would count a second gap in a skipped row, and blame this column too.
                panel.numbers[(panel.numbers == UNSEEN) & weighty] = 0
    return parts


class Examiner:
    """Judges whole tables of one layout before they are fitted."""

    def __init__(self, layout: Layout, request: Request, *, is_new: bool = True) -> None:
        """The columns of a refit are not new, since its model has accepted them."""
        self.layout, self._request = layout, request
        self._numbers: Sequence[int] = range(layout.width)
        self._integers: list[int] = []
        # An array has no types, and only numbers.
        if layout.types:
            self._numbers = []
            for column, dtype, span in zip(layout.columns, layout.types, layout.spans, strict=True):
                if column.kind == "number" and not isinstance(dtype, pl.Boolean):
                    self._numbers += range(span.start, span.stop)
                    if is_new and len(layout.columns) > 1 and dtype.is_integer():
                        self._integers.append(span.start)
        self._bent = self._numbers if request.scale == "auto" else []
        if isinstance(request.scale, Mapping):
            scales = [column.own_scale(request.scale) for column in layout.columns]
            self._bent = [j for j in self._numbers if scales[layout.column_of[j]] == "auto"]

    def clears(self, parts: Sequence[Part]) -> bool:
        """Whether a glance shows that `examine` would find nothing in a small table of numbers.

        It takes a tenth of the time, which counts in a query of many small groups.
        """
        rows, panels, weights, _ = parts[0]
        is_small = len(parts) == 1 and rows < LEAST_FOR_ID
        if not is_small or rows * self.layout.width > _GLANCED_VALUES or self.layout.has_categories:
            return False
        columns: list[list[float]] = []
        for array in map(array_of, panels):
            columns += array.T.tolist() if array.ndim == 2 else [array.tolist()]
        if self._request.skips and math.isnan(sum(map(sum, columns))):
            return False
        if weights is not None and 0 in weights.tolist():
            return False
        return not (
            any(has_code(columns[j]) for j in self._bent)
            or any(may_have_total(columns[j]) for j in self._numbers[:1])
        )

    def examine(self, table: Survey, tally: Tally, *, in_group: bool = False) -> None:
        """Refuses all the columns that are no features in one error, and warns of any doubt."""
        if table.rows == 0:
            return
        layout, request = self.layout, self._request
        integers = self._integers if table.rows >= LEAST_FOR_ID else []
        ends = table.ends(sorted({*integers, *self._bent}))
        errors = _id_errors(table, layout, request, {j: ends[j] for j in integers})
        if tally or errors:
            review_levels(
                layout.columns, layout.types, tally, request.scale, in_group=in_group, also=errors
            )
        warn_of_codes(table, {j: ends[j] for j in self._bent}, layout.names)
        warn_of_total(table, self._numbers, layout.names)


def _id_errors(
    table: Survey, layout: Layout, request: Request, ends: dict[int, tuple[float, float]]
) -> list[ValueError]:
    """Among the features whose `ends` are given."""
    return [
        error
        for j, (low, high) in ends.items()
        if (error := id_error(table, j, layout.names[j], low, high))
        and not request.names(layout.columns[layout.column_of[j]])
    ]
