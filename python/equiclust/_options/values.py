"""The check of each option, for estimators, expressions and model files alike.

An option's default is in the signatures of its estimator and its expression, and nowhere else.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias, get_args

import numpy as np

from equiclust import _core
from equiclust._checks import choice, integer, number
from equiclust._options.scaling import check_feature_weights, check_scale, check_weights_with_scale
from equiclust.typing import Algorithm, Fuzziness, Missing

_Check: TypeAlias = Callable[[str, Any], Any]

SEEDS = 2**64
_MAX_ITERATIONS = 2**63 - 1
_MAX_RESTARTS = 1_000_000
_MAX_THREADS = 4096


def _or_none(check: _Check) -> _Check:
    return lambda name, value: None if value is None else check(name, value)


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _seed(name: str, value: object) -> int:
    if isinstance(value, numbers.Integral):
        return integer(name, value, 0, SEEDS - 1)
    if value is None or isinstance(value, np.random.RandomState | np.random.Generator):
        return int.from_bytes((value or np.random).bytes(8), "little")
    raise TypeError(f"{name} must be an integer, a RandomState, a Generator or None, not {value!r}")


def _share(name: str, value: object) -> float:
    if (share := number(name, value, 0, math.inf)) > 1:
        raise ValueError(f"{name} is a share from 0 to 1, such as 0.05 for 5%, not {value}")
    return share


def _fuzziness(name: str, value: object) -> Fuzziness:
    if isinstance(value, str) and value == "auto":
        return "auto"
    if isinstance(value, numbers.Real) and 1 < float(value) <= _core.MAX_FUZZINESS:
        return float(value)
    raise ValueError(
        f'{name} must be "auto" or a number above 1 and at most {_core.MAX_FUZZINESS:g}, '
        f"not {value!r}"
    )


# `init` is checked in start.py, since what it may be depends on the method and on `n_clusters`.
_CHECKS: dict[str, _Check] = {
    "algorithm": partial(choice, choices=get_args(Algorithm)),
    "copy_x": _flag,
    "effort": partial(number, least=0, below=_core.MAX_EFFORT),
    "feature_weights": check_feature_weights,
    "fuzziness": _fuzziness,
    "max_iter": _or_none(partial(integer, least=1, most=_MAX_ITERATIONS)),
    "max_share": _or_none(_share),
    "min_share": _or_none(_share),
    "missing": partial(choice, choices=get_args(Missing)),
    "n_clusters": partial(integer, least=1, most=_core.MAX_CLUSTERS),
    "n_init": partial(integer, least=1, most=_MAX_RESTARTS),
    "n_threads": _or_none(partial(integer, least=1, most=_MAX_THREADS)),
    "progress": partial(choice, choices=("auto", True, False)),
    "random_state": _seed,
    "real_rows": _flag,
    "scale": check_scale,
    "tol": partial(number, least=0, below=math.inf),
    "trim": partial(number, least=0, below=1),
    "verbose": lambda name, value: integer(
        name, int(value) if isinstance(value, bool) else value, 0, 2**31
    ),
}


def check_option(name: str, value: object) -> Any:
    """The value as the core takes it."""
    return _CHECKS[name](name, value)


def check_together(options: Mapping[str, Any]) -> None:
    """Refuses options that are each valid, but not with each other."""
    check_weights_with_scale(options["feature_weights"], options["scale"])
    if (algorithm := options.get("algorithm", "")).endswith("ibrc") and options["tol"] > 0:
        raise ValueError(
            f'tol={options["tol"]:g} needs algorithm="auto", since "{algorithm}" sweeps until no '
            "row moves, as published; leave out tol or algorithm"
        )
