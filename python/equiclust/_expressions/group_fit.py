"""The fit of the frame, or of all the groups, that Polars hands over."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import polars as pl

from equiclust._data.learning import LayoutLearner
from equiclust._data.parts import as_eligible, as_weights
from equiclust._data.ragged import bounds_of
from equiclust._data.request import Request
from equiclust._data.roles import RowValues
from equiclust._engine.groups import GroupFits, Groups
from equiclust._expressions.arguments import packed_features
from equiclust._expressions.group_reader import GroupReader
from equiclust._options.selectors import as_resolved
from equiclust._options.settings import Settings
from equiclust.typing import Features

# So many groups show whether a feature is their key.
_WATCHED_GROUPS = 200


class GroupFit:
    """Polars makes a list of each group's rows, and hands over any number of lists at once.

    No group has to have enough rows, so that a small one or an empty window never fails a query.
    """

    def __init__(self, features: Features, settings: Settings, roles: dict[str, pl.Expr]) -> None:
        """`roles` may have "weights", "eligible", "keep" and "id"."""
        self.settings, self.reader = settings, GroupReader(settings.request(features))
        others = [pl.struct(value).alias(role) for role, value in roles.items()]
        self.lists = pl.struct(packed_features(features, *roles.values()), *others).implode()

    def groups(self, lists: pl.Series) -> tuple[Groups, Request]:
        columns = lists.explode(empty_as_null=False).struct.unnest()
        features, request = self.reader.features(columns["features"])
        given = {one.name: _only_field(one) for one in columns.get_columns()[1:]}
        weights = as_weights(given["weights"]) if "weights" in given else None
        eligible = as_eligible(given.get("eligible"), given.get("keep"))
        bounds = bounds_of(lists.list.len().to_numpy())
        return Groups(features, RowValues(weights, eligible), given.get("id"), bounds), request

    def apply(
        self, lists: pl.Series, result: Callable[[Groups, GroupFits], pl.Series]
    ) -> pl.Series:
        """`result` gives a value for each group."""
        groups, request = self.groups(lists)
        if len(lists) > 1 and any(map(_has_several_widths, groups.frame)):
            return pl.concat(self.apply(lists[at : at + 1], result) for at in range(len(lists)))
        settings = as_resolved(self.settings, request.scale, request.feature_weights)
        try:
            with self.reader.notices:
                fits = groups.fit(LayoutLearner(request), request, settings)
        except ValueError as error:
            if len(lists) == 1 or not hasattr(error, "group"):
                raise
            # Polars does not say what the keys are.
            raise ValueError(
                f"in a group of {lists.list.len()[error.group]:,} rows, which count from 0, "
                f"{error}; "
                "an estimator's fit with by= names the group"
            ) from None
        spans = itertools.pairwise(groups.bounds[:_WATCHED_GROUPS].tolist())
        self.reader.watch_keys(
            ([fits.rows.part.run(*span)] for span in spans), fits.model.layout.draft
        )
        return result(groups, fits)


def _only_field(struct: pl.Series) -> pl.Series:
    if (fields := struct.struct.unnest()).width > 1:
        raise ValueError(f"{struct.name} must be one column, not {fields.width}")
    return fields.to_series()


def _has_several_widths(series: pl.Series) -> bool:
    """The lists of a column need only be equally long within each group."""
    if isinstance(series.dtype, pl.Struct):
        return any(map(_has_several_widths, series.struct.unnest()))
    return (
        isinstance(series.dtype, pl.List)
        and series.alias("").list.len().drop_nulls().n_unique() > 1
    )
