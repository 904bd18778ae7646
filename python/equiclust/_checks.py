"""Checks of single arguments. Each returns the value as its plain Python type."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from typing import Any

# The bound on an argument that only limits how many results come back.
MOST_RESULTS = 2**31


def integer(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to the limit of {most}, not {value}")
    return int(value)


def number(name: str, value: object, least: float, below: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if value < least or not value < below:
        upper = "finite" if math.isinf(below) else f"below {below:g}"
        raise ValueError(f"{name} must be at least {least:g} and {upper}, not {value}")
    return float(value)


def choice(name: str, value: object, choices: Collection[object]) -> Any:
    if not any(isinstance(value, type(option)) and value == option for option in choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, not {value!r}")
    return value
