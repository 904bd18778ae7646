"""New rows that a model can read, although they do not come as its training rows did."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiclust._data.categories import Levels, listed
from equiclust._data.checks.survey import Run
from equiclust._data.layout import Layout
from equiclust._data.notices import warn_once
from equiclust._data.parts import Part

# A few records may well lack the same value.
_LEAST_EMPTY_ROWS = 30


def warn_of_positions(own: Layout, given: Layout | None) -> None:
    """For a frame's features that go to a model of an array, or else for an array."""
    if given is not None and given.has_names:
        warn_once(
            "positions",
            f"the model's features have no names, so {listed(given.inputs)} are matched to them by "
            "position; fit on a frame to match by name, or pass an array",
        )
    elif given is None and own.has_names:
        warn_once(
            "positions",
            f"the model was fitted on a frame, so the array's columns are taken for "
            f"{listed(own.inputs)} by position; pass a frame to match by name",
        )


def warn_of_empty_columns(
    parts: Sequence[Part], layout: Layout, null_counts: NDArray[Any] | None
) -> None:
    """For rows that are all there is."""
    if sum(part.rows for part in parts) >= _LEAST_EMPTY_ROWS:
        EmptyColumns(null_counts).watch(parts, layout)


class EmptyColumns:
    """The columns that had no gap in the fit, and that have had no value in any batch so far."""

    def __init__(self, null_counts: NDArray[Any] | None) -> None:
        self._is_empty = np.zeros(0, bool) if null_counts is None else null_counts == 0
        self._rows = 0

    def watch(self, parts: Sequence[Part], layout: Layout) -> None:
        """Batches may run side by side. Each only ever clears features, and adds rows."""
        parts = [part for part in parts if part.rows]
        if not parts or not self._is_empty.any():
            return
        self._is_empty[~np.isnan(_first_row(parts[0]))] = False
        for run in Run.all_of(parts) if self._is_empty.any() else ():
            for feature in np.flatnonzero(self._is_empty).tolist():
                if not np.isnan(run.column(feature)).all():
                    self._is_empty[feature] = False
        self._rows += sum(part.rows for part in parts)
        warn_of_emptied(layout, self._is_empty, self._rows)


def warn_of_emptied(layout: Layout, is_empty: NDArray[np.bool_], rows: int) -> None:
    """`is_empty` marks the features that had no gap in the fit, and have no value in these rows."""
    if rows < _LEAST_EMPTY_ROWS or not is_empty.any():
        return
    spans = zip(layout.columns, layout.spans, strict=True)
    if names := [column.title for column, span in spans if is_empty[span].all()]:
        warn_once(
            "empty",
            f"column {listed(names)} had no gap in the fit, but is null or NaN in all {rows:,} "
            "rows read so far, which are treated as missing= says; check the join or the cast "
            "that made it",
        )


def _first_row(part: Part) -> NDArray[Any]:
    return np.concatenate(
        [
            panel.numbers[:1].repeat(panel.features)
            if isinstance(panel, Levels)
            else panel[:1].ravel()
            for panel in part.panels
        ]
    )
