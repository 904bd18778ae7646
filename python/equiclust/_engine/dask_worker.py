"""A Dask worker's side of a fit: one partition's rows, and the state of the fit for them."""

from __future__ import annotations

import copy
import threading
import zlib
from collections.abc import Callable, Hashable, MutableMapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.categories import Levels
from equiclust._data.column import Column
from equiclust._data.layout import Layout
from equiclust._data.learning import LayoutLearner
from equiclust._data.notices import Notice, Notices
from equiclust._data.parts import Panel, Part, array_of, take
from equiclust._data.reader import Reader
from equiclust._engine.stored_rows import StoredRow, columns_to_keep, input_types
from equiclust._options.job import Job


@dataclass(frozen=True)
class Contents:
    """What the driver must know about a partition."""

    rows: int
    checksum: int
    layout: Layout
    types: dict[str, pl.DataType]
    learner: LayoutLearner
    notices: list[Notice]
    """A warning on a worker would never reach the user."""


@dataclass(frozen=True)
class Place:
    """What a partition must know about the fit that it is part of."""

    key: Hashable
    position: int
    checksum: int
    layout: Layout
    clusters: int
    threads: int


@dataclass(frozen=True)
class Requests:
    """A run of the fit's requests, numbered from `first`. Only number `wanted` needs an answer."""

    first: int
    run: list[bytes]
    wanted: int


class Opaque:
    """Keeps Dask from looking inside an argument."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _RowState:
    """The state of a partition's rows after it has `served` some requests."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._worker = _core.Worker(place.clusters, place.position)
        self.served = 0
        # Dask asks for sizes on another thread, which must not wait for a pass to end.
        self.nbytes = 0

    def advance(self, parts: list[Part], requests: Requests) -> bytes | int:
        if self.served < requests.first:
            return self.served
        job = Job(self._place.layout.names, self._place.threads)
        for request in requests.run[self.served - requests.first :]:
            answer = self._worker.serve(parts, request, job)
            self.served += 1
            self.nbytes = self._worker.nbytes
            if self.served > requests.wanted:
                return answer
        return self.served

    def save(self) -> tuple[Place, int, tuple[int, bytes]]:
        return self._place, self.served, self._worker.snapshot()

    @classmethod
    def load(cls, place: Place, served: int, snapshot: tuple[int, bytes]) -> _RowState:
        state = cls(place)
        state._worker.restore(*snapshot)
        state.served = served
        state.nbytes = state._worker.nbytes
        return state


class Partition:
    """Dask may spill it, copy it or build it again, so it counts the requests that it has served.

    Serving the same requests always leads to the same state. A copy that is behind says so, and
    is sent those that it missed.
    """

    def __init__(self, piece: Any, source: Opaque) -> None:
        reader: Reader
        reader, keeps_rows = source.value
        table = piece.value if isinstance(piece, Opaque) else piece
        query, reader, learner = reader.in_pieces(table)
        with Notices(silent=True) as notices:
            rows = reader.read_frame(query.collect(), learner, is_whole=False)
        checksum = _checksum(rows.parts)
        self._contents = Contents(
            len(rows), checksum, rows.layout, input_types(rows), learner, [*notices.given.values()]
        )
        self._parts: list[Part] = rows.parts
        self._kept = columns_to_keep(rows) if keeps_rows else pl.DataFrame()
        self._state: _RowState | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> tuple[Any, ...]:
        # Dask may spill or send a partition while a task is using it.
        with self._lock:
            saved = None if self._state is None else self._state.save()
        return self._contents, self._parts, self._kept, saved

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._contents, parts, self._kept, saved = state
        self._parts = [_copied(part) for part in parts]
        self._state = None if saved is None else _RowState.load(*saved)
        self._lock = threading.Lock()

    def __sizeof__(self) -> int:
        arrays = [array for part in self._parts for array in _arrays(part) if array is not None]
        rows = sum(array.nbytes for array in arrays) + int(self._kept.estimated_size())
        state = self._state
        return rows if state is None else rows + state.nbytes

    def contents(self) -> Contents:
        return self._contents

    def serve(self, place: Place, requests: Requests) -> bytes | int:
        """The wanted answer, or else the number of the request that it needs next."""
        parts = self._parts_for(place)
        with self._lock:
            state = self._state
            # A state that is past the wanted request, whose answer was lost, cannot go back.
            if state is None or state.served > requests.wanted:
                state = _RowState(place)
            try:
                self._state = state
                return state.advance(parts, requests)
            except BaseException:
                # The state is half changed, and Dask may run the task again.
                self._state = None
                raise

    def answer(self, place: Place, question: Callable[[list[Part]], object]) -> object:
        return question(self._parts_for(place))

    def stored_row(self, place: Place, position: int) -> StoredRow:
        row = position - place.position
        values = take(self._parts_for(place), place.layout.width, np.array([row]))
        return StoredRow.of(values[0], self._kept, row)

    def _parts_for(self, place: Place) -> list[Part]:
        """Columns may come in another order here, categories have their own levels, and a column of
        only nulls may lack its true width."""
        if self._contents.checksum != place.checksum:
            raise ValueError(
                "a partition had other rows when Dask computed it again; its query must give the "
                "same rows in the same order every time, so sort it or write it to a file first"
            )
        if self._contents.layout == place.layout:
            return self._parts
        own = {column.key: (j, column) for j, column in enumerate(self._contents.layout.columns)}

        def panel(part: Part, column: Column) -> Panel:
            number, ours = own.get(column.key, (0, None))
            found = part.panels[number]
            if ours == column:
                return found
            if column.category and ours and ours.category and isinstance(found, Levels):
                return column.category.renumber(found, ours.category)
            return np.full((part.rows, column.features), np.nan, np.float32)

        columns = place.layout.columns
        return [part._replace(panels=[panel(part, c) for c in columns]) for part in self._parts]


def serve(partition: Partition, message: Opaque) -> bytes | int:
    """The task that runs `Partition.serve`."""
    from distributed import get_worker

    place, requests = message.value
    reply = partition.serve(place, requests)
    worker = get_worker()
    # A worker's data belongs to its event loop's thread.
    worker.loop.add_callback(_store_again, worker.data, place.key, partition)
    return reply


def answer(partition: Partition, message: Opaque) -> object:
    """The task that runs `Partition.answer`."""
    return partition.answer(*message.value)


def stored_row(partition: Partition, message: Opaque) -> StoredRow:
    """The task that runs `Partition.stored_row`."""
    return partition.stored_row(*message.value)


def _store_again(data: MutableMapping[Any, Any], key: Hashable, partition: Partition) -> None:
    """Dask takes a value never to change. Told nothing, it would keep a partition's first size,
    and load one that is too large for its memory from the same old file for every pass."""
    if key in data:
        data[key] = partition


def _arrays(part: Part) -> list[NDArray[Any] | None]:
    return [*map(array_of, part.panels), part.weights, part.eligible]


def _copied(part: Part) -> Part:
    """Dask unpickles arrays as views of one buffer, at any offset. The core needs them aligned."""
    return Part(
        part.rows,
        [copy.deepcopy(panel) for panel in part.panels],
        None if part.weights is None else part.weights.copy(),
        None if part.eligible is None else part.eligible.copy(),
    )


def _checksum(parts: list[Part]) -> int:
    """Depends on the values and their order, but not on where the parts are cut."""
    checksum = 0
    for pieces in zip(*map(_arrays, parts), strict=True):
        for piece in pieces:
            if piece is not None:
                # Integers come as floats in a part where one of them is null.
                floats = np.ascontiguousarray(piece, np.promote_types(piece.dtype, np.float32))
                checksum = zlib.crc32(floats.ravel().data, checksum)
    return checksum
