"""What changed between two tables, under one model."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from equiclust._data.categories import is_category_type
from equiclust._explain.amounts import format_share
from equiclust._explain.display import SHOWN_CLUSTERS, aligned
from equiclust._explain.drift import drift_table
from equiclust._explain.members import Members
from equiclust._model.tables import cluster_column

_SHOWN_FEATURES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What a model's `compare` found.

    Examples
    --------
    >>> import equiclust as ec
    >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9]])
    >>> model.compare([[0], [1], [2], [9]], [[0], [9]]).sizes["share_after"].to_list()
    [0.5, 0.5]
    """

    __module__ = "equiclust"

    sizes: pl.DataFrame
    """Each cluster's rows and share, before and after."""
    drift: pl.DataFrame
    """Each feature's `shift`, measured as `describe` measures `difference`, and the typical `ratio`
    of its values. First come those with a `note`: that the feature seems rescaled, has new levels,
    or is a date that has moved on.
    """
    moves: pl.DataFrame | None
    """With an id, the `rows` for each cluster `before` and `after`. Null stands for no label."""

    def __repr__(self) -> str:
        sizes = [
            (str(cluster), format_share(before), format_share(after))
            for cluster, before, after in self.sizes[
                "cluster", "share_before", "share_after"
            ].rows()
        ]
        drift = [
            (name, f"{shift:.2f}", before or "", after or "")
            for name, shift, before, after in self.drift[:_SHOWN_FEATURES, :4].rows()
        ]
        lines = aligned([("cluster", "before", "after"), *sizes[:SHOWN_CLUSTERS]])
        if len(sizes) > SHOWN_CLUSTERS:
            lines.append(f"… and {len(sizes) - SHOWN_CLUSTERS} more clusters")
        if self.moves is not None:
            lines.append(_movement(self.moves))
        lines += ["", *aligned([("feature", "shift", "before", "after"), *drift])]
        notes = self.drift["feature", "note"].drop_nulls()[:_SHOWN_FEATURES]
        return "\n".join(lines + [f"{name}: {note}" for name, note in notes.rows()])


def comparison(before: Members, after: Members, id: str | None) -> Comparison:
    sizes = pl.DataFrame(
        {
            "cluster": cluster_column(before.fitted),
            "rows_before": before.sizes,
            "rows_after": after.sizes,
            "share_before": before.shares(),
            "share_after": after.shares(),
        }
    ).with_columns(change=pl.col("share_after") - pl.col("share_before"))
    moves = None if id is None else _moves(before, after, id)
    return Comparison(sizes, drift_table(before, after), moves)


def _moves(before: Members, after: Members, id: str) -> pl.DataFrame:
    sides = [_labelled_ids(before, "before", id), _labelled_ids(after, "after", id)]
    types = [side.schema["id"] for side in sides]
    if types[0] != types[1]:
        if not all(dtype.is_numeric() for dtype in types):
            raise TypeError(f"id {id!r} is {types[0]} before and {types[1]} after; cast one")
        common = pl.concat([side.select("id").clear() for side in sides], how="vertical_relaxed")
        sides = [side.cast({"id": common.schema["id"]}) for side in sides]
    joined = sides[0].join(sides[1], on="id", how="full")
    counts = joined.group_by("before", "after").agg(rows=pl.len().cast(pl.Int64))
    counts = counts.sort("before", "after", nulls_last=True)
    clusters = cluster_column(before.fitted)
    return counts.with_columns(
        clusters.gather(counts[side]).alias(side) for side in ("before", "after")
    )


def _labelled_ids(members: Members, side: str, id: str) -> pl.DataFrame:
    if (ids := members.rows.ids) is None:
        raise ValueError(f"{side} has no column {id!r} to match its rows by")
    ids = ids.alias("id")
    if is_category_type(ids.dtype):
        ids = ids.cast(pl.String)
    if ids.has_nulls() or ids.n_unique() < len(ids):
        example = "null" if ids.has_nulls() else f"{ids.filter(ids.is_duplicated())[0]!r} twice"
        raise ValueError(f"in {side}, id {id!r} has {example}; each row needs its own")
    return pl.DataFrame({"id": ids, side: members.labels}).filter(members.takes_part)


def _movement(moves: pl.DataFrame) -> str:
    before, after = pl.col("before"), pl.col("after")
    kinds = (before == after, before != after, before.is_null(), after.is_null())
    stayed, moved, came, left = (moves.filter(kind)["rows"].sum() for kind in kinds)
    return (
        f"{stayed:,} rows stayed, {moved:,} moved, {came:,} came and {left:,} left "
        "or lost their label"
    )
