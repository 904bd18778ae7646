"""What the charts share: colours, captions, panels, and keeping users' text inert."""

from __future__ import annotations

import re
from typing import Any

import polars as pl

from equiclust._estimators.base import Estimator
from equiclust._explain.amounts import format_share
from equiclust._explain.palette import MOST_DRAWN
from equiclust._model.fitted import Fitted

# SVG cannot hold these characters, and the renderer aborts on them. They are shown as escapes.
_NOT_IN_XML = {
    code: f"\\u{code:04x}" for code in (*range(0x20), 0xFFFE, 0xFFFF) if chr(code) not in "\t\n\r"
}

# Vega groups values as the keys of a plain JavaScript object, which already has these.
_INHERITED = re.compile(
    "constructor|toString|toLocaleString|valueOf|hasOwnProperty|isPrototypeOf|"
    "propertyIsEnumerable|__proto__|__(define|lookup)[GS]etter__"
)


def import_altair() -> Any:
    try:
        import altair
    except ImportError:
        raise ImportError(
            "charts need the plot extra: pip install altair vl-convert-python, "
            'or pip install ".[plot]" in a checkout of equiclust'
        ) from None
    return altair


def state_of(model: Estimator) -> Fitted:
    if not isinstance(model, Estimator):
        raise TypeError(f"expected a fitted equiclust model, not {type(model).__name__}")
    if model._state.clusters > MOST_DRAWN:
        raise ValueError(f"a chart shows at most {MOST_DRAWN} clusters; use model.profile()")
    return model._state


def chart_data(table: pl.DataFrame) -> dict[str, Any]:
    return {"values": [{k: inert(v) for k, v in row.items()} for row in table.to_dicts()]}


def inert(value: Any) -> Any:
    """Keeps users' text from opening or closing a tag, since Altair puts it unescaped in a script,
    and from being taken for a member of a JavaScript object.

    The word joiner is invisible, and travels with the chart however it is combined or saved.
    """
    if not isinstance(value, str):
        return value
    if _INHERITED.fullmatch(value):
        return value + "\u2060"
    return re.sub("<(?=[a-zA-Z/!?])", "<\u2060", value).translate(_NOT_IN_XML)


def prototype_labels(fitted: Fitted) -> list[str]:
    if fitted.prototypes.ids is None:
        return fitted.titles
    pairs = zip(fitted.titles, fitted.prototypes.ids, strict=True)
    return [title if title == name else f"{title}: {name}" for title, name in pairs]


def captions(fitted: Fitted) -> list[str]:
    shares = map(format_share, fitted.training.shares)
    return [
        f"{label} ({share})" for label, share in zip(prototype_labels(fitted), shares, strict=True)
    ]


def as_panels(chart: Any, clusters: int, columns: int) -> Any:
    altair = import_altair()
    facet = altair.Facet("panel:N", title=None, sort=altair.EncodingSortField("number", op="min"))
    header = altair.Header(labelFontWeight="bold", labelFontSize=12, labelPadding=4, labelLimit=260)
    chart = chart.properties(view=altair.ViewBackground(stroke=None))
    return chart.facet(facet.header(header), columns=min(columns, clusters))
