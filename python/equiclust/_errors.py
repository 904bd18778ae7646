"""The package's own warning and error types, and the checks of single arguments."""

from __future__ import annotations

import math
import numbers
import sys
import warnings
from collections.abc import Collection
from pathlib import Path
from types import FrameType


class ConvergenceWarning(UserWarning):
    """A fit stopped at `max_iter`, or its fuzzy centres collapsed."""


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


def not_fitted(name: str) -> Exception:
    """The error for an unfitted model, of scikit-learn's type if that package is in use."""
    kind = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
    return kind(f"this {name} is not fitted yet; call fit first")


def warn(message: str, category: type[Warning]) -> None:
    """Warn from the first caller outside this package."""
    package, level = str(Path(__file__).parent), 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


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


def choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(isinstance(value, type(option)) and value == option for option in choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, not {value!r}")
