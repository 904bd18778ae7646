"""The columns, or arrays, that play another part than a feature's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.arrays import readable
from equiclust._data.foreign import pandas_index, to_series
from equiclust._data.names import column_name
from equiclust._data.parts import as_eligible, as_weights
from equiclust.typing import PerRow

FORGOTTEN = True
"""Stands for per-row values that a fit was given and its model did not keep."""

_ARGUMENTS = ("sample_weight", "eligible", "keep")


class RowValues(NamedTuple):
    weights: NDArray[np.float64] | None = None
    eligible: NDArray[np.uint8] | None = None


@dataclass(frozen=True)
class Roles:
    """As the user gave them."""

    id: str | None = None
    weights: PerRow | None = None
    eligible: PerRow | None = None
    keep: PerRow | None = None

    def __post_init__(self) -> None:
        if self.id is not None and not isinstance(self.id, str):
            raise TypeError(f"id must be the name of a column, not {type(self.id).__name__}")

    @property
    def per_row(self) -> tuple[PerRow | None, ...]:
        return self.weights, self.eligible, self.keep

    def memorable(self) -> Roles:
        """What also applies to other rows, which an array of per-row values does not."""
        kept = (v if v is None or _is_in_frame(v) else FORGOTTEN for v in self.per_row)
        return Roles(self.id, *kept)

    def storable(self) -> Roles:
        """Only the names of columns. An expression can hold any values, as `is_in` does."""
        kept = (None if v is None else column_name(v) or FORGOTTEN for v in self.per_row)
        return Roles(self.id, *kept)

    def columns(self) -> set[str | None]:
        """Those that play a part as they are."""
        return {self.id, *(v if isinstance(v, str) else column_name(v) for v in self.per_row)}

    def inputs(self, schema: pl.Schema) -> set[str]:
        """The columns that the weights and the masks are computed from."""
        needed: set[str] = set()
        for value in self.per_row:
            if isinstance(value, pl.Expr):
                is_wide = value.meta.has_multiple_outputs()
                needed.update(schema if is_wide else value.meta.root_names())
            elif isinstance(value, str):
                needed.add(value)
        return needed

    def values(self, frame: pl.DataFrame | None, rows: int) -> RowValues:
        """`frame` is None if the rows are an array."""
        weights, eligible, keep = (
            None if value is None else _series(role, value, frame, rows)
            for role, value in zip(_ARGUMENTS, self.per_row, strict=True)
        )
        return RowValues(
            None if weights is None else as_weights(weights), as_eligible(eligible, keep)
        )

    def require_aligned(self, index: Any) -> None:
        """Values go by position, as in scikit-learn. In pandas they would go by label."""
        for role, value in zip(_ARGUMENTS, self.per_row, strict=True):
            own = pandas_index(value)
            if own is None or index is None or len(own) != len(index) or own.equals(index):
                continue
            if own.nlevels == index.nlevels and own.isin(index).all():
                raise ValueError(
                    f"{role} has the rows' index in another order; use .reindex(X.index) to match "
                    "by label, or .to_numpy() to match by position"
                )

    def moved_into(self, query: pl.LazyFrame) -> tuple[pl.LazyFrame, Roles]:
        """With each expression as a column, for a query that is read in pieces."""
        moved = []
        for role, value in zip(_ARGUMENTS, self.per_row, strict=True):
            if value is not None and not _is_in_frame(value):
                raise TypeError(
                    f"with memory_limit= or client=, {role} must be a column name or an "
                    "expression, since the rows have no fixed order"
                )
            if isinstance(value, pl.Expr) and column_name(value) is None:
                query = query.with_columns(value.alias(f"__equiclust_{role}"))
                value = f"__equiclust_{role}"
            moved.append(value)
        return query, Roles(self.id, *moved)


def _is_in_frame(value: object) -> bool:
    return isinstance(value, str | pl.Expr)


def _series(role: str, value: PerRow, frame: pl.DataFrame | None, rows: int) -> pl.Series:
    if isinstance(value, str | pl.Expr):
        if frame is None:
            raise TypeError(f"{role} refers to columns, which an array lacks; pass it as an array")
        return _from_frame(role, value, frame)
    if pandas_index(value) is not None and np.ndim(value) == 1:
        value = to_series(role, value)
    array = value if isinstance(value, pl.Series) else np.asanyarray(value)
    # The sums of a SciPy matrix's rows come as a column.
    if isinstance(array, np.matrix) and array.shape[1] == 1:
        array = array.A1
    if array.shape == () and role == "sample_weight":
        array = np.full(rows, array)
    if array.shape != (rows,):
        raise ValueError(f"{role} must have one value for each of {rows} rows, not {array.shape}")
    return array if isinstance(array, pl.Series) else _from_array(array)


def _from_frame(role: str, value: str | pl.Expr, frame: pl.DataFrame) -> pl.Series:
    if isinstance(value, str) and value in frame:
        return frame.get_column(value).alias(role)
    try:
        selected = frame.with_columns(__equiclust=value)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{role} cannot be computed from the frame: {error}") from None
    return selected.get_column("__equiclust")


def _from_array(array: NDArray[Any]) -> pl.Series:
    """A masked value becomes null."""
    if array.dtype.kind not in "biuf":
        return pl.Series(array.tolist(), strict=False)
    series = pl.Series(readable(np.ascontiguousarray(array)))
    if np.ma.is_masked(array):
        return series.set(pl.Series(np.ma.getmaskarray(array)), None)
    return series
