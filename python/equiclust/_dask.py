"""Fitting on Dask: partitions stay on the workers, and only requests and answers travel."""

from __future__ import annotations

import bisect
import itertools
import logging
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from equiclust import _core
from equiclust._features import Layout, Part
from equiclust._fitting import require_rows
from equiclust._inputs import Selection, as_frame
from equiclust._progress import Bar
from equiclust._settings import Settings

if TYPE_CHECKING:
    from distributed import Client

_log = logging.getLogger("equiclust")


def fit_on_workers(
    source: Any, selection: Selection, settings: Settings, client: Client
) -> tuple[_core.Fit, Layout, pl.Series | None]:
    """The fit, its features, and the prototypes' ids."""
    if settings.algorithm != "auto":
        raise ValueError(
            f'algorithm="{settings.algorithm}" sweeps the rows in one order, which a cluster does '
            'not have; use algorithm="auto"'
        )
    if isinstance(settings.init, np.ndarray) and settings.init.ndim == 1:
        raise ValueError("labels as init need the rows in memory; give prototypes instead")
    if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    partitions = _load_all(source, selection, client)
    try:
        shapes: list[_Shape] = _call(client, _Partition.shape, [(p,) for p in partitions])
        require_rows(sum(shape.rows for shape in shapes))
        layout = _common_layout(shapes)
        filled = [p for p, shape in zip(partitions, shapes, strict=True) if shape.rows]
        starts = list(itertools.accumulate((s.rows for s in shapes if s.rows), initial=0))
        courier = _Courier(client, filled, starts, layout, settings)
        options, weighted = settings.options(layout, starts[-1]), selection.weights is not None
        with Bar(settings) as bar:
            job = (layout.names, settings.n_threads, bar.update)
            fit = _core.fit_remote(courier, (starts[-1], layout.width), weighted, options, job)
        places = [(p, bisect.bisect(starts, p) - 1) for p in fit.summary()["positions"] or []]
        ids = _call(client, _Partition.id, [(filled[i], p - starts[i]) for p, i in places])
        return fit, layout, pl.concat(ids) if ids and ids[0] is not None else None
    finally:
        client.cancel(partitions)  # type: ignore[no-untyped-call]


def _load_all(source: Any, selection: Selection, client: Client) -> list[Any]:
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
    return list(client.compute([load(piece, _Opaque(selection)) for piece in pieces]))  # type: ignore[no-untyped-call]


def _call(client: Client, function: Any, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
    if not arguments:
        return []
    key = f"equiclust_{function.__name__}-{uuid.uuid4().hex}"
    keys = [(key, index) for index in range(len(arguments))]
    return list(client.gather(client.map(function, *zip(*arguments, strict=True), key=keys)))  # type: ignore[no-untyped-call]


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
    first, reference = filled[0]
    for index, shape in filled[1:]:
        for name in reference.types | shape.types:
            ours, theirs = (s.types.get(name, "absent") for s in (reference, shape))
            if str(ours) != str(theirs) and (
                "absent" in (str(ours), str(theirs)) or pl.Null not in (ours, theirs)
            ):
                raise ValueError(
                    f"column {name!r} is {ours} in partition {first} but {theirs} in partition "
                    f"{index}; cast or select so that all partitions have the same schema"
                )
        for column in set(reference.layout.columns) ^ set(shape.layout.columns):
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
        self._types = {name: rows.frame.schema[name] for name in rows.layout.inputs}
        self._parts: list[Part] = rows.parts
        self._reset()

    def _reset(self) -> None:
        self._worker: _core.Worker | None = None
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

    def serve(self, ticket: _Ticket) -> bytes | None:
        """The answer to the ticket's last request, or None if earlier ones are needed first."""
        with self._lock:
            if self._served < ticket.first:
                return None
            if self._worker is None:
                self._open(ticket)
            assert self._worker is not None
            job = (ticket.layout.names, ticket.threads, None)
            for request in ticket.requests[self._served - ticket.first :]:
                self._answer = self._worker.serve(self._ordered, request, job)
                self._served += 1
            return self._answer

    def _open(self, ticket: _Ticket) -> None:
        if self.shape().rows != ticket.rows:
            raise ValueError("a partition changed during the fit; its query must be repeatable")
        # Columns may come in another order here than in the first partition.
        order = [self._layout.columns.index(column) for column in ticket.layout.columns]
        self._ordered = [p._replace(panels=[p.panels[j] for j in order]) for p in self._parts]
        self._worker = _core.Worker(ticket.clusters, ticket.position)


class _Ticket:
    """Requests for one partition, from number `first` on."""

    def __init__(
        self,
        first: int,
        requests: list[bytes],
        span: tuple[int, int],
        layout: Layout,
        clusters: int,
        threads: int,
    ) -> None:
        self.layout = layout
        self.first, self.requests, self.clusters, self.threads = first, requests, clusters, threads
        self.position, self.rows = span[0], span[1] - span[0]


class _Courier:
    """Sends each request to every partition, and keeps it for any that must catch up."""

    def __init__(
        self,
        client: Client,
        partitions: list[Any],
        starts: list[int],
        layout: Layout,
        settings: Settings,
    ) -> None:
        self._layout = layout
        self._client, self._partitions, self._clusters = client, partitions, settings.n_clusters
        self._spans = list(itertools.pairwise(starts))
        self._requests: list[bytes] = []
        # Dask already runs as many partitions at once as a worker has threads.
        threads = client.nthreads().values()  # type: ignore[no-untyped-call]
        self._threads = settings.n_threads or max(
            1, min(sum(threads) // len(partitions), *threads, 4096)
        )

    def __call__(self, request: bytes) -> list[bytes]:
        self._requests.append(request)
        answers = self._send(range(len(self._partitions)), len(self._requests) - 1)
        behind = [index for index, answer in enumerate(answers) if answer is None]
        for index, answer in zip(behind, self._send(behind, 0), strict=True):
            answers[index] = answer
        received = sum(map(len, answers))
        _log.debug("pass: %d bytes to each partition, %d bytes back", len(request), received)
        return answers

    def _send(self, indices: Sequence[int], first: int) -> list[Any]:
        requests = self._requests[first:]
        tickets = [
            _Ticket(first, requests, self._spans[i], self._layout, self._clusters, self._threads)
            for i in indices
        ]
        partitions = [self._partitions[index] for index in indices]
        return _call(self._client, _Partition.serve, list(zip(partitions, tickets, strict=True)))
