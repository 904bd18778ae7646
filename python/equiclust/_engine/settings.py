"""The options of a fit, checked once for estimators and expressions alike."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.arrays import readable, unmasked
from equiclust._data.frame_bytes import Pickled
from equiclust._data.layout import Layout
from equiclust._errors import choice, integer, number

Scale: TypeAlias = Literal["standard", "robust", "log", "share", "unit"] | None
Missing: TypeAlias = Literal["skip", "error", "partial"]
Algorithm: TypeAlias = Literal["auto", "s-ibrc", "fs-ibrc"]
Fuzziness: TypeAlias = float | Literal["auto"]
Progress: TypeAlias = bool | Literal["auto"]

SCALES = (None, "standard", "robust", "log", "share", "unit")
POLICIES = ("skip", "error", "partial")
ROW_METHODS = ("KMaxoids", "KMedoids")

_SHARED_OPTIONS = ("init", "scale", "missing", "max_iter", "random_state", "n_threads", "progress")
OWN_OPTIONS: dict[str, dict[str, Any]] = {
    "KMaxoids": {"n_init": 10, "trim": 0.0},
    "KMedoids": {"n_init": 10},
    "NashKMeans": {"algorithm": "auto", "effort": 1, "fuzziness": "auto"},
    "FuzzyCMeans": {"fuzziness": "auto", "tol": 1e-7, "n_init": 4},
}

_MAX_RESTARTS = 1_000_000
_MAX_THREADS = 4096


@dataclass(frozen=True)
class Settings:
    """Checked options. A method ignores those that are not its own."""

    method: str
    n_clusters: int
    init: NDArray[Any] | pl.DataFrame | _core.Model | None = None
    scale: Scale = None
    missing: Missing = "skip"
    max_iter: int | None = None
    random_state: int = 0
    n_threads: int | None = None
    progress: Progress = "auto"
    n_init: int = 1
    trim: float = 0.0
    algorithm: Algorithm = "auto"
    effort: float = 1.0
    fuzziness: float | None = None
    tol: float = 0.0

    @classmethod
    def check(cls, method: str, n_clusters: object, given: Mapping[str, Any]) -> Settings:
        known = (*OWN_OPTIONS[method], *_SHARED_OPTIONS)
        for name in given.keys() - set(known):
            raise TypeError(f"{method} has no option {name!r}; it takes {', '.join(known)}")
        clusters = integer("n_clusters", n_clusters, 1, _core.MAX_CLUSTERS)
        options = OWN_OPTIONS[method] | dict(given)
        init = _check_init(options.pop("init", None), method, clusters)
        return cls(method, clusters, init, **{k: check_option(k, v) for k, v in options.items()})

    def __getstate__(self) -> dict[str, Any]:
        if not isinstance(self.init, pl.DataFrame):
            return vars(self)
        return vars(self) | {"init": Pickled(self.init)}

    def refuse_labels_as_init(self) -> None:
        if isinstance(self.init, np.ndarray) and self.init.ndim == 1:
            raise ValueError("labels as init need the rows in memory; give prototypes instead")

    def options(self, layout: Layout, rows: int) -> _core.Options:
        """The core's options for a table of this shape."""
        _core.check_limits(rows, layout.width, self.n_clusters)
        init = self.init
        if isinstance(init, pl.DataFrame):
            init = _check_finite(_start_from(init, layout))
        if not isinstance(init, np.ndarray):
            return _core.Options(self)
        if init.ndim == 1 and len(init) != rows:
            raise ValueError(f"init has {len(init)} labels for {rows} rows; give one per row")
        if init.ndim == 2 and init.shape[1] != layout.width:
            raise ValueError(f"init has {init.shape[1]} columns for {layout.width} features")
        return _core.Options(replace(self, init=readable(init).ravel()))


def check_option(name: str, value: Any) -> Any:
    match name:
        case "scale":
            choice(name, value, SCALES)
        case "missing":
            choice(name, value, POLICIES)
        case "algorithm":
            choice(name, value, ("auto", "s-ibrc", "fs-ibrc"))
        case "progress":
            choice(name, value, ("auto", True, False))
        case "max_iter" if value is not None:
            return integer(name, value, 1, 2**63 - 1)
        case "n_threads" if value is not None:
            return integer(name, value, 1, _MAX_THREADS)
        case "random_state":
            return integer(name, value, 0, 2**64 - 1)
        case "n_init":
            return integer(name, value, 1, _MAX_RESTARTS)
        case "trim":
            return number(name, value, 0, 1)
        case "effort":
            return number(name, value, 0, _core.MAX_EFFORT)
        case "tol":
            return number(name, value, 0, math.inf)
        case "fuzziness":
            return _check_fuzziness(value)
    return value


def _check_fuzziness(value: object) -> float | None:
    if isinstance(value, str) and value == "auto":
        return None
    if isinstance(value, numbers.Real) and 1 < float(value) <= _core.MAX_FUZZINESS:
        return float(value)
    raise ValueError(
        f'fuzziness must be "auto" or a number above 1 and at most {_core.MAX_FUZZINESS:g}, '
        f"not {value!r}"
    )


def is_table(init: object) -> bool:
    return hasattr(init, "columns")


def _check_init(init: Any, method: str, clusters: int) -> NDArray[Any] | pl.DataFrame | None:
    """Prototypes as a frame or a float matrix, or labels as a vector."""
    if init is None:
        return None
    wanted = f"init must be {clusters} prototypes, one per row of a 2-D array or a frame"
    if method == "NashKMeans":
        wanted += ", or one integer label per row"
    if is_table(init):
        init = pl.DataFrame(init)
    else:
        try:
            init = np.array(unmasked(init), dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{wanted}; leave it out for the default start ({error})") from None
        if init.ndim == 1 and method == "NashKMeans":
            return _check_labels(init, clusters)
        _check_finite(init)
    if len(init.shape) != 2 or len(init) != clusters:
        raise ValueError(f"{wanted}, but its shape is {init.shape}")
    checked: NDArray[Any] | pl.DataFrame = init
    return checked


def _check_finite(prototypes: NDArray[np.float64]) -> NDArray[np.float64]:
    if not np.isfinite(prototypes).all():
        raise ValueError("init has a missing or infinite value; give finite prototypes")
    return prototypes


def _start_from(frame: pl.DataFrame, layout: Layout) -> NDArray[np.float64]:
    """The features of a frame of prototypes, by name, or in order for the rows of an array."""
    titles, last = [column.title for column in layout.columns], frame[:, -len(layout.columns) :]
    # In `prototypes_` the features come last, some perhaps with a suffix.
    in_place = [name.replace("_right", "") for name in last.columns] == [
        title.replace("_right", "") for title in titles
    ]
    unnamed = layout == Layout.numbered(len(titles)) and not {*titles} & {*frame.columns}
    if frame.columns[:3] == ["cluster", "cluster_size", "cluster_share"] and (in_place or unnamed):
        return Layout.of(last).matrix(last)
    try:
        return (Layout.of(frame) if unnamed else layout).matrix(frame)
    except ValueError as error:
        raise ValueError(f"in init, {error}") from None


def _check_labels(labels: NDArray[np.float64], clusters: int) -> NDArray[np.uint32]:
    """Null and -1 mark rows that have no label, which the fit must be skipping too."""
    labels = np.where(np.isnan(labels), -1, labels)
    for row in np.flatnonzero((labels < -1) | (labels >= clusters) | (labels != labels.round())):
        raise ValueError(
            f"init has the label {labels[row]:g} in row {row}, but labels must be integers from 0 "
            f"to {clusters - 1}; prototypes need a 2-D array"
        )
    return labels.astype(np.int32).view(np.uint32)
