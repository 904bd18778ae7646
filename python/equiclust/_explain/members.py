"""Rows with the labels that a model gives them."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.rows import Rows
from equiclust._model.fitted import Fitted
from equiclust._options.job import Job

# A row with more than this share of the weight would be a quartile.
_HEAVIEST = 0.25
_MOST_THREADS, _THREADED_ROWS = 8, 20_000

_T = TypeVar("_T")
_U = TypeVar("_U")


@dataclass(frozen=True)
class Members:
    """What the descriptions of a clustering start from."""

    fitted: Fitted
    rows: Rows
    job: Job
    labels: NDArray[np.int32]
    """-1 for a row that has none."""
    weights: NDArray[np.int64]
    """As the smallest whole numbers, whose sums do not depend on the rows' order."""
    rising: bool
    """Whether what a cluster has more of comes first, as in the summary of sparse rows."""
    least_rows: int = 1
    """No figure, threshold or level may come from fewer."""

    @classmethod
    def of(cls, fitted: Fitted, rows: Rows, job: Job, *, rising: bool = False) -> Members:
        weights = rows.weights()
        labels = fitted.core.predict(rows.parts, job).view(np.int32)
        if not np.any(weights[labels >= 0]):
            raise ValueError("the table has no row with a label and a positive weight")
        _, exponent = np.frexp(weights.max())
        whole = np.ceil(np.ldexp(weights, 52 - len(weights).bit_length() - exponent))
        return cls(fitted, rows, job, labels, _reduced(whole.astype(np.int64)), rising)

    def hiding_rows(self, least_rows: int) -> Members:
        """With no row heavier than one in `least_rows` of its cluster, whose figures would
        otherwise be its own. So a cluster of fewer rows has no weight left.
        """
        weights = self.weights.copy()
        for cluster in range(self.fitted.clusters):
            rows = np.flatnonzero(self.labels == cluster)
            own = np.sort(weights[rows])[::-1]
            # If the j heaviest rows are cut to the limit, the others fill the remaining parts.
            others = own.sum() - np.r_[0, np.cumsum(own[: least_rows - 1])]
            limit = (others // (least_rows - np.arange(len(others)))).min()
            weights[rows] = np.minimum(weights[rows], limit)
        return replace(self, weights=_reduced(weights), least_rows=least_rows)

    @functools.cached_property
    def takes_part(self) -> NDArray[np.bool_]:
        return (self.labels >= 0) & (self.weights > 0)

    @functools.cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Of each row's values, for choices that do not depend on the rows' order."""
        return self.fitted.core.row_hashes(self.rows.parts, self.job)

    @functools.cached_property
    def shuffled(self) -> NDArray[np.intp]:
        """The rows that take part, in an order that comes from their values."""
        are_alike = self.weights.min() == self.weights.max()
        order = np.argsort(self.hashes) if are_alike else np.lexsort((self.weights, self.hashes))
        return order[self.takes_part[order]]

    def each(self, work: Callable[[_T], _U], items: Iterable[_T]) -> Iterator[_U]:
        """As `map`, on a few threads. Few items are begun at once, since each holds a column."""
        threads = min(self.job.threads or pl.thread_pool_size(), _MOST_THREADS)
        if len(self.labels) < _THREADED_ROWS:
            yield from map(work, items)
            return
        with ThreadPoolExecutor(threads) as pool:
            begun: deque[Future[_U]] = deque()
            for item in items:
                begun.append(pool.submit(work, item))
                if len(begun) > threads:
                    yield begun.popleft().result()
            yield from (future.result() for future in begun)

    def may_show(self, is_known: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Whether enough of each cluster's rows have a value, and none outweighs the rest."""
        clusters = self.fitted.clusters
        if self.least_rows == 1 or is_known.all():
            return self.sizes > 0
        chosen = self.takes_part & is_known
        labels, weights = self.labels[chosen], self.weights[chosen]
        heaviest = np.zeros(clusters, np.int64)
        np.maximum.at(heaviest, labels, weights)
        totals = totals_by(labels, weights, clusters)
        is_even = heaviest <= _HEAVIEST * totals
        has_rows = np.bincount(labels, minlength=clusters) >= self.least_rows
        # A cluster's value stands beside that of all rows.
        shown: NDArray[np.bool_] = has_rows & is_even & (heaviest.max() <= _HEAVIEST * totals.sum())
        return shown

    @functools.cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.labels[self.takes_part], minlength=self.fitted.clusters)

    def totals(self) -> NDArray[np.float64]:
        """Each cluster's weight."""
        chosen = self.takes_part
        return totals_by(self.labels[chosen], self.weights[chosen], self.fitted.clusters)

    def shares(self) -> NDArray[np.float64]:
        totals = self.totals()
        return totals / float(totals.sum())


def _reduced(weights: NDArray[np.int64]) -> NDArray[np.int64]:
    return weights // max(int(np.gcd.reduce(weights)), 1)


def totals_by(
    groups: NDArray[np.integer], weights: NDArray[np.int64] | None, count: int
) -> NDArray[np.float64]:
    """Exact, since all the weights of `Members` sum to less than 2⁵³."""
    return np.bincount(groups, weights, count).astype(np.float64)


def evenly_by_weight(
    rows: NDArray[np.intp], weights: NDArray[np.float64], most: int
) -> NDArray[np.intp]:
    """Rows at even steps through their weight, so that every copy of a repeated row counts."""
    reach, count = np.cumsum(weights[rows]), min(len(rows), most)
    return rows[np.searchsorted(reach, (np.arange(count) + 0.5) / max(count, 1) * reach[-1:])]


def at_most(
    rows: NDArray[np.intp], weights: NDArray[Any], most: int
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """These rows with their weights or, if they are too many, a sample whose rows count alike."""
    if len(rows) <= most:
        return rows, weights[rows].astype(np.float64)
    return evenly_by_weight(rows, weights, most), np.ones(most)
