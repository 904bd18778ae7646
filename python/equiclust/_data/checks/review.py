"""Judging all of a table's columns before any is refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

import polars as pl

from equiclust._data.categories import MOST_VALUES, count_levels
from equiclust._data.checks.misread import require_table
from equiclust._data.checks.text import Text, too_many_values, warn_of_spellings
from equiclust._data.column import Column, Key, Orders
from equiclust._data.dtypes import NATIVE_TYPES, without_extension
from equiclust.typing import Scale

Tally: TypeAlias = dict[Key, Counter[str]]
"""For each category, how many of the rows that take part in the fit have each level."""

_MOST_LISTED = 20


def reviewed_columns(
    frame: pl.DataFrame, scale: Scale, also: Callable[[], Sequence[Exception]], orders: Orders
) -> dict[Column, pl.Series]:
    """Every column of features, with a struct's fields as columns, unless any has a bad type.

    Then the error lists what `also` finds, too.
    """
    given: dict[Key, pl.Series] = {}
    texts = []
    for whole in frame.get_columns():
        is_struct = isinstance(whole.dtype, pl.Struct)
        for series in whole.struct.unnest() if is_struct else [whole]:
            key, dtype = (whole.name, series.name if is_struct else None), type(series.dtype)
            given[key] = series if dtype in NATIVE_TYPES else without_extension(series)
            if dtype is pl.String and not _is_declared(Column(*key), scale):
                texts.append(series)
    require_table(list(given.values()), texts)
    found = {}
    errors: list[Exception] = []
    for key, series in given.items():
        try:
            found[Column.of(*key, series, scale, orders.get(key[0], ()) if orders else ())] = series
        except (TypeError, ValueError) as error:
            errors.append(error)
    if errors:
        # The levels will not be reviewed later, so these rows have to speak for the table.
        tally = {c.key: count_levels(s, None) for c, s in found.items() if c.kind == "category"}
        review_levels(
            list(found), [s.dtype for s in found.values()], tally, scale, also=[*errors, *also()]
        )
    return found


def review_levels(
    columns: Sequence[Column],
    types: Sequence[pl.DataType],
    tally: Tally,
    scale: Scale,
    *,
    in_group: bool = False,
    also: Sequence[Exception] = (),
) -> None:
    """Refuses all text that is no category, in one error with those `also` found in other columns.

    Otherwise it warns of levels that are in doubt.
    """
    errors = list(also)
    plain = []
    counted = [(c, t, tally[c.key]) for c, t in zip(columns, types, strict=True) if c.key in tally]
    for column, dtype, counts in counted:
        if dtype == pl.Enum or _is_declared(column, scale):
            fault = too_many_values(column.title) if len(counts) > MOST_VALUES else None
        elif dtype == pl.String:
            plain.append(Text(column.title, counts))
            fault = plain[-1].fault(in_group=in_group)
        else:
            # Ids and free text are often stored as categories too, to save memory.
            fault = Text(column.title, counts).as_id(in_group=True)
        errors += [ValueError(fault)] if fault else []
    if errors:
        raise _joined(errors)
    for text in plain:
        text.warn_if_doubtful()
    for column, _, counts in counted:
        warn_of_spellings(column.title, counts)


def _is_declared(column: Column, scale: Scale) -> bool:
    return column.own_scale(scale) == "category"


def _joined(errors: Sequence[Exception]) -> Exception:
    if len(errors) == 1:
        return errors[0]
    lines = [f"{len(errors):,} columns cannot be features as they are:"]
    lines += [f"- {error}" for error in errors[:_MOST_LISTED]]
    if len(errors) > _MOST_LISTED:
        lines.append(f"- and {len(errors) - _MOST_LISTED:,} more")
    return type(errors[0])("\n".join(lines))
