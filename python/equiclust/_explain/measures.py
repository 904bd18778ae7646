"""A contrast as lines that can be read across the clusters, and as the bars of a chart."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._explain.amounts import format_number, format_percent, format_rounded, quoted
from equiclust._explain.contrasts import Contrast, LevelContrast, NumberContrast, share_z_scores

_Floats = NDArray[np.float64]

# Where one value holds this share of the rows, many clusters have it as their median.
_MODAL = 0.4
_SHOWN_LEVELS, _COMMONEST_LEVELS = 8, 3
_BINS = 16
# A histogram's ends leave out this share of the rows. Its bins widen if one side is so many times
# the other.
_TAIL, _SKEWED = 0.01, 5


@dataclass(frozen=True, eq=False)
class Measure:
    """One figure for each cluster, and a last one for all rows."""

    kind: Literal["amount", "time", "duration", "share", "level"]
    level: str | None
    """What a "level" counts, such as "missing", unless the column's name says it."""
    values: _Floats
    texts: list[str | None]
    z_scores: _Floats

    @functools.cached_property
    def shades(self) -> _Floats:
        """The z-scores where the figures show them, and 0 elsewhere, as for all rows."""
        differs = [text not in (None, self.texts[-1]) for text in self.texts[:-1]]
        agrees = np.sign(self.values[:-1] - self.values[-1]) == np.sign(self.z_scores)
        return np.append(np.where(agrees & differs, self.z_scores, 0), 0)


class Bars(NamedTuple):
    """Each cluster's shares, and then those of all rows. One that too few rows make is 0."""

    shares: _Floats
    labels: list[str]
    """One for each level, or for a histogram a few that lie evenly along it."""
    is_histogram: bool = False
    widens: bool = False


def _counted(
    contrast: Contrast, level: str | None, shares: _Floats, counts: NDArray[np.generic]
) -> Measure:
    least, is_shown = (
        contrast.members.least_rows,
        np.r_[contrast.is_shown | (level == contrast.variable.gap), True],
    )
    texts = [
        None if not shown else f"<{least} rows" if 0 < count < least else format_percent(share)
        for share, count, shown in zip(shares, counts.tolist(), is_shown, strict=True)
    ]
    return Measure("level", level, shares, texts, share_z_scores(shares))


def gaps_of(contrast: Contrast) -> Measure:
    sizes = contrast.members.sizes
    return _counted(
        contrast,
        contrast.variable.gap,
        contrast.null_shares,
        np.ceil(contrast.null_shares * np.r_[sizes, sizes.sum()]),
    )


def measures_of(contrast: NumberContrast | LevelContrast) -> tuple[list[Measure], list[list[int]]]:
    """Also, for each cluster, the ones that could speak for the column, the best first."""
    if isinstance(contrast, LevelContrast):
        places = _shown_levels(contrast)
        measures = [
            _counted(contrast, contrast.name_of(j), contrast.shares[:, j], contrast.counts[:, j])
            for j in places
        ]
        return measures, [[places.index(j)] if j in places else [] for j in contrast.leading]
    measures = [] if contrast.texts[-1] is None else _of_numbers(contrast)
    return measures, [list(range(len(measures)))] * len(contrast.z_scores)


def _shown_levels(contrast: LevelContrast) -> list[int]:
    """Those that set some cluster apart, and the commonest."""
    is_named = contrast.counts[-1] >= contrast.members.least_rows
    commonest = np.argsort(-contrast.shares[-1], kind="stable")[
        : 0 if contrast.is_flag else _COMMONEST_LEVELS
    ]
    chosen = (
        {*contrast.leading[contrast.is_shown].tolist(), *commonest.tolist()}
        if contrast.levels
        else set()
    )
    return sorted(place for place in chosen if is_named[place])


def _of_numbers(contrast: NumberContrast) -> list[Measure]:
    overall, dtype, z_scores = contrast.overall, contrast.variable.series.dtype, contrast.z_scores
    if contrast.style == "two":
        counts = np.array([one.between(overall.values[1:])[1][1] for one in contrast.groups])
        return [_counted(contrast, contrast.higher, contrast.means, counts)]
    if contrast.style != "amount":
        return [
            Measure(
                "share" if contrast.style == "share" else "amount",
                None,
                contrast.means,
                contrast.texts,
                z_scores,
            )
        ]
    medians = np.array([one.quantiles([0.5])[0] for one in contrast.groups])
    texts = [text and text.partition(" (")[0] for text in contrast.texts]
    kind: Literal["amount", "time", "duration"] = (
        "duration" if dtype == pl.Duration else "time" if dtype.is_temporal() else "amount"
    )
    measures = [Measure(kind, None, medians, texts, z_scores)]
    edges = np.array([medians[-1], np.nextafter(medians[-1], np.inf)])
    (below, at, above), rows = overall.between(edges)
    if (
        _MODAL * overall.reach[-1] <= at < overall.reach[-1]
        and rows[1] >= contrast.members.least_rows
    ):
        side, word = (2, "above") if above >= below else (0, "below")
        weights, counts = np.array([one.between(edges) for one in contrast.groups]).transpose(
            1, 0, 2
        )
        shares = weights[:, side] / np.maximum(weights.sum(axis=1), 1)
        measures.append(_counted(contrast, f"{word} {texts[-1]}", shares, counts[:, side]))
    return measures


def bars_of(contrast: NumberContrast | LevelContrast) -> Bars | None:
    least, dtype = contrast.members.least_rows, contrast.variable.series.dtype
    if isinstance(contrast, LevelContrast):
        is_named = contrast.counts[-1] >= least
        places = (
            np.flatnonzero(is_named).tolist()
            if is_named.sum() <= _SHOWN_LEVELS
            else _shown_levels(contrast)
        )
        labels = [quoted(contrast.levels[j], dtype) for j in places]
        shares, counts = contrast.shares[:, places], contrast.counts[:, places]
        if (others := contrast.counts.sum(axis=1) - counts.sum(axis=1))[-1] >= least:
            shares, counts = np.c_[shares, 1 - shares.sum(axis=1)], np.c_[counts, others]
            labels.append("all others")
        return Bars(shares * (counts >= least), labels)
    if contrast.style == "two":
        edges, is_histogram = contrast.overall.values[1:], False
        labels = [
            format_number(value, float(np.ptp(contrast.overall.values)), dtype) or ""
            for value in contrast.overall.values
        ]
    elif (order := contrast.variable.column.order) and len(order) <= _BINS:
        edges, is_histogram = np.arange(2.0, len(order) + 1), False
        labels = [quoted(level, dtype) for level in order]
    else:
        (edges, labels), is_histogram = _bins(contrast), True
    if not labels:
        return None
    weights, counts = np.array([one.between(edges) for one in contrast.groups]).transpose(1, 0, 2)
    return Bars(
        weights * (counts >= least) / np.maximum(weights.sum(axis=1, keepdims=True), 1),
        labels,
        is_histogram,
        is_histogram and len(edges) > 2 and edges[-1] - edges[-2] > 1.5 * (edges[1] - edges[0]),
    )


def _bins(contrast: NumberContrast) -> tuple[_Floats, list[str]]:
    """The edges between the bins of a histogram, and its labels."""
    overall, variable, least = contrast.overall, contrast.variable, contrast.members.least_rows
    tail = least if contrast.style == "rating" else max(least, int(_TAIL * overall.rows[-1]))
    low, high = overall.inner_ends(tail)
    if not low < high or np.isinf(span := high - low):
        return np.empty(0), []
    dtype, middle = variable.series.dtype, np.clip(overall.quantiles([0.5])[0], low, high)
    is_whole = not (dtype.is_temporal() or np.any(overall.values % 1))
    if is_whole and span < _BINS:
        marks = np.arange(low, high + 1)
        edges, marks = marks[1:], marks if len(marks) <= _BINS // 2 else marks[[0, -1]]
        widths = np.zeros(len(marks))
    else:
        is_skewed = high - middle > _SKEWED * (middle - low) and not variable.is_share
        bend = max(middle - low, span / 100) if is_skewed else 100 * span
        edges = low + bend * np.sinh(np.linspace(0, np.arcsinh(span / bend), _BINS + 1))
        if is_whole:
            # Bins of unequal numbers of whole values would look like a comb.
            edges = (
                np.unique(np.ceil(edges))
                if is_skewed
                else np.arange(low, high + (step := -(-span // _BINS)) + 1, step)
            )
        at = np.linspace(0, len(edges) - 1, 3)
        marks, widths = (
            np.interp(at, np.arange(len(edges)), one) for one in (edges, np.gradient(edges))
        )
        edges, marks = edges[1:-1], np.ceil(marks) if is_whole else marks
    if order := variable.column.order:
        return edges, [quoted(order[min(int(mark), len(order)) - 1], dtype) for mark in marks]
    if variable.is_share:
        return edges, [f"{mark:.0%}" if span > 0.05 else format_percent(mark) for mark in marks]
    return edges, [
        format_rounded(mark, width, span, dtype) or ""
        for mark, width in zip(marks, widths, strict=True)
    ]
