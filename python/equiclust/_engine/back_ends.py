"""Choosing where a fit runs: in memory, from disk or on Dask."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from equiclust._data.notices import Notices
from equiclust._data.request import Request
from equiclust._data.selection import Selection
from equiclust._engine.fit import Outcome, fit_in_memory
from equiclust._engine.settings import Settings


def fit_anywhere(
    X: Any,
    selection: Selection,
    settings: Settings,
    memory_limit: str | int | None,
    client: object,
) -> Outcome:
    """The other back ends are imported when they are used, which keeps `import equiclust` light."""
    selection = replace(selection, request=Request.of(selection.features, settings))
    if memory_limit is not None and client is not None:
        raise ValueError("pass memory_limit= or client=, not both; workers have their own limits")
    if client is not None:
        from equiclust._engine.dask_driver import fit_on_workers

        with Notices():
            return fit_on_workers(X, selection, settings, client)
    if memory_limit is not None:
        from equiclust._engine.disk import fit_from_disk

        with Notices():
            return fit_from_disk(X, selection, settings, memory_limit)
    return fit_in_memory(selection.read(X), settings)
