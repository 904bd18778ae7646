"""Tables of any kind as Polars frames.

Of a pandas or PyArrow table, only the columns that are asked for are converted.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from equiclust._data.arrays import readable
from equiclust._data.columns import TENSOR
from equiclust._data.level_values import as_category, is_value_type
from equiclust._data.memory import require_room

# What Polars and PyArrow raise for a column that Polars has no type for.
_NO_SUCH_TYPE = (
    TypeError,
    ValueError,
    OverflowError,
    NotImplementedError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)

# What Polars keeps for each string beside its text.
_VIEW_BYTES = 16
# Polars has no zone for an offset that is no whole number of hours. Zones change no result.
_ODD_OFFSET = re.compile(r"[+-]\d\d:?(?!00)\d\d")


class ForeignTable:
    """A table's columns by name, each still a pandas series or a PyArrow array."""

    def __init__(self, columns: list[tuple[str, Any]], index: Collection[str] = ()) -> None:
        self._columns = columns
        self.index = index
        """The columns that hold the index of a pandas frame."""

    @classmethod
    def of(cls, X: Any, named: Collection[object] = ()) -> ForeignTable | None:
        """A level of a pandas index is a column if it is `named`, and no column has its name."""
        arrow = sys.modules.get("pyarrow")
        if (index := pandas_index(X)) is not None:
            items = sys.modules["pandas"].DataFrame(X).items()
            columns = [(str(name), column) for name, column in items]
            levels = [
                name
                for name in index.names
                if name is not None and name in named and name not in dict(columns)
            ]
            columns += [(name, index.get_level_values(name).to_series()) for name in levels]
            return cls(columns, levels)
        if arrow and isinstance(X, arrow.RecordBatchReader):
            X = X.read_all()
        if arrow and isinstance(X, arrow.Table | arrow.RecordBatch):
            index = (X.schema.pandas_metadata or {}).get("index_columns", [])
            columns = list(zip(X.schema.names, X.columns, strict=True))
            # A RangeIndex is described by a dict, and has no column.
            return cls(columns, [name for name in index if isinstance(name, str)])
        return None

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self._columns]

    def schema(self) -> pl.Schema:
        """The types in Polars. Only a column of Python objects has to be read to find its type."""
        types = {}
        for name, column in self._columns:
            if not _is_pandas(column):
                column = column.slice(0, 0)
            elif column.dtype != object:
                column = column.head(0)
            types[name] = to_series(name, column).dtype
        return pl.Schema(types)

    def frame(self, wanted: Collection[str] | None = None) -> pl.DataFrame:
        """The wanted columns, or else all."""
        sizes = [
            _size(column) for name, column in self._columns if wanted is None or name in wanted
        ]
        require_room(nbytes=sum(sizes), columns=len(sizes))
        converted: dict[str, pl.Series] = {}
        for name, column in self._columns:
            if name in converted:
                count = self.names.count(name)
                raise ValueError(f"{count} columns are named {name!r}; give each its own name")
            if wanted is None or name in wanted:
                converted[name] = to_series(name, column)
        return pl.DataFrame(list(converted.values()))


def pandas_index(X: Any) -> Any:
    """None for anything but a pandas frame or series."""
    pandas = sys.modules.get("pandas")
    return X.index if pandas and isinstance(X, pandas.DataFrame | pandas.Series) else None


def by_position(X: Any) -> Any:
    """A pandas frame whose columns are only numbered becomes an array."""
    is_frame = pandas_index(X) is not None and X.ndim == 2
    return X.to_numpy() if is_frame and X.columns.tolist() == list(range(X.shape[1])) else X


def as_frame(X: Any, named: Collection[object] = ()) -> pl.DataFrame | pl.LazyFrame | None:
    """Any kind of table as Polars, with all its columns and any `named` index, or None for an
    array.
    """
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        return X
    if isinstance(X, pl.Series):
        return X.to_frame()
    if foreign := ForeignTable.of(X, named):
        return foreign.frame()
    if hasattr(X, "to_delayed") or (isinstance(X, list) and X and isinstance(X[0], pl.LazyFrame)):
        raise TypeError("partitioned input needs fit(..., client=); or collect it into one frame")
    if not hasattr(X, "__arrow_c_stream__"):
        return None
    return pl.Series("column_0", X).to_frame() if hasattr(X, "chunks") else pl.DataFrame(X)


def in_memory(frame: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame:
    return frame.collect() if isinstance(frame, pl.LazyFrame) else frame


def to_series(name: str, column: Any) -> pl.Series:
    """A column that Polars has no type for becomes Object, which is an error only if it is used."""
    column = _as_arrow(column)
    # The column is copied, and may be copied once more on its way.
    require_room(nbytes=2 * _size(column))
    try:
        return _from_pandas(name, column) if _is_pandas(column) else _from_arrow(name, column)
    except _NO_SUCH_TYPE:
        values = column.to_list() if _is_pandas(column) else column.to_pylist()
        return pl.Series(name, values, pl.Object)


def _is_pandas(column: Any) -> bool:
    return hasattr(column, "iloc")


def _as_arrow(column: Any) -> Any:
    """Arrow's own array for a pandas column that holds one, or whose times may have a zone."""
    if not _is_pandas(column):
        return column
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, pandas.ArrowDtype | pandas.DatetimeTZDtype) or (
        column.dtype == object and pandas.api.types.infer_dtype(column) == "datetime"
    ):
        return importlib.import_module("pyarrow").array(column)
    return column


def _from_arrow(name: str, column: Any) -> pl.Series:
    dtype = column.type
    if getattr(dtype, "extension_name", None) == TENSOR:
        column = column.cast(dtype.storage_type)
    elif _ODD_OFFSET.fullmatch(getattr(dtype, "tz", None) or ""):
        column = column.cast(sys.modules["pyarrow"].timestamp(dtype.unit, "UTC"))
    return pl.Series(name, column)


def _size(column: Any) -> int:
    """About the bytes of the column in Polars."""
    if not _is_pandas(column):
        views = 0 if sys.modules["pyarrow"].types.is_primitive(column.type) else len(column)
        try:
            return int(column.nbytes) + _VIEW_BYTES * views
        except TypeError:
            # Before release 24, PyArrow cannot measure string views. Polars shares their text.
            return _VIEW_BYTES * views
    if isinstance(column.dtype, sys.modules["pandas"].ArrowDtype):
        return _size(_as_arrow(column))
    if column.dtype.kind != "O":
        return int(column.nbytes)
    return int(column.memory_usage(index=False, deep=True)) + _VIEW_BYTES * len(column)


def _from_pandas(name: str, column: Any) -> pl.Series:
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, sys.modules["pandas"].PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, readable(column.to_numpy()), nan_to_null=True)
    if column.dtype == "category":
        codes = pl.Series(column.cat.codes.to_numpy()).cast(pl.UInt32, strict=False)
        return _levels(column.cat.categories.to_series()).gather(codes).alias(name)
    return pl.Series(name, column, nan_to_null=True)


def _levels(categories: Any) -> pl.Series:
    values = to_series("", categories)
    if is_value_type(values.dtype):
        return as_category(values)
    return pl.Series("", categories.astype("string"), pl.String).cast(pl.Categorical)
