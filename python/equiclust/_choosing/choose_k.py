"""Figures for choosing the number of clusters."""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from equiclust._choosing.quality import Draw, agreement, half_fits, silhouette
from equiclust._choosing.recommendation import recommended
from equiclust._choosing.separation import are_separated
from equiclust._data.reader import Reader
from equiclust._data.roles import Roles
from equiclust._engine.fit import fit_rows
from equiclust._errors import warn
from equiclust._estimators.base import Estimator
from equiclust._options.job import Job
from equiclust._options.selectors import as_resolved, with_named_columns
from equiclust._options.values import check_option
from equiclust.typing import Data, Features, PerRow

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

_SCHEMA = {
    "k": pl.Int64,
    "inertia": pl.Float64,
    "silhouette": pl.Float64,
    "smallest_share": pl.Float64,
    "stability": pl.Float64,
    "stability_spread": pl.Float64,
    "weakest": pl.Float64,
    "separated": pl.Boolean,
}


def choose_k(
    estimator: Estimator | Pipeline,
    X: Data,
    ks: Iterable[int],
    *,
    features: Features | None = None,
    id: str | None = None,
    sample_weight: PerRow | None = None,
    eligible: PerRow | None = None,
    keep: PerRow | None = None,
) -> pl.DataFrame:
    """Fit `estimator` with each number of clusters in `ks`, in memory.

    Parameters
    ----------
    estimator
        Gives the method and its options. It is left as it is. Of a scikit-learn Pipeline that
        ends in one, the other steps first transform `X`.
    X
        A frame or a 2-D array.
    ks
        The numbers of clusters to try. Those that cannot be fitted, for want of distinct rows or
        under size limits, are left out with a warning.
    features, id, sample_weight, eligible, keep
        As in the estimator's `fit`.

    Returns
    -------
    polars.DataFrame
        A row for each `k`, with its `inertia`; the `silhouette` of a sample that covers every
        cluster; the `smallest_share` of any cluster; and `stability`, the mean adjusted Rand index
        between the clusters and those of fits to random halves of the rows, with the
        `stability_spread` from the least to the greatest. `weakest` is the least stable cluster's
        mean overlap (Jaccard index) with its best match. These are null if no half has enough
        distinct rows. `separated` is true if rows are clearly scarcer between neighbouring clusters
        than within them, which they are not in a table without clusters. `Archetypes` add their
        `explained_variance`. One row is `recommended`: that with the best silhouette × stability or
        a later peak within 15% of it, and for `Archetypes` the bend of the explained variance. A k
        that gives a cluster to a handful of rows is passed over.

    Examples
    --------
    >>> import equiclust as ec
    >>> X = [[0], [1], [2], [20], [21], [22], [40], [41], [42]]
    >>> table = ec.choose_k(ec.NashKMeans(), X, range(2, 6))
    >>> table.filter("recommended")["k"].item()
    3
    """
    if not isinstance(estimator, Estimator) and hasattr(estimator, "steps"):
        from sklearn.base import clone

        *earlier, (_, last) = estimator.steps
        X = clone(estimator[:-1]).fit_transform(X) if earlier else X
        estimator = last
        if earlier and isinstance(X, np.ndarray) and (features is not None or id is not None):
            raise TypeError(
                "the Pipeline gives an array, which has no named columns; "
                'use its set_output(transform="polars")'
            )
    ks = _checked(estimator, ks)
    estimator._method.check_masks(eligible, keep)
    roles = Roles(id, sample_weight, eligible, keep)
    X, named = with_named_columns(X, estimator._settings(n_clusters=ks[0]), features, roles)
    rows = Reader(roles, named.request(features)).read_for_fit(X)
    figures, sizes = [], []
    refusals: dict[int, ValueError] = {}
    draw = None
    for k in ks:
        try:
            settings = as_resolved(
                estimator._settings(n_clusters=k), named.scale, named.feature_weights
            )
            fitted, labels = fit_rows(rows, settings)
        except ValueError as refusal:
            refusals[k] = refusal
            continue
        job = Job(rows.layout.names, settings.n_threads)
        # Every k is judged on the same samples.
        draw = draw or Draw.of(rows, fitted, job)
        halves = list(half_fits(rows, settings, draw))
        matches = [agreement(labels[draw.order], other[draw.order]) for _, other in halves]
        found = [index for index, _ in matches]
        sizes.append(
            np.minimum(fitted.training.sizes, fitted.training.shares * sum(fitted.training.sizes))
        )
        figures.append(
            {
                "k": fitted.clusters,
                "inertia": fitted.training.inertia,
                "silhouette": silhouette(fitted, rows, labels, draw, job),
                "smallest_share": fitted.training.shares.min(),
                "stability": statistics.fmean(found) if found else None,
                "stability_spread": max(found) - min(found) if found else None,
                "weakest": np.mean([own for _, own in matches], axis=0).min() if found else None,
                "separated": are_separated(fitted, rows, draw, halves),
                "explained_variance": fitted.training.explained_variance,
            }
        )
    if refusals:
        first = refusals[min(refusals)]
        if not figures:
            raise first
        warn(f"k = {_runs(sorted(refusals))} cannot be fitted: {first}", UserWarning)
    own = {"explained_variance": pl.Float64} if estimator._method.mixes else {}
    table = pl.DataFrame(figures, _SCHEMA | own)
    return table.with_columns(recommended(table, sizes))


def _checked(estimator: Estimator, ks: Iterable[int]) -> list[int]:
    if not isinstance(estimator, Estimator):
        raise TypeError(f"choose_k needs an estimator such as NashKMeans(), not {estimator!r}")
    if estimator.init is not None and not isinstance(estimator.init, str):
        raise ValueError("init fixes the number of clusters; leave it out for choose_k")
    if not isinstance(ks, Iterable) or not (ks := list(ks)):
        raise ValueError("ks must list the numbers of clusters to try, such as range(2, 11)")
    return [check_option("n_clusters", k) for k in ks]


def _runs(ks: list[int]) -> str:
    """Such as "2, 7 to 10"."""
    runs = np.split(ks, np.flatnonzero(np.diff(ks) > 1) + 1)
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
