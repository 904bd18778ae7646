"""What all four estimators do."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from equiclust._data.arrays import readable
from equiclust._data.frame_bytes import Pickled
from equiclust._data.selection import FORGOTTEN, Features, PerRow, Rows, Selection, as_frame
from equiclust._engine.fit import fit_parts, require_clusters, warn_if_unsound
from equiclust._engine.settings import Missing, Progress, Scale, Settings, check_option, is_table
from equiclust._errors import not_fitted, warn
from equiclust._estimators.parameters import Parameters
from equiclust._explain.display import renamed, summary_html, summary_text
from equiclust._explain.profile import exemplars_table, profile_table
from equiclust._expressions.clustering import prediction
from equiclust._model.file import write_model
from equiclust._model.state import Fitted
from equiclust._model.tables import label_series, per_cluster_table, prototypes_table

if TYPE_CHECKING:
    from distributed import Client


class Model(Parameters):
    """The base of the estimators. Arrays in give arrays out, and frames in give Polars out."""

    _method: ClassVar[str]
    _fitted: Fitted
    _selection: Selection
    """The fit's weights and eligible rows, kept for `refit` where they were given by column."""

    n_clusters: int
    init: ArrayLike | pl.DataFrame | None
    scale: Scale
    missing: Missing
    max_iter: int | None
    random_state: int
    n_threads: int | None
    progress: Progress

    def fit(
        self,
        X: Any,
        y: object = None,
        *,
        features: Features | None = None,
        id: str | None = None,
        sample_weight: PerRow | None = None,
        memory_limit: str | int | None = None,
        client: Client | None = None,
    ) -> Self:
        """Cluster the rows of `X`, and return the model.

        Parameters
        ----------
        X
            A Polars, PyArrow or pandas table, an Arrow stream, or a 2-D array.
        y
            Ignored.
        features
            Names or selectors. By default, every column but `id` and the weights.
        id
            A column that names the rows, for `prototypes_`.
        sample_weight
            An array, a column name or an expression.
        memory_limit
            Such as `"1GB"`. Runs a LazyFrame once, spills it to disk and fits from there.
        client
            A Dask client. `X` is then a list of LazyFrames or a Dask DataFrame.
        """
        selection = Selection(features, id, sample_weight)
        return self._fit(X, selection, self._settings(), memory_limit, client)

    def refit(
        self,
        X: Any,
        *,
        sample_weight: PerRow | None = None,
        eligible: PerRow | None = None,
        memory_limit: str | int | None = None,
        client: Client | None = None,
    ) -> Self:
        """A new model of `X`, started from this one, with the same scaling, numbers and names.

        Weights and eligible rows that were given by name or expression apply again.
        """
        old, new = self._state, type(self)(**self.get_params())
        if eligible is not None and self._method != "KMaxoids":
            raise TypeError(f"{self._method} takes no eligible=; only KMaxoids does")
        kept = {"weights": sample_weight, "eligible": eligible}
        for name, given in kept.items():
            before = getattr(self._selection, name)
            if given is None and before is FORGOTTEN:
                warn(f"the model was fitted with {name} that refit does not have", UserWarning)
            elif given is None:
                kept[name] = before
        selection = Selection(
            None, self._selection.id, kept["weights"], kept["eligible"], layout=old.layout
        )
        new.set_params(n_clusters=old.clusters, init=None, scale=old.scale)
        new._fit(X, selection, replace(new._settings(), init=old.model), memory_limit, client)
        new._fitted = replace(new._fitted, names=old.names)
        return new

    def _settings(self) -> Settings:
        options = self.get_params()
        return Settings.check(self._method, options.pop("n_clusters"), options)

    def _fit(
        self,
        X: Any,
        selection: Selection,
        settings: Settings,
        memory_limit: str | int | None,
        client: Client | None,
    ) -> Self:
        labels, originals, from_frame = None, None, True
        if memory_limit is not None and client is not None:
            raise ValueError(
                "pass memory_limit= or client=, not both; workers have their own limits"
            )
        if client is not None:
            from equiclust._engine.dask_driver import fit_on_workers

            fit, layout, originals, ids = fit_on_workers(X, selection, settings, client)
        elif memory_limit is not None:
            from equiclust._engine.disk import fit_from_disk

            fit, layout, originals, ids = fit_from_disk(X, selection, settings, memory_limit)
        else:
            rows = selection.read(X)
            layout, from_frame = rows.layout, rows.frame is not None
            fit, labels = fit_parts(rows.parts, layout, settings)
            ids = None
            if (positions := fit.positions) is not None:
                originals = rows.originals(positions)
                ids = rows.ids_at(positions)
        require_clusters(fit, settings, settings.n_clusters)
        warn_if_unsound(fit, settings)
        fitted = Fitted.of(fit, layout, settings)
        self._fitted = replace(fitted, ids=ids, rows=originals, from_frame=from_frame)
        self._selection, self._labels = selection.memorable(), labels
        return self

    @property
    def _state(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(type(self).__name__)
        return self._fitted

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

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
        """The prototypes in input units, as a k × d array."""
        return self._state.centres.copy()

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
        return self._state.layout.width

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The features' names, after a fit on a frame."""
        if not self._state.from_frame:
            raise AttributeError("feature_names_in_ is set only by a fit on a frame")
        return np.array(self._state.layout.names, dtype=object)

    def predict(self, X: Any) -> pl.Series | NDArray[np.int32]:
        """The cluster of each row's nearest prototype. Frames are matched by column name."""
        rows = self._read(X)
        labels = self._state.model.predict(rows.parts, self._job())
        return self._as_labels(labels, rows.frame is not None)

    def fit_predict(
        self, X: Any, y: object = None, **options: Any
    ) -> pl.Series | NDArray[np.int32]:
        """`fit`, then `labels_`."""
        if options.get("memory_limit") is not None or options.get("client") is not None:
            raise ValueError("a fit beyond memory keeps no labels; use fit, then predict_expr()")
        return self.fit(X, **options).labels_

    def predict_expr(self, output: Literal["label", "details"] = "label") -> pl.Expr:
        """`predict` as an expression that streams. `"details"` gives a struct with `is_outlier`.

        A row for which `predict` would raise gets null.
        """
        return prediction(self._state, output, self._job()[1])

    def transform(self, X: Any) -> pl.DataFrame | NDArray[np.float64]:
        """Each row's distance to each prototype, in the scaled space."""
        return self._per_cluster(X, "distances")

    def fit_transform(
        self, X: Any, y: object = None, **options: Any
    ) -> pl.DataFrame | NDArray[np.float64]:
        """`fit`, then `transform`. A LazyFrame is run once, into memory."""
        roles = map(options.get, ("features", "id", "sample_weight", "eligible"))
        frame, selection = Selection(*roles).narrow(X)
        if frame is not None:
            # A stream can be read only once, and a query may give other rows each time it runs.
            X = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        if selection.names is not None:
            options["features"] = selection.names
        return self.fit(X, **options).transform(X)

    def score(self, X: Any, y: object = None, sample_weight: PerRow | None = None) -> float:
        """Minus the weighted sum of squared distances to the nearest prototypes."""
        rows = self._read(X, weights=sample_weight)
        weights = rows.weights()
        for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0)):
            raise ValueError(f"the weight in row {row} is {weights[row]}; it must be 0 or more")
        distances = self._state.model.measure(rows.parts, "details", self._job())[1::4]
        return -float(np.nansum(weights * distances**2))

    def mixture(self, X: Any) -> pl.DataFrame | NDArray[np.float64]:
        """Each row as the nearest convex mix of the prototypes: weights ≥ 0 that sum to 1."""
        return self._per_cluster(X, "mixture")

    def profile(self, top: int = 5) -> pl.DataFrame:
        """Per cluster, the `top` features in which its prototype is farthest from the mean.

        `z_score` is that difference in standard deviations. The other values are in input units.
        """
        return profile_table(self._state, top)

    def exemplars(
        self,
        X: Any,
        n: int = 1,
        kind: Literal["extreme", "central"] = "extreme",
        eligible: PerRow | None = None,
        trim: float = 0.0,
    ) -> pl.DataFrame:
        """Up to `n` real rows of `X` per cluster, with `cluster`, `rank` (from 1) and `row_index`.

        Central rows are nearest to their prototype. Extreme rows are farthest from the other
        clusters' extreme rows. `eligible` and `trim` bar rows as in `KMaxoids`.
        """
        if (frame := as_frame(X)) is not None:
            # All its columns are returned.
            X = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        rows = self._read(X, eligible=eligible)
        return exemplars_table(self._state, rows, n, kind, trim, self._job()[1])

    def rename(self, names: Mapping[int, str] | Mapping[str, str]) -> Self:
        """Name clusters, given by number or by current name, and return the model.

        Labels in frames become an Enum, in which the other clusters are called by their number.
        """
        self._fitted = replace(self._state, names=renamed(self._state, names))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as versioned JSON, for `equiclust.load`."""
        fitted, settings = self._state, self._settings()
        write_model(path, settings, fitted, self._selection)

    def __getstate__(self) -> dict[str, Any]:
        init: Any = self.init
        return vars(self) | {"init": Pickled(pl.DataFrame(init)) if is_table(init) else init}

    def __repr__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return self._call()
        return summary_text(self._call(), self._fitted)

    def _repr_html_(self) -> str | None:
        return summary_html(self._call(), self._fitted) if self.__sklearn_is_fitted__() else None

    def _read(self, X: Any, weights: PerRow | None = None, eligible: PerRow | None = None) -> Rows:
        layout, owner = self._state.layout, type(self).__name__
        return Selection(weights=weights, eligible=eligible, layout=layout, owner=owner).read(X)

    def _job(self) -> tuple[list[str], int | None, None]:
        threads = check_option("n_threads", self.n_threads)
        return self._state.layout.names, threads, None

    def _as_labels(self, labels: NDArray[np.uint32], framed: bool) -> pl.Series | NDArray[np.int32]:
        return label_series(labels, self._state.label_type) if framed else labels.view(np.int32)

    def _per_cluster(self, X: Any, what: str) -> pl.DataFrame | NDArray[np.float64]:
        fitted, rows = self._state, self._read(X)
        values = fitted.model.measure(rows.parts, what, self._job(), fitted.fuzziness)
        values = values.reshape(-1, fitted.clusters)
        return values if rows.frame is None else per_cluster_table(fitted, values)
