"""An estimator's arguments, in any of their forms, as rows for the core."""

from __future__ import annotations

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from equiclust import _core
from equiclust._data.arrays import readable, unmasked
from equiclust._data.foreign import ForeignTable, to_series
from equiclust._data.layout import (
    Layout,
    Part,
    as_eligible,
    as_weights,
    is_pattern,
    missing_columns,
    named,
)
from equiclust._data.memory import gather, require_room

Features: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr]
PerRow: TypeAlias = str | pl.Expr | ArrayLike

FORGOTTEN = True
"""Stands for per-row values that a fit was given and its model did not keep."""

# PyArrow stores a pandas index that has no name in `__index_level_0__`, and so on.
_UNNAMED_INDEX = "__index_level_"

# While Polars looks for the type of Python objects, each takes the room of this many numbers.
_VALUES_PER_OBJECT = 8


@dataclass(frozen=True)
class Rows:
    """Rows in memory."""

    parts: list[Part]
    layout: Layout
    frame: pl.DataFrame | None = None
    """Where they came from, unless that was an array."""
    ids: pl.Series | None = None
    array: NDArray[Any] | None = None
    """Where they came from, unless that was a frame."""
    by_position: Layout | None = None
    """The frame's own features, if they were matched to `layout` by position."""

    def __len__(self) -> int:
        return sum(part.rows for part in self.parts)

    def weights(self) -> NDArray[np.float64]:
        weights = (np.ones(p.rows) if p.weights is None else p.weights for p in self.parts)
        return np.concatenate(list(weights))

    def reweighted(self, weights: NDArray[np.float64]) -> Rows:
        pieces = np.split(weights, np.cumsum([part.rows for part in self.parts[:-1]], dtype=int))
        parts = [part._replace(weights=w) for part, w in zip(self.parts, pieces, strict=True)]
        return replace(self, parts=parts)

    def take(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The features of some rows."""
        values, start = np.empty((len(rows), self.layout.width)), 0
        for part in self.parts:
            inside = (start <= rows) & (rows < start + part.rows)
            values[inside] = part.take(rows[inside] - start)
            start += part.rows
        return values

    def ids_at(self, rows: Sequence[int]) -> pl.Series | None:
        # `Series.gather` would read some names as patterns.
        return None if self.ids is None else gather(self.ids.to_frame(), rows).to_series()

    def originals(self, rows: Sequence[int]) -> pl.DataFrame | None:
        """Some rows of the columns `layout.inputs`, in the types that they came in.

        None for a float64 array, which has no types to keep, and may be slow to make a frame of.
        """
        if self.frame is None:
            assert self.array is not None, "rows come from a frame or an array"
            chosen_rows = self.array[list(rows)]
            return None if chosen_rows.dtype == np.float64 else self.layout.frame(chosen_rows)
        if self.by_position is None:
            return gather(self.layout.select(self.frame), list(rows))
        chosen = gather(self.frame, list(rows))
        features = (one for series in self.by_position.find(chosen) for one in _spread(series))
        return pl.DataFrame(dict(zip(self.layout.inputs, features, strict=True)))


def _spread(series: pl.Series) -> list[pl.Series]:
    """A column of numbers as it is, and one of arrays or lists as a column for each place."""
    if not series.dtype.is_nested():
        return [series]
    lists = series.arr.to_list() if isinstance(series.dtype, pl.Array) else series
    return [lists.list.get(place) for place in range(len(lists[0]))]


@dataclass(frozen=True)
class Selection:
    """Which columns play which part."""

    features: Features | None = None
    id: str | None = None
    weights: PerRow | None = None
    eligible: PerRow | None = None
    layout: Layout | None = field(default=None, kw_only=True)
    """The features of a fitted model, in place of `features`. The id is then optional."""
    names: Sequence[str] | None = field(default=None, kw_only=True)
    """The columns that `features` was found to mean. None of them is read as a pattern."""
    owner: str = field(default="the model", kw_only=True)

    def __post_init__(self) -> None:
        if self.id is not None and not isinstance(self.id, str):
            raise TypeError(f"id must be the name of a column, not {type(self.id).__name__}")

    def memorable(self) -> Selection:
        """What also applies to other rows, which an array of per-row values does not."""
        weights, eligible = (
            value if value is None or isinstance(value, str | pl.Expr) else FORGOTTEN
            for value in (self.weights, self.eligible)
        )
        return Selection(None, self.id, weights, eligible)

    def read(self, X: Any) -> Rows:
        frame, narrowed = self.narrow(X)
        if frame is None:
            return self._read_array(as_matrix(X))
        return narrowed._read_frame(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)

    def _read_frame(self, frame: pl.DataFrame) -> Rows:
        require_room(columns=frame.width)
        weights, eligible = self._per_row(frame, frame.height)
        ids = None if self.id is None else frame.get_column(self.id, default=None)
        if self.id is not None and ids is None and self.layout is None:
            raise missing_columns([self.id])
        layout = self.layout
        if layout is None or self._by_position(layout, frame.columns):
            names = self._feature_names(frame.schema)
            layout = Layout.of(frame if names == frame.columns else frame[names])
            self._check_width(layout.width)
        _core.check_limits(frame.height, layout.width, 1)
        parts = layout.parts(frame, weights, eligible)
        if self.layout is None or self.layout is layout:
            return Rows(parts, layout, frame, ids)
        return Rows(parts, self.layout, frame, ids, by_position=layout)

    def narrow(self, X: Any) -> tuple[pl.DataFrame | pl.LazyFrame | None, Selection]:
        """A table as Polars, or None for an array, and the selection to read it with.

        Columns that are not needed are neither converted nor computed.
        """
        if foreign := ForeignTable.of(X):
            by_name = self.features is None or all(map(column_name, as_list(self.features)))
            untyped = dict.fromkeys(foreign.names, pl.Null())
            schema = pl.Schema(untyped) if by_name else foreign.schema()
            resolved = self._resolve(schema, foreign.index)
            return foreign.frame(resolved._needed(schema)), resolved
        frame = as_frame(X)
        if not isinstance(frame, pl.LazyFrame):
            return frame, self
        resolved = self._resolve(frame.collect_schema())
        return resolved.prune(frame), resolved

    def _resolve(self, schema: pl.Schema, index: Collection[str] = ()) -> Selection:
        """Finds the features in the whole schema, since a selector may mean others in a part."""
        if self.layout is None or self._by_position(self.layout, schema.names()):
            return replace(self, names=self._feature_names(schema, index))
        return self

    def prune(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Only the columns that are needed."""
        schema = frame.collect_schema()
        needed = self._needed(schema)
        return frame.select(named([name for name in schema if name in needed]))

    def _needed(self, schema: pl.Schema) -> set[str]:
        if self.layout is None or self._by_position(self.layout, schema.names()):
            needed = set(self._feature_names(schema))
        else:
            needed = set(self.layout.inputs)
        for extra in (self.id, self.weights, self.eligible):
            if isinstance(extra, pl.Expr) and extra.meta.has_multiple_outputs():
                return set(schema)
            if isinstance(extra, str | pl.Expr):
                needed.update([extra] if isinstance(extra, str) else extra.meta.root_names())
        if absent := sorted(needed - {*schema, self.id if self.layout else None}):
            raise missing_columns(absent)
        return needed

    def _feature_names(self, schema: pl.Schema, index: Collection[str] = ()) -> list[str]:
        """An index, and a column that plays another part, are features only if they are named."""
        if self.names is not None:
            return list(self.names)
        extras = (self.id, self.weights, self.eligible)
        taken = {extra if isinstance(extra, str) else column_name(extra) for extra in extras}
        taken.update(index, (name for name in schema if name.startswith(_UNNAMED_INDEX)))
        if self.features is None:
            return [name for name in schema if name not in taken]
        names: list[str] = []
        for item in as_list(self.features):
            name = item if isinstance(item, str) and item in schema else column_name(item)
            if name is not None:
                if name not in schema:
                    raise missing_columns([name])
                names.append(name)
                continue
            item = pl.col(item) if isinstance(item, str) else item
            if not item.meta.is_column_selection():
                raise ValueError(
                    f"a model finds its features by name, so it cannot keep the expression {item}; "
                    "add it to the frame with with_columns, or use scale="
                )
            try:
                chosen = pl.LazyFrame(schema=schema).select(item).collect_schema()
            except pl.exceptions.ColumnNotFoundError as error:
                raise ValueError(f"features names a column that is not there: {error}") from None
            names += [name for name in chosen if name not in taken]
        return list(dict.fromkeys(names))

    @staticmethod
    def _by_position(layout: Layout, names: list[str]) -> bool:
        """A model of an array has no names of its own to match."""
        return layout == Layout.numbered(len(layout.columns)) and not {*layout.inputs} & {*names}

    def _check_width(self, width: int) -> None:
        if self.layout is not None and width != self.layout.width:
            raise ValueError(
                f"X has {width} features, but {self.owner} is expecting {self.layout.width} "
                "features as input"
            )

    def _read_array(self, matrix: NDArray[Any]) -> Rows:
        if self.layout is None and (self.features is not None or self.id is not None):
            raise TypeError("features= and id= name columns, which an array lacks; pass a frame")
        rows, width = matrix.shape
        self._check_width(width)
        numbers = matrix.view(np.uint8) if matrix.dtype == np.bool_ else matrix
        panel = numbers if numbers.flags.f_contiguous else np.ascontiguousarray(numbers)
        part = Part(rows, [panel], *self._per_row(None, rows))
        return Rows([part], self.layout or Layout.numbered(width), array=matrix)

    def _per_row(
        self, frame: pl.DataFrame | None, rows: int
    ) -> tuple[NDArray[np.float64] | None, NDArray[np.bool_] | None]:
        weights, eligible = self.weights, self.eligible
        return (
            None if weights is None else as_weights(_column("sample_weight", weights, frame, rows)),
            None if eligible is None else as_eligible(_column("eligible", eligible, frame, rows)),
        )

    def for_batches(self, X: Any) -> tuple[pl.LazyFrame, Selection]:
        """A query that can be read in pieces, and the selection to read each piece with.

        The weights and the mask move into the query. Features that a model takes by position are
        read under their own names, and `match` then pairs them with the model's.
        """
        table, reader = self.narrow(X)
        if table is None:
            raise TypeError("memory_limit= needs a LazyFrame; an array is used in place without it")
        query = table.lazy()
        reader = reader._resolve(query.collect_schema())
        query = reader.prune(query)
        if reader.names is not None:
            reader = replace(reader, layout=None)
        aliases: dict[str, Any] = {}
        for role in ("weights", "eligible"):
            value = getattr(self, role)
            if value is not None and not isinstance(value, str | pl.Expr):
                raise TypeError(
                    "with memory_limit= or client=, sample_weight and eligible must be column "
                    "names or expressions, since the rows have no fixed order"
                )
            if isinstance(value, pl.Expr) and column_name(value) is None:
                aliases[role] = f"__equiclust_{role}"
        computed = [getattr(self, role).alias(alias) for role, alias in aliases.items()]
        return query.with_columns(computed), replace(reader, **aliases)

    def match(self, layout: Layout) -> Layout:
        """The features of a fit on rows that were read in pieces, and that have this layout."""
        self._check_width(layout.width)
        return self.layout or layout


def as_list(features: object) -> list[str | pl.Expr]:
    if isinstance(features, str | pl.Expr):
        return [features]
    items = list(features) if hasattr(features, "__iter__") else [features]
    if not items:
        raise ValueError("features is empty; name at least one column")
    for item in items:
        if not isinstance(item, str | pl.Expr):
            raise TypeError(f"features must be names, selectors or expressions, not {item!r}")
    return [item for item in items if isinstance(item, str | pl.Expr)]


def column_name(item: object) -> str | None:
    """The one column that `item` stands for, unchanged, if it is a name or a plain `pl.col`."""
    if isinstance(item, str):
        return None if is_pattern(item) else item
    return item.meta.output_name() if isinstance(item, pl.Expr) and item.meta.is_column() else None


def _column(role: str, value: PerRow, frame: pl.DataFrame | None, rows: int) -> pl.Series:
    if isinstance(value, str | pl.Expr):
        if frame is None:
            raise TypeError(f"{role} refers to columns, which an array lacks; pass it as an array")
        if isinstance(value, str) and value in frame:
            return frame.get_column(value).alias(role)
        # What an expression needs cannot be known. This allows for a result and one step.
        require_room(values=2 * rows)
        try:
            selected = frame.with_columns(__equiclust=value)
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"{role} cannot be computed from the frame: {error}") from None
        return selected.get_column("__equiclust")
    if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Series):
        value = to_series(role, value)
    array = value if isinstance(value, pl.Series) else np.asanyarray(value)
    if array.shape != (rows,):
        raise ValueError(f"{role} must have one value for each of {rows} rows, not {array.shape}")
    if isinstance(array, pl.Series):
        return array
    if array.dtype.kind not in "biuf":
        items = array.tolist()
        require_room(values=_VALUES_PER_OBJECT * rows)
        return pl.Series(items, strict=False)
    numbers = readable(np.ascontiguousarray(array))
    require_room(nbytes=2 * numbers.nbytes)
    series = pl.Series(numbers)
    if np.ma.is_masked(array):
        return series.set(pl.Series(np.ma.getmaskarray(array)), None)
    return series


def as_frame(X: Any) -> pl.DataFrame | pl.LazyFrame | None:
    """Any kind of table as Polars, with all its columns, or None for an array."""
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        return X
    if isinstance(X, pl.Series):
        return X.to_frame()
    if foreign := ForeignTable.of(X):
        return foreign.frame()
    if hasattr(X, "to_delayed") or (isinstance(X, list) and X and isinstance(X[0], pl.LazyFrame)):
        raise TypeError("partitioned input needs fit(..., client=); or collect it into one frame")
    if not hasattr(X, "__arrow_c_stream__"):
        return None
    return pl.Series("column_0", X).to_frame() if hasattr(X, "chunks") else pl.DataFrame(X)


def as_matrix(X: Any) -> NDArray[Any]:
    """A 2-D array of Booleans, or of a type that the core reads."""
    if hasattr(X, "toarray"):
        raise TypeError("sparse input is not supported; make it dense with X.toarray()")
    matrix = np.asarray(unmasked(X))
    if matrix.ndim == 0:
        raise TypeError(f"X must be a frame or a 2-D array, not {type(X).__name__}")
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be 2-D, but its shape is {matrix.shape}. Reshape your data: "
            "X.reshape(-1, 1) makes one feature, and X.reshape(len(X), -1) flattens each row"
        )
    if matrix.shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        )
    _core.check_limits(len(matrix), matrix.shape[1], 1)
    kind, size = matrix.dtype.kind, matrix.dtype.itemsize
    if kind == "c":
        raise ValueError(
            "Complex data not supported; pass the real and imaginary parts as features"
        )
    if kind not in "biufO":
        raise TypeError(f"X holds {matrix.dtype}, but features must be numeric; use astype(float)")
    if kind == "O" or (kind == "f" and size not in (4, 8)):
        return matrix.astype(np.float32 if size == 2 else np.float64)
    return readable(matrix)
