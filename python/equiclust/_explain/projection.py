"""A sample of a clustering in two dimensions, for the scatter chart."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from equiclust._explain.amounts import level_of, quoted
from equiclust._explain.members import Members, evenly_by_weight
from equiclust._model.fitted import Fitted
from equiclust._options.scaling import ON_SPHERE

# More points make a slow chart and show nothing new. A small cluster gets at least a few.
_POINTS = 3000
_LEAST_PER_CLUSTER = 10

# An axis names up to so many features for each way, of at least this share of its largest loading.
_DRIVERS = 3
_LEAST_LOADING = 0.5
_NAME_LETTERS = 32
_LINE_LETTERS = 58

# With one feature, each cluster has a line, and its rows lie up to this far above or below it.
_JITTER = 0.3


@dataclass(frozen=True)
class View:
    """Sampled rows and the prototypes, with two coordinates each."""

    rows: NDArray[np.float64]
    labels: NDArray[np.int32]
    prototypes: NDArray[np.float64]
    axes: tuple[list[str], list[str]]
    """The lines of each title. An axis without any is not drawn."""
    margins: tuple[float, float] = (0.08, 0.08)
    """The share of the points' spread that is left free on each side."""
    positions: NDArray[np.intp] = field(kw_only=True)
    """Those of the rows in their table. A heavy row may be drawn several times."""

    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The corners of a box around everything, with room for labels."""
        points = np.vstack([self.rows, self.prototypes])
        spread = np.ptp(points, axis=0)
        margin = np.where(spread > 0, self.margins * spread, 1 + np.abs(points[0]))
        return points.min(axis=0) - margin, points.max(axis=0) + margin


def project_sample(members: Members, points: int = _POINTS, names: list[str] | None = None) -> View:
    """`names` are the words for the features."""
    fitted, rows = members.fitted, members.rows
    sample, labels = sample_members(members, points)
    values = rows.take(sample)
    # A report gives rows on the sphere as the model sees them.
    is_plain = fitted.layout.is_numeric and not (names and fitted.scale in ON_SPHERE)
    names = names or fitted.layout.names
    if len(names) == 1 and is_plain:
        heights = labels + np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(labels))
        prototypes = np.column_stack([fitted.among_rows, np.arange(fitted.clusters)])
        places = np.column_stack([values, heights])
        return View(places, labels, prototypes, ([names[0]], ["cluster"]), positions=sample)
    if len(names) == 2 and is_plain:
        # A row with a gap has no place on these axes.
        drawn = ~np.isnan(values).any(axis=1)
        axes = [names[0]], [names[1]]
        return View(values[drawn], labels[drawn], fitted.among_rows, axes, positions=sample[drawn])
    scaled = fitted.core.scaled(values.ravel()).reshape(values.shape)
    # A gap stands at the mean. At its prototype's value it would make the clusters look apart.
    is_present = ~np.isnan(scaled)
    mean = np.nansum(scaled, axis=0) / np.maximum(is_present.sum(axis=0), 1)
    centred = np.where(is_present, scaled - mean, 0)
    plane, shares = _principal_plane(centred)
    layout, distinct = fitted.layout, np.unique(sample, return_index=True)[1]
    is_level = np.array([column.kind == "category" for column in layout.columns])[layout.column_of]
    is_scarce = is_level & ((values[distinct] == 1).sum(axis=0) < members.least_rows)
    named = np.where(is_scarce, 0, plane)
    first, second = (
        [
            f"Principal component {i + 1} ({shares[i]:.0%} of variance)",
            *_drivers(fitted, names, named[i]),
        ]
        for i in range(2)
    )
    prototypes = fitted.prototypes.points / fitted.space.unit - mean
    if (
        fitted.training.presence is not None
        and fitted.training.positions is None
        and fitted.prototypes.components is None
    ):
        prototypes *= fitted.training.presence
    return View(centred @ plane.T, labels, prototypes @ plane.T, (first, second), positions=sample)


def sample_members(
    members: Members, points: int = _POINTS
) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """The positions and labels of rows from every cluster, chosen by their values and weights."""
    order = members.shuffled
    labels, weights = members.labels[order], members.weights.astype(np.float64)
    chosen = []
    for cluster, share in enumerate(members.shares()):
        count = max(_LEAST_PER_CLUSTER, round(points * share))
        chosen.append(evenly_by_weight(order[labels == cluster], weights, count))
    sample = np.concatenate(chosen)
    return sample, members.labels[sample]


def _drivers(fitted: Fitted, names: list[str], direction: NDArray[np.float64]) -> list[str]:
    """The features that rise along a direction, and those that fall, if they weigh much in it."""
    layout, sizes = fitted.layout, np.abs(direction)

    def name(feature: int) -> str:
        level, dtype = level_of(layout, feature), layout.type_of(layout.column_of[feature])
        text = names[feature] if level is None else f"{names[feature]} {quoted(level, dtype)}"
        is_cut = len(text) > _NAME_LETTERS
        return text[: _NAME_LETTERS - 1].rsplit(" ", 1)[0] + "…" if is_cut else text

    lines = []
    for word, signed in [("higher", direction), ("lower", -direction)]:
        strongest = np.argsort(-signed, kind="stable")[:_DRIVERS]
        if named := [name(j) for j in strongest if signed[j] > _LEAST_LOADING * sizes.max()]:
            while len(", ".join(named)) > _LINE_LETTERS:
                named.pop()
            lines.append(f"{word}: {', '.join(named)}")
    return lines


def _principal_plane(
    centred: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The first two principal directions, and their shares of the variance."""
    _, strengths, directions = np.linalg.svd(centred, full_matrices=False)
    # A single row has only one direction.
    plane = np.zeros((2, centred.shape[1]))
    plane[: len(directions)] = directions[:2]
    # A direction's sign is arbitrary. This one makes larger values lie up and to the right.
    plane *= np.where(plane.sum(axis=1, keepdims=True) < 0, -1, 1)
    shares = np.zeros(2)
    if strengths[0] > 0:
        variances = (strengths / strengths[0]) ** 2
        shares[: len(variances)] = variances[:2] / variances.sum()
    return plane, shares
