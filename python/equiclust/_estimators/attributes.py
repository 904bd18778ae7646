"""What a fitted estimator holds, and how it reads new rows."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.arrays import is_sparse, readable
from equiclust._data.categories import listed
from equiclust._data.checks.mismatches import warn_of_empty_columns
from equiclust._data.reader import Reader
from equiclust._data.roles import Roles
from equiclust._data.rows import Rows
from equiclust._engine.back_ends import Labels
from equiclust._errors import AbsentError, not_fitted
from equiclust._estimators.sklearn_protocol import PipelineStep
from equiclust._explain.preprocessing import preprocessing_table
from equiclust._model.contents import Model
from equiclust._model.fitted import Fitted
from equiclust._model.group_tables import prototypes_by_group
from equiclust._model.grouped import Grouped
from equiclust._model.scores import SparseScores
from equiclust._model.sparse import SparseFitted
from equiclust._model.tables import prototypes_table
from equiclust._options.job import Job
from equiclust._options.methods import Method
from equiclust._options.start import bare_start
from equiclust._options.values import check_option
from equiclust.typing import Init


class Attributes(PipelineStep):
    """The attributes that a fit sets."""

    _method: ClassVar[Method]
    n_threads: int | None
    init: Init

    @property
    def labels_(self) -> Any:
        """Each training row's cluster, in the form that `predict` gives for those rows."""
        self._require_fit()
        if self._labels is None:
            raise AttributeError(
                "labels_ is not kept in a model file, or by from_centers or a fit with "
                "memory_limit= or client=; use predict_expr()"
            )
        return self._labels.results.labels(readable(self._labels.numbers), self._outline.label_type)

    @property
    def prototypes_(self) -> pl.DataFrame:
        """A row per cluster: its size and share, and its prototype in input units.

        A prototype that is a row keeps the input's types, so that it joins back. With groups, the
        keys come first.
        """
        model = self._dense
        return prototypes_by_group(model) if isinstance(model, Grouped) else prototypes_table(model)

    @property
    def cluster_centers_(self) -> NDArray[np.float64]:
        """The prototypes in input units, as a k × d array.

        A mean has length 1 under `scale="unit"`, and is shares that sum to 1 under `"share"`.
        A category has a column for each level's share, and a time is in seconds.
        """
        if isinstance(model := self._model, SparseFitted):
            return model.centres.dense()
        return self._state.prototypes.centres.copy()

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
        return float(self._totals("inertia").sum())

    @property
    def n_iter_(self) -> int:
        """The iterations over the rows."""
        return int(self._totals("iterations").max())

    @property
    def converged_(self) -> bool:
        """False if `max_iter` stopped the fit."""
        return bool(self._totals("converged").all())

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        model = self._model
        return model.width if isinstance(model, SparseFitted) else len(model.columns.given_names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The features' names, after a fit on a frame or with `feature_names=`."""
        if isinstance(model := self._model, SparseFitted):
            names: Sequence[str] | None = model.feature_names
        else:
            is_named = isinstance(model, Grouped) or model.from_frame or model.layout.has_names
            names = model.columns.given_names if is_named else None
        if names is None:
            raise AttributeError("feature_names_in_ needs a fit on a frame or with feature_names=")
        return np.array(names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(f"this {type(self).__name__} is not fitted yet; call fit first")

    @property
    def _model(self) -> Model:
        self._require_fit()
        return self._fitted

    @property
    def _dense(self) -> Fitted | Grouped:
        return model.dense if isinstance(model := self._model, SparseFitted) else model

    @property
    def _outline(self) -> Fitted | Grouped:
        """The model, for what does not depend on its features."""
        return model.outline if isinstance(model := self._model, SparseFitted) else model

    @property
    def _state(self) -> Fitted:
        """The one model that most methods need."""
        return only(self._dense)

    def _totals(self, name: str) -> NDArray[Any]:
        """A figure of the fit, or of each group's."""
        model = self._outline
        return (
            model.field(name).values
            if isinstance(model, Grouped)
            else np.array(getattr(model.training, name))
        )

    def _of_rows(self, attribute: str) -> Fitted:
        """The outline, for an attribute that describes the training rows."""
        if (model := only(self._outline)).training.rows == 0:
            raise AttributeError(f"a model from given centres has seen no rows, so no {attribute}")
        return model

    def _positions(self) -> NDArray[np.int64]:
        if (positions := self._of_rows("prototype_indices_").training.positions) is None:
            raise AttributeError("these prototypes are mixes of rows; see components_")
        return np.array(positions, dtype=np.int64)

    def _keep(
        self, fitted: Model, roles: Roles, labels: Labels | None = None, seed: int = 0
    ) -> Self:
        """Makes this a fitted model. `refit` reads its rows with the same `roles`."""
        self._fitted, self._roles, self._labels, self._seed = fitted, roles, labels, seed
        # A summary of the batches so far, which may hold single rows and so is never stored.
        self._stream: _core.Stream | None = None
        return self

    def _reader(self, **roles: Any) -> Reader:
        fitted, owner = self._state, type(self).__name__
        return Reader(
            Roles(**roles), model=fitted.layout, owner=owner, expects_array=not fitted.from_frame
        )

    def _read_sparse(self, X: Any, **roles: Any) -> SparseScores | None:
        """None unless both the model and the rows are sparse."""
        if not (isinstance(model := self._model, SparseFitted) and is_sparse(X)):
            return None
        rows, values = Reader(Roles(**roles), owner=type(self).__name__).read_sparse(X, model)
        return SparseScores(model, rows, values, self._job())

    def _read(self, X: Any, *, all_columns: bool = False, **roles: Any) -> Rows:
        rows = self._reader(**roles).read(X, all_columns=all_columns)
        warn_of_empty_columns(rows.parts, rows.layout, self._state.null_counts)
        return rows

    def _job(self) -> Job:
        model = self._model
        names = (
            model.feature_names or () if isinstance(model, SparseFitted) else model.columns.names
        )
        return Job(names, check_option("n_threads", self.n_threads))

    def __getstate__(self) -> dict[str, Any]:
        """What the model file holds, the labels, and the options that `clone` needs."""
        state, features = dict(vars(self)), []
        if self.__sklearn_is_fitted__():
            features = self._fitted.columns.inputs if hasattr(self.init, "columns") else []
            state["_roles"], state["_stream"] = self._roles.storable(), None
        return state | {"init": bare_start(self.init, features)}

    def __copy__(self) -> Self:
        new = object.__new__(type(self))
        vars(new).update(vars(self))
        return new

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        new = memo[id(self)] = copy.copy(self)
        state = {name: value for name, value in vars(self).items() if name != "_stream"}
        vars(new).update(copy.deepcopy(state, memo))
        return new


def only(model: Fitted | Grouped) -> Fitted:
    if isinstance(model, Grouped):
        raise AbsentError(
            f"this needs one model, and here each group by {listed(model.keys.names)} has its "
            "own; use model.group(key), with a key from groups_"
        )
    return model
