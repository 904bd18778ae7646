"""The report's sections."""

from __future__ import annotations

import math
from collections.abc import Iterator
from importlib import resources
from typing import Any

import numpy as np
import polars as pl

from equiclust._checks import MOST_RESULTS, integer
from equiclust._errors import warn
from equiclust._explain.amounts import format_number, format_share
from equiclust._explain.describe import description
from equiclust._explain.members import Members
from equiclust._explain.palette import MOST_DRAWN, colour_of
from equiclust._explain.preprocessing import preprocessing_table
from equiclust._explain.report.examples import typical_rows
from equiclust._explain.report.markup import Markup, heading, table, tag
from equiclust._explain.report.scatter import scatter
from equiclust._explain.rules.table import rules_table
from equiclust._explain.variables import Variable, features_of

_TRAITS = 6
_HEADLINE_TRAITS = 2
_EXAMPLE_FEATURES = 8
_TREATMENTS = 100
# A smaller difference is no trait. It must also be this many standard errors, or it may be chance.
_LEAST_DIFFERENCE = 0.05
_BY_CHANCE = 1.6
# No figure or level comes from fewer rows, since the page is read by people who may not see them.
_LEAST_ROWS = 5
_FEW = f"Fewer than {_LEAST_ROWS} rows"

_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" """
    """content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def report_html(members: Members, call: str, id: str | None, examples: int) -> str:
    fitted = members.fitted
    if fitted.clusters > MOST_DRAWN:
        raise ValueError(f"a report shows at most {MOST_DRAWN} clusters; use model.describe(X)")
    page = _Page(members, id, integer("examples", examples, 0, MOST_RESULTS))
    title = f"{fitted.clusters} segments of {page.sizes.sum():,} rows"
    body = tag(
        "main",
        tag("h1", title),
        *page.overview(),
        *(page.segment(cluster) for cluster in range(fitted.clusters) if page.sizes[cluster]),
        *([tag("h2", "Where the segments lie"), scatter(page.hidden)] if page.has_figures else []),
        tag("h2", "How the columns were treated"),
        page.treatments(),
        tag(
            "p",
            "Standardising makes columns count alike, and bending keeps a few extreme values "
            "from outweighing the rest.",
            class_="note",
        ),
        tag("p", "The model is equiclust's ", tag("code", call), ".", class_="note"),
    )
    style = Markup(resources.files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", Markup(_HEAD), tag("title", title), tag("style", style))
    return "<!DOCTYPE html>\n" + tag("html", head, tag("body", body), lang="en")


class _Page:
    def __init__(self, members: Members, id: str | None, examples: int) -> None:
        self.members = members
        self.sizes = members.sizes()
        self.shares = members.shares()
        self.features = {variable.name: variable for variable in features_of(members.rows)}
        self.examples = typical_rows(members, self.features.values(), examples) if examples else []
        # All figures but the segments' sizes and shares come from these.
        self.hidden = members.hiding_rows(_LEAST_ROWS)
        self.has_figures = bool(self.hidden.takes_part.any())
        self.described = description(self.hidden, id).with_columns(pl.col("cluster").to_physical())
        self.traits = [self._traits_of(cluster) for cluster in range(len(self.sizes))]
        self.rules: pl.DataFrame | None = None
        try:
            if self.has_figures:
                rules = rules_table(self.hidden, None)
                self.rules = rules.with_columns(pl.col("cluster").to_physical())
        except ImportError as error:
            warn(f"the report has no rules, since {error}", UserWarning)

    def is_small(self, cluster: int) -> bool:
        return bool(0 < self.sizes[cluster] < _LEAST_ROWS)

    def overview(self) -> list[Markup]:
        rows = []
        for cluster, (size, share) in enumerate(zip(self.sizes, self.shares, strict=True)):
            style = f"width:{share / self.shares.max():.1%};background:{colour_of(cluster)}"
            bar = tag("span", class_="bar", style=style)
            amount = [tag("b", format_share(share)), f" {size:,} rows", bar]
            traits = [
                f"{column} {trait}"
                for column, trait, _, _ in self.traits[cluster][:_HEADLINE_TRAITS]
            ]
            cells = (
                tag("a", heading(self.members.fitted, cluster), href=f"#segment-{cluster}"),
                tag("span", *([_FEW] if self.is_small(cluster) else amount)),
                tag("span", "; ".join(traits), class_="note"),
            )
            rows.append(tag("li", *cells))
        return [tag("ul", *rows, class_="sizes"), tag("p", " ".join(self._notes()), class_="note")]

    def _notes(self) -> Iterator[str]:
        members, hidden = self.members, self.hidden
        if unlabelled := np.count_nonzero((members.labels < 0) & (members.weights > 0)):
            count = _FEW if unlabelled < _LEAST_ROWS else f"{unlabelled:,} more rows"
            yield f"{count} have no segment, because of missing values."
        if any(map(self.is_small, range(len(self.sizes)))):
            yield f"Segments of fewer than {_LEAST_ROWS} rows are left out of the figures below."
        if members.weights.min() != members.weights.max():
            yield "Shares and typical values count each row by its weight."
        kept = hidden.takes_part
        if len(np.unique(hidden.weights[kept] / members.weights[kept])) > 1:
            yield f"Within a segment, no row counts for more than {1 / _LEAST_ROWS:.0%}."
        if self.rules is not None:
            agreement = (self.rules["coverage"] * hidden.shares()[self.rules["cluster"]]).sum()
            yield f"The rules of thumb below put {agreement:.0%} of the rows in their own segment."

    def _traits_of(self, cluster: int) -> list[tuple[str, str, str, str]]:
        """The columns that set it apart: each with a few words, its value here and overall."""
        least = max(
            _LEAST_DIFFERENCE,
            _BY_CHANCE * math.sqrt(1 / max(self.sizes[cluster], 1) - 1 / self.sizes.sum()) / 2,
        )
        gaps_differ = (pl.col("null_share") - pl.col("overall_null_share")).abs()
        lines = self.described.with_columns(
            is_gap=gaps_differ >= 0.9 * pl.col("difference")
        ).filter(
            pl.col("cluster") == cluster,
            pl.col("difference") >= least,
            pl.col("is_gap") | pl.col("value").is_not_null(),
        )
        rise = (pl.col("share") - pl.col("overall_share")).fill_null(0)
        best = lines.filter(rise == rise.max().over("column")).unique(
            "column", keep="first", maintain_order=True
        )
        return [_trait(line) for line in best[:_TRAITS].iter_rows(named=True)]

    def segment(self, cluster: int) -> Markup:
        parts = [tag("h2", heading(self.members.fitted, cluster))]
        if self.is_small(cluster):
            parts.append(tag("p", f"{_FEW}: too few to describe.", class_="note"))
        else:
            parts += self.figures(cluster)
        if self.examples and self.examples[cluster]:
            parts += [tag("h3", "Typical examples"), self.example_table(cluster)]
        return tag(
            "section", *parts, id=f"segment-{cluster}", style=f"border-color:{colour_of(cluster)}"
        )

    def figures(self, cluster: int) -> list[Markup]:
        traits = self.traits[cluster]
        parts = [
            tag(
                "p",
                f"{self.sizes[cluster]:,} rows, {format_share(self.shares[cluster])} of all",
                class_="note",
            ),
            tag("h3", "What sets it apart"),
        ]
        if traits:
            parts.append(
                table(
                    ("", "This segment", "All rows"),
                    [(c, own, overall) for c, _, own, overall in traits],
                )
            )
            parts.append(
                tag(
                    "p",
                    "Numbers are rounded medians, with the middle half of the rows in brackets.",
                    class_="note",
                )
            )
        else:
            parts.append(tag("p", "No column sets it clearly apart in enough of its rows."))
        if self.rules is not None:
            parts += [tag("h3", "Rules of thumb"), _rules(self.rules.filter(cluster=cluster))]
        return parts

    def example_table(self, cluster: int) -> Markup:
        """Only the id and features, since other columns may be private."""
        rows, ids = self.examples[cluster], self.members.rows.ids
        ranked = self.described.filter(cluster=cluster, is_feature=True)["column"]
        names = list(dict.fromkeys([*ranked, *self.features]))
        shown = [self.features[name] for name in names[:_EXAMPLE_FEATURES]]
        header = [""] + [f"Example {n + 1}" for n in range(len(rows))]
        if ids is not None:
            header = [ids.name, *(str(ids[row]) for row in rows)]
        return table(header, [(one.name, *(_cell(one, row) for row in rows)) for one in shown])

    def treatments(self) -> Markup:
        steps = preprocessing_table(self.members.fitted)
        rows = [
            (column, treatment, f"{weight:g}", "" if gaps is None else format_share(gaps))
            for column, _, treatment, weight, gaps in steps[:_TREATMENTS].rows()
        ]
        if len(steps) > _TREATMENTS:
            rows.append((f"and {len(steps) - _TREATMENTS:,} more", "", "", ""))
        return table(("Column", "Treatment", "Weight", "Missing at the fit"), rows)


def _trait(line: dict[str, Any]) -> tuple[str, str, str, str]:
    def cell(value: str, null_share: float) -> str:
        return f"{value}, of the {1 - null_share:.0%} with a value" if null_share >= 0.05 else value

    gaps, overall_gaps = line["null_share"], line["overall_null_share"]
    if line["is_gap"]:
        own, overall = (f"missing for {share:.0%}" for share in (gaps, overall_gaps))
        return line["column"], own, own, overall
    brief = line["value"].partition(" (")[0] if line["level"] is None else line["value"]
    differs = line["median"] != line["overall_median"]
    if differs and brief != line["overall"].partition(" (")[0]:
        brief += " ↑" if line["median"] > line["overall_median"] else " ↓"
    return line["column"], brief, cell(line["value"], gaps), cell(line["overall"], overall_gaps)


def _rules(rules: pl.DataFrame) -> Markup:
    if rules.is_empty():
        return tag("p", "None of this report's rules is for this segment.")
    items = (
        tag(
            "li",
            rule,
            tag(
                "span",
                f"Finds {coverage:.0%} of the segment. "
                f"Of the {rows:,} rows that match, {precision:.0%} belong to it.",
                class_="note",
            ),
        )
        for rule, rows, precision, coverage in rules["rule", "rows", "precision", "coverage"].rows()
    )
    return tag("ul", *items, class_="rules")


def _cell(variable: Variable, row: int) -> str:
    one = Variable("", variable.series[row : row + 1], variable.column)
    if variable.has_levels:
        return "".join(one.levels()[1]) or "missing"
    value = one.numbers()[0]
    # An example shows its values to about six digits.
    return format_number(value, abs(value) / 1e4, one.series.dtype) or "missing"
