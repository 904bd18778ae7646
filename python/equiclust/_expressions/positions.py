"""The one row that stands for a frame or a group."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from equiclust._expressions.arguments import packed_features
from equiclust._expressions.group_fit import GroupFit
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
    fit = GroupFit(features, settings)
    dtype = pl.get_index_type()

    def position(inputs: Sequence[pl.Series]) -> pl.Series:
        group = fit(inputs)
        return pl.Series([None] if group is None else group.fit.positions, dtype=dtype)

    inputs = [packed_features(features)]
    return pl.map_batches(inputs, position, return_dtype=dtype, returns_scalar=True)
