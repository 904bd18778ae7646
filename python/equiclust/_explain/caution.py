"""The summary's line about columns that decide more than the user is likely to have meant."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from equiclust._data.categories import listed
from equiclust._explain.amounts import format_percent
from equiclust._model.fitted import Fitted
from equiclust._options.scaling import ON_SPHERE

NEARLY_ALL = 0.9
_SEVERAL = 3
# Repeats that together count for less than this many other columns do no harm.
_HARMLESS = 1.5


def caution(fitted: Fitted) -> str | None:
    layout = fitted.layout
    if len(layout.columns) < 2 or not fitted.training.rows or fitted.scale in ON_SPHERE:
        return None
    shares = distance_shares(fitted)
    if shares.max() >= NEARLY_ALL:
        remedy = 'use scale="auto"' if fitted.scale is None else "lower it in feature_weights"
        title = layout.columns[int(shares.argmax())].title
        return (
            f"Column {title!r} holds {format_percent(shares.max())} of the distance between "
            f"rows; to let the others count, {remedy}"
        )
    repeats = np.isin(np.arange(len(shares)), _largest_set(fitted))
    if (
        repeats.sum() < _SEVERAL
        or repeats.all()
        or shares[repeats].sum() < _HARMLESS * shares[~repeats].mean()
    ):
        return None
    titles = [layout.columns[number].title for number in np.flatnonzero(repeats)]
    return (
        f"Columns {listed(titles)} nearly repeat one another, and hold "
        f"{format_percent(shares[repeats].sum())} "
        "of the distance between rows; keep one, or lower them in feature_weights"
    )


def distance_shares(fitted: Fitted) -> NDArray[np.float64]:
    """Each column's part of the training rows' variance, in the space that was clustered."""
    training = fitted.training
    deviations = (
        training.working.deviation
        if training.working
        else training.overall_deviation * fitted.space.factor
    )
    variances = np.bincount(fitted.layout.column_of, np.nan_to_num(deviations) ** 2)
    shares: NDArray[np.float64] = variances / (variances.sum() or 1)
    return shares


def _largest_set(fitted: Fitted) -> list[int]:
    """The most columns whose features repeat one another's."""
    if (firsts := fitted.training.echoes) is None:
        return []
    sets: dict[frozenset[int], list[int]] = {}
    for number, span in enumerate(fitted.layout.spans):
        sets.setdefault(frozenset(firsts[span].tolist()), []).append(number)
    return max(sets.values(), key=len)
