"""The report's sections."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from importlib import resources

import numpy as np
import polars as pl

from equiclust._checks import MOST_RESULTS, integer
from equiclust._errors import warn
from equiclust._explain.amounts import format_percent, format_share
from equiclust._explain.findings import Findings
from equiclust._explain.members import Members
from equiclust._explain.palette import MOST_DRAWN, colour_of
from equiclust._explain.report.charts import curve_card, mean_curves, trait_card
from equiclust._explain.report.document import Report
from equiclust._explain.report.examples import typical_rows
from equiclust._explain.report.markup import Markup, heading, note, tag
from equiclust._explain.report.scatter import scatter
from equiclust._explain.report.tables import drivers, example_table, side_by_side, treatments
from equiclust._explain.report.wording import sentence
from equiclust._explain.rules.table import rules_table
from equiclust._explain.variables import features_of

_SPOKEN_TRAITS, _DRAWN_TRAITS, _DRAWN_OTHERS = 3, 6, 3
# A rule that finds less of its segment is left out.
_LEAST_COVERAGE = 0.1
# No figure or level comes from fewer rows, since the page is read by people who may not see them.
_LEAST_ROWS = 5
_FEW = f"Fewer than {_LEAST_ROWS} rows"

_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" """
    """content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def report_of(
    members: Members,
    roles: Collection[str | None],
    title: str | None,
    labels: Mapping[str, str] | None,
    examples: int,
) -> Report:
    """The columns with these `roles` are no traits."""
    if members.fitted.clusters > MOST_DRAWN:
        raise ValueError(f"a report shows at most {MOST_DRAWN} clusters; use model.describe(X)")
    if not isinstance(title, str | None):
        raise TypeError(f"title must be a string, not {title!r}")
    page = _Page(members, roles, labels, integer("examples", examples, 0, MOST_RESULTS))
    title = title or f"{_plural(len(page.sizes), 'segment')} of {_plural(page.sizes.sum(), 'row')}"
    body = tag(
        "main",
        tag("h1", title),
        *page.sections(),
        note("The model is equiclust's ", tag("code", members.fitted.method.name), "."),
    )
    style = Markup(resources.files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", Markup(_HEAD), tag("title", title), tag("style", style))
    return Report(title, "<!DOCTYPE html>\n" + tag("html", head, tag("body", body), lang="en"))


class _Page:
    def __init__(
        self,
        members: Members,
        roles: Collection[str | None],
        labels: Mapping[str, str] | None,
        examples: int,
    ) -> None:
        self.members, self.sizes, self.shares = members, members.sizes, members.shares()
        # All figures but the segments' sizes and shares come from these.
        self.hidden = members.hiding_rows(_LEAST_ROWS)
        self.is_weighted = bool(np.ptp(members.weights) > 0)
        self.has_figures = bool(self.hidden.takes_part.any())
        self.findings = Findings(self.hidden, roles, labels)
        self.examples = (
            typical_rows(members, features_of(members.rows), examples) if examples else []
        )
        self.rules = self._rules() if self.has_figures else None
        layout, frame = members.rows.own_layout or members.rows.layout, members.rows.frame
        found = (
            zip(layout.columns, layout.find(frame), strict=True)
            if frame is not None and self.has_figures
            else ()
        )
        self.curves = {
            column: mean_curves(self.hidden, column, series)
            for column, series in found
            if (column.width or 0) > 2
        }

    def _rules(self) -> pl.DataFrame | None:
        try:
            rules = rules_table(self.hidden, self.findings.features, None, has_sql=False)
        except ImportError as error:
            warn(f"the report has no rules, since {error}", UserWarning)
            return None
        return rules.with_columns(pl.col("cluster").to_physical()).filter(
            pl.col("coverage") >= _LEAST_COVERAGE
        )

    def sections(self) -> Iterator[Markup]:
        labels = self.findings.labels
        yield from self.overview()
        if self.has_figures:
            yield tag("h2", "The segments side by side")
            yield from side_by_side(self.findings, list(map(format_share, self.shares)))
            yield tag("h2", "What drives the segments")
            yield from drivers(self.hidden, labels)
        yield from (self.segment(cluster) for cluster, size in enumerate(self.sizes) if size)
        if self.has_figures:
            yield tag("h2", "Where the segments lie")
            yield scatter(self.hidden, labels)
        yield tag("h2", "How the columns were treated")
        yield treatments(self.members, labels)

    def overview(self) -> Iterator[Markup]:
        yield tag(
            "p",
            f"The {_plural(self.sizes.sum(), 'row')} "
            f"{'fall' if self.sizes.sum() > 1 else 'falls'} into "
            f"{_plural(int(np.count_nonzero(self.sizes)), 'segment')}. "
            "The figures in brackets set each against all rows.",
            " Percentages and typical values count each row by its weight." * self.is_weighted,
            class_="lead",
        )
        rows = []
        for cluster, (size, share) in enumerate(zip(self.sizes, self.shares, strict=True)):
            bar = tag(
                "span",
                class_="bar",
                style=f"width:{share / self.shares.max():.1%};background:{colour_of(cluster)}",
            )
            amount = (
                [_FEW]
                if 0 < size < _LEAST_ROWS
                else [tag("b", format_share(share)), f" {size:,} rows", bar]
            )
            link = tag("a", heading(self.members.fitted, cluster), href=f"#segment-{cluster}")
            rows.append(
                tag("li", tag("div", link, tag("p", *amount)), tag("p", self._sentence(cluster)))
            )
        yield tag("ul", *rows, class_="sizes")
        yield note(" ".join(self._notes()))

    def _sentence(self, cluster: int) -> str:
        if self.sizes[cluster] < _LEAST_ROWS:
            return (
                "It is too small to describe."
                if self.sizes[cluster]
                else "It has none of these rows."
            )
        traits = self.findings.traits[cluster]
        # Rows of zeros have no shares or direction, and all lie in one segment.
        empty = [
            one for one in traits if one.measure is one.finding.gaps and one.measure.level == "0"
        ]
        own = empty + [one for one in traits if one.finding.is_feature]
        return sentence((own or traits)[:_SPOKEN_TRAITS], cluster)

    def _notes(self) -> Iterator[str]:
        members, hidden = self.members, self.hidden
        if members.fitted.scale == "share":
            yield (
                "The segments go by each column's share of its row's total, and not by that total."
            )
        if members.fitted.scale == "unit":
            yield (
                "The segments go by the rows' directions, so the figures are of rows scaled to "
                "length 1."
            )
        if unlabelled := np.count_nonzero((members.labels < 0) & (members.weights > 0)):
            count = _FEW if unlabelled < _LEAST_ROWS else f"{unlabelled:,} more rows"
            yield f"{count} have no segment, because of missing values."
        if np.any((self.sizes > 0) & (self.sizes < _LEAST_ROWS)):
            yield f"Segments of fewer than {_LEAST_ROWS} rows are left out of the figures."
        if self.is_weighted:
            kept = hidden.takes_part
            if kept.any() and np.ptp(hidden.weights[kept] / members.weights[kept]) > 0:
                yield f"Within a segment, no row counts for more than {1 / _LEAST_ROWS:.0%}."

    def segment(self, cluster: int) -> Markup:
        parts = [tag("h2", heading(self.members.fitted, cluster))]
        if self.sizes[cluster] < _LEAST_ROWS:
            parts.append(note(f"{_FEW}: too few to describe."))
        else:
            parts += self._figures(cluster)
        if self.examples and self.examples[cluster]:
            parts += [
                tag("h3", "Typical examples"),
                example_table(self.findings, self.examples[cluster], cluster),
            ]
        return tag("section", *parts, id=f"segment-{cluster}", style=f"--own:{colour_of(cluster)}")

    def _figures(self, cluster: int) -> Iterator[Markup]:
        traits, labels = self.findings.traits[cluster], self.findings.labels
        yield note(
            f"{self.sizes[cluster]:,} rows, {format_share(self.shares[cluster])} of all"
            + " by weight" * self.is_weighted
        )
        yield tag("p", self._sentence(cluster))
        features = [
            trait_card(one, cluster)
            for one in [one for one in traits if one.finding.is_feature][:_DRAWN_TRAITS]
        ]
        features += [
            curve_card(labels.get(column.title, column.title), column.width or 0, curves, cluster)
            for column, curves in self.curves.items()
            if np.isfinite(curves[cluster]).any()
        ]
        others = [
            trait_card(one, cluster)
            for one in [one for one in traits if not one.finding.is_feature][:_DRAWN_OTHERS]
        ]
        key = tag("span", tag("i"), " this segment ", tag("u"), " all rows", class_="legend")
        for title, cards in (
            ("What sets it apart", features),
            ("In columns that the model did not use", others),
        ):
            if cards:
                yield tag("h3", title, *[key] * (cards is features))
                yield tag("div", *cards, class_="cards")
        if self.rules is not None and len(rules := self.rules.filter(cluster=cluster)):
            items = (
                tag(
                    "li",
                    rule,
                    tag(
                        "span",
                        f"Finds {format_percent(coverage)} of the segment. Of the {rows:,} rows "
                        "that match, "
                        f"{format_percent(precision)}{' by weight' * self.is_weighted} belong to "
                        "it.",
                        class_="note",
                    ),
                )
                for rule, rows, precision, coverage in rules[
                    "rule", "rows", "precision", "coverage"
                ].rows()
            )
            yield tag("h3", "Rules of thumb")
            yield tag("ul", *items, class_="rules")


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"
