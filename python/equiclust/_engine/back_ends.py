"""Choosing where a fit runs: in memory, from disk or on Dask."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from equiclust._data.notices import Notices
from equiclust._data.ragged import Ragged
from equiclust._data.reader import Reader
from equiclust._data.source import Results
from equiclust._engine.fit import fit_rows
from equiclust._model.fitted import Fitted
from equiclust._options.settings import Settings


class Labels(NamedTuple):
    """The training rows' labels, and how to give them to the user."""

    numbers: NDArray[np.uint32]
    results: Results
    groups: Ragged | None = None
    """The positions of each group's rows."""


def fit_anywhere(
    X: Any, reader: Reader, settings: Settings, memory_limit: str | int | None, client: object
) -> tuple[Fitted, Labels | None]:
    """The other back ends keep no labels. Importing them late keeps `import equiclust` light."""
    if memory_limit is not None and client is not None:
        raise ValueError("pass memory_limit= or client=, not both; workers have their own limits")
    if client is not None:
        from equiclust._engine.dask_driver import fit_on_workers

        with Notices():
            return fit_on_workers(X, reader, settings, client), None
    if memory_limit is not None:
        from equiclust._engine.disk import fit_from_disk

        with Notices():
            return fit_from_disk(X, reader, settings, memory_limit), None
    rows = reader.read_for_fit(X)
    fitted, labels = fit_rows(rows, settings)
    return fitted, Labels(labels, rows.results._replace(index=None))
