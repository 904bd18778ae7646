"""One column of features: its kind, and how its values become numbers and come back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import (
    Category,
    Levels,
    count_levels,
    is_all_blank,
    is_category_type,
)
from equiclust._data.checks.text import Text
from equiclust._data.dtypes import NATIVE_TYPES, shaped, type_name, width_of, without_extension
from equiclust._data.level_values import comparable
from equiclust._data.times import as_seconds, from_seconds, kind_of_time
from equiclust.typing import Scale

Kind: TypeAlias = Literal["number", "category", "date", "time", "duration"]
Key: TypeAlias = tuple[str, str | None]
_T = TypeVar("_T")

# These measure values as they are, or whole rows, which only numbers in one unit allow.
_FOR_NUMBERS = (None, "share", "unit")


class Column(NamedTuple):
    """A column of features: a value, `width` numbers, or one `field` of a struct."""

    name: str
    field: str | None = None
    width: int | None = None
    kind: Kind = "number"
    category: Category | None = None
    """The levels of a category, once they are learnt."""

    @classmethod
    def of(cls, name: str, field: str | None, series: pl.Series, scale: Scale) -> Column:
        dtype = series.dtype
        if not any(scale is plain or scale == plain for plain in _FOR_NUMBERS):
            is_declared = cls(name, field).own_scale(scale) == "category"
            if is_declared and (dtype.is_nested() or dtype.is_temporal()):
                raise TypeError(
                    f"column {series.name!r} is {dtype}; cast it to String for a category"
                )
            if is_declared or is_category_type(dtype):
                return cls(name, field, kind="category")
            if dtype.is_temporal():
                return cls(name, field, kind=kind_of_time(dtype))
        return cls(name, field, width_of(series))

    @property
    def key(self) -> Key:
        return self.name, self.field

    @property
    def title(self) -> str:
        return self.name if self.field is None else self.field

    @property
    def features(self) -> int:
        if self.category is not None:
            return self.category.features
        return 1 if self.width is None else self.width

    def entry(self, by_name: Mapping[str, _T] | None, default: _T) -> _T:
        """What an option gives this column, or else the struct that it is a field of."""
        return by_name.get(self.title, by_name.get(self.name, default)) if by_name else default

    def own_scale(self, scale: Scale) -> str | None:
        return self.entry(scale, "auto") if isinstance(scale, Mapping) else scale

    def as_read(self, series: pl.Series, fitted: pl.DataType | None) -> pl.Series:
        """The column's values, free of how this table stores them. A fit saw the type `fitted`."""
        if self.kind == "category":
            return comparable(series, fitted)
        if type(dtype := series.dtype) in NATIVE_TYPES:
            return series
        if is_category_type(dtype) and is_all_blank(series):
            return pl.Series(series.name, dtype=pl.Null).clear(len(series))
        return without_extension(series)

    def encode(self, series: pl.Series, counted: NDArray[np.bool_] | None) -> pl.Series | Levels:
        """Checks the column's type and width. `counted` is as in `Category.encode`."""
        dtype = series.dtype
        if self.kind == "number":
            return shaped(series, self.width)
        if self.kind == "category" and not (dtype.is_nested() or dtype == pl.Object):
            assert self.category is not None, "levels are learnt before rows are read"
            return self.category.encode(series, counted)
        if series.null_count() == len(series) and not dtype.is_nested():
            return pl.Series(series.name, dtype=pl.Float64).clear(len(series))
        if dtype.is_temporal() and kind_of_time(dtype) == self.kind:
            return as_seconds(series)
        text = Text(series.name, count_levels(series, None)) if dtype == pl.String else None
        raise TypeError(
            f"column {series.name!r} is {type_name(dtype)}, but the model needs a {self.kind} "
            f"there; {(text and text.unconverted()) or 'convert it as you did for the fit'}"
        )

    def decode(self, features: NDArray[Any], dtype: pl.DataType | None) -> pl.Series:
        """The column for these rows of its features. Numbers keep the features' type."""
        if self.kind == "number":
            values = features[:, 0] if self.width is None else features
            return pl.Series(self.title, np.ascontiguousarray(values))
        if self.kind == "category":
            return (self.category or Category()).commonest(self.title, features, dtype)
        return from_seconds(self.title, features[:, 0], dtype)
