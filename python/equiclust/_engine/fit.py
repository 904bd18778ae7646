"""The one fit that estimators and expressions share, and what it may warn of."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.layout import Layout, Part
from equiclust._engine.progress import Bar
from equiclust._engine.settings import Settings
from equiclust._errors import ConvergenceWarning, warn


def fit_parts(
    parts: Sequence[Part], layout: Layout, settings: Settings, folder: Path | None = None
) -> tuple[_core.Fit, NDArray[np.uint32]]:
    """Fits a whole table. With a `folder` the per-row state is kept there, and no labels return."""
    rows = sum(part.rows for part in parts)
    require_rows(rows)
    layout.require_widths()
    with Bar(settings) as bar:
        job = (layout.names, settings.n_threads, bar.update)
        result = _core.fit(parts, settings.options(layout, rows), job, folder=folder)
    assert result is not None, "only a lenient fit returns None"
    return result


def require_rows(rows: int) -> None:
    if rows == 0:
        raise ValueError("there are 0 rows to fit; at least one is needed")


def require_clusters(fit: _core.Fit, settings: Settings, wanted: int) -> None:
    """Refuses a fit that found fewer clusters than `wanted`."""
    if fit.clusters >= wanted:
        return
    if settings.method == "KMaxoids" and fit.clusters < fit.distinct_rows:
        raise ValueError(
            f"n_clusters is {settings.n_clusters}, but only {fit.clusters} distinct rows are "
            "eligible to be prototypes; lower n_clusters or trim, or make more rows eligible"
        )
    raise ValueError(
        f"n_clusters is {settings.n_clusters}, but there are only {fit.clusters} distinct rows "
        f"{'after scaling, ' if settings.scale in ('share', 'unit') else ''}"
        "with all their values and a positive weight; lower n_clusters"
    )


def warn_if_unsound(fit: _core.Fit, settings: Settings) -> None:
    if not fit.converged:
        warn(
            f"{settings.method} stopped at max_iter={settings.max_iter} before it converged; "
            "raise max_iter or leave it out",
            ConvergenceWarning,
        )
    if fit.safer_fuzziness is not None:
        warn(
            f"the centres collapsed onto each other at fuzziness={settings.fuzziness:g}; "
            f'use fuzziness={fit.safer_fuzziness:g} or "auto"',
            ConvergenceWarning,
        )
