"""How one call of the core is run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Job(NamedTuple):
    """The last argument of the core's functions."""

    feature_names: Sequence[str]
    """For error messages."""
    threads: int | None = None
    """By default all cores, or as many as the environment allows."""
    on_progress: Callable[[int], None] | None = None
    """Called now and then with the number of passes made. It stops the job by raising."""
