"""The features that set each cluster apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import MOST_RESULTS, integer
from equiclust._data.layout import Layout
from equiclust._data.memory import require_room
from equiclust._explain.amounts import format_value, level_of
from equiclust._model.state import Fitted
from equiclust._model.tables import cluster_column


class Traits(NamedTuple):
    """A row per cluster, and a column per rank."""

    features: NDArray[np.intp]
    values: NDArray[np.float64]
    z_scores: NDArray[np.float64]

    @classmethod
    def of(cls, fitted: Fitted, top: int, clusters: int) -> Traits:
        """Of the first `clusters` clusters."""
        values = fitted.where_present(fitted.among_rows[:clusters])
        differences = np.nan_to_num(values - fitted.overall_mean, posinf=np.inf, neginf=-np.inf)
        # A feature that never varies gets a z-score of 0.
        z_scores = differences / np.where(
            fitted.overall_deviation > 0, fitted.overall_deviation, np.inf
        )
        sizes = np.abs(z_scores)
        _keep_one_level(fitted.layout, differences, sizes)
        features = _largest(sizes, min(top, len(fitted.layout.given_names)))
        chosen = (np.take_along_axis(matrix, features, axis=1) for matrix in (values, z_scores))
        return cls(features, *chosen)


def _keep_one_level(
    layout: Layout, differences: NDArray[np.float64], sizes: NDArray[np.float64]
) -> None:
    """Ranks each category only by the level whose share is highest above its overall share."""
    clusters = np.arange(len(sizes))
    for column, span in (
        zip(layout.columns, layout.spans, strict=True) if layout.has_categories else ()
    ):
        if column.category:
            named = differences[:, span][:, : max(1, len(column.category.levels))]
            best = span.start + named.argmax(axis=1)
            kept = sizes[clusters, best]
            sizes[:, span] = -1
            sizes[clusters, best] = kept


def _largest(sizes: NDArray[np.float64], top: int) -> NDArray[np.intp]:
    """The columns of each row's `top` largest values, with ties in order. Only those are sorted."""
    least = np.partition(sizes, -top, axis=1)[:, [-top]]
    rows, columns = np.nonzero(sizes >= least)
    ranked = columns[np.lexsort((-sizes[rows, columns], rows))]
    starts = np.searchsorted(rows, np.arange(len(sizes)))
    places: NDArray[np.intp] = starts[:, None] + np.arange(top)
    return ranked[places]


def profile_table(fitted: Fitted, top: int) -> pl.DataFrame:
    traits = Traits.of(fitted, integer("top", top, 1, MOST_RESULTS), fitted.clusters)
    cluster, rank = np.indices(traits.features.shape).reshape(2, -1)
    feature = traits.features.ravel()
    # Polars makes the clusters, the ranks and the names. It borrows the other columns.
    require_room(values=4 * len(feature), columns=fitted.layout.width)
    table = pl.DataFrame(
        {
            "cluster": cluster_column(fitted).gather(cluster),
            "cluster_share": fitted.shares[cluster],
            "rank": pl.Series(rank + 1, dtype=pl.UInt32),
            "feature": pl.Series(fitted.layout.names).gather(feature),
            "prototype": pl.Series(traits.values.ravel(), nan_to_null=True),
            "cluster_mean": pl.Series(
                fitted.where_present(fitted.means)[cluster, feature], nan_to_null=True
            ),
            "overall_mean": fitted.overall_mean[feature],
            "z_score": traits.z_scores.ravel(),
        }
    )
    return table if fitted.layout.is_numeric else _in_words(table, fitted, feature.tolist())


def _in_words(table: pl.DataFrame, fitted: Fitted, features: list[int]) -> pl.DataFrame:
    """Adds levels and values as text. A time's seconds would mean nothing, so they go."""
    layout = fitted.layout

    def texts(name: str, *, of_row: bool) -> pl.Series:
        values = zip(features, table[name].fill_null(np.nan), strict=True)
        return pl.Series(
            [format_value(layout, *pair, of_row=of_row) for pair in values], dtype=pl.String
        )

    kinds = [layout.columns[layout.column_of[feature]].kind for feature in features]
    has_numbers = pl.Series([kind in ("number", "category") for kind in kinds])
    return table.with_columns(
        pl.when(has_numbers).then(pl.col("prototype", "cluster_mean", "overall_mean")),
        level=pl.Series([level_of(layout, feature) for feature in features], dtype=pl.String),
        value=texts("prototype", of_row=fitted.positions is not None),
        overall=texts("overall_mean", of_row=False),
    )
