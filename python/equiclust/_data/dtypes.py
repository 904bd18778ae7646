"""One column's type and width, and whether it can be a feature."""

from __future__ import annotations

from typing import Any

import polars as pl

from equiclust._data.categories import count_levels, is_all_blank, is_category_type
from equiclust._data.checks.text import Text
from equiclust._data.names import unnamed

# The core reads these types in place. Other numbers are cast to Float64.
NATIVE_TYPES = frozenset(
    {pl.Float64, pl.Float32, pl.Float16, pl.Int64, pl.Int32, pl.Int16, pl.Int8}
    | {pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8}
)
TENSOR = "arrow.fixed_shape_tensor"


def width_of(series: pl.Series) -> int | None:
    """The numbers in each row of an array or a list, or None for a column of plain numbers."""
    dtype = series.dtype
    if isinstance(dtype, pl.Array):
        width = dtype.size
    elif isinstance(dtype, pl.List):
        lengths = unnamed(series).list.len().drop_nulls()
        width = lengths[0] if len(lengths) else 1
    elif is_category_type(dtype) and len(series) and is_all_blank(series):
        return None
    else:
        _require_converted(series)
        _check_numeric(series, dtype)
        return None
    _check_numeric(series, dtype.inner)
    if width == 0:
        raise ValueError(f"column {series.name!r} starts with an empty row; make it null instead")
    return width


def _require_converted(series: pl.Series) -> None:
    """Says how to convert numbers or dates that are text."""
    if series.dtype == pl.String and (
        advice := Text(series.name, count_levels(series, None)).unconverted()
    ):
        raise TypeError(advice)


def type_name(dtype: Any) -> str:
    """An Enum would list all its levels."""
    return str(dtype.base_type() if is_category_type(dtype) else dtype)


def without_extension(series: pl.Series) -> pl.Series:
    """An Arrow tensor as the Array that holds its values, and any other column as it is."""
    dtype = series.dtype
    is_tensor = isinstance(dtype, pl.Extension) and dtype.ext_name() == TENSOR
    return unnamed(series).ext.storage().alias(series.name) if is_tensor else series


def _check_numeric(series: pl.Series, dtype: Any) -> None:
    """`dtype` is that of its values, also if they are in lists."""
    if type(dtype) in NATIVE_TYPES or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return
    fault, way_out = "which cannot be a feature", "convert it to numbers"
    if dtype == pl.Object:
        way_out = "give all its values one type, as with astype(float) or astype(str)"
    if series.dtype.is_temporal() or is_category_type(series.dtype):
        fault = "but here features must be numeric"
        way_out = 'fit with scale="auto" to use categories and dates, or cast it to a number'
    verb = "has lists of" if isinstance(series.dtype, pl.List | pl.Array) else "is"
    raise TypeError(
        f"column {series.name!r} {verb} {type_name(dtype)}, {fault}; "
        f"{way_out}, or leave it out with features="
    )


def shaped(series: pl.Series, width: int | None) -> pl.Series:
    """Checks the column's type and width, and turns lists into arrays."""
    dtype = series.dtype
    if width is None and type(dtype) in NATIVE_TYPES:
        return series
    if width is not None and dtype == pl.Null:
        return series.cast(pl.Array(pl.Float32, width))
    found = width_of(series)
    if width is not None and isinstance(dtype, pl.List):
        lengths = unnamed(series).list.len()
        for row in (lengths != width).arg_true().head(1):
            raise ValueError(
                f"column {series.name!r} has {lengths[row]} values in row {row}, not {width}; "
                "every row needs the same length"
            )
        return unnamed(series).list.to_array(width)
    if found != width:
        raise ValueError(
            f"column {series.name!r} is {dtype}, but the model needs {width or 1} number(s) per row"
        )
    return series


def blanked(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """The frame with null in every column of the rows that are marked true."""
    return frame.select(pl.when(~rows.fill_null(value=False)).then(pl.all()))
