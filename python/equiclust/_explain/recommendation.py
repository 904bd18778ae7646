"""Which number of clusters to recommend."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

# A cluster is a handful if it has under this share of a mean cluster's rows, and is also under the
# larger of these rows and this share of the table.
_OF_A_MEAN_CLUSTER = 0.25
_HANDFUL_ROWS = 10
_HANDFUL_SHARE = 0.01
# A later peak of the silhouette must rise this far from a dip, and reach this share of the best
# score.
_LEAST_RISE = 0.02
_NEARLY = 0.85
# Archetypes that explain this share leave nothing for more of them.
_ALL = 0.995


def recommended(figures: pl.DataFrame, sizes: Sequence[Sequence[int]]) -> pl.Series:
    """True for one row of `figures`. `sizes` are each fit's clusters' rows."""
    ks = figures["k"].to_numpy()
    handfuls = np.array([_handfuls(np.array(own)) for own in sizes])
    has_two = ks - handfuls >= 2
    # A few far rows can take a cluster at every k. The others must then still be divided.
    tiers = has_two.astype(int) + (has_two & (handfuls == 0))
    candidates = figures.with_row_index().filter(tiers == tiers.max()).sort("k")
    choose = _at_the_bend if "explained_variance" in figures else _at_the_last_peak
    return pl.Series("recommended", np.arange(len(ks)) == candidates["index"][choose(candidates)])


def _handfuls(sizes: NDArray[np.int64]) -> int:
    limit = min(_OF_A_MEAN_CLUSTER * sizes.mean(), max(_HANDFUL_ROWS, _HANDFUL_SHARE * sizes.sum()))
    return int(np.count_nonzero(sizes < limit))


def _at_the_last_peak(figures: pl.DataFrame) -> int:
    """The best silhouette × stability, or a later peak that is nearly as good: groups within
    groups.
    """
    silhouettes = figures["silhouette"].fill_null(-1).to_numpy()
    scores = silhouettes * figures["stability"].fill_null(0).clip(0).to_numpy()
    chosen = int(scores.argmax())
    while chosen + 1 < len(scores):
        later = silhouettes[chosen + 1 :]
        rises = later - np.minimum.accumulate(later)
        peaks = np.where(rises > _LEAST_RISE, scores[chosen + 1 :], 0)
        if peaks.max() <= max(_NEARLY * scores.max(), 0):
            break
        chosen += 1 + int(peaks.argmax())
    return chosen


def _at_the_bend(figures: pl.DataFrame) -> int:
    """The first k to explain all, or else the farthest above the chord from k = 1, which explains
    none.
    """
    ks, explained = figures["k"].to_numpy(), figures["explained_variance"].to_numpy()
    if explained.max() > _ALL:
        return int((explained > _ALL).argmax())
    return int((explained - explained[-1] * (ks - 1) / max(ks[-1] - 1, 1)).argmax())
