"""Fitting all the groups of a table in one call, for `by=` and for the expressions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.checks.examiner import Examiner
from equiclust._data.checks.review import Tally
from equiclust._data.group_keys import NO_GROUP
from equiclust._data.group_layout import GroupedRows, GroupLayout
from equiclust._data.layout import Layout
from equiclust._data.learning import LayoutLearner, counted_rows, tally_of
from equiclust._data.ragged import Ragged
from equiclust._data.request import Request
from equiclust._data.roles import RowValues
from equiclust._engine.fit import warn_if_unsound
from equiclust._engine.progress import Bar
from equiclust._model.grouped import Grouped
from equiclust._model.record import FIELDS
from equiclust._options.job import Job
from equiclust._options.settings import Settings
from equiclust._options.start import is_given


class Starts(NamedTuple):
    """Earlier models, and the one that each group starts from, or `NO_GROUP`."""

    layout: GroupLayout
    models: _core.GroupModels
    numbers: NDArray[np.uint32]


class GroupFits(NamedTuple):
    model: Grouped
    rows: GroupedRows
    clusters: NDArray[np.uint32]
    """The place that each row's cluster has in its group."""


@dataclass(frozen=True)
class Groups:
    """Rows in the order of their groups."""

    frame: pl.DataFrame
    values: RowValues
    ids: pl.Series | None
    bounds: NDArray[np.int64]
    positions: NDArray[np.uint32] | None = None
    """Each row's place in the user's table. An expression's rows count from their group's first."""

    def fit(
        self,
        learner: LayoutLearner,
        request: Request,
        settings: Settings,
        starts: Starts | None = None,
    ) -> GroupFits:
        layout, rows, tally = self._read(learner, request, starts)
        examiner = Examiner(layout.draft, request, is_new=starts is None)
        examiner.examine_groups(rows.part, self.bounds, tally, in_group=self.positions is None)
        stack, clusters = self._run(layout, rows, settings, starts)
        kept = {name: field for name, field in stack.items() if name in FIELDS}
        recipe = (settings.method, settings.missing, settings.scale, settings.feature_weights)
        model = Grouped(*recipe, settings.n_clusters, layout, kept)
        if stack:
            flat = {name: field.values for name, field in stack.items()}
            warn_if_unsound(flat, stack["sizes"].lengths, settings)
        return GroupFits(
            self._citing(model) if settings.method.cites_rows else model, rows, clusters
        )

    def places(self, positions: Ragged) -> NDArray[np.intp]:
        """From positions that count from each group's first row."""
        places: NDArray[np.intp] = self.bounds[positions.groups] + positions.values.astype(np.intp)
        return places

    def _read(
        self, learner: LayoutLearner, request: Request, starts: Starts | None
    ) -> tuple[GroupLayout, GroupedRows, Tally]:
        frame, weights = self.frame, self.values.weights
        draft: Layout = starts.layout.draft if starts else learner.add(frame, weights).draft
        counted, tally = counted_rows(draft, frame, weights, request.skips), learner.tally
        if starts and (starts.numbers == NO_GROUP).any():
            tally = tally_of(draft, frame, counted)
        old = (starts.layout, starts.numbers) if starts else None
        layout, rows = GroupLayout.learn(
            draft, frame, self.values, self.bounds, (tally, counted), old
        )
        return layout, rows, learner.tally

    def _run(
        self, layout: GroupLayout, rows: GroupedRows, settings: Settings, starts: Starts | None
    ) -> tuple[dict[str, Ragged], NDArray[np.uint32]]:
        if layout.draft.guessed or self.frame.is_empty():
            return {}, np.full(self.frame.height, _core.NO_LABEL, np.uint32)
        options, ends = self._options(layout, settings), self.bounds[1:].tolist()
        with Bar(settings) as bar:
            job = Job(layout.draft.names, settings.n_threads, bar.update)
            fields, clusters = _core.fit_groups(
                rows, ends, options, starts and starts[1:], self.positions, job
            )
        return {name: Ragged.of(*field) for name, field in fields.items()}, clusters

    def _options(self, layout: GroupLayout, settings: Settings) -> list[_core.Options]:
        """One for all groups, unless the start depends on their levels or their rows."""
        init: Any = settings.init
        are_labels = is_given(init) and len(init.shape) == 1
        if not (are_labels or (is_given(init) and layout.categories)):
            return [settings.core_options(layout.draft, self.frame.height)]
        if are_labels and self.positions is not None:
            settings.core_options(layout.draft, self.frame.height)
            labels = Ragged(init[self.positions], self.bounds)
            own = [replace(settings, init=labels.at(group)) for group in range(layout.groups)]
        else:
            own = [settings] * layout.groups
        lengths = np.diff(self.bounds).tolist()
        # An empty group is not fitted.
        return [
            (own[group] if rows else replace(settings, init=None)).core_options(
                layout.of_group(group), rows
            )
            for group, rows in enumerate(lengths)
        ]

    def _citing(self, model: Grouped) -> Grouped:
        places, stack = self.places(model.cited), dict(model.stack)
        ids = None if self.ids is None else self.ids.to_frame()[places].to_series()
        if not model.method.row_prototypes:
            return replace(model, ids=ids)
        if self.positions is not None:
            stack["table_positions"] = Ragged(
                self.positions[places].astype(np.float64), model.cited.bounds
            )
        return replace(
            model, stack=stack, rows=model.layout.draft.select(self.frame)[places], ids=ids
        )
