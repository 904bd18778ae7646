"""What a clustering expression gives for each group: labels, details or prototypes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

import polars as pl
import polars.selectors as cs

from equiclust._checks import choice
from equiclust._data.layout import Layout
from equiclust._data.source import label_series
from equiclust._expressions.arguments import as_expression, packed_features
from equiclust._expressions.group_fit import GroupFit
from equiclust._expressions.group_reader import GroupReader
from equiclust._model.details import details_column, details_type
from equiclust._model.fitted import Fitted
from equiclust._model.tables import empty_prototypes_table, prototypes_table
from equiclust._options.job import Job
from equiclust._options.settings import Settings
from equiclust._polars_habits import with_dummy_rows
from equiclust.typing import Features, Output


def clustering(
    features: Features,
    settings: Settings,
    output: Output,
    weights: str | pl.Expr | None,
    eligible: str | pl.Expr | None = None,
) -> pl.Expr:
    choice("output", output, get_args(Output))
    given = {"weights": weights, "eligible": eligible}
    extras = {
        role: as_expression(role, value) for role, value in given.items() if value is not None
    }
    inputs = [packed_features(features, *extras.values()), *extras.values()]
    fit = GroupFit(features, settings, list(extras))
    build = {"label": _labels, "details": _details, "prototypes": _prototypes}[output]
    return build(inputs, fit)


def _labels(columns: list[pl.Expr], fit: GroupFit) -> pl.Expr:
    # Taking Polars' keywords spares it a failed call for each group.
    def labels(inputs: Sequence[pl.Series], **_: object) -> pl.Series:
        group = fit(inputs)
        return _nulls(pl.UInt32(), len(inputs[0])) if group is None else label_series(group.labels)

    return pl.map_batches(columns, labels, return_dtype=pl.UInt32).alias("cluster")


def _details(columns: list[pl.Expr], fit: GroupFit) -> pl.Expr:
    settings = fit.settings
    dtype = details_type(settings.method, pl.UInt32(), new_rows=False)

    def details(inputs: Sequence[pl.Series]) -> pl.Series:
        group = fit(inputs)
        if group is None:
            return _nulls(dtype, len(inputs[0]))
        fitted = Fitted.of(group.fit, settings, group.layout)
        job = Job(group.layout.names, settings.n_threads)
        return details_column(fitted, group.parts, job, new_rows=False)

    return pl.map_batches(columns, details, return_dtype=dtype).alias("cluster")


def _prototypes(columns: list[pl.Expr], fit: GroupFit) -> pl.Expr:
    are_rows = fit.settings.method.row_prototypes
    scale = fit.settings.scale

    def listed(table: pl.DataFrame) -> pl.Series:
        # The width of a List column is not in the schema, so means of several values are lists.
        table = table if are_rows else table.with_columns(cs.array().arr.to_list())
        return table.to_struct().implode()

    def no_prototypes(inputs: Sequence[pl.Series]) -> pl.Series:
        frame = _outline(inputs[0], fit.reader)
        return listed(empty_prototypes_table(Layout.of(frame, scale), frame if are_rows else None))

    def prototypes(inputs: Sequence[pl.Series]) -> pl.Series:
        group = fit(inputs)
        if group is None:
            return no_prototypes(inputs)
        positions = group.fit.positions
        rows = None if positions is None else fit.reader.features(inputs[0])[positions]
        fitted = Fitted.of(group.fit, fit.settings, group.layout, rows)
        return listed(prototypes_table(fitted))

    function = with_dummy_rows(prototypes, no_prototypes)
    return pl.map_batches(columns, function, returns_scalar=True).alias("prototypes")


def _nulls(dtype: pl.DataType, rows: int) -> pl.Series:
    return pl.Series(dtype=dtype).clear(rows)


def _outline(packed: pl.Series, reader: GroupReader) -> pl.DataFrame:
    """The columns without their rows, or any one column if they cannot be features.

    An error about them must wait for the real rows.
    """
    try:
        features = reader.features(packed).clear()
        Layout.of(features, reader.request.scale)
    except (TypeError, ValueError):
        return pl.DataFrame(schema={"column_0": pl.Float64})
    return features
