"""The chart of a model's profile."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from equiclust._estimators.base import Estimator
from equiclust._explain.palette import COLOURS
from equiclust._explain.profile import all_traits, profile_table
from equiclust._explain.traits import Traits
from equiclust.plot._common import as_panels, captions, chart_data, import_altair, state_of
from equiclust.typing import Subject

if TYPE_CHECKING:
    import altair as alt

_PANELS_IN_A_ROW = 3


def profile(model: Estimator, top: int = 5, of: Subject = "members") -> alt.FacetChart:
    """Draw the features in which each cluster differs most from all rows.

    Parameters
    ----------
    model
        A fitted estimator.
    top
        The number of features per cluster.
    of
        `"members"` or `"prototype"`, as in the model's `profile`.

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
    traits = all_traits(fitted, top, of)
    base = altair.Chart(chart_data(_bars(traits)), width=130, height=altair.Step(18)).encode(
        y=altair.Y("feature:N", sort=altair.EncodingSortField("rank", op="min"), title=None),
        tooltip=["feature:N", "prototype:Q", "cluster_mean:Q", "overall_mean:Q"],
    )
    sides = altair.Scale(domain=["above", "below"], range=COLOURS[:2])
    bars = base.mark_bar().encode(
        x=altair.X("z_score:Q", title=None).axis(tickCount=4),
        color=altair.Color("side:N", scale=sides, legend=None),
    )
    amounts = base.mark_text(align="left", dx=4).encode(x="end:Q", text="amount:N")
    subtitle = (
        f"Bars are standard deviations from the mean. Labels are the {traits.meaning} (overall)."
    )
    whom = "cluster's members" if of == "members" else "prototype"
    title = altair.Title(f"What sets each {whom} apart", subtitle=subtitle, offset=14)
    chart = as_panels(bars + amounts, fitted.clusters, _PANELS_IN_A_ROW)
    chart = chart.resolve_scale(y="independent").resolve_axis(x="independent")
    return chart.properties(title=title)  # type: ignore[no-any-return]


def _bars(traits: Traits) -> pl.DataFrame:
    """The profile, with each bar's panel, label, right end and side."""
    phrases = [traits.phrase(*at) for at in np.ndindex(traits.features.shape)]
    table = profile_table(traits).with_columns(amount=pl.Series(phrases, dtype=pl.String))
    table = table.drop_nulls("amount")
    clusters = table.get_column("cluster").to_physical()
    return table.select(
        "rank",
        "z_score",
        "prototype",
        "cluster_mean",
        "overall_mean",
        "feature",
        "amount",
        number=clusters,
        panel=pl.Series(captions(traits.fitted)).gather(clusters),
        end=pl.max_horizontal("z_score", 0),
        side=pl.when(pl.col("z_score") >= 0).then(pl.lit("above")).otherwise(pl.lit("below")),
    )
