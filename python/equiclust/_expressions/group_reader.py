"""Reading and judging each frame or group that Polars hands to an expression."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.layout import Layout
from equiclust._data.learning import Examiner, Tally, layout_of, learnt, tally_of
from equiclust._data.notices import Notices
from equiclust._data.parts import Part
from equiclust._data.request import Request
from equiclust._data.survey import Survey
from equiclust._expressions.keys import Keys


class GroupReader:
    """Serves all the groups of one expression, and so can warn once for them all."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._notices = Notices()
        self._keys = Keys(request)

    def features(self, packed: pl.Series) -> pl.DataFrame:
        frame = packed.struct.unnest()
        if not self.request.weightless:
            return frame
        self.request.require_weightless(frame.schema)
        return frame[self.request.with_weight(frame.columns)]

    def learn(
        self, frame: pl.DataFrame, weights: NDArray[np.float64] | None
    ) -> tuple[Layout, Tally]:
        layout = layout_of(frame, self.request)
        tally = tally_of(layout, frame, weights, self.request.skips)
        return learnt(layout, tally), tally

    def examine(self, examiner: Examiner, parts: Sequence[Part], tally: Tally) -> None:
        if not examiner.clears(parts):
            with self._notices:
                examiner.examine(Survey.of(parts, self.request.skips), tally, in_group=True)
        if self._keys.is_watching:
            with self._notices:
                self._keys.watch(Survey.of(parts, self.request.skips), examiner.layout)
