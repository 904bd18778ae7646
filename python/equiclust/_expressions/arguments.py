"""An expression's arguments on their way into `map_batches`, and out of it."""

from __future__ import annotations

import polars as pl

from equiclust._data.names import as_list, column_name
from equiclust.typing import Features


def as_expression(role: str, value: object) -> pl.Expr:
    if isinstance(value, str | pl.Expr):
        return pl.col(value) if isinstance(value, str) else value
    raise TypeError(f"{role} must be a column name or an expression, not {type(value).__name__}")


def packed_features(features: Features, *others: pl.Expr) -> pl.Expr:
    """One struct, since a bare selector would make one call per column.

    A selection of several columns leaves out those that play another part.
    """
    items = as_list(features)
    taken = [name for name in map(column_name, others) if name]
    for index, item in enumerate(items):
        expression = pl.col(item) if isinstance(item, str) else item
        if taken and column_name(item) is None and expression.meta.is_column_selection():
            items[index] = expression.exclude(taken)
    return pl.struct(items).alias("features")


def stretched(role: str, series: pl.Series, rows: int) -> pl.Series:
    """A value per row. Polars hands over a literal as a single value."""
    if len(series) not in (1, rows):
        raise ValueError(f"{role} has {len(series)} values for {rows} rows; give one per row")
    return series if len(series) == rows else series.new_from_index(0, rows)
