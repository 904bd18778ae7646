"""Whether clusters stand out against rows with no clusters.

Without clusters, rows are no scarcer midway between two means than at both of them. That is a
theorem for any log-concave density, such as a Gaussian or a uniform one, within a tube around the
line that joins the means. A fit to few, wide rows cuts them where they happen to be scarce, so the
means come from half the rows, and the other half are counted.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from equiclust._choosing.quality import Draw
from equiclust._data.rows import Rows
from equiclust._explain.members import at_most
from equiclust._model.fitted import Fitted
from equiclust._options.scaling import ON_SPHERE

_Floats = NDArray[np.float64]

_ROWS, _LEAST_ROWS, _VALUES = 30_000, 2000, 4_000_000
# The most clusters that are set against their nearest.
_PAIRS = 128
# Rows are counted within this share of the way between two means.
_WINDOW = 1 / 6
# Midway there must be under this share of the rows at the sparser mean, by more than so many
# standard errors.
_VALLEY, _BY_CHANCE = 0.8, 1.0


def are_separated(
    fitted: Fitted,
    rows: Rows,
    draw: Draw,
    halves: Iterable[tuple[NDArray[np.bool_], NDArray[np.uint32]]],
) -> bool:
    most = max(_LEAST_ROWS, min(_ROWS, _VALUES // rows.layout.width))
    sample, weights = at_most(draw.order, draw.weights, most)
    # So that they sum to the effective number of rows.
    weights = weights / weights.max()
    weights *= weights.sum() / (weights**2).sum()
    values = rows.take(sample)
    if fitted.scale in ON_SPHERE:
        # Rows of zeros are in no direction.
        weights *= np.nan_to_num(values).any(axis=1)
    values = fitted.core.scaled(values.ravel()).reshape(values.shape)
    values = np.nan_to_num(
        values - np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    )
    values /= np.abs(values).max() or 1
    counts = [_counts(values, weights, is_in[sample], labels[sample]) for is_in, labels in halves]
    midway, at_means = np.mean(counts, axis=0) if counts else (0, 0)
    return bool(midway + _BY_CHANCE * np.sqrt(midway + 0.5) < _VALLEY * at_means)


def _counts(
    values: _Floats, weights: _Floats, is_in: NDArray[np.bool_], labels: NDArray[np.uint32]
) -> _Floats:
    """The other rows midway between each mean and its nearest, and at the sparser of the two."""
    is_in = is_in & (weights > 0)
    clusters, places = np.unique(labels[is_in], return_inverse=True)
    means, counts = np.zeros((len(clusters), values.shape[1])), np.zeros(2)
    np.add.at(means, places, values[is_in] * weights[is_in, None])
    means /= np.bincount(places, weights[is_in])[:, None]
    values, weights, labels = values[~is_in], weights[~is_in], labels[~is_in]
    norms = (values**2).sum(axis=1)
    for cluster in range(0, len(means) * (len(means) > 1), -(-len(means) // _PAIRS) or 1):
        gaps = ((means - means[cluster]) ** 2).sum(axis=1)
        gaps[gaps == 0] = np.inf
        other = int(gaps.argmin())
        mean, line = means[cluster], means[other] - means[cluster]
        is_own = np.isin(labels, clusters[[cluster, other]])
        if np.isinf(gaps[other]) or not is_own.any():
            continue
        along = (values @ line - mean @ line) / gaps[other]
        aside = norms - 2 * values @ mean + mean @ mean - along**2 * gaps[other]
        in_tube = aside <= np.quantile(aside[is_own], 0.75) + 1e-9 * gaps[other]
        first, midway, second = (
            weights[in_tube & (np.abs(along - at) <= _WINDOW)].sum() for at in (0, 0.5, 1)
        )
        counts += midway, min(first, second)
    return counts
