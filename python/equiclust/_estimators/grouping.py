"""What an estimator says of its groups, and of the model that a refit started from."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import polars as pl

from equiclust import _core
from equiclust._engine.back_ends import Labels
from equiclust._errors import AbsentError
from equiclust._estimators.attributes import Attributes
from equiclust._model.group_tables import agreement_by_group, groups_table
from equiclust._model.grouped import Grouped
from equiclust._model.tables import agreement_columns, cluster_column


class Grouping(Attributes):
    """`groups_`, `group` and `agreement_`."""

    @property
    def groups_(self) -> pl.DataFrame:
        """After a fit with `by=`, a row per group: its keys, its `rows` and its `inertia`."""
        return groups_table(self._grouped)

    @property
    def agreement_(self) -> pl.DataFrame:
        """After `refit`, the share of each cluster's rows that the old model labels the same."""
        model = self._outline
        if isinstance(model, Grouped) and "agreeing" in model.stack:
            return agreement_by_group(model)
        if isinstance(model, Grouped) or (agreeing := model.training.agreeing) is None:
            raise AbsentError("agreement_ is set only by refit")
        return pl.DataFrame(
            agreement_columns(cluster_column(model), model.training.sizes, agreeing)
        )

    def group(self, key: Any) -> Self:
        """Give one group's model, which has every method.

        Parameters
        ----------
        key
            The group's value of `by`, or a tuple with one for each of several keys.

        Returns
        -------
        Self
            A model without groups, as a fit of that group's rows alone would give.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> sales = pl.DataFrame({"store": [*"aaabbb"], "spend": [1, 3, 20, 5, 70, 90]})
        >>> ec.NashKMeans(2).fit(sales, by="store").group("b").cluster_centers_.tolist()
        [[80.0], [5.0]]
        """
        model = self._grouped
        fitted = model.of_group(place := model.keys.place(key))
        labels = None
        if self._labels is not None and self._labels.groups is not None:
            given = self._labels.numbers[self._labels.groups.at(place)]
            own = np.searchsorted(model.numbers.at(place), given).astype(np.uint32)
            labels = Labels(np.where(given == _core.NO_LABEL, given, own), self._labels.results)
        new = self._unfitted(self.get_params() | {"n_clusters": fitted.clusters})
        return new._keep(fitted, self._roles, labels, self._seed)

    @property
    def _grouped(self) -> Grouped:
        if not isinstance(model := self._model, Grouped):
            raise AbsentError("this model has no groups; fit it with by=")
        return model
