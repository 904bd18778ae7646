"""Giving back a prototype's row in its own types, once the frame that held it is gone.

The numbers that the core reads hold most columns exactly. Only the others need to be kept.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.column import Column
from equiclust._data.layout import Layout
from equiclust._data.notices import Notices
from equiclust._data.parts import array_of
from equiclust._data.reader import Reader
from equiclust._data.rows import Rows

# From here on, Float64 cannot tell an integer from the next.
_FIRST_INEXACT = 2**53

_ID = "id"


class StoredRow(NamedTuple):
    """A row's features as numbers, and its value in each of the `columns_to_keep`."""

    values: NDArray[np.float64]
    kept: dict[str, pl.Series]

    @classmethod
    def of(cls, values: NDArray[np.float64], kept: pl.DataFrame, row: int) -> StoredRow:
        return cls(values, {series.name: series.gather([row]) for series in kept})


def input_types(rows: Rows) -> dict[str, pl.DataType]:
    """The types of the features' columns and of the id."""
    assert rows.frame is not None, "only frames are read in pieces"
    schema = rows.frame.schema
    names = [*rows.layout.inputs, *([] if rows.ids is None else [rows.ids.name])]
    return {name: schema[name] for name in names}


def columns_to_keep(rows: Rows) -> pl.DataFrame:
    """The id, and each column of features that its numbers do not give back."""
    assert rows.frame is not None, "only frames are read in pieces"
    kept = {} if rows.ids is None else {_ID: rows.ids}
    for number, series in enumerate(rows.layout.find(rows.frame)):
        column = rows.layout.columns[number]
        panels = (array_of(part.panels[number]) for part in rows.parts)
        if column.kind != "number" or not all(_is_exact(panel, series.dtype) for panel in panels):
            kept[_key(column)] = series
    return pl.DataFrame(kept)


def restore_rows(
    stored: Sequence[StoredRow],
    layout: Layout,
    types: Mapping[str, pl.DataType],
    reader: Reader,
) -> tuple[pl.DataFrame | None, pl.Series | None]:
    """The rows and their ids, as a fit in memory gives them. `layout` is the stored rows' own."""
    if not stored:
        return None, None
    numbers = layout.series(np.vstack([row.values for row in stored]))
    empty = layout.find(pl.DataFrame(schema=types))
    features = []
    for column, series, typed in zip(layout.columns, numbers, empty, strict=True):
        # This may be wrong or null in a row that has kept the column.
        cast = series.cast(typed.dtype, strict=False)
        key = _key(column)
        if any(key in row.kept for row in stored):
            cast = pl.concat(
                row.kept[key].cast(cast.dtype).alias(cast.name)
                if key in row.kept
                else cast.slice(index, 1)
                for index, row in enumerate(stored)
            )
        features.append(cast)
    # A model of an array takes the columns by position, and gives them its own names.
    with Notices(silent=True):
        matched = Reader(model=reader.model or layout).read(layout.assemble(features))
    rows = matched.originals(range(len(stored)))
    if (id := reader.roles.id) is None or id not in types:
        return rows, None
    ids = pl.concat(row.kept[_ID].cast(types[id]) for row in stored)
    return rows, ids.alias(id)


def _key(column: Column) -> str:
    """A name that no other column has, and that Polars cannot take for a pattern."""
    return repr(column.key)


def _is_exact(panel: NDArray[Any], dtype: Any) -> bool:
    """NaN may stand for itself or for a null."""
    if panel.dtype.kind == "f" and np.isnan(panel).any():
        return False
    if isinstance(dtype, pl.Array | pl.List):
        dtype = dtype.inner
    if dtype.is_integer():
        return not ((panel >= _FIRST_INEXACT).any() or (panel <= -_FIRST_INEXACT).any())
    return not dtype.is_decimal()
