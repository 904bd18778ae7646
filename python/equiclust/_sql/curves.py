"""A number's way into the space of a model's points, as the core's `Space` takes it.

PostgreSQL ends a query at any overflow or underflow, so no step here may have one.
"""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

from equiclust import _core
from equiclust._model.fitted import Fitted
from equiclust._sql.dialects import Syntax, clamped, double

# The core's limits: on a value, and on one that is still to be squared.
LARGEST = 1e300
_FARTHEST = 1e150
_FINITE = sys.float_info.max


class Curve(NamedTuple):
    """The least and the greatest value that `predict` takes, and the steps from there."""

    low: float
    high: float
    steps: list[str]


def curve_of(fitted: Fitted, feature: int, x: str, dialect: Syntax) -> Curve:
    """In each step, `x` is the result of the one before."""
    origin, factor = float(fitted.space.origin[feature]), float(fitted.space.factor[feature])
    shared = fitted.space.scale if fitted.layout.is_numeric else None
    name, numbers = fitted.space.curves[feature] if fitted.space.curves else (shared, [])

    def scaled(value: str, origin: float, factor: float) -> str:
        return f"{dialect.flushed(f'({value} - {double(origin)})', 1 / factor)} * {double(factor)}"

    if name == "bend":
        centre, spread, low, high = numbers
        outer, inner = double(_core.OUTER_SLOPE), double(1 - _core.OUTER_SLOPE)
        fenced = f"{outer} * {x} + {inner} * {clamped(x, low, high)}"
        steps = [_ratio(x, centre, spread, dialect), _bent(x, 0), scaled(fenced, origin, factor)]
        return Curve(-_FINITE, _FINITE, steps)
    if name == "between":
        low, high = numbers
        step = min(high - low, _FINITE) or max(abs(high), 1)
        # Halves cannot overflow.
        start, end = ((value / 2 - low / 2) / step * 2 for value in (origin, high))
        steps = [_ratio(x, low, step, dialect), _bent(x, end), scaled(x, start, factor * step)]
        return Curve(-_FINITE, _FINITE, steps)
    low, high = (
        max(origin - _FARTHEST / factor, -LARGEST),
        min(origin + _FARTHEST / factor, LARGEST),
    )
    if name == "log":
        # The second term restores what the sum rounds off a small value.
        log = f"ln(1 + {x}) + ({x} - (1 + {x} - 1)) / (1 + {x})"
        low = max(math.expm1(low), math.nextafter(-1, 0))
        high = math.expm1(high) if high < math.log(LARGEST) else LARGEST
        return Curve(low, high, [scaled(log, origin, factor)])
    return Curve(low, high, [scaled(x, origin, factor)])


def _ratio(x: str, centre: float, spread: float, dialect: Syntax) -> str:
    """How many spreads a value lies from the centre, but at most `_FARTHEST`."""
    if spread > _FARTHEST:
        return f"{dialect.flushed(x, spread)} / {double(spread)} - {double(centre / spread)}"
    reach = _FARTHEST * spread
    near = clamped(x, max(centre - reach, -_FINITE), min(centre + reach, _FINITE))
    return f"{dialect.flushed(f'({near} - {double(centre)})', spread)} / {double(spread)}"


def _bent(x: str, end: float) -> str:
    """Straight from 0 to `end`, and asinh outside, which DuckDB 1.0 lacks."""
    past = f"({x} - {double(end)})" if end else x
    return (
        f"CASE WHEN {x} < 0 THEN -ln(sqrt({x} * {x} + 1) - {x})"
        f" WHEN {past} > 0 THEN {double(end)} + ln(sqrt({past} * {past} + 1) + {past})"
        f" ELSE {x} END"
    )
