"""`scale` and `feature_weights`: checked when they are given, and matched to the features later."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

import polars.selectors as cs

from equiclust._checks import choice, number
from equiclust._data.column import Column
from equiclust._data.layout import Layout
from equiclust._data.request import no_weight
from equiclust.typing import ColumnScale, FeatureWeights, Scale

ON_SPHERE = ("share", "unit")
KEEP_ZEROS = (None, *ON_SPHERE)
_SCALES = (None, "auto", "standard", "robust", "log", *ON_SPHERE)
# Within these, weights cannot take a column's factor out of range.
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-30, 1e30


class Scaling(NamedTuple):
    """The scaling as the core takes it."""

    scale: str | None
    features: list[tuple[str | None, float]]
    """Each feature's own scale and weight, or none if `scale` says all."""

    @classmethod
    def of(cls, layout: Layout, scale: Scale, weights: FeatureWeights) -> Scaling:
        if not isinstance(scale, Mapping) and not weights and layout.is_numeric:
            return cls(scale, [])
        # A frame's column of weight 0 was left out when the frame was read.
        left_out = {name for name, weight in (weights or {}).items() if layout.types and not weight}
        for option, by_name in [("scale", scale), ("feature_weights", weights)]:
            _require_features(option, by_name, layout, left_out)
        if not any(column.entry(weights, 1.0) for column in layout.columns):
            raise no_weight()
        features = []
        for column in layout.columns:
            # An array's column or a struct's field has to stay, since new rows will have it too.
            weight = column.entry(weights, 1.0) or _LEAST_WEIGHT
            features += [(scale_of(column, scale), weight)] * column.features
        return cls(None, features)


def scale_of(column: Column, scale: Scale) -> str | None:
    """Levels stay 0 and 1, so that a rare one does not outweigh the others."""
    own = column.own_scale(scale)
    if column.kind == "category":
        return None
    if column.kind == "ordinal" or own == "ordinal":
        return "standard"
    # The logarithm of a date would depend on where the calendar starts.
    return "standard" if own == "log" and column.kind in ("date", "time") else own


def check_scale(name: str, value: Any) -> Scale:
    if not isinstance(value, Mapping):
        scale: Scale = choice(name, value, _SCALES)
        return scale
    options = get_args(ColumnScale)
    return {_key(name, key): choice(f"{name}[{key!r}]", own, options) for key, own in value.items()}


def check_feature_weights(name: str, value: Any) -> FeatureWeights:
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise TypeError(f'{name} takes a dict such as {{"spend": 2}}, not {value!r}')
    return {
        _key(name, key): number(
            f"{name}[{key!r}]", weight, _LEAST_WEIGHT if weight else 0, _MOST_WEIGHT
        )
        for key, weight in value.items()
    }


def check_weights_with_scale(weights: FeatureWeights, scale: Scale) -> None:
    if weights and scale in ON_SPHERE:
        raise ValueError(
            f'scale="{scale}" works on whole rows, so it takes no feature_weights; multiply the '
            "columns first"
        )


def _key(option: str, key: object) -> object:
    if not (isinstance(key, str) or cs.is_selector(key)):
        raise TypeError(
            f"the keys of {option} must be the names of columns or selectors, not {key!r}"
        )
    return key


def _require_features(option: str, by_name: object, layout: Layout, left_out: set[str]) -> None:
    if isinstance(by_name, Mapping):
        known = {name for column in layout.columns for name in (column.name, column.title)}
        for name in sorted(by_name.keys() - known - left_out):
            raise ValueError(f"{option} names {name!r}, which is not among the features")
