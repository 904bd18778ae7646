"""The one row that stands for a frame or a group."""

from __future__ import annotations

import numpy as np
import polars as pl

from equiclust._engine.groups import GroupFits, Groups
from equiclust._expressions.group_fit import GroupFit
from equiclust._model.tables import float_series
from equiclust._options.methods import K_MAXOIDS, K_MEDOIDS, Method
from equiclust._options.settings import Settings
from equiclust.typing import Features


def arg_maxoid(features: Features) -> pl.Expr:
    """Find the row farthest from the mean.

    Parameters
    ----------
    features
        A name, a selector, an expression or a list of those. An Array, List or Struct column counts
        as its values.

    Returns
    -------
    polars.Expr
        The row's position in its frame or group, or null if there is no complete row.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"name": ["A", "B", "C"], "homers": [0, 2, 30]})
    >>> players.select(pl.col("name").get(ec.arg_maxoid("homers"))).item()
    'C'
    """
    return _position(features, K_MAXOIDS, n_init=1, trim=0.0).alias("arg_maxoid")


def arg_medoid(features: Features) -> pl.Expr:
    """Find the row nearest to the mean.

    Parameters
    ----------
    features
        A name, a selector, an expression or a list of those. An Array, List or Struct column counts
        as its values.

    Returns
    -------
    polars.Expr
        The row's position in its frame or group, or null if there is no complete row.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"name": ["A", "B", "C"], "homers": [0, 2, 30]})
    >>> players.select(pl.col("name").get(ec.arg_medoid("homers"))).item()
    'B'
    """
    return _position(features, K_MEDOIDS, n_init=1).alias("arg_medoid")


def _position(features: Features, method: Method, **own: object) -> pl.Expr:
    """The prototype of a single cluster of the unscaled rows."""
    settings = Settings(
        method,
        own,
        n_clusters=1,
        init=None,
        scale=None,
        feature_weights=None,
        missing="skip",
        max_iter=None,
        random_state=0,
        n_threads=None,
        progress="auto",
    )
    fit, dtype = GroupFit(features, settings, {}), pl.get_index_type()

    def positions(_: Groups, fits: GroupFits) -> pl.Series:
        found = fits.model.field("positions")
        return float_series(np.where(found.lengths > 0, found.sums(), np.nan)).cast(dtype)

    return fit.lists.map_batches(
        lambda lists: fit.apply(lists, positions), dtype, is_elementwise=True
    )
