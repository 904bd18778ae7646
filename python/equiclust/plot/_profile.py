"""The chart of a model's profile."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from equiclust._estimators.base import Estimator
from equiclust._explain.amounts import format_amount
from equiclust._explain.profile import profile_table
from equiclust._model.state import Fitted
from equiclust.plot._common import COLOURS, as_panels, captions, chart_data, import_altair, state_of

if TYPE_CHECKING:
    import altair as alt

_PANELS_IN_A_ROW = 4


def profile(model: Estimator, top: int = 5) -> alt.FacetChart:
    """Draw the features in which each prototype is farthest from the mean.

    Parameters
    ----------
    model
        A fitted estimator.
    top
        The number of features per cluster.

    Returns
    -------
    altair.FacetChart
        A panel of bars for each cluster.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
    >>> model = ec.NashKMeans(2).fit(players)
    >>> ec.plot.profile(model).save("profile.html")
    """
    altair = import_altair()
    fitted = state_of(model)
    values = _bars(fitted, top)
    base = altair.Chart(chart_data(values), width=130, height=altair.Step(18)).encode(
        y=altair.Y("feature:N", sort=altair.EncodingSortField("rank", op="min"), title=None),
        tooltip=["feature:N", "prototype:Q", "cluster_mean:Q", "overall_mean:Q"],
    )
    sides = altair.Scale(domain=["above", "below"], range=COLOURS[:2])
    bars = base.mark_bar().encode(
        x=altair.X("z_score:Q", title=None).axis(tickCount=4),
        color=altair.Color("side:N", scale=sides, legend=None),
    )
    amounts = base.mark_text(align="left", dx=4).encode(x="end:Q", text="amount:N")
    subtitle = "Bars are standard deviations from the mean, and their labels are in input units."
    title = altair.Title("What sets each prototype apart", subtitle=subtitle, offset=14)
    chart = as_panels(bars + amounts, fitted.clusters, _PANELS_IN_A_ROW)
    chart = chart.resolve_scale(y="independent").resolve_axis(x="independent")
    return chart.properties(title=title)  # type: ignore[no-any-return]


def _bars(fitted: Fitted, top: int) -> pl.DataFrame:
    """The profile, with each bar's panel, label, right end and side."""
    table = profile_table(fitted, top)
    if "value" not in table:
        table = table.drop_nulls("prototype")
        table = table.with_columns(value=pl.Series(map(format_amount, table["prototype"])))
    table = table.drop_nulls("value")
    clusters = table.get_column("cluster").to_physical()
    return table.select(
        "rank",
        "z_score",
        "prototype",
        "cluster_mean",
        "overall_mean",
        "feature",
        number=clusters,
        panel=pl.Series(captions(fitted)).gather(clusters),
        amount="value",
        end=pl.max_horizontal("z_score", 0),
        side=pl.when(pl.col("z_score") >= 0).then(pl.lit("above")).otherwise(pl.lit("below")),
    )
