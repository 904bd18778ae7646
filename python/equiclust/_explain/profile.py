"""The table of the features that set each cluster apart."""

from __future__ import annotations

from typing import get_args

import numpy as np
import polars as pl

from equiclust._checks import MOST_RESULTS, choice, integer
from equiclust._explain.amounts import level_of
from equiclust._explain.traits import Traits
from equiclust._model.fitted import Fitted
from equiclust._model.tables import cluster_column
from equiclust.typing import Subject


def all_traits(fitted: Fitted, top: int, subject: Subject) -> Traits:
    subject = choice("of", subject, get_args(Subject))
    return Traits.of(fitted, subject, integer("top", top, 1, MOST_RESULTS), fitted.clusters)


def profile_table(traits: Traits) -> pl.DataFrame:
    fitted = traits.fitted
    cluster, rank = np.indices(traits.features.shape).reshape(2, -1)
    feature = traits.features.ravel()
    prototypes, means = (
        fitted.where_present(values)[cluster, feature]
        for values in (fitted.among_rows, fitted.training.means)
    )
    table = pl.DataFrame(
        {
            "cluster": cluster_column(fitted).gather(cluster),
            "cluster_share": fitted.training.shares[cluster],
            "rank": pl.Series(rank + 1, dtype=pl.UInt32),
            "feature": pl.Series(fitted.layout.names).gather(feature),
            "prototype": pl.Series(prototypes, nan_to_null=True),
            "cluster_mean": pl.Series(means, nan_to_null=True),
            "overall_mean": fitted.training.overall_mean[feature],
            "z_score": traits.z_scores.ravel(),
        }
    )
    if fitted.training.presence is not None:
        table = table.with_columns(known_share=fitted.training.presence[cluster, feature])
    is_plain = fitted.layout.is_numeric and not traits.are_shares
    return table if is_plain else _in_words(table, traits)


def _in_words(table: pl.DataFrame, traits: Traits) -> pl.DataFrame:
    """Adds levels and values as text. A time's seconds would mean nothing, so they go."""
    layout, features = traits.fitted.layout, traits.features.ravel().tolist()
    values, overall = zip(
        *(traits.texts(*at) for at in np.ndindex(traits.features.shape)), strict=True
    )
    kinds = [layout.columns[layout.column_of[feature]].kind for feature in features]
    has_numbers = pl.Series([kind in ("number", "category", "ordinal") for kind in kinds])
    return table.with_columns(
        pl.when(has_numbers).then(pl.col("prototype", "cluster_mean", "overall_mean")),
        level=pl.Series([level_of(layout, feature) for feature in features], dtype=pl.String),
        value=pl.Series(values, dtype=pl.String),
        overall=pl.Series(overall, dtype=pl.String),
    )
