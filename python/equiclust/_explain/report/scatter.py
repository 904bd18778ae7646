"""The report's scatter. It shows how many rows lie in each cell of a grid, and so holds no row."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from equiclust._explain.members import Members
from equiclust._explain.palette import colour_of
from equiclust._explain.projection import project_sample
from equiclust._explain.report.markup import Markup, badge, heading, tag

_CELLS = (54, 36)
_POINTS = 20_000
# The axes reach this far past all but this share of the rows. A few far ones would squeeze the
# rest.
_TAIL = 0.002
_MARGIN = 0.06
# The shares of the width and height that a pin takes on a phone.
_PIN = (0.07, 0.1)


def scatter(members: Members) -> Markup:
    fitted = members.fitted
    view = project_sample(members, _POINTS)
    if len(view.rows) == 0:
        return tag("p", "No row has both values, so there is nothing to draw.")
    drawn = np.unique(view.labels)
    middles = np.array([np.median(view.rows[view.labels == cluster], axis=0) for cluster in drawn])
    inner = np.vstack([np.quantile(view.rows, [_TAIL, 1 - _TAIL], axis=0), middles])
    spread = np.where(np.ptp(inner, axis=0) > 0, np.ptp(inner, axis=0), 1)
    places, middles = (
        ((points - inner.min(axis=0)) / spread + _MARGIN) / (1 + 2 * _MARGIN)
        for points in (view.rows, middles)
    )
    cells = np.clip(places * _CELLS, 0, np.subtract(_CELLS, 1)).astype(np.intp)
    counts = np.zeros((*_CELLS, fitted.clusters))
    np.add.at(counts, (*cells.T, view.labels), 1)
    totals = counts.sum(axis=2)
    radii = 0.16 + 0.4 * np.sqrt(totals / totals.max())
    dots = (
        tag(
            "circle",
            cx=x + 0.5,
            cy=_CELLS[1] - y - 0.5,
            r=f"{radii[x, y]:.2f}",
            fill=colour_of(counts[x, y].argmax()),
        )
        for x, y in np.argwhere(totals)
    )
    box = f"0 0 {_CELLS[0]} {_CELLS[1]}"
    picture = tag("svg", *dots, viewBox=box, role="img", aria_label="Where the segments lie")
    pins = (
        tag(
            "span",
            badge(cluster),
            class_="pin",
            style=f"left:{x:.1%};bottom:{y:.1%}",
            title=fitted.title(cluster),
        )
        for cluster, (x, y) in zip(drawn.tolist(), _apart(middles), strict=True)
    )
    key = (heading(fitted, cluster) for cluster in drawn.tolist())
    across, up = ("; ".join(lines) for lines in view.axes)
    caption = tag(
        "figcaption",
        tag("p", *key, class_="key"),
        tag("p", tag("b", "Left to right: "), across),
        tag("p", tag("b", "Bottom to top: "), up),
        tag(
            "p",
            "A larger dot is more rows, in the colour of their commonest segment. Segments "
            "that overlap here may differ in ways that two directions cannot show.",
        ),
    )
    return tag("figure", tag("div", picture, *pins, class_="map"), caption)


def _apart(pins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Moves a pin that would hide an earlier one to a free place beside it, if there is one."""
    steps = np.array([(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]) * _PIN
    for number in range(1, len(pins)):
        places = np.clip(pins[number] + steps, 0.03, 0.97)
        hides = (np.abs(places[:, None] - pins[:number]) < np.multiply(_PIN, 0.8)).all(axis=2)
        pins[number] = places[hides.any(axis=1).argmin()]
    return pins
