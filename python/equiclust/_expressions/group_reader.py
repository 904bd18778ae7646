"""Reading and judging each frame or group that Polars hands to an expression."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import polars as pl

from equiclust._data.checks.examiner import Examiner
from equiclust._data.checks.review import Tally
from equiclust._data.checks.survey import Survey
from equiclust._data.layout import Layout
from equiclust._data.notices import Notices
from equiclust._data.parts import Part
from equiclust._data.request import Request
from equiclust._expressions.keys import Keys
from equiclust._options.selectors import resolved


class GroupReader:
    """Serves all the groups of one expression, and so can warn once for them all."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.notices = Notices()
        self._keys = Keys(request)

    def features(self, packed: pl.Series) -> tuple[pl.DataFrame, Request]:
        """With the request as it reads for these columns."""
        frame = packed.struct.unnest()
        request = resolved(self.request, frame.schema, frame.columns)
        return frame[
            request.with_weight(frame.columns, frame.schema)
        ] if request.weightless else frame, request

    def examine(self, examiner: Examiner, parts: Sequence[Part], tally: Tally) -> None:
        if not examiner.clears(parts):
            with self.notices:
                examiner.examine(Survey.of(parts, self.request.skips), tally, in_group=True)
        self.watch_keys([parts], examiner.layout)

    def watch_keys(self, groups: Iterable[Sequence[Part]], layout: Layout) -> None:
        for parts in itertools.takewhile(lambda _: self._keys.is_watching, groups):
            with self.notices:
                self._keys.watch(Survey.of(parts, self.request.skips), layout)
