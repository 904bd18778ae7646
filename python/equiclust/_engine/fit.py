"""The fit of rows in memory, and what the fits on disk and on Dask share with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.arrays import is_sparse
from equiclust._data.layout import Layout
from equiclust._data.notices import warn_once
from equiclust._data.parts import Part
from equiclust._data.rows import Rows
from equiclust._engine.progress import Bar
from equiclust._errors import ConvergenceWarning, warn
from equiclust._model.fitted import Fitted
from equiclust._model.record import Record, cited_rows
from equiclust._options.job import Job
from equiclust._options.scaling import ON_SPHERE
from equiclust._options.settings import Settings
from equiclust._options.start import check_init

# Equal sizes warn if one is off by more than this share, and by more than an average row.
_NEARLY_EQUAL = 0.01


def fit_rows(
    rows: Rows, settings: Settings, folder: Path | None = None, *, is_lenient: bool = False
) -> tuple[Fitted, NDArray[np.uint32]]:
    """Of rows that can be read in place. `folder` is as in `fit_parts`.

    A lenient fit may have fewer clusters than were asked for.
    """
    runs, errors = [], []
    for run in with_starts(lambda: np.vstack([p.take(slice(None)) for p in rows.parts]), settings):
        try:
            runs.append(fit_parts(rows.parts, rows.layout, run, folder))
        except ValueError as error:
            # Another start may meet the size limits.
            errors.append(error)
    if not runs:
        raise errors[0]
    fit, labels = min(runs, key=lambda run: run[0]["error"].item())
    positions = cited_rows(fit)
    cited = (rows.originals(positions), rows.ids_at(positions)) if positions else (None, None)
    from_frame = rows.frame is not None
    return Fitted.of(
        fit if is_lenient else checked(fit, settings),
        settings,
        rows.layout,
        *cited,
        from_frame=from_frame,
    ), labels


def with_starts(rows: Callable[[], Any], settings: Settings) -> Iterator[Settings]:
    """Calls an `init` that is a function as scikit-learn does, once for each run.

    The core repeats a fit itself, but cannot call back.
    """
    if not callable(settings.init):
        yield settings
        return
    matrix = rows()
    generator = np.random.RandomState(settings.random_state % 2**32)
    for _ in range(settings.repeats):
        start = settings.init(matrix, settings.n_clusters, random_state=generator)
        yield replace(
            settings,
            init=check_init(
                start if is_sparse(start) else np.asarray(start),
                settings.method,
                settings.n_clusters,
            ),
        )


def fit_parts(
    parts: Sequence[Part], layout: Layout, settings: Settings, folder: Path | None = None
) -> tuple[Record, NDArray[np.uint32]]:
    """Fits a whole table. With a `folder` the per-row state is kept there, and no labels return."""
    rows = sum(part.rows for part in parts)
    require_rows(rows)
    layout.require_widths()
    options = settings.core_options(layout, rows)
    with Bar(settings) as bar:
        job = Job(layout.names, settings.n_threads, bar.update)
        return _core.fit(parts, options, job, folder=folder)


def require_rows(rows: int) -> None:
    if rows == 0:
        raise ValueError("there are 0 rows to fit; at least one is needed")


def checked(fit: Record, settings: Settings) -> Record:
    """Refuses a fit that found fewer clusters than were asked for."""
    clusters = len(fit["sizes"])
    if clusters >= settings.n_clusters:
        warn_if_unsound(fit, np.array([clusters]), settings)
        return fit
    asked = f"n_clusters is {settings.n_clusters}, but"
    if clusters < fit["distinct_rows"].item() and "presence" in fit:
        others = ", or too few are eligible" if settings.method.takes_eligible else ""
        raise ValueError(
            f"{asked} only {clusters} clusters can be told apart, since the other rows agree "
            f"with them wherever both have values{others}; lower n_clusters, or fill the gaps"
        )
    if clusters < fit["distinct_rows"].item() and settings.method.takes_eligible:
        raise ValueError(
            f"{asked} only {clusters} distinct rows are eligible to be prototypes; lower "
            "n_clusters or trim, or make more rows eligible"
        )
    having = "a value" if settings.missing == "partial" else "all their values"
    if settings.scale in ON_SPHERE:
        having = "a direction (no gap, and not all zeros)"
    when = " after scaling," if settings.scale in ON_SPHERE else ""
    raise ValueError(
        f"{asked} there are only {clusters} distinct rows{when} with {having} and a positive "
        "weight; lower n_clusters"
    )


def warn_if_unsound(fit: Record, clusters: NDArray[Any], settings: Settings) -> None:
    """Of one fit, or of several end to end that have these numbers of clusters."""
    settings.warn_of_unused_repeats()
    _warn_if_unequal(fit, clusters, settings)
    if not fit["converged"].all():
        warn(
            f"{settings.method.name} stopped at max_iter={settings.max_iter} before it converged; "
            "raise max_iter or leave it out",
            ConvergenceWarning,
        )
    if "safer_fuzziness" in fit:
        safer = fit["safer_fuzziness"].min()
        warn(
            f"the centres collapsed onto each other at fuzziness={settings.own['fuzziness']:g}; "
            f'use fuzziness={safer:g} or "auto"',
            ConvergenceWarning,
        )


def _warn_if_unequal(fit: Record, clusters: NDArray[Any], settings: Settings) -> None:
    k = settings.n_clusters
    limits = (settings.own.get(name) or 0 for name in ("min_share", "max_share"))
    if not any(math.isclose(limit * k, 1, rel_tol=1e-12) for limit in limits):
        return
    has_all = np.repeat(clusters == k, clusters)
    shares, sizes = (fit[name][has_all].reshape(-1, k) for name in ("shares", "sizes"))
    shares = shares[
        np.abs(shares - 1 / k).max(axis=1) > np.maximum(_NEARLY_EQUAL / k, 1 / sizes.sum(axis=1))
    ]
    if len(shares):
        warn_once(
            "unequal",
            f"the clusters are not quite equal: their shares are from {100 * shares.min():.4g}% to "
            f"{100 * shares.max():.4g}%, since a row is not split and its copies stay together",
        )
