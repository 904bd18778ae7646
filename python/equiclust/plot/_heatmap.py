"""The chart of clusters by columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from equiclust._estimators.base import Estimator
from equiclust._explain.amounts import format_share
from equiclust._explain.findings import Findings
from equiclust._explain.palette import FULL_SHADE, HIGHER, LOWER
from equiclust.plot._common import chart_data, import_altair, state_of
from equiclust.typing import Data, PerRow

if TYPE_CHECKING:
    import altair as alt

_PIXELS_PER_LETTER = 6.5


def heatmap(
    model: Estimator,
    X: Data,
    *,
    labels: Mapping[str, str] | None = None,
    sample_weight: PerRow | None = None,
) -> alt.LayerChart:
    """Draw the clusters by the columns, shaded by their difference from all rows.

    Parameters
    ----------
    model
        A fitted estimator.
    X
        A frame, which is matched to the model by column name, or an array, by position.
    labels, sample_weight
        As in the model's `report`.

    Returns
    -------
    altair.LayerChart
        A line for each feature or notable level, as in the report's table. Of more than 40
        features, those that differ most are drawn.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
    >>> model = ec.NashKMeans(2).fit(players)
    >>> ec.plot.heatmap(model, players).save("heatmap.html")
    """
    altair, fitted = import_altair(), state_of(model)
    members = model._members(X, sample_weight)
    others = [] if members.rows.frame is None else members.rows.frame.columns
    lines, _ = Findings(members, others, labels).lines(of_features=True)
    titles = [
        f"{title} ({format_share(share)})"
        for title, share in zip(fitted.titles, members.shares(), strict=True)
    ]
    cells = [
        (
            line.title,
            rank,
            [*titles, "All rows"][cluster],
            place,
            line.measure.shades[cluster],
            line.measure.texts[cluster] or "",
        )
        for rank, line in enumerate(lines)
        for place, cluster in enumerate([*np.flatnonzero(members.sizes).tolist(), -1])
    ]
    table = pl.DataFrame(
        cells, ["column", "rank", "cluster", "place", "z_score", "value"], orient="row"
    )
    step = 12 + _PIXELS_PER_LETTER * max([len("00 (00.0%)"), *map(len, table["value"])])
    base = altair.Chart(chart_data(table), width=altair.Step(step), height=altair.Step(20)).encode(
        x=altair.X("cluster:N", sort=altair.EncodingSortField("place", op="min"), title=None).axis(
            orient="top",
            labelAngle=0 if fitted.prototypes.names is None else -30,
            ticks=False,
            domain=False,
        ),
        y=altair.Y("column:N", sort=altair.EncodingSortField("rank", op="min"), title=None).axis(
            labelLimit=320, ticks=False, domain=False, labelPadding=6
        ),
        tooltip=["column:N", "cluster:N", "value:N", "z_score:Q"],
    )
    shades = altair.Scale(
        domain=[-FULL_SHADE, 0, FULL_SHADE],
        range=[LOWER, "white", HIGHER],
        clamp=True,
        interpolate="rgb",
    )
    fill = altair.Color("z_score:Q", scale=shades, title=["Standard deviations", "from all rows"])
    chart = base.mark_rect(stroke="white").encode(color=fill) + base.mark_text().encode(
        text="value:N"
    )
    return chart.properties(title="The clusters side by side")  # type: ignore[no-any-return]
