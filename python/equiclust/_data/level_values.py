"""Levels that are numbers or Booleans: the text of each value, and the value of each text."""

from __future__ import annotations

from typing import Any

import polars as pl

from equiclust._data.names import unnamed

# A Polars category holds only text. In this namespace, its name is the type of its values.
_OF_VALUES = "equiclust.values"


def is_value_type(dtype: Any) -> bool:
    return bool(dtype.is_numeric() or dtype == pl.Boolean)


def as_text(series: pl.Series) -> pl.Series:
    """Each row's level. A number has no trailing zeros, so 10 and 10.0 are both "10"."""
    series = _without_decimals(unnamed(series))
    if series.dtype.is_float():
        return (series.fill_nan(None) + 0).cast(pl.String).str.strip_suffix(".0")
    return series.cast(pl.String)


def as_values(text: pl.Series, dtype: Any) -> pl.Series:
    """The reverse of `as_text`, with null for a text that is no value of this type."""
    if not is_value_type(dtype):
        return text.cast(dtype, strict=False)
    digits = unnamed(text).str.to_lowercase().str.strip_suffix(".0")
    digits = digits.replace({"false": "0", "true": "1"}).alias(text.name)
    if dtype == pl.Boolean:
        return (
            unnamed(digits).replace_strict({"0": False, "1": True}, default=None).alias(text.name)
        )
    return digits.cast(dtype, strict=False)


def respelled(levels: pl.Series, dtype: Any) -> pl.Series:
    """The text that each level has in a column of this type, or null if it cannot be there."""
    return as_text(as_values(levels, _without_decimals(pl.Series(dtype=dtype)).dtype))


def as_category(values: pl.Series) -> pl.Series:
    """Numbers or Booleans as a Categorical that remembers their type."""
    name = str(_without_decimals(values).dtype)
    return as_text(values).cast(pl.Categorical(pl.Categories(name, _OF_VALUES)))


def value_type(dtype: pl.DataType) -> pl.DataType:
    """The type that `as_category` was given, and any other type as it is."""
    if isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _OF_VALUES:
        dtype = getattr(pl, dtype.categories.name())()
    return dtype


def comparable(series: pl.Series, fitted: pl.DataType | None) -> pl.Series:
    """A category's values, rounded as those were that a fit saw in the type `fitted`."""
    if (dtype := value_type(series.dtype)) != series.dtype:
        text = series.cast(pl.String)
        series = text == "true" if dtype == pl.Boolean else text.cast(dtype)
    if fitted in (pl.Float16, pl.Float32) and dtype.is_numeric() and dtype != pl.Float16:
        return _without_decimals(series).cast(fitted)
    return series


def _without_decimals(series: pl.Series) -> pl.Series:
    if not isinstance(series.dtype, pl.Decimal):
        return series
    # Text gives the nearest float, whatever the scale.
    return series.cast(pl.String).cast(pl.Float64 if series.dtype.scale else pl.Int128)
