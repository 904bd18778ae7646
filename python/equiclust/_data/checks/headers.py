"""What the names of a frame's columns show of a file that was misread."""

from __future__ import annotations

import re
from collections.abc import Collection

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars"}
# What Polars and pandas call a column whose header is empty.
_NAMELESS = re.compile(r"|_duplicated_\d+|Unnamed: \d+")


def wrong_separator(names: Collection[str]) -> str | None:
    for name in names if len(names) == 1 else ():
        if (separator := max(SEPARATORS, key=name.count)) in name:
            return (
                f"its only column is {name[:60]!r}, so the file seems to have "
                f"{SEPARATORS[separator]} between its values; read it with separator={separator!r} "
                "(sep= in pandas)"
            )
    return None


def misplaced_header(names: Collection[str]) -> str | None:
    """A title fills one cell of its row."""
    if len(names) > 1 and sum(not _NAMELESS.fullmatch(name) for name in names) <= 1:
        return (
            "its columns have no names, so the file's first rows are not data; read it with "
            "skip_rows= to start at the header (skiprows= in pandas)"
        )
    return None
