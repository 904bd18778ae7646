"""The one entry of `fit` and `refit`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from equiclust._data.arrays import is_sparse
from equiclust._data.categories import listed
from equiclust._data.checks.mismatches import warn_of_emptied
from equiclust._data.group_keys import key_names
from equiclust._data.reader import Reader
from equiclust._data.source import Results, Source
from equiclust._engine.back_ends import Labels, fit_anywhere
from equiclust._engine.by import fit_by
from equiclust._engine.sparse import fit_sparse, stays_sparse
from equiclust._model.contents import Model
from equiclust._model.fitted import Fitted
from equiclust._model.grouped import Grouped
from equiclust._model.sparse import SparseFitted
from equiclust._options.settings import Settings


class Place(NamedTuple):
    """Where a fit runs, if not in memory."""

    memory_limit: str | int | None
    client: object

    @property
    def is_memory(self) -> bool:
        return self.memory_limit is None and self.client is None


def fit_table(
    X: Any,
    reader: Reader,
    settings: Settings,
    by: object,
    place: Place,
    old: Model | None = None,
) -> tuple[Model, Labels | None]:
    """A refit starts from the `old` model."""
    can_stay = by is None and place.is_memory and is_sparse(X) and stays_sparse(settings)
    if (
        can_stay
        and isinstance(old, SparseFitted | None)
        and (found := fit_sparse(X, reader, settings, old))
    ):
        return found[0], Labels(found[1], Results("numpy"))
    if isinstance(old, SparseFitted):
        old = old.dense
    if old is not None:
        is_of_array = isinstance(old, Fitted) and not old.from_frame
        reader = replace(reader, model=old.columns.without_rare_levels(), expects_array=is_of_array)
    if by is None and not isinstance(old, Grouped):
        if old is None:
            return fit_anywhere(X, reader, settings, *place)
        fitted, labels = fit_anywhere(X, reader, replace(settings, init=old.core), *place)
        if (gaps := old.null_counts) is not None:
            rows = fitted.training.rows
            warn_of_emptied(old.layout, (gaps == 0) & (fitted.null_counts == rows), rows)
        return fitted.named(old.prototypes.names), labels
    if not place.is_memory:
        raise ValueError(
            "groups are fitted in memory, so by= takes no memory_limit= or client=; fit a sample "
            "of each group's rows, and label them all with predict_expr()"
        )
    source, own = Source.of(X), old.keys.names if isinstance(old, Grouped) else ()
    keys = own if by is None else key_names(by, source)
    if own and set(keys) != set(own):
        raise ValueError(
            f"this model has groups by {listed(own)}, which a refit keeps; for other groups, "
            "refit model.group(key) or a model of all rows"
        )
    return fit_by(source, replace(reader, keys=own or keys), settings, old)
