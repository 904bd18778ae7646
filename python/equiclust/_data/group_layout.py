"""The features of groups that share their columns, and that each have their own levels."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.categories import (
    UNSEEN,
    Category,
    Levels,
    are_featured,
    is_blank,
    warn_of_unseen,
)
from equiclust._data.checks.review import Tally
from equiclust._data.group_keys import NO_GROUP
from equiclust._data.layout import Layout
from equiclust._data.learning import excuse_unseen
from equiclust._data.level_values import as_values
from equiclust._data.parts import Part
from equiclust._data.ragged import Ragged, groups_of
from equiclust._data.roles import RowValues


class GroupLevels(NamedTuple):
    """One category in every group."""

    texts: tuple[str, ...]
    """The levels that have a feature in any group, in order."""
    own: Ragged
    """The places among those of each group's own."""
    pooled: NDArray[Any]
    """For each group, as in `Category`."""

    @classmethod
    def counted(
        cls, texts: tuple[str, ...], numbers: NDArray[Any], groups: NDArray[Any], count: int
    ) -> GroupLevels:
        """Each group chooses its levels as a table of its own does."""
        known = numbers < len(texts)
        pairs = groups[known].astype(np.int64) * len(texts) + numbers[known].astype(np.int64)
        pairs, rows = np.unique(pairs, return_counts=True)
        owners, places = np.divmod(pairs, max(len(texts), 1))
        kept = are_featured(owners, rows)
        own = Ragged.of(places[kept].astype(np.float32), np.bincount(owners[kept], minlength=count))
        return cls(texts, own, np.bincount(owners[~kept], minlength=count))

    def inheriting(self, old: GroupLevels, starts: NDArray[Any]) -> GroupLevels:
        """A group that starts from an old one has that one's levels."""
        places = {text: place for place, text in enumerate(self.texts)}
        renumbered = np.array([places[text] for text in old.texts], np.float32)
        values = np.concatenate([renumbered[old.own.values.astype(np.intp)], self.own.values])
        both = Ragged.of(values, np.concatenate([old.own.lengths, self.own.lengths]))
        chosen = np.where(starts == NO_GROUP, len(old.pooled) + np.arange(len(starts)), starts)
        return GroupLevels(self.texts, both.take(chosen), np.r_[old.pooled, self.pooled][chosen])

    def without_pooled_texts(self) -> GroupLevels:
        used, places = np.unique(self.own.values, return_inverse=True)
        texts = tuple(self.texts[place] for place in used.astype(np.intp).tolist())
        return GroupLevels(texts, Ragged(places.astype(np.float32), self.own.bounds), self.pooled)

    def within(self, levels: Levels, groups: NDArray[np.uint32]) -> Levels:
        """From rows' places among the texts to their numbers in their groups."""
        others = np.where(self.pooled > 0, self.own.lengths, UNSEEN).astype(np.float32)
        return Levels(_core.levels_in_groups(levels.numbers, groups, self.own, others), 1)

    def of_group(self, group: int) -> Category:
        levels = tuple(self.texts[int(place)] for place in self.own.at(group))
        return Category(levels, int(self.pooled[group]))

    def commonest(
        self, values: NDArray[Any], starts: NDArray[Any], groups: NDArray[Any]
    ) -> pl.Series:
        """As `Category.commonest`, for the shares at these starts."""
        lengths = self.own.lengths[groups]
        best, most = np.full(len(groups), np.nan), np.zeros(len(groups))
        for level in range(lengths.max(initial=0)):
            shares = values.take(starts + level, mode="clip")
            wins = (level < lengths) & (shares > most)
            best[wins], most[wins] = (
                self.own.values[self.own.bounds[groups[wins]] + level],
                shares[wins],
            )
        places = pl.Series(best, nan_to_null=True).cast(pl.UInt32)
        return pl.Series(self.texts, dtype=pl.String).gather(places)


class GroupedRows(NamedTuple):
    """Rows as the core takes them."""

    part: Part
    """Its categories count as one feature each."""
    widths: NDArray[np.uint32]
    """For each group in turn, the features of each category."""


@dataclass(frozen=True, eq=False)
class GroupLayout:
    draft: Layout
    """Its categories have no levels, and so one feature each."""
    categories: tuple[GroupLevels, ...]
    groups: int

    @classmethod
    def of_one(cls, layout: Layout) -> GroupLayout:
        categories = (
            GroupLevels(
                one.levels,
                Ragged.single(np.arange(len(one.levels), dtype=np.float32)),
                np.array([one.pooled]),
            )
            for column in layout.columns
            if (one := column.category)
        )
        columns = tuple(column._replace(category=None) for column in layout.columns)
        return cls(replace(layout, columns=columns), tuple(categories), 1)

    @classmethod
    def learn(
        cls,
        draft: Layout,
        frame: pl.DataFrame,
        values: RowValues,
        bounds: NDArray[np.int64],
        counts: tuple[Tally, NDArray[np.bool_] | None],
        old: tuple[GroupLayout, NDArray[np.uint32]] | None,
    ) -> tuple[GroupLayout, GroupedRows]:
        """Of rows in the order of their groups. `counts` has their levels and the rows that count.

        `old` has an earlier layout, and the group there that each one starts from.
        """
        count, (tally, counted) = len(bounds) - 1, counts
        keys = [column.key for column in draft.columns if column.kind == "category"]
        if not keys:
            layout = cls(draft, (), count)
            return layout, layout.read(frame, np.zeros(0, np.uint32), values)
        found = [{text for text in tally.get(key, ()) if not is_blank(text)} for key in keys]
        for texts, levels in zip(found, old[0].categories if old else (), strict=False):
            texts.update(levels.texts)
        all_texts = [tuple(sorted(texts)) for texts in found]
        [part] = _with_levels(draft, all_texts).parts(frame.rechunk(), *values)
        groups, chosen = groups_of(bounds), slice(None) if counted is None else counted
        panels = (panel for panel in part.panels if isinstance(panel, Levels))
        categories = [
            GroupLevels.counted(texts, panel.numbers[chosen], groups[chosen], count)
            for texts, panel in zip(all_texts, panels, strict=True)
        ]
        if old:
            pairs = zip(categories, old[0].categories, strict=True)
            categories = [ours.inheriting(theirs, old[1]) for ours, theirs in pairs]
        rows = cls(draft, tuple(categories), count)._within(part, groups)
        if old:
            _warn_of_unseen(draft, frame, rows.part, counted)
        else:
            excuse_unseen(rows.part)
        return cls(draft, tuple(one.without_pooled_texts() for one in categories), count), rows

    def read(
        self, frame: pl.DataFrame, groups: NDArray[np.uint32], values: RowValues
    ) -> GroupedRows:
        whole = frame if max(frame.n_chunks("all")) == 1 else self.draft.select(frame).rechunk()
        [part] = self._of_all.parts(whole, *values)
        rows = self._within(part, groups)
        _warn_of_unseen(self.draft, frame, rows.part, None)
        return rows

    def of_group(self, group: int) -> Layout:
        return self.draft.with_categories(one.of_group(group) for one in self.categories)

    def collapsed(self, values: NDArray[Any], groups: NDArray[Any]) -> NDArray[Any]:
        """A matrix of the draft's features, from rows of these groups that lie end to end."""
        if not self.categories:
            return values.reshape(-1, self.draft.width)
        matrix: NDArray[Any] = values[self._places(groups)]
        return matrix

    def series(self, values: NDArray[Any], groups: NDArray[Any]) -> Iterator[pl.Series]:
        """As `Layout.series`, for such rows."""
        matrix, categories, draft = (
            self.collapsed(values, groups),
            iter(self.categories),
            self.draft,
        )
        places = self._places(groups) if self.categories else matrix
        for number, (column, span) in enumerate(zip(draft.columns, draft.spans, strict=True)):
            if column.kind == "category":
                texts = next(categories).commonest(values, places[:, span.start], groups)
                yield as_values(texts.alias(column.title), draft.type_of(number))
            else:
                yield column.decode(matrix[:, span], draft.type_of(number))

    @functools.cached_property
    def widths(self) -> NDArray[np.uint32]:
        """For each group, the features of each category."""
        widths = [np.maximum(1, one.own.lengths + (one.pooled > 0)) for one in self.categories]
        return np.column_stack([np.zeros((self.groups, 0)), *widths]).astype(np.uint32)

    @functools.cached_property
    def _of_all(self) -> Layout:
        return _with_levels(self.draft, [one.texts for one in self.categories])

    def _within(self, part: Part, groups: NDArray[np.uint32]) -> GroupedRows:
        own = iter(self.categories)
        panels = [next(own).within(p, groups) if isinstance(p, Levels) else p for p in part.panels]
        return GroupedRows(part._replace(panels=panels), self.widths.ravel())

    def _places(self, groups: NDArray[Any]) -> NDArray[np.int64]:
        """Where each of the draft's features begins, in each such row."""
        widths = np.ones((len(groups), self.draft.width), np.int64)
        spans = zip(self.draft.columns, self.draft.spans, strict=True)
        widths[:, [span.start for c, span in spans if c.kind == "category"]] = self.widths[groups]
        return np.cumsum(widths).reshape(widths.shape) - widths

    def __getstate__(self) -> dict[str, Any]:
        return {
            "draft": self.draft.without_enums(),
            "categories": self.categories,
            "groups": self.groups,
        }


def _with_levels(draft: Layout, texts: list[tuple[str, ...]]) -> Layout:
    """Any other level comes after these, so that none is unseen."""
    return draft.with_categories(Category(levels, pooled=1) for levels in texts)


def _warn_of_unseen(
    draft: Layout, frame: pl.DataFrame, part: Part, counted: NDArray[np.bool_] | None
) -> None:
    for series, panel in (
        zip(draft.find(frame), part.panels, strict=True) if draft.has_categories else ()
    ):
        if isinstance(panel, Levels):
            warn_of_unseen(series, panel.numbers, counted)
