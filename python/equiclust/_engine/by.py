"""`fit` and `refit` with `by=`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.group_keys import NO_GROUP, GroupKeys
from equiclust._data.group_layout import GroupLayout
from equiclust._data.names import missing_columns
from equiclust._data.notices import Notices
from equiclust._data.ragged import Ragged
from equiclust._data.reader import Reader
from equiclust._data.roles import RowValues
from equiclust._engine.back_ends import Labels
from equiclust._engine.fit import require_rows
from equiclust._engine.groups import Groups, Starts
from equiclust._model.fitted import Fitted, core_kind
from equiclust._model.grouped import Grouped
from equiclust._model.record import MODEL_FIELDS
from equiclust._options.settings import Settings


def fit_by(
    X: Any, reader: Reader, settings: Settings, old: Fitted | Grouped | None = None
) -> tuple[Grouped, Labels]:
    frame, learner, results = reader.read_columns(X)
    require_rows(frame.height)
    keys, rows = GroupKeys.of(frame, reader.keys)
    order, values, ids = rows.values, reader.roles.values(frame, frame.height), reader.ids(frame)
    names = reader.model.inputs if reader.model else learner.names or []
    if absent := [name for name in names if name not in frame]:
        raise missing_columns(absent, frame.columns)
    frame = frame[names] if names else pl.DataFrame()
    if (order[1:] < order[:-1]).any() and names:
        frame, ids = frame[order], None if ids is None else ids.to_frame()[order].to_series()
        values = RowValues(*(None if given is None else given[order] for given in values))
    starts = None if old is None else _starts(old, keys)
    with Notices(), naming_the_group(keys):
        model, _, clusters = Groups(frame, values, ids, rows.bounds, order).fit(
            learner, reader.request, settings, starts
        )
    model.layout.draft.require_widths()
    if not model.stack:
        raise ValueError(
            "no group has a row to fit: each has a column that is null in all its rows, or no row "
            "with a weight and the values that it needs"
        )
    is_aligned, titles = False, None
    if old is not None:
        is_aligned, titles = (
            (old.is_aligned, old.names)
            if isinstance(old, Grouped)
            else (True, old.prototypes.names)
        )
    labels = np.empty_like(clusters)
    labels[order] = model.labels(rows.groups, clusters)
    model = replace(model, keys=keys, is_aligned=is_aligned, names=titles)
    return model, Labels(labels, results._replace(index=None), rows)


@contextlib.contextmanager
def naming_the_group(keys: GroupKeys) -> Iterator[None]:
    """The core's errors know their group only by its number."""
    try:
        yield
    except ValueError as error:
        if not hasattr(error, "group"):
            raise
        raise ValueError(f"in the group {keys.title(error.group)}, {error}") from None


def _starts(old: Fitted | Grouped, keys: GroupKeys) -> Starts:
    if isinstance(old, Fitted):
        fields = dict(zip(MODEL_FIELDS, map(Ragged.single, old.model_fields), strict=True))
        models = _core.GroupModels(core_kind(old, old.layout), fields, 1, False)
        return Starts(GroupLayout.of_one(old.layout), models, np.zeros(len(keys.frame), np.uint32))
    sizes, numbers = old.field("sizes"), old.keys.find(keys.frame)
    is_whole = sizes.lengths == old.clusters
    # Any whole group has the scaling and the numbers that all share.
    other = (sizes.sums() * is_whole).argmax() if old.is_aligned and is_whole.any() else NO_GROUP
    has_own: NDArray[np.bool_] = np.append(is_whole, False).take(numbers, mode="clip")
    return Starts(old.layout, old.core, np.where(has_own, numbers, other).astype(np.uint32))
