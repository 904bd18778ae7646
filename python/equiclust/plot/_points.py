"""A chart of sampled rows, with the prototypes marked and named."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._explain.palette import COLOURS, colour_of
from equiclust._explain.projection import View
from equiclust._model.fitted import Fitted
from equiclust.plot._common import chart_data, import_altair, inert, prototype_labels
from equiclust.plot._labels import place_labels

# Once the colours run out, they are used again with the next shape.
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]
_NAMES_IN_A_LEGEND_COLUMN = 24

_MARK_AREA = 130


def points_chart(fitted: Fitted, view: View, size: tuple[int, int], *beneath: Any) -> Any:
    """`size` is in pixels. The charts `beneath` are drawn first."""
    altair = import_altair()
    titles = list(map(inert, fitted.titles))
    rows = _points(view.rows, pl.Series(titles).gather(view.labels))
    labels = prototype_labels(fitted)
    low, high = view.bounds()
    per_pixel = (high - low) / size
    marks, dots = ((points - low) / per_pixel for points in (view.prototypes, view.rows))
    centres, ends = (low + pixels * per_pixel for pixels in place_labels(labels, marks, dots, size))
    prototypes = _points(view.prototypes, pl.Series(titles)).with_columns(
        label=pl.Series(labels),
        label_x=centres[:, 0],
        label_y=centres[:, 1],
        end_x=ends[:, 0],
        end_y=ends[:, 1],
    )
    styled = _styled_chart(view, titles).properties(width=size[0], height=size[1])
    marked = styled.properties(data=chart_data(prototypes))
    plain = altair.Chart(chart_data(prototypes)).encode(description="label:N")
    names = plain.encode(x="label_x:Q", y="label_y:Q", text="label:N")
    return altair.layer(
        *beneath,
        styled.properties(data=chart_data(rows)).mark_point(filled=True, size=18, opacity=0.55),
        plain.mark_rule(color="#444444").encode(x="x:Q", y="y:Q", x2="end_x:Q", y2="end_y:Q"),
        marked.mark_point(filled=True, size=_MARK_AREA, opacity=1, stroke="black", strokeWidth=1.5),
        names.mark_text(fontWeight="bold", stroke="white", strokeWidth=3, strokeJoin="round"),
        names.mark_text(fontWeight="bold"),
    )


def _points(coordinates: NDArray[np.float64], clusters: pl.Series) -> pl.DataFrame:
    return pl.DataFrame(coordinates, ["x", "y"], orient="row").with_columns(cluster=clusters)


def _styled_chart(view: View, titles: list[str]) -> Any:
    """The axes, and a colour and a shape for each cluster, with no data yet."""
    altair = import_altair()
    low, high = view.bounds()

    def axis(channel: Any, place: int) -> Any:
        scaled = channel.scale(domain=[low[place], high[place]], nice=False)
        lines = list(map(inert, view.axes[place]))
        shown = dict.fromkeys(("labels", "ticks", "domain"), bool(lines))
        return scaled.axis(grid=False, title=lines or None, **shown)

    clusters = range(len(titles))
    colours = list(map(colour_of, clusters))
    shapes = [_SHAPES[cluster // len(COLOURS) % len(_SHAPES)] for cluster in clusters]
    columns = math.ceil(len(titles) / _NAMES_IN_A_LEGEND_COLUMN)
    legend = altair.Legend(symbolOpacity=1, symbolLimit=0, columns=columns)
    # Without a description, Vega-Lite pastes the axis titles unescaped into code that makes one.
    return altair.Chart().encode(
        x=axis(altair.X("x:Q"), 0),
        y=axis(altair.Y("y:Q"), 1),
        description="cluster:N",
        color=altair.Color("cluster:N", legend=legend).scale(domain=titles, range=colours),
        shape=altair.Shape("cluster:N", legend=legend).scale(domain=titles, range=shapes),
    )
