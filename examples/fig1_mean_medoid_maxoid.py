"""Fig. 1 of the k-maxoids paper: the mean, medoid and maxoid of a blob, a ring and a spiral."""

import altair as alt
import equiclust as ec
import numpy as np
import polars as pl
from drawing import COLOURS, dots

rng = np.random.default_rng(1)
turn, noise = rng.random(400), rng.standard_normal((400, 2))
circle = np.column_stack([np.cos(4 * np.pi * turn), np.sin(4 * np.pi * turn)])
shapes = {
    "blob": noise,
    "ring": 10 * circle + 0.6 * noise,
    "spiral": 25 * turn[:, None] * circle + 0.6 * noise,
}

panels, kinds = [], ["mean", "medoid", "maxoid"]
for title, rows in shapes.items():
    positions = pl.DataFrame(rows).select(ec.arg_medoid(pl.all()), ec.arg_maxoid(pl.all())).row(0)
    marks = dots(np.vstack([rows.mean(axis=0), rows[list(positions)]]), kind=kinds)
    marks = marks.mark_point(size=110, strokeWidth=2.5, opacity=1).encode(
        color=alt.Color("kind", title=None).scale(domain=kinds, range=COLOURS),
        shape=alt.Shape("kind", title=None).scale(domain=kinds),
    )
    panels.append(
        (dots(rows).mark_circle(size=12, color="#aaaaaa") + marks).properties(title=title)
    )
alt.hconcat(*panels).save("fig1.png")
