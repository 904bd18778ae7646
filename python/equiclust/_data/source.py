"""What kind of thing the user's rows came in. It is found once, and results follow it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.arrays import as_matrix
from equiclust._data.dtypes import blanked
from equiclust._data.foreign import ForeignTable, pandas_index


class Results(NamedTuple):
    """Wraps per-row results as the users of a library expect them."""

    library: Literal["numpy", "pandas", "polars"] = "polars"
    index: Any = None
    """That of a pandas frame."""

    def labels(self, labels: NDArray[np.uint32], dtype: pl.DataType) -> Any:
        if self.library == "polars":
            return label_series(labels, dtype)
        # As a signed number, the core's mark for no label is -1.
        numbers = labels.view(np.int32)
        if self.library == "numpy" or not isinstance(dtype, pl.Enum):
            return numbers
        import pandas as pd

        # A Categorical has no index, so pandas assigns it by position, as it does an array.
        return pd.Categorical.from_codes(numbers, pd.Index(dtype.categories.to_list()))

    def table(self, values: NDArray[np.float64], names: Sequence[str], kind: str | None) -> Any:
        """A "pandas" or "polars" frame, or else the array."""
        if kind == "pandas":
            import pandas as pd

            return pd.DataFrame(values, self.index, list(names), copy=False)
        if kind != "polars":
            return values
        if values.flags.c_contiguous:
            frame = pl.Series(values).arr.to_struct(list(names)).struct.unnest()
        else:
            frame = pl.DataFrame(dict(zip(names, values.T, strict=True)))
        unlabelled = np.isnan(values[:, 0])
        return blanked(frame, pl.Series(unlabelled)) if unlabelled.any() else frame


def label_series(labels: NDArray[np.uint32], dtype: pl.DataType | None = None) -> pl.Series:
    series = pl.Series("cluster", labels)
    if len(labels) and labels[labels.argmax()] == _core.NO_LABEL:
        series = series.scatter(np.flatnonzero(labels == _core.NO_LABEL), None)
    if isinstance(dtype, pl.Enum):
        return pl.Series("cluster", dtype.categories, dtype).gather(series)
    return series


class Source(NamedTuple):
    """The user's rows, not yet converted or computed."""

    data: pl.DataFrame | pl.LazyFrame | ForeignTable | NDArray[Any]
    results: Results

    @classmethod
    def of(cls, X: Any) -> Source:
        if isinstance(X, Source):
            return X
        if (table := as_table(X)) is None:
            return cls(as_matrix(X), Results("numpy"))
        index = pandas_index(X)
        return cls(table, Results("polars" if index is None else "pandas", index))

    @property
    def columns(self) -> list[str]:
        if isinstance(self.data, ForeignTable):
            return self.data.names
        return [] if isinstance(self.data, np.ndarray) else self.data.collect_schema().names()


def as_table(X: Any) -> pl.DataFrame | pl.LazyFrame | ForeignTable | None:
    """None for an array. A stream is read to its end."""
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        return X
    if isinstance(X, pl.Series):
        return X.to_frame()
    if foreign := ForeignTable.of(X):
        return foreign
    if hasattr(X, "to_delayed") or (isinstance(X, list) and X and isinstance(X[0], pl.LazyFrame)):
        raise TypeError("partitioned input needs fit(..., client=); or collect it into one frame")
    if not hasattr(X, "__arrow_c_stream__"):
        return None
    return pl.Series("column_0", X).to_frame() if hasattr(X, "chunks") else pl.DataFrame(X)


def in_memory(table: pl.DataFrame | pl.LazyFrame | ForeignTable) -> pl.DataFrame:
    return table if isinstance(table, pl.DataFrame) else table.collect()


def as_points(X: Any) -> Any:
    """Given centres as a Polars frame if they have named columns, and else as they are."""
    if pandas_index(X) is not None and X.ndim == 2 and list(X.columns) == [*range(X.shape[1])]:
        return X.to_numpy()
    table = as_table(X) if hasattr(X, "columns") else None
    return X if table is None else in_memory(table)
