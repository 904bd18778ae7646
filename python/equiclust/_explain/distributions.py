"""How one variable is distributed in each of several groups of rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from equiclust._explain.amounts import format_rounded
from equiclust._explain.members import totals_by

_Floats = NDArray[np.float64]

# So many sorted runs are merged sooner than all their values are sorted.
_MERGED_RUNS = 16

QUARTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}


@dataclass(frozen=True)
class Numbers:
    """The distribution of some numbers, of which some may be missing."""

    values: _Floats
    """The distinct ones, in order."""
    reach: _Floats
    """From 0, the weight up to each."""
    total: float
    """With the missing ones."""
    rows: NDArray[np.intp]
    """From 0, the rows up to each."""

    @classmethod
    def by_group(
        cls, values: _Floats, groups: NDArray[np.int32], weights: NDArray[np.int64], count: int
    ) -> list[Numbers]:
        """That of each group, and then that of all rows."""
        totals = totals_by(groups, weights, count)
        if not (known := ~np.isnan(values)).all():
            values, weights, groups = values[known], weights[known], groups[known]
        # NumPy sorts small integers in linear time.
        order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
        ends = np.cumsum(np.bincount(groups, minlength=count))[:-1]
        pieces = (np.split(column.take(order), ends) for column in (values, weights))
        own = list(map(cls.of, *pieces, totals))
        if count > _MERGED_RUNS or np.any(weights != weights[:1]):
            return [*own, cls.of(values, weights, totals.sum())]
        runs = np.concatenate([np.repeat(one.values, np.diff(one.rows)) for one in own])
        return [*own, cls.of(runs, weights, totals.sum(), in_runs=True)]

    @classmethod
    def of(
        cls, values: _Floats, weights: NDArray[np.int64], total: float, *, in_runs: bool = False
    ) -> Numbers:
        """From the values that are present. A few sorted runs are merged in linear time."""
        if are_alike := np.all(weights == weights[:1]):
            values = np.sort(values, kind="stable" if in_runs else None)
        else:
            order = np.argsort(values, kind="stable" if in_runs else None)
            values, weights = values[order], weights[order]
        rows = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True][: len(values) + 1])
        reach = rows * weights[:1].sum() if are_alike else np.r_[0, np.cumsum(weights)].take(rows)
        return cls(values.take(rows[:-1]), reach.astype(np.float64), total, rows)

    @property
    def null_share(self) -> float:
        return 1 - float(self.reach[-1]) / self.total

    @property
    def spread(self) -> float:
        """The range of all but the outer tenths."""
        return float(np.ptp(self.quantiles([0.1, 0.9])))

    def quantiles(self, shares: ArrayLike) -> _Floats:
        """Linear between neighbouring rows, where a row of weight w counts as w rows."""
        if len(self.values) == 0:
            return np.full(np.shape(shares), np.nan)
        below, above, part = self._between(shares)
        low, high = self.values[below], self.values[above]
        quantiles: _Floats = low + part * (high - low)
        return quantiles

    def widths(self, shares: ArrayLike, rows: int) -> _Floats:
        """For each quantile, the narrowest range that holds it and so many rows."""
        firsts = self.rows[np.stack(self._between(shares)[:2])]
        starts = np.clip(firsts[..., None] - np.arange(rows), 0, self.rows[-1] - rows)
        ranges = self._at(starts + rows - 1) - self._at(starts)
        widths: _Floats = ranges.min(axis=2).max(axis=0)
        return widths

    def inner_ends(self, rows: int) -> _Floats:
        """The values that so many rows reach, on either side."""
        return np.zeros(2) if self.rows[-1] < rows else self._at([rows - 1, self.rows[-1] - rows])

    def mean(self, scores: _Floats | None = None) -> float:
        """That of the values, or of a score for each."""
        shares = np.diff(self.reach) / (self.reach[-1] or 1)
        return (
            float((shares * (self.values if scores is None else scores)).sum())
            if len(shares)
            else np.nan
        )

    def ranks(self, values: _Floats) -> _Floats:
        """The share of the weight below each of these, with half of that at it. They must be among
        its own.
        """
        places = self.values.searchsorted(values)
        ranks: _Floats = (self.reach[places] + self.reach[places + 1]) / (2 * self.reach[-1])
        return ranks

    def between(self, edges: _Floats) -> tuple[_Floats, NDArray[np.intp]]:
        """The weight and the rows below the first edge, from each edge to the next, and from the
        last.
        """
        places = np.r_[0, self.values.searchsorted(edges), len(self.values)]
        return np.diff(self.reach[places]), np.diff(self.rows[places])

    def _at(self, ranks: ArrayLike) -> _Floats:
        return self.values[np.searchsorted(self.rows[1:], np.asarray(ranks), side="right")]

    def _between(self, shares: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp], _Floats]:
        """The places of the values on either side of each quantile, and how far along it lies."""
        places = np.asarray(shares) * (self.reach[-1] - 1)
        below, above = (
            np.searchsorted(self.reach[1:], whole, side="right")
            for whole in (np.floor(places), np.ceil(places))
        )
        return below, above, places % 1

    def known(self) -> Numbers:
        """Without the missing ones."""
        return replace(self, total=float(self.reach[-1]))

    def signs(self) -> _Floats:
        """The shares of the weight below 0, at it and above it."""
        ends = np.r_[0, self.values.searchsorted(0), self.values.searchsorted(0, "right"), -1]
        return np.diff(self.reach[ends]) / self.total

    def without(self, value: float) -> Numbers:
        """The distribution of the other values that are present."""
        if (kept := self.values != value).all():
            return self.known()
        reach, rows = (np.r_[0, np.diff(sums)[kept].cumsum()] for sums in (self.reach, self.rows))
        return Numbers(self.values[kept], reach, float(reach[-1]), rows)

    def sizes(self) -> Numbers:
        """The distribution of the values that are not 0, without their signs."""
        others = self.without(0)
        weights = np.diff(others.reach).astype(np.int64)
        return self.of(np.abs(others.values), weights, others.total, in_runs=True)

    def distance(self, other: Numbers) -> float:
        """The largest difference in the share of rows up to a threshold, or without a value."""
        largest = abs(self.null_share - other.null_share)
        if len(other.values) == 0:
            return max(largest, float(self.reach[-1]) / self.total)
        below = other.values.searchsorted(self.values)
        up_to = below + (other.values.take(below, mode="clip") == self.values)
        for ours, places in ((self.reach[:-1], below), (self.reach[1:], up_to)):
            gaps = ours / self.total - other.reach.take(places) / other.total
            largest = max(largest, gaps.max(initial=0), -gaps.min(initial=0))
        return float(largest)


def quartiles_text(
    numbers: Numbers, spread: float, dtype: pl.DataType, least_rows: int = 1, widest: float = 0
) -> str | None:
    """The median, and the range of the middle half, in the digits that `least_rows` rows share.

    There is none if a quartile is farther than `widest` from that many rows.
    """
    if numbers.rows[-1] < least_rows:
        return None
    shares = list(QUARTILES.values())
    widths = numbers.widths(shares, least_rows)
    if widths.max() > widest:
        return None
    if dtype in (pl.Date, pl.Datetime):
        # A year beside a month would be hard to read.
        widths[:] = widths.max()
    low, median, high = (
        format_rounded(quartile, width, spread, dtype)
        for quartile, width in zip(numbers.quantiles(shares), widths, strict=True)
    )
    return median if low == high else f"{median} ({low} to {high})"


def level_totals(
    places: NDArray[np.int64],
    levels: int,
    groups: NDArray[np.int32],
    weights: NDArray[np.int64] | None,
    count: int,
) -> _Floats:
    """A row for each group, and a column for each level and a last one for no level."""
    cells = groups.astype(np.int64) * (levels + 1) + np.where(places < 0, levels, places)
    return totals_by(cells, weights, count * (levels + 1)).reshape(count, -1)
