"""Sparse matrices in the form that the core can read, and the names of a matrix's columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from equiclust._data.arrays import check_dense_size, check_shape, readable_numbers

_PIECE_VALUES = 2**24


class Csr(NamedTuple):
    """Compressed rows. Row i has the values and columns from the i-th bound to the next."""

    values: NDArray[Any]
    columns: NDArray[np.uint32]
    bounds: NDArray[np.int64]
    width: int

    @classmethod
    def of(cls, X: Any) -> Csr:
        """Of a SciPy matrix in any format, which is not changed."""
        check_shape(X.shape)
        rows = X.tocsr()
        # A new view, since SciPy remembers whether a matrix was sorted when it last looked.
        rows = type(rows)((rows.data, rows.indices, rows.indptr), shape=rows.shape)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        values = readable_numbers(rows.data)
        kind = np.float32 if values.dtype == np.float32 else np.float64
        columns = rows.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(values.astype(kind, copy=False), columns, rows.indptr, X.shape[1]).readable()

    @classmethod
    def of_dense(cls, matrix: NDArray[np.float64]) -> Csr:
        rows, columns = np.nonzero(matrix)
        bounds = np.searchsorted(rows, np.arange(len(matrix) + 1)).astype(np.int64)
        return cls(matrix[rows, columns], columns.astype(np.uint32), bounds, matrix.shape[1])

    def readable(self) -> Csr:
        return Csr(
            np.require(self.values, self.values.dtype.type, ["C", "A"]),
            np.require(self.columns, np.uint32, ["C", "A"]),
            np.require(self.bounds, np.int64, ["C", "A"]),
            self.width,
        )

    @property
    def rows(self) -> int:
        return len(self.bounds) - 1

    def run(self, start: int, end: int) -> Csr:
        """Some of the rows, in place."""
        span = slice(self.bounds[start], self.bounds[end])
        bounds = self.bounds[start : end + 1] - span.start
        return Csr(self.values[span], self.columns[span], bounds, self.width)

    def dense(self, columns: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """All the columns, or these, which are in rising order."""
        shape = (self.rows, self.width if columns is None else len(columns))
        check_dense_size(shape, 8)
        matrix, rows = np.zeros(shape), np.repeat(np.arange(self.rows), np.diff(self.bounds))
        if columns is None:
            matrix[rows, self.columns] = self.values
        else:
            is_kept = np.isin(self.columns, columns, kind="table")
            places = np.searchsorted(columns, self.columns[is_kept])
            matrix[rows[is_kept], places] = self.values[is_kept]
        return matrix


def pieces(X: Any) -> Iterator[tuple[int, Any]]:
    """Runs of a SciPy matrix's rows that are small when dense, each with where it starts."""
    check_shape(X.shape)
    rows, step = X.tocsr(), max(1, _PIECE_VALUES // X.shape[1])
    for start in range(0, max(1, X.shape[0]), step):
        yield start, rows[start : start + step]


def checked_names(names: Any, width: int) -> tuple[str, ...]:
    """`feature_names=`."""
    given = np.asarray(names, dtype=object)
    if given.shape != (width,):
        found = len(given) if given.ndim == 1 else f"a {type(names).__name__}"
        raise ValueError(
            f"feature_names must list a name for each of the {width} columns in order, but it "
            f"gives {found}"
        )
    texts = tuple(map(str, given.tolist()))
    if len(set(texts)) < width:
        [(name, count)] = Counter(texts).most_common(1)
        raise ValueError(f"feature_names has {name!r} {count} times; give each column its own name")
    return texts
