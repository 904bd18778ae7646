"""A category's levels: counting them, choosing those with a feature, and numbering rows."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.level_values import as_text, as_values, is_value_type, respelled
from equiclust._data.notices import warn_once

MOST_LEVELS = 32
"""The commonest levels get a feature each. Any others share one."""
MOST_VALUES = 100_000
"""A column with more distinct values is refused, so counting can stop just past this."""
UNSEEN = -1
"""The number of a level that the fit did not see."""

# What spreadsheets and databases write for a missing value. "NA" and "None" can be real levels.
BLANKS = frozenset({"", "n/a", "#n/a", "null", "nan"})
SPACES = " \t\n\r\xa0"
_LISTED = 5


class Levels(NamedTuple):
    """A category as the core takes it."""

    numbers: NDArray[np.float32]
    """Each row's feature among the category's: NaN if it is missing, or else `UNSEEN`."""
    features: int

    def spread(self, rows: NDArray[np.intp] | slice) -> NDArray[np.float64]:
        """The features of some rows."""
        numbers = self.numbers[rows, None]
        return np.where(numbers >= 0, numbers == np.arange(self.features), np.nan)


class Category(NamedTuple):
    """The levels that have a feature each, in order."""

    levels: tuple[str, ...] = ()
    pooled: int = 0
    """How many other levels the fit saw. If any, all others share the last feature, seen or not."""
    rare: tuple[str, ...] = ()
    """A file from release 0.2 lists the pooled levels, and then no other level joins them."""

    @classmethod
    def of(cls, counts: Counter[str], most: int = MOST_LEVELS) -> Category:
        texts = sorted(text for text in counts if not is_blank(text))
        kept = are_featured(
            np.zeros(len(texts), np.intp), np.array([*map(counts.get, texts)]), most
        )
        return cls(tuple(itertools.compress(texts, kept)), int(np.count_nonzero(~kept)))

    @property
    def features(self) -> int:
        return max(1, len(self.levels) + bool(self.pooled))

    @property
    def pools_others(self) -> bool:
        """Whether a level that is not listed has the last feature, so that none is unseen."""
        return bool(self.pooled) and not self.rare

    def encode(self, series: pl.Series, counted: NDArray[np.bool_] | None = None) -> Levels:
        """Warns of unseen levels, in the `counted` rows or else in any."""
        numbers = self.numbers(series)
        warn_of_unseen(series, numbers, counted)
        return Levels(numbers, self.features)

    def numbers(self, series: pl.Series) -> NDArray[np.float32]:
        """As in `Levels`. Numbers and Booleans match by value, whatever their type."""
        text = as_text(series)
        known = self.levels + self.rare
        numbers = _places(text, known, len(self.levels))
        if (numbers == UNSEEN).any() and is_value_type(series.dtype):
            spellings = respelled(pl.Series(known, dtype=pl.String), series.dtype)
            by_value = _places(text, spellings.to_list(), len(self.levels))
            numbers = np.where(numbers == UNSEEN, by_value, numbers)
        if (others := numbers == UNSEEN).any():
            texts = text.filter(others)
            distinct = texts.unique()
            blanks = distinct.filter(_are_blank(distinct)).to_list()
            other = len(self.levels) if self.pools_others else UNSEEN
            numbers[others] = np.where(texts.is_in(blanks).to_numpy(), np.nan, other)
        return numbers

    def renumber(self, levels: Levels, own: Category) -> Levels:
        """From the numbers of a category that pools no levels."""
        # The last two places serve `UNSEEN` and, in its stead, NaN.
        table = np.r_[self.numbers(pl.Series(own.levels, dtype=pl.String)), np.nan, UNSEEN]
        places = np.nan_to_num(levels.numbers, nan=UNSEEN - 1).astype(np.intp)
        return Levels(table.astype(np.float32)[places], self.features)

    def commonest(self, name: str, shares: NDArray[Any], dtype: Any) -> pl.Series:
        """Each row's level with the largest share, or null if it has none but pooled ones."""
        texts = [None, *self.levels]
        # Of equal shares the first wins, so a row with none gets the null.
        named = np.column_stack(
            [np.zeros(len(shares)), np.nan_to_num(shares[:, : len(self.levels)])]
        )
        return as_values(pl.Series(name, [texts[j] for j in named.argmax(1)], pl.String), dtype)


def are_featured(
    groups: NDArray[Any], rows: NDArray[Any], most: int = MOST_LEVELS
) -> NDArray[np.bool_]:
    """Which levels get a feature, from their rows. They are in order of group, and then of text."""
    kept: NDArray[np.bool_] = np.bincount(groups)[groups] <= most
    if kept.all():
        return kept
    ranks = np.empty(len(groups), np.intp)
    ranks[np.lexsort((-rows, groups))] = np.arange(len(groups)) - np.searchsorted(groups, groups)
    # A value that only one row has may identify it, and the model would keep its text.
    kept |= (ranks < most) & (rows > 1)
    return kept


def warn_of_unseen(
    series: pl.Series, numbers: NDArray[np.float32], counted: NDArray[np.bool_] | None
) -> None:
    unseen = numbers == UNSEEN if counted is None else (numbers == UNSEEN) & counted
    if unseen.any():
        texts = as_text(series.filter(unseen)).unique().sort()
        warn_once(
            ("unseen", series.name),
            f"column {series.name!r} has levels that the fit did not see: "
            f"{listed(texts.to_list())}; those rows are labelled by their other columns",
        )


def _places(text: pl.Series, known: Sequence[str | None], last: int) -> NDArray[np.float32]:
    """Each text's first place among the known ones but at most `last`, or `UNSEEN`, or NaN."""
    places = {level: min(j, last) for j, level in [*enumerate(known)][::-1] if level is not None}
    found = text.cast(pl.Enum(list(places)), strict=False).to_physical().cast(pl.Int32)
    table = np.array([*places.values(), UNSEEN], np.float32)
    numbers: NDArray[np.float32] = table[found.fill_null(-1).to_numpy()]
    if text.has_nulls():
        numbers[text.is_null().to_numpy()] = np.nan
    return numbers


def is_category_type(dtype: Any) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def is_blank(text: str) -> bool:
    return text.strip(SPACES).lower() in BLANKS


def is_all_blank(series: pl.Series) -> bool:
    """Whether a column of text has no value. That is how a reader types an empty column."""
    return _are_blank(as_text(series).unique()).all()


def _are_blank(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(SPACES).str.to_lowercase().is_in(list(BLANKS))


def count_levels(series: pl.Series, counted: NDArray[np.bool_] | None) -> Counter[str]:
    text = as_text(series) if counted is None else as_text(series).filter(counted)
    counts = text.drop_nulls().alias("text").value_counts()
    if len(counts) > MOST_VALUES:
        counts = counts.top_k(MOST_VALUES + 1, by=["count", "text"])
    return Counter(dict(counts.iter_rows()))


def listed(texts: Sequence[str]) -> str:
    shown = ", ".join(repr(text[:40]) for text in texts[:_LISTED])
    return shown if len(texts) <= _LISTED else f"{shown} and {len(texts) - _LISTED:,} more"
