"""The scatter chart of rows and prototypes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from equiclust._estimators.base import Estimator
from equiclust._explain.members import Members
from equiclust._explain.projection import project_sample
from equiclust.plot._common import state_of
from equiclust.plot._points import points_chart
from equiclust.typing import Data

if TYPE_CHECKING:
    import altair as alt

_PIXELS = (560, 420)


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
        Above two features, its axes are the first two principal components of the scaled rows,
        and name the features that drive them.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
    >>> model = ec.NashKMeans(2).fit(players)
    >>> ec.plot.scatter(model, players).save("scatter.html")
    """
    fitted = state_of(model)
    view = project_sample(Members.of(fitted, model._read(X), model._job()))
    return points_chart(fitted, view, _PIXELS)  # type: ignore[no-any-return]
