"""The chart of rows between the prototypes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.parts import Part
from equiclust._estimators.base import Estimator
from equiclust._explain.members import Members
from equiclust._explain.projection import View, sample_members
from equiclust.plot._common import chart_data, import_altair, state_of
from equiclust.plot._points import points_chart
from equiclust.typing import Data

if TYPE_CHECKING:
    import altair as alt

_PIXELS = (560, 480)
# The names stand outside the corners, in this share of the polygon's width and height.
_MARGINS = (0.26, 0.13)


def mixture(model: Estimator, X: Data) -> alt.LayerChart:
    """Draw a sample of the rows as mixes of the prototypes, which stand at a polygon's corners.

    Parameters
    ----------
    model
        A fitted estimator, as a rule `Archetypes`.
    X
        A frame, which is matched to the model by column name, or an array, by position.

    Returns
    -------
    altair.LayerChart
        A row lies at the mean of the corners, weighted by its `mixture`. Prototypes that are often
        mixed are neighbours.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 50, 5, 20], "steals": [0, 5, 60, 20]})
    >>> model = ec.Archetypes(3).fit(players)
    >>> ec.plot.mixture(model, players).save("mixture.html")
    """
    altair = import_altair()
    fitted = state_of(model)
    rows, job = model._read(X), model._job()
    sample, labels = sample_members(Members.of(fitted, rows, job))
    sampled = Part(len(sample), [rows.take(sample)], None, None)
    weights = fitted.lenient_core.measure([sampled], "mixture", job).reshape(len(sample), -1)
    is_mixed = ~np.isnan(weights[:, 0])
    weights, labels = weights[is_mixed], labels[is_mixed]

    tour = _tour(weights.T @ weights)
    angles = 2 * np.pi * np.argsort(tour) / fitted.clusters
    corners = np.column_stack([np.sin(angles), np.cos(angles)]).round(12)
    view = View(weights @ corners, labels, corners, ([], []), _MARGINS, positions=sample[is_mixed])
    edges = np.hstack([corners[tour], corners[np.roll(tour, 1)]])
    outline = altair.Chart(chart_data(pl.DataFrame(edges, ["x", "y", "x2", "y2"], orient="row")))
    outline = outline.mark_rule(color="#bbbbbb").encode(x="x:Q", y="y:Q", x2="x2:Q", y2="y2:Q")

    explained = fitted.core.explained_variance(rows.parts, job)
    notes = [
        f"These mixes explain {explained:.0%} of the variance."
        if explained > 0
        else "These mixes explain the rows worse than their mean does. Try Archetypes."
    ]
    if fitted.clusters > 3:
        notes.append("Away from the edges, different mixes can share a place.")
    title = altair.Title("Each row as a mix of the prototypes", subtitle=notes)
    chart = points_chart(fitted, view, _PIXELS, outline)
    return chart.properties(title=title, view=altair.ViewBackground(stroke=None))  # type: ignore[no-any-return]


def _tour(together: NDArray[np.float64]) -> NDArray[np.intp]:
    """An order round the polygon, in which neighbours have much weight in the same rows (2-opt)."""
    tour = np.arange(len(together))
    for _ in range(len(tour) ** 2):
        following = np.roll(tour, -1)
        kept = together[tour, following]
        gains = together[np.ix_(tour, tour)] + together[np.ix_(following, following)]
        gains = np.triu(gains - kept[:, None] - kept, 2)
        first, last = np.unravel_index(gains.argmax(), gains.shape)
        if gains[first, last] <= 1e-9:
            break
        tour[first + 1 : last + 1] = tour[last:first:-1].copy()
    return tour
