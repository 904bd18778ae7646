"""Fitting from disk: run a query once, write its rows to a temporary folder, and map them back."""

from __future__ import annotations

import bisect
import errno
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._errors import integer
from equiclust._features import Layout, Part
from equiclust._fitting import fit_parts
from equiclust._inputs import Selection, as_frame
from equiclust._settings import ROW_METHODS, Settings

# A batch takes this share of the limit, since Polars holds several at once.
_BATCHES_IN_LIMIT = 64
_LEAST_BATCH_ROWS = 1024

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def fit_from_disk(
    X: Any, selection: Selection, settings: Settings, memory_limit: str | int
) -> tuple[_core.Fit, Layout, pl.Series | None]:
    """The fit, its features, and the prototypes' ids."""
    limit, frame = _bytes(memory_limit), as_frame(X)
    if frame is None:
        raise TypeError("memory_limit= needs a LazyFrame; an array is used in place without it")
    settings.refuse_labels_as_init()
    query, selection = selection.for_batches(frame.lazy())
    empty = selection.read(pl.DataFrame(schema=query.collect_schema()))
    batch_rows = max(_LEAST_BATCH_ROWS, limit // (_BATCHES_IN_LIMIT * 8 * empty.layout.width))
    with tempfile.TemporaryDirectory(prefix="equiclust-", ignore_cleanup_errors=True) as name:
        try:
            spill = _Spill(Path(name), selection, keeps_ids=settings.method in ROW_METHODS)
            for batch in query.collect_batches(chunk_size=batch_rows):
                spill.append(batch)
            layout = spill.layout or empty.layout
            fit, _ = fit_parts(spill.parts(), layout, settings, Path(name))
            return fit, layout, spill.ids(fit.summary()["positions"])
        except OSError as error:
            if error.errno not in _FULL and "No space left" not in str(error):
                raise
            raise OSError(
                errno.ENOSPC,
                f"the disk that holds {Path(name).parent} has no space left for the spilled rows; "
                "free some, or set TMPDIR to a folder on a larger disk",
            ) from None


def _bytes(limit: object) -> int:
    if not isinstance(limit, str):
        return integer("memory_limit", limit, 1, 2**63)
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([KMGT])(I?))?B?\s*", limit.upper())
    if not found or float(found[1]) == 0:
        raise ValueError(f'memory_limit must be a size such as "512MB" or "2GiB", not {limit!r}')
    power: int = (1024 if found[3] else 1000) ** " KMGT".index(found[2] or " ")
    return int(float(found[1]) * power)


class _Spill:
    """Row-major files of the features, the weights and the eligible rows."""

    def __init__(self, folder: Path, selection: Selection, keeps_ids: bool) -> None:
        self._folder, self._selection, self._keeps_ids = folder, selection, keeps_ids
        self._types: dict[str, np.dtype[Any]] = {}
        self._starts = [0]
        self._waiting: list[Path] = []
        self.layout: Layout | None = None

    def append(self, batch: pl.DataFrame) -> None:
        if batch.is_empty():
            return
        try:
            rows = self._selection.read(batch)
        except ValueError as error:
            raise ValueError(f"{error} (counting from row {self._starts[-1]})") from None
        if self.layout is None and rows.layout.guessed:
            # A list column has shown no value yet, so the width of a row is not known.
            self._waiting.append(self._folder / f"waiting-{len(self._waiting)}")
            with self._waiting[-1].open("wb") as file:
                batch.write_ipc(file)
            return
        if self.layout is None:
            self.layout = rows.layout
            self._selection = replace(self._selection, features=None, layout=rows.layout)
            # Types that Float32 holds exactly, in this batch and in any other.
            panels = rows.parts[0].panels
            exact = all(np.can_cast(panel.dtype, np.float32) for panel in panels)
            self._types["values"] = np.dtype(np.float32 if exact else np.float64)
            for path in self._waiting:
                self.append(pl.read_ipc(path.read_bytes()))
        for part in rows.parts:
            self._write("values", _core.row_major([part], self._types["values"] == np.float32))
            for name, values in (("weights", part.weights), ("eligible", part.eligible)):
                if values is not None:
                    self._write(name, values)
        if rows.ids is not None and self._keeps_ids:
            with self._id_file(len(self._starts) - 1).open("wb") as file:
                rows.ids.to_frame().write_ipc(file)
        self._starts.append(self._starts[-1] + batch.height)

    def _write(self, name: str, values: NDArray[Any]) -> None:
        self._types[name] = values.dtype
        with (self._folder / name).open("ab") as file:
            file.write(values.data)

    def _id_file(self, batch: int) -> Path:
        return self._folder / f"ids-{batch}"

    def parts(self) -> list[Part]:
        rows = self._starts[-1]
        if rows == 0:
            # Rows that are still waiting cannot be fitted. Any of them will show the core why.
            batches = (pl.read_ipc(path.read_bytes()) for path in self._waiting[:1])
            return [part for batch in batches for part in self._selection.read(batch).parts]
        mapped = {k: np.memmap(self._folder / k, dtype, "r") for k, dtype in self._types.items()}
        values = mapped["values"].reshape(rows, -1)
        return [Part(rows, [values], mapped.get("weights"), mapped.get("eligible"))]

    def ids(self, positions: list[int] | None) -> pl.Series | None:
        if positions is None or not self._id_file(0).exists():
            return None
        found = []
        for position in positions:
            batch = bisect.bisect(self._starts, position) - 1
            ids = pl.read_ipc(self._id_file(batch).read_bytes()).to_series()
            found.append(ids.gather([position - self._starts[batch]]))
        return pl.concat(found)
