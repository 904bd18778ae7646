"""The fit of each frame or group that Polars hands over."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.checks.examiner import Examiner
from equiclust._data.checks.review import Tally
from equiclust._data.layout import Layout
from equiclust._data.learning import LayoutLearner, own_parts
from equiclust._data.parts import Part, as_eligible, as_weights
from equiclust._data.roles import RowValues
from equiclust._engine.fit import warn_if_unsound
from equiclust._engine.progress import Bar
from equiclust._expressions.arguments import stretched
from equiclust._expressions.group_reader import GroupReader
from equiclust._options.job import Job
from equiclust._options.settings import Settings
from equiclust.typing import Features

# Polars runs groups side by side, so a fit gets threads of its own only if rows × features ×
# clusters is above this. Below it, a fit takes a few milliseconds at most.
_THREADED_WORK = 100_000

# Up to this many values are cheaper to copy in one call than to borrow column by column.
_COPIED_VALUES = 100_000


class Group(NamedTuple):
    """A group's rows and their fit."""

    parts: list[Part]
    layout: Layout
    fit: _core.Fit
    labels: NDArray[np.uint32]


class _Plan(NamedTuple):
    """What follows from a group's columns, and so need not be worked out again for the next."""

    schema: tuple[list[str], list[pl.DataType]]
    layout: Layout
    options: _core.Options | None
    """None if a list column is null in every row, which leaves no row to fit."""
    is_plain: bool
    """Whether the columns can be converted in one call."""
    examiner: Examiner
    tally: Tally


class GroupFit:
    """Fits each frame or group that Polars hands over. Polars does not say which of the two it is.

    Neither has to have enough rows, so that one small group or empty window never fails a query.
    """

    def __init__(self, features: Features, settings: Settings, roles: Sequence[str] = ()) -> None:
        """`roles` names the inputs that follow the features: "weights", "eligible" or both."""
        self.settings = settings
        self.reader = GroupReader(settings.request(features))
        self._roles = roles
        self._plan: _Plan | None = None

    def __call__(self, inputs: Sequence[pl.Series]) -> Group | None:
        """None if there is no row to fit."""
        settings = self.settings
        frame = self.reader.features(inputs[0])
        rows = frame.height
        values = self._per_row(inputs[1:], rows)
        _, layout, options, is_plain, examiner, tally = self._plan_for(frame, values.weights)
        if is_plain and rows * layout.width <= _COPIED_VALUES:
            parts = [Part(rows, [frame.to_numpy(order="c")], *values)]
        else:
            parts = own_parts(layout, frame, values)
        self.reader.examine(examiner, parts, tally)
        if rows == 0 or options is None:
            return None
        work = rows * layout.width * settings.n_clusters
        threads = settings.n_threads if work > _THREADED_WORK else 1
        with Bar(settings) as bar:
            result = _core.fit(parts, options, Job(layout.names, threads, bar.update), lenient=True)
        if result is None:
            return None
        fit, labels = result
        warn_if_unsound(fit, settings)
        return Group(parts, layout, fit, labels)

    def _per_row(self, extras: Sequence[pl.Series], rows: int) -> RowValues:
        weights = eligible = None
        for role, series in zip(self._roles, extras, strict=True):
            if role == "weights":
                weights = as_weights(stretched(role, series, rows))
            else:
                eligible = as_eligible(stretched(role, series, rows))
        return RowValues(weights, eligible)

    def _plan_for(self, frame: pl.DataFrame, weights: NDArray[np.float64] | None) -> _Plan:
        schema = (frame.columns, frame.dtypes)
        # Groups run side by side, so another thread may replace the plan at any time.
        plan = self._plan
        if plan is not None and plan.schema == schema:
            return plan
        learner = LayoutLearner(self.reader.request).add(frame, weights)
        layout, tally = learner.layout(), learner.tally
        options = None if layout.guessed else self.settings.core_options(layout, frame.height)
        is_plain = layout.is_numeric and all(
            dtype in (pl.Float64, pl.Int64, pl.Int32) for dtype in frame.dtypes
        )
        plan = _Plan(
            schema, layout, options, is_plain, Examiner(layout, self.reader.request), tally
        )
        # The width of a list and the levels of a category depend on the group's rows.
        if not layout.has_categories and all(column.width is None for column in layout.columns):
            self._plan = plan
        return plan

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plan": None}
