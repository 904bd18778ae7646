"""What a fitted estimator holds, and how it reads new rows."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.arrays import readable
from equiclust._data.foreign import pandas_index
from equiclust._data.mismatches import warn_of_empty_columns
from equiclust._data.rows import Rows
from equiclust._data.selection import Selection
from equiclust._engine.job import Job
from equiclust._engine.methods import Method
from equiclust._engine.options import check_option
from equiclust._errors import not_fitted
from equiclust._estimators.sklearn_protocol import PipelineStep
from equiclust._explain.preprocessing import preprocessing_table
from equiclust._model.pandas_results import named_labels
from equiclust._model.state import Fitted
from equiclust._model.tables import label_series, prototypes_table
from equiclust.typing import (
    Data,
    PerRow,
)

Library: TypeAlias = Literal["numpy", "pandas", "polars"]
"""Whose habits the results for some input follow."""


def library_of(X: object, is_frame: bool) -> Library:
    if pandas_index(X) is not None:
        return "pandas"
    return "polars" if is_frame else "numpy"


class FittedEstimator(PipelineStep):
    """The attributes that a fit sets."""

    _method: ClassVar[Method]
    n_threads: int | None

    @property
    def labels_(self) -> Any:
        """Each training row's cluster, in the form that `predict` gives for those rows."""
        self._require_fit()
        if self._labels is None:
            raise AttributeError(
                "labels_ is not kept in a model file, or by from_centers or a fit with "
                "memory_limit= or client=; use predict_expr()"
            )
        return self._as_labels(readable(self._labels), self._library)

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

    @cluster_centers_.setter
    def cluster_centers_(self, _: object) -> None:
        raise AttributeError(f"centres cannot be set; use {type(self).__name__}.from_centers")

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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(f"this {type(self).__name__} is not fitted yet; call fit first")

    @property
    def _state(self) -> Fitted:
        self._require_fit()
        return self._fitted

    def _of_rows(self, attribute: str) -> Fitted:
        """The state, for an attribute that describes the training rows."""
        if self._state.rows_seen == 0:
            raise AttributeError(f"a model from given centres has seen no rows, so no {attribute}")
        return self._state

    def _keep(
        self,
        fitted: Fitted,
        selection: Selection,
        labels: NDArray[np.uint32] | None,
        X: object = None,
        seed: int = 0,
    ) -> None:
        """Makes this a fitted model of `X`. `refit` reads its rows with the `selection`."""
        self._library = library_of(X, fitted.from_frame)
        self._seed = seed
        self._fitted = fitted
        self._selection = selection
        self._labels = labels

    def _read(self, X: Data, weights: PerRow | None = None, eligible: PerRow | None = None) -> Rows:
        layout = self._state.layout
        owner = type(self).__name__
        rows = Selection(weights=weights, eligible=eligible, layout=layout, owner=owner).read(X)
        warn_of_empty_columns(rows.parts, layout, self._state.null_counts)
        return rows

    def _job(self) -> Job:
        return Job(self._state.layout.names, check_option("n_threads", self.n_threads))

    def _as_labels(self, labels: NDArray[np.uint32], library: Library) -> Any:
        if library == "polars":
            return label_series(labels, self._state.label_type)
        # As a signed number, the core's mark for no label is -1.
        numbers, names = labels.view(np.int32), self._state.names
        return named_labels(numbers, names) if names and library == "pandas" else numbers
