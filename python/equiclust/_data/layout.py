"""Which columns of a frame are the features, and where each lies in a row of the matrix."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import Category, listed
from equiclust._data.checks.review import reviewed_columns
from equiclust._data.column import Column, Orders
from equiclust._data.dtypes import blanked
from equiclust._data.level_values import value_type
from equiclust._data.names import missing_columns, unnamed
from equiclust._data.parts import Part, as_parts
from equiclust.typing import Scale


@dataclass(frozen=True)
class Layout:
    """The feature columns, in order."""

    columns: tuple[Column, ...]
    guessed: frozenset[Column] = field(default=frozenset(), compare=False)
    """List columns that were null in every row, so that their width of 1 says nothing."""
    types: tuple[pl.DataType, ...] = field(default=(), compare=False)
    """The type that each column had. There are none for an array."""

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        scale: Scale = None,
        also: Callable[[], Sequence[Exception]] = tuple,
        orders: Orders = None,
    ) -> Layout:
        """Every column of the frame. The levels of its categories are still to be learnt."""
        if frame.width == 0:
            raise ValueError("there are no feature columns; name some with features=")
        found = reviewed_columns(frame, scale, also, orders)
        lists = (column for column, series in found.items() if isinstance(series.dtype, pl.List))
        guessed = frozenset(column for column in lists if found[column].count() == 0)
        types = tuple(value_type(series.dtype) for series in found.values())
        return cls(tuple(found), guessed, types)

    def completed_by(self, other: Layout) -> Layout:
        """Takes the widths that this layout guessed from that of other rows of the same table."""
        shown = {
            (column.name, column.field): column
            for column in other.columns
            if column.width is not None and column not in other.guessed
        }
        columns = []
        guessed = set()
        orders = {column.key: column.order for column in other.columns}
        for ours in self.columns:
            if orders.get(ours.key, ours.order) != ours.order:
                raise ValueError(
                    f"column {ours.title!r} has other levels, or another order of them, in some "
                    "rows; give it one type"
                )
            theirs = shown.get((ours.name, ours.field))
            if ours in self.guessed and theirs is None:
                guessed.add(ours)
            elif ours not in self.guessed and theirs is not None and theirs != ours:
                raise ValueError(
                    f"column {ours.title!r} has lists of {ours.width} values and lists of "
                    f"{theirs.width}; every row needs the same length"
                )
            columns.append(theirs or ours)
        return replace(self, columns=tuple(columns), guessed=frozenset(guessed))

    def without_rare_levels(self) -> Layout:
        """For a new model, which should not inherit the list that an older file holds."""
        if not any(column.category and column.category.rare for column in self.columns):
            return self
        return self.with_categories(
            c.category._replace(rare=()) for c in self.columns if c.category
        )

    def with_categories(self, categories: Iterable[Category]) -> Layout:
        """With these levels for its categories, in order."""
        if not self.has_categories:
            return self
        levels = iter(categories)
        columns = (
            c._replace(category=next(levels)) if c.kind == "category" else c for c in self.columns
        )
        return replace(self, columns=tuple(columns))

    def without_enums(self) -> Layout:
        """For a pickle, since an Enum lists levels that the model has no use for."""
        types = (pl.String() if isinstance(one, pl.Enum) else one for one in self.types)
        return replace(self, types=tuple(types))

    def require_widths(self) -> None:
        """Refuses a whole table in which a list never showed its width."""
        for column in self.columns:
            if column in self.guessed:
                raise ValueError(
                    f"column {column.title!r} is null or NaN in every row; fill it or leave it "
                    "out of the features"
                )

    @staticmethod
    @functools.lru_cache(maxsize=8)
    def numbered(width: int) -> Layout:
        """The columns of an array, named as Polars would name them."""
        return Layout.named(f"column_{j}" for j in range(width))

    @staticmethod
    def named(names: Iterable[str]) -> Layout:
        return Layout(tuple(map(Column, names)))

    def matches_by_position(self, names: Collection[str]) -> bool:
        """Whether these are an array's features, and none of them has one of these names."""
        return self._is_numbered and set(self.inputs).isdisjoint(names)

    @functools.cached_property
    def _is_numbered(self) -> bool:
        return self == Layout.numbered(len(self.columns))

    def placed_on(self, frame: pl.DataFrame) -> Layout:
        """The same features, as all the columns of this frame hold them in order."""
        vectors = [isinstance(dtype, pl.List | pl.Array) for dtype in frame.dtypes]
        own = {
            column.name: column.width is not None and not column.field for column in self.columns
        }
        if vectors == list(own.values()) and not (self.is_numeric and pl.Struct in frame.dtypes):
            names = dict(zip(own, frame.columns, strict=True))
            return replace(
                self, columns=tuple(c._replace(name=names[c.name]) for c in self.columns)
            )
        if self.is_numeric and frame.dtypes == [pl.List]:
            return Layout((Column(frame.columns[0], width=self.width),))
        if self.is_numeric and (placed := Layout.of(frame)).width == self.width:
            return placed
        raise ValueError(
            f"features= gives {listed(frame.columns)}, but the model needs columns that match its "
            f"{len(self.given_names)} features in order: {listed(self.given_names)}"
        )

    @functools.cached_property
    def has_names(self) -> bool:
        """Whether names say more than places do. One column of vectors is as good as an array."""
        if len(self.columns) == 1 and self.columns[0].width is not None:
            return False
        return any(name not in (str(j), f"column_{j}") for j, name in enumerate(self.inputs))

    @functools.cached_property
    def width(self) -> int:
        return sum(column.features for column in self.columns)

    @functools.cached_property
    def is_numeric(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    @functools.cached_property
    def has_categories(self) -> bool:
        return any(column.kind == "category" for column in self.columns)

    @functools.cached_property
    def spans(self) -> list[slice]:
        """Where each column's features lie."""
        ends = itertools.accumulate((column.features for column in self.columns), initial=0)
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    @functools.cached_property
    def column_of(self) -> NDArray[np.intp]:
        """The number of each feature's column."""
        return np.repeat(np.arange(len(self.columns)), [c.features for c in self.columns])

    def type_of(self, column: int) -> pl.DataType | None:
        return self.types[column] if self.types else None

    @functools.cached_property
    def names(self) -> list[str]:
        """One name per feature. All of a category's features have its name."""
        counts = Counter(column.title for column in self.columns)
        names = []
        for column in self.columns:
            name, member, width = column[:3]
            if member is not None:
                name = member if counts[member] == 1 else f"{name}.{member}"
            names += (
                [name] * column.features
                if width is None
                else [f"{name}[{j}]" for j in range(width)]
            )
        return names

    @functools.cached_property
    def given_names(self) -> list[str]:
        """The features as the user counts them, with a category once."""
        if not self.has_categories:
            return self.names
        spans = zip(self.columns, self.spans, strict=True)
        return [name for column, span in spans for name in self.names[span][: column.width or 1]]

    @functools.cached_property
    def inputs(self) -> list[str]:
        """The names of the frame's columns."""
        return list(dict.fromkeys(column.name for column in self.columns))

    def parts(
        self,
        frame: pl.DataFrame,
        weights: NDArray[np.float64] | None = None,
        eligible: NDArray[np.uint8] | None = None,
    ) -> list[Part]:
        """The features of a frame, matched by name, and not copied where that can be helped."""
        columns = zip(self.find(frame), self.columns, strict=True)
        counted = weights > 0 if weights is not None and not self.is_numeric else None
        found = [column.encode(series, counted) for series, column in columns]
        return as_parts(found, weights, eligible)

    def matrix(self, frame: pl.DataFrame) -> NDArray[np.float64]:
        return np.vstack([part.take(slice(None)) for part in self.parts(frame)])

    def series(self, matrix: NDArray[Any]) -> Iterator[pl.Series]:
        """The reverse of `matrix`, with a struct's fields as columns."""
        for number, (column, span) in enumerate(zip(self.columns, self.spans, strict=True)):
            yield column.decode(matrix[:, span], self.type_of(number))

    def frame(self, matrix: NDArray[Any]) -> pl.DataFrame:
        """The input columns that hold these features, in the matrix's own type."""
        return self.assemble(self.series(matrix))

    def select(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The input columns of a frame, without any struct field that is not a feature."""
        return self.assemble(self.find(frame))

    def without_ragged_lists(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The input columns, with null in the whole of any row that has a list of another width."""
        ragged = [
            unnamed(series).list.len() != column.width
            for series, column in zip(self.find(frame), self.columns, strict=True)
            if isinstance(series.dtype, pl.List) and column.width is not None
        ]
        if not any(rows.any() for rows in ragged):
            return frame
        return blanked(self.select(frame), pl.select(pl.any_horizontal(ragged)).to_series())

    def assemble(self, features: Iterable[pl.Series]) -> pl.DataFrame:
        """The reverse of `find`."""
        inputs: dict[str, pl.Series] = {}
        fields: dict[str, list[pl.Series]] = {}
        for column, series in zip(self.columns, features, strict=True):
            if column.field is None:
                inputs[column.name] = series
            else:
                fields.setdefault(column.name, []).append(series)
        inputs |= {name: pl.DataFrame(members).to_struct(name) for name, members in fields.items()}
        return pl.DataFrame([inputs[name] for name in self.inputs])

    def find(self, frame: pl.DataFrame) -> Iterator[pl.Series]:
        """Each column of features as it is in the frame, with a struct's fields as columns."""
        available = {series.name: series for series in frame.get_columns()}
        fields: dict[str, dict[str, pl.Series]] = {}
        for number, column in enumerate(self.columns):
            series = available.get(column.name)
            if series is not None and column.field is not None:
                # `struct.field` would read some names as patterns.
                if column.name not in fields and isinstance(series.dtype, pl.Struct):
                    fields[column.name] = series.struct.unnest().to_dict()
                series = fields.get(column.name, {}).get(column.field)
            if series is None:
                raise missing_columns([column.title], available)
            yield column.as_read(series, self.type_of(number))
