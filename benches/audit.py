"""How good a partition is, in f64 and without any of the libraries that are compared."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from workloads import Table

Labels = NDArray[np.integer]
Floats = NDArray[np.float64]

# A block's rows, or their costs for every cluster, take 32 MB.
BLOCK_VALUES = 2**22


def blocks(X: Table, labels: Labels, width: int) -> Iterator[tuple[Floats, Labels]]:
    """Rows around the table's mean, with their labels."""
    mean, step = X.mean(axis=0, dtype=np.float64), max(1, BLOCK_VALUES // width)
    for start in range(0, len(X), step):
        yield X[start : start + step] - mean, labels[start : start + step].astype(np.intp)


def means_and_sizes(X: Table, labels: Labels, k: int) -> tuple[Floats, Labels]:
    sums, sizes = np.zeros((k, X.shape[1])), np.bincount(labels.astype(np.intp), minlength=k)
    for rows, own in blocks(X, labels, X.shape[1]):
        sums += csr_array((np.ones(len(own)), (own, np.arange(len(own)))), (k, len(own))) @ rows
    return sums / np.maximum(sizes, 1)[:, None], sizes


def sum_of_squares(X: Table, labels: Labels, k: int) -> float:
    """Around the means of the labels, whatever centres the library had."""
    means, _ = means_and_sizes(X, labels, k)
    return sum(((rows - means[own]) ** 2).sum() for rows, own in blocks(X, labels, X.shape[1]))


def improvable_rows(X: Table, labels: Labels, k: int) -> int:
    """The rows that would lower the sum of squares by moving alone."""
    means, sizes = means_and_sizes(X, labels, k)
    # With these, one product gives every cost of joining, n/(n + 1)·(‖x‖² - 2x·c + ‖c‖²).
    terms = np.column_stack([-2 * means, np.ones(k), (means**2).sum(axis=1)]).T
    terms *= sizes / (sizes + 1)
    count = 0
    for rows, own in blocks(X, labels, max(k, X.shape[1])):
        join = np.column_stack([rows, (rows**2).sum(axis=1), np.ones(len(rows))]) @ terms
        join[np.arange(len(rows)), own] = np.inf
        best = join.argmin(axis=1)
        # The product cancels digits, so the two costs that decide are measured directly.
        moving = ((rows - means[best]) ** 2).sum(axis=1) * sizes[best] / (sizes[best] + 1)
        near = ((rows - means[own]) ** 2).sum(axis=1)
        staying = near * sizes[own] / np.maximum(sizes[own] - 1, 1)
        count += int((moving < staying * (1 - 1e-9)).sum())
    return count
