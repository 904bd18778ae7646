"""The one way from the user's rows to the arrays that the core borrows."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.categories import listed
from equiclust._data.checks.examiner import Examiner
from equiclust._data.checks.mismatches import warn_of_positions
from equiclust._data.checks.review import Tally
from equiclust._data.checks.survey import Survey
from equiclust._data.foreign import ForeignTable
from equiclust._data.layout import Layout
from equiclust._data.learning import LayoutLearner
from equiclust._data.names import column_name, missing_columns, named
from equiclust._data.parts import Part
from equiclust._data.request import Request
from equiclust._data.roles import Roles, RowValues
from equiclust._data.rows import Rows
from equiclust._data.source import Results, Source, as_table, in_memory
from equiclust._data.sparse import Csr, checked_names


class Wide(Protocol):
    @property
    def width(self) -> int: ...


@dataclass(frozen=True)
class Reader:
    """Reads rows by a fitted model's layout, or else learns the layout that a fit requests."""

    roles: Roles = field(default_factory=Roles)
    request: Request = field(default_factory=Request)
    model: Layout | None = None
    owner: str = "the model"
    keys: tuple[str, ...] = ()
    """The columns that name each row's group."""
    feature_names: Any = None
    """For the columns of a matrix."""
    expects_array: bool = False
    """The model was fitted on a matrix, whatever names it has."""

    def read(self, X: Any, *, all_columns: bool = False) -> Rows:
        """Without `all_columns`, those that play no part are neither converted nor computed."""
        data, results = self.open(X)
        if isinstance(data, np.ndarray):
            return self._read_array(data)
        table, learner = self._narrow(data, all_columns)
        rows = self.read_frame(in_memory(table), learner)
        layout = self.match(rows.layout)
        own = None if layout is rows.layout else rows.layout
        return replace(rows, layout=layout, own_layout=own, results=results)

    def read_columns(self, X: Any) -> tuple[pl.DataFrame, LayoutLearner, Results]:
        """The columns that are needed, as they are."""
        data, results = self.open(X)
        if isinstance(data, np.ndarray):
            raise TypeError(
                f"the groups go by {listed(self.keys)}, which an array lacks; pass a frame"
            )
        table, learner = self._narrow(data)
        return in_memory(table), learner, results

    def read_sparse(self, X: Any, model: Wide | None) -> tuple[Csr, RowValues]:
        """For a fit that keeps the rows sparse, or for its model."""
        if model is None:
            self._refuse_columns()
        rows = Csr.of(X)
        self.check_width(rows.width, model)
        return rows, self.roles.values(None, rows.rows)

    def names_of(self, width: int) -> tuple[str, ...] | None:
        return None if self.feature_names is None else checked_names(self.feature_names, width)

    def read_for_fit(self, X: Any) -> Rows:
        rows = self.read(X)
        self.examine(Survey.of(rows.parts, self.request.skips), rows.layout, rows.tally)
        return rows

    def examine(self, table: Survey, layout: Layout, tally: Tally) -> None:
        """Judges the whole table of a fit."""
        Examiner(layout, self.request, is_new=self.model is None).examine(table, tally)

    def open(self, X: Any) -> Source:
        """The rows, with any level of a pandas index that is asked for by name as a column."""
        source = Source.of(X)
        if self.feature_names is not None and not isinstance(source.data, np.ndarray):
            raise TypeError("feature_names= is for a matrix; a frame's columns have their names")
        if not isinstance(source.data, ForeignTable):
            return source
        self.roles.require_aligned(source.results.index)
        wanted = self.model.inputs if self.model else [*map(column_name, self.request.items)]
        series = source.data.pandas
        # pandas gives one row as a series, which would be read as a column.
        is_series = self.model is not None and series is not None and series.ndim == 1
        if is_series and wanted[0] != series.name and wanted[0] in series.index:
            raise ValueError("X is one row as a series; pass a frame, such as df.iloc[[0]]")
        return source._replace(
            data=source.data.with_levels({*wanted, *self.roles.columns(), *self.keys})
        )

    def read_frame(
        self, frame: pl.DataFrame, learner: LayoutLearner, *, is_whole: bool = True
    ) -> Rows:
        """The rows in the learner's layout. A piece of a table has all of its own levels."""
        values, ids = self.roles.values(frame, frame.height), self.ids(frame)
        layout = learner.add(frame, values.weights).layout(is_whole=is_whole)
        _core.check_limits(frame.height, layout.width if is_whole else len(layout.columns), 1)
        return Rows(learner.parts(layout, frame, values), layout, frame, ids, learner.tally)

    def ids(self, frame: pl.DataFrame) -> pl.Series | None:
        """New rows need not have a model's id."""
        if (id := self.roles.id) is not None and id not in frame and self.model is None:
            raise missing_columns([id], frame.columns)
        return None if id is None else frame.get_column(id, default=None)

    def in_pieces(self, X: Any) -> tuple[pl.LazyFrame, Reader, LayoutLearner]:
        """A query of the columns that are needed, and what reads each of its pieces."""
        data = self.open(X).data
        assert not isinstance(data, np.ndarray), "an array is read in place"
        table, learner = self._narrow(data.lazy() if isinstance(data, pl.DataFrame) else data)
        query, roles = self.roles.moved_into(table.lazy())
        return query, replace(self, roles=roles), learner

    def repeatable(self, X: Any) -> Any:
        """A stream can be read only once, and a query may give other rows each time it runs."""
        if isinstance(X, pl.LazyFrame):
            schema = X.collect_schema()
            unused = schema.keys() - self._needed(schema, self._learner(schema))
            # These stay as nulls, since a selector may mean other columns in a part of the schema.
            nulls = (pl.lit(None, schema[name]).alias(name) for name in unused)
            return X.with_columns(nulls).collect()
        if hasattr(X, "read_all"):
            return X.read_all()
        return table if isinstance(table := as_table(X), pl.DataFrame) else X

    def match(self, layout: Layout) -> Layout:
        """The features of rows that were read in this layout. A model may take them by position."""
        if self.model is None or self.model is layout:
            return layout
        self.check_width(layout.width)
        if self.model.matches_by_position(layout.inputs):
            warn_of_positions(self.model, layout)
        return self.model

    def check_width(self, width: int, model: Wide | None = None) -> None:
        if (model := model or self.model) is not None and width != model.width:
            raise ValueError(
                f"X has {width} features, but {self.owner} is expecting {model.width} "
                "features as input"
            )

    def _narrow(
        self, table: pl.DataFrame | pl.LazyFrame | ForeignTable, all_columns: bool = False
    ) -> tuple[pl.DataFrame | pl.LazyFrame, LayoutLearner]:
        if isinstance(table, pl.DataFrame):
            if self.model is not None and not self.model.matches_by_position(table.columns):
                return table, LayoutLearner.knowing(self.model)
            return table, self._learner(table.schema)
        if isinstance(table, pl.LazyFrame):
            schema = table.collect_schema()
            learner = self._learner(schema)
            if not all_columns:
                table = table.select(named(self._needed(schema, learner)))
            return table, learner
        # Only a selector needs the types, and a weight that may name a struct's field.
        by_name = all(map(column_name, self.request.items))
        by_name &= self.model is not None or set(self.request.weightless) <= {*table.names}
        schema = pl.Schema(dict.fromkeys(table.names, pl.Null())) if by_name else table.schema()
        learner = self._learner(schema, table.index_columns)
        learner.request = learner.request._replace(orders=table.orders())
        return table.collect(None if all_columns else self._needed(schema, learner)), learner

    def _learner(self, schema: pl.Schema, index: Collection[str] = ()) -> LayoutLearner:
        if self.model is not None and not self.model.matches_by_position(schema):
            return LayoutLearner.knowing(self.model)
        # What a model takes by position is plain numbers.
        request = self.request if self.model is None else Request()
        return LayoutLearner(
            request, request.chosen(schema, {*self.roles.columns(), *self.keys, *index})
        )

    def _needed(self, schema: pl.Schema, learner: LayoutLearner) -> list[str]:
        needed = {*(learner.names or ()), *self.keys, *self.roles.inputs(schema)}
        # New rows need not have a model's id.
        if self.roles.id is not None and (self.model is None or self.roles.id in schema):
            needed.add(self.roles.id)
        if absent := sorted(needed - schema.keys()):
            raise missing_columns(absent, schema)
        return [name for name in schema if name in needed]

    def _refuse_columns(self) -> None:
        if self.request.features is not None or self.roles.id is not None:
            raise TypeError(
                "features= and id= name columns, which an array lacks; pass a frame, or give a "
                "matrix its names with fit(X, feature_names=)"
            )

    def _read_array(self, matrix: NDArray[Any]) -> Rows:
        scale = self.request.scale
        if self.model is None:
            self._refuse_columns()
        if (self.model and not self.model.is_numeric) or (
            isinstance(scale, Mapping) and "category" in scale.values()
        ):
            raise TypeError("an array has no categories or dates; pass a frame")
        rows, width = matrix.shape
        self.check_width(width)
        numbers = matrix.view(np.uint8) if matrix.dtype == np.bool_ else matrix
        panel = numbers if numbers.flags.f_contiguous else np.ascontiguousarray(numbers)
        part = Part(rows, [panel], *self.roles.values(None, rows))
        if self.model is not None and not self.expects_array:
            warn_of_positions(self.model, None)
        names = self.names_of(width)
        layout = self.model or (Layout.named(names) if names else Layout.numbered(width))
        return Rows([part], layout, matrix, results=Results("numpy"))
