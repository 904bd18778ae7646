"""The expression behind `predict_expr`."""

from __future__ import annotations

import polars as pl

from equiclust._checks import choice, integer
from equiclust._data.checks.mismatches import EmptyColumns
from equiclust._data.names import named
from equiclust._data.notices import Notices
from equiclust._data.source import label_series
from equiclust._expressions.arguments import packed_features
from equiclust._model.details import details_column, details_type, nearest_column, nearest_type
from equiclust._model.fitted import Fitted
from equiclust._options.job import Job
from equiclust.typing import Features


def prediction(
    fitted: Fitted, output: str, n: int | None, features: Features | None, job: Job
) -> pl.Expr:
    """Labels rows batch by batch, so that a query can stream.

    No row's values may raise: Polars can run an elementwise expression ahead of a filter, on rows
    that the query has ruled out.
    """
    choice("output", output, ("label", "details", "nearest"))
    if (n is None) == (output == "nearest"):
        raise TypeError('n= goes with output="nearest", as in predict_expr("nearest", n=8)')
    count = 0 if n is None else integer("n", n, 1, fitted.clusters)
    notices, empty = Notices(), EmptyColumns(fitted.training.null_counts)
    is_placed = features is not None

    def predict(rows: pl.Series, **_: object) -> pl.Series:
        # A pickle of `fitted` leaves out an Enum's unused levels, and one of its layout would not.
        layout, frame = fitted.layout, rows.struct.unnest()
        with notices:
            own = layout.placed_on(frame) if is_placed else layout
            parts = own.parts(own.without_ragged_lists(frame))
            empty.watch(parts, layout)
        if output == "details":
            return details_column(fitted, parts, job, new_rows=True)
        if output == "nearest":
            return nearest_column(fitted, parts, count, job)
        return label_series(fitted.lenient_core.predict(parts, job), fitted.label_type)

    dtype = nearest_type(fitted, count) if output == "nearest" else fitted.label_type
    if output == "details":
        dtype = details_type(fitted.method, dtype, new_rows=True)
    # The null field keeps the struct from being empty, so that we can name a missing column.
    packed = pl.struct(named(fitted.layout.inputs), __equiclust=pl.lit(None))
    packed = packed if features is None else packed_features(features)
    return packed.map_batches(predict, return_dtype=dtype, is_elementwise=True).alias("cluster")
