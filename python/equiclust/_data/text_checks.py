"""Text that is no category: ids, free text, and numbers or dates that were read as text."""

from __future__ import annotations

import re
from collections import Counter, defaultdict

from equiclust._data.categories import MOST_LEVELS, is_blank, listed
from equiclust._errors import DataWarning, warn

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[^\W\d]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(z|utc|[+-]\d\d:?\d*)?"
_DAYS = (
    r"\d{1,4}[-/.]\s?\d{1,2}[-/.]\s?\d{1,4}",
    rf"\d{{1,2}}(st|nd|rd|th)?\.?[-\s]?{_MONTH},?[-\s]?\d{{2,4}}",
    rf"{_MONTH}\s\d{{1,2}}(st|nd|rd|th)?,?\s\d{{2,4}}",
    r"\d{4}年\d{1,2}月\d{1,2}日",
)
_DATE = re.compile(rf"([^\W\d]+,?\s)?({'|'.join(_DAYS)})([t,\s]+{_CLOCK})?|{_CLOCK}", re.IGNORECASE)
# With any grouping and decimal mark, a currency, a percent sign or an accountant's brackets.
_NUMBER = re.compile(
    r"[-+−(']?\s*[$€£¥₹]?\s*[-+−]?(\d[\d.,'’_\s]*|[.,]\d+)(e[-+]?\d+)?\s*[$€£¥₹%]?\s*[-)]?",
    re.IGNORECASE,
)
_CODE = re.compile(r"-?\d+")
# Each may mean a missing value, or be a real level.
_MAYBE_BLANK = frozenset(
    {"na", "n.a.", "-", "--", "–", "—", "?", ".", "nil", "<na>", "<null>", "\\n"}
)

# A column is taken for numbers or dates if this share of its rows read as such.
_MOSTLY = 0.8
# Up to this many whole numbers, written plainly, are codes such as a region's.
_MOST_CODES = 20
# The fewest distinct values that are taken for an id, if no two rows share one.
_LEAST_FOR_ID = 8


def check_category(name: str, counts: Counter[str], *, in_group: bool) -> None:
    """Raises unless these are a category's levels. A small group may well repeat none of them."""
    real = {text: rows for text, rows in counts.items() if not _may_be_blank(text)}
    as_category = f'for codes, pass scale={{{name!r}: "category"}}'
    if example := _mostly(_DATE, real):
        raise ValueError(
            f"column {name!r} holds dates or times as text, such as {example!r}; convert it with "
            f"pl.col({name!r}).str.to_datetime(format) or read it with try_parse_dates=True"
        )
    are_codes = len(counts) <= _MOST_CODES and all(map(_is_code, counts))
    if not are_codes and (example := _mostly(_NUMBER, real)):
        odd = sorted(text for text in counts if not _NUMBER.fullmatch(text.strip()))
        raise ValueError(
            f"column {name!r} holds numbers as text, such as {example!r}"
            + (f", beside {listed(odd)}" if odd else "")
            + "; cast it to Float64, or read it with decimal_comma= and null_values=. "
            f"For an id, pass id=, and {as_category}"
        )
    distinct, rows = len(real), sum(real.values())
    never_repeats = not in_group and distinct == rows >= _LEAST_FOR_ID
    if never_repeats or (distinct > MOST_LEVELS * (1 + in_group) and 2 * distinct > rows):
        raise ValueError(
            f"column {name!r} has {distinct:,} distinct values in {rows:,} rows, as an id or free "
            f"text does; pass it as id=, or leave it out with features=, or {as_category}"
        )


def warn_of_spellings(name: str, counts: Counter[str]) -> None:
    """Names the levels that may be one, or none."""
    spellings = defaultdict(list)
    for text in sorted(text for text in counts if not is_blank(text)):
        spellings[text.strip().casefold()].append(text)
    if alike := [text for texts in spellings.values() if len(texts) > 1 for text in texts]:
        warn(
            f"column {name!r} has levels that differ only in case or surrounding spaces: "
            f"{listed(alike)}; each counts as its own. To join them, use "
            f"pl.col({name!r}).str.strip_chars().str.to_lowercase()",
            DataWarning,
        )
    if marks := [
        text for key in sorted(_MAYBE_BLANK & spellings.keys()) for text in spellings[key]
    ]:
        warn(
            f"column {name!r} has the level {listed(marks)}, which may mean a missing value; if it "
            "does, make it null or read it with null_values=",
            DataWarning,
        )


def _is_code(text: str) -> bool:
    """A plain whole number, or a band such as "5+" that stands beside those."""
    is_band = not _NUMBER.fullmatch(text.strip()) and any(map(str.isdigit, text))
    return text == "" or is_band or _CODE.fullmatch(text) is not None


def _may_be_blank(text: str) -> bool:
    return is_blank(text) or text.strip().casefold() in _MAYBE_BLANK


def _mostly(pattern: re.Pattern[str], counts: dict[str, int]) -> str | None:
    """The longest text that matches, if most rows do."""
    matching = [text for text in counts if len(text) < 64 and pattern.fullmatch(text.strip())]
    if matching and sum(counts[text] for text in matching) >= _MOSTLY * sum(counts.values()):
        return max(matching, key=lambda text: (len(text), text))
    return None
