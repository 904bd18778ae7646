"""Charts of models, as Altair objects that save to HTML and PNG. They need the `plot` extra."""

from __future__ import annotations

import base64
import math
import re
import struct
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._errors import integer
from equiclust._estimators.base import Model
from equiclust._explain.display import format_amount, format_share
from equiclust._explain.profile import profile_table
from equiclust._explain.projection import project_sample
from equiclust._model.state import Fitted

if TYPE_CHECKING:
    import altair as alt

__all__ = ["choose_k", "images", "profile", "scatter"]

# The palette of Okabe and Ito, which colour-blind readers can tell apart. Further clusters reuse
# it with other shapes.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#666666"]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]

# SVG cannot hold these characters, and the renderer aborts on them. They are shown as escapes.
_NOT_IN_XML = {
    code: f"\\u{code:04x}" for code in (*range(0x20), 0xFFFE, 0xFFFF) if chr(code) not in "\t\n\r"
}

_MOST_CLUSTERS = 200
_SCATTER_SIZE = (560, 420)
_IMAGE_SIZE = 110


def profile(model: Model, top: int = 5) -> alt.FacetChart:
    """Per cluster, the features in which its prototype is farthest from the mean."""
    altair, fitted = _altair(), _fitted(model)
    table = profile_table(fitted, top)
    numbers = table.get_column("cluster").to_physical()
    values = table.select(
        "rank",
        "z_score",
        "prototype",
        "cluster_mean",
        "overall_mean",
        "feature",
        number=numbers,
        panel=pl.Series(_captions(fitted)).gather(numbers),
        amount=pl.Series(map(format_amount, table["prototype"])),
        end=pl.max_horizontal("z_score", 0),
        side=pl.when(pl.col("z_score") >= 0).then(pl.lit("above")).otherwise(pl.lit("below")),
    )
    base = altair.Chart(_data(values), width=130, height=altair.Step(18)).encode(
        y=altair.Y("feature:N", sort=altair.EncodingSortField("rank", op="min"), title=None),
        tooltip=["feature:N", "prototype:Q", "cluster_mean:Q", "overall_mean:Q"],
    )
    sides = altair.Scale(domain=["above", "below"], range=_COLOURS[:2])
    bars = base.mark_bar().encode(
        x=altair.X("z_score:Q", title=None).axis(tickCount=4),
        color=altair.Color("side:N", scale=sides, legend=None),
    )
    amounts = base.mark_text(align="left", dx=4).encode(x="end:Q", text="amount:N")
    subtitle = "Bars are standard deviations from the mean, and their labels are in input units."
    title = altair.Title("What sets each prototype apart", subtitle=subtitle, offset=14)
    chart = _panels(bars + amounts, fitted.clusters, 4)
    chart = chart.resolve_scale(y="independent").resolve_axis(x="independent")
    return chart.properties(title=title)  # type: ignore[no-any-return]


def scatter(model: Model, X: Any) -> alt.LayerChart:
    """A sample of the rows that covers every cluster, with the prototypes marked and named.

    Above two features, the axes are the first two principal components of the scaled rows.
    """
    altair, fitted = _altair(), _fitted(model)
    view = project_sample(fitted, model._read(X))
    titles = list(map(_inert, fitted.titles))
    rows = pl.DataFrame(view.rows, ["x", "y"], orient="row")
    rows = rows.with_columns(cluster=pl.Series(titles).gather(view.labels))
    prototypes = pl.DataFrame(view.prototypes, ["x", "y"], orient="row").with_columns(
        cluster=pl.Series(titles),
        label=pl.Series(_labels(fitted)),
    )
    low, high = view.bounds()
    places = (view.prototypes - low) / (high - low) * _SCATTER_SIZE
    heights = _dodge(places, prototypes["label"].str.len_chars().to_numpy() * 7.0)
    prototypes = prototypes.with_columns(
        label_y=low[1] + heights / _SCATTER_SIZE[1] * (high - low)[1]
    )

    x, y = (
        channel(f"{name}:Q")
        .scale(domain=[low[j], high[j]], nice=False)
        .axis(grid=False, title=_inert(title))
        for j, (channel, name, title) in enumerate(
            zip((altair.X, altair.Y), "xy", view.axes, strict=True)
        )
    )
    numbers = range(fitted.clusters)
    legend = altair.Legend(symbolOpacity=1, symbolLimit=0, columns=math.ceil(len(titles) / 24))
    colours = [_COLOURS[number % len(_COLOURS)] for number in numbers]
    shapes = [_SHAPES[number // len(_COLOURS) % len(_SHAPES)] for number in numbers]
    # Without a description, Vega-Lite pastes the axis titles unescaped into code that makes one.
    styled = altair.Chart(width=_SCATTER_SIZE[0], height=_SCATTER_SIZE[1]).encode(
        x=x,
        y=y,
        description="cluster:N",
        color=altair.Color("cluster:N", legend=legend).scale(domain=titles, range=colours),
        shape=altair.Shape("cluster:N", legend=legend).scale(domain=titles, range=shapes),
    )
    marked = styled.properties(data=_data(prototypes))
    names = altair.Chart(_data(prototypes)).encode(x="x:Q", y="label_y:Q", text="label:N")
    return altair.layer(  # type: ignore[no-any-return]
        styled.properties(data=_data(rows)).mark_point(filled=True, size=18, opacity=0.55),
        marked.mark_point(filled=True, size=130, opacity=1, stroke="black", strokeWidth=1.5),
        names.mark_text(fontWeight="bold", stroke="white", strokeWidth=3, strokeJoin="round"),
        names.mark_text(fontWeight="bold"),
    )


def images(model: Model, shape: Sequence[int]) -> alt.FacetChart:
    """The prototypes as images of `shape`: (height, width), or (height, width, 3) for colour."""
    altair, fitted = _altair(), _fitted(model)
    if not isinstance(shape, Sequence):
        raise TypeError(f"shape must be (height, width) or (height, width, 3), not {shape!r}")
    shape = [integer("each side of shape", side, 1, fitted.layout.width) for side in shape]
    if len(shape) < 2 or shape[2:] not in ([], [3]) or math.prod(shape) != fitted.layout.width:
        raise ValueError(
            f"shape must be (height, width) or (height, width, 3) with {fitted.layout.width} "
            f"values in all, not {tuple(shape)}"
        )
    low, spread = fitted.centres.min(), np.ptp(fitted.centres) or 1.0
    pictures = np.round((fitted.centres - low) / spread * 255).astype(np.uint8).reshape(-1, *shape)
    table = pl.DataFrame({"panel": _captions(fitted), "url": [_png(p) for p in pictures]})
    height, width = (_IMAGE_SIZE * side / max(shape[:2]) for side in shape[:2])
    chart = altair.Chart(_data(table.with_row_index("number")), width=width, height=height)
    chart = chart.mark_image(width=width, height=height, align="left", baseline="top")
    chart = chart.encode(url="url:N", x=altair.value(0), y=altair.value(0))
    return _panels(chart, fitted.clusters, max(3, math.ceil(math.sqrt(fitted.clusters))))  # type: ignore[no-any-return]


def choose_k(table: pl.DataFrame) -> alt.ConcatChart:
    """The table of `equiclust.choose_k`, with a panel for each figure."""
    altair = _altair()
    titles = {
        "inertia": "Inertia: look for a bend",
        "silhouette": "Silhouette: higher is better",
        "smallest_share": "Share of the smallest cluster",
        "stability": "Stability: 1 is the same every time",
    }
    if not isinstance(table, pl.DataFrame) or not {"k", *titles} <= set(table.columns):
        raise TypeError("plot.choose_k needs the table that equiclust.choose_k returns")
    x = altair.X("k:Q").scale(zero=False, nice=False, padding=10).axis(tickMinStep=1, format="d")
    base = altair.Chart(_data(table.select("k", *titles)), width=260, height=150)
    panels = [
        base.mark_line(point={"color": _COLOURS[0]}, color=_COLOURS[0])
        .encode(
            x=x,
            y=altair.Y(f"{name}:Q", title=None)
            .scale(zero=name == "smallest_share")
            .axis(format={"smallest_share": "~%", "inertia": "~s"}.get(name, "~f")),
            tooltip=["k:Q", f"{name}:Q"],
        )
        .properties(title=title)
        for name, title in titles.items()
    ]
    return altair.concat(*panels, columns=2)  # type: ignore[no-any-return]


def _altair() -> Any:
    try:
        import altair
    except ImportError:
        raise ImportError(
            "charts need the plot extra: pip install altair vl-convert-python, "
            'or pip install ".[plot]" in a checkout of equiclust'
        ) from None
    return altair


def _fitted(model: Model) -> Fitted:
    if not isinstance(model, Model):
        raise TypeError(f"expected a fitted equiclust model, not {type(model).__name__}")
    if model._state.clusters > _MOST_CLUSTERS:
        raise ValueError(f"a chart shows at most {_MOST_CLUSTERS} clusters; use model.profile()")
    return model._state


def _data(table: pl.DataFrame) -> dict[str, Any]:
    return {"values": [{k: _inert(v) for k, v in row.items()} for row in table.to_dicts()]}


def _inert(value: Any) -> Any:
    """Keeps users' text from opening or closing a tag, since Altair puts it unescaped in a script.

    The word joiner is invisible, and travels with the chart however it is combined or saved.
    """
    if not isinstance(value, str):
        return value
    return re.sub("<(?=[a-zA-Z/!?])", "<\u2060", value).translate(_NOT_IN_XML)


def _labels(fitted: Fitted) -> list[str]:
    if fitted.ids is None:
        return fitted.titles
    return [f"{title}: {name}" for title, name in zip(fitted.titles, fitted.ids, strict=True)]


def _captions(fitted: Fitted) -> list[str]:
    shares = map(format_share, fitted.shares)
    return [f"{label} ({share})" for label, share in zip(_labels(fitted), shares, strict=True)]


def _panels(chart: Any, clusters: int, columns: int) -> Any:
    altair = _altair()
    facet = altair.Facet("panel:N", title=None, sort=altair.EncodingSortField("number", op="min"))
    header = altair.Header(labelFontWeight="bold", labelFontSize=12, labelPadding=4, labelLimit=260)
    chart = chart.properties(view=altair.ViewBackground(stroke=None))
    return chart.facet(facet.header(header), columns=min(columns, clusters))


def _dodge(places: NDArray[np.float64], widths: NDArray[np.float64]) -> NDArray[np.float64]:
    """For labels of these widths at these pixels, heights that cover no mark or other label."""
    heights = places[:, 1] + 14.0
    for label, (x, y) in enumerate(places):
        across = np.abs(places[:, 0] - x)
        labels = heights[:label][across[:label] < (widths[:label] + widths[label]) / 2]
        taken = np.concatenate([labels, places[across < widths[label] / 2 + 6, 1]])
        free = (y + step for step in (14, -15, 27, -28) if np.abs(taken - y - step).min() >= 12)
        heights[label] = next(free, heights[label])
    return heights


def _png(picture: NDArray[np.uint8]) -> str:
    """A data URL, enlarged so that viewers do not blur the pixels."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    zoom = math.ceil(2 * _IMAGE_SIZE / max(picture.shape[:2]))
    picture = picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
    kind = 2 if picture.ndim == 3 else 0
    header = struct.pack(">IIBBBBB", picture.shape[1], picture.shape[0], 8, kind, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + line.tobytes() for line in picture))
    chunks = chunk(b"IHDR" + header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()
