"""Referring to columns by name, where Polars would read some names as patterns."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import polars as pl
import polars.selectors as cs

from equiclust._data.checks.headers import misplaced_header, wrong_separator


def is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def named(names: Collection[str]) -> cs.Selector:
    """Whichever of these columns a frame has. `by_name` alone reads patterns in some releases."""
    selector = cs.by_name([name for name in names if not is_pattern(name)], require_all=False)
    for name in filter(is_pattern, names):
        selector |= cs.matches(f"^{pl.escape_regex(name)}$")
    return selector


def missing_columns(names: Iterable[str], present: Collection[str] = ()) -> ValueError:
    """The columns that are `present` may show that a file was misread."""
    way_out = wrong_separator(present) or misplaced_header(present) or "add or rename it"
    if "column_0" in (names := list(names)):
        way_out = "for a model of an array, name the columns in predict_expr(features=)"
    return ValueError(f"the frame has no column {', '.join(map(repr, names))}; {way_out}")


def unnamed(series: pl.Series) -> pl.Series:
    """Many methods of a series select it by name, and so read a name like `^a$` as a pattern."""
    return series.alias("")


def as_list(features: object) -> list[str | pl.Expr]:
    if isinstance(features, str | pl.Expr):
        return [features]
    items = list(features) if hasattr(features, "__iter__") else [features]
    if not items:
        raise ValueError("features is empty; name at least one column")
    for item in items:
        if not isinstance(item, str | pl.Expr):
            raise TypeError(f"features must be names, selectors or expressions, not {item!r}")
    return [item for item in items if isinstance(item, str | pl.Expr)]


def column_name(item: object) -> str | None:
    """The one column that `item` stands for, unchanged, if it is a name or a plain `pl.col`."""
    if isinstance(item, str):
        return None if is_pattern(item) else item
    return item.meta.output_name() if isinstance(item, pl.Expr) and item.meta.is_column() else None
