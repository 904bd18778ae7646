"""Fitting on Dask: partitions stay on the workers, and only requests and answers travel."""

from __future__ import annotations

import bisect
import itertools
import logging
import threading
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from equiclust import _core
from equiclust._features import Layout, Part
from equiclust._fitting import require_rows
from equiclust._inputs import Selection, as_frame
from equiclust._progress import Bar
from equiclust._settings import Settings

_log = logging.getLogger("equiclust")

# Bounds the driver's memory, however many partitions there are.
_FETCHED_AT_ONCE = 32


def fit_on_workers(
    source: Any, selection: Selection, settings: Settings, client: Any
) -> tuple[_core.Fit, Layout, pl.Series | None]:
    """The fit, its features, and the prototypes' ids."""
    if settings.algorithm != "auto":
        raise ValueError(
            f'algorithm="{settings.algorithm}" sweeps the rows in one order, which a cluster does '
            'not have; use algorithm="auto"'
        )
    settings.refuse_labels_as_init()
    if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    for extra in (selection.weights, selection.eligible):
        if isinstance(extra, pl.Expr) and not _is_row_by_row(extra):
            raise ValueError(
                f"each partition would compute {extra} from its own rows alone; add it to the "
                "partitions as a column, and pass that column's name"
            )
    partitions = _load_all(source, selection, client)
    try:
        return _fit(partitions, selection.weights is not None, settings, client)
    finally:
        client.cancel(partitions)


def _is_row_by_row(expression: pl.Expr) -> bool:
    """Older versions of Polars can tell this only of a plain column."""
    return bool(getattr(expression.meta, "is_row_separable", expression.meta.is_column)())


def _fit(
    partitions: list[Any], weighted: bool, settings: Settings, client: Any
) -> tuple[_core.Fit, Layout, pl.Series | None]:
    shapes: list[_Shape] = list(_call(client, _Partition.shape, [(p,) for p in partitions]))
    filled = [future for future, shape in zip(partitions, shapes, strict=True) if shape.rows]
    starts = list(itertools.accumulate((shape.rows for shape in shapes if shape.rows), initial=0))
    require_rows(starts[-1])
    layout, slots = _common_layout(shapes), list(client.nthreads().values()) or [1]
    # Dask already runs as many partitions at once as a worker has threads.
    threads = settings.n_threads or max(1, min(sum(slots) // len(filled), *slots))
    places = [
        _Place(start, end - start, layout, settings.n_clusters, threads)
        for start, end in itertools.pairwise(starts)
    ]
    courier = _Courier(client, list(zip(filled, places, strict=True)))
    options = settings.options(layout, starts[-1])
    with Bar(settings) as bar:
        job = (layout.names, settings.n_threads, bar.update)
        fit = _core.fit_remote(courier, (starts[-1], layout.width), weighted, options, job)
    homes = [(row, bisect.bisect(starts, row) - 1) for row in fit.summary()["positions"] or []]
    ids = list(_call(client, _Partition.id, [(filled[i], row - starts[i]) for row, i in homes]))
    return fit, layout, pl.concat(ids) if ids and ids[0] is not None else None


def _load_all(source: Any, selection: Selection, client: Any) -> list[Any]:
    """Futures of the partitions. Dask computes one again if its worker is lost."""
    from dask.delayed import delayed

    if hasattr(source, "to_delayed") and hasattr(source, "columns"):
        pieces = source.to_delayed()
    else:
        frames = [source] if isinstance(source, pl.LazyFrame) else source
        tables = pl.LazyFrame | pl.DataFrame
        if not isinstance(frames, Sequence) or not all(isinstance(f, tables) for f in frames):
            raise TypeError("with client=, X must be a list of LazyFrames or a Dask DataFrame")
        pieces = [_Opaque(frame) for frame in frames]
    load = delayed(_Partition, pure=False)
    return list(client.compute([load(piece, _Opaque(selection)) for piece in pieces]))


def _call(client: Any, function: Any, arguments: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
    """Starts all the calls at once, and fetches their results a few at a time."""
    name = f"equiclust_{function.__name__}-{uuid.uuid4().hex}"
    keys = [(name, index) for index in range(len(arguments))]
    futures = client.map(function, *zip(*arguments, strict=True), key=keys) if keys else []
    for start in range(0, len(futures), _FETCHED_AT_ONCE):
        yield from client.gather(futures[start : start + _FETCHED_AT_ONCE])


class _Opaque:
    """Keeps Dask from looking inside an argument."""

    def __init__(self, value: Any) -> None:
        self.value = value


@dataclass(frozen=True)
class _Shape:
    rows: int
    layout: Layout
    types: dict[str, pl.DataType]


def _common_layout(shapes: list[_Shape]) -> Layout:
    """The first partition's features, once all others are seen to have the same."""
    filled = [(index, shape) for index, shape in enumerate(shapes) if shape.rows]
    first, reference = min(filled, key=lambda item: len(item[1].layout.guessed))
    for index, shape in filled:
        for name in reference.types | shape.types:
            ours, theirs = reference.types.get(name), shape.types.get(name)
            # A column of nothing but nulls has no type of its own to disagree with.
            if ours is None or theirs is None or (ours != theirs and pl.Null not in (ours, theirs)):
                raise ValueError(
                    f"column {name!r} is {ours or 'absent'} in partition {first} but "
                    f"{theirs or 'absent'} in partition {index}; cast or select so that all "
                    "partitions have the same schema"
                )
        known = {column for column in shape.layout.columns if column not in shape.layout.guessed}
        for column in known - set(reference.layout.columns):
            if reference.layout.guessed or shape.types[column.name] == pl.Null:
                continue
            raise ValueError(
                f"column {column.name!r} has lists of different lengths in partitions {first} and "
                f"{index}; every row needs the same length"
            )
    return reference.layout


class _Partition:
    """One partition on a worker, with the state of the fit for its rows.

    The state is not pickled. A copy that Dask rebuilds or moves starts afresh and is sent every
    request again, which brings it to the same state.
    """

    def __init__(self, piece: Any, selection: _Opaque) -> None:
        frame = as_frame(piece.value if isinstance(piece, _Opaque) else piece)
        assert frame is not None, "only tables are loaded"
        query, chosen = selection.value.for_batches(frame.lazy())
        rows = chosen.read(query.collect())
        self._layout, self._ids = rows.layout, rows.ids
        names = [*rows.layout.inputs, *([] if rows.ids is None else [rows.ids.name])]
        self._types = {name: rows.frame.schema[name] for name in names}
        self._parts: list[Part] = rows.parts
        self._reset()

    def _reset(self) -> None:
        self._state: tuple[_core.Worker, list[Part]] | None = None
        self._served, self._answer, self._lock = 0, b"", threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("_layout", "_ids", "_types", "_parts")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset()

    def __sizeof__(self) -> int:
        return sum(panel.nbytes for part in self._parts for panel in part.panels)

    def shape(self) -> _Shape:
        return _Shape(sum(part.rows for part in self._parts), self._layout, self._types)

    def id(self, row: int) -> pl.Series | None:
        return None if self._ids is None else self._ids.gather([row])

    def serve(self, message: _Opaque) -> bytes | None:
        """Runs requests that are numbered from `first`, and answers the last.

        Returns None if earlier requests are needed first.
        """
        place, first, requests = message.value
        with self._lock:
            if self._served < first:
                return None
            worker, parts = self._state = self._state or self._open(place)
            job = (place.layout.names, place.threads, None)
            for request in requests[self._served - first :]:
                self._answer = worker.serve(parts, request, job)
                self._served += 1
            return self._answer

    def _open(self, place: _Place) -> tuple[_core.Worker, list[Part]]:
        if self.shape().rows != place.rows:
            raise ValueError("a partition changed during the fit; its query must be repeatable")
        # Columns may come in another order here, and one of only nulls may lack its true width.
        numbers, parts = {column: j for j, column in enumerate(self._layout.columns)}, []
        for part in self._parts:
            panels = [
                part.panels[numbers[column]]
                if column in numbers
                else np.full((part.rows, column.width or 1), np.nan, np.float32)
                for column in place.layout.columns
            ]
            parts.append(part._replace(panels=panels))
        return _core.Worker(place.clusters, place.position), parts


@dataclass(frozen=True)
class _Place:
    """What a partition must know about the fit that it is part of."""

    position: int
    rows: int
    layout: Layout
    clusters: int
    threads: int


class _Courier:
    """Sends each request to every partition, and keeps it for any that must catch up."""

    def __init__(self, client: Any, partitions: list[tuple[Any, _Place]]) -> None:
        self._client, self._partitions = client, partitions
        self._requests: list[bytes] = []

    def __call__(self, request: bytes) -> Iterator[bytes]:
        self._requests.append(request)
        answers, received = self._send(self._partitions, len(self._requests) - 1), 0
        for partition, answer in zip(self._partitions, answers, strict=True):
            answer = next(self._send([partition], 0)) if answer is None else answer
            received += len(answer)
            yield answer
        _log.debug("pass: %d bytes to each partition, %d bytes back", len(request), received)

    def _send(self, partitions: list[tuple[Any, _Place]], first: int) -> Iterator[Any]:
        requests = self._requests[first:]
        calls = [(future, _Opaque((place, first, requests))) for future, place in partitions]
        return _call(self._client, _Partition.serve, calls)
