"""The estimators' base: fitting, naming and saving."""

from __future__ import annotations

import inspect
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from equiclust._data.reader import Reader
from equiclust._data.request import Request
from equiclust._data.roles import FORGOTTEN, Roles
from equiclust._engine.fit import fit_rows
from equiclust._engine.fitting import Place, fit_table
from equiclust._errors import warn
from equiclust._estimators.explaining import Explaining
from equiclust._estimators.grouping import Grouping
from equiclust._estimators.scoring import Scoring
from equiclust._explain.display import summary_html, summary_text
from equiclust._model.file import write_model
from equiclust._model.fitted import Fitted
from equiclust._options.given_centres import read_centres
from equiclust._options.selectors import with_named_columns
from equiclust._options.settings import Settings
from equiclust._options.start import check_init
from equiclust.typing import (
    Data,
    Features,
    FeatureWeights,
    Missing,
    NativeFrame,
    PandasTable,
    PerRow,
    Progress,
    RandomState,
    Scale,
    SparseMatrix,
)

if TYPE_CHECKING:
    from distributed import Client


class Estimator(Scoring, Explaining, Grouping):
    """The base of the estimators, for annotations and `isinstance`.

    Per-row results are arrays for an array or pandas, as in scikit-learn, and Polars for other
    frames.

    Examples
    --------
    >>> import equiclust as ec
    >>> isinstance(ec.KMaxoids(3), ec.Estimator)
    True
    """

    __module__ = "equiclust"

    n_clusters: int
    scale: Scale
    feature_weights: FeatureWeights
    missing: Missing
    max_iter: int | None
    random_state: RandomState
    progress: Progress

    def fit(
        self,
        X: Data | Sequence[pl.LazyFrame],
        y: object = None,
        sample_weight: PerRow | None = None,
        *,
        features: Features | None = None,
        feature_names: Sequence[str] | ArrayLike | None = None,
        id: str | None = None,
        by: Features | None = None,
        eligible: PerRow | None = None,
        keep: PerRow | None = None,
        memory_limit: str | int | None = None,
        client: Client | None = None,
    ) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X
            A Polars, PyArrow or pandas table, an Arrow stream, a 2-D array or a sparse matrix.
        y
            Ignored.
        sample_weight
            Each row's weight: an array, a column name or an expression.
        features
            Names or selectors. By default, every column that plays no other part.
        feature_names
            Names for the columns of a matrix, such as a vectorizer's terms.
        id
            A column that names the rows, for `prototypes_`.
        by
            One or more key columns. Each group then gets a model of its own, as under `.over()`.
        eligible
            For `KMaxoids` and `Archetypes`, the rows that prototypes may come from: a Boolean
            array, column name or expression.
        keep
            For `KMaxoids` and `KMedoids`, the rows that must be prototypes, given in the same way.
            They count among `n_clusters`.
        memory_limit
            Such as `"1GB"`. Runs a LazyFrame once, spills it to disk and fits from there. An
            array, such as a memory-mapped one, is read in place.
        client
            A Dask client. `X` is then a list of LazyFrames or a Dask DataFrame.

        Returns
        -------
        Self
            This model, now fitted. A fit that fails leaves it as it was.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 2, 40], "seasons": [3, 1, 9]})
        >>> model = ec.NashKMeans(2).fit(players, sample_weight="seasons")
        >>> model.prototypes_["cluster_size", "homers"].rows()
        [(1, 40.0), (2, 0.5)]
        """
        self._method.check_masks(eligible, keep)
        roles, settings = Roles(id, sample_weight, eligible, keep), self._settings()
        X, settings = with_named_columns(X, settings, features, roles, by)
        reader = Reader(roles, settings.request(features), feature_names=feature_names)
        fitted, labels = fit_table(X, reader, settings, by, Place(memory_limit, client))
        return self._keep(fitted, roles.memorable(), labels, settings.random_state)

    @classmethod
    def from_centers(cls, centers: Data, **options: Any) -> Self:
        """Make a fitted model from known centres.

        Parameters
        ----------
        centers
            A distinct row for each cluster, in order: an array, or a frame of the features.
        **options
            Those of the constructor, such as `missing` or `fuzziness`. `scale="unit"` makes a model
            by cosine, and there is no other scale.

        Returns
        -------
        Self
            A model that has seen no rows, so its sizes are 0 and it flags no outliers.

        Examples
        --------
        >>> import equiclust as ec
        >>> ec.NashKMeans.from_centers([[10], [0]]).predict([[1], [8]]).tolist()
        [1, 0]
        """
        rows, points = read_centres(centers, options)
        model = cls(**{"n_clusters": len(points), **options})
        # Each centre is the only row of its cluster, so no method moves it.
        settings = replace(model._settings(), init=check_init(points, cls._method, len(points)))
        return model._keep(fit_rows(rows, settings)[0].without_rows(), Roles())

    def refit(
        self,
        X: Data | Sequence[pl.LazyFrame],
        *,
        by: Features | None = None,
        sample_weight: PerRow | None = None,
        eligible: PerRow | None = None,
        keep: PerRow | None = None,
        memory_limit: str | int | None = None,
        client: Client | None = None,
    ) -> Self:
        """Fit a new model of `X`, started from this one.

        Parameters
        ----------
        X
            New rows with this model's features.
        by
            One or more key columns. Each group then starts from this model, so that groups can be
            compared. A model that has groups keeps its keys.
        sample_weight, eligible, keep
            As in `fit`. Those that `fit` was given by name or expression apply again by default.
        memory_limit, client
            As in `fit`.

        Returns
        -------
        Self
            A new model with this one's scaling, cluster numbers and names.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.refit([[2], [10], [14]]).cluster_centers_.tolist()
        [[2.0], [12.0]]
        """
        old = self._model
        if isinstance(old, Fitted) and old.wanted > old.clusters:
            raise ValueError(
                f"the batches so far had rows for only {old.clusters} of the {old.wanted} "
                "clusters; use fit, or more batches"
            )
        self._method.check_masks(eligible, keep)
        weights = given_or_kept("refit", "weights", sample_weight, self._roles.weights)
        roles = Roles(
            self._roles.id,
            weights,
            given_or_kept("refit", "eligible", eligible, self._roles.eligible),
            given_or_kept("refit", "keep", keep, self._roles.keep),
        )
        new = self._unfitted(self.get_params())
        new.set_params(n_clusters=old.clusters, init=None)
        new.set_params(scale=old.scale, feature_weights=old.feature_weights)
        settings = new._settings()
        reader = Reader(roles, settings.request(None))
        fitted, labels = fit_table(X, reader, settings, by, Place(memory_limit, client), old)
        return new._keep(fitted, roles.memorable(), labels, settings.random_state)

    @overload
    def fit_predict(
        self, X: PandasTable, y: object = None, sample_weight: PerRow | None = None, **options: Any
    ) -> Any: ...
    @overload
    def fit_predict(
        self, X: NativeFrame, y: object = None, sample_weight: PerRow | None = None, **options: Any
    ) -> pl.Series: ...
    @overload
    def fit_predict(
        self,
        X: ArrayLike | SparseMatrix,
        y: object = None,
        sample_weight: PerRow | None = None,
        **options: Any,
    ) -> NDArray[np.int32]: ...
    def fit_predict(
        self, X: Data, y: object = None, sample_weight: PerRow | None = None, **options: Any
    ) -> Any:
        """Cluster the rows of `X` in memory, and label them.

        Parameters
        ----------
        X, y, sample_weight, **options
            As in `fit`, without `memory_limit` and `client`.

        Returns
        -------
        polars.Series or numpy.ndarray
            `labels_`.

        Examples
        --------
        >>> import equiclust as ec
        >>> ec.NashKMeans(2).fit_predict([[0], [1], [9]]).tolist()
        [0, 0, 1]
        """
        if options.get("memory_limit") is not None or options.get("client") is not None:
            raise ValueError("a fit beyond memory keeps no labels; use fit, then predict_expr()")
        return self.fit(X, y, sample_weight, **options).labels_

    @overload
    def fit_transform(
        self, X: PandasTable, y: object = None, sample_weight: PerRow | None = None, **options: Any
    ) -> Any: ...
    @overload
    def fit_transform(
        self, X: NativeFrame, y: object = None, sample_weight: PerRow | None = None, **options: Any
    ) -> pl.DataFrame: ...
    @overload
    def fit_transform(
        self,
        X: ArrayLike | SparseMatrix,
        y: object = None,
        sample_weight: PerRow | None = None,
        **options: Any,
    ) -> NDArray[np.float64]: ...
    def fit_transform(
        self, X: Data, y: object = None, sample_weight: PerRow | None = None, **options: Any
    ) -> Any:
        """Cluster the rows of `X`, and measure their distances to the prototypes.

        Parameters
        ----------
        X, y, sample_weight, **options
            As in `fit`. A LazyFrame is run once, into memory.

        Returns
        -------
        polars.DataFrame, pandas.DataFrame or numpy.ndarray
            As from `transform`.

        Examples
        --------
        >>> import equiclust as ec
        >>> ec.NashKMeans(2).fit_transform([[0], [2], [9]]).tolist()
        [[1.0, 9.0], [1.0, 7.0], [8.0, 0.0]]
        """
        roles = Roles(
            options.get("id"), sample_weight, options.get("eligible"), options.get("keep")
        )
        if options.get("by") is not None:
            raise ValueError("transform needs one model; fit with by=, and use model.group(key)")
        X = Reader(roles, Request(options.get("features"))).repeatable(X)
        return self.fit(X, y, sample_weight, **options).transform(X)

    def rename(self, names: Mapping[int, str] | Mapping[str, str]) -> Self:
        """Name clusters, so that labels in frames become an Enum.

        Parameters
        ----------
        names
            New names, by cluster number or by current name. A cluster that has no name is called
            by its number.

        Returns
        -------
        Self
            This model.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
        >>> model = ec.NashKMeans(2).fit(players)
        >>> model.rename({1: "Sluggers"}).labels_.to_list()
        ['0', '0', '0', 'Sluggers', 'Sluggers']
        """
        self._fitted = self._model.renamed(names)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `equiclust.load`.

        Parameters
        ----------
        path
            The file, which is a zip whatever its name. An old one is replaced only once the new
            one is whole.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.save("model.equiclust")
        >>> ec.load("model.equiclust").predict([[3], [8]]).tolist()
        [0, 1]
        """
        fitted = self._model
        # A generator cannot be saved, so the file has the seed that it gave.
        is_seed = isinstance(self.random_state, numbers.Integral)
        seed = self.random_state if is_seed else self._seed
        write_model(path, self._settings(random_state=seed), fitted, self._roles)

    def __repr__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return self._call()
        return summary_text(self._call(), self._fitted)

    def _repr_html_(self) -> str | None:
        return summary_html(self._call(), self._fitted) if self.__sklearn_is_fitted__() else None

    def _settings(self, **changes: Any) -> Settings:
        # A subclass may have other constructor arguments, so `get_params` would not do.
        options = {name: getattr(self, name) for name in Settings.option_names(self._method)}
        return Settings.of(self._method, options | changes)


# A wrong call's error names the function's class, which must be one that users know.
for _base in Estimator.__mro__[1:-1]:
    for _function in filter(inspect.isfunction, vars(_base).values()):
        _function.__qualname__ = f"Estimator.{_function.__name__}"


def given_or_kept(call: str, role: str, given: PerRow | None, kept: PerRow | None) -> PerRow | None:
    """The weights or a mask of a refit or of a later batch."""
    if given is not None:
        return given
    if kept is FORGOTTEN:
        warn(f"the model was fitted with {role} that {call} does not have", UserWarning)
        return None
    return kept
