"""The report's scatter. It shows the cells of a grid that several rows lie in, and so no row."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from equiclust._explain.members import Members
from equiclust._explain.palette import colour_of
from equiclust._explain.projection import project_sample
from equiclust._explain.report.markup import Markup, badge, heading, tag

# The picture's width and height, and the sides of its cells. A coarser grid is taken until the
# cells with enough rows to be drawn hold this share of the rows.
_SIZE = np.array([54, 36])
_CELL_SIDES = (1, 1.5, 2, 3, 4.5, 6, 9, 18)
_DRAWN_SHARE = 0.8
_POINTS = 20_000
# The axes reach this far past all but this share of the rows. A few far ones would squeeze the
# rest.
_TAIL = 0.002
_MARGIN = 0.06
# The shares of the width and height that a pin takes on a phone.
_PIN = (0.07, 0.1)


def scatter(members: Members, labels: Mapping[str, str]) -> Markup:
    fitted = members.fitted
    names = [
        name.replace(column.title, labels[column.title], 1) if column.title in labels else name
        for column, span in zip(fitted.layout.columns, fitted.layout.spans, strict=True)
        for name in fitted.layout.names[span]
    ]
    view, least = project_sample(members, _POINTS, names), members.least_rows
    is_first = np.zeros(len(view.rows), np.bool_)
    is_first[np.unique(view.positions, return_index=True)[1]] = True
    drawn = np.flatnonzero(np.bincount(view.labels[is_first]) >= least)
    if len(drawn) == 0:
        return tag("p", "Too few rows have both values to be drawn.")
    middles = np.array([np.median(view.rows[view.labels == cluster], axis=0) for cluster in drawn])
    ordered = np.sort(view.rows[is_first], axis=0)
    tail = min(max(least - 1, round(_TAIL * len(ordered))), len(ordered) // 4)
    inner = np.vstack([ordered[[tail, -1 - tail]], middles])
    spread = np.where(np.ptp(inner, axis=0) > 0, np.ptp(inner, axis=0), 1)
    places = np.clip(((view.rows - inner.min(axis=0)) / spread + _MARGIN) / (1 + 2 * _MARGIN), 0, 1)
    for side in _CELL_SIDES:
        across, up = (_SIZE / side).astype(int).tolist()
        cells = np.minimum(places * (across, up), (across - 1, up - 1)).astype(np.intp)
        rows = np.zeros((across, up))
        np.add.at(rows, tuple(cells[is_first].T), 1)
        if rows[rows >= least].sum() >= _DRAWN_SHARE * rows.sum():
            break
    # A pin goes by the cells, since the median of the places would be one row's.
    centres = (cells + 0.5) / (across, up)
    middles = np.array([np.median(centres[view.labels == cluster], axis=0) for cluster in drawn])
    counts = np.zeros((across, up, fitted.clusters))
    np.add.at(counts, (*cells.T, view.labels), 1)
    totals = counts.sum(axis=2) * (rows >= least)
    radii = (0.16 + 0.4 * np.sqrt(totals / max(totals.max(), 1))) / np.sqrt(side)
    dots = (
        tag(
            "circle",
            cx=x + 0.5,
            cy=up - y - 0.5,
            r=f"{radii[x, y]:.2f}",
            fill=colour_of(counts[x, y].argmax()),
        )
        for x, y in np.argwhere(totals)
    )
    box = f"0 0 {across} {up}"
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
    rightwards, upwards = ("; ".join(lines) for lines in view.axes)
    caption = tag(
        "figcaption",
        tag("p", *key, class_="key"),
        tag("p", tag("b", "Left to right: "), rightwards),
        tag("p", tag("b", "Bottom to top: "), upwards),
        tag(
            "p",
            "A larger dot is more rows, in the colour of their commonest segment. Places "
            f"with fewer than {least} rows are blank. Segments that overlap here may differ in "
            "ways that two directions cannot show.",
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
