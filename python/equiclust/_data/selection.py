"""Which columns play which part, and reading just those from a table or an array."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.arrays import as_matrix
from equiclust._data.foreign import ForeignTable, as_frame, in_memory, pandas_index
from equiclust._data.layout import Layout
from equiclust._data.learning import Examiner, Tally, layout_of, learnt, own_parts, tally_of
from equiclust._data.memory import require_room
from equiclust._data.mismatches import warn_of_positions
from equiclust._data.names import as_list, column_name, missing_columns, named
from equiclust._data.parts import Part, as_eligible, as_weights
from equiclust._data.per_row import per_row_series, require_aligned
from equiclust._data.request import Found, Request
from equiclust._data.rows import Rows
from equiclust._data.survey import Survey
from equiclust.typing import Features, PerRow

FORGOTTEN = True
"""Stands for per-row values that a fit was given and its model did not keep."""

# PyArrow stores a pandas index that has no name in `__index_level_0__`, and so on.
_UNNAMED_INDEX = "__index_level_"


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
    request: Request | None = field(default=None, kw_only=True)
    """That of the fit or refit that the rows are read for."""
    is_learnt: bool = field(default=False, kw_only=True)
    """Whether `layout` was learnt from the table that it now reads."""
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

    def storable(self) -> Selection:
        """Only the names of columns. An expression can hold any values, as `is_in` does."""
        weights, eligible = (
            None if value is None else column_name(value) or FORGOTTEN
            for value in (self.weights, self.eligible)
        )
        return Selection(None, self.id, weights, eligible)

    @property
    def learning(self) -> Request | None:
        """The request, if the features are still to be learnt."""
        return self.request if self.layout is None else None

    def named(self) -> set[str | None]:
        """The columns that are asked for by name, which may also be levels of a pandas index."""
        features = [] if self.features is None else as_list(self.features)
        names = set(map(column_name, [*features, self.id, self.weights, self.eligible]))
        return names | set(self.layout.inputs if self.layout else self.names or ())

    def read(self, X: Any) -> Rows:
        frame, narrowed = self.narrow(X)
        if frame is None:
            rows, tally = self._read_array(as_matrix(X)), Tally()
        else:
            rows, tally = narrowed._read_frame(in_memory(frame), is_whole=True)
        if self.layout is not None and (frame is None or rows.by_position is not None):
            warn_of_positions(self.layout, rows.by_position)
        if self.request is not None:
            self.examine(Survey.of(rows.parts, self.request.skips), rows.layout, tally)
        return rows

    def examine(self, table: Survey, layout: Layout, tally: Tally) -> None:
        """Judges the whole table of a fit."""
        assert self.request is not None, "only a fit has rows to judge"
        Examiner(layout, self.request, is_new=self.layout is None).examine(table, tally)

    def read_piece(self, frame: pl.DataFrame) -> tuple[Rows, Tally]:
        """Some rows of a table whose levels are not known yet, and the levels that they have."""
        return self._read_frame(frame, is_whole=False)

    def _read_frame(self, frame: pl.DataFrame, *, is_whole: bool) -> tuple[Rows, Tally]:
        require_room(columns=frame.width)
        weights, eligible = self._per_row(frame, frame.height)
        ids = None if self.id is None else frame.get_column(self.id, default=None)
        if self.id is not None and ids is None and self.layout is None:
            raise missing_columns([self.id], frame.columns)
        layout, tally = self.layout, Tally()
        if layout is None or layout.matches_by_position(frame.columns):
            names = self._feature_names(frame.schema)
            features = frame if names == frame.columns else frame[names]
            if request := self.learning:
                layout = layout_of(features, request)
                tally = tally_of(layout, frame, weights, request.skips)
                layout = learnt(layout, tally, is_whole=is_whole)
            else:
                layout = Layout.of(features)
            self._check_width(layout.width)
        _core.check_limits(frame.height, layout.width if is_whole else len(layout.columns), 1)
        if self.layout is None or self.is_learnt:
            parts = own_parts(layout, frame, weights, eligible)
        else:
            parts = layout.parts(frame, weights, eligible)
        if self.layout is None or self.layout is layout:
            return Rows(parts, layout, frame, ids), tally
        return Rows(parts, self.layout, frame, ids, by_position=layout), tally

    def narrow(self, X: Any) -> tuple[pl.DataFrame | pl.LazyFrame | None, Selection]:
        """A table as Polars, or None for an array, and the selection to read it with.

        Columns that are not needed are neither converted nor computed.
        """
        if foreign := ForeignTable.of(X, self.named()):
            self._refuse_one_row(X)
            require_aligned("sample_weight", self.weights, X)
            require_aligned("eligible", self.eligible, X)
            by_name = self.features is None or all(map(column_name, as_list(self.features)))
            # A weight that names no column may name a struct's field.
            by_name &= set(self.learning.weightless if self.learning else ()) <= {*foreign.names}
            untyped = dict.fromkeys(foreign.names, pl.Null())
            schema = pl.Schema(untyped) if by_name else foreign.schema()
            resolved = self._resolve(schema, foreign.index)
            return foreign.frame(resolved._needed(schema)), resolved
        frame = as_frame(X)
        if not isinstance(frame, pl.LazyFrame):
            return frame, self
        resolved = self._resolve(frame.collect_schema())
        return resolved.prune(frame), resolved

    def _refuse_one_row(self, X: Any) -> None:
        """pandas gives one row as a series, which would be read as a column."""
        if self.layout is None or (index := pandas_index(X)) is None or X.ndim != 1:
            return
        if (first := self.layout.inputs[0]) != X.name and first in index:
            raise ValueError("X is one row as a series; pass a frame, such as df.iloc[[0]]")

    def _resolve(self, schema: pl.Schema, index: Collection[str] = ()) -> Selection:
        """Finds the features in the whole schema, since a selector may mean others in a part."""
        if self.layout is None or self.layout.matches_by_position(schema):
            names = Found(self._feature_names(schema, index))
            names.given = self.features
            return replace(self, names=names)
        return self

    def prune(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Only the columns that are needed."""
        schema = frame.collect_schema()
        needed = self._needed(schema)
        return frame.select(named([name for name in schema if name in needed]))

    def _needed(self, schema: pl.Schema) -> set[str]:
        if self.layout is None or self.layout.matches_by_position(schema):
            needed = set(self._feature_names(schema))
        else:
            needed = set(self.layout.inputs)
        for extra in (self.id, self.weights, self.eligible):
            if isinstance(extra, pl.Expr) and extra.meta.has_multiple_outputs():
                return set(schema)
            if isinstance(extra, str | pl.Expr):
                needed.update([extra] if isinstance(extra, str) else extra.meta.root_names())
        optional = {self.id} if self.layout else set()
        if absent := sorted(needed - set(schema) - optional):
            raise missing_columns(absent, schema)
        return needed

    def _feature_names(self, schema: pl.Schema, index: Collection[str] = ()) -> list[str]:
        if self.names is not None:
            return list(self.names)
        names = self._chosen_names(schema, index)
        if self.learning is None or not self.learning.weightless:
            return names
        # Columns that the user's own `features` passed over are gone from a narrowed frame.
        if not (isinstance(self.features, Found) and self.features.given is not None):
            self.learning.require_weightless(schema)
        return self.learning.with_weight(names)

    def _chosen_names(self, schema: pl.Schema, index: Collection[str]) -> list[str]:
        """An index, and a column that plays another part, are features only if they are named."""
        extras = (self.id, self.weights, self.eligible)
        taken = {extra if isinstance(extra, str) else column_name(extra) for extra in extras}
        taken.update(index)
        taken.update(name for name in schema if name.startswith(_UNNAMED_INDEX))
        if self.features is None:
            return [name for name in schema if name not in taken]
        names: list[str] = []
        for item in as_list(self.features):
            name = item if isinstance(item, str) and item in schema else column_name(item)
            if name is None:
                names += [found for found in _expand(item, schema) if found not in taken]
            elif name in schema:
                names.append(name)
            else:
                raise missing_columns([name], schema)
        return list(dict.fromkeys(names))

    def _check_width(self, width: int) -> None:
        if self.layout is not None and width != self.layout.width:
            raise ValueError(
                f"X has {width} features, but {self.owner} is expecting {self.layout.width} "
                "features as input"
            )

    def _read_array(self, matrix: NDArray[Any]) -> Rows:
        if self.layout is None and (self.features is not None or self.id is not None):
            raise TypeError("features= and id= name columns, which an array lacks; pass a frame")
        scale = self.request and self.request.scale
        if (self.layout and not self.layout.is_numeric) or (
            isinstance(scale, Mapping) and "category" in scale.values()
        ):
            raise TypeError("an array has no categories or dates; pass a frame")
        rows, width = matrix.shape
        self._check_width(width)
        numbers = matrix.view(np.uint8) if matrix.dtype == np.bool_ else matrix
        panel = numbers if numbers.flags.f_contiguous else np.ascontiguousarray(numbers)
        part = Part(rows, [panel], *self._per_row(None, rows))
        return Rows([part], self.layout or Layout.numbered(width), array=matrix)

    def _per_row(
        self, frame: pl.DataFrame | None, rows: int
    ) -> tuple[NDArray[np.float64] | None, NDArray[np.bool_] | None]:
        weights = eligible = None
        if self.weights is not None:
            weights = as_weights(per_row_series("sample_weight", self.weights, frame, rows))
        if self.eligible is not None:
            eligible = as_eligible(per_row_series("eligible", self.eligible, frame, rows))
        return weights, eligible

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
            reader = replace(reader, layout=None, request=self.learning)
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
        if self.layout is not None and self.layout.matches_by_position(layout.inputs):
            warn_of_positions(self.layout, layout)
        return self.layout or layout


def _expand(pattern: str | pl.Expr, schema: pl.Schema) -> list[str]:
    """The columns that a pattern or a selector stands for."""
    selector = pl.col(pattern) if isinstance(pattern, str) else pattern
    if not selector.meta.is_column_selection():
        raise ValueError(
            f"a model finds its features by name, so it cannot keep the expression {selector}; "
            "add it to the frame with with_columns, or use scale="
        )
    try:
        return pl.LazyFrame(schema=schema).select(selector).collect_schema().names()
    except pl.exceptions.ColumnNotFoundError as error:
        raise ValueError(f"features names a column that is not there: {error}") from None
