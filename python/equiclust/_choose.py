"""Figures for choosing the number of clusters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._fitted import Fitted
from equiclust._fitting import fit_parts, report, require_clusters
from equiclust._inputs import Rows, Selection
from equiclust._model import Model
from equiclust._settings import Settings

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
    return pl.DataFrame([_assess(rows, settings) for settings in trials], schema, orient="row")


def _assess(rows: Rows, settings: Settings) -> tuple[int, float, float | None, float, float | None]:
    fit, labels = fit_parts(rows.parts, rows.layout, settings)
    require_clusters(fit, settings, settings.n_clusters)
    report(fit, settings)
    fitted = Fitted.of(fit, rows.layout, settings)
    # Samples are chosen by a hash of each row's values, so row order does not matter.
    job = (rows.layout.names, settings.n_threads, None)
    everyone = [part._replace(eligible=None) for part in rows.parts]
    scores, hashes = fitted.model.exemplar_scores(everyone, False, 0.0, job)
    weights = np.where(np.isnan(scores), 0.0, rows.weights())
    return (
        settings.n_clusters,
        fitted.inertia,
        _silhouette(fitted, rows, labels, hashes, weights, settings.n_threads),
        float(fitted.shares.min()),
        _stability(rows, settings, labels, hashes, weights),
    )


def _silhouette(
    fitted: Fitted,
    rows: Rows,
    labels: NDArray[np.uint32],
    hashes: NDArray[np.uint64],
    weights: NDArray[np.float64],
    threads: int | None,
) -> float | None:
    """The clusters' mean silhouettes in a sample, weighted by their true shares."""
    if fitted.clusters == 1:
        return None
    table = pl.DataFrame({"label": labels, "hash": hashes, "weight": weights}).with_row_index()
    ordered = table.filter(pl.col("weight") > 0).sort("label", "hash", "weight")
    picks = []
    for members in ordered.partition_by("label"):
        # Even steps through the weight count every copy of a repeated row.
        share, reach = fitted.shares[members["label"][0]], members["weight"].cum_sum().to_numpy()
        count = min(len(reach), max(_LEAST_PER_CLUSTER, round(_SILHOUETTE_ROWS * share)))
        steps = (np.arange(count) + 0.5) / count * reach[-1]
        picks.append(members["index"].to_numpy()[np.searchsorted(reach, steps)])
    sample = np.concatenate(picks).astype(np.intp)
    job = (rows.layout.names, threads, None)
    values = fitted.model.silhouettes(rows.take(sample).ravel(), labels[sample], job)
    stands_for = fitted.shares[labels[sample]] / np.bincount(labels[sample])[labels[sample]]
    return float(np.average(values, weights=stands_for))


def _stability(
    rows: Rows,
    settings: Settings,
    labels: NDArray[np.uint32],
    hashes: NDArray[np.uint64],
    weights: NDArray[np.float64],
) -> float | None:
    job, present, agreements = (rows.layout.names, settings.n_threads, None), weights > 0, []
    # Copies of a row take turns, or they would all drop out together.
    table = pl.DataFrame({"hash": hashes, "weight": weights})
    turns = table.select(pl.col("weight").rank("ordinal", descending=True).over("hash"))
    for bit in range(_RESAMPLES):
        drawn = ((hashes >> np.uint64(bit)) + turns.to_series().to_numpy()) % np.uint64(2)
        half = rows.reweighted(np.where(drawn, weights, 0.0))
        reseeded = replace(settings, random_state=(settings.random_state + bit + 1) % 2**64)
        options = reseeded.options(rows.layout, len(rows))
        if result := _core.fit(half.parts, options, job, lenient=True):
            agreements.append(_adjusted_rand(labels[present], result[1][present]))
    return float(np.mean(agreements)) if agreements else None


def _adjusted_rand(first: NDArray[np.uint32], second: NDArray[np.uint32]) -> float:
    def pairs(*columns: str) -> float:
        counts = table.group_by(columns).len()["len"].sort().to_numpy().astype(np.float64)
        return float((counts * (counts - 1) / 2).sum())

    table = pl.DataFrame({"first": first, "second": second})
    in_first, in_second = pairs("first"), pairs("second")
    by_chance = in_first * in_second / max(len(first) * (len(first) - 1) / 2, 1)
    best = (in_first + in_second) / 2
    return (pairs("first", "second") - by_chance) / (best - by_chance) if best > by_chance else 1.0
