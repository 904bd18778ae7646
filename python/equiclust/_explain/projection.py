"""A sample of a clustering in two dimensions, for the scatter chart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.selection import Rows
from equiclust._model.state import Fitted

# More points make a slow chart and show nothing new. A small cluster gets at least a few.
_POINTS = 3000
_LEAST_PER_CLUSTER = 10


@dataclass(frozen=True)
class View:
    rows: NDArray[np.float64]
    labels: NDArray[np.uint32]
    prototypes: NDArray[np.float64]
    axes: tuple[str, str]

    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The corners of a box around everything, with room for labels."""
        points = np.vstack([self.rows, self.prototypes])
        spread = np.ptp(points, axis=0)
        margin = np.where(spread > 0, 0.08 * spread, 1 + np.abs(points[0]))
        return points.min(axis=0) - margin, points.max(axis=0) + margin


def project_sample(fitted: Fitted, rows: Rows) -> View:
    names = fitted.layout.names
    labels = fitted.model.predict(rows.parts, (names, None, None))
    chosen, rng = [], np.random.default_rng(0)
    labelled = int(np.count_nonzero(labels != _core.NO_LABEL)) or 1
    for cluster in range(fitted.clusters):
        members = np.flatnonzero(labels == cluster)
        count = max(_LEAST_PER_CLUSTER, int(_POINTS * len(members) // labelled))
        chosen.append(rng.choice(members, min(count, len(members)), replace=False))
    sample = np.concatenate(chosen)
    values = rows.take(sample)
    complete = ~np.isnan(values).any(axis=1)
    values, labels = values[complete], labels[sample[complete]]
    if len(values) == 0:
        raise ValueError("X has no complete row to draw")

    if len(names) == 2:
        return View(values, labels, fitted.centres, (names[0], names[1]))
    if len(names) == 1:
        heights = labels + rng.uniform(-0.3, 0.3, len(labels))
        prototypes = np.column_stack([fitted.centres, np.arange(fitted.clusters)])
        return View(np.column_stack([values, heights]), labels, prototypes, (names[0], "cluster"))

    scaled = fitted.model.scaled(values.ravel()).reshape(values.shape)
    mean = scaled.mean(axis=0)
    _, strengths, directions = np.linalg.svd(scaled - mean, full_matrices=False)
    plane, shares = np.zeros((2, len(names))), np.zeros(2)
    plane[: len(directions)] = directions[:2]
    plane *= np.where(plane.sum(axis=1, keepdims=True) < 0, -1, 1)
    if strengths[0] > 0:
        variances = (strengths / strengths[0]) ** 2
        shares[: len(variances)] = variances[:2] / variances.sum()
    first, second = (f"Principal component {i + 1} ({shares[i]:.0%} of variance)" for i in range(2))
    prototypes = fitted.points / fitted.unit - mean
    return View((scaled - mean) @ plane.T, labels, prototypes @ plane.T, (first, second))
