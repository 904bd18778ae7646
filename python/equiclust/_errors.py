"""The package's own warning and error types."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from types import FrameType


class ConvergenceWarning(UserWarning):
    """A fit stopped at `max_iter`, or its fuzzy centres collapsed.

    Examples
    --------
    >>> import warnings, numpy as np, equiclust as ec
    >>> X = np.random.default_rng(0).random((500, 2))
    >>> with warnings.catch_warnings(action="ignore", category=ec.ConvergenceWarning):
    ...     ec.FuzzyCMeans(9, max_iter=1).fit(X).converged_
    False
    """

    __module__ = "equiclust"


class DataWarning(UserWarning):
    """The input can be read in two ways. The message names the column, and the way it was read.

    Examples
    --------
    >>> import warnings, polars as pl, equiclust as ec
    >>> plans = pl.DataFrame({"plan": ["annual", "Annual", "monthly", "monthly"]})
    >>> with warnings.catch_warnings(action="ignore", category=ec.DataWarning):
    ...     ec.NashKMeans(3, scale="auto").fit(plans).inertia_
    0.0
    """

    __module__ = "equiclust"


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


def not_fitted(name: str) -> Exception:
    """The error for an unfitted model, of scikit-learn's type if that package is in use."""
    kind = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
    return kind(f"this {name} is not fitted yet; call fit first")


def warn(message: str, category: type[Warning]) -> None:
    """Warn from the first caller outside this package."""
    package = str(Path(__file__).parent)
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
