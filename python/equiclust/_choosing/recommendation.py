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
# Archetypes that leave this share of the variance leave nothing for more of them.
_NOTHING_LEFT = 1e-4


def recommended(figures: pl.DataFrame, sizes: Sequence[NDArray[np.float64]]) -> pl.Series:
    """True for one row of `figures`. `sizes` are each fit's clusters' rows, less any lack of
    weight.
    """
    ks = figures["k"].to_numpy()
    handfuls = np.array([_handfuls(own) for own in sizes])
    has_two = ks - handfuls >= 2
    # A few far rows can take a cluster at every k. The others must then still be divided.
    tiers = has_two.astype(int) + (has_two & (handfuls == 0))
    candidates = figures.with_row_index().filter(tiers == tiers.max()).sort("k")
    choose = _at_the_bend if "explained_variance" in figures else _at_the_last_peak
    return pl.Series("recommended", np.arange(len(ks)) == candidates["index"][choose(candidates)])


def _handfuls(sizes: NDArray[np.float64]) -> int:
    limit = min(_OF_A_MEAN_CLUSTER * sizes.mean(), max(_HANDFUL_ROWS, _HANDFUL_SHARE * sizes.sum()))
    return int(np.count_nonzero(sizes < limit))


def _at_the_last_peak(figures: pl.DataFrame) -> int:
    """The best silhouette × stability, or a later peak that is nearly as good: groups within
    groups.
    """
    silhouettes = figures["silhouette"].fill_null(-1).to_numpy()
    # A stability that could not be measured counts as the lowest that could.
    stabilities = figures["stability"].fill_null(strategy="min").fill_null(1)
    scores = silhouettes * stabilities.clip(0).to_numpy()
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
    """The k after which the unexplained variance most sharply stops falling. One archetype explains
    none.
    """
    ks, left = np.r_[1, figures["k"]], np.r_[1, 1 - figures["explained_variance"]]
    falls = -np.diff(np.log(np.maximum(left, _NOTHING_LEFT))) / np.maximum(np.diff(ks), 1)
    return int((-np.diff(falls, append=falls[-1])).argmax())
