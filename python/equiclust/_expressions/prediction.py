"""The expression behind `predict_expr`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from equiclust._checks import choice, integer
from equiclust._data.checks.mismatches import EmptyColumns
from equiclust._data.names import named
from equiclust._data.notices import Notices
from equiclust._data.roles import RowValues
from equiclust._data.source import label_series
from equiclust._expressions.arguments import packed_features
from equiclust._model.details import details_column, details_type, nearest_column, nearest_type
from equiclust._model.fitted import Fitted
from equiclust._model.grouped import Grouped
from equiclust._model.scores import GroupScores, PlainScores, Scores
from equiclust._options.job import Job
from equiclust.typing import Features


def prediction(
    model: Fitted | Grouped, output: str, n: int | None, features: Features | None, job: Job
) -> pl.Expr:
    """Labels rows batch by batch, so that a query can stream.

    No row's values may raise: Polars can run an elementwise expression ahead of a filter, on rows
    that the query has ruled out.
    """
    choice("output", output, ("label", "details", "nearest"))
    if (n is None) == (output == "nearest"):
        raise TypeError('n= goes with output="nearest", as in predict_expr("nearest", n=8)')
    count = 0 if n is None else integer("n", n, 1, model.clusters)
    keys = model.keys.names if isinstance(model, Grouped) else ()
    notices, empty, is_placed = Notices(), EmptyColumns(model.null_counts), features is not None

    def read(rows: Sequence[pl.Series]) -> Scores:
        # A pickle of `model` leaves out an Enum's unused levels, and one of its layout would not.
        layout, frame = model.columns, rows[0].struct.unnest()
        own = layout.placed_on(frame) if is_placed else layout
        frame = own.without_ragged_lists(frame)
        if isinstance(model, Fitted):
            empty.watch(parts := own.parts(frame), layout)
            return PlainScores(model, parts, job, is_lenient=True)
        groups = model.keys.find(rows[1].struct.unnest())
        grouped = (replace(model.layout, draft=own) if is_placed else model.layout).read(
            frame, groups, RowValues()
        )
        empty.watch([grouped.part], layout)
        return GroupScores(model, grouped, groups, job, is_lenient=True)

    def predict(rows: Sequence[pl.Series], **_: object) -> pl.Series:
        with notices:
            scores = read(rows)
        if output == "details":
            return details_column(scores)
        if output == "nearest":
            return nearest_column(scores, count)
        return label_series(scores.predict(), model.label_type)

    dtype = nearest_type(model.label_type, count) if output == "nearest" else model.label_type
    if output == "details":
        dtype = details_type(model.method, dtype, new_rows=True)
    given = None if features is None else packed_features(features, *(pl.col(key) for key in keys))
    inputs = [
        _packed(model.columns.inputs) if given is None else given,
        *([_packed(keys)] if keys else []),
    ]
    return pl.map_batches(inputs, predict, return_dtype=dtype, is_elementwise=True).alias("cluster")


def _packed(names: Sequence[str]) -> pl.Expr:
    """The null field keeps the struct from being empty, so that we can name a missing column."""
    return pl.struct(named(names), __equiclust=pl.lit(None))
