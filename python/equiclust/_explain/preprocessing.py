"""What a fit did to each column."""

from __future__ import annotations

import numpy as np
import polars as pl

from equiclust._data.column import Column
from equiclust._model.fitted import Fitted
from equiclust._options.scaling import scale_of

_STEPS = {
    None: "as it is",
    "standard": "standardised",
    "robust": "divided by its interquartile range",
    "log": "log1p, then standardised",
    "share": "the root of its share of the row",
    "unit": "scaled with its row to length 1",
    "auto": "bent by asinh, then standardised",
}
_SCHEMA = {
    "column": pl.String,
    "type": pl.String,
    "treatment": pl.String,
    "weight": pl.Float64,
    "null_share": pl.Float64,
}


def preprocessing_table(fitted: Fitted) -> pl.DataFrame:
    layout = fitted.layout
    rows = []
    for number, (column, span) in enumerate(zip(layout.columns, layout.spans, strict=True)):
        dtype = layout.type_of(number)
        rows.append(
            (
                column.title,
                None if dtype is None else _type_name(dtype),
                _treatment(fitted, column, span),
                column.entry(fitted.space.feature_weights, 1.0),
                None
                if fitted.training.null_counts is None
                else fitted.training.null_counts[span].mean() / fitted.training.rows,
            )
        )
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _type_name(dtype: pl.DataType) -> str:
    """An Enum would list all its levels."""
    return "Enum" if dtype == pl.Enum else str(dtype)


def _treatment(fitted: Fitted, column: Column, span: slice) -> str:
    if category := column.category:
        pooled = f", and {category.pooled:,} rarer ones as one" if category.pooled else ""
        return f"category of {len(category.levels)} levels{pooled}"
    if column.order:
        return f"{len(column.order)} ordered levels as equal steps, standardised"
    curves = fitted.space.curves[span]
    if curves and all(name == "between" for name, _ in curves):
        ranges = np.array([high - low for _, (low, high) in curves])
        if not ranges.any():
            return "constant"
        # Two values are √2 apart, and the ends of a standardised scale at least 2.
        apart = ranges * fitted.space.factor[span] / fitted.space.unit
        is_scale = apart.max() ** 2 > 3 * column.entry(fitted.space.feature_weights, 1.0)
        return "equal steps, standardised" if is_scale else "two values, as a category"
    steps = _STEPS[scale_of(column, fitted.space.scale)]
    return steps if column.kind == "number" else f"in seconds, {steps}"
