"""A model as the tree of values that its file holds, and back.

The format grows by keys and not by versions. `decode` refuses every key, method, option and scale
that it does not know, so no release can misread a later one's model. A new key must therefore be
written only for the models that need it, and be optional here.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._checks import choice, integer, number
from equiclust._data.categories import Category
from equiclust._data.column import Column, Kind
from equiclust._data.layout import Layout
from equiclust._data.selection import Selection
from equiclust._engine.methods import METHODS, Method
from equiclust._engine.options import check_option
from equiclust._engine.settings import Settings
from equiclust._model.state import Component, Fitted, Working
from equiclust.typing import Scale

_Floats = NDArray[np.float64]

# The options of every method that `options` holds. `scale` and `missing` have their own places.
_SHARED_OPTIONS = ("max_iter", "random_state")

# Like `progress`, these say nothing of the model.
_UNSAVED = {"verbose": None, "copy_x": None}

_KEYS = {
    "model": "method options features from_frame missing scaling clusters training",
    "feature": "name field width",
    "scaling": "scale origin factor unit constants",
    "clusters": "points prototypes rows ids names",
    "training": "id weights eligible row_indices sizes shares radii means mean deviation "
    "typical_distance inertia objective fuzziness iterations converged",
}
_OPTIONAL_KEYS = {
    "model": "types",
    "feature": "kind levels pooled rare",
    "scaling": "curves feature_weights",
    "clusters": "prices components component_ids",
    "training": "presence null_counts left_out working_means working_deviation mean_shares "
    "explained_variance agreement",
}


class SavedModel(NamedTuple):
    """What a file holds."""

    method: Method
    options: dict[str, Any]
    """Arguments for the estimator. Any that the file lacks keeps its default."""
    fitted: Fitted
    selection: Selection


def encode(settings: Settings, fitted: Fitted, selection: Selection) -> dict[str, Any]:
    shared = {name: getattr(settings, name) for name in _SHARED_OPTIONS}
    named_start = settings.init if isinstance(settings.init, str) else None
    implied = _implied_prototypes(
        fitted.layout, fitted.rows, fitted.scale, fitted.points, fitted.origin, fitted.factor
    )
    return {
        "method": settings.method.name,
        "options": _used(**{**settings.own, **_UNSAVED}, init=named_start) | shared,
        "features": list(map(_encode_column, fitted.layout.columns)),
        **_used(types=_encode_types(fitted.layout)),
        "from_frame": fitted.from_frame,
        "missing": fitted.missing,
        "scaling": {
            "scale": _as_pairs(fitted.scale),
            "origin": fitted.origin,
            "factor": fitted.factor,
            "unit": fitted.unit,
            "constants": fitted.constants,
            **_used(
                curves=fitted.curves or None, feature_weights=_as_pairs(fitted.feature_weights)
            ),
        },
        "clusters": {
            "points": fitted.points,
            "prototypes": _unless_same(fitted.centres, implied),
            "rows": fitted.rows,
            "ids": None if fitted.ids is None else fitted.ids.to_frame(),
            "names": fitted.names,
            **_used(
                prices=fitted.prices,
                components=fitted.components and np.array(fitted.components, "f8"),
                component_ids=None
                if fitted.component_ids is None
                else fitted.component_ids.to_frame(),
            ),
        },
        "training": {
            "id": selection.id,
            "weights": selection.weights,
            "eligible": selection.eligible,
            "row_indices": None if fitted.positions is None else np.array(fitted.positions, "i8"),
            "sizes": np.array(fitted.sizes, "i8"),
            "shares": fitted.shares,
            "radii": fitted.radii,
            "means": _unless_same(fitted.means, fitted.centres),
            "mean": fitted.overall_mean,
            "deviation": fitted.overall_deviation,
            "typical_distance": fitted.typical_distance,
            "inertia": _encode_total(fitted.inertia),
            "objective": _encode_total(fitted.objective),
            "fuzziness": fitted.fuzziness,
            "iterations": fitted.iterations,
            "converged": fitted.converged,
            **_used(
                presence=fitted.presence,
                null_counts=fitted.null_counts,
                left_out=fitted.left_out or None,
                working_means=fitted.working and fitted.working.means,
                working_deviation=fitted.working and fitted.working.deviation,
                mean_shares=fitted.working and fitted.working.shares,
                explained_variance=fitted.explained_variance,
                agreement=fitted.agreement,
            ),
        },
    }


def _used(**keys: object) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value is not None}


def _as_pairs(option: object) -> object:
    """A dict's keys would be the user's text, which must not be taken for the file's own keys."""
    return list(option.items()) if isinstance(option, dict) else option


def _from_pairs(option: Any) -> Any:
    return dict(option) if isinstance(option, list) else option


def _encode_column(column: Column) -> dict[str, Any]:
    plain = {"name": column.name, "field": column.field, "width": column.width}
    if column.kind == "number":
        return plain
    plain["kind"] = column.kind
    if not (category := column.category):
        return plain
    others = {"pooled": category.pooled} if category.pools_others else {"rare": category.rare}
    return {**plain, "levels": category.levels, **others}


def _decode_column(feature: dict[str, Any]) -> Column:
    kind = choice("a feature's kind", feature.get("kind", "number"), get_args(Kind))
    category = None
    if kind == "category":
        rare = tuple(feature.get("rare", ()))
        pooled = integer("pooled", feature.get("pooled", len(rare)), len(rare), 2**63)
        category = Category(tuple(feature["levels"]), pooled, rare)
    return Column(feature["name"], feature["field"], feature["width"], kind, category)


def _encode_types(layout: Layout) -> pl.DataFrame | None:
    """An empty frame, with a column for each."""
    schema = {str(number): dtype for number, dtype in enumerate(layout.types)}
    return pl.DataFrame(schema=schema) if schema else None


def decode(model: dict[str, Any]) -> SavedModel:
    _check_keys("model", model)
    method = METHODS[choice("method", model["method"], METHODS)]
    for name in ("scaling", "clusters", "training"):
        _check_keys(name, model[name])
    for feature in model["features"]:
        _check_keys("feature", feature)
    options = _decode_options(model, method)
    training = model["training"]
    selection = Selection(None, training["id"], training["weights"], training["eligible"])
    return SavedModel(method, options, _decode_fitted(model, method), selection)


def _check_keys(name: str, section: object) -> None:
    if not isinstance(section, dict):
        raise ValueError(f"it has no {name}")
    known = set(_KEYS[name].split())
    if unknown := section.keys() - known - set(_OPTIONAL_KEYS.get(name, "").split()):
        raise ValueError(f"it needs {', '.join(f'{name}.{key}' for key in sorted(unknown))}")
    if absent := known - section.keys():
        raise ValueError(f"its {name} has no {', '.join(sorted(absent))}")


def _decode_options(model: dict[str, Any], method: Method) -> dict[str, Any]:
    options: dict[str, Any] = model["options"]
    for name in options:
        choice("an option", name, (*method.own_options, *_SHARED_OPTIONS, "init"))
    options = options | {
        "n_clusters": len(model["clusters"]["points"]),
        "scale": _from_pairs(model["scaling"]["scale"]),
        "feature_weights": _from_pairs(model["scaling"].get("feature_weights")),
        "missing": model["missing"],
    }
    for name, value in options.items():
        if name == "init":
            choice(name, value, ["random"])
        else:
            check_option(name, value)
    return options


def _decode_fitted(model: dict[str, Any], method: Method) -> Fitted:
    scaling = model["scaling"]
    clusters = model["clusters"]
    training = model["training"]
    types = tuple(model["types"].dtypes) if "types" in model else ()
    layout = Layout(tuple(map(_decode_column, model["features"])), types=types)
    if len(types) != len(layout.columns) and (types or not layout.is_numeric):
        raise ValueError("types must have a column for each feature")
    k = len(clusters["points"])
    d = integer("the number of features", layout.width, 1, 2**32)
    _core.check_limits(k, d, k)
    origin = _array(scaling, "origin", d)
    factor = _array(scaling, "factor", d)
    points = _array(clusters, "points", k, d)
    names = clusters["names"]
    ids = None if clusters["ids"] is None else clusters["ids"].to_series()
    rows = None if clusters["rows"] is None else layout.select(clusters["rows"])
    if names is not None and len(set(names)) != k:
        raise ValueError(f"names must have {k} distinct values")
    if any(table is not None and len(table) != k for table in (ids, rows)):
        raise ValueError(f"ids and rows must have {k} values each")
    components = _decode_components(clusters, k) if method.mixes else None
    are_rows = method.with_real_rows(training["row_indices"] is not None).row_prototypes
    if clusters["prototypes"] is None:
        centres = _implied_prototypes(layout, rows, scaling["scale"], points, origin, factor)
    else:
        centres = _array(clusters, "prototypes", k, d)
    return Fitted(
        layout=layout,
        scale=_from_pairs(scaling["scale"]),
        feature_weights=_from_pairs(scaling.get("feature_weights")),
        missing=model["missing"],
        origin=origin,
        factor=factor,
        unit=number("unit", scaling["unit"], 1e-308, math.inf),
        constants=[
            (integer("a constant's place", place, 0, d - 1), float(value), float(tolerance))
            for place, value, tolerance in scaling["constants"]
        ],
        curves=[(name, list(map(float, numbers))) for name, numbers in scaling.get("curves", [])],
        points=points,
        prices=_array(clusters, "prices", k) if "prices" in clusters else None,
        centres=centres,
        positions=_counts(training, "row_indices", k) if are_rows else None,
        sizes=_counts(training, "sizes", k),
        shares=_array(training, "shares", k),
        radii=_array(training, "radii", k),
        typical_distance=number("typical_distance", training["typical_distance"], 0, math.inf),
        means=centres if training["means"] is None else _array(training, "means", k, d),
        overall_mean=_array(training, "mean", d),
        overall_deviation=_array(training, "deviation", d),
        working=_decode_working(training, k, d),
        inertia=float(training["inertia"]),
        explained_variance=float(training["explained_variance"]) if method.mixes else None,
        agreement=float(training["agreement"]) if "agreement" in training else None,
        objective=float(training["objective"]) if method.fuzzy else None,
        fuzziness=number("fuzziness", training["fuzziness"], 1, math.inf) if method.fuzzy else None,
        iterations=integer("iterations", training["iterations"], 0, 2**63),
        converged=bool(training["converged"]),
        presence=_array(training, "presence", k, d) if "presence" in training else None,
        null_counts=_array(training, "null_counts", d).astype(np.uint64)
        if "null_counts" in training
        else None,
        left_out=integer("left_out", training.get("left_out", 0), 0, 2**63),
        components=components,
        component_ids=clusters["component_ids"].to_series()
        if "component_ids" in clusters
        else None,
        ids=ids,
        rows=rows,
        names=None if names is None else tuple(names),
        from_frame=bool(model["from_frame"]),
    )


def _decode_working(training: dict[str, Any], k: int, d: int) -> Working | None:
    if "working_means" not in training:
        return None
    shares = _array(training, "mean_shares", k + 1, d) if "mean_shares" in training else None
    return Working(
        _array(training, "working_means", k + 1, d),
        _array(training, "working_deviation", d),
        shares,
    )


def _decode_components(clusters: dict[str, Any], k: int) -> list[Component]:
    count = len(clusters.get("component_ids", clusters["components"]))
    return [
        Component(integer("a component's cluster", int(cluster), 0, k - 1), int(position), weight)
        for cluster, position, weight in _array(clusters, "components", count, 3).tolist()
    ]


def _implied_prototypes(
    layout: Layout,
    rows: pl.DataFrame | None,
    scale: Scale,
    points: _Floats,
    origin: _Floats,
    factor: _Floats,
) -> _Floats:
    """What a null `prototypes` stands for. No `expm1` here, since systems round it differently."""
    if rows is not None:
        return np.asarray(layout.matrix(rows), np.float64)
    with np.errstate(all="ignore"):
        values = points / factor
        values += origin
        return np.square(values, out=values) if scale == "share" else values


def _unless_same(values: _Floats, implied: _Floats) -> _Floats | None:
    """Compares bits, so that even a zero keeps its sign."""
    return None if np.array_equal(values.view(np.uint64), implied.view(np.uint64)) else values


def _array(section: dict[str, Any], name: str, *shape: int) -> _Floats:
    values: _Floats = np.require(section[name], np.float64, ["C", "A"])
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite numbers of shape {shape}")
    return values


def _counts(section: dict[str, Any], name: str, length: int) -> list[int]:
    return list(map(int, _array(section, name, length).tolist()))


def _encode_total(total: float | None) -> float | str | None:
    """JSON has no number for a sum that overflowed."""
    return "Infinity" if total == math.inf else total
