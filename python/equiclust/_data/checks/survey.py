"""Asking the same question of every run of a table's rows, wherever those are kept.

An answer must merge with the others in any order, so that every back end comes to one verdict.
"""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from equiclust._data.categories import Levels
from equiclust._data.parts import Part, array_of

_T = TypeVar("_T")
_Floats: TypeAlias = NDArray[np.float64]

# Bounds what a question may copy of one panel, also of a table on disk.
_RUN_VALUES = 2**20
# NumPy is slow to reduce short rows, so this many are laid side by side.
_FOLD = 64


class Run:
    """Some rows of a part. With `skips`, one with a gap takes no part in the fit."""

    def __init__(self, part: Part, rows: slice, starts: list[int], skips: bool) -> None:
        self._part, self._rows, self._starts = part, rows, starts
        counted = None if part.weights is None else part.weights[rows] > 0
        if skips:
            whole = is_complete(self._panel(number) for number in range(len(part.panels)))
            counted = whole if counted is None else counted & whole
        self._counted = slice(None) if counted is None or counted.all() else counted

    @classmethod
    def all_of(cls, parts: Sequence[Part], skips: bool = False) -> Iterator[Run]:
        for part in parts:
            widths = [
                panel.features if isinstance(panel, Levels) else panel.size // max(part.rows, 1)
                for panel in part.panels
            ]
            starts = list(itertools.accumulate(widths, initial=0))
            step = max(1, _RUN_VALUES // max(1, *widths))
            for start in range(0, part.rows, step):
                yield cls(part, slice(start, start + step), starts, skips)

    def _panel(self, number: int) -> NDArray[Any]:
        return array_of(self._part.panels[number])[self._rows]

    def column(self, feature: int) -> _Floats:
        """A feature of the rows that take part. For a category, the numbers of its levels."""
        number = bisect.bisect(self._starts, feature) - 1
        panel, place = self._panel(number), feature - self._starts[number]
        return np.asarray((panel if panel.ndim == 1 else panel[:, place])[self._counted], float)

    def ends(self, features: Sequence[int]) -> tuple[_Floats, _Floats]:
        """A panel of many features is read once, and not once for each."""
        low, high = np.full((2, self._starts[-1]), np.nan)
        for number in {bisect.bisect(self._starts, feature) - 1 for feature in features}:
            if len(panel := self._panel(number)[self._counted]):
                span = slice(self._starts[number], self._starts[number + 1])
                low[span], high[span] = _ends(panel)
        return low[features], high[features]


def _ends(panel: NDArray[Any]) -> tuple[Any, Any]:
    least, greatest = (np.fmin, np.fmax) if panel.dtype.kind == "f" else (np.minimum, np.maximum)
    if panel.ndim == 1 or len(panel) < _FOLD**2 or not panel.flags.c_contiguous:
        return least.reduce(panel), greatest.reduce(panel)
    whole = len(panel) - len(panel) % _FOLD
    folded = panel[:whole].reshape(-1, _FOLD, panel.shape[1])
    return (
        least.reduce(np.vstack([least.reduce(folded), panel[whole:]])),
        greatest.reduce(np.vstack([greatest.reduce(folded), panel[whole:]])),
    )


def is_complete(panels: Iterable[NDArray[Any]]) -> NDArray[np.bool_]:
    """Whether each row has a value in all these panels."""
    first, *others = panels
    whole = np.ones(len(first), bool)
    for panel in (first, *others):
        if panel.dtype.kind == "f" and (gaps := np.isnan(panel)).any():
            whole &= ~(gaps if gaps.ndim == 1 else gaps.any(axis=1))
    return whole


class Survey(NamedTuple):
    """A whole table."""

    rows: int
    apply: Callable[[Callable[[Sequence[Part]], Any]], Iterable[Any]]
    """Calls a function, which can be pickled, on the parts of each piece."""
    skips: bool

    @classmethod
    def of(cls, parts: Sequence[Part], skips: bool = False) -> Survey:
        return cls(sum(part.rows for part in parts), lambda function: [function(parts)], skips)

    def ask(
        self,
        question: Callable[..., _T],
        merge: Callable[[_T, _T], _T],
        *about: Any,
        runs: int | None = None,
    ) -> _T:
        """The merged answers to `question(run, *about)`. The table must have a row.

        With `runs`, only the first so many of each piece are asked.
        """
        answer = functools.partial(_answer, question, merge, about, self.skips, runs)
        merged: _T = functools.reduce(merge, self.apply(answer))
        return merged

    def ends(self, features: Sequence[int]) -> dict[int, tuple[float, float]]:
        """Each feature's least and greatest value, which are NaN if it has none."""
        if not features:
            return {}
        low, high = self.ask(Run.ends, _outer_ends, features)
        return dict(zip(features, zip(low.tolist(), high.tolist(), strict=True), strict=True))


def _answer(
    question: Callable[..., _T],
    merge: Callable[[_T, _T], _T],
    about: tuple[Any, ...],
    skips: bool,
    runs: int | None,
    parts: Sequence[Part],
) -> _T:
    asked = itertools.islice(Run.all_of(parts, skips), runs)
    # Values that are too large are for the core to refuse.
    with np.errstate(all="ignore"):
        return functools.reduce(merge, (question(run, *about) for run in asked))


def _outer_ends(
    ours: tuple[_Floats, _Floats], theirs: tuple[_Floats, _Floats]
) -> tuple[_Floats, _Floats]:
    return np.fmin(ours[0], theirs[0]), np.fmax(ours[1], theirs[1])
