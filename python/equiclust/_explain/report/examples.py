"""Choosing the rows that a report shows."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from equiclust._data.names import unnamed
from equiclust._explain.members import Members
from equiclust._explain.variables import Variable
from equiclust._model.details import Nearest


def typical_rows(members: Members, features: Iterable[Variable], count: int) -> list[list[int]]:
    """For each cluster, distinct rows that are near its prototype in the features that they have.

    `exemplars` prefers complete rows, which are not typical where most rows have gaps.
    """
    known = np.sum([unnamed(one.series).is_not_null().to_numpy() for one in features], axis=0)
    distances = Nearest.measure(members.fitted.model, members.rows.parts, members.job).distance
    scores, hashes = distances**2 / np.maximum(known, 1), members.hashes
    examples = []
    for cluster in range(members.fitted.clusters):
        rows = np.flatnonzero((members.labels == cluster) & (members.weights > 0))
        rows = rows[known[rows] >= np.median(known[rows])] if len(rows) else rows
        chosen: list[int] = []
        while len(rows) and len(chosen) < count:
            nearest = rows[scores[rows] == scores[rows].min()]
            chosen.append(int(nearest[hashes[nearest].argmin()]))
            rows = rows[hashes[rows] != hashes[chosen[-1]]]
        examples.append(chosen)
    return examples
