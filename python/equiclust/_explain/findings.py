"""What the report and the heatmap say of each column, and which columns set each cluster apart."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.categories import listed
from equiclust._data.column import Column
from equiclust._explain.amounts import format_percent
from equiclust._explain.bands import in_bands
from equiclust._explain.contrasts import contrast_of, traits_beside
from equiclust._explain.measures import Bars, Measure, bars_of, gaps_of, measures_of
from equiclust._explain.members import Members
from equiclust._explain.traits import MOSTLY_KNOWN, compared
from equiclust._explain.variables import (
    ALL_ZERO,
    ROW_LENGTH,
    ROW_TOTAL,
    Variable,
    features_of,
    on_sphere,
)
from equiclust._options.scaling import ON_SPHERE

# A trait differs from the other rows by this many standard deviations, and by more than so many
# standard errors.
_LEAST_DIFFERENCE = 0.2
_BY_CHANCE = 2.5
# The most features, and other columns, in the table. Each cluster's first few traits are added.
_TABLE_FEATURES, _TABLE_OTHERS, _FIRST_TRAITS = 40, 12, 3


@dataclass(frozen=True, eq=False)
class Finding:
    """A column, or a band of an Array, without its rows."""

    name: str
    column: Column
    place: int | None
    """Where a band starts."""
    is_feature: bool
    z_scores: NDArray[np.float64]
    strengths: NDArray[np.float64]
    measures: list[Measure]
    speakers: list[list[int]]
    gaps: Measure
    bars: Bars | None

    @classmethod
    def of(cls, members: Members, variable: Variable) -> Finding | None:
        if (contrast := contrast_of(members, variable)) is None:
            return None
        place = variable.name, variable.column, variable.place, variable.is_feature
        return cls(
            *place,
            contrast.z_scores,
            contrast.strengths,
            *measures_of(contrast),
            gaps_of(contrast),
            bars_of(contrast),
        )


class Trait(NamedTuple):
    finding: Finding
    measure: Measure
    strength: float
    run: str | None = None
    """The neighbouring values of an Array that differ in the same way, if they are more than its
    own.
    """

    def figures(self, cluster: int) -> str:
        """The cluster's against that of all rows."""
        texts, known = self.measure.texts, 1 - self.finding.gaps.values[cluster]
        is_partial = self.measure is not self.finding.gaps and known < MOSTLY_KNOWN
        whose = (
            "in the {} that are not all 0"
            if self.finding.gaps.level == ALL_ZERO
            else "known for {}"
        )
        figures = f"{texts[cluster]} against {texts[-1]}"
        return f"{figures}; {whose.format(format_percent(known))}" if is_partial else figures


class Line(NamedTuple):
    """Of the table of clusters by columns."""

    finding: Finding
    measure: Measure

    @property
    def title(self) -> str:
        level = self.measure.level
        return self.finding.name if level is None else f"{self.finding.name}: {level}"


class Findings:
    def __init__(
        self, members: Members, roles: Collection[str | None], labels: Mapping[str, str] | None
    ) -> None:
        """The columns with these `roles` are no traits. `labels` are the words for some columns."""
        self.members, self.labels = members, _checked(labels, members)
        self.features, others = _variables(members, self.labels)
        others += (
            replace(one, name=self.labels.get(one.name, one.name))
            for one in traits_beside(members, roles)
        )
        variables = [*self.features, *others] if members.takes_part.any() else []
        self.all = list(filter(None, members.each(lambda one: Finding.of(members, one), variables)))
        sizes, rest = (
            np.maximum(members.sizes, 1),
            np.maximum(1 - members.sizes / max(members.sizes.sum(), 1), 0),
        )
        self._least = np.maximum(_LEAST_DIFFERENCE * rest, _BY_CHANCE * np.sqrt(rest / sizes)).clip(
            1e-9, rest + 1e-9
        )
        self.traits = [
            self._traits_of(cluster) if size else [] for cluster, size in enumerate(members.sizes)
        ]
        """For each cluster, the strongest first."""

    def _traits_of(self, cluster: int) -> list[Trait]:
        traits: list[Trait] = []
        for _, group in itertools.groupby(self.all, lambda finding: finding.column.key):
            bands = list(group)
            found = [self._trait(band, cluster) for band in bands]
            signs = [np.sign(trait.measure.z_scores[cluster]) if trait else 0 for trait in found]
            ends = [*(band.place for band in bands), bands[0].column.width]
            for _, run in itertools.groupby(range(len(bands)), signs.__getitem__):
                places = list(run)
                if not (own := [trait for at in places if (trait := found[at])]):
                    continue
                best = max(own, key=lambda trait: trait.strength)
                whole = (
                    f"{best.finding.name.rpartition('[')[0]}[{ends[places[0]]} to "
                    f"{(ends[places[-1] + 1] or 0) - 1}]"
                )
                traits.append(best._replace(run=whole if len(own) > 1 else None))
        traits.sort(key=lambda trait: -trait.strength)
        if self.members.rising:
            traits.sort(key=lambda trait: trait.finding.z_scores[cluster] < 0)
        return traits

    def _trait(self, finding: Finding, cluster: int) -> Trait | None:
        """Its figure has to show the difference. Failing that, the column's gaps may be one."""
        strength, gaps = finding.strengths[cluster], finding.gaps
        is_gap = "%" in (gaps.texts[cluster] or "") and gaps.level != ALL_ZERO
        is_empty = is_gap and gaps.level == "0" and gaps.z_scores[cluster] >= self._least[cluster]
        for place in (
            finding.speakers[cluster] if strength >= self._least[cluster] and not is_empty else ()
        ):
            if (measure := finding.measures[place]).shades[cluster]:
                return Trait(finding, measure, strength)
        if is_empty or (is_gap and gaps.z_scores[cluster] >= 2 * self._least[cluster]):
            return Trait(finding, gaps, gaps.z_scores[cluster])
        return None

    def lines(self, *, of_features: bool) -> tuple[list[Line], int]:
        """In the columns' own order, and how many columns are left out."""
        findings = [one for one in self.all if one.is_feature == of_features and one.measures]
        leading = [
            [trait for trait in own if trait.finding.is_feature == of_features][:_FIRST_TRAITS]
            for own in self.traits
        ]
        traits = {trait.finding for own in self.traits for trait in own}
        telling = [one for one in findings if one in traits or one.column.name == ROW_TOTAL]
        if not of_features:
            findings = telling
        shares = self.members.sizes / max(self.members.sizes.sum(), 1)
        chosen_from = telling if telling and len(findings) > _TABLE_FEATURES else findings
        strongest = sorted(chosen_from, key=lambda one: -(shares * one.strengths**2).sum())
        shown = {
            *strongest[: _TABLE_FEATURES if of_features else _TABLE_OTHERS],
            *(trait.finding for own in leading for trait in own),
        }
        lines, speaking = [], {trait.measure for own in self.traits for trait in own}
        for finding in (one for one in findings if one in shown):
            gaps, has_rows = finding.gaps, self.members.sizes > 0
            is_notable = (np.abs(gaps.z_scores) >= 2 * self._least) | (
                gaps.values[:-1] > 1 - MOSTLY_KNOWN
            )
            has_gaps = gaps.level != ALL_ZERO and np.any(is_notable & has_rows)
            measures = [
                one
                for one in finding.measures
                if (len(set(one.texts) - {None}) > 1 if of_features else one in speaking)
            ]
            if len(measures) == 2 and np.allclose(
                measures[0].values[-1] + measures[1].values[-1], 1
            ):
                # The one level says all about the other.
                del measures[0]
            lines += [
                Line(finding, one)
                for one in (measures or finding.measures[:1]) + [finding.gaps] * bool(has_gaps)
            ]
        return lines, len(set(findings) - shown)


def _variables(
    members: Members, labels: Mapping[str, str]
) -> tuple[list[Variable], list[Variable]]:
    """The features as the model sees them, and on a sphere the rows' sizes."""
    rows, fitted = members.rows, members.fitted
    found: Iterator[Variable] = features_of(rows)
    features: list[Variable] = []
    others, z_scores = [], compared(fitted, "members", fitted.clusters)[0]
    if fitted.scale in ON_SPHERE:
        divided, sizes = on_sphere(rows, fitted.scale)
        found = map(divided, found)
        positive = sizes.series.set(sizes.series == 0, None)
        others.append(
            replace(sizes, name=labels.get(sizes.name, sizes.name), series=positive, gap="0")
        )
    layout = rows.own_layout or rows.layout
    for column, span in zip(layout.columns, layout.spans, strict=True):
        if column.width is not None:
            features += in_bands(found, z_scores[:, span], labels.get(column.title, column.title))
        else:
            one = next(found)
            features.append(replace(one, name=labels.get(one.name, one.name)))
    return features, others


def _checked(labels: Mapping[str, str] | None, members: Members) -> Mapping[str, str]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping) or not all(
        isinstance(text, str) for text in (*labels, *labels.values())
    ):
        raise TypeError(f'labels takes a dict such as {{"spend": "Spend ($)"}}, not {labels!r}')
    rows = members.rows
    columns = rows.frame.columns if isinstance(rows.frame, pl.DataFrame) else []
    known = {
        *columns,
        *rows.layout.names,
        *(column.title for column in rows.layout.columns),
        ROW_TOTAL,
        ROW_LENGTH,
    }
    if unknown := sorted(labels.keys() - known):
        raise ValueError(f"labels names {listed(unknown)}, which X has no column for")
    return labels
