"""The report's tables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

import numpy as np

from equiclust._explain.amounts import format_number, format_percent
from equiclust._explain.caution import NEARLY_ALL, distance_shares
from equiclust._explain.findings import Findings, Line
from equiclust._explain.importance import importance_table
from equiclust._explain.members import Members
from equiclust._explain.palette import FULL_SHADE, HIGHER, LOWER
from equiclust._explain.preprocessing import preprocessing_table
from equiclust._explain.report.markup import Markup, badge, note, scrolling, table, tag
from equiclust._explain.variables import Variable

# A page is as wide as this many segments.
_SEGMENTS_ACROSS = 12
_DRIVERS, _TREATMENTS, _NAMED_ECHOES, _EXAMPLE_FEATURES = 15, 100, 3, 8


def side_by_side(findings: Findings, shares: list[str]) -> Iterator[Markup]:
    """Segments by columns, shaded by difference."""
    clusters = np.flatnonzero(findings.members.sizes).tolist()
    (features, hidden), (others, _) = (findings.lines(of_features=flag) for flag in (True, False))
    yield tag(
        "p", f"Swipe the table sideways to see all {len(clusters)} segments.", class_="note swipe"
    )
    for first in range(0, len(clusters), _SEGMENTS_ACROSS):
        own = clusters[first : first + _SEGMENTS_ACROSS]
        names = findings.members.fitted.prototypes.names
        heads = (
            tag(
                "th",
                badge(one),
                *([tag("div", names[one])] if names and names[one] != str(one) else []),
                tag("div", shares[one], class_="note"),
                scope="col",
            )
            for one in own
        )
        rows = [_line(line, own) for line in features]
        if others:
            rows.append(
                tag(
                    "tr",
                    tag(
                        "th",
                        "Other columns, which the model did not use",
                        colspan=len(own) + 2,
                        class_="group",
                    ),
                )
            )
            rows += [_line(line, own) for line in others]
        head = tag(
            "tr", tag("th", "Column", scope="col"), *heads, tag("th", "All rows", scope="col")
        )
        yield scrolling(
            tag(
                "table",
                tag("thead", head),
                tag("tbody", *rows),
                class_="heat" + " tight" * (len(own) > 7),
            )
        )
    yield note(
        tag("span", "Higher", class_="swatch", style=f"background:{HIGHER}"),
        " or ",
        tag("span", "lower", class_="swatch", style=f"background:{LOWER}"),
        " than all rows, and the darker the more so. Amounts are rounded medians, and ratings "
        "and shares are means.",
        " Ordered answers are steps from 1, and each figure is the mean step with its nearest "
        "answer." * any(line.finding.column.order for line in features),
        " A dash means that too few rows have a value."
        * any(line.measure.texts[one] is None for line in features + others for one in clusters),
        f" {hidden:,} columns that differ less are left out." * bool(hidden),
    )


def _line(line: Line, clusters: list[int]) -> Markup:
    texts, z_scores = line.measure.texts, line.measure.shades
    cells = []
    for cluster in clusters:
        shade = min(abs(z_scores[cluster]) / FULL_SHADE, 1)
        colour = f"{HIGHER if z_scores[cluster] > 0 else LOWER}{round(255 * shade):02x}"
        cells.append(tag("td", *_words(texts[cluster]), style=f"background:{colour}"))
    return tag(
        "tr",
        tag("th", line.title, scope="row"),
        *cells,
        tag("td", *_words(texts[-1]), class_="overall"),
    )


def _words(text: str | None) -> Iterator[str]:
    """A line would break at a date's hyphens, and within an ordered answer's step."""
    for number, word in enumerate(re.split(r"(?<!, step) ", text or "–")):
        yield " " * bool(number)
        yield tag("span", word) if re.search(".[- ]", word) else word


def drivers(members: Members, labels: Mapping[str, str]) -> Iterator[Markup]:
    def name(column: str) -> str:
        return labels.get(column, column)

    def some(columns: list[str]) -> str:
        more = f" and {len(columns) - _NAMED_ECHOES} more" * (len(columns) > _NAMED_ECHOES)
        return ", ".join(map(name, columns[:_NAMED_ECHOES])) + more

    found, shares = importance_table(members), distance_shares(members.fitted)
    if len(found) > 1 and shares.max() >= NEARLY_ALL:
        column = members.fitted.layout.columns[int(shares.argmax())].title
        yield tag(
            "p",
            tag("b", name(column)),
            f" makes up {format_percent(shares.max())} of the difference between rows as the "
            "model measures it, so the other columns hardly count.",
            class_="caution",
        )
    column, echoes = max(found["column", "echoes"].rows(), key=lambda row: len(row[1]))
    if 1 < len(echoes) < len(found) - 1:
        yield tag(
            "p",
            f"{len(echoes) + 1} columns nearly repeat one another: ",
            tag("b", some([column, *echoes])),
            ". Each counts on its own, so what they share weighs more, and leaving one out "
            "changes little.",
            class_="caution",
        )
    has_echoes = any(found["echoes"][:_DRIVERS].to_list())
    rows = [
        (
            name(column),
            tag(
                "span",
                tag("span", tag("i", style=f"width:{explained:.0%}"), class_="track"),
                format_percent(explained),
                class_="meter",
            ),
            format_percent(relabelled),
            *[some(echoes)] * has_echoes,
        )
        for column, explained, relabelled, echoes in found[:_DRIVERS].rows()
    ]
    yield table(
        (
            "Column",
            "Explained by the segments",
            "Rows that would move without it",
            *["Nearly repeated by"] * has_echoes,
        ),
        rows,
    )
    yield note(
        "A column that is well explained differs much between the segments, and little within "
        "them.",
        f" {len(found) - _DRIVERS:,} more columns are less well explained."
        * (len(found) > _DRIVERS),
    )


def treatments(members: Members, labels: Mapping[str, str]) -> Markup:
    """Columns that were treated alike share a line."""
    alike: dict[tuple[str, float], list[str]] = {}
    for column, _, treatment, weight, _ in preprocessing_table(members.fitted).rows():
        words = treatment.replace("bent by asinh", "extreme values pulled in").replace(
            "standardised", "put on a common scale"
        )
        alike.setdefault((words, weight), []).append(labels.get(column, column))
    rows = [
        (
            treatment,
            f"{weight:g}",
            ", ".join(columns[:_TREATMENTS])
            + f" and {len(columns) - _TREATMENTS:,} more" * (len(columns) > _TREATMENTS),
        )
        for (treatment, weight), columns in alike.items()
    ]
    return table(("Treatment", "Weight", "Columns"), rows[:_TREATMENTS])


def example_table(findings: Findings, rows: list[int], cluster: int) -> Markup:
    """Only the id and features, since other columns may be private."""
    ids, labels = findings.members.rows.ids, findings.labels
    ranks = {trait.finding.column.key: rank for rank, trait in enumerate(findings.traits[cluster])}
    shown = sorted(findings.features, key=lambda one: ranks.get(one.column.key, len(ranks)))[
        :_EXAMPLE_FEATURES
    ]
    header = [""] + [f"Example {n + 1}" for n in range(len(rows))]
    if ids is not None:
        header = [labels.get(ids.name, ids.name), *(str(ids[row]) for row in rows)]
    return table(
        header,
        [(one.name, *(_cell(one, row) for row in rows)) for one in shown],
    )


def _cell(variable: Variable, row: int) -> str:
    one = Variable("", variable.series[row : row + 1], variable.column)
    if variable.has_levels or variable.column.order:
        return "".join(one.levels()[1]) or "missing"
    value = one.numbers()[0]
    if variable.is_share and not np.isnan(value):
        return format_percent(value)
    # An example shows its own values to about six digits.
    is_own = variable.sql is None and variable.place is None
    return format_number(value, is_own * abs(value) / 1e4, one.series.dtype) or variable.gap
