"""The parts of a fitted model, which are the sections of its file.

Matrices have a row per cluster, and are in input units unless they say otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import integer
from equiclust._model.section import (
    Decoder,
    Section,
    array,
    at_least,
    converted,
    count,
    counts,
    saved,
)
from equiclust._options.values import check_option
from equiclust.typing import FeatureWeights, Scale

Floats: TypeAlias = NDArray[np.float64]


def as_pairs(option: object) -> object:
    """A dict's keys would be the user's text, which must not be taken for the file's own keys."""
    return list(option.items()) if isinstance(option, dict) else option


def from_pairs(name: str, option: Any, _: object = None) -> Any:
    return check_option(name, dict(option) if isinstance(option, list) else option)


def _constants(_: str, listed: Any, sizes: Mapping[str, int]) -> list[tuple[int, float, float]]:
    return [
        (integer("a constant's place", place, 0, sizes["d"] - 1), float(value), float(tolerance))
        for place, value, tolerance in listed
    ]


CURVES = {"straight": 0, "log": 0, "bend": 4, "between": 2}
"""How many numbers each has. The core knows a curve by its place here, and pads it to four."""


def _curves(_: str, listed: Any, __: object) -> list[tuple[str, list[float]]]:
    for name, numbers in listed:
        if CURVES.get(name) != len(numbers):
            raise ValueError(f"it needs the curve {name!r} of {numbers}")
    return [(name, list(map(float, numbers))) for name, numbers in listed]


@dataclass(frozen=True, eq=False)
class Space(Section):
    """A row x is at (curve(x) - origin) * factor in working space, where 1 measures `unit`."""

    NAME = "scaling"

    scale: Scale = saved(from_pairs, as_pairs)
    origin: Floats = saved(array("d"))
    factor: Floats = saved(array("d"))
    unit: float = saved(at_least(1e-308))
    constants: list[tuple[int, float, float]] = saved(_constants)
    """Features that are constant up to rounding: their place, value and tolerance."""
    curves: Sequence[tuple[str, list[float]]] = saved(_curves, default=())
    """Each feature's own curve, by its name and numbers, if `scale` does not give one for all."""
    feature_weights: FeatureWeights = saved(from_pairs, as_pairs, default=None)


class Component(NamedTuple):
    """One row's part in an archetype."""

    cluster: int
    position: int
    weight: float


def _components(name: str, value: Any, sizes: Mapping[str, int]) -> list[Component]:
    rows = array("n", "3")(name, value, {"n": len(value), "3": 3}).tolist()
    return [
        Component(
            integer("a component's cluster", int(cluster), 0, sizes["k"] - 1), int(at), weight
        )
        for cluster, at, weight in rows
    ]


def _per_cluster(convert: Callable[[Any], Any]) -> Decoder:
    def decode(name: str, value: Any, sizes: Mapping[str, int]) -> Any:
        if len(values := convert(value)) != sizes["k"]:
            raise ValueError(f"{name} must have {sizes['k']} values, one for each cluster")
        return values

    return decode


@dataclass(frozen=True, eq=False)
class Prototypes(Section):
    NAME = "clusters"

    points: Floats = saved(array("k", "d"))
    """In working space."""
    centres: Floats = saved(array("k", "d"), key="prototypes", null=True)
    """A file leaves them out if they follow from the rows or the points."""
    rows: pl.DataFrame | None = saved(_per_cluster(pl.DataFrame.clone), null=True)
    """Those of a row method: the columns `layout.inputs`, in the input's own types.

    Without it, they are `centres`.
    """
    ids: pl.Series | None = saved(
        _per_cluster(pl.DataFrame.to_series), pl.Series.to_frame, null=True
    )
    names: tuple[str, ...] | None = saved(
        _per_cluster(lambda names: tuple(dict.fromkeys(names))), null=True
    )
    prices: Floats | None = saved(array("k"), default=None)
    """Under size limits that bind, what each cluster adds to a squared distance between points."""
    components: list[Component] | None = saved(_components, np.float64, default=None)
    component_ids: pl.Series | None = saved(
        converted(pl.DataFrame.to_series), pl.Series.to_frame, default=None
    )


class Working(NamedTuple):
    """The training rows in working space, if a curve or a sphere leads there."""

    means: Floats
    """A row for each cluster's members, and a last one for all rows."""
    deviation: Floats
    shares: Floats | None
    """Under `scale="share"`, the same rows' mean shares."""


def _total(total: float) -> float | str:
    """JSON has no number for a sum that overflowed."""
    return "Infinity" if total == math.inf else total


@dataclass(frozen=True, eq=False)
class Training(Section):
    """What the fit found in its rows. A record has these fields by name."""

    NAME = "training"

    positions: list[int] | None = saved(counts, np.int64, key="row_indices", null=True)
    """Where the prototypes were, if they are rows."""
    sizes: list[int] = saved(counts, np.int64)
    shares: Floats = saved(array("k"))
    radii: Floats = saved(array("k"))
    means: Floats = saved(array("k", "d"), null=True)
    """A file leaves them out if they are the centres."""
    overall_mean: Floats = saved(array("d"), key="mean")
    overall_deviation: Floats = saved(array("d"), key="deviation")
    typical_distance: float = saved(at_least(0))
    inertia: float = saved(converted(float), _total)
    objective: float | None = saved(converted(float), _total, null=True)
    fuzziness: float | None = saved(at_least(1), null=True)
    iterations: int = saved(count)
    converged: bool = saved(converted(bool))
    presence: Floats | None = saved(array("k", "d"), default=None)
    """If rows with gaps took part, the share of each cluster's weight that has each feature."""
    null_counts: NDArray[Any] | None = saved(array("d", dtype=np.uint64), default=None)
    """Per feature, the rows with a weight that lack it. A version 1 file does not say."""
    left_out: int = saved(count, default=0)
    """The rows with a weight that have no label."""
    working_means: Floats | None = saved(array("k+1", "d"), default=None)
    working_deviation: Floats | None = saved(array("d"), default=None)
    mean_shares: Floats | None = saved(array("k+1", "d"), default=None)
    explained_variance: float | None = saved(converted(float), default=None)
    agreement: float | None = saved(converted(float), default=None)
    """After a refit, the share of the rows that the old model labels the same."""
    agreeing: list[int] | None = saved(counts, np.int64, default=None)
    """Those rows in each cluster."""
    echoes: NDArray[Any] | None = saved(array("d", dtype=np.uint64), default=None)
    """If some features nearly repeat others, the first feature of each one's set."""
    weight: float | None = saved(converted(float), _total, default=None)
    """That of all rows, unless each weighs 1."""
    wanted: int = saved(count, default=0)
    """If batches have not yet had enough distinct rows, the clusters that were asked for."""
    distance_quantiles: Floats | None = saved(array("quantiles"), default=None)
    """The distances within which evenly rising shares of the weight lie, from none to all."""

    @property
    def rows(self) -> int:
        """Those with a weight."""
        return sum(self.sizes) + self.left_out

    @property
    def working(self) -> Working | None:
        """None if the input's own means say the same, and in a version 1 file."""
        if self.working_means is None or self.working_deviation is None:
            return None
        return Working(self.working_means, self.working_deviation, self.mean_shares)
