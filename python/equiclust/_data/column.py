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
    is_blank,
    is_category_type,
    warn_of_unseen,
)
from equiclust._data.checks.text import Text
from equiclust._data.dtypes import NATIVE_TYPES, shaped, type_name, width_of, without_extension
from equiclust._data.level_values import as_values, comparable
from equiclust._data.times import as_seconds, from_seconds, kind_of_time
from equiclust.typing import Scale

Kind: TypeAlias = Literal["number", "category", "ordinal", "date", "time", "duration"]
Key: TypeAlias = tuple[str, str | None]
Orders: TypeAlias = Mapping[str, tuple[str, ...]] | None
"""The levels of each ordered pandas category, since a Polars category has no order."""
_T = TypeVar("_T")

# These measure values as they are, or whole rows, which only numbers in one unit allow.
_FOR_NUMBERS = (None, "share", "unit")
_FOR_AMOUNTS = ("standard", "robust", "log")


class Column(NamedTuple):
    """A column of features: a value, `width` numbers, or one `field` of a struct."""

    name: str
    field: str | None = None
    width: int | None = None
    kind: Kind = "number"
    category: Category | None = None
    """The levels of a category, once they are learnt."""
    order: tuple[str, ...] = ()
    """The levels of an ordinal column, which count as 1, 2 and so on."""

    @classmethod
    def of(
        cls,
        name: str,
        field: str | None,
        series: pl.Series,
        scale: Scale,
        order: tuple[str, ...] = (),
    ) -> Column:
        """`order` is that of an ordered pandas category."""
        dtype = series.dtype
        if not any(scale is plain or scale == plain for plain in _FOR_NUMBERS):
            own = cls(name, field).own_scale(scale)
            if is_category_type(dtype) and (own == "ordinal" or (order and own == "auto")):
                return cls(name, field, kind="ordinal", order=_ordered(series, order))
            if is_category_type(dtype) and isinstance(scale, Mapping) and own in _FOR_AMOUNTS:
                raise TypeError(
                    f"column {series.name!r} is a category, which scale {own!r} does not apply to; "
                    'leave it out of scale, or use "ordinal" for an Enum whose levels are in order'
                )
            is_declared = own == "category"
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
        if self.kind in ("category", "ordinal"):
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
        if self.kind == "ordinal" and not (dtype.is_nested() or dtype == pl.Object):
            warn_of_unseen(series, numbers := Category(self.order).numbers(series), counted)
            return pl.Series(series.name, _as_steps(numbers))
        if series.null_count() == len(series) and not dtype.is_nested():
            return pl.Series(series.name, dtype=pl.Float64).clear(len(series))
        if dtype.is_temporal() and kind_of_time(dtype) == self.kind:
            return as_seconds(series)
        text = Text(series.name, count_levels(series, None)) if dtype == pl.String else None
        raise TypeError(
            f"column {series.name!r} is {type_name(dtype)}, but the model needs a "
            f"{'level' if self.order else self.kind} "
            f"there; {(text and text.unconverted()) or 'convert it as you did for the fit'}"
        )

    def decode(self, features: NDArray[Any], dtype: pl.DataType | None) -> pl.Series:
        """The column for these rows of its features. Numbers keep the features' type."""
        if self.kind == "number":
            values = features[:, 0] if self.width is None else features
            return pl.Series(self.title, np.ascontiguousarray(values))
        if self.kind == "category":
            return (self.category or Category()).commonest(self.title, features, dtype)
        if self.kind == "ordinal":
            places = pl.Series(
                np.rint(features[:, 0].astype(np.float64)).clip(1, len(self.order)) - 1,
                nan_to_null=True,
            )
            return as_values(
                pl.Series(self.order).gather(places.cast(pl.UInt32)).alias(self.title), dtype
            )
        return from_seconds(self.title, features[:, 0], dtype)

    def steps(self, series: pl.Series) -> NDArray[np.float32]:
        """An ordinal column's numbers, with NaN for a missing or unseen level."""
        return _as_steps(Category(self.order).numbers(series))


def _as_steps(places: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.where(places >= 0, places + 1, np.float32("nan"))


def _ordered(series: pl.Series, order: tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(series.dtype, pl.Enum):
        order = tuple(series.dtype.categories)
    if not (order := tuple(level for level in order if not is_blank(level))):
        raise TypeError(
            f'column {series.name!r} has no order of its levels, which "ordinal" needs; cast it '
            "to a pl.Enum that lists them from low to high, or to an ordered pandas category"
        )
    return order
