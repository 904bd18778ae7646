"""Who is in each cluster, by every column of a table."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import polars as pl

from equiclust._explain.amounts import format_level, format_percent
from equiclust._explain.contrasts import LevelContrast, NumberContrast, contrast_of
from equiclust._explain.distributions import QUARTILES
from equiclust._explain.members import Members
from equiclust._explain.variables import Variable, features_of, on_sphere, other_columns
from equiclust._model.tables import cluster_column
from equiclust._options.scaling import ON_SPHERE

_SHOWN_LEVELS = 10

_SCHEMA = {
    "cluster": pl.UInt32,
    "column": pl.String,
    "z_score": pl.Float64,
    "difference": pl.Float64,
    "value": pl.String,
    "overall": pl.String,
    "level": pl.String,
    **dict.fromkeys(["share", "overall_share", "lift", "mean", *QUARTILES], pl.Float64),
    **dict.fromkeys([f"overall_{name}" for name in ("mean", *QUARTILES, "null_share")], pl.Float64),
    "null_share": pl.Float64,
    "is_feature": pl.Boolean,
}


def description(members: Members, roles: Collection[str | None]) -> pl.DataFrame:
    """The columns with these `roles` are left out, unless they are features."""
    found = members.each(lambda pair: list(_lines(members, *pair)), _variables(members, roles))
    lines = [line for own in found for line in own]
    table = pl.DataFrame(lines, _SCHEMA | {"strength": pl.Float64}).fill_nan(None)
    table = table.sort("cluster", "strength", descending=[False, True], maintain_order=True)
    return table.drop("strength").with_columns(
        cluster=cluster_column(members.fitted).gather(table["cluster"])
    )


def _lines(
    members: Members, variable: Variable, scores: Variable | None
) -> Iterator[dict[str, Any]]:
    if (contrast := contrast_of(members, variable, scores)) is None:
        return
    strengths = contrast.strengths
    for cluster in np.flatnonzero(members.sizes).tolist():
        shared = {
            "cluster": cluster,
            "column": variable.name,
            "is_feature": variable.is_feature,
            "strength": strengths[cluster],
            "z_score": contrast.z_scores[cluster],
            "null_share": contrast.null_shares[cluster],
            "overall_null_share": contrast.null_shares[-1],
        }
        if isinstance(contrast, LevelContrast):
            yield from (shared | line for line in _levels(contrast, cluster))
        else:
            yield shared | _numbers(contrast, cluster)


def _variables(
    members: Members, roles: Collection[str | None]
) -> Iterator[tuple[Variable, Variable | None]]:
    """Each with the values that the model saw, if those are not its own along a curve."""
    rows, scale = members.rows, members.fitted.scale
    if scale not in ON_SPHERE:
        yield from ((one, None) for one in features_of(rows))
    else:
        divided, sizes = on_sphere(rows, scale)
        for one in features_of(rows):
            yield (divided(one), None) if scale == "share" else (one, divided(one))
        yield from [(sizes, None)] * (scale == "share")
    yield from ((one, None) for one in other_columns(rows, roles))


def _numbers(contrast: NumberContrast, cluster: int) -> dict[str, Any]:
    own, overall, means = contrast.groups[cluster], contrast.overall, contrast.means
    line: dict[str, Any] = {
        "difference": own.distance(overall),
        "value": contrast.texts[cluster],
        "overall": contrast.texts[-1],
    }
    # A time's seconds would mean nothing.
    for prefix, numbers in (
        () if contrast.variable.series.dtype.is_temporal() else (("", own), ("overall_", overall))
    ):
        line |= zip(
            (prefix + name for name in QUARTILES),
            numbers.quantiles(list(QUARTILES.values())),
            strict=True,
        )
        line[f"{prefix}mean"] = numbers.mean()
    if contrast.style == "two" and line["value"]:
        line |= _shares(contrast.higher, means[cluster], means[-1]) | {
            "level": contrast.higher or "1"
        }
    return line


def _levels(contrast: LevelContrast, cluster: int) -> Iterator[dict[str, Any]]:
    """The level that ranks the column, and then the commonest."""
    shared = {"difference": np.abs(contrast.all_shares[cluster] - contrast.all_shares[-1]).max()}
    shares, leading = contrast.shares[cluster], contrast.leading[cluster]
    if not shares.any():
        yield shared
        return
    order = np.argsort(-shares, kind="stable")
    others = order[(order != leading) & (shares[order] > 0)]
    for place in [leading, *others[: 0 if contrast.is_flag else _SHOWN_LEVELS - 1]]:
        yield (
            shared
            | _shares(contrast.name_of(place), shares[place], contrast.shares[-1, place])
            | {"level": contrast.levels[place], "z_score": contrast.level_z_scores[cluster, place]}
        )


def _shares(name: str | None, own: float, overall: float) -> dict[str, Any]:
    return {
        "share": own,
        "overall_share": overall,
        "lift": own / overall if overall else None,
        "value": format_level(name, own),
        "overall": format_percent(overall),
    }
