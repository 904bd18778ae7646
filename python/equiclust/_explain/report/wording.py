"""A segment's traits in a sentence."""

from __future__ import annotations

from collections.abc import Sequence

from equiclust._explain.findings import Trait
from equiclust._explain.report.markup import Markup, joined, tag

# From so many standard deviations, a difference is "much".
_MUCH = 1.0

_WORDS = {
    "amount": ("is {}lower", "is {}higher"),
    "time": ("is {}earlier", "is {}later"),
    "duration": ("is {}shorter", "is {}longer"),
    "share": ("has a {}smaller share", "has a {}larger share"),
    "level": ("is {}less often", "is {}more often"),
    "flag": ("is {}less common", "is {}more common"),
}


def sentence(traits: Sequence[Trait], cluster: int) -> Markup:
    if not traits:
        return Markup("No column sets it clearly apart.")
    parts: list[object] = []
    for number, trait in enumerate(traits, 1):
        parts += [
            *_clause(trait, cluster),
            "." if number == len(traits) else ", and " if number == len(traits) - 1 else ", ",
        ]
    return joined(*parts)


def _clause(trait: Trait, cluster: int) -> list[object]:
    kind, level, z_score = trait.measure.kind, trait.measure.level, trait.measure.z_scores[cluster]
    words = _WORDS["flag" if kind == "level" and level is None else kind][int(z_score > 0)]
    verb = " ".join(filter(None, (words.format("much " * bool(abs(z_score) >= _MUCH)), level)))
    if trait.run:
        verb = f"{words.format('')}, most of all at {trait.finding.name.rpartition('[')[2][:-1]}"
    figures = tag("span", f"({trait.figures(cluster)})", class_="figures")
    return [tag("b", trait.run or trait.finding.name), f" {verb} ", figures]
