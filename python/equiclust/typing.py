"""The types in equiclust's signatures, for annotating code that calls it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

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
    "Output",
    "PandasTable",
    "PerRow",
    "Progress",
    "Scale",
    "Subject",
]


class ArrowStream(Protocol):
    """Anything that exports Arrow batches, such as a PyArrow table or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class PandasTable(Protocol):
    """A pandas frame or series, described without importing pandas."""

    @property
    def iloc(self) -> Any: ...


Frame: TypeAlias = pl.DataFrame | pl.LazyFrame | pl.Series | ArrowStream | PandasTable
"""Rows with named columns. Results for them are Polars objects."""

Data: TypeAlias = Frame | ArrayLike
"""A frame or a 2-D array. Results for an array are arrays."""

Features: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr]
"""One or more names, selectors or expressions."""

PerRow: TypeAlias = str | pl.Expr | ArrayLike
"""A value for each row: a column's name, an expression or an array."""

Init: TypeAlias = ArrayLike | pl.DataFrame | None
"""Starting prototypes or, for `NashKMeans`, a label per row."""

Fuzziness: TypeAlias = float | Literal["auto"]
"""The exponent m of fuzzy c-means."""

ColumnScale: TypeAlias = Literal[None, "auto", "standard", "robust", "log", "category"]
"""How one column is scaled."""

Scale: TypeAlias = (
    Literal[None, "auto", "standard", "robust", "log", "share", "unit"] | Mapping[str, ColumnScale]
)
"""The space in which distances are measured: one scale for all columns, or one for some by name."""

FeatureWeights: TypeAlias = Mapping[str, float] | None
"""What some columns' parts of the squared distance are multiplied by."""

Missing: TypeAlias = Literal["skip", "error", "partial"]
"""What becomes of a row with a null or NaN."""

Algorithm: TypeAlias = Literal["auto", "s-ibrc", "fs-ibrc"]
"""How `NashKMeans` reaches an equilibrium."""

Progress: TypeAlias = bool | Literal["auto"]
"""Whether a fit shows a progress bar."""

Dialect: TypeAlias = Literal["duckdb", "postgres", "sqlite"]
"""A database that `to_sql` writes for."""

Subject: TypeAlias = Literal["members", "prototype"]
"""What a profile describes."""

Output: TypeAlias = Literal["label", "details", "prototypes"]
"""What a clustering expression gives."""
