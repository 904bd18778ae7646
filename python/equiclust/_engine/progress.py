"""The progress bar of a long fit."""

from __future__ import annotations

import sys
import time
from typing import Any, Self

from equiclust._options.settings import Settings
from equiclust._polars_habits import heed_interrupt

# A bar on a shorter fit would only flicker.
_QUIET_SECONDS = 2.0


class Bar:
    """Counts passes over the rows. How many a fit needs is not known until it ends."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._started = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, passes: int) -> None:
        heed_interrupt(passes)
        if self._bar is not None:
            self._bar.update(passes - self._bar.n)
        elif self._is_wanted():
            from tqdm import tqdm

            name = self._settings.method.name
            self._bar = tqdm(desc=name, unit=" passes", initial=passes, miniters=0, leave=False)

    def _is_wanted(self) -> bool:
        if self._settings.progress != "auto":
            return self._settings.progress
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return watched and time.monotonic() - self._started >= _QUIET_SECONDS
