"""Dates and times that were read as text: knowing them, and the expression that converts them."""

from __future__ import annotations

import datetime
import re
from collections.abc import Collection, Iterator

import polars as pl

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[^\W\d]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?"
_ZONE = r"z|utc|gmt|[+-]\d\d:?\d*"
_DAY = r"([0-2]?\d|3[01])"
_DAYS = (
    rf"\d{{4}}[-/.]\s?{_DAY}[-/.]\s?{_DAY}",
    rf"{_DAY}[-/.]\s?{_DAY}[-/.]\s?\d{{4}}",
    # With points and no leading zeros, these would be versions.
    rf"\d\d?[-/]{_DAY}[-/]\d\d|\d\d\.\d\d\.\d\d",
    rf"{_DAY}(st|nd|rd|th)?\.?[-\s]?{_MONTH},?[-\s]?\d{{2,4}}",
    rf"{_MONTH}\s{_DAY}(st|nd|rd|th)?,?\s\d{{2,4}}",
    r"\d{4}年\d{1,2}月\d{1,2}日",
)
_DURATION = r"\d+(:[0-5]\d){1,2}(\.\d+)?"
_DATE = re.compile(
    rf"([^\W\d]+,?\s)?({'|'.join(_DAYS)})([t,\s]+{_CLOCK}\s*({_ZONE})?)?|{_CLOCK}|{_DURATION}",
    re.IGNORECASE,
)
# With no day beside it, a word has to be the month's very name: "Marketing 2024" is none.
_MONTH_NAME = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
_YEAR = r"(19|20)\d\d"
_MONTH_OF_YEAR = re.compile(
    rf"({_MONTH_NAME})([-/]\d\d|\s?'\d\d|[-/,.\s]*{_YEAR})|(0?[1-9]|1[0-2])[-/]{_YEAR}"
    rf"|{_YEAR}([-/m](0[1-9]|1[0-2])|[-/\s]({_MONTH_NAME}))",
    re.IGNORECASE,
)
_PARTS = re.compile(
    r"(?P<clock>\d+:\d\d)(?P<seconds>:\d\d(\.\d+)?)?((?P<gap>\s*)(?P<half>[ap]m))?"
    r"((?P<space>\s*)(?P<offset>z|[+-]\d[\d:]*))?"
    rf"|(?P<number>\d+)|(?P<month>{_MONTH})|(?P<weekday>^[a-z]{{3,}})",
    re.IGNORECASE,
)
_ORDINAL = r"(\d)(st|nd|rd|th)"
_ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}
_MOST_FORMATS = 4
# Longer text is no date, and is slow to match.
_LONGEST = 63


def is_date(text: str) -> bool:
    return len(text) <= _LONGEST and _DATE.fullmatch(text.strip()) is not None


def months_among(texts: Collection[str]) -> list[str]:
    """Those such as "Apr-13", unless all are seasons such as "2010-11"."""
    months = [text for text in texts if _MONTH_OF_YEAR.fullmatch(text.strip())]
    seasons = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", text.strip()) for text in months)
    return [] if all(years and int(years[1]) + 1 == int(years[2]) for years in seasons) else months


def date_advice(name: str, dates: Collection[str]) -> str:
    """How to convert a column that has these dates. Any other text becomes null."""
    readings: dict[str, str] = {}
    for order, first in _ORDERS.items():
        if expression := _expression(name, dates, order):
            readings.setdefault(expression, first)
    if not readings and all(re.fullmatch(_DURATION, text.strip()) for text in dates):
        return (
            "convert durations to their smallest unit with "
            f'`pl.col({name!r}).str.strip_chars().str.split(":").list.eval(('
            "pl.element().reverse().cast(pl.Float64, strict=False) * 60 ** pl.int_range(pl.len())"
            ").cum_sum()).list.last()`"
        )
    if not readings:
        return "convert it with .str.to_datetime() and its format"
    conditions = (
        f" if the {first} comes first" * (len(readings) > 1) for first in readings.values()
    )
    ways = (f"with `{way}`{when}" for way, when in zip(readings, conditions, strict=True))
    advice = f"convert it {', or '.join(ways)}"
    if any("%y" in way for way in readings):
        today = datetime.date.today().timetuple()[:3]
        advice += (
            ". The century is ambiguous, and the year 65 becomes 2065; if all dates are past, as "
            f"births are, add .pipe(lambda d: pl.when(d.dt.date() > pl.date{today})"
            '.then(d.dt.offset_by("-100y")).otherwise(d))'
        )
    return advice


def _expression(name: str, dates: Collection[str], order: str) -> str | None:
    """None unless Polars reads every date with it."""
    source, texts = f"pl.col({name!r})", pl.Series(list(dates))
    if (texts != texts.str.strip_chars()).any():
        source, texts = f"{source}.str.strip_chars()", texts.str.strip_chars()
    if texts.str.contains(_ORDINAL).any():
        source += f'.str.replace(r"{_ORDINAL}", "$1")'
        texts = texts.str.replace(_ORDINAL, "$1")
    # Two digits would also pass for %Y, so this order puts %y first.
    formats = sorted({_format(text, order) for text in texts}, reverse=True)
    if all(map(_MONTH_OF_YEAR.fullmatch, texts)):
        source, texts = f'{source}.str.replace("^", "1 ")', "1 " + texts
        formats = [f"%d {format}" for format in formats]
    method = (
        "to_time" if all(format.startswith(("%H", "%I")) for format in formats) else "to_datetime"
    )
    if len(formats) > _MOST_FORMATS:
        return None
    try:
        read = [getattr(texts.str, method)(format, strict=False) for format in formats]
        if pl.select(pl.coalesce(read)).to_series().has_nulls():
            return None
    except pl.exceptions.PolarsError:
        return None
    calls = [f"{source}.str.{method}({format!r}, strict=False)" for format in formats]
    return calls[0] if len(calls) == 1 else f"pl.coalesce({', '.join(calls)})"


def _format(text: str, order: str) -> str:
    """The `order` counts only where the text does not show its own."""
    if re.match(r"\D*\d{4}", text):
        order = "ymd"
    elif _MONTH_OF_YEAR.fullmatch(text):
        order = "my" if text[0].isdigit() else "y"
    elif re.search(_MONTH, text, re.IGNORECASE):
        order = "dy"
    elif order == "ymd" and re.search(r"[-/.]\s?\d{4}", text.partition(":")[0]):
        order = "dmy"
    fields: Iterator[str] = iter(order)

    def directive(part: re.Match[str]) -> str:
        if part["number"]:
            field = next(fields, "")
            return "%Y" if len(part["number"]) == 4 else f"%{field}"
        if not part["clock"]:
            return "%B" + "." * part[0].endswith(".") if part["month"] else "%A"
        clock = ("%I:%M" if part["half"] else "%H:%M") + ":%S%.f" * bool(part["seconds"])
        half = f"{part['gap']}%p" if part["half"] else ""
        return clock + half + (f"{part['space']}%#z" if part["offset"] else "")

    return _PARTS.sub(directive, text)
