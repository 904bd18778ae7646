"""Who is in each cluster, by every column of a table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.names import unnamed
from equiclust._explain.amounts import format_rounded, format_share
from equiclust._explain.distributions import Numbers, level_totals
from equiclust._explain.members import Members, totals_by
from equiclust._explain.variables import Variable, features_of, other_columns
from equiclust._model.tables import cluster_column

_QUARTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}
_SHOWN_LEVELS = 10
# Text with more levels than this, and under two rows for each, is an id or free text.
_FEW_LEVELS = 32
# The most cells in a table of clusters × levels.
_MOST_CELLS = 50_000_000
# A row with more than this share of the weight would be a quartile.
_HEAVIEST = 0.25

_SCHEMA = {
    "cluster": pl.UInt32,
    "column": pl.String,
    "difference": pl.Float64,
    "value": pl.String,
    "overall": pl.String,
    "level": pl.String,
    **dict.fromkeys(["share", "overall_share", "lift", *_QUARTILES], pl.Float64),
    **dict.fromkeys([f"overall_{name}" for name in (*_QUARTILES, "null_share")], pl.Float64),
    "null_share": pl.Float64,
    "is_feature": pl.Boolean,
}


def description(members: Members, id: str | None) -> pl.DataFrame:
    rows = members.rows
    variables = list(features_of(rows))
    if rows.frame is not None:
        variables += other_columns(rows.frame, rows.own_layout or rows.layout, id)
    lines = [
        line | {"column": variable.name, "is_feature": variable.is_feature}
        for variable in (variables if members.takes_part.any() else [])
        for line in (_levels if variable.has_levels else _quartiles)(members, variable)
    ]
    table = pl.DataFrame(lines, _SCHEMA).fill_nan(None)
    table = table.sort("cluster", "difference", descending=[False, True], maintain_order=True)
    return table.with_columns(cluster=cluster_column(members.fitted).gather(table["cluster"]))


def quartiles_text(
    numbers: Numbers, spread: float, dtype: pl.DataType, least_rows: int = 1, widest: float = 0
) -> str | None:
    """The median, and the range of the middle half, in the digits that `least_rows` rows share.

    There is none if a quartile is farther than `widest` from that many rows.
    """
    if numbers.rows[-1] < least_rows:
        return None
    shares = list(_QUARTILES.values())
    widths = numbers.widths(shares, least_rows)
    if widths.max() > widest:
        return None
    if dtype in (pl.Date, pl.Datetime):
        # A year beside a month would be hard to read.
        widths[:] = widths.max()
    low, median, high = (
        format_rounded(quartile, width, spread, dtype)
        for quartile, width in zip(numbers.quantiles(shares), widths, strict=True)
    )
    return median if low == high else f"{median} ({low} to {high})"


def _may_show(members: Members, is_known: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether enough of each cluster's rows have a value, with none that outweighs the others."""
    clusters = members.fitted.clusters
    if members.least_rows == 1:
        return np.ones(clusters, np.bool_)
    chosen = members.takes_part & is_known
    labels, weights = members.labels[chosen], members.weights[chosen]
    heaviest = np.zeros(clusters, np.int64)
    np.maximum.at(heaviest, labels, weights)
    totals = totals_by(labels, weights, clusters)
    is_even = heaviest <= _HEAVIEST * totals
    has_rows = np.bincount(labels, minlength=clusters) >= members.least_rows
    # A cluster's value stands beside that of all rows.
    shown: NDArray[np.bool_] = has_rows & is_even & (heaviest.max() <= _HEAVIEST * totals.sum())
    return shown


def _quartiles(members: Members, variable: Variable) -> Iterator[dict[str, Any]]:
    chosen, dtype = members.takes_part, variable.series.dtype
    values = variable.numbers()
    is_shown = _may_show(members, ~np.isnan(values))
    *clusters, overall = Numbers.by_group(
        values[chosen], members.labels[chosen], members.weights[chosen], members.fitted.clusters
    )

    def facts(numbers: Numbers) -> dict[str, float]:
        # A time's seconds would mean nothing.
        shown = {} if dtype.is_temporal() else _QUARTILES
        quartiles = numbers.quantiles(list(shown.values()))
        return dict(zip(shown, quartiles, strict=True), null_share=numbers.null_share)

    def text(numbers: Numbers) -> str | None:
        # A few far rows can be a quartile, and their first digit would still give them away.
        least = members.least_rows
        return quartiles_text(numbers, overall.spread, dtype, least, overall.inner_range(least))

    shared: dict[str, Any] = {f"overall_{name}": value for name, value in facts(overall).items()}
    shared["overall"] = text(overall)
    for cluster, own in enumerate(clusters):
        if own.total > 0:
            yield (
                shared
                | facts(own)
                | {
                    "cluster": cluster,
                    "difference": own.distance(overall),
                    "value": text(own) if is_shown[cluster] and shared["overall"] else None,
                }
            )


def _levels(members: Members, variable: Variable) -> Iterator[dict[str, Any]]:
    chosen, clusters = members.takes_part, members.fitted.clusters
    distinct = unnamed(variable.series).n_unique()
    is_free_text = distinct > max(_FEW_LEVELS, variable.series.count() / 2)
    if (is_free_text and not variable.is_feature) or distinct * clusters > _MOST_CELLS:
        return
    places, levels = variable.levels()
    totals, counts = (
        level_totals(places[chosen], len(levels), members.labels[chosen], weights, clusters)
        for weights in (members.weights[chosen], None)
    )
    is_named = (counts[:, :-1] >= members.least_rows) & _may_show(members, places >= 0)[:, None]
    overall = totals.sum(axis=0) / totals.sum()
    # A level's share is of the rows that have one.
    known_overall = totals[:, :-1].sum(axis=0) / max(totals[:, :-1].sum(), 1)
    for cluster in np.flatnonzero(totals.any(axis=1)):
        own = totals[cluster] / totals[cluster].sum()
        shared = {
            "cluster": int(cluster),
            "difference": np.abs(own - overall).max(),
            "null_share": own[-1],
            "overall_null_share": overall[-1],
        }
        known = totals[cluster, :-1] / max(totals[cluster, :-1].sum(), 1)
        order = np.argsort(-known, kind="stable")
        commonest = order[is_named[cluster, order]][:_SHOWN_LEVELS]
        if len(commonest) == 0:
            yield shared
        for place in commonest:
            yield shared | {
                "level": levels[place],
                "share": known[place],
                "overall_share": known_overall[place],
                "lift": known[place] / known_overall[place],
                "value": f"{levels[place]}: {format_share(known[place])}",
                "overall": format_share(known_overall[place]),
            }
