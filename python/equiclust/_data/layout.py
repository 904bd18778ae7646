"""Which columns of a frame are the features, and where each lies in a row of the matrix."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.columns import blanked, list_lengths, shaped, width_of
from equiclust._data.memory import require_room
from equiclust._data.names import missing_columns
from equiclust._data.parts import Part, as_parts


class Column(NamedTuple):
    """A column of features: a number, `width` numbers, or one `field` of a struct."""

    name: str
    field: str | None = None
    width: int | None = None

    @property
    def title(self) -> str:
        return self.name if self.field is None else self.field


@dataclass(frozen=True)
class Layout:
    """The feature columns, in order."""

    columns: tuple[Column, ...]
    guessed: frozenset[Column] = field(default=frozenset(), compare=False)
    """List columns that were null in every row, so that their width of 1 says nothing."""

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Layout:
        """Every column of the frame."""
        if frame.width == 0:
            raise ValueError("there are no feature columns; name some with features=")
        require_room(columns=frame.width)
        found: dict[Column, pl.Series] = {}
        for series in frame.get_columns():
            if isinstance(series.dtype, pl.Struct):
                members = series.struct.unnest().get_columns()
                found |= {Column(series.name, one.name, width_of(one)): one for one in members}
            else:
                found[Column(series.name, None, width_of(series))] = series
        lists = (column for column, series in found.items() if isinstance(series.dtype, pl.List))
        return cls(tuple(found), frozenset(c for c in lists if found[c].count() == 0))

    def completed_by(self, other: Layout) -> Layout:
        """Takes the widths that this layout guessed from that of other rows of the same table."""
        shown = {
            (column.name, column.field): column
            for column in other.columns
            if column.width is not None and column not in other.guessed
        }
        columns = []
        guessed = set()
        for ours in self.columns:
            theirs = shown.get((ours.name, ours.field))
            if ours in self.guessed and theirs is None:
                guessed.add(ours)
            elif ours not in self.guessed and theirs is not None and theirs != ours:
                raise ValueError(
                    f"column {ours.title!r} has lists of {ours.width} values and lists of "
                    f"{theirs.width}; every row needs the same length"
                )
            columns.append(theirs or ours)
        return Layout(tuple(columns), frozenset(guessed))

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
        return Layout(tuple(Column(f"column_{j}") for j in range(width)))

    def matches_by_position(self, names: Collection[str]) -> bool:
        """Whether these are an array's features, and none of them has one of these names."""
        return self == Layout.numbered(len(self.columns)) and set(self.inputs).isdisjoint(names)

    @functools.cached_property
    def width(self) -> int:
        return sum(1 if column.width is None else column.width for column in self.columns)

    @functools.cached_property
    def names(self) -> list[str]:
        """One name per feature."""
        counts = Counter(column.title for column in self.columns)
        names = []
        for name, member, width in self.columns:
            if member is not None:
                name = member if counts[member] == 1 else f"{name}.{member}"
            names += [name] if width is None else [f"{name}[{j}]" for j in range(width)]
        return names

    @functools.cached_property
    def inputs(self) -> list[str]:
        """The names of the frame's columns."""
        return list(dict.fromkeys(column.name for column in self.columns))

    def parts(
        self,
        frame: pl.DataFrame,
        weights: NDArray[np.float64] | None = None,
        eligible: NDArray[np.bool_] | None = None,
    ) -> list[Part]:
        """The features of a frame, matched by name, and not copied where that can be helped."""
        columns = zip(self.find(frame), self.columns, strict=True)
        found = [shaped(series, column.width) for series, column in columns]
        return as_parts(found, weights, eligible)

    def matrix(self, frame: pl.DataFrame) -> NDArray[np.float64]:
        return np.vstack([part.take(slice(None)) for part in self.parts(frame)])

    def series(self, matrix: NDArray[Any]) -> Iterator[pl.Series]:
        """The reverse of `matrix`, with a struct's fields as columns."""
        require_room(values=matrix.size, columns=len(self.columns))
        start = 0
        for column in self.columns:
            span = start if column.width is None else slice(start, start + column.width)
            yield pl.Series(column.title, np.ascontiguousarray(matrix[:, span]))
            start += column.width or 1

    def frame(self, matrix: NDArray[Any]) -> pl.DataFrame:
        """The input columns that hold these features, in the matrix's own type."""
        return self.assemble(self.series(matrix))

    def select(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The input columns of a frame, without any struct field that is not a feature."""
        return self.assemble(self.find(frame))

    def without_ragged_lists(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The input columns, with null in the whole of any row that has a list of another width."""
        ragged = [
            list_lengths(series) != column.width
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
        require_room(columns=frame.width + len(self.columns))
        available = {series.name: series for series in frame.get_columns()}
        fields: dict[str, dict[str, pl.Series]] = {}
        for column in self.columns:
            series = available.get(column.name)
            if series is not None and column.field is not None:
                # `struct.field` would read some names as patterns.
                if column.name not in fields and isinstance(series.dtype, pl.Struct):
                    fields[column.name] = series.struct.unnest().to_dict()
                series = fields.get(column.name, {}).get(column.field)
            if series is None:
                raise missing_columns([column.title])
            yield series
