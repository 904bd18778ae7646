"""What a clustering expression gives for each group: labels, details or prototypes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import get_args

import polars as pl
import polars.selectors as cs

from equiclust._checks import choice
from equiclust._data.layout import Layout
from equiclust._data.ragged import as_lists, groups_of
from equiclust._data.source import label_series
from equiclust._engine.groups import GroupFits, Groups
from equiclust._expressions.arguments import as_expression
from equiclust._expressions.group_fit import GroupFit
from equiclust._model.details import details_column, details_type
from equiclust._model.group_tables import stacked_prototypes
from equiclust._model.scores import GroupScores
from equiclust._model.tables import empty_prototypes_table
from equiclust._options.job import Job
from equiclust._options.settings import Settings
from equiclust._polars_habits import heed_interrupt, with_dummy_rows
from equiclust.typing import Features, Output


def clustering(
    features: Features,
    settings: Settings,
    output: Output,
    **roles: str | pl.Expr | None,
) -> pl.Expr:
    choice("output", output, get_args(Output))
    given = {role: as_expression(role, value) for role, value in roles.items() if value is not None}
    fit = GroupFit(features, settings, given)
    if output == "prototypes":
        return _prototypes(fit)
    if output == "label":
        return _per_row(fit, lambda _, fits: label_series(fits.clusters), pl.UInt32())

    def details(groups: Groups, fits: GroupFits) -> pl.Series:
        job = Job(fits.model.layout.draft.names, settings.n_threads, heed_interrupt)
        scores = GroupScores(fits.model, fits.rows, groups_of(groups.bounds), job)
        return details_column(scores, groups.places(fits.model.field("positions")))

    return _per_row(fit, details, details_type(settings.method, pl.UInt32(), new_rows=False))


def _per_row(
    fit: GroupFit, column: Callable[[Groups, GroupFits], pl.Series], dtype: pl.DataType
) -> pl.Expr:
    def listed(lists: pl.Series) -> pl.Series:
        return fit.apply(lists, lambda groups, fits: as_lists(column(groups, fits), groups.bounds))

    lists = fit.lists.map_batches(listed, pl.List(dtype), is_elementwise=True)
    return lists.explode(empty_as_null=False).alias("cluster")


def _prototypes(fit: GroupFit) -> pl.Expr:
    are_rows = fit.settings.method.row_prototypes

    def packed(table: pl.DataFrame) -> pl.Series:
        # The width of a List column is not in the schema, so means of several values are lists.
        return (table if are_rows else table.with_columns(cs.array().arr.to_list())).to_struct()

    def no_prototypes(inputs: Sequence[pl.Series]) -> pl.Series:
        layout, frame, ids = _outline(inputs[0], fit)
        table = empty_prototypes_table(layout, frame if are_rows else None, ids)
        return packed(table).implode().new_from_index(0, len(inputs[0]))

    def listed(_: Groups, fits: GroupFits) -> pl.Series:
        return as_lists(packed(stacked_prototypes(fits.model)), fits.model.numbers.bounds)

    function = with_dummy_rows(lambda inputs: fit.apply(inputs[0], listed), no_prototypes)
    return pl.map_batches([fit.lists], function, is_elementwise=True).alias("prototypes")


def _outline(lists: pl.Series, fit: GroupFit) -> tuple[Layout, pl.DataFrame, pl.Series | None]:
    """The features and the ids without their rows, or any one column if they cannot be features.

    An error about them must wait for the real rows.
    """
    try:
        groups, request = fit.groups(lists.clear())
        return Layout.of(groups.frame, request.scale), groups.frame, groups.ids
    except (TypeError, ValueError):
        frame = pl.DataFrame(schema={"column_0": pl.Float64})
        return Layout.of(frame), frame, None
