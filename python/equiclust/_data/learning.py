"""Learning a layout from rows, which may come in pieces."""

from __future__ import annotations

from collections import Counter
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import (
    MOST_LEVELS,
    MOST_VALUES,
    UNSEEN,
    Category,
    Levels,
    count_levels,
)
from equiclust._data.checks.examiner import ids_among
from equiclust._data.checks.review import Tally
from equiclust._data.checks.survey import is_complete
from equiclust._data.layout import Layout
from equiclust._data.notices import Notices
from equiclust._data.parts import Part, array_of
from equiclust._data.request import Request
from equiclust._data.roles import RowValues


class LayoutLearner:
    """Gathers the columns' kinds, the widths of lists and the levels of categories."""

    def __init__(self, request: Request, names: list[str] | None = None) -> None:
        """The features are the columns with these names, or else all."""
        self.request, self.names = request, names
        self.draft = Layout(())
        self.tally: Tally = {}
        self._final: Layout | None = None
        self.is_given = False

    @classmethod
    def knowing(cls, layout: Layout) -> LayoutLearner:
        """For the rows of a fitted model, which teach it nothing."""
        learner = cls(Request(), layout.inputs)
        learner.draft = learner._final = layout
        learner.is_given = True
        return learner

    @property
    def needs_more_rows(self) -> bool:
        """Whether later rows may change the layout."""
        return self._final is None and (self.draft.has_categories or bool(self.draft.guessed))

    def add(self, frame: pl.DataFrame, weights: NDArray[np.float64] | None = None) -> Self:
        if self._final is not None:
            return self
        features = frame if self.names in (None, frame.columns) else frame[self.names or []]
        draft = Layout.of(
            features,
            self.request.scale,
            lambda: ids_among(features, self.request),
            self.request.orders,
        )
        counted = counted_rows(draft, frame, weights, self.request.skips)
        return self.join(draft, tally_of(draft, frame, counted))

    def join(self, draft: Layout, tally: Tally) -> Self:
        """Takes in what other rows of the table have shown."""
        self.draft = self.draft.completed_by(draft) if self.draft.columns else draft
        for key, counts in tally.items():
            if len(total := self.tally.setdefault(key, Counter())) <= MOST_VALUES:
                total.update(counts)
        return self

    def layout(self, *, is_whole: bool = True) -> Layout:
        """In one piece of a table, no level is rare yet."""
        most = MOST_LEVELS if is_whole else MOST_VALUES
        return self._final or _with_levels(self.draft, self.tally, most)

    def finish(self) -> Layout:
        """The layout, which no later row changes."""
        self.draft.require_widths()
        self._final = self.layout()
        return self._final

    def parts(self, layout: Layout, frame: pl.DataFrame, values: RowValues) -> list[Part]:
        return layout.parts(frame, *values) if self.is_given else own_parts(layout, frame, values)


def counted_rows(
    draft: Layout, frame: pl.DataFrame, weights: NDArray[np.float64] | None, skips: bool
) -> NDArray[np.bool_] | None:
    """Those whose levels count, or None for all."""
    if not draft.has_categories:
        return None
    counted = None if weights is None else weights > 0
    if skips:
        parts = own_parts(_with_levels(draft, {}, MOST_LEVELS), frame, RowValues())
        whole = np.concatenate([is_complete(map(array_of, part.panels)) for part in parts])
        counted = whole if counted is None else counted & whole
    return counted


def tally_of(draft: Layout, frame: pl.DataFrame, counted: NDArray[np.bool_] | None) -> Tally:
    found = zip(draft.columns, draft.find(frame), strict=True) if draft.has_categories else ()
    return {c.key: count_levels(series, counted) for c, series in found if c.kind == "category"}


def _with_levels(draft: Layout, tally: Tally, most: int) -> Layout:
    counts = (tally.get(c.key, Counter()) for c in draft.columns if c.kind == "category")
    return draft.with_categories(Category.of(levels, most) for levels in counts)


def own_parts(layout: Layout, frame: pl.DataFrame, values: RowValues) -> list[Part]:
    """The parts of rows that the layout was learnt from.

    Only a row that takes no part can have an unseen level, which is no cause for a warning.
    """
    if not layout.has_categories:
        return layout.parts(frame, *values)
    with Notices(silent=True):
        parts = layout.parts(frame, *values)
    for part in parts:
        excuse_unseen(part)
    return parts


def excuse_unseen(part: Part) -> None:
    """The core would count a second gap in a skipped row, and blame this column too."""
    weighty = True if part.weights is None else part.weights > 0
    for panel in part.panels:
        if isinstance(panel, Levels):
            panel.numbers[(panel.numbers == UNSEEN) & weighty] = 0
