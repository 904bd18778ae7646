"""Judging a whole table before it is fitted."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.checks.codes import has_code, warn_of_codes
from equiclust._data.checks.numbers import (
    LEAST_FOR_ID,
    groups_with_a_half,
    id_error,
    may_have_total,
    warn_of_total,
)
from equiclust._data.checks.review import Tally, review_levels
from equiclust._data.checks.survey import Run, Survey
from equiclust._data.layout import Layout
from equiclust._data.parts import Part, array_of
from equiclust._data.request import Request

# Python reads up to this many values in less time than NumPy takes to be called.
_GLANCED_VALUES = 1024

# Small groups often seem to have a total by chance.
_SUSPECTED_GROUPS = 20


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

    def examine_groups(
        self, part: Part, bounds: NDArray[np.int64], tally: Tally, *, in_group: bool
    ) -> None:
        """Judges all the rows, and then the few groups that may show more on their own."""
        skips = self._request.skips
        self.examine(Survey.of([part], skips), tally, in_group=in_group)
        if len(bounds) <= 2 or part.rows == 0:
            return
        groups = [int(np.diff(bounds).argmax())]
        for feature in self._numbers[:1]:
            values = np.concatenate(
                [run.column(feature) for run in Run.all_of([part._replace(weights=None)])]
            )
            groups += groups_with_a_half(values, bounds)[:_SUSPECTED_GROUPS]
        for group in groups:
            self.examine(Survey.of([part.run(*bounds[group : group + 2].tolist())], skips), {})


def ids_among(frame: pl.DataFrame, request: Request) -> list[ValueError]:
    """For a frame that cannot be read as a whole."""
    integers = pl.DataFrame([series for series in frame if series.dtype.is_integer()])
    if integers.is_empty():
        return []
    layout = Layout.of(integers)
    table = Survey.of(layout.parts(integers))
    return _id_errors(table, layout, request, table.ends(range(layout.width)))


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
