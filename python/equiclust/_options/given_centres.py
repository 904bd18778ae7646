"""The arguments of `from_centers`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.reader import Reader
from equiclust._data.rows import Rows
from equiclust._data.source import as_points
from equiclust._options.start import without_summary

_NOT_FOR_CENTRES = {
    "n_clusters",
    "init",
    "feature_weights",
    "min_share",
    "max_share",
    "trim",
}


def read_centres(centers: Any, options: Mapping[str, Any]) -> tuple[Rows, NDArray[np.float64]]:
    """As rows, and as a matrix."""
    for name in sorted(options.keys() & _NOT_FOR_CENTRES):
        raise TypeError(f"from_centers takes no {name}=, since the centres are used as they are")
    if options.get("scale") not in (None, "unit"):
        raise TypeError(
            'from_centers takes no scale= but "unit", since it has no rows to learn one from'
        )
    centers = as_points(centers)
    rows = Reader().read(without_summary(centers) if isinstance(centers, pl.DataFrame) else centers)
    points = rows.take(np.arange(len(rows)))
    if len(np.unique(points + 0.0, axis=0)) < max(len(points), 1) or not np.isfinite(points).all():
        raise ValueError("centers must be rows with no missing value, no two of them the same")
    if options.get("scale") and not points.any(axis=1).all():
        raise ValueError('under scale="unit" a centre needs a direction, so none may be all zeros')
    return rows, points
