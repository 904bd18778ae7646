"""Choosing the rows that a report shows."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import polars as pl

from equiclust._data.names import unnamed
from equiclust._explain.exemplars import mean_points
from equiclust._explain.members import Members
from equiclust._explain.variables import Variable


def typical_rows(members: Members, features: Iterable[Variable], count: int) -> list[list[int]]:
    """For each cluster, distinct rows that are near its members' mean.

    The core prefers complete rows, which are not typical where most rows have gaps. So it is not
    offered those with more values than their cluster's middle row.
    """
    known = np.sum([unnamed(one.series).is_not_null().to_numpy() for one in features], axis=0)
    rows = np.flatnonzero(members.takes_part)
    table = pl.DataFrame(
        {"cluster": members.labels[rows], "known": known[rows], "hash": members.hashes[rows]}
    )
    usual = pl.col("known").quantile(0.5, "higher").over("cluster")
    is_offered = (pl.col("known") <= usual) & pl.col("hash").is_first_distinct()
    eligible = np.zeros(len(known), np.uint8)
    eligible[rows] = table.select(is_offered).to_series().to_numpy()
    ends = np.cumsum([part.rows for part in members.rows.parts[:-1]], dtype=int)
    pieces = zip(members.rows.parts, np.split(eligible, ends), strict=True)
    parts = [part._replace(eligible=own) for part, own in pieces]
    means = mean_points(members.fitted).ravel()
    counts, positions = members.fitted.core.exemplars(parts, count, means, 0.0, members.job)
    return [own.tolist() for own in np.split(positions, np.cumsum(counts)[:-1])]
