"""Judging all of a table's columns before any is refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from equiclust._data.column import Column, Key
from equiclust._data.text_checks import check_category, warn_of_spellings
from equiclust.typing import Scale


def review_levels(
    columns: Sequence[Column],
    types: Sequence[pl.DataType],
    tally: Mapping[Key, Counter[str]],
    scale: Scale,
    *,
    in_group: bool = False,
) -> None:
    """Refuses, in one error, all text that is no category. Warns of levels that are in doubt."""
    for column, dtype in zip(columns, types, strict=True):
        if counts := tally.get(column.key):
            if column.own_scale(scale) != "category" and dtype in (pl.String, pl.Categorical):
                check_category(column.title, counts, in_group=in_group)
            warn_of_spellings(column.title, counts)
