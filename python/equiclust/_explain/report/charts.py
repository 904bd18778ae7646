"""The small charts that set a segment against all rows."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.column import Column
from equiclust._data.dtypes import shaped
from equiclust._explain.amounts import format_percent, format_rounded
from equiclust._explain.findings import Trait
from equiclust._explain.measures import Bars
from equiclust._explain.members import Members, at_most
from equiclust._explain.report.markup import Markup, tag
from equiclust._options.scaling import ON_SPHERE

_Floats = NDArray[np.float64]

_HEIGHT = 100
# A curve is the mean of up to so many rows of its segment, and has up to so many points.
_CURVE_ROWS, _CURVE_POINTS = 2000, 400


def trait_card(trait: Trait, cluster: int) -> Markup:
    finding, measure = trait.finding, trait.measure
    level = f"{measure.level}: " if measure.level else ""
    own = measure.texts[cluster] or ""
    figures = [tag("b", level + own), trait.figures(cluster).removeprefix(own)]
    chart: list[Markup] = []
    if finding.bars and finding.bars.shares[cluster].any():
        chart = (_histogram if finding.bars.is_histogram else _levels)(finding.bars, cluster)
        chart += [tag("p", "Bars cover wider ranges to the right", class_="hint")] * bool(
            finding.bars.widens
        )
    return tag("div", tag("h4", finding.name), tag("p", *figures), *chart, class_="card")


def _histogram(bars: Bars, cluster: int) -> list[Markup]:
    own, overall = _HEIGHT * (1 - bars.shares[[cluster, -1]] / bars.shares[[cluster, -1]].max())
    columns = "".join(
        f"M{at}.06 {_HEIGHT}V{top:.0f}h.88V{_HEIGHT}" for at, top in enumerate(own) if top < _HEIGHT
    )
    outline = f"M0 {_HEIGHT}" + "".join(f"V{top:.0f}h1" for top in overall) + f"V{_HEIGHT}"
    is_centred = len(bars.labels) == len(own)
    return _drawing(
        len(own),
        [tag("path", d=columns, class_="own"), tag("path", d=outline, class_="all")],
        bars.labels,
        is_centred=is_centred,
    )


def _drawing(
    width: int, paths: list[Markup], labels: list[str], *, is_centred: bool = False
) -> list[Markup]:
    picture = tag(
        "svg",
        *paths,
        viewBox=f"0 0 {width} {_HEIGHT}",
        preserveAspectRatio="none",
        role="img",
        aria_label="This segment against all rows",
    )
    return [
        picture,
        tag(
            "div",
            *(tag("span", label) for label in labels),
            class_="axis" + " centred" * is_centred,
        ),
    ]


def _levels(bars: Bars, cluster: int) -> list[Markup]:
    cells = []
    for label, own, overall in zip(bars.labels, bars.shares[cluster], bars.shares[-1], strict=True):
        marks = tag("i", style=f"width:{own:.1%}"), tag("u", style=f"left:{overall:.1%}")
        cells += [
            tag("span", label, title=label),
            tag("span", *marks, class_="track"),
            tag("span", format_percent(own) if own else ""),
        ]
    return [tag("div", *cells, class_="levels")]


def mean_curves(members: Members, column: Column, series: pl.Series) -> _Floats:
    """An Array's means in each cluster, and then in all rows. Too few values make a NaN."""
    order = members.shuffled
    step, labels, curves = -(-(column.width or 1) // _CURVE_POINTS), members.labels[order], []
    for rows in [*(order[labels == cluster] for cluster in range(members.fitted.clusters)), order]:
        rows, own = at_most(rows, members.weights, _CURVE_ROWS)
        values = (
            shaped(series.alias("")[rows], column.width)
            .cast(pl.Array(pl.Float64, column.width))
            .to_numpy()
        )
        if members.fitted.scale in ON_SPHERE:
            sizes = np.linalg.norm(
                np.nan_to_num(values), 1 if members.fitted.scale == "share" else 2, axis=1
            )
            values = values / np.where(sizes > 0, sizes, np.nan)[:, None]
        is_known = np.isfinite(values := values[:, ::step])
        totals = np.where(
            is_known.sum(axis=0) >= members.least_rows,
            (own[:, None] * is_known).sum(axis=0),
            np.nan,
        )
        curves.append((own[:, None] * np.where(is_known, values, 0)).sum(axis=0) / totals)
    return np.array(curves)


def curve_card(name: str, width: int, curves: _Floats, cluster: int) -> Markup:
    """All segments' curves are on one scale."""
    low, high = np.fmin.reduce(curves, None), np.fmax.reduce(curves, None)
    paths, ends = (
        [],
        [format_rounded(end, (high - low) / 10, 0, pl.Float64()) for end in (low, high)],
    )
    for curve, style in ((curves[-1], "all"), (curves[cluster], "curve")):
        tops = _HEIGHT * (high - curve) / (high - low or 1)
        points = " ".join(f"{at},{top:.0f}" for at, top in enumerate(tops) if np.isfinite(top))
        paths.append(tag("polyline", points=points, class_=style))
    drawing = _drawing(curves.shape[1] - 1, paths, ["0", str(width // 2), str(width - 1)])
    return tag(
        "div",
        tag("h4", name),
        tag("p", "The mean at each place, on a scale from {} to {}".format(*ends)),
        *drawing,
        class_="card wide",
    )
