"""The scatter chart of rows and prototypes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._estimators.base import Estimator
from equiclust._explain.projection import View, project_sample
from equiclust.plot._common import (
    COLOURS,
    chart_data,
    import_altair,
    inert,
    prototype_labels,
    state_of,
)
from equiclust.typing import Data

if TYPE_CHECKING:
    import altair as alt

# Once the colours run out, they are used again with the next shape.
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]
_NAMES_IN_A_LEGEND_COLUMN = 24

# Sizes in pixels.
_WIDTH = 560
_HEIGHT = 420
_LETTER_WIDTH = 7.0
_LABEL_HEIGHT = 12
_MARK_RADIUS = 6
# How far above its mark a label may go, best first.
_LABEL_OFFSETS = (14, -15, 27, -28)


def scatter(model: Estimator, X: Data) -> alt.LayerChart:
    """Draw a sample of the rows that covers every cluster, with the prototypes marked and named.

    Parameters
    ----------
    model
        A fitted estimator.
    X
        A frame, which is matched to the model by column name, or an array, by position.

    Returns
    -------
    altair.LayerChart
        Above two features, its axes are the first two principal components of the scaled rows.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
    >>> model = ec.NashKMeans(2).fit(players)
    >>> ec.plot.scatter(model, players).save("scatter.html")
    """
    altair = import_altair()
    fitted = state_of(model)
    view = project_sample(fitted, model._read(X))
    titles = list(map(inert, fitted.titles))
    rows = _points(view.rows, pl.Series(titles).gather(view.labels))
    labels = prototype_labels(fitted)
    prototypes = _points(view.prototypes, pl.Series(titles)).with_columns(
        label=pl.Series(labels), label_y=_label_heights(view, labels)
    )
    styled = _styled_chart(view, titles)
    marked = styled.properties(data=chart_data(prototypes))
    names = altair.Chart(chart_data(prototypes)).encode(x="x:Q", y="label_y:Q", text="label:N")
    return altair.layer(  # type: ignore[no-any-return]
        styled.properties(data=chart_data(rows)).mark_point(filled=True, size=18, opacity=0.55),
        marked.mark_point(filled=True, size=130, opacity=1, stroke="black", strokeWidth=1.5),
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
        return scaled.axis(grid=False, title=inert(view.axes[place]))

    clusters = range(len(titles))
    colours = [COLOURS[cluster % len(COLOURS)] for cluster in clusters]
    shapes = [_SHAPES[cluster // len(COLOURS) % len(_SHAPES)] for cluster in clusters]
    columns = math.ceil(len(titles) / _NAMES_IN_A_LEGEND_COLUMN)
    legend = altair.Legend(symbolOpacity=1, symbolLimit=0, columns=columns)
    # Without a description, Vega-Lite pastes the axis titles unescaped into code that makes one.
    return altair.Chart(width=_WIDTH, height=_HEIGHT).encode(
        x=axis(altair.X("x:Q"), 0),
        y=axis(altair.Y("y:Q"), 1),
        description="cluster:N",
        color=altair.Color("cluster:N", legend=legend).scale(domain=titles, range=colours),
        shape=altair.Shape("cluster:N", legend=legend).scale(domain=titles, range=shapes),
    )


def _label_heights(view: View, labels: list[str]) -> NDArray[np.float64]:
    """Where each prototype's label goes on the y axis."""
    low, high = view.bounds()
    pixels = (view.prototypes - low) / (high - low) * (_WIDTH, _HEIGHT)
    widths = np.array([len(label) * _LETTER_WIDTH for label in labels])
    heights: NDArray[np.float64] = low[1] + _dodge(pixels, widths) / _HEIGHT * (high - low)[1]
    return heights


def _dodge(marks: NDArray[np.float64], widths: NDArray[np.float64]) -> NDArray[np.float64]:
    """For labels of these widths at these pixels, heights that cover no mark or other label."""
    heights = marks[:, 1] + _LABEL_OFFSETS[0]
    for label, (x, y) in enumerate(marks):
        across = np.abs(marks[:, 0] - x)
        near_labels = across[:label] < (widths[:label] + widths[label]) / 2
        near_marks = across < widths[label] / 2 + _MARK_RADIUS
        taken = np.concatenate([heights[:label][near_labels], marks[near_marks, 1]])
        for offset in _LABEL_OFFSETS:
            if np.abs(taken - y - offset).min() >= _LABEL_HEIGHT:
                heights[label] = y + offset
                break
    return heights
