"""The expression of each method. Its options are those of its estimator."""

from __future__ import annotations

from typing import Literal

import polars as pl

from equiclust._expressions.outputs import clustering
from equiclust._options.methods import ARCHETYPES, FUZZY_CMEANS, K_MAXOIDS, K_MEDOIDS, NASH_KMEANS
from equiclust._options.settings import Settings
from equiclust.typing import (
    Algorithm,
    Features,
    FeatureWeights,
    Fuzziness,
    Init,
    Missing,
    Output,
    Progress,
    RandomState,
    Scale,
)


def k_maxoids(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    id: str | pl.Expr | None = None,
    weights: str | pl.Expr | None = None,
    eligible: str | pl.Expr | None = None,
    keep: str | pl.Expr | None = None,
    n_init: int = 10,
    trim: float = 0.0,
    init: Init = None,
    scale: Scale = None,
    feature_weights: FeatureWeights = None,
    missing: Missing = "partial",
    max_iter: int | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> pl.Expr:
    """Cluster rows around extreme rows.

    Parameters
    ----------
    features
        A name, a selector, an expression or a list of those. An Array, List or Struct column counts
        as its values.
    n_clusters
        The number of clusters. A frame or group with fewer distinct rows gets fewer.
    output
        `"label"`, `"details"` or `"prototypes"`.
    id
        A column that names the rows. It is no feature, and prototypes that are rows carry it.
    weights
        A column or an expression with each row's weight.
    eligible
        A Boolean column or expression that marks the rows that may be prototypes.
    keep
        A Boolean column or expression that marks the rows that must be prototypes.
    n_init, trim, init, scale
        As in `KMaxoids`.
    feature_weights, missing, max_iter, random_state, n_threads, progress
        As in `KMaxoids`.

    Returns
    -------
    polars.Expr
        For `"label"`, each row's cluster. For `"details"`, a struct per row with `cluster`,
        `distance`, `runner_up`, `margin` and `is_prototype`.
        For `"prototypes"`, one list per group, of structs with the columns of `prototypes_`.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"season": [1, 1, 1, 2, 2, 2], "homers": [0, 2, 30, 5, 40, 44]})
    >>> players.select(ec.k_maxoids("homers", 2).over("season"))["cluster"].to_list()
    [0, 0, 1, 1, 0, 0]
    """
    return clustering(
        features,
        Settings.of(K_MAXOIDS, locals()),
        output,
        weights=weights,
        eligible=eligible,
        keep=keep,
        id=id,
    )


def k_medoids(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    id: str | pl.Expr | None = None,
    weights: str | pl.Expr | None = None,
    keep: str | pl.Expr | None = None,
    n_init: int = 10,
    init: Init = None,
    scale: Scale = None,
    feature_weights: FeatureWeights = None,
    missing: Missing = "partial",
    max_iter: int | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> pl.Expr:
    """Cluster rows around central rows.

    Parameters
    ----------
    features
        A name, a selector, an expression or a list of those. An Array, List or Struct column counts
        as its values.
    n_clusters
        The number of clusters. A frame or group with fewer distinct rows gets fewer.
    output
        `"label"`, `"details"` or `"prototypes"`.
    id
        A column that names the rows. It is no feature, and prototypes that are rows carry it.
    weights
        A column or an expression with each row's weight.
    keep
        A Boolean column or expression that marks the rows that must be prototypes.
    n_init, init, scale
        As in `KMedoids`.
    feature_weights, missing, max_iter, random_state, n_threads, progress
        As in `KMedoids`.

    Returns
    -------
    polars.Expr
        For `"label"`, each row's cluster. For `"details"`, a struct per row with `cluster`,
        `distance`, `runner_up`, `margin` and `is_prototype`.
        For `"prototypes"`, one list per group, of structs with the columns of `prototypes_`.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 2, 7, 30, 42, 50]})
    >>> found = players.select(ec.k_medoids("homers", 2, output="prototypes")).item()
    >>> found.struct.field("homers").to_list()
    [2, 42]
    """
    return clustering(
        features, Settings.of(K_MEDOIDS, locals()), output, weights=weights, keep=keep, id=id
    )


def nash_kmeans(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    id: str | pl.Expr | None = None,
    weights: str | pl.Expr | None = None,
    algorithm: Algorithm = "auto",
    effort: float = 1.0,
    tol: float = 0.0,
    min_share: float | None = None,
    max_share: float | None = None,
    fuzziness: Fuzziness = "auto",
    n_init: int | Literal["auto"] = 1,
    verbose: int = 0,
    copy_x: bool = True,
    init: Init = None,
    scale: Scale = None,
    feature_weights: FeatureWeights = None,
    missing: Missing = "partial",
    max_iter: int | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> pl.Expr:
    """Cluster rows around means, until no row gains by moving.

    Parameters
    ----------
    features
        A name, a selector, an expression or a list of those. An Array, List or Struct column counts
        as its values.
    n_clusters
        The number of clusters. A frame or group with fewer distinct rows gets fewer.
    output
        `"label"`, `"details"` or `"prototypes"`.
    id
        A column that names the rows. It is no feature, and prototypes that are rows carry it.
    weights
        A column or an expression with each row's weight.
    algorithm, effort, tol, min_share, max_share, fuzziness, n_init, verbose, copy_x
        As in `NashKMeans`.
    init, scale
        As in `NashKMeans`.
    feature_weights, missing, max_iter, random_state, n_threads, progress
        As in `NashKMeans`.

    Returns
    -------
    polars.Expr
        For `"label"`, each row's cluster. For `"details"`, a struct per row with `cluster`,
        `distance`, `runner_up` and `margin`.
        For `"prototypes"`, one list per group, of structs with the columns of `prototypes_`.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 2, 7, 42, 50], "steals": [40, 35, 38, 3, 1]})
    >>> players.select(ec.nash_kmeans(["homers", "steals"], 2))["cluster"].to_list()
    [0, 0, 0, 1, 1]
    """
    return clustering(features, Settings.of(NASH_KMEANS, locals()), output, weights=weights, id=id)


def fuzzy_cmeans(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    id: str | pl.Expr | None = None,
    weights: str | pl.Expr | None = None,
    fuzziness: Fuzziness = "auto",
    tol: float = 1e-7,
    n_init: int = 4,
    init: Init = None,
    scale: Scale = None,
    feature_weights: FeatureWeights = None,
    missing: Missing = "partial",
    max_iter: int | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> pl.Expr:
    """Cluster rows by degrees of membership.

    Parameters
    ----------
    features
        A name, a selector, an expression or a list of those. An Array, List or Struct column counts
        as its values.
    n_clusters
        The number of clusters. A frame or group with fewer distinct rows gets fewer.
    output
        `"label"`, `"details"` or `"prototypes"`.
    id
        A column that names the rows. It is no feature, and prototypes that are rows carry it.
    weights
        A column or an expression with each row's weight.
    fuzziness, tol, n_init, init, scale
        As in `FuzzyCMeans`.
    feature_weights, missing, max_iter, random_state, n_threads, progress
        As in `FuzzyCMeans`.

    Returns
    -------
    polars.Expr
        For `"label"`, each row's cluster. For `"details"`, a struct per row with `cluster`,
        `distance`, `runner_up`, `margin` and the list of `memberships`.
        For `"prototypes"`, one list per group, of structs with the columns of `prototypes_`.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 1, 2, 4, 9, 11]})
    >>> details = players.select(ec.fuzzy_cmeans("homers", 2, fuzziness=2, output="details"))
    >>> details.unnest("cluster")["memberships"][3].round(1).to_list()
    [0.9, 0.1]
    """
    return clustering(features, Settings.of(FUZZY_CMEANS, locals()), output, weights=weights, id=id)


def archetypes(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    id: str | pl.Expr | None = None,
    weights: str | pl.Expr | None = None,
    eligible: str | pl.Expr | None = None,
    real_rows: bool = False,
    trim: float = 0.0,
    n_init: int = 4,
    tol: float = 1e-6,
    init: Init = None,
    scale: Scale = None,
    feature_weights: FeatureWeights = None,
    missing: Missing = "partial",
    max_iter: int | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> pl.Expr:
    """Explain rows as mixes of extreme prototypes, and label each by its largest weight.

    Parameters
    ----------
    features
        A name, a selector, an expression or a list of those. An Array, List or Struct column counts
        as its values.
    n_clusters
        The number of clusters. A frame or group with fewer distinct rows gets fewer.
    output
        `"label"`, `"details"` or `"prototypes"`.
    id
        A column that names the rows. It is no feature, and prototypes that are rows carry it.
    weights
        A column or an expression with each row's weight.
    eligible
        A Boolean column or expression that marks the rows that prototypes may come from.
    real_rows, trim, n_init, tol, init, scale
        As in `Archetypes`.
    feature_weights, missing, max_iter, random_state, n_threads, progress
        As in `Archetypes`.

    Returns
    -------
    polars.Expr
        For `"label"`, each row's cluster. For `"details"`, a struct per row with `cluster`,
        `distance`, `runner_up`, `margin`, the list of `weights` and the `residual`.
        For `"prototypes"`, one list per group, of structs with the columns of `prototypes_`.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 10, 30, 50]})
    >>> details = players.select(ec.archetypes("homers", 2, output="details"))
    >>> details.unnest("cluster")["weights"][1].round(1).to_list()
    [0.8, 0.2]
    """
    return clustering(
        features,
        Settings.of(ARCHETYPES, locals()),
        output,
        weights=weights,
        eligible=eligible,
        id=id,
    )
