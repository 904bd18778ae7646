"""Frames that are not the table their file holds: a wrong separator, or rows that are no data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import polars as pl

from equiclust._data.checks.headers import SEPARATORS, misplaced_header, wrong_separator
from equiclust._data.checks.text import Text, may_be_blank
from equiclust._data.checks.text_dates import is_date
from equiclust._data.checks.text_numbers import unit_of
from equiclust._data.names import unnamed

# A title, notes and a header take at most this many rows.
_MOST_LEADING = 10
# The rows after those that are looked at.
_FOLLOWING = 30


def require_table(columns: Sequence[pl.Series], texts: Sequence[pl.Series]) -> None:
    """`texts` are those of the `columns` that are text, and were not declared to be categories."""
    if not texts:
        return
    names = [series.name for series in columns]
    if (advice := wrong_separator(names)) and _is_joined(texts[0]):
        raise ValueError(f"the frame is not split into columns: {advice}")
    if len(texts) == len(columns) > 2 and (advice := misplaced_header(names)):
        raise ValueError(f"the frame has no header: {advice}")
    leading = [(found, series) for series in texts if (found := _leading_rows(series))]
    if not leading:
        return
    rows = max(found for found, _ in leading)
    # In one column of a few codes, a word is a level. Beside numbers in its row, it is a value.
    if len(leading) == 1 and Text("", Counter(_head(leading[0][1]))).are_codes():
        return
    if any(series.dtype.is_numeric() and series.head(rows).count() for series in columns):
        return
    series = next(series for found, series in leading if found == rows)
    raise ValueError(
        f"the first rows are not data: column {series.name!r} has {series[rows - 1][:40]!r} above "
        f"its values. If that is the header, read the file with skip_rows={rows}, and if it lies "
        f"below the header, with skip_rows_after_header={rows} (skiprows= in pandas)"
    )


def _is_joined(series: pl.Series) -> bool:
    """Whether most rows have as many separators as the name."""
    separator = max(SEPARATORS, key=series.name.count)
    rows = _head(series)
    return 2 * sum(text.count(separator) >= series.name.count(separator) for text in rows) > len(
        rows
    )


def _leading_rows(series: pl.Series) -> int:
    """The rows down to the last word, if no word comes again and numbers or dates follow."""
    head = _head(series)
    values = 0
    for row in reversed(range(len(head))):
        if unit_of(head[row]) == "" or is_date(head[row]):
            values += 1
        elif not may_be_blank(head[row]):
            is_leading = row < _MOST_LEADING and values > 2 * (row + 1)
            return row + 1 if is_leading and (unnamed(series) == head[row]).sum() == 1 else 0
    return 0


def _head(series: pl.Series) -> list[str]:
    return [text or "" for text in series.head(_MOST_LEADING + _FOLLOWING).to_list()]
