"""Rows with the labels that a model gives them."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from equiclust._data.rows import Rows
from equiclust._engine.job import Job
from equiclust._model.state import Fitted


@dataclass(frozen=True)
class Members:
    """What the descriptions of a clustering start from."""

    fitted: Fitted
    rows: Rows
    job: Job
    labels: NDArray[np.int32]
    """-1 for a row that has none."""
    weights: NDArray[np.int64]
    """As the smallest whole numbers, whose sums do not depend on the rows' order."""
    least_rows: int = 1
    """No figure, threshold or level may come from fewer."""

    @classmethod
    def of(cls, fitted: Fitted, rows: Rows, job: Job) -> Members:
        weights = rows.weights()
        labels = fitted.model.predict(rows.parts, job).view(np.int32)
        if not np.any(weights[labels >= 0]):
            raise ValueError("the table has no row with a label and a positive weight")
        _, exponent = np.frexp(weights.max())
        whole = np.ceil(np.ldexp(weights, 52 - len(weights).bit_length() - exponent))
        units = whole.astype(np.int64)
        return cls(fitted, rows, job, labels, units // np.gcd.reduce(units))

    @property
    def takes_part(self) -> NDArray[np.bool_]:
        return (self.labels >= 0) & (self.weights > 0)

    @functools.cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Of each row's values, for choices that do not depend on the rows' order."""
        return self.fitted.model.row_hashes(self.rows.parts, self.job)

    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.labels[self.takes_part], minlength=self.fitted.clusters)

    def totals(self) -> NDArray[np.float64]:
        """Each cluster's weight."""
        chosen = self.takes_part
        return totals_by(self.labels[chosen], self.weights[chosen], self.fitted.clusters)

    def shares(self) -> NDArray[np.float64]:
        totals = self.totals()
        return totals / float(totals.sum())


def totals_by(
    groups: NDArray[np.integer], weights: NDArray[np.int64], count: int
) -> NDArray[np.float64]:
    """Exact, since all the weights of `Members` sum to less than 2⁵³."""
    return np.bincount(groups, weights, count).astype(np.float64)
