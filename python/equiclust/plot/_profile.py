"""The chart of a model's profile."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from equiclust._estimators.base import Estimator
from equiclust._explain.palette import COLOURS, colour_of
from equiclust._explain.profile import all_traits, profile_table
from equiclust._explain.traits import Traits, compared
from equiclust._model.tables import float_series
from equiclust.plot._common import as_panels, captions, chart_data, import_altair, inert, state_of
from equiclust.typing import Subject

if TYPE_CHECKING:
    import altair as alt

_PANELS_IN_A_ROW = 3
_MOST_POINTS = 20_000


def profile(
    model: Estimator, top: int = 5, of: Subject = "members"
) -> alt.FacetChart | alt.VConcatChart:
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
    altair.FacetChart or altair.VConcatChart
        A panel of bars for each cluster. An Array feature is drawn as one line per cluster.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
    >>> model = ec.NashKMeans(2).fit(players)
    >>> ec.plot.profile(model).save("profile.html")
    """
    fitted = state_of(model)
    traits, layout = all_traits(fitted, top, of), fitted.layout
    arrays = [number for number, column in enumerate(layout.columns) if (column.width or 0) > 1]
    charts = [_lines(traits, number) for number in arrays]
    if len(arrays) < len(layout.columns):
        charts.append(
            _panels(Traits.of(fitted, of, top, fitted.clusters, in_runs=True) if arrays else traits)
        )
    chart = (
        import_altair().vconcat(*charts).resolve_scale(color="independent") if arrays else charts[0]
    )
    return chart  # type: ignore[no-any-return]


def _lines(traits: Traits, column: int) -> Any:
    altair, fitted = import_altair(), traits.fitted
    values = fitted.where_present(compared(fitted, traits.subject, fitted.clusters)[1])[
        :, fitted.layout.spans[column]
    ]
    clusters, places = np.indices(values.shape)[:, :, :: -(-values.size // _MOST_POINTS)].reshape(
        2, -1
    )
    names = captions(fitted)
    table = pl.DataFrame(
        {
            "cluster": pl.Series(names).gather(clusters),
            "place": places,
            "value": float_series(values[clusters, places]),
        }
    )
    colours = altair.Scale(
        domain=list(map(inert, names)), range=list(map(colour_of, range(len(names))))
    )
    chart = altair.Chart(
        chart_data(table), width=520, height=240, title=inert(fitted.layout.columns[column].title)
    )
    return chart.mark_line().encode(
        x=altair.X("place:Q", title="Place in the array").scale(nice=False).axis(tickMinStep=1),
        y=altair.Y("value:Q", title=traits.meaning.capitalize()).scale(zero=False),
        color=altair.Color("cluster:N", scale=colours, title=None),
    )


def _panels(traits: Traits) -> Any:
    altair, fitted = import_altair(), traits.fitted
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
    whom = "cluster's members" if traits.subject == "members" else "prototype"
    title = altair.Title(f"What sets each {whom} apart", subtitle=subtitle, offset=14)
    chart = as_panels(bars + amounts, fitted.clusters, _PANELS_IN_A_ROW)
    chart = chart.resolve_scale(y="independent").resolve_axis(x="independent")
    return chart.properties(title=title)


def _bars(traits: Traits) -> pl.DataFrame:
    """The profile, with each bar's panel, label, right end and side."""
    phrases = [traits.phrase(*at) for at in np.ndindex(traits.features.shape)]
    table = profile_table(traits).with_columns(amount=pl.Series(phrases, dtype=pl.String))
    table = table.filter(pl.Series(traits.strengths.ravel() > -np.inf)).drop_nulls("amount")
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
