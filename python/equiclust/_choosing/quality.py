"""How good a clustering is: its silhouette, and how well it survives losing half the rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.rows import Rows
from equiclust._explain.members import evenly_by_weight
from equiclust._model.fitted import Fitted
from equiclust._options.job import Job
from equiclust._options.settings import Settings
from equiclust._options.values import SEEDS

# The silhouette compares every pair of sampled rows. Each cluster adds at least a few.
_SILHOUETTE_ROWS = 4000
_LEAST_PER_CLUSTER = 20

# Each is one more fit. A row's draws are the bits of one byte, so there can be at most 8.
_RESAMPLES = 4


@dataclass(frozen=True)
class Draw:
    """Random choices of rows. They come from hashes of the values, so row order does not matter."""

    order: NDArray[np.intp]
    """The rows that take part in a fit, shuffled, with the copies of a row together."""
    halves: NDArray[np.uint8]
    """For each row, a bit per resample that is set if the row is in it."""
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Rows, fitted: Fitted, job: Job) -> Draw:
        hashes = fitted.core.row_hashes(rows.parts, job)
        if rows.parts[0].weights is None:
            weights = np.broadcast_to(1.0, len(rows))
            order = np.argsort(hashes)
        else:
            weights = rows.weights()
            order = np.lexsort((weights, hashes))
        # A row that takes no part has the hash 0.
        order = order[np.count_nonzero(hashes == 0) :]
        halves = np.zeros(len(rows), np.uint8)
        halves[order] = _coin_flips(hashes[order])
        return cls(order, halves, weights)


def _coin_flips(sorted_hashes: NDArray[np.uint64]) -> NDArray[np.uint8]:
    """Eight random bits per row. Copies of a row take turns, or they would drop out together."""
    places = np.arange(len(sorted_hashes))
    is_first_copy = np.r_[True, sorted_hashes[1:] != sorted_hashes[:-1]]
    first_copies = np.where(is_first_copy, places, 0)
    places -= np.maximum.accumulate(first_copies, out=first_copies)
    flips = sorted_hashes.astype(np.uint8)
    return np.where(places.astype(np.uint8) % 2, ~flips, flips)


def silhouette(
    fitted: Fitted, rows: Rows, labels: NDArray[np.uint32], draw: Draw, job: Job
) -> float | None:
    """The clusters' mean silhouettes in a sample, weighted by their true shares."""
    if fitted.clusters == 1:
        return None
    sample = _sample(fitted, labels, draw)
    sampled_labels = labels[sample]
    values = fitted.core.silhouettes(rows.take(sample).ravel(), sampled_labels, job)
    stands_for = (
        fitted.training.shares[sampled_labels] / np.bincount(sampled_labels)[sampled_labels]
    )
    return float(np.average(values, weights=stands_for))


def _sample(fitted: Fitted, labels: NDArray[np.uint32], draw: Draw) -> NDArray[np.intp]:
    """Rows of every cluster, drawn in proportion to their weights."""
    # NumPy sorts small integers in linear time.
    shuffled = labels.astype(np.min_scalar_type(fitted.clusters))[draw.order]
    by_cluster = draw.order[np.argsort(shuffled, kind="stable")]
    clusters = np.split(by_cluster, np.cumsum(np.bincount(shuffled, None, fitted.clusters))[:-1])
    picks = []
    for members, share in zip(clusters, fitted.training.shares, strict=True):
        count = max(_LEAST_PER_CLUSTER, round(_SILHOUETTE_ROWS * share))
        picks.append(evenly_by_weight(members, draw.weights, count))
    return np.concatenate(picks)


def half_fits(
    rows: Rows, settings: Settings, draw: Draw
) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.uint32]]]:
    """For each of several fits to random halves of the rows, those rows and the labels of all. A
    half that cannot be given as many clusters says nothing of them.
    """
    job = Job(rows.layout.names, settings.n_threads)
    is_kept = np.concatenate(
        [
            np.zeros(p.rows, bool) if p.eligible is None else p.eligible == _core.KEPT
            for p in rows.parts
        ]
    )
    for bit in range(_RESAMPLES):
        is_in = (draw.halves >> bit & 1).view(np.bool_) | is_kept
        reseeded = replace(settings, random_state=(settings.random_state + bit + 1) % SEEDS)
        options = reseeded.core_options(rows.layout, len(rows))
        try:
            fit, labels = _core.fit(rows.reweighted(draw.weights * is_in).parts, options, job)
        except ValueError:
            # Half the rows may be too few, or unable to meet size limits that all of them can.
            continue
        if len(fit["sizes"]) == settings.n_clusters:
            yield is_in, labels


def agreement(
    first: NDArray[np.uint32], second: NDArray[np.uint32]
) -> tuple[float, NDArray[np.float64]]:
    """The adjusted Rand index, and each first cluster's best Jaccard index (Hennig, 2007)."""
    pairs, shared = np.unique(first.astype(np.uint64) << np.uint64(32) | second, return_counts=True)
    (ours, own_sizes), (theirs, other_sizes) = (
        (places := np.unique(half, return_inverse=True)[1], np.bincount(places, shared))
        for half in (pairs >> np.uint64(32), pairs.astype(np.uint32))
    )
    best = np.zeros(len(own_sizes))
    np.maximum.at(best, ours, shared / (own_sizes[ours] + other_sizes[theirs] - shared))
    return _adjusted_rand(own_sizes, other_sizes, shared), best


def _adjusted_rand(*sizes: NDArray[Any]) -> float:
    """From the sizes of the first clusters, of the second, and of their overlaps."""
    in_first, in_second, in_both = (
        float((np.sort(own) * (np.sort(own) - 1.0) / 2).sum()) for own in sizes
    )
    rows = float(sizes[2].sum())
    by_chance = in_first * in_second / max(rows * (rows - 1) / 2, 1)
    best = (in_first + in_second) / 2
    return (in_both - by_chance) / (best - by_chance) if best > by_chance else 1.0
