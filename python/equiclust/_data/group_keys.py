"""The keys of a model's groups, and finding each row's group by them."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.categories import is_category_type, listed
from equiclust._data.foreign import ForeignTable
from equiclust._data.frame_bytes import Pickled
from equiclust._data.level_values import comparable, is_value_type
from equiclust._data.names import as_list, column_name, missing_columns
from equiclust._data.ragged import Ragged
from equiclust._data.request import Request
from equiclust._data.source import Source

NO_GROUP = _core.NO_LABEL

# Integer keys are looked up in a table if it has at most this many places.
_DENSE_KEYS = 1 << 22


def key_names(by: object, source: Source) -> tuple[str, ...]:
    """The columns that `by` means."""
    if isinstance(table := source.data, np.ndarray):
        raise TypeError("by= names columns, which an array lacks; pass a frame")
    if isinstance(by, list | tuple) and not by:
        raise ValueError("by is empty; name at least one column, or leave it out")
    items = by if isinstance(by, list | tuple) else [by]
    if not all(isinstance(item, str) or _is_selection(item) for item in items):
        raise TypeError(
            "by takes names or selectors, since a model finds its keys by name; add a computed "
            "key to the frame with with_columns"
        )
    if None not in (names := [column_name(item) for item in items]):
        return tuple(dict.fromkeys(name for name in names if name is not None))
    schema = table.schema() if isinstance(table, ForeignTable) else table.collect_schema()
    if not (chosen := Request(as_list(items)).chosen(schema, ())):
        raise ValueError(f"by={by} matches no column")
    return tuple(chosen)


def _is_selection(item: object) -> bool:
    return isinstance(item, pl.Expr) and item.meta.is_column_selection()


@dataclass(frozen=True, eq=False)
class GroupKeys:
    """A row for each group, in order."""

    frame: pl.DataFrame

    @classmethod
    def of(cls, frame: pl.DataFrame, names: Sequence[str]) -> tuple[GroupKeys, Ragged]:
        """Also gives the positions of each group's rows."""
        keys = _numbered(_columns(frame, names))
        grouped = keys.with_row_index().group_by(keys.columns).agg("index")
        grouped = grouped.sort(keys.columns, nulls_last=True)
        rows = grouped["index"].explode(empty_as_null=False).cast(pl.UInt32).to_numpy()
        # 0.0 and -0.0 are one key, which must not depend on the row that came first.
        distinct = [key + 0 if key.dtype.is_float() else key for key in grouped.drop("index")]
        named = pl.DataFrame(dict(zip(names, distinct, strict=True)))
        return cls(named), Ragged.of(rows, grouped["index"].list.len().to_numpy())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.frame.columns)

    def title(self, group: int) -> str:
        key = zip(self.names, self.frame.row(group), strict=True)
        return ", ".join(f"{name}={shown_key(value, quoted=True)}" for name, value in key)

    def find(self, frame: pl.DataFrame) -> NDArray[np.uint32]:
        """Each row's group, or `NO_GROUP`."""
        given = _columns(frame, self.names)
        if self._table is not None and given[0].dtype == self.frame.dtypes[0]:
            return self._look_up(given[0], *self._table)
        pairs = zip(given, self._joinable.dtypes, strict=False)
        keys, lost = zip(*(_conformed(series, dtype) for series, dtype in pairs), strict=True)
        rows = _numbered(keys)
        joined = rows.join(
            self._joinable, rows.columns, how="left", nulls_equal=True, maintain_order="left"
        )
        groups = joined["group"].fill_null(NO_GROUP).to_numpy()
        for mask in lost:
            groups = groups if mask is None else np.where(mask, np.uint32(NO_GROUP), groups)
        return groups

    def place(self, key: Any) -> int:
        """The group of a value, or of a tuple or a dict with one for each key."""
        if isinstance(key, Mapping) and key.keys() == set(self.names):
            key = tuple(key[name] for name in self.names)
        values = key if isinstance(key, tuple) else (key,)
        if len(values) != len(self.names):
            raise ValueError(f"give a tuple with a value for each of {listed(self.names)}")
        row = {
            series.name: pl.Series(
                [value], dtype=series.dtype if series.dtype.is_nested() else None
            )
            for series, value in zip(self.frame, values, strict=True)
        }
        # pandas writes a missing key as NaN.
        for series in self.frame:
            given = row[series.name]
            if given.dtype.is_float() and not (
                series.dtype.is_float() and series.alias("").is_nan().any()
            ):
                row[series.name] = given.fill_nan(None)
        if (group := int(self.find(pl.DataFrame(row))[0])) == NO_GROUP:
            raise ValueError(f"the model has no group {key!r}; groups_ lists those that it has")
        return group

    @functools.cached_property
    def _joinable(self) -> pl.DataFrame:
        keys = (key.cast(pl.String) if is_category_type(key.dtype) else key for key in self.frame)
        groups = pl.Series("group", np.arange(len(self.frame), dtype=np.uint32))
        return _numbered(list(keys)).with_columns(groups)

    @functools.cached_property
    def _table(self) -> tuple[int, NDArray[np.uint32]] | None:
        """For one key of integers, a number before them all, and the group of each from there."""
        key = self.frame.to_series()
        if self.frame.width > 1 or not key.dtype.is_integer() or key.has_nulls():
            return None
        before = key[0] - 1
        if key.dtype == pl.Int128 or key[-1] - before > _DENSE_KEYS or abs(before) > 2**62:
            return None
        table = np.full(key[-1] - before + 2, NO_GROUP, np.uint32)
        table[key.to_numpy().astype(np.int64) - before] = np.arange(len(key))
        return before, table

    @staticmethod
    def _look_up(key: pl.Series, before: int, table: NDArray[np.uint32]) -> NDArray[np.uint32]:
        numbers = key.alias("").cast(pl.Int64, strict=False).fill_null(before).to_numpy()
        return np.asarray(table.take(numbers - before, mode="clip"))

    def __getstate__(self) -> dict[str, Any]:
        return {"frame": Pickled(self.frame)}


def shown_key(value: object, *, quoted: bool = False) -> str:
    text = repr(value) if quoted and isinstance(value, str) else str(value)
    return "null" if value is None else text if len(text) <= 40 else f"{text[:39]}…"


def _columns(frame: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    if absent := [name for name in names if name not in frame]:
        raise missing_columns(absent, frame.columns)
    keys = [comparable(frame.get_column(name), None) for name in names]
    for key in (key for key in keys if key.dtype == pl.Object):
        raise TypeError(
            f"the key {key.name!r} holds Python objects; make it text, as with .astype(str)"
        )
    return keys


def _numbered(keys: Sequence[pl.Series]) -> pl.DataFrame:
    """Polars would read some names as patterns."""
    return pl.DataFrame({str(place): key for place, key in enumerate(keys)})


def _family(dtype: Any) -> object:
    if isinstance(dtype, pl.Datetime | pl.Date):
        return pl.Datetime, getattr(dtype, "time_zone", None) is None
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List
    return "number" if is_value_type(dtype) else is_category_type(dtype) or type(dtype)


def _conformed(key: pl.Series, dtype: pl.DataType) -> tuple[pl.Series, NDArray[np.bool_] | None]:
    """The key in the model's type, and the rows whose value that type cannot hold."""
    name, key = key.name, key.alias("")
    if key.dtype == dtype or (is_category_type(key.dtype) and dtype == pl.String):
        return key.cast(dtype), None
    if pl.Null in (key.dtype, dtype) or key.null_count() == len(key):
        return pl.Series(dtype=dtype).clear(len(key)), key.is_not_null().to_numpy()
    if _family(key.dtype) != _family(dtype):
        raise TypeError(
            f"the key {name!r} is {key.dtype}, but the model's is {dtype}; cast it to that"
        )
    own = key.cast(dtype, strict=False)
    # A float is rounded as those of the fit were.
    if dtype.is_float() and key.dtype.is_float():
        return own, None
    return own, own.cast(key.dtype, strict=False).ne_missing(key).to_numpy()
