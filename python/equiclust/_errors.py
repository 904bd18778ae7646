"""The package's own warning and error types."""

from __future__ import annotations

import functools
import sys
import warnings
from pathlib import Path
from types import FrameType
from typing import Any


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
    """A model was used before `fit`. scikit-learn's class of this name catches it too.

    Examples
    --------
    >>> import equiclust as ec
    >>> try:
    ...     ec.NashKMeans(2).predict([[0]])
    ... except ec.NotFittedError as error:
    ...     print(error)
    this NashKMeans is not fitted yet; call fit first
    """

    __module__ = "equiclust"

    def __reduce__(self) -> tuple[Any, ...]:
        # The class that is also scikit-learn's cannot be found by its name.
        return not_fitted, self.args, vars(self)


class AbsentError(ValueError, AttributeError):
    """A method or an attribute that this fitted model does not have. `hasattr` can ask for it."""


def not_fitted(*arguments: object) -> NotFittedError:
    """It is also scikit-learn's error if that package, which is slow to import, is in use."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
    return (NotFittedError if theirs is None else _also(theirs))(*arguments)


@functools.cache
def _also(theirs: type) -> type[NotFittedError]:
    return type("NotFittedError", (NotFittedError, theirs), {"__module__": "equiclust"})


def warn(message: str, category: type[Warning]) -> None:
    """Warn from the first caller outside this package."""
    package = str(Path(__file__).parent)
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
