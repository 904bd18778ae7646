"""HTML in which every plain string is text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from equiclust._explain.palette import colour_of
from equiclust._model.fitted import Fitted


class Markup(str):
    """HTML that is ready. Any other string is escaped where it is used."""


def tag(name: str, *content: object, **attributes: object) -> Markup:
    """An attribute's name may end in `_`, as `class_` must, and has `_` for `-`."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{listed}>{joined(*content)}</{name}>")


def joined(*content: object) -> Markup:
    return Markup(
        "".join(part if isinstance(part, Markup) else escape(str(part)) for part in content)
    )


def note(*content: object) -> Markup:
    return tag("p", *content, class_="note")


def scrolling(content: Markup) -> Markup:
    """A table that is wider than the screen scrolls on its own, so that its words stay whole."""
    return tag("div", content, class_="scroll")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    head = tag("tr", *(tag("th", title, scope="col") for title in header))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return scrolling(tag("table", tag("thead", head), tag("tbody", *body)))


def badge(cluster: int) -> Markup:
    return tag("span", cluster, class_="badge", style=f"background:{colour_of(cluster)}")


def heading(fitted: Fitted, cluster: int) -> Markup:
    name = fitted.title(cluster)
    return tag("span", badge(cluster), " ", f"Segment {name}" if name == str(cluster) else name)
