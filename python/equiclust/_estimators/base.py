"""What all estimators do."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, overload

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from equiclust._data.arrays import readable
from equiclust._data.foreign import as_frame, in_memory
from equiclust._data.frame_bytes import Pickled
from equiclust._data.rows import Rows
from equiclust._data.selection import FORGOTTEN, Selection
from equiclust._engine.back_ends import fit_anywhere
from equiclust._engine.fit import require_clusters, warn_if_unsound
from equiclust._engine.job import Job
from equiclust._engine.methods import Method
from equiclust._engine.options import check_option
from equiclust._engine.settings import Settings
from equiclust._engine.start import is_table
from equiclust._errors import not_fitted, warn
from equiclust._estimators.parameters import Parameters
from equiclust._explain.display import summary_html, summary_text
from equiclust._explain.exemplars import exemplars_table
from equiclust._explain.preprocessing import preprocessing_table
from equiclust._explain.profile import all_traits, profile_table
from equiclust._expressions.prediction import prediction
from equiclust._model.details import Nearest
from equiclust._model.file import write_model
from equiclust._model.state import Fitted
from equiclust._model.tables import label_series, per_cluster_table, prototypes_table
from equiclust.typing import (
    Data,
    Features,
    FeatureWeights,
    Frame,
    Init,
    Missing,
    PerRow,
    Progress,
    Scale,
    Subject,
)

if TYPE_CHECKING:
    from distributed import Client


class Estimator(Parameters):
    """The base of the estimators, for annotations and `isinstance`.

    Arrays in give arrays out, and frames in give Polars out.

    Examples
    --------
    >>> import equiclust as ec
    >>> isinstance(ec.KMaxoids(3), ec.Estimator)
    True
    """

    __module__ = "equiclust"

    _method: ClassVar[Method]

    n_clusters: int
    init: Init
    scale: Scale
    feature_weights: FeatureWeights
    missing: Missing
    max_iter: int | None
    random_state: int
    n_threads: int | None
    progress: Progress

    def fit(
        self,
        X: Data | Sequence[pl.LazyFrame],
        y: object = None,
        *,
        features: Features | None = None,
        id: str | None = None,
        sample_weight: PerRow | None = None,
        memory_limit: str | int | None = None,
        client: Client | None = None,
    ) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X
            A Polars, PyArrow or pandas table, an Arrow stream, or a 2-D array.
        y
            Ignored.
        features
            Names or selectors. By default, every column that plays no other part.
        id
            A column that names the rows, for `prototypes_`.
        sample_weight
            Each row's weight: an array, a column name or an expression.
        memory_limit
            Such as `"1GB"`. Runs a LazyFrame once, spills it to disk and fits from there.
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
        selection = Selection(features, id, sample_weight)
        return self._fit(X, selection, self._settings(), memory_limit, client)

    def refit(
        self,
        X: Data | Sequence[pl.LazyFrame],
        *,
        sample_weight: PerRow | None = None,
        eligible: PerRow | None = None,
        memory_limit: str | int | None = None,
        client: Client | None = None,
    ) -> Self:
        """Fit a new model of `X`, started from this one.

        Parameters
        ----------
        X
            New rows with this model's features.
        sample_weight, eligible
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
        old = self._state
        self._method.check_eligible(eligible)
        selection = Selection(
            id=self._selection.id,
            weights=_given_or_kept("weights", sample_weight, self._selection.weights),
            eligible=_given_or_kept("eligible", eligible, self._selection.eligible),
            layout=old.layout,
        )
        new = type(self)(**self.get_params())
        new.set_params(n_clusters=old.clusters, init=None)
        new.set_params(scale=old.scale, feature_weights=old.feature_weights)
        new._fit(X, selection, replace(new._settings(), init=old.model), memory_limit, client)
        new._fitted = replace(new._fitted, names=old.names)
        return new

    @property
    def labels_(self) -> pl.Series | NDArray[np.int32]:
        """Each training row's cluster: null in a Series, or -1 in an array, if it was skipped."""
        fitted = self._state
        if self._labels is None:
            raise AttributeError(
                "labels_ is not kept in a model file, or by a fit with memory_limit= or client=; "
                "use predict_expr()"
            )
        return self._as_labels(readable(self._labels), fitted.from_frame)

    @property
    def prototypes_(self) -> pl.DataFrame:
        """A row per cluster: its size and share, and its prototype in input units.

        A prototype that is a row keeps the input's types, so that it joins back.
        """
        return prototypes_table(self._state)

    @property
    def cluster_centers_(self) -> NDArray[np.float64]:
        """The prototypes in input units, as a k × d array.

        A mean has length 1 under `scale="unit"`, and is shares that sum to 1 under `"share"`.
        A category has a column for each level's share, and a time is in seconds.
        """
        return self._state.centres.copy()

    @property
    def preprocessing_(self) -> pl.DataFrame:
        """A row per column: its `type`, its `treatment`, its `weight` and its `null_share`."""
        return preprocessing_table(self._state)

    @property
    def inertia_(self) -> float:
        """The weighted sum of squared distances to the prototypes, in the scaled space."""
        return self._state.inertia

    @property
    def n_iter_(self) -> int:
        """The iterations over the rows."""
        return self._state.iterations

    @property
    def converged_(self) -> bool:
        """False if `max_iter` stopped the fit."""
        return self._state.converged

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return len(self._state.layout.given_names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The features' names, after a fit on a frame."""
        if not self._state.from_frame:
            raise AttributeError("feature_names_in_ is set only by a fit on a frame")
        return np.array(self._state.layout.given_names, dtype=object)

    @overload
    def predict(self, X: Frame) -> pl.Series: ...
    @overload
    def predict(self, X: ArrayLike) -> NDArray[np.int32]: ...
    def predict(self, X: Data) -> pl.Series | NDArray[np.int32]:
        """Label each row by its nearest prototype or, for `Archetypes`, by its largest weight.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.

        Returns
        -------
        polars.Series or numpy.ndarray
            A series for a frame, and an array for an array. A row with no label has null or -1.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.predict([[3], [8], [float("nan")]]).tolist()
        [0, 1, -1]
        """
        rows = self._read(X)
        labels = self._state.model.predict(rows.parts, self._job())
        return self._as_labels(labels, rows.frame is not None)

    @overload
    def fit_predict(self, X: Frame, y: object = None, **options: Any) -> pl.Series: ...
    @overload
    def fit_predict(self, X: ArrayLike, y: object = None, **options: Any) -> NDArray[np.int32]: ...
    def fit_predict(
        self, X: Data, y: object = None, **options: Any
    ) -> pl.Series | NDArray[np.int32]:
        """Cluster the rows of `X` in memory, and label them.

        Parameters
        ----------
        X, y, **options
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
        return self.fit(X, **options).labels_

    def predict_expr(self, output: Literal["label", "details"] = "label") -> pl.Expr:
        """Give `predict` as an expression that streams.

        Parameters
        ----------
        output
            `"details"` gives a struct per row, as the method's expression does, with `is_outlier`.

        Returns
        -------
        polars.Expr
            A column named `cluster`. A row for which `predict` would raise gets null.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
        >>> model = ec.NashKMeans(2).fit(players)
        >>> players.lazy().select(model.predict_expr()).collect()["cluster"].to_list()
        [0, 0, 0, 1, 1]
        """
        return prediction(self._state, self._method, output, self._job())

    @overload
    def transform(self, X: Frame) -> pl.DataFrame: ...
    @overload
    def transform(self, X: ArrayLike) -> NDArray[np.float64]: ...
    def transform(self, X: Data) -> pl.DataFrame | NDArray[np.float64]:
        """Measure each row's distance to each prototype, in the scaled space.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.

        Returns
        -------
        polars.DataFrame or numpy.ndarray
            A column per cluster, in a frame for a frame and in an array for an array.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.transform([[3]]).tolist()
        [[2.0, 8.0]]
        """
        return self._per_cluster(X, "distances")

    @overload
    def fit_transform(self, X: Frame, y: object = None, **options: Any) -> pl.DataFrame: ...
    @overload
    def fit_transform(
        self, X: ArrayLike, y: object = None, **options: Any
    ) -> NDArray[np.float64]: ...
    def fit_transform(
        self, X: Data, y: object = None, **options: Any
    ) -> pl.DataFrame | NDArray[np.float64]:
        """Cluster the rows of `X`, and measure their distances to the prototypes.

        Parameters
        ----------
        X, y, **options
            As in `fit`. A LazyFrame is run once, into memory.

        Returns
        -------
        polars.DataFrame or numpy.ndarray
            A column per cluster, in a frame for a frame and in an array for an array.

        Examples
        --------
        >>> import equiclust as ec
        >>> ec.NashKMeans(2).fit_transform([[0], [2], [9]]).tolist()
        [[1.0, 9.0], [1.0, 7.0], [8.0, 0.0]]
        """
        roles = map(options.get, ("features", "id", "sample_weight", "eligible"))
        frame, selection = Selection(*roles).narrow(X)
        if frame is not None:
            # A stream can be read only once, and a query may give other rows each time it runs.
            X = in_memory(frame)
        if selection.names is not None:
            options["features"] = selection.names
        return self.fit(X, **options).transform(X)

    def score(self, X: Data, y: object = None, sample_weight: PerRow | None = None) -> float:
        """Measure how near the rows are to their prototypes. Higher is better.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        y
            Ignored.
        sample_weight
            Each row's weight: an array, a column name or an expression.

        Returns
        -------
        float
            Minus the weighted sum of squared distances, in the scaled space.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.score([[3], [10]])
        -5.0
        """
        rows = self._read(X, weights=sample_weight)
        weights = rows.weights()
        for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0)):
            raise ValueError(f"the weight in row {row} is {weights[row]}; it must be 0 or more")
        nearest = Nearest.measure(self._state.model, rows.parts, self._job())
        return -float(np.nansum(weights * nearest.distance**2))

    @overload
    def mixture(self, X: Frame) -> pl.DataFrame: ...
    @overload
    def mixture(self, X: ArrayLike) -> NDArray[np.float64]: ...
    def mixture(self, X: Data) -> pl.DataFrame | NDArray[np.float64]:
        """Give each row as the nearest convex mix of the prototypes: weights ≥ 0 that sum to 1.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.

        Returns
        -------
        polars.DataFrame or numpy.ndarray
            A column per cluster, in a frame for a frame and in an array for an array.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.mixture([[3], [20]]).round(2).tolist()
        [[0.8, 0.2], [0.0, 1.0]]
        """
        return self._per_cluster(X, "mixture")

    def explained_variance(self, X: Data, sample_weight: PerRow | None = None) -> float:
        """Measure how well the rows are explained as mixes of the prototypes.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        sample_weight
            Each row's weight: an array, a column name or an expression.

        Returns
        -------
        float
            1 − (squared residuals of `mixture`) / (squared distances to the mean of `X`), in the
            scaled space. It is 1 for a perfect fit, and below 0 if the mean alone does better.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [2], [8], [10]])
        >>> round(model.explained_variance([[0], [2], [8], [10]]), 2)
        0.97
        """
        rows = self._read(X, weights=sample_weight)
        return self._state.model.explained_variance(rows.parts, self._job())

    def profile(self, top: int = 5, of: Subject = "members") -> pl.DataFrame:
        """List the features in which each cluster differs most from all rows.

        Parameters
        ----------
        top
            The number of features per cluster.
        of
            `"members"` ranks by their mean, in the space that was clustered. `"prototype"` ranks by
            the prototype, which may be far more extreme.

        Returns
        -------
        polars.DataFrame
            A row per cluster and feature, by `rank`. `z_score` is the difference in standard
            deviations. `prototype`, `cluster_mean` and `overall_mean` are in input units. With
            categories, times or shares, `level`, `value` and `overall` give what was ranked in
            words. With gaps, `known_share` of the members have a value.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
        >>> model = ec.NashKMeans(2).fit(players)
        >>> model.profile()["cluster", "feature", "cluster_mean"].rows()
        [(0, 'homers', 1.0), (1, 'homers', 45.0)]
        """
        return profile_table(all_traits(self._state, top, of))

    def exemplars(
        self,
        X: Data,
        n: int = 1,
        kind: Literal["extreme", "central"] = "extreme",
        eligible: PerRow | None = None,
        trim: float = 0.0,
    ) -> pl.DataFrame:
        """Find real rows that show each cluster.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        n
            The most rows per cluster.
        kind
            Central rows are nearest to their prototype. Extreme rows are farthest from the other
            clusters' extreme rows.
        eligible
            The rows that may be chosen: a Boolean array, column name or expression.
        trim
            The share of the rows, the most isolated, that may not be chosen.

        Returns
        -------
        polars.DataFrame
            `cluster`, `rank` (from 1) and `row_index`, then all the columns of `X`.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
        >>> model = ec.NashKMeans(2).fit(players)
        >>> model.exemplars(players)["cluster", "homers"].rows()
        [(0, 0), (1, 50)]
        """
        if (frame := as_frame(X)) is not None:
            # All its columns are returned, so none may be left out when it is read.
            X = in_memory(frame)
        rows = self._read(X, eligible=eligible)
        return exemplars_table(self._state, rows, n, kind, trim, self._job())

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
        self._fitted = self._state.renamed(names)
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
        fitted = self._state
        write_model(path, self._settings(), fitted, self._selection)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __getstate__(self) -> dict[str, Any]:
        init: Any = self.init
        return vars(self) | {"init": Pickled(pl.DataFrame(init)) if is_table(init) else init}

    def __repr__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return self._call()
        return summary_text(self._call(), self._fitted)

    def _repr_html_(self) -> str | None:
        return summary_html(self._call(), self._fitted) if self.__sklearn_is_fitted__() else None

    @property
    def _state(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(type(self).__name__)
        return self._fitted

    def _settings(self, **changes: Any) -> Settings:
        # A subclass may have other constructor arguments, so `get_params` would not do.
        options = {name: getattr(self, name) for name in Settings.option_names(self._method)}
        return Settings.check(self._method, **options | changes)

    def _fit(
        self,
        X: Any,
        selection: Selection,
        settings: Settings,
        memory_limit: str | int | None,
        client: Client | None,
    ) -> Self:
        outcome = fit_anywhere(X, selection, settings, memory_limit, client)
        require_clusters(outcome.fit, settings)
        warn_if_unsound(outcome.fit, settings)
        self._keep(Fitted.of(outcome, settings), selection.memorable(), outcome.labels)
        return self

    def _keep(
        self, fitted: Fitted, selection: Selection, labels: NDArray[np.uint32] | None
    ) -> None:
        """Makes this a fitted model. `refit` reads its rows with the `selection`."""
        self._fitted = fitted
        self._selection = selection
        self._labels = labels

    def _read(self, X: Data, weights: PerRow | None = None, eligible: PerRow | None = None) -> Rows:
        layout = self._state.layout
        owner = type(self).__name__
        return Selection(weights=weights, eligible=eligible, layout=layout, owner=owner).read(X)

    def _job(self) -> Job:
        return Job(self._state.layout.names, check_option("n_threads", self.n_threads))

    def _as_labels(self, labels: NDArray[np.uint32], framed: bool) -> pl.Series | NDArray[np.int32]:
        if framed:
            return label_series(labels, self._state.label_type)
        # As a signed number, the core's mark for no label is -1.
        return labels.view(np.int32)

    def _per_cluster(self, X: Data, what: str) -> pl.DataFrame | NDArray[np.float64]:
        fitted = self._state
        rows = self._read(X)
        values = fitted.model.measure(rows.parts, what, self._job(), fitted.fuzziness)
        values = values.reshape(-1, fitted.clusters)
        return values if rows.frame is None else per_cluster_table(fitted, values)


class RowEstimator(Estimator):
    """An estimator whose prototypes can be rows."""

    @property
    def prototype_indices_(self) -> NDArray[np.int64]:
        """Each prototype's position among the training rows."""
        if self._state.positions is None:
            raise AttributeError("these prototypes are mixes of rows; see components_")
        return np.array(self._state.positions, dtype=np.int64)


def _given_or_kept(role: str, given: PerRow | None, kept: PerRow | None) -> PerRow | None:
    """The weights or the eligible rows of a refit."""
    if given is not None:
        return given
    if kept is FORGOTTEN:
        warn(f"the model was fitted with {role} that refit does not have", UserWarning)
        return None
    return kept
