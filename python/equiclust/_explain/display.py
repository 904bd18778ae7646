"""Clusters in words: their names, and a model's summary as text and as HTML."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from html import escape
from typing import Any

from equiclust._errors import integer
from equiclust._explain.profile import profile_table
from equiclust._model.state import Fitted

_SHOWN_CLUSTERS = 12
_SHOWN_FEATURES = 3


def renamed(fitted: Fitted, changes: Mapping[Any, str]) -> tuple[str, ...]:
    if not isinstance(changes, Mapping):
        raise TypeError(f'rename takes a dict such as {{0: "Pilots"}}, not {changes!r}')
    old, names = fitted.titles, fitted.titles
    for cluster, name in changes.items():
        if not isinstance(name, str):
            raise TypeError(f"the name of cluster {cluster!r} must be a string, not {name!r}")
        if isinstance(cluster, str) and cluster not in old:
            raise ValueError(f"no cluster is named {cluster!r}; use its number, or one of {old}")
        number = old.index(cluster) if isinstance(cluster, str) else cluster
        names[integer("a cluster to rename", number, 0, fitted.clusters - 1)] = name
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} clusters would be named {name!r}; give each its own name")
    return tuple(names)


def format_share(value: float) -> str:
    return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"


def format_amount(value: float) -> str:
    """About three digits, and no exponent for ordinary counts."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def prototype_ids(fitted: Fitted) -> list[str] | None:
    """What to call each prototype, if prototypes are rows."""
    if fitted.ids is not None:
        return [str(value) for value in fitted.ids.to_list()]
    return None if fitted.positions is None else [f"row {row}" for row in fitted.positions]


def _table(fitted: Fitted) -> list[tuple[str, ...]]:
    """A header, then the first clusters."""
    traits = profile_table(fitted, _SHOWN_FEATURES).partition_by("cluster")[:_SHOWN_CLUSTERS]
    columns = {
        "cluster": fitted.titles,
        "rows": [f"{size:,}" for size in fitted.sizes],
        "share": [format_share(value) for value in fitted.shares],
        "prototype": prototype_ids(fitted),
        "stands out by": [
            ", ".join(
                f"{feature} {format_amount(value)} {'↑' if z > 0 else '↓' if z < 0 else '='}"
                for feature, value, z in rows.select("feature", "prototype", "z_score").rows()
            )
            for rows in traits
        ],
    }
    return list(zip(*([name, *cells] for name, cells in columns.items() if cells), strict=False))


def _footer(fitted: Fitted) -> str:
    hidden = fitted.clusters - _SHOWN_CLUSTERS
    return (
        (f"… and {hidden} more clusters. " if hidden > 0 else "")
        + f"{sum(fitted.sizes):,} rows, {fitted.layout.width} features, "
        + f"inertia {fitted.inertia:.6g}"
        + ("" if fitted.converged else ", not converged")
    )


def summary_text(call: str, fitted: Fitted) -> str:
    table = _table(fitted)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if column in (1, 2) else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    ]
    return "\n".join([call, *lines, _footer(fitted)])


def summary_html(call: str, fitted: Fitted) -> str:
    rows = "".join(
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for number, row in enumerate(_table(fitted))
        for tag in ["td" if number else "th"]
    )
    return f"<code>{escape(call)}</code><table>{rows}</table><small>{_footer(fitted)}</small>"
