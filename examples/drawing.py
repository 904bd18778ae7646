"""What the papers' figures share. Pictures are written to the current folder."""

import altair as alt
import equiclust as ec
import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

METHODS = {"k-means": ec.NashKMeans, "k-medoids": ec.KMedoids, "k-maxoids": ec.KMaxoids}
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"]


def blobs(centres: ArrayLike, seed: int = 0) -> NDArray[np.float64]:
    """100 rows around each centre, with a standard deviation of 1."""
    rows = np.repeat(centres, 100, axis=0)
    return rows + np.random.default_rng(seed).standard_normal(rows.shape)


def dots(rows: NDArray[np.float64], **columns: ArrayLike) -> alt.Chart:
    table = pl.DataFrame({"x": rows[:, 0], "y": rows[:, 1], **columns})
    axes = [
        channel(name, axis=None).scale(zero=False, nice=False, padding=10)
        for channel, name in [(alt.X, "x"), (alt.Y, "y")]
    ]
    return alt.Chart(table, width=190, height=190).encode(*axes)


def clustering(
    title: str, rows: NDArray[np.float64], labels: ArrayLike, prototypes: NDArray[np.float64]
) -> alt.LayerChart:
    colour = alt.Color("cluster:N", legend=None).scale(range=COLOURS)
    members = dots(rows, cluster=labels).mark_circle(size=14).encode(color=colour)
    marks = dots(prototypes).mark_point(
        shape="square", color="black", filled=True, opacity=1, size=55
    )
    return (members + marks).properties(title=title)
