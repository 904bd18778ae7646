"""Fitting on Dask: partitions stay on the workers, and only requests and answers travel."""

from __future__ import annotations

import bisect
import functools
import itertools
import logging
import tempfile
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from equiclust import _core
from equiclust._data.checks.survey import Survey
from equiclust._data.layout import Layout
from equiclust._data.learning import LayoutLearner
from equiclust._data.notices import warn_once
from equiclust._data.reader import Reader
from equiclust._engine.byte_log import ByteLog
from equiclust._engine.dask_worker import (
    Contents,
    Opaque,
    Partition,
    Place,
    Requests,
    answer,
    serve,
    stored_row,
)
from equiclust._engine.fit import checked, require_rows
from equiclust._engine.progress import Bar
from equiclust._engine.stored_rows import StoredRow, restore_rows
from equiclust._model.fitted import Fitted
from equiclust._model.record import cited_rows
from equiclust._options.job import Job
from equiclust._options.settings import Settings

_log = logging.getLogger("equiclust")

# Bounds the driver's memory, however many partitions there are.
_FETCHED_AT_ONCE = 32
# Bounds the answers that wait on a worker. With fewer, it would idle while the driver fetches them.
_TASKS_PER_THREAD = 4
# One task brings about twice this many bytes of old requests to a partition that is behind.
_REPLAY_BYTES = 2**20


def fit_on_workers(source: Any, reader: Reader, settings: Settings, client: Any) -> Fitted:
    _check_arguments(reader, settings, client)
    partitions = _load_all(source, reader, settings.method.cites_rows, client)
    try:
        return _fit(partitions, reader, settings, client)
    finally:
        client.cancel(partitions)


def _check_arguments(reader: Reader, settings: Settings, client: Any) -> None:
    """Refuses what needs all the rows in one place."""
    if (algorithm := settings.own.get("algorithm", "auto")) != "auto":
        raise ValueError(
            f'algorithm="{algorithm}" sweeps the rows in one order, which a cluster does '
            'not have; use algorithm="auto"'
        )
    settings.refuse_starts_that_need_all_rows()
    if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    for extra in reader.roles.per_row:
        if isinstance(extra, pl.Expr) and not _is_row_by_row(extra):
            raise ValueError(
                f"each partition would compute {extra} from its own rows alone; add it to the "
                "partitions as a column, and pass that column's name"
            )


def _is_row_by_row(expression: pl.Expr) -> bool:
    """Polars before 2.0 can tell this only of a plain column."""
    return bool(getattr(expression.meta, "is_row_separable", expression.meta.is_column)())


def _load_all(source: Any, reader: Reader, keeps_rows: bool, client: Any) -> list[Any]:
    """Futures of the partitions. Dask computes one again if its worker is lost."""
    from dask.delayed import delayed

    if hasattr(source, "to_delayed") and hasattr(source, "columns"):
        pieces = source.to_delayed()
    else:
        frames = [source] if isinstance(source, pl.LazyFrame) else source
        tables = pl.LazyFrame | pl.DataFrame
        if not isinstance(frames, Sequence) or not all(isinstance(f, tables) for f in frames):
            raise TypeError("with client=, X must be a list of LazyFrames or a Dask DataFrame")
        pieces = [Opaque(frame) for frame in frames]
    load = delayed(Partition, pure=False)
    return list(client.compute([load(piece, Opaque((reader, keeps_rows))) for piece in pieces]))


def _fit(partitions: list[Any], reader: Reader, settings: Settings, client: Any) -> Fitted:
    described = client.gather(_start(client, Partition.contents, partitions))
    filled = {index: contents for index, contents in enumerate(described) if contents.rows}
    rows = sum(contents.rows for contents in filled.values())
    require_rows(rows)
    types = _common_types(filled)
    learner = _joined(filled, types)
    common = learner.finish()
    layout = reader.match(common)
    threads = settings.n_threads or _threads_per_task(client, len(filled))
    placed = _place(partitions, filled, common, settings.n_clusters, threads)
    for notice in (notice for found in filled.values() for notice in found.notices):
        warn_once(notice.subject, notice.message)
    answers = functools.partial(_answers, client, placed)
    reader.examine(Survey(rows, answers, reader.request.skips), layout, learner.tally)

    options = settings.core_options(layout, rows)
    weighted = reader.roles.weights is not None
    with Bar(settings) as bar, tempfile.TemporaryFile(prefix="equiclust-") as history:
        transport = _Transport(client, placed, ByteLog(history))
        job = Job(layout.names, settings.n_threads, bar.update)
        fit = _core.fit_remote(transport, (rows, layout.width), weighted, options, job)
    stored = _fetch_rows(client, placed, cited_rows(checked(fit, settings)))
    return Fitted.of(fit, settings, layout, *restore_rows(stored, common, types, reader))


def _place(
    partitions: list[Any], filled: dict[int, Contents], layout: Layout, clusters: int, threads: int
) -> list[_Placed]:
    """The partitions that have rows, each with the position of its first row in the table."""
    placed = []
    position = 0
    for index, contents in filled.items():
        future = partitions[index]
        place = Place(future.key, position, contents.checksum, layout, clusters, threads)
        placed.append(_Placed(future, place))
        position += contents.rows
    return placed


def _answers(client: Any, placed: list[_Placed], question: object) -> Iterator[Any]:
    """Each partition's answer to a question about its parts."""
    messages = [Opaque((partition.place, question)) for partition in placed]
    futures = _start(client, answer, [partition.future for partition in placed], messages)
    for start in range(0, len(futures), _FETCHED_AT_ONCE):
        yield from client.gather(futures[start : start + _FETCHED_AT_ONCE])


def _fetch_rows(client: Any, placed: list[_Placed], positions: list[int]) -> list[StoredRow]:
    """Each of these rows, from the partition that holds it."""
    starts = [partition.place.position for partition in placed]
    homes = [placed[bisect.bisect(starts, position) - 1] for position in positions]
    messages = [Opaque((home.place, row)) for home, row in zip(homes, positions, strict=True)]
    futures = [home.future for home in homes]
    return list(client.gather(_start(client, stored_row, futures, messages)))


def _start(client: Any, function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
    """Like `map`, but Dask neither hashes the arguments nor reuses an earlier result."""
    name = f"equiclust_{function.__name__}-{uuid.uuid4().hex}"
    keys = [(name, index) for index in range(len(arguments[0]))]
    return list(client.map(function, *arguments, key=keys)) if keys else []


def _threads_per_task(client: Any, partitions: int) -> int:
    """Dask already runs as many partitions at once as a worker has threads."""
    threads: list[int] = list(client.nthreads().values()) or [1]
    return max(1, min(sum(threads) // partitions, *threads))


def _common_types(partitions: dict[int, Contents]) -> dict[str, pl.DataType]:
    """The type of each column, once all partitions are seen to agree on it."""
    types = {}
    for name in dict.fromkeys(name for found in partitions.values() for name in found.types):
        found = {index: contents.types.get(name) for index, contents in partitions.items()}
        # A column of nothing but nulls has no type of its own to disagree with.
        typed = [(index, dtype) for index, dtype in found.items() if dtype != pl.Null]
        for (first, ours), (second, theirs) in itertools.pairwise(typed):
            if ours != theirs:
                raise ValueError(
                    f"column {name!r} is {ours or 'absent'} in partition {first} but "
                    f"{theirs or 'absent'} in partition {second}; cast or select so that all "
                    "partitions have the same schema"
                )
        types[name] = next((dtype for _, dtype in typed if dtype is not None), pl.Null())
    return types


def _joined(partitions: dict[int, Contents], types: dict[str, pl.DataType]) -> LayoutLearner:
    """The features in the first partition's order, with what any partition shows of them."""
    first = next(iter(partitions.values())).learner
    if first.is_given:
        return first
    learner = LayoutLearner(first.request, first.names).add(pl.DataFrame(schema=types))
    for index, contents in partitions.items():
        try:
            learner.join(contents.learner.draft, contents.learner.tally)
        except ValueError as error:
            raise ValueError(f"{error} (in partition {index})") from None
    return learner


@dataclass(frozen=True, eq=False)
class _Placed:
    future: Any
    place: Place


@dataclass(frozen=True)
class _Task:
    """What a running task was asked, and the partitions on its worker that are still to start."""

    partition: _Placed
    first: int
    replay_bytes: int
    queue: deque[_Placed]

    def resumed_from(self, first: int) -> _Task:
        """The next step for a partition that needs request `first`."""
        # One that keeps losing its state gets longer runs, so that it ends all the same.
        growth = 1 if first > self.first else 2
        return replace(self, first=first, replay_bytes=growth * self.replay_bytes)


class _Transport:
    """Sends each request to every partition, and keeps it for any that must catch up."""

    def __init__(self, client: Any, partitions: list[_Placed], history: ByteLog) -> None:
        self._client = client
        self._partitions = partitions
        self._history = history

    def __call__(self, request: bytes) -> Iterator[bytes]:
        """The answers, in the order in which they are ready."""
        from distributed import as_completed

        number = len(self._history)
        self._history.append(request)
        latest = Requests(number, [request], number)
        running: dict[Hashable, _Task] = {}
        finished: Any = as_completed(loop=self._client.loop)  # type: ignore[no-untyped-call]

        def start(tasks: list[_Task]) -> None:
            partitions = [task.partition.future for task in tasks]
            messages = [self._message(task, latest) for task in tasks]
            futures = _start(self._client, serve, partitions, messages)
            running.update((future.key, task) for future, task in zip(futures, tasks, strict=True))
            finished.update(futures)

        def next_in(queue: deque[_Placed]) -> _Task:
            return _Task(queue.popleft(), number, _REPLAY_BYTES, queue)

        start([next_in(queue) for queue, at_once in self._queues() for _ in range(at_once)])
        received = 0
        while running:
            following = []
            for key, reply in self._fetch(finished):
                task = running.pop(key)
                if isinstance(reply, int):
                    following.append(task.resumed_from(reply))
                    continue
                if task.queue:
                    following.append(next_in(task.queue))
                received += len(reply)
                yield reply
            start(following)
        _log.debug("pass: %d bytes to each partition, %d bytes back", len(request), received)

    def _queues(self) -> list[tuple[deque[_Placed], int]]:
        """Each worker's partitions, and how many of them to run at once."""
        if len(self._partitions) <= _TASKS_PER_THREAD:
            return [(deque(self._partitions), len(self._partitions))]
        holders = self._client.who_has([partition.future for partition in self._partitions])
        queues: dict[str | None, deque[_Placed]] = defaultdict(deque)
        for partition in self._partitions:
            queues[min(holders.get(partition.future.key, ()), default=None)].append(partition)
        threads = self._client.nthreads()
        # Partitions that were lost have no worker yet, and may be loaded again on any.
        all_threads = max(1, sum(threads.values()))
        return [
            (queue, min(len(queue), _TASKS_PER_THREAD * threads.get(worker, all_threads)))
            for worker, queue in queues.items()
        ]

    def _message(self, task: _Task, latest: Requests) -> Opaque:
        if task.first == latest.first:
            return Opaque((task.partition.place, latest))
        run = self._history.read_run(task.first, task.replay_bytes)
        return Opaque((task.partition.place, Requests(task.first, run, latest.wanted)))

    def _fetch(self, finished: Any) -> list[tuple[Hashable, bytes | int]]:
        """Waits for some replies. Dask frees each on its worker once its future is dropped here."""
        futures = [next(finished)]
        while finished.has_ready() and len(futures) < _FETCHED_AT_ONCE:
            futures.append(next(finished))
        replies = self._client.gather(futures)
        return [(future.key, reply) for future, reply in zip(futures, replies, strict=True)]
