"""One variable in each cluster, set against all rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.level_values import as_text
from equiclust._data.names import unnamed
from equiclust._explain.amounts import (
    format_amount,
    format_percent,
    format_step,
    higher_of_two,
    quoted,
)
from equiclust._explain.distributions import Numbers, level_totals, quartiles_text
from equiclust._explain.members import Members
from equiclust._explain.traits import strengths, z_scores_of
from equiclust._explain.variables import Variable, other_columns

_Floats = NDArray[np.float64]

# Text with more levels than this, and under two rows for each, is an id or free text.
_FEW_LEVELS = 32
# The most cells in a table of clusters × levels.
_MOST_CELLS = 50_000_000
# Whole numbers that span no more than this are a rating, of which a median says too little.
_RATING_RANGE = 10
# So many rows show whether a column holds the labels.
_GLANCED_ROWS = 10_000


class Contrast:
    """Arrays have a place for each cluster. Some have a last one for all rows."""

    members: Members
    variable: Variable
    z_scores: _Floats
    null_shares: _Floats
    is_shown: NDArray[np.bool_]

    @property
    def strengths(self) -> _Floats:
        return strengths(self.z_scores, 1 - self.null_shares[:-1])


class NumberContrast(Contrast):
    def __init__(self, members: Members, variable: Variable, scores: Variable | None) -> None:
        """`scores` are the values that the model saw, if no curve gives them."""
        self.members, self.variable = members, variable
        values = variable.numbers()
        self.is_shown = members.may_show(~np.isnan(values))
        self.groups = _grouped(members, values)
        self.overall = self.groups[-1]
        self.null_shares = np.array([one.null_share if one.total else 1 for one in self.groups])
        self.z_scores = _z_scores(
            self.groups if scores is None else _grouped(members, scores.numbers()), self._scale()
        )

    def _scale(self) -> Callable[[_Floats], _Floats]:
        """That of the model, or for another column its ranks, which far values do not upset."""
        fitted, feature = self.members.fitted, self.variable.feature
        if feature is None:
            return self.overall.ranks
        if fitted.scale == "share":
            return np.sqrt
        is_curved = (
            fitted.space.curves[feature][0] in ("log", "bend")
            if fitted.space.curves
            else fitted.scale == "log"
        )
        return functools.partial(fitted.scaled, feature) if is_curved else np.asarray

    @functools.cached_property
    def style(self) -> Literal["share", "ordinal", "two", "rating", "amount"]:
        values, variable = self.overall.values, self.variable
        if variable.is_share or variable.column.order:
            return "share" if variable.is_share else "ordinal"
        if variable.series.dtype.is_temporal() or len(values) < 2:
            return "amount"
        if len(values) == 2 and np.diff(self.overall.rows).min() >= self.members.least_rows:
            return "two"
        is_short = len(values) <= _RATING_RANGE + 1 and values[-1] <= values[0] + _RATING_RANGE
        return "rating" if is_short and not np.any(values % 1) else "amount"

    @functools.cached_property
    def means(self) -> _Floats:
        """For a column of two values, the shares of the higher."""
        is_two = self.style == "two"
        return np.array(
            [
                one.mean(1.0 * (one.values > self.overall.values[0]) if is_two else None)
                for one in self.groups
            ]
        )

    @functools.cached_property
    def higher(self) -> str | None:
        """The name of the higher of two values."""
        return higher_of_two(
            self.overall.values[0], self.overall.values[1], self.variable.series.dtype
        )

    @functools.cached_property
    def texts(self) -> list[str | None]:
        """The mean, or for amounts the median with the middle half of the rows."""
        texts = [self._text(*pair) for pair in zip(self.groups, self.means, strict=True)]
        return [
            text if shown and texts[-1] else None
            for text, shown in zip(texts, [*self.is_shown, True], strict=True)
        ]

    def _text(self, numbers: Numbers, mean: float) -> str | None:
        least, dtype = self.members.least_rows, self.variable.series.dtype
        if numbers.rows[-1] < least:
            return None
        if self.style == "amount":
            # A few far rows can be a quartile, and their first digit would still give them away.
            return quartiles_text(
                numbers, self._spread, dtype, least, float(np.ptp(self.overall.inner_ends(least)))
            )
        if self.style == "ordinal":
            return format_step(mean, self.variable.column.order, dtype)
        return (
            format_amount(round(mean, 2), self._spread)
            if self.style == "rating"
            else format_percent(mean)
        )

    @functools.cached_property
    def _spread(self) -> float:
        return self.overall.spread


def _grouped(members: Members, values: _Floats) -> list[Numbers]:
    chosen = slice(None) if members.takes_part.all() else members.takes_part
    return Numbers.by_group(
        values[chosen], members.labels[chosen], members.weights[chosen], members.fitted.clusters
    )


def _z_scores(groups: list[Numbers], scale: Callable[[_Floats], _Floats]) -> _Floats:
    """Sums run over sorted values, so they do not depend on the rows' order."""
    if len(groups[-1].values) < 2:
        return np.zeros(len(groups) - 1)
    scores = [scale(one.values) for one in groups]
    unit = np.abs(scores[-1]).max() or 1
    means = np.array([one.mean(own / unit) for one, own in zip(groups, scores, strict=True)])
    return z_scores_of(
        means[:-1], means[-1], np.sqrt(groups[-1].mean((scores[-1] / unit - means[-1]) ** 2))
    )


def share_z_scores(shares: _Floats) -> _Floats:
    """Of each cluster's shares, against the last ones."""
    return z_scores_of(shares[:-1], shares[-1], np.sqrt(np.abs(shares[-1] * (1 - shares[-1]))))


class LevelContrast(Contrast):
    """Matrices have a column for each level."""

    def __init__(self, members: Members, variable: Variable) -> None:
        self.members, self.variable = members, variable
        chosen, clusters = members.takes_part, members.fitted.clusters
        places, self.levels = variable.levels()
        totals, counts = (
            level_totals(
                places[chosen], len(self.levels), members.labels[chosen], weights, clusters
            )
            for weights in (members.weights[chosen], None)
        )
        totals, counts = (np.vstack([one, one.sum(axis=0)]) for one in (totals, counts))
        self.counts, self.is_shown = counts[:, :-1], members.may_show(places >= 0)
        self.all_shares = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)
        """With a last column for no level."""
        self.null_shares = self.all_shares[:, -1]
        self.shares = totals[:, :-1] / np.maximum(totals[:, :-1].sum(axis=1, keepdims=True), 1)
        """Of the rows that have a level."""
        self.is_flag = (
            variable.series.dtype == pl.Boolean
            and variable.column.kind != "category"
            and "true" in self.levels
        )
        self.level_z_scores = share_z_scores(self.shares) * self.counts[:-1].any(
            axis=1, keepdims=True
        )
        rises = np.where(
            self.counts[:-1] >= members.least_rows, self.shares[:-1] - self.shares[-1], -1
        )
        self.leading = (
            np.full(clusters, len(self.levels) - 1)
            if self.is_flag or not self.levels
            else rises.argmax(axis=1)
        )
        """Each cluster's level whose share is highest above its overall share."""
        self.z_scores = (
            self.level_z_scores[np.arange(clusters), self.leading]
            if self.levels
            else np.zeros(clusters)
        )

    def name_of(self, place: int) -> str | None:
        """A true flag needs no name."""
        return (
            None
            if self.is_flag and self.levels[place] == "true"
            else quoted(self.levels[place], self.variable.series.dtype)
        )


def contrast_of(
    members: Members, variable: Variable, scores: Variable | None = None
) -> NumberContrast | LevelContrast | None:
    """None for ids and free text."""
    if not variable.has_levels:
        return NumberContrast(members, variable, scores)
    distinct = unnamed(variable.series).n_unique()
    is_free_text = distinct > max(_FEW_LEVELS, variable.series.count() / 2)
    if (
        is_free_text and not variable.is_feature
    ) or distinct * members.fitted.clusters > _MOST_CELLS:
        return None
    return LevelContrast(members, variable)


def traits_beside(members: Members, roles: Collection[str | None]) -> Iterator[Variable]:
    """The columns that are no features, less those with a role, and any that holds the labels."""
    is_labelled = members.labels >= 0
    rows = np.flatnonzero(is_labelled)[:_GLANCED_ROWS]
    own = members.labels[rows].tolist()
    spellings = [str(label) for label in own], [members.fitted.title(label) for label in own]
    for variable in other_columns(members.rows, roles):
        is_code = variable.has_levels or variable.series.dtype.is_integer()
        if not (is_code and as_text(variable.series[rows]).to_list() in spellings):
            yield variable
