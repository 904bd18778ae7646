"""The features that set each cluster's members, or its prototype, apart from all rows.

Traits are ranked by one rule, from a model's moments here and from rows in `contrasts`: see
`strengths`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.layout import Layout
from equiclust._explain.amounts import format_percent, format_value
from equiclust._model.fitted import Fitted
from equiclust._model.parts import Working
from equiclust._options.scaling import ON_SPHERE
from equiclust.typing import Subject

_Floats = NDArray[np.float64]

# A value that fewer of a cluster's members have is marked, or it would seem to describe them all.
MOSTLY_KNOWN = 0.9
# An overall mean under this share of the deviation is what rounding left of a centred column.
_ROUNDING = 1e-6


class Traits(NamedTuple):
    """Each array has a row per cluster, and a column per rank."""

    fitted: Fitted
    subject: Subject
    features: NDArray[np.intp]
    strengths: _Floats
    """Minus infinity for a feature that another one stands for."""
    z_scores: _Floats
    values: _Floats
    overall: _Floats
    spreads: _Floats
    """Of each feature, in the units of the values. They say how many digits are worth showing."""
    is_typical: NDArray[np.bool_]
    """Where the two values are means along the scale's curve, since the plain means mislead."""

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        subject: Subject,
        top: int,
        clusters: int,
        *,
        rising: bool = False,
        in_runs: bool = False,
    ) -> Traits:
        """Of the first `clusters` clusters. `rising` ranks what they have more of first.

        `in_runs` ranks only the peak of an Array's neighbouring values.
        """
        z_scores, values, overall = compared(fitted, subject, clusters)
        values = fitted.where_present(values)
        z_scores = np.where(np.isnan(values), 0, z_scores)
        presence = fitted.training.presence if subject == "members" else None
        sizes = strengths(z_scores, 1 if presence is None else presence[:clusters])
        sizes *= np.sign(z_scores) if rising else 1
        for column, span in zip(fitted.layout.columns, fitted.layout.spans, strict=True):
            for own, z in (
                zip(sizes[:, span], z_scores[:, span], strict=True)
                if in_runs and column.width
                else ()
            ):
                own[~_peaks(z, own)] = -np.inf
        if fitted.layout.has_categories:
            _keep_one_level(fitted.layout, np.nan_to_num(values - overall), sizes)
        features = largest(sizes, min(top, len(fitted.layout.given_names)))
        # Under "unit" the values are not in input units.
        spreads = fitted.training.overall_deviation * (fitted.space.scale != "unit")
        every = np.broadcast_arrays(sizes, z_scores, values, overall, spreads, False)
        traits = cls(
            fitted, subject, features, *(np.take_along_axis(a, features, 1) for a in every)
        )
        return _typical_where_means_mislead(traits) if subject == "members" else traits

    @property
    def are_shares(self) -> bool:
        working = self.fitted.training.working
        return (
            _uses_working(self.fitted, self.subject)
            and working is not None
            and working.shares is not None
        )

    @property
    def meaning(self) -> str:
        """What the values are."""
        whose = "members' mean" if self.subject == "members" else "prototype's"
        if self.are_shares:
            return f"{whose} share"
        if self.fitted.space.scale == "unit" and _uses_working(self.fitted, self.subject):
            return f"{whose} at length 1"
        return whose if self.subject == "members" else f"{whose} value"

    def texts(self, cluster: int, rank: int) -> tuple[str | None, str | None]:
        """A value and the overall one, as a reader would say them."""
        at = cluster, rank
        if self.are_shares:
            return format_percent(self.values[at]), format_percent(self.overall[at])
        layout, feature = self.fitted.layout, self.features[at]
        of_row = self.subject == "prototype" and self.fitted.training.positions is not None
        spread, ends = self.spreads[at], two_values(self.fitted, feature)
        value = format_value(layout, feature, self.values[at], spread, ends, of_row=of_row)
        if value and self.is_typical[at]:
            value = f"typically {value}"
        overall = 0 if abs(self.overall[at]) < _ROUNDING * spread else self.overall[at]
        return value, format_value(layout, feature, overall, spread, ends, of_row=False)

    def phrase(self, cluster: int, rank: int, sign: str = "") -> str | None:
        """The value, the sign, and in brackets the overall value."""
        value, overall = self.texts(cluster, rank)
        if value is None or overall is None:
            return None
        layout, feature = self.fitted.layout, self.features[cluster, rank]
        if overall.endswith("%") or layout.columns[layout.column_of[feature]].order:
            # A level has just been named.
            overall = overall.rpartition(" ")[2]
        known = (
            1
            if self.fitted.training.presence is None
            else self.fitted.training.presence[cluster, feature]
        )
        if self.subject == "members" and known < MOSTLY_KNOWN:
            overall += f"; known for {max(known, 0.01):.0%}"
        return " ".join(filter(None, (value, sign, f"({overall})")))


def _uses_working(fitted: Fitted, subject: Subject) -> bool:
    """An archetype that is no row has no meaning but in the space where it was mixed."""
    is_mix = fitted.prototypes.components is not None and fitted.training.positions is None
    return fitted.training.working is not None and (
        subject == "members" or is_mix or fitted.scale == "share"
    )


def z_scores_of(values: _Floats, mean: _Floats, deviation: _Floats) -> _Floats:
    """A feature that never varies gets 0."""
    differences = np.nan_to_num(values - mean, posinf=np.inf, neginf=-np.inf)
    z_scores: _Floats = differences / np.where(deviation > 0, deviation, np.inf)
    return z_scores


def strengths(z_scores: _Floats, presence: _Floats | float) -> _Floats:
    """What traits are ranked by: the difference of the means, in standard deviations of the scale
    that was clustered. With gaps, each counts by the variance that it explains.
    """
    return np.abs(z_scores) * np.sqrt(presence)


def _peaks(z_scores: _Floats, sizes: _Floats) -> NDArray[np.bool_]:
    """The strongest of each run of neighbours that differ in one direction."""
    runs = np.cumsum(np.r_[0, np.diff(np.sign(z_scores)) != 0])
    order = np.lexsort((-sizes, runs))
    is_peak = np.zeros(len(sizes), np.bool_)
    is_peak[order[np.unique(runs[order], return_index=True)[1]]] = True
    return is_peak


def two_values(fitted: Fitted, feature: int) -> tuple[float, float] | None:
    """A feature's ends, if they are its only values. Only then is its variance the largest."""
    name, numbers = fitted.space.curves[feature] if fitted.space.curves else ("", [])
    low, high = numbers if name == "between" else (0, 1)
    mean, deviation = (
        fitted.training.overall_mean[feature],
        fitted.training.overall_deviation[feature],
    )
    if (
        fitted.layout.type_of(fitted.layout.column_of[feature]) == pl.Boolean
        and fitted.scale != "unit"
    ):
        return 0, 1
    means = fitted.training.means[:, feature]
    is_within = low < mean < high and not np.any((means < low) | (means > high))
    with np.errstate(over="ignore"):
        is_widest = np.isclose(deviation**2, (mean - low) * (high - mean), _ROUNDING, 0)
    return (low, high) if is_within and is_widest and fitted.scale != "unit" else None


def compared(fitted: Fitted, subject: Subject, clusters: int) -> tuple[_Floats, _Floats, _Floats]:
    """The first clusters' z-scores and values, and the overall values."""
    return (_members if subject == "members" else _prototypes)(fitted, clusters)


def _working(fitted: Fitted) -> Working | None:
    """Under "share", that of the rows that have shares. A row of zeros counted as shares of 0."""
    working, space = fitted.training.working, fitted.space
    if working is None or working.shares is None or fitted.is_narrowed:
        return working
    counted = working.shares.sum(axis=1, keepdims=True)
    if counted[-1] > 1 - _ROUNDING or fitted.training.presence is not None:
        return working
    counted = np.where(counted > 0, counted, np.nan)
    roots, shares = (
        (working.means / space.factor + space.origin) / counted,
        working.shares / counted,
    )
    deviation = np.sqrt(np.maximum(shares[-1] - roots[-1] ** 2, 0))
    return Working((roots - space.origin) * space.factor, deviation * space.factor, shares)


def _members(fitted: Fitted, clusters: int) -> tuple[_Floats, _Floats, _Floats]:
    means, overall = fitted.training.means[:clusters], fitted.training.overall_mean
    working = _working(fitted)
    if working is None:
        return z_scores_of(means, overall, fitted.training.overall_deviation), means, overall
    z_scores = z_scores_of(working.means[:clusters], working.means[-1], working.deviation)
    if working.shares is not None:
        return z_scores, working.shares[:clusters], working.shares[-1]
    if fitted.space.scale == "unit":
        means, overall = map(fitted.in_input_units, (working.means[:clusters], working.means[-1]))
    return z_scores, means, overall


def _typical_where_means_mislead(traits: Traits) -> Traits:
    """A few very large values can put a plain mean far from most rows, or on the wrong side of the
    overall one. A feature then changes in all its lines, so that it has one overall value.
    """
    fitted, features, working = traits.fitted, traits.features, traits.fitted.training.working
    if working is None or fitted.space.scale in ON_SPHERE:
        return traits
    steps = np.outer([-1, 0, 1], working.deviation)
    low, middle, high = fitted.in_input_units(working.means[-1] + steps)
    typical = fitted.in_input_units(working.means[: len(features)])
    misleads = (fitted.training.overall_mean < low) | (fitted.training.overall_mean > high)
    is_reversed = np.sign(traits.z_scores) * np.sign(traits.values - traits.overall) < 0
    misleads[features[is_reversed]] = True
    # Without a curve, the two kinds of mean differ only by rounding.
    misleads &= (low < high) & (
        np.abs(middle - fitted.training.overall_mean) > _ROUNDING * (high - low)
    )
    is_typical = misleads[features]
    own = np.take_along_axis(fitted.where_present(typical), features, 1)
    return traits._replace(
        values=np.where(is_typical, own, traits.values),
        overall=np.where(is_typical, middle[features], traits.overall),
        spreads=np.where(is_typical, (high - low)[features] / 2, traits.spreads),
        is_typical=is_typical,
    )


def _prototypes(fitted: Fitted, clusters: int) -> tuple[_Floats, _Floats, _Floats]:
    working = _working(fitted)
    if working is None or not _uses_working(fitted, "prototype"):
        values, overall = fitted.among_rows[:clusters], fitted.training.overall_mean
        return z_scores_of(values, overall, fitted.training.overall_deviation), values, overall
    z_scores = z_scores_of(
        fitted.prototypes.points[:clusters], working.means[-1], working.deviation
    )
    if working.shares is None:
        return (
            z_scores,
            fitted.prototypes.centres[:clusters],
            fitted.in_input_units(working.means[-1]),
        )
    roots = fitted.prototypes.points[:clusters] / fitted.space.factor + fitted.space.origin
    return z_scores, roots**2, working.shares[-1]


def _keep_one_level(
    layout: Layout, differences: NDArray[np.float64], sizes: NDArray[np.float64]
) -> None:
    """Ranks each category only by the level whose share is highest above its overall share."""
    clusters = np.arange(len(sizes))
    for column, span in zip(layout.columns, layout.spans, strict=True):
        if column.category:
            named = differences[:, span][:, : max(1, len(column.category.levels))]
            best = span.start + named.argmax(axis=1)
            kept = sizes[clusters, best]
            sizes[:, span] = -1
            sizes[clusters, best] = kept


def largest(sizes: NDArray[np.float64], top: int) -> NDArray[np.intp]:
    """The columns of each row's `top` largest values, with ties in order. Only those are sorted."""
    least = np.partition(sizes, -top, axis=1)[:, [-top]]
    rows, columns = np.nonzero(sizes >= least)
    ranked = columns[np.lexsort((-sizes[rows, columns], rows))]
    starts = np.searchsorted(rows, np.arange(len(sizes)))
    places: NDArray[np.intp] = starts[:, None] + np.arange(top)
    return ranked[places]
