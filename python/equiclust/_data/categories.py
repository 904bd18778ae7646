"""A category's levels: counting them, choosing those with a feature, and numbering rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.memory import require_room
from equiclust._data.names import unnamed
from equiclust._errors import DataWarning, warn

MOST_LEVELS = 32
"""The commonest levels get a feature each. Any others share one."""
MOST_VALUES = 100_000
"""A column with more distinct values is refused, so that counting them takes little memory."""
UNSEEN = -1
"""The number of a level that the fit did not see."""

# What spreadsheets and databases write for a missing value. "NA" and "None" can be real levels.
BLANKS = frozenset({"", "n/a", "#n/a", "null", "nan"})
SPACES = " \t\n\r\xa0"
_LISTED = 5
# While Polars counts or looks up text, each value takes the room of this many numbers.
_VALUES_PER_TEXT = 8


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
    """The levels that a fit saw, in order."""

    levels: tuple[str, ...] = ()
    rare: tuple[str, ...] = ()
    """These share the last feature."""

    @classmethod
    def of(cls, counts: Counter[str], most: int = MOST_LEVELS) -> Category:
        by_count = sorted((-count, text) for text, count in counts.items() if not is_blank(text))
        texts = [text for _, text in by_count]
        return cls(tuple(sorted(texts[:most])), tuple(sorted(texts[most:])))

    @property
    def features(self) -> int:
        return max(1, len(self.levels) + bool(self.rare))

    def encode(self, series: pl.Series, counted: NDArray[np.bool_] | None = None) -> Levels:
        """Warns of unseen levels, in the `counted` rows or else in any."""
        numbers = self.numbers(text := as_text(series))
        unseen = numbers == UNSEEN
        if unseen.any():
            texts = text.filter(unseen)
            blanks = [value for value in texts.unique() if is_blank(value)]
            numbers[np.flatnonzero(unseen)[texts.is_in(blanks).to_numpy()]] = np.nan
            unseen = numbers == UNSEEN if counted is None else (numbers == UNSEEN) & counted
        if unseen.any():
            warn(
                f"column {series.name!r} has levels that the fit did not see: "
                f"{listed(text.filter(unseen).unique().sort().to_list())}; those rows are labelled "
                "by their other columns",
                DataWarning,
            )
        return Levels(numbers, self.features)

    def numbers(self, text: pl.Series) -> NDArray[np.float32]:
        known = self.levels + self.rare
        places = text.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Float32)
        numbers = np.minimum(places.fill_null(UNSEEN).to_numpy(), len(self.levels))
        if text.has_nulls():
            numbers[text.is_null().to_numpy()] = np.nan
        return np.asarray(numbers, np.float32)

    def renumber(self, levels: Levels, own: Category) -> Levels:
        """From the numbers of a category that has no rare levels."""
        # The last two places serve `UNSEEN` and, in its stead, NaN.
        table = np.r_[self.numbers(pl.Series(own.levels, dtype=pl.String)), np.nan, UNSEEN]
        places = np.nan_to_num(levels.numbers, nan=UNSEEN - 1).astype(np.intp)
        return Levels(table.astype(np.float32)[places], self.features)

    def commonest(self, name: str, shares: NDArray[Any], dtype: Any) -> pl.Series:
        """Each row's level with the largest share, or null if it has none but rare ones."""
        named = shares[:, : max(1, len(self.levels))]
        places = zip(named.argmax(axis=1), named.max(axis=1) > 0, strict=True)
        texts = [self.levels[place] if has_any else None for place, has_any in places]
        text = pl.Series(name, texts, pl.String)
        return text == "true" if dtype == pl.Boolean else text.cast(dtype, strict=False)


def is_category_type(dtype: Any) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def is_blank(text: str) -> bool:
    return text.strip(SPACES).lower() in BLANKS


def as_text(series: pl.Series) -> pl.Series:
    """The same text for a whole number, whether it is an integer or a float."""
    require_room(values=_VALUES_PER_TEXT * len(series))
    series = unnamed(series)
    if series.dtype.is_float():
        return (series.fill_nan(None) + 0).cast(pl.String).str.strip_suffix(".0")
    return series.cast(pl.String)


def count_levels(series: pl.Series, counted: NDArray[np.bool_] | None) -> Counter[str]:
    text = as_text(series) if counted is None else as_text(series).filter(counted)
    counts = text.drop_nulls().alias("text").value_counts()
    require_few_values(series.name, len(counts))
    return Counter(dict(counts.iter_rows()))


def add_counts(name: str, counts: Iterable[Counter[str]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for some in counts:
        total.update(some)
        require_few_values(name, len(total))
    return total


def require_few_values(name: str, distinct: int) -> None:
    if distinct > MOST_VALUES:
        raise ValueError(
            f"column {name!r} has over {MOST_VALUES:,} distinct values, as an id or free text "
            "does; pass it as id=, or leave it out with features="
        )


def listed(texts: Sequence[str]) -> str:
    shown = ", ".join(repr(text[:40]) for text in texts[:_LISTED])
    return shown if len(texts) <= _LISTED else f"{shown} and {len(texts) - _LISTED:,} more"
