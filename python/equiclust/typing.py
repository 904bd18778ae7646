"""The types in equiclust's signatures, for annotating code that calls it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

__all__ = [
    "Algorithm",
    "ArrowStream",
    "ColumnScale",
    "Data",
    "Dialect",
    "FeatureWeights",
    "Features",
    "Frame",
    "Fuzziness",
    "Init",
    "Missing",
    "NativeFrame",
    "Output",
    "PandasTable",
    "PerRow",
    "Progress",
    "RandomState",
    "Scale",
    "SparseMatrix",
    "Subject",
]


class ArrowStream(Protocol):
    """Anything that exports Arrow batches, such as a PyArrow table or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class PandasTable(Protocol):
    """A pandas frame or series, described without importing pandas."""

    @property
    def iloc(self) -> Any: ...


class SparseMatrix(Protocol):
    """A SciPy sparse matrix or array, described without importing SciPy."""

    def tocsr(self) -> Any: ...


NativeFrame: TypeAlias = pl.DataFrame | pl.LazyFrame | pl.Series | ArrowStream
"""Rows with named columns, whose results are Polars objects."""

Frame: TypeAlias = NativeFrame | PandasTable
"""Rows with named columns. Per-row results for pandas go by position, as in scikit-learn."""

Data: TypeAlias = Frame | ArrayLike | SparseMatrix
"""A frame, a 2-D array or a sparse matrix. Results for the last two are arrays."""

Features: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr]
"""One or more names, selectors or expressions."""

PerRow: TypeAlias = str | pl.Expr | ArrayLike
"""A value for each row: a column's name, an expression or an array."""

Init: TypeAlias = (
    ArrayLike
    | pl.DataFrame
    | PandasTable
    | Literal["k-means++", "random"]
    | Callable[..., ArrayLike]
    | None
)
"""Starting prototypes, a way to find them or, for `NashKMeans`, a label per row."""

RandomState: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
"""A seed, or a generator to draw one from. None is NumPy's global one."""

Fuzziness: TypeAlias = float | Literal["auto"]
"""The exponent m of fuzzy c-means."""

ColumnScale: TypeAlias = Literal[None, "auto", "standard", "robust", "log", "category", "ordinal"]
"""How one column is scaled."""

Scale: TypeAlias = (
    Literal[None, "auto", "standard", "robust", "log", "share", "unit"] | Mapping[Any, ColumnScale]
)
"""The space in which distances are measured: one scale for all columns, or one for some by name or
selector.
"""

FeatureWeights: TypeAlias = Mapping[Any, float] | None
"""What some columns' parts of the squared distance are multiplied by."""

Missing: TypeAlias = Literal["skip", "error", "partial"]
"""What becomes of a row with a null or NaN."""

Algorithm: TypeAlias = Literal["auto", "s-ibrc", "fs-ibrc", "lloyd", "elkan"]
"""How `NashKMeans` reaches an equilibrium."""

Progress: TypeAlias = bool | Literal["auto"]
"""Whether a fit shows a progress bar."""

Dialect: TypeAlias = Literal["duckdb", "postgres", "sqlite"]
"""A database that `to_sql` writes for."""

Subject: TypeAlias = Literal["members", "prototype"]
"""What a profile describes."""

Output: TypeAlias = Literal["label", "details", "prototypes"]
"""What a clustering expression gives."""
