"""Figures for choosing the number of clusters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.selection import Rows, Selection
from equiclust._engine.fit import fit_parts, require_clusters, warn_if_unsound
from equiclust._engine.settings import Settings
from equiclust._estimators.base import Model
from equiclust._model.state import Fitted

# The silhouette compares every pair of sampled rows. Each cluster adds at least a few.
_SILHOUETTE_ROWS = 4000
_LEAST_PER_CLUSTER = 20

_RESAMPLES = 4


def choose_k(estimator: Model, X: Any, ks: Iterable[int], **fit_options: Any) -> pl.DataFrame:
    """Fit `estimator` with each number of clusters in `ks`, and return a row for each.

    The columns are `k`; `inertia`; the `silhouette` of a sample that covers every cluster; the
    `smallest_share` of any cluster; and `stability`, the mean adjusted Rand index between the
    clusters and those of fits to random halves of the rows. `fit_options` are `features`, `id`,
    `sample_weight` and, for `KMaxoids`, `eligible`. The estimator itself is left as it is.
    """
    if not isinstance(estimator, Model):
        raise TypeError(f"choose_k needs an estimator such as NashKMeans(), not {estimator!r}")
    if estimator.init is not None:
        raise ValueError("init fixes the number of clusters; leave it out for choose_k")
    if not isinstance(ks, Iterable) or not (ks := list(ks)):
        raise ValueError("ks must list the numbers of clusters to try, such as range(2, 11)")
    known = ["features", "id", "sample_weight"] + ["eligible"] * (estimator._method == "KMaxoids")
    for name in fit_options.keys() - set(known):
        raise TypeError(f"choose_k has no option {name!r}; it takes {', '.join(known)}")
    options = {k: v for k, v in estimator.get_params().items() if k != "n_clusters"}
    trials = [Settings.check(estimator._method, k, options) for k in ks]
    rows = Selection(*map(fit_options.get, known)).read(X)
    schema = {"k": pl.Int64, "inertia": pl.Float64, "silhouette": pl.Float64}
    schema |= {"smallest_share": pl.Float64, "stability": pl.Float64}
    figures, draw = [], None
    for settings in trials:
        fit, labels = fit_parts(rows.parts, rows.layout, settings)
        require_clusters(fit, settings, settings.n_clusters)
        warn_if_unsound(fit, settings)
        fitted = Fitted.of(fit, rows.layout, settings)
        draw = draw or _Draw.of(rows, fitted, settings.n_threads)
        silhouette = _silhouette(fitted, rows, labels, draw, settings.n_threads)
        stability = _stability(rows, settings, labels, draw)
        figures.append((fit.clusters, fitted.inertia, silhouette, fitted.shares.min(), stability))
    return pl.DataFrame(figures, schema, orient="row")


@dataclass(frozen=True)
class _Draw:
    """Random choices of rows. They come from hashes of the values, so row order does not matter."""

    order: NDArray[np.intp]
    """The rows that take part in a fit, shuffled, with the copies of a row together."""
    halves: NDArray[np.uint8]
    """For each row, a bit per resample that is set if the row is in it."""
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Rows, fitted: Fitted, threads: int | None) -> _Draw:
        hashes = fitted.model.row_hashes(rows.parts, (rows.layout.names, threads, None))
        if rows.parts[0].weights is None:
            weights, order = np.broadcast_to(1.0, len(rows)), np.argsort(hashes)
        else:
            weights = rows.weights()
            order = np.lexsort((weights, hashes))
        order = order[np.count_nonzero(hashes == 0) :]
        hashes = hashes[order]
        # Copies of a row take turns, or they would all drop out together.
        places = np.arange(len(order))
        firsts = np.where(np.r_[True, hashes[1:] != hashes[:-1]], places, 0)
        places -= np.maximum.accumulate(firsts, out=firsts)
        halves = np.zeros(len(rows), np.uint8)
        halves[order] = hashes.astype(np.uint8) ^ (places.astype(np.uint8) % 2 * np.uint8(255))
        return cls(order, halves, weights)


def _silhouette(
    fitted: Fitted, rows: Rows, labels: NDArray[np.uint32], draw: _Draw, threads: int | None
) -> float | None:
    """The clusters' mean silhouettes in a sample, weighted by their true shares."""
    if fitted.clusters == 1:
        return None
    # NumPy sorts small integers in linear time.
    shuffled = labels.astype(np.min_scalar_type(fitted.clusters))[draw.order]
    by_cluster = draw.order[np.argsort(shuffled, kind="stable")]
    clusters = np.split(by_cluster, np.cumsum(fitted.sizes[:-1]))
    picks = []
    for members, share in zip(clusters, fitted.shares, strict=True):
        # Even steps through the weight count every copy of a repeated row.
        reach = np.cumsum(draw.weights[members])
        count = min(len(members), max(_LEAST_PER_CLUSTER, round(_SILHOUETTE_ROWS * share)))
        steps = (np.arange(count) + 0.5) / max(count, 1) * reach[-1:]
        picks.append(members[np.searchsorted(reach, steps)])
    sample = np.concatenate(picks)
    job = (rows.layout.names, threads, None)
    values = fitted.model.silhouettes(rows.take(sample).ravel(), labels[sample], job)
    stands_for = fitted.shares[labels[sample]] / np.bincount(labels[sample])[labels[sample]]
    return float(np.average(values, weights=stands_for))


def _stability(
    rows: Rows, settings: Settings, labels: NDArray[np.uint32], draw: _Draw
) -> float | None:
    job, agreements = (rows.layout.names, settings.n_threads, None), []
    present = np.zeros(len(rows), np.bool_)
    present[draw.order] = True
    for bit in range(_RESAMPLES):
        half = rows.reweighted(draw.weights * (draw.halves >> bit & 1))
        reseeded = replace(settings, random_state=(settings.random_state + bit + 1) % 2**64)
        options = reseeded.options(rows.layout, len(rows))
        if result := _core.fit(half.parts, options, job, lenient=True):
            agreements.append(_adjusted_rand(labels[present], result[1][present]))
    return float(np.mean(agreements)) if agreements else None


def _adjusted_rand(first: NDArray[np.uint32], second: NDArray[np.uint32]) -> float:
    def pairs(labels: NDArray[Any]) -> float:
        counts = np.sort(np.unique(labels, return_counts=True)[1]).astype(np.float64)
        return float((counts * (counts - 1) / 2).sum())

    in_first, in_second = pairs(first), pairs(second)
    in_both = pairs(first.astype(np.uint64) << np.uint64(32) | second)
    by_chance = in_first * in_second / max(len(first) * (len(first) - 1) / 2, 1)
    best = (in_first + in_second) / 2
    return (in_both - by_chance) / (best - by_chance) if best > by_chance else 1.0
