"""Learning a layout's categories from rows, which may come in pieces."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import MOST_VALUES, Category, add_counts, count_levels
from equiclust._data.column import Column, Key
from equiclust._data.layout import Layout
from equiclust._data.review import review_levels
from equiclust.typing import Scale

Tally: TypeAlias = dict[Key, Counter[str]]
"""For each category, how many rows with a weight have each level."""


def tally_of(layout: Layout, frame: pl.DataFrame, weights: NDArray[np.float64] | None) -> Tally:
    if not layout.has_categories:
        return {}
    counted = None if weights is None else weights > 0
    found = zip(layout.columns, layout.find(frame), strict=True)
    categories = (pair for pair in found if pair[0].kind == "category")
    return {column.key: count_levels(series, counted) for column, series in categories}


def add_tallies(tallies: Sequence[Tally]) -> Tally:
    keys = dict.fromkeys(key for tally in tallies for key in tally)
    return {key: add_counts(tally[key] for tally in tallies if key in tally) for key in keys}


def learnt(layout: Layout, tally: Tally, scale: Scale, *, in_group: bool = False) -> Layout:
    """The layout with each category's levels, from the tally of a whole table."""

    def learn(column: Column) -> Column:
        if column.kind != "category":
            return column
        counts = tally.get(column.key, Counter())
        return column._replace(category=Category.of(counts))

    if not layout.has_categories:
        return layout
    review_levels(layout.columns, layout.types, tally, scale, in_group=in_group)
    return replace(layout, columns=tuple(map(learn, layout.columns)))


def with_every_level(layout: Layout, tally: Tally) -> Layout:
    """The layout for one piece of a table, in which no level is rare yet."""
    columns = (
        column._replace(category=Category.of(tally[column.key], MOST_VALUES))
        if column.key in tally
        else column
        for column in layout.columns
    )
    return replace(layout, columns=tuple(columns)) if tally else layout
