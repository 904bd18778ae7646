"""The expression behind `predict_expr`."""

from __future__ import annotations

import polars as pl

from equiclust._checks import choice
from equiclust._data.checks.mismatches import EmptyColumns
from equiclust._data.names import named
from equiclust._data.notices import Notices
from equiclust._data.source import label_series
from equiclust._model.details import details_column, details_type
from equiclust._model.fitted import Fitted
from equiclust._options.job import Job


def prediction(fitted: Fitted, output: str, job: Job) -> pl.Expr:
    """Labels rows batch by batch, so that a query can stream.

    No row's values may raise: Polars can run an elementwise expression ahead of a filter, on rows
    that the query has ruled out.
    """
    choice("output", output, ("label", "details"))
    notices, empty = Notices(), EmptyColumns(fitted.training.null_counts)

    def predict(rows: pl.Series, **_: object) -> pl.Series:
        # A pickle of `fitted` leaves out an Enum's unused levels, and one of its layout would not.
        layout = fitted.layout
        with notices:
            parts = layout.parts(layout.without_ragged_lists(rows.struct.unnest()))
            empty.watch(parts, layout)
        if output == "details":
            return details_column(fitted, parts, job, new_rows=True)
        return label_series(fitted.lenient_core.predict(parts, job), fitted.label_type)

    dtype = fitted.label_type
    if output == "details":
        dtype = details_type(fitted.method, dtype, new_rows=True)
    # The null field keeps the struct from being empty, so that we can name a missing column.
    packed = pl.struct(named(fitted.layout.inputs), __equiclust=pl.lit(None))
    return packed.map_batches(predict, return_dtype=dtype, is_elementwise=True).alias("cluster")
