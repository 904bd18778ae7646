"""Numbers that were read as text: knowing them, and the expression that converts them."""

from __future__ import annotations

import re
from collections.abc import Collection

import polars as pl


def _digits(decimal: str, group: str) -> str:
    """In groups of three, in India's groups of two and three, or in none."""
    mark = rf"[{group}\s'’]"
    whole = rf"[1-9][0-9]{{0,2}}({mark}[0-9]{{2}})*({mark}[0-9]{{3}})+|[0-9]+"
    return rf"({whole})([{decimal}][0-9]*)?|[{decimal}][0-9]+"


_BY_DECIMAL_MARK = {".": _digits(".", ","), ",": _digits(",", ".")}
_SYMBOL = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺₪฿]"
_CURRENCY = "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|KRW|HKD|SGD"
# Other letters that touch a number make a code, such as 4WD, 2nd or 12B.
_MEASURE = (
    r"[mk]g|g|lbs?|oz|[mck]m|m|mi|ft|[mc]l|[KMGT]B|[kMG]Hz|k?Wh?|mph|km/h|ms|s|min|hr?|°[CF]?|m[²³]"
    rf"|{_CURRENCY}"
)
_WORD = r"[^\W\dA-Z_][\w/]*"


def _number(digits: str) -> re.Pattern[str]:
    """With any sign, an accountant's brackets, a spreadsheet's apostrophe, or a unit."""
    return re.compile(
        rf"\s*[-+−(']?\s*(?:{_SYMBOL}|(?P<before>{_CURRENCY}))?\s*[-+−(]?"
        rf"(?P<digits>(?:{digits})([eE][-+]?[0-9]+)?)[-)]?"
        rf"\s*(?:{_SYMBOL}|%|(?P<after>{_MEASURE}|(?<=\s){_WORD}))?\s*[-)]?\s*"
    )


_READINGS = {mark: _number(digits) for mark, digits in _BY_DECIMAL_MARK.items()}
_NUMBER = _number("|".join(_BY_DECIMAL_MARK.values()))
_KNOWN_UNIT = re.compile(_MEASURE)
# Without a currency, "m" is metres.
_MAGNITUDE = re.compile(rf"(?:(?:{_SYMBOL})[0-9.,]+(m)|[0-9]\s?([kKMB]|bn))\W*$")
_EXPONENTS = {"k": "e3", "K": "e3", "m": "e6", "M": "e6", "B": "e9", "bn": "e9"}
# A spreadsheet's Accounting format writes 0 as a dash, with a currency or padded with spaces.
_ZERO = re.compile(rf"\s*(?:(?:{_SYMBOL}|{_CURRENCY})\s*-|-\s*(?:{_SYMBOL}|{_CURRENCY})|\s-\s)\s*")
# Longer text is no number, and is slow to match.
_LONGEST = 63


def unit_of(text: str) -> str | None:
    """The letters beside a number, which may be none, or None if the text is no number."""
    found = _NUMBER.fullmatch(text) if len(text) <= _LONGEST else None
    return (found["before"] or found["after"] or "") if found else None


def is_zero_dash(text: str) -> bool:
    return len(text) <= _LONGEST and _ZERO.fullmatch(text) is not None


def is_shortened(text: str) -> bool:
    """Whether it is a number such as "$475K"."""
    rest, letters = _split_magnitude(text)
    return bool(letters) and unit_of(rest) == ""


def _split_magnitude(text: str) -> tuple[str, str]:
    found = _MAGNITUDE.search(text) if len(text) <= _LONGEST else None
    if not found:
        return text, ""
    start, end = found.span(found.lastindex or 0)
    return text[:start] + text[end:], text[start:end]


def are_units(words: Collection[str]) -> bool:
    """A word that changes with the number is its label, as in "1 poor" and "2 fair"."""
    return _is_one_unit(words) or all(map(_KNOWN_UNIT.fullmatch, words))


def number_advice(name: str, texts: Collection[str], zeros: Collection[str]) -> str:
    """How to convert a column of these numbers, and dashes for 0. Any other text becomes null."""
    numbers, magnitudes = zip(*map(_split_magnitude, texts), strict=True)
    exponents = {letters: _EXPONENTS[letters] for letters in sorted(set(magnitudes) - {""})}
    source = f"pl.col({name!r})" + f'.replace({sorted(zeros)}, "0")' * bool(zeros)
    units = {unit_of(text) or "" for text in numbers}
    if not _is_one_unit(units):
        return "convert them to numbers in one unit"
    marks = [mark for mark, reading in _READINGS.items() if all(map(reading.fullmatch, numbers))]
    if not marks:
        return "some have a decimal point and some a decimal comma, so write them all in one way"
    bare = [re.sub("|".join(_escaped(units)), "", text) for text in numbers]
    if len(marks) == 1 or not any(mark in text for text in bare for mark in marks):
        expression = _expression(source, bare, units, exponents, marks[0])
        is_plain = marks == [","] and expression.count(".replace") == 1
        return f"convert it with `{expression}`" + ", or read it with decimal_comma=True" * is_plain
    point, comma = (_expression(source, bare, units, exponents, mark) for mark in marks)
    return f"convert it with `{point}` if a point marks decimals, or with `{comma}` if a comma does"


def _is_one_unit(words: Collection[str]) -> bool:
    """A plural is the same unit, but "ms" is not "m"."""
    return len({word.removesuffix("s") if len(word) > 2 else word for word in words}) == 1


def _escaped(units: Collection[str]) -> list[str]:
    """The longest come first, so that none leaves a part behind."""
    return [pl.escape_regex(unit) for unit in sorted(units, key=lambda u: (-len(u), u)) if unit]


def _expression(
    source: str,
    bare: Collection[str],
    units: Collection[str],
    exponents: dict[str, str],
    decimal: str,
) -> str:
    seen = set("".join(bare))
    extra = sorted(seen - set(f"0123456789eE+-−({decimal}"))
    signs = "".join(dict.fromkeys(r"\s" if sign.isspace() else sign for sign in extra))
    dropped = "|".join(_escaped(units) + [f"[{signs}]"] * bool(signs))
    steps = [
        (dropped, f'replace_all(r"{dropped}", "")'),
        (seen & set("(−"), 'replace("[(−]", "-")'),
        (any(re.search(r"[0-9]\D*-\D*$", text) for text in bare), 'replace("^(.+)-$", "-$1")'),
        (decimal == ",", 'replace(",", ".")'),
        (exponents, f"replace_many({exponents})"),
    ]
    calls = "".join(f".str.{call}" for is_needed, call in steps if is_needed)
    return f"{source}{calls}.cast(pl.Float64, strict=False)"
