"""The chart of the figures for choosing the number of clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from equiclust._explain.palette import COLOURS
from equiclust.plot._common import chart_data, import_altair

if TYPE_CHECKING:
    import altair as alt


def choose_k(table: pl.DataFrame) -> alt.ConcatChart:
    """Draw the figures for choosing the number of clusters.

    Parameters
    ----------
    table
        What `equiclust.choose_k` returned.

    Returns
    -------
    altair.ConcatChart
        A panel for each figure, against k. A line marks the recommended k, and bars as long as
        `stability_spread` stand on the stability.

    Examples
    --------
    >>> import equiclust as ec
    >>> table = ec.choose_k(ec.NashKMeans(), [[0], [1], [20], [21], [40], [41]], [2, 3, 4])
    >>> ec.plot.choose_k(table).save("k.html")
    """
    altair = import_altair()
    titles = {
        "inertia": "Inertia: look for a bend",
        "silhouette": "Silhouette: higher is better",
        "smallest_share": "Share of the smallest cluster",
        "stability": "Stability: 1 is the same every time",
    }
    if not isinstance(table, pl.DataFrame) or not {"k", "recommended", *titles} <= set(
        table.columns
    ):
        raise TypeError("plot.choose_k needs the table that equiclust.choose_k returns")
    if "explained_variance" in table:
        del titles["inertia"]
        titles = {"explained_variance": "Explained variance: look for a bend"} | titles
    x = altair.X("k:Q").scale(zero=False, nice=False, padding=10).axis(tickMinStep=1, format="d")
    half = pl.col("stability_spread") / 2
    top = pl.min_horizontal(pl.col("stability") + half, 1 + 0 * half)
    data = table.select("k", "recommended", *titles, high=top, low=top - 2 * half)
    base = altair.Chart(chart_data(data), width=260, height=150).encode(x=x)
    choice = base.mark_rule(color=COLOURS[1], strokeDash=[4, 3]).transform_filter(
        "datum.recommended"
    )
    spread = base.mark_rule(color=COLOURS[0], opacity=0.5).encode(y="low:Q", y2="high:Q")
    panels = [
        base.mark_line(point={"color": COLOURS[0]}, color=COLOURS[0])
        .encode(
            y=altair.Y(f"{name}:Q", title=None)
            .scale(zero=name == "smallest_share")
            .axis(format={"smallest_share": "~%", "inertia": "~s"}.get(name, "~f")),
            tooltip=["k:Q", f"{name}:Q"],
        )
        .properties(title=title)
        for name, title in titles.items()
    ]
    panels[-1] += spread
    title = f"Recommended: k = {table.filter('recommended')['k'].first()!r}"
    if "separated" in table and not table.filter("recommended")["separated"].all():
        title += ", though its clusters do not stand out"
    chart = altair.concat(*(panel + choice for panel in panels), columns=2, title=title)
    return chart  # type: ignore[no-any-return]
