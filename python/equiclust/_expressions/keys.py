"""The key of a window or a group, which a selector sweeps in with the features."""

from __future__ import annotations

from typing import NamedTuple

from equiclust._data.checks.survey import Survey
from equiclust._data.layout import Layout
from equiclust._data.notices import warn_once
from equiclust._data.request import Request
from equiclust._options.scaling import ON_SPHERE

# A measure can be the same in a few rows by chance.
_LEAST_REPEATS = 10


class _Signs(NamedTuple):
    """Of a feature that has been constant in each group so far."""

    values: frozenset[float] = frozenset()
    """Up to two of its values."""
    repeats: int = 0
    """How often a group has repeated its value. Zeros do not count, since counts have many."""


class Keys:
    """Polars does not say what the keys are, but a key varies only from group to group."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._signs: dict[int, _Signs] | None = None if request.scale in ON_SPHERE else {}

    @property
    def is_watching(self) -> bool:
        return self._signs != {}

    def watch(self, table: Survey, layout: Layout) -> None:
        if self._signs is None:
            spans = zip(layout.columns, layout.spans, strict=True)
            plain = [span.start for column, span in spans if column.width is None]
            self._signs = dict.fromkeys(plain if layout.width > 1 else (), _Signs())
        if not self._signs or table.rows == 0:
            return
        # Groups run side by side, so another thread may rule a feature out at any time.
        features = [j for j in list(self._signs) if j < layout.width]
        for j, (low, high) in table.ends(features).items():
            if low < high:
                self._signs.pop(j, None)
            elif low == high and (signs := self._signs.get(j)) is not None:
                values = signs.values | {low} if len(signs.values) < 2 else signs.values
                repeats = signs.repeats + (table.rows - 1 if low else 0)
                self._signs[j] = _Signs(values, repeats)
                if len(values) > 1 and repeats >= _LEAST_REPEATS:
                    self._warn(layout, j)
                    self._signs.pop(j, None)

    def _warn(self, layout: Layout, feature: int) -> None:
        column = layout.columns[layout.column_of[feature]]
        if not self._request.names(column):
            warn_once(
                ("key", column.key),
                f"column {column.title!r} is constant within each group, as the key of .over() is, "
                f'and with scale="{self._request.scale}" it changes every row\'s direction; leave '
                f"it out, as with cs.numeric() - cs.by_name({column.name!r}), or else name it",
            )
