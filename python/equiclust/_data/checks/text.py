"""Text that is no category: ids, free text, and numbers or dates that were read as text."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable

from equiclust._data.categories import MOST_LEVELS, MOST_VALUES, Category, is_blank, listed
from equiclust._data.checks.text_dates import date_advice, is_date, months_among
from equiclust._data.checks.text_numbers import (
    are_units,
    is_shortened,
    is_zero_dash,
    number_advice,
    unit_of,
)
from equiclust._data.notices import FOR_PANDAS, warn_once

_CODE = re.compile(r"-?[0-9]+")
_DIGIT = re.compile(r"[0-9]")
# Each may mean a missing value, or be a real level.
_MAYBE_BLANK = frozenset(
    {"na", "n.a.", "-", "--", "–", "—", "?", ".", "nil", "<na>", "<null>", "\\n"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
# Beside numbers, these mean a missing value too.
_NO_NUMBER = frozenset({"none", "missing", "unknown"})

# A column is taken for numbers or dates if this share of its rows read as such, or this share of
# its distinct values if those are many. A word for "none" may well be in most rows.
_MOSTLY = 0.8
# Fewer distinct values may well be levels, as "4K" and "8K" or three months are.
_MANY = 8
# Up to this many whole numbers, written plainly, are codes such as a region's.
_MOST_CODES = 20
# The fewest distinct values that are taken for an id, if no two rows share one.
_LEAST_FOR_ID = 8


class Text:
    """A column's distinct texts, and the rows that have each."""

    def __init__(self, name: str, counts: Counter[str]) -> None:
        self._name = name
        self._counts = counts
        self._zeros = {text for text in counts if is_zero_dash(text)}
        self._real = {
            text: rows
            for text, rows in counts.items()
            if not (may_be_blank(text) or text in self._zeros)
        }
        self._rows = sum(self._real.values())
        self._with_digits = self._if_most([text for text in self._real if _DIGIT.search(text)])
        self._units = {
            text: unit for text in self._with_digits if (unit := unit_of(text)) is not None
        }

    def fault(self, *, in_group: bool) -> str | None:
        """Why these are no category's levels. A small group may well repeat none of them."""
        as_id = self.as_id(in_group=in_group)
        if self.are_codes() and not as_id:
            return None
        if converted := self.unconverted(doubtful=bool(as_id) or len(self._real) > MOST_LEVELS):
            return f"{converted}. For an id, pass id=, and {self._as_category()}"
        return as_id

    def unconverted(self, *, doubtful: bool = True) -> str | None:
        """Says how to convert the column, if it holds numbers or dates.

        A few months or amounts with a unit are `doubtful`, since they can serve as levels.
        """
        months = self._months() if doubtful or len(self._real) >= _MANY else []
        if found := self._if_most(list(filter(is_date, self._with_digits))) or months:
            kind, advice = "dates or times", date_advice(self._name, found)
        elif found := self._numbers() or (self._amounts() if doubtful else []):
            kind, advice = "numbers", number_advice(self._name, found, self._zeros)
        else:
            return None
        example = max(found, key=lambda text: (len(text), text))
        odd = sorted(self._counts.keys() - set(found) - self._zeros)
        beside = f", beside {listed(odd)}" if odd else ""
        if "`" in advice:
            # A bare dash may have stood for 0.
            advice += ". Other text becomes null" * ("-" in odd or not all(map(may_be_blank, odd)))
            advice += f". {FOR_PANDAS}"
        return f"column {self._name!r} holds {kind} as text, such as {example!r}{beside}; {advice}"

    def as_id(self, *, in_group: bool) -> str | None:
        distinct, rows = len(self._real), self._rows
        never_repeats = not in_group and distinct == rows >= _LEAST_FOR_ID
        if len(self._counts) > MOST_VALUES:
            return too_many_values(self._name)
        if never_repeats or (distinct > MOST_LEVELS * (1 + in_group) and 2 * distinct > rows):
            return (
                f"column {self._name!r} has {distinct:,} distinct values in {rows:,} rows, as an "
                "id or free text does; pass it as id=, or leave it out with features=, or "
                + self._as_category()
            )
        return None

    def are_codes(self) -> bool:
        """A few plain whole numbers, which no mark for a missing value has kept from being read as
        numbers: either there is none, or there is also a level such as "5+" or "rotary".
        """
        numbers = {text for text, unit in self._units.items() if not unit}
        if not numbers or len(self._counts) > _MOST_CODES or not all(map(_CODE.fullmatch, numbers)):
            return False
        words = self._real.keys() - numbers
        has_level = any(_folded(word) not in _NO_NUMBER for word in words)
        return has_level or self._counts.keys() <= {"", *numbers}

    def warn_if_doubtful(self) -> None:
        if len(amounts := self._amounts()) > 1:
            units = sorted({self._units[text] for text in amounts} - {""})
            kind = f"numbers in {listed(units)}"
            advice = f"for numbers, {number_advice(self._name, amounts, self._zeros)}"
        elif len(months := self._months()) > 1:
            kind, advice = "months", f"for dates, {date_advice(self._name, months)}"
        else:
            return
        warn_once(
            ("doubtful", self._name),
            f"column {self._name!r} holds {kind} as text, so each is a level of a category; "
            f"{self._as_category()}, and {advice}" + f". {FOR_PANDAS}" * ("`" in advice),
        )

    def _months(self) -> list[str]:
        return self._if_most(months_among(self._with_digits))

    def _numbers(self) -> list[str]:
        plain = [text for text, unit in self._units.items() if not unit]
        is_many = len(self._with_digits) >= _MANY
        return self._if_most(
            plain + list(filter(is_shortened, self._with_digits if is_many else ()))
        )

    def _amounts(self) -> list[str]:
        """Numbers with a unit."""
        units = set(self._units.values()) - {""}
        is_measured = units and are_units(units) and not self._numbers()
        return self._if_most(list(self._units)) if is_measured else []

    def _if_most(self, texts: list[str]) -> list[str]:
        rows = sum(self._real[text] for text in texts)
        is_most = len(texts) >= max(_MANY, _MOSTLY * len(self._real))
        return texts if is_most or rows >= _MOSTLY * self._rows else []

    def _as_category(self) -> str:
        return f'for codes, pass scale={{{self._name!r}: "category"}}'


def too_many_values(name: str) -> str:
    return (
        f"column {name!r} has over {MOST_VALUES:,} distinct values, as an id or free text does; "
        "pass it as id=, or leave it out with features="
    )


def warn_of_spellings(name: str, counts: Counter[str]) -> None:
    """Names the levels that may be one, or none."""
    levels = sorted(text for text in counts if not is_blank(text))
    if alike := _alike(levels, _as_it_looks, counts):
        how, steps = "case or surrounding spaces", "strip_chars()"
        if alike != _alike(levels, _folded, counts):
            how = "case, spaces, a final point or Unicode form"
            steps = (
                r'normalize("NFKC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars()'
                '.str.strip_chars_end(".")'
            )
        warn_once(
            ("spellings", name),
            f"column {name!r} has levels that differ only in {how}: {listed(alike)}; each counts "
            f"as its own. To join them, use `pl.col({name!r}).str.{steps}.str.to_lowercase()`. "
            + FOR_PANDAS,
        )
    if marks := [text for text in levels if _folded(text) in _MAYBE_BLANK]:
        warn_once(
            ("blank", name),
            f"column {name!r} has the level {listed(marks)}, which may mean a missing value; if it "
            "does, make it null or read it with null_values=",
        )


def _alike(levels: list[str], key: Callable[[str], str], counts: Counter[str]) -> list[str]:
    """The levels that share a key, unless the fit pools them all anyway."""
    spellings = defaultdict(list)
    for text in levels:
        spellings[key(text)].append(text)
    groups = [texts for texts in spellings.values() if len(texts) > 1]
    kept = set(Category.of(counts).levels if groups else ())
    return [text for texts in groups if not kept.isdisjoint(texts) for text in texts]


def _folded(text: str) -> str:
    return text.strip().casefold()


def _as_it_looks(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).replace("\0", " ").split()
    return " ".join(words).rstrip(".").casefold()


def may_be_blank(text: str) -> bool:
    return is_blank(text) or _folded(text) in _MAYBE_BLANK
