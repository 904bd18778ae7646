"""Fitting from disk: run a query once, write its rows to temporary files, and map them back."""

from __future__ import annotations

import bisect
import errno
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._checks import integer
from equiclust._data.categories import MOST_LEVELS, MOST_VALUES
from equiclust._data.checks.review import review_levels
from equiclust._data.checks.survey import Survey
from equiclust._data.frame_bytes import frame_from_bytes, frame_to_bytes
from equiclust._data.layout import Layout
from equiclust._data.learning import LayoutLearner
from equiclust._data.notices import Notices
from equiclust._data.parts import Part, array_of, take
from equiclust._data.reader import Reader
from equiclust._data.rows import Rows
from equiclust._data.source import Source
from equiclust._engine.byte_log import ByteLog
from equiclust._engine.fit import checked, fit_parts, fit_rows, require_rows
from equiclust._engine.stored_rows import StoredRow, columns_to_keep, input_types, restore_rows
from equiclust._model.fitted import Fitted
from equiclust._model.record import cited_rows
from equiclust._options.settings import Settings

# A batch takes this share of the limit, since Polars holds several at once.
_BATCHES_IN_LIMIT = 64
# Each column of a batch costs some time, so wide rows get a larger share, up to this many rows.
_WIDE_BATCHES_IN_LIMIT = 16
_EFFICIENT_BATCH_ROWS = 1024
# Smaller batches would save nothing beside the interpreter's own memory, and cost time.
_LEAST_BATCH_BYTES = 64 * 1024
# The batch size is set before a list shows its length. Too long a guess only costs some time.
_ASSUMED_LIST_LENGTH = 4096

_SAMPLE_ROWS = 10_000

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_SIZE = r"\s*(?P<amount>\d+\.?\d*)\s*(?:(?P<prefix>[KMGT])(?P<binary>I?))?B?\s*"
_POWERS = {None: 0, "K": 1, "M": 2, "G": 3, "T": 4}


def fit_from_disk(X: Any, reader: Reader, settings: Settings, memory_limit: str | int) -> Fitted:
    limit = _parse_limit(memory_limit)
    settings.refuse_starts_that_need_all_rows()
    folder, source = Path(tempfile.gettempdir()), Source.of(X)
    if isinstance(source.data, np.ndarray):
        with _explaining_a_full_disk(folder):
            return fit_rows(reader.read_for_fit(source), settings, folder)[0]
    query, reader, learner = reader.in_pieces(source)
    empty = _outline(query, reader, learner)
    if not empty.layout.guessed:
        # A wrong width is refused before the query runs, where that can be done.
        reader.match(empty.layout)
    with _explaining_a_full_disk(folder), ExitStack() as files:
        spill = _Spill(files, reader, learner, settings.method.cites_rows)
        for batch in query.collect_batches(chunk_size=_batch_rows(limit, empty.layout)):
            spill.append(batch)
        parts = spill.finish()
        layout = reader.match(learner.finish())
        reader.examine(Survey.of(parts, reader.request.skips), layout, learner.tally)
        fit = checked(fit_parts(parts, layout, settings, folder)[0], settings)
        stored = spill.stored_rows(parts, cited_rows(fit))
    cited = restore_rows(stored, learner.finish(), input_types(empty), reader)
    return Fitted.of(fit, settings, layout, *cited)


def _outline(query: pl.LazyFrame, reader: Reader, learner: LayoutLearner) -> Rows:
    """The columns, which are read without running the query unless their types are refused."""
    with Notices(silent=True):
        with suppress(TypeError):
            return reader.read_frame(pl.DataFrame(schema=query.collect_schema()), learner)
        # Only its values show what text was meant to be, and so the way out.
        return reader.read_frame(query.head(_SAMPLE_ROWS).collect(), learner, is_whole=False)


@contextmanager
def _explaining_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _FULL:
            raise
        raise OSError(
            errno.ENOSPC,
            f"the disk that holds {folder} has no space left for the spilled rows; "
            "free some, or set TMPDIR to a folder on a larger disk",
        ) from None


@contextmanager
def _counting_from(position: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error} (counting from row {position})") from None


def _parse_limit(limit: object) -> int:
    """The limit in bytes."""
    if not isinstance(limit, str):
        return integer("memory_limit", limit, 1, 2**63)
    size = re.fullmatch(_SIZE, limit.upper())
    if not size or float(size["amount"]) == 0:
        raise ValueError(f'memory_limit must be a size such as "512MB" or "2GiB", not {limit!r}')
    base = 1024 if size["binary"] else 1000
    return int(float(size["amount"]) * base ** _POWERS[size["prefix"]])


def _batch_rows(limit: int, layout: Layout) -> int:
    categories = sum(column.kind == "category" for column in layout.columns)
    unknown = _ASSUMED_LIST_LENGTH * len(layout.guessed) + MOST_LEVELS * categories
    row_bytes = np.float64().nbytes * (layout.width + unknown)
    usual = max(limit // _BATCHES_IN_LIMIT, _LEAST_BATCH_BYTES) // row_bytes
    wide = min(limit // _WIDE_BATCHES_IN_LIMIT // row_bytes, _EFFICIENT_BATCH_ROWS)
    return max(1, usual, wide)


def _row_major(part: Part) -> NDArray[Any]:
    """The features, end to end, in the smallest type that holds them all."""
    first, *others = part.panels
    if not others and isinstance(first, np.ndarray):
        return first.ravel()
    dtype = np.result_type(*{array_of(panel).dtype for panel in part.panels})
    values = _core.row_major([part], np.can_cast(dtype, np.float32))
    return values if dtype.itemsize >= values.itemsize else values.astype(dtype)


class _Spill:
    """Row-major files of the features, the weights and the eligible rows.

    No file has a name, so the system frees them all however the process ends.
    """

    def __init__(
        self, files: ExitStack, reader: Reader, learner: LayoutLearner, keeps_rows: bool
    ) -> None:
        self._files, self._reader, self._learner = files, reader, learner
        self._arrays: dict[tuple[str, np.dtype[Any]], IO[bytes]] = {}
        # The type and the length of each run of rows. Integers become floats where one is null.
        self._runs: list[tuple[np.dtype[Any], int]] = []
        # The position of each written batch's first row, and then the number of rows.
        self._starts = [0]
        # For each written batch, the columns that a prototype's row needs beside the features.
        self._kept = ByteLog(self._new_file()) if keeps_rows else None
        # The batches that came before the layout was known.
        self._waiting = ByteLog(self._new_file())
        self._types: list[pl.DataType] = []
        self._rows_seen = 0

    def _new_file(self) -> IO[bytes]:
        return self._files.enter_context(tempfile.TemporaryFile(prefix="equiclust-"))

    def append(self, batch: pl.DataFrame) -> None:
        if batch.is_empty():
            return
        learner = self._learner
        if learner.needs_more_rows:
            with _counting_from(self._rows_seen):
                learner.add(batch, self._reader.roles.values(batch, batch.height).weights)
            if any(len(counts) > MOST_VALUES for counts in learner.tally.values()):
                # No later row can mend this, so the query need not run on.
                draft = learner.draft
                review_levels(draft.columns, draft.types, learner.tally, learner.request.scale)
        self._rows_seen += batch.height
        if learner.needs_more_rows:
            self._types = batch.dtypes
            self._waiting.append(frame_to_bytes(batch))
        else:
            self._write_waiting()
            self._write(batch)

    def _write_waiting(self) -> None:
        self._learner.finish()
        for index in range(len(self._starts) - 1, len(self._waiting)):
            # As bytes, a Categorical has lost what its type says of its levels.
            columns = zip(frame_from_bytes(self._waiting.read(index)), self._types, strict=True)
            self._write(pl.DataFrame([series.cast(dtype) for series, dtype in columns]))

    def _write(self, batch: pl.DataFrame) -> None:
        with _counting_from(self._starts[-1]):
            rows = self._reader.read_frame(batch, self._learner)
        for part in rows.parts:
            values = _row_major(part)
            self._extend("values", values)
            continues = self._runs and self._runs[-1][0] == values.dtype
            self._runs.append((values.dtype, part.rows + (self._runs.pop()[1] if continues else 0)))
            if part.weights is not None:
                self._extend("weights", part.weights)
            if part.eligible is not None:
                self._extend("eligible", part.eligible)
        if self._kept is not None:
            self._kept.append(frame_to_bytes(columns_to_keep(rows)))
        self._starts.append(self._starts[-1] + batch.height)

    def _extend(self, name: str, values: NDArray[Any]) -> None:
        if (name, values.dtype) not in self._arrays:
            self._arrays[name, values.dtype] = self._new_file()
        self._arrays[name, values.dtype].write(values.view(np.uint8).data)

    def finish(self) -> list[Part]:
        """All the rows, mapped from their files."""
        require_rows(self._rows_seen)
        self._write_waiting()
        for file in self._arrays.values():
            file.flush()
        left: dict[Any, NDArray[Any]] = {
            key: np.memmap(file, key[1], "r") for key, file in self._arrays.items()
        }

        def taken(name: str, dtype: Any, length: int) -> Any:
            if (key := (name, np.dtype(dtype))) not in left:
                return None
            first, left[key] = np.split(left[key], [length])
            return first

        width = self._learner.finish().width
        return [
            Part(
                rows,
                [taken("values", dtype, rows * width).reshape(rows, width)],
                taken("weights", float, rows),
                taken("eligible", np.uint8, rows),
            )
            for dtype, rows in self._runs
        ]

    def stored_rows(self, parts: list[Part], positions: list[int]) -> list[StoredRow]:
        if self._kept is None:
            return []
        stored = []
        rows = take(parts, self._learner.finish().width, np.array(positions))
        for position, values in zip(positions, rows, strict=True):
            batch = bisect.bisect(self._starts, position) - 1
            kept = frame_from_bytes(self._kept.read(batch))
            stored.append(StoredRow.of(values, kept, position - self._starts[batch]))
        return stored
