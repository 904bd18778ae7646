"""Codes for no data, such as -9999 in a measure or 99 beside a rating."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from equiclust._data.checks.survey import Run, Survey
from equiclust._data.notices import FOR_PANDAS, warn_once

_NINES = frozenset({-99, *(sign * (10**digits - 1) for digits in range(3, 10) for sign in (-1, 1))})
# The others are too often ages, prices or percentages, unless they stand beside a short scale.
_CODES = _NINES | {-98, -97, -88, -77, -9, -8, -7, -1, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998}
_SCALE = frozenset(range(-5, 11))
# A cap has values close to it. Nines lie this many times as far out as any other value.
_DISTANCE = 4
# The curve of "auto" keeps a few stray values of a measure from taking a cluster.
_LEAST_ROWS, _LEAST_SHARE = 3, 0.01
# Of n counts beyond the others, all lie a gap of g away at most once in gⁿ times.
_LEAST_ODDS = 1e5
# Values nearer than this may continue a scale that has gaps itself, as 1, 3, 9 does.
_NEAR = 10
# So many distinct values at either end hold all of a short scale, and any codes.
_KEPT = 16
_FIRST_ROWS = 128


class _Outer(NamedTuple):
    """The rows that have each of a feature's outermost values, and those that have any value."""

    counts: Counter[float]
    rows: int

    def codes(self) -> dict[int, bool]:
        """Each code, and whether it has enough rows to be sure of."""
        counts = self.counts
        apart = _apart(counts)
        # A column of a code and one other value is a flag.
        if not apart or len(others := counts.keys() - apart) < 2:
            return {}
        if not others <= _SCALE:
            coded = sum(counts[code] for code in apart)
            return dict.fromkeys(apart, coded >= max(_LEAST_ROWS, _LEAST_SHARE * self.rows))
        low, high = int(min(others)), int(max(others))
        is_whole = others.issuperset(range(min(low, 1), high + 1))
        gaps = {code: max(low - code, code - high) for code in apart}
        return {
            code: counts[code] >= max(_LEAST_ROWS, math.log(_LEAST_ODDS, gap))
            for code, gap in gaps.items()
            if gap >= (2 if is_whole else _NEAR)
        }


def _apart(values: Collection[float]) -> list[int]:
    """The codes among these that lie apart from the others. No further value can undo a "no"."""
    is_short = _SCALE.issuperset(set(values) - _CODES)
    codes = _CODES if is_short else _NINES
    others = set(values) - codes
    low, high = min(others, default=math.inf), max(others, default=-math.inf)
    below, above = (low - 1, high + 1) if is_short else (_DISTANCE * low, _DISTANCE * high)
    found = sorted(int(code) for code in codes.intersection(values))
    return [code for code in found if (code < below if code < 0 else code > above)]


def has_code(values: list[float]) -> bool:
    """For all of a column's few values."""
    if sum(map(values.count, _CODES.intersection(values))) < _LEAST_ROWS:
        return False
    if not _apart(list(itertools.filterfalse(math.isnan, set(values)))):
        return False
    counts = Counter(itertools.filterfalse(math.isnan, values))
    return any(_Outer(counts, counts.total()).codes().values())


def warn_of_codes(
    table: Survey, ends: dict[int, tuple[float, float]], names: Sequence[str]
) -> None:
    """One warning for all these features, whose least and greatest values are given."""
    features = [j for j, both in ends.items() if not _CODES.isdisjoint(both)]
    if features:
        # A few rows clear most features that merely end at -1, 9 or 99.
        firsts = table.ask(_first_values, _join_each, features, runs=1)
        features = [j for j, few in zip(features, firsts, strict=True) if _apart({*few, *ends[j]})]
    if not features:
        return
    outers = dict(zip(features, table.ask(_outers, _merge_each, features), strict=True))
    found = {j: outer.codes() for j, outer in outers.items()}
    sure = {code for codes in found.values() for code in codes if codes[code]}
    # What is a code in one column is one in the others, however few rows have it there.
    coded = defaultdict(list)
    for j, codes in found.items():
        if not sure.isdisjoint(codes):
            coded[tuple(codes)].append(j)
    if not coded:
        return
    first = next(j for j, codes in found.items() if any(codes.values()))
    counts, rows = outers[first]
    more = sum(map(len, coded.values())) - 1
    ways = " and ".join(
        f"`pl.col({', '.join(repr(names[j]) for j in some)}).replace({list(codes)}, None)`"
        for codes, some in coded.items()
    )
    also = f", and there is such a code in {more:,} more of the columns" if more else ""
    warn_once(
        "codes",
        f"column {names[first]!r} is {' or '.join(map(str, found[first]))} in "
        f"{sum(counts[code] for code in found[first]):,} of {rows:,} rows, far from its other "
        f"values{also}; that counts as a number. If it means no data, make it null or NaN, as with "
        f"{ways}. {FOR_PANDAS}",
    )


def _first_values(run: Run, features: Sequence[int]) -> list[set[float]]:
    firsts = (run.column(feature)[:_FIRST_ROWS] for feature in features)
    return [set(values[~np.isnan(values)].tolist()) for values in firsts]


def _join_each(ours: list[set[float]], theirs: list[set[float]]) -> list[set[float]]:
    return list(map(set.union, ours, theirs))


def _outers(run: Run, features: Sequence[int]) -> list[_Outer]:
    outers = []
    for column in map(run.column, features):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        kept = (np.delete(some, np.s_[_KEPT:-_KEPT]).tolist() for some in (values, counts))
        outers.append(_Outer(Counter(dict(zip(*kept, strict=True))), int(counts.sum())))
    return outers


def _merge_each(ours: list[_Outer], theirs: list[_Outer]) -> list[_Outer]:
    merged = []
    for one, other in zip(ours, theirs, strict=True):
        counts = sorted((one.counts + other.counts).items())
        del counts[_KEPT:-_KEPT]
        merged.append(_Outer(Counter(dict(counts)), one.rows + other.rows))
    return merged
