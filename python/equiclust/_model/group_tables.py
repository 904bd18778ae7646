"""The frames that describe a model with groups."""

from __future__ import annotations

import numpy as np
import polars as pl

from equiclust._data.source import label_series
from equiclust._model.grouped import Grouped
from equiclust._model.tables import agreement_columns, beside, nulled, summary_columns


def stacked_prototypes(model: Grouped) -> pl.DataFrame:
    """The prototypes of all groups in turn, without the keys."""
    positions = model.stack.get("table_positions") or model.field("positions")
    own = summary_columns(
        label_series(model.numbers.values, model.label_type),
        model.field("sizes").values,
        model.field("shares").values,
        positions.values if model.method.row_prototypes else None,
    )
    if model.rows is not None:
        ids = [] if model.ids is None else [model.ids]
        return beside(own, [*ids, *model.layout.draft.find(model.rows)])
    centres, presence = model.field("centres"), model.field("presence")
    values = centres.values.copy()
    values[np.flatnonzero((presence.lengths > 0)[centres.groups])[presence.values <= 0]] = np.nan
    return beside(own, map(nulled, model.layout.series(values, model.numbers.groups)))


def prototypes_by_group(model: Grouped) -> pl.DataFrame:
    return beside(model.keys.frame[model.numbers.groups], stacked_prototypes(model))


def groups_table(model: Grouped) -> pl.DataFrame:
    inertia = model.field("inertia")
    rows = pl.Series("rows", model.field("sizes").sums().astype(np.int64))
    known = np.where(inertia.lengths > 0, inertia.sums(), np.nan)
    return beside(model.keys.frame, [rows, pl.Series("inertia", known, nan_to_null=True)])


def agreement_by_group(model: Grouped) -> pl.DataFrame:
    """A group that started from no model has nulls."""
    groups, sizes, known = (
        model.numbers.groups,
        model.field("sizes").values,
        model.field("agreeing"),
    )
    agreeing = np.full(len(sizes), np.nan)
    agreeing[(known.lengths > 0)[groups]] = known.values
    clusters = label_series(model.numbers.values, model.label_type)
    return beside(model.keys.frame[groups], agreement_columns(clusters, sizes, agreeing))
