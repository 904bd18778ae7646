"""A fit as the core gives it: named runs of numbers, without those that it lacks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from equiclust._model.parts import CURVES, Component, Floats, Space, Training

Record: TypeAlias = Mapping[str, Floats]

_NUMBERS = ("typical_distance", "inertia", "objective", "fuzziness", "explained_variance", "weight")
_COUNTS = ("positions", "sizes", "agreeing")
_VECTORS = (
    "shares",
    "radii",
    "overall_mean",
    "overall_deviation",
    "working_deviation",
    "distance_quantiles",
)
_MATRICES = ("means", "presence", "working_means", "mean_shares")

MODEL_FIELDS = ("origin", "factor", "unit", "constants", "curves", "points", "prices")
"""Those that decide a label, as the core takes them back."""
FIELDS = (
    *MODEL_FIELDS,
    *_NUMBERS,
    *_COUNTS,
    *_VECTORS,
    *_MATRICES,
    "centres",
    "components",
    "iterations",
    "converged",
    "null_counts",
    "echoes",
    "left_out",
    "inherited",
)
"""All that a model keeps."""

_NONE = np.zeros(0)
_CURVE_NAMES = list(CURVES)


def geometry(record: Record) -> tuple[Any, ...]:
    """The fields of `Space` from `origin` to `curves`."""
    constants = record.get("constants", _NONE).reshape(-1, 3).tolist()
    curves = [
        (name := _CURVE_NAMES[int(place)], numbers[: CURVES[name]])
        for place, *numbers in record.get("curves", _NONE).reshape(-1, 5).tolist()
    ]
    placed = [(int(place), value, tolerance) for place, value, tolerance in constants]
    return record["origin"], record["factor"], record["unit"].item(), placed, curves


def model_fields(space: Space, points: Floats, prices: Floats | None) -> list[Floats]:
    """The `MODEL_FIELDS`."""
    curves = [
        [_CURVE_NAMES.index(name), *numbers, 0, 0, 0, 0][:5] for name, numbers in space.curves
    ]
    fields = (space.origin, space.factor, space.unit, space.constants, curves, points, prices)
    return [_NONE if field is None else np.asarray(field, np.float64).ravel() for field in fields]


def components(record: Record) -> list[Component] | None:
    listed = record.get("components", _NONE).reshape(-1, 3).tolist()
    return [Component(int(cluster), int(at), weight) for cluster, at, weight in listed] or None


def cited_rows(record: Record) -> list[int]:
    """The positions of the rows that the prototypes are, or are mixed from."""
    cited = record["components"][1::3] if "components" in record else record.get("positions", _NONE)
    return list(map(int, cited.tolist()))


def training(record: Record) -> Training:
    width, found = len(record["origin"]), {"means": record["centres"], **record}
    fields: dict[str, Any] = {
        name: found.get(name) for name in (*_NUMBERS, *_COUNTS, *_VECTORS, *_MATRICES)
    }
    fields |= {name: found[name].item() for name in _NUMBERS if name in found}
    fields |= {name: found[name].astype(np.int64).tolist() for name in _COUNTS if name in found}
    fields |= {name: found[name].reshape(-1, width) for name in _MATRICES if name in found}
    fields |= {
        name: found[name].astype(np.uint64) for name in ("null_counts", "echoes") if name in found
    }
    if fields["agreeing"]:
        fields["agreement"] = sum(fields["agreeing"]) / sum(fields["sizes"])
    return Training(
        **fields,
        left_out=int(record["left_out"].item()),
        iterations=int(record["iterations"].item()),
        converged=bool(record["converged"].item()),
    )
