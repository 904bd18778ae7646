"""The estimators that can learn from batches."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Self

from equiclust._data.categories import listed
from equiclust._data.checks.survey import Survey
from equiclust._data.reader import Reader
from equiclust._data.roles import FORGOTTEN, Roles
from equiclust._engine.back_ends import Labels
from equiclust._engine.batches import (
    first_batch,
    next_batch,
    refuse_options,
    resumed,
    without_constant_columns,
)
from equiclust._estimators.base import Estimator, given_or_kept
from equiclust._model.fitted import Fitted
from equiclust._options.selectors import as_resolved, with_named_columns
from equiclust.typing import Data, Features, PerRow


class StreamingEstimator(Estimator):
    """The base of `NashKMeans` and `KMaxoids`."""

    def partial_fit(
        self,
        X: Data,
        y: object = None,
        sample_weight: PerRow | None = None,
        *,
        features: Features | None = None,
        id: str | None = None,
        decay: float = 0.0,
    ) -> Self:
        """Add a batch of rows to those that the model has seen, also after `fit` or `load`.

        Parameters
        ----------
        X
            Any number of rows. The first batch fixes the features, the scaling and the levels.
        y
            Ignored.
        sample_weight, features, id
            As in `fit`. Those that were given by name or expression apply again by default.
        decay
            The share of the earlier rows' weight to forget first, from 0 to 1.

        Returns
        -------
        Self
            This model. Its clusters keep their numbers and names, and `labels_` are this batch's. A
            batch that fails leaves it as it was.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).partial_fit([[0], [2], [10]])
        >>> model.partial_fit([[4], [14]]).cluster_centers_.tolist()
        [[2.0], [12.0]]
        """
        if isinstance(decay, bool) or not isinstance(decay, numbers.Real) or not 0 <= decay <= 1:
            raise ValueError(
                f"decay is the share of the weight to forget, from 0 to 1, not {decay!r}"
            )
        if not self.__sklearn_is_fitted__():
            return self._start(X, Roles(id, sample_weight), features)
        old, settings = self._state, self._settings(init=None, random_state=self._seed)
        if self._roles.keep is not None:
            raise ValueError("later batches could replace the rows that keep= marked; use refit")
        settings = as_resolved(settings, old.scale, old.feature_weights)
        refuse_options(settings, old)
        # An array of weights was for its own rows. A file cannot tell that from an expression.
        weights = None if self._roles.weights is FORGOTTEN and self._labels else self._roles.weights
        roles = Roles(
            self._roles.id if id is None else id,
            given_or_kept("partial_fit", "weights", sample_weight, weights),
            given_or_kept("partial_fit", "eligible", None, self._roles.eligible),
        )
        rows = self._read(X, id=roles.id, weights=roles.weights, eligible=roles.eligible)
        if id is not None and rows.ids is None:
            raise ValueError(f"id names {id!r}, which is no column of this batch")
        if features is not None and rows.frame is not None:
            _require_features(
                settings.request(features).chosen(rows.frame.schema, roles.columns()), old
            )
        if settings.scale == "auto" or isinstance(settings.scale, Mapping):
            Reader(request=settings.request(None), model=old.layout).examine(
                Survey.of(rows.parts), old.layout, {}
            )
        old = old if self._stream else without_constant_columns(old)
        stream = self._stream or resumed(old, settings, had_weights=self._roles.weights is not None)
        fitted, labels, stream = next_batch(
            old, stream, rows, decay if len(rows) else 0.0, self._job()
        )
        self._keep(
            fitted, roles.memorable(), Labels(labels, rows.results._replace(index=None)), self._seed
        )
        self._stream = stream
        return self

    def _start(self, X: Data, roles: Roles, features: Features | None) -> Self:
        refuse_options(settings := self._settings(), None)
        X, settings = with_named_columns(X, settings, features, roles)
        reader = Reader(roles, settings.request(features))
        if not len(rows := reader.read_for_fit(X)):
            return self
        fitted, labels = first_batch(rows, settings)
        return self._keep(
            fitted,
            roles.memorable(),
            Labels(labels, rows.results._replace(index=None)),
            settings.random_state,
        )


def _require_features(names: list[str], model: Fitted) -> None:
    if model.layout.has_names and set(names) != set(model.layout.inputs):
        raise ValueError(
            f"the model's features are {listed(model.layout.inputs)}, which later batches cannot "
            f"change to {listed(names)}; use fit to start anew"
        )
