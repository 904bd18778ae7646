"""What the estimators whose prototypes come from rows share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.selection import Selection
from equiclust._estimators.base import Estimator
from equiclust.typing import Data, Features, PerRow

if TYPE_CHECKING:
    from distributed import Client


class RowEstimator(Estimator):
    """An estimator whose prototypes can be rows."""

    @property
    def prototype_indices_(self) -> NDArray[np.int64]:
        """Each prototype's position among the training rows."""
        if (positions := self._of_rows("prototype_indices_").positions) is None:
            raise AttributeError("these prototypes are mixes of rows; see components_")
        return np.array(positions, dtype=np.int64)


class ExtremeEstimator(RowEstimator):
    """An estimator that can be told which rows its prototypes may come from."""

    def fit(
        self,
        X: Data | Sequence[pl.LazyFrame],
        y: object = None,
        sample_weight: PerRow | None = None,
        *,
        features: Features | None = None,
        id: str | None = None,
        eligible: PerRow | None = None,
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
        sample_weight
            Each row's weight: an array, a column name or an expression.
        features
            Names or selectors. By default, every column that plays no other part.
        id
            A column that names the rows, for `prototypes_`.
        eligible
            The rows that prototypes may come from: a Boolean array, column name or expression.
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
        >>> players = pl.DataFrame({"name": list("ABCDE"), "homers": [0, 2, 7, 40, 50]})
        >>> model = ec.KMaxoids(2).fit(players, id="name", eligible=pl.col("name") != "E")
        >>> model.prototypes_["name"].to_list()
        ['A', 'D']
        """
        selection = Selection(features, id, sample_weight, eligible)
        return self._fit(X, selection, self._settings(), memory_limit, client)
