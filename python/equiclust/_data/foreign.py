"""Tables of any kind as Polars frames.

Of a pandas or PyArrow table, only the columns that are asked for are converted.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from equiclust._data.arrays import readable
from equiclust._data.dtypes import TENSOR
from equiclust._data.level_values import as_category, is_value_type

# What Polars and PyArrow raise for a column that Polars has no type for.
_NO_SUCH_TYPE = (
    TypeError,
    ValueError,
    OverflowError,
    NotImplementedError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)

# Polars has no zone for an offset that is no whole number of hours. Zones change no result.
_ODD_OFFSET = re.compile(r"[+-]\d\d:?(?!00)\d\d")


class ForeignTable(NamedTuple):
    """A table's columns by name, each still a pandas series or a PyArrow array."""

    columns: list[tuple[str, Any]]
    index_columns: Collection[str] = ()
    """The columns that hold the index of a pandas frame."""
    pandas: Any = None
    """The frame or series, if it is one of pandas."""

    @classmethod
    def of(cls, X: Any) -> ForeignTable | None:
        arrow = sys.modules.get("pyarrow")
        if pandas_index(X) is not None:
            items = sys.modules["pandas"].DataFrame(X).items()
            return cls([(str(name), column) for name, column in items], pandas=X)
        if arrow and isinstance(X, arrow.RecordBatchReader):
            X = X.read_all()
        if arrow and isinstance(X, arrow.Table | arrow.RecordBatch):
            index = (X.schema.pandas_metadata or {}).get("index_columns", [])
            columns = list(zip(X.schema.names, X.columns, strict=True))
            # A RangeIndex is described by a dict, and has no column.
            return cls(columns, [name for name in index if isinstance(name, str)])
        return None

    def with_levels(self, named: Collection[object]) -> ForeignTable:
        """A level of a pandas index is a column if it is `named`, and no column has its name."""
        if (index := pandas_index(self.pandas)) is None:
            return self
        levels = [n for n in index.names if n is not None and n in named and n not in self.names]
        added = [(name, index.get_level_values(name).to_series()) for name in levels]
        return ForeignTable(self.columns + added, [*self.index_columns, *levels], self.pandas)

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.columns]

    def schema(self) -> pl.Schema:
        """The types in Polars. Only a column of Python objects has to be read to find its type."""
        types = {}
        for name, column in self.columns:
            if not _is_pandas(column):
                column = column.slice(0, 0)
            elif column.dtype != object:
                column = column.head(0)
            types[name] = to_series(name, column).dtype
        return pl.Schema(types)

    def orders(self) -> dict[str, tuple[str, ...]]:
        """The levels of each ordered pandas category, as `to_series` spells them."""
        return {
            name: tuple(_levels(column.cat.categories.to_series()).cast(pl.String))
            for name, column in self.columns
            if _is_pandas(column) and getattr(column.dtype, "ordered", False)
        }

    def collect(self, wanted: Collection[str] | None = None) -> pl.DataFrame:
        """The wanted columns, or else all."""
        converted: dict[str, pl.Series] = {}
        for name, column in self.columns:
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


def to_series(name: str, column: Any) -> pl.Series:
    """A column that Polars has no type for becomes Object, which is an error only if it is used."""
    column = _as_arrow(column)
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
