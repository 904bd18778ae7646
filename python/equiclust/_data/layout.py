"""Frames to matrices: which columns are the features, and their values as the core borrows them."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from equiclust._data.memory import require_room

# The core reads these types in place. Other numbers are cast to Float64.
_NATIVE = frozenset(
    {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8}
    | {pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8}
)

# Float32 holds every value of these types.
_NARROW = frozenset({pl.Float32, pl.Int16, pl.Int8, pl.UInt16, pl.UInt8, pl.Boolean})

# Chunks that average fewer rows than this are cheaper to join than to visit one by one.
_LEAST_CHUNK_ROWS = 4096

# Joining chunks, casting and filling nulls may each make a copy of a column.
_STEPS_OF_A_COPY = 3


class Part(NamedTuple):
    """A run of rows: contiguous, aligned arrays of one or more features each, side by side."""

    rows: int
    panels: list[NDArray[Any]]
    weights: NDArray[np.float64] | None = None
    eligible: NDArray[np.bool_] | None = None

    def take(self, rows: NDArray[np.intp] | slice) -> NDArray[np.float64]:
        return np.column_stack([panel[rows].astype(np.float64) for panel in self.panels])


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
                found |= {Column(series.name, one.name, _width(one)): one for one in members}
            else:
                found[Column(series.name, None, _width(series))] = series
        lists = (column for column, series in found.items() if isinstance(series.dtype, pl.List))
        return cls(tuple(found), frozenset(c for c in lists if found[c].count() == 0))

    def completed_by(self, other: Layout) -> Layout:
        """Takes the widths that this layout guessed from that of other rows of the same table."""
        shown = {
            (column.name, column.field): column
            for column in other.columns
            if column.width is not None and column not in other.guessed
        }
        columns, guessed = [], set()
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

    @functools.cached_property
    def width(self) -> int:
        return sum(1 if column.width is None else column.width for column in self.columns)

    @functools.cached_property
    def names(self) -> list[str]:
        """One name per feature."""
        counts, names = Counter(column.title for column in self.columns), []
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
        found = [_shaped(series, column.width) for series, column in columns]
        if not 1 < found[0].n_chunks() <= frame.height // _LEAST_CHUNK_ROWS:
            return [Part(frame.height, _panels(found), weights, eligible)]
        bounds = list(itertools.accumulate(found[0].chunk_lengths(), initial=0))
        runs = [slice(start, end) for start, end in itertools.pairwise(bounds)]
        require_room(columns=len(runs) * len(found))
        panels = iter(_panels([series[run] for run in runs for series in found]))
        return [
            Part(
                run.stop - run.start,
                list(itertools.islice(panels, len(found))),
                None if weights is None else weights[run],
                None if eligible is None else eligible[run],
            )
            for run in runs
        ]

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
            _lengths(series) != column.width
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


def is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def named(names: Collection[str]) -> cs.Selector:
    """Whichever of these columns a frame has. `by_name` alone reads patterns in some releases."""
    selector = cs.by_name([name for name in names if not is_pattern(name)], require_all=False)
    for name in filter(is_pattern, names):
        selector |= cs.matches(f"^{pl.escape_regex(name)}$")
    return selector


def blanked(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """The frame with null in every column of the rows that are marked true."""
    require_room(nbytes=int(frame.estimated_size()), columns=frame.width)
    return frame.select(pl.when(~rows.fill_null(value=False)).then(pl.all()))


def missing_columns(names: Iterable[str]) -> ValueError:
    return ValueError(f"the frame has no column {', '.join(map(repr, names))}; add or rename it")


def _unnamed(series: pl.Series) -> pl.Series:
    """Many methods of a series select it by name, and so read a name like `^a$` as a pattern."""
    return series.alias("")


def _lengths(lists: pl.Series) -> pl.Series:
    # This leaves room for the caller to filter or compare them.
    require_room(values=2 * len(lists))
    return _unnamed(lists).list.len()


def _width(series: pl.Series) -> int | None:
    dtype = series.dtype
    if isinstance(dtype, pl.Array):
        width = dtype.size
    elif isinstance(dtype, pl.List):
        lengths = _lengths(series).drop_nulls()
        width = lengths[0] if len(lengths) else 1
    else:
        _check_numeric(series.name, dtype)
        return None
    _check_numeric(series.name, dtype.inner)
    if width == 0:
        raise ValueError(f"column {series.name!r} starts with an empty row; make it null instead")
    return width


def _check_numeric(name: str, dtype: Any) -> None:
    if type(dtype) in _NATIVE or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return
    if dtype.is_temporal():
        cast = f"pl.col({name!r}).to_physical()"
    elif dtype == pl.String:
        cast = f"pl.col({name!r}).cast(pl.Float64), or to_dummies for categories"
    else:
        cast = "to_dummies" if dtype in (pl.Categorical, pl.Enum) else "an expression of your own"
    raise TypeError(
        f"column {name!r} is {dtype}, but features must be numeric; "
        f"cast it with {cast}, or leave it out with features="
    )


def _shaped(series: pl.Series, width: int | None) -> pl.Series:
    """Checks the column's type and width, and turns lists into arrays."""
    dtype = series.dtype
    if width is None and type(dtype) in _NATIVE:
        return series
    if width is not None and dtype == pl.Null:
        require_room(values=len(series) * width)
        return series.cast(pl.Array(pl.Float32, width))
    found = _width(series)
    if width is not None and isinstance(dtype, pl.List):
        lengths = _lengths(series)
        for row in (lengths != width).arg_true().head(1):
            raise ValueError(
                f"column {series.name!r} has {lengths[row]} values in row {row}, not {width}; "
                "every row needs the same length"
            )
        require_room(values=_STEPS_OF_A_COPY * len(series) * width)
        return _unnamed(series).list.to_array(width)
    if found != width:
        raise ValueError(
            f"column {series.name!r} is {dtype}, but the model needs {width or 1} number(s) per row"
        )
    return series


def _panels(pieces: list[pl.Series]) -> list[NDArray[Any]]:
    """Each piece of a column as an array, which is a copy only where it has to be."""
    views = [_view(piece) for piece in pieces]
    sizes = [_size(piece) for piece, view in zip(pieces, views, strict=True) if view is None]
    if sizes:
        require_room(values=sum(sizes) + _STEPS_OF_A_COPY * max(sizes), columns=len(sizes))
    return [
        _copy(piece) if view is None else view for piece, view in zip(pieces, views, strict=True)
    ]


def _size(series: pl.Series) -> int:
    dtype = series.dtype
    return len(series) * (dtype.size if isinstance(dtype, pl.Array) else 1)


def _view(series: pl.Series) -> NDArray[Any] | None:
    """The values in place, if they are one chunk of a type that the core reads, with no null."""
    dtype = series.dtype
    if type(dtype.inner if isinstance(dtype, pl.Array) else dtype) not in _NATIVE:
        return None
    try:
        return series.to_numpy(allow_copy=False)
    except RuntimeError:
        return None


def _copy(series: pl.Series) -> NDArray[Any]:
    """The values, with NaN for null."""
    dtype = series.dtype
    if isinstance(dtype, pl.Array):
        if series.has_nulls() or type(dtype.inner) not in _NATIVE:
            wide = pl.Float32() if type(dtype.inner) in _NARROW else pl.Float64()
            series = series.cast(pl.Array(wide, dtype.size))
        values = series.to_numpy()
        if series.has_nulls():
            values = np.where(_unnamed(series).is_null().to_numpy()[:, None], np.nan, values)
        return np.ascontiguousarray(values)
    if type(dtype) not in _NATIVE:
        series = series.cast(pl.UInt8 if dtype == pl.Boolean else pl.Float64)
    return series.to_numpy()


def as_weights(series: pl.Series) -> NDArray[np.float64]:
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        raise TypeError(f"weights must be numbers, not {series.dtype}; cast them to Float64")
    if series.dtype == pl.Float64 and (view := _view(series)) is not None:
        return view
    require_room(values=_STEPS_OF_A_COPY * len(series))
    return series.cast(pl.Float64).to_numpy()


def as_eligible(series: pl.Series) -> NDArray[np.bool_]:
    """Null counts as false, as in `filter`."""
    if series.dtype != pl.Boolean:
        raise TypeError(f"eligible must be Boolean, not {series.dtype}; use a comparison")
    require_room(nbytes=_STEPS_OF_A_COPY * len(series))
    return series.fill_null(value=False).to_numpy()
