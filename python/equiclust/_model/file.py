"""The model file: versioned JSON with a checksum. docs/reference.md describes the format."""

from __future__ import annotations

import base64
import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import choice, integer, number
from equiclust._data.frame_bytes import frame_from_bytes, frame_to_bytes
from equiclust._data.layout import Column, Layout
from equiclust._data.names import column_name
from equiclust._data.selection import FORGOTTEN, Selection
from equiclust._engine.methods import METHODS, Method
from equiclust._engine.options import check_option
from equiclust._engine.settings import Settings
from equiclust._model.overwrite import overwrite
from equiclust._model.state import Fitted

FORMAT = "equiclust-model"
VERSION = 1

# The options of every method that `options` holds. `scale` and `missing` have their own places.
_SHARED_OPTIONS = ("max_iter", "random_state")


class SavedModel(NamedTuple):
    """What a file holds."""

    method: Method
    options: dict[str, Any]
    """Arguments for the estimator. Any that the file lacks keeps its default."""
    fitted: Fitted
    selection: Selection


def write_model(
    path: str | os.PathLike[str], settings: Settings, fitted: Fitted, selection: Selection
) -> None:
    model = _encode(settings, fitted, selection)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(model), "model": model}
    text = json.dumps(document, indent=1, allow_nan=False) + "\n"
    overwrite(path, text.encode())


def read_model(path: str | os.PathLike[str]) -> SavedModel:
    model = _verified(path)
    try:
        return _decode(model)
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"{path} is not a valid model: {error!r}; save it again") from None


def _verified(path: str | os.PathLike[str]) -> Any:
    """The file's `model`, if its format, version and checksum are right."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is truncated or is not JSON ({error}); save it again") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{path} is not an equiclust model: its "format" is not "{FORMAT}"')
    if (version := document.get("version")) != VERSION:
        newer = isinstance(version, int) and version > VERSION
        raise ValueError(
            f"{path} has format version {version!r}, and this equiclust reads version {VERSION}; "
            + ("it is from a newer release, so upgrade equiclust" if newer else "save it again")
        )
    if document.get("sha256") != _checksum(document.get("model")):
        raise ValueError(
            f"{path} was edited or damaged: its checksum does not match; restore the saved file, "
            "and change names with rename"
        )
    return document.get("model")


def _checksum(model: object) -> str:
    canonical = json.dumps(model, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _encode(settings: Settings, fitted: Fitted, selection: Selection) -> dict[str, Any]:
    shared = {name: getattr(settings, name) for name in _SHARED_OPTIONS}
    return {
        "method": settings.method.name,
        "options": {**settings.own, **shared},
        "features": [column._asdict() for column in fitted.layout.columns],
        "from_frame": fitted.from_frame,
        "missing": fitted.missing,
        "scaling": {
            "scale": fitted.scale,
            "origin": fitted.origin.tolist(),
            "factor": fitted.factor.tolist(),
            "unit": fitted.unit,
            "constants": fitted.constants,
        },
        "clusters": {
            "names": None if fitted.names is None else list(fitted.names),
            "points": fitted.points.tolist(),
            "prototypes": fitted.centres.tolist(),
            "row_indices": fitted.positions,
            "ids": None if fitted.ids is None else _encode_ids(fitted.ids),
            "rows": None if fitted.rows is None else _encode_rows(fitted.rows),
            "sizes": fitted.sizes,
            "shares": fitted.shares.tolist(),
            "radii": fitted.radii.tolist(),
            "means": fitted.means.tolist(),
        },
        "training": {
            "id": selection.id,
            "weights": _encode_per_row(selection.weights),
            "eligible": _encode_per_row(selection.eligible),
            "mean": fitted.overall_mean.tolist(),
            "deviation": fitted.overall_deviation.tolist(),
            "typical_distance": fitted.typical_distance,
            "inertia": _encode_total(fitted.inertia),
            "objective": _encode_total(fitted.objective),
            "fuzziness": fitted.fuzziness,
            "iterations": fitted.iterations,
            "converged": fitted.converged,
        },
    }


def _decode(model: dict[str, Any]) -> SavedModel:
    method = METHODS[choice("method", model["method"], METHODS)]
    options = _decode_options(model, method)
    training = model["training"]
    selection = Selection(None, training["id"], training["weights"], training["eligible"])
    return SavedModel(method, options, _decode_fitted(model, method), selection)


def _decode_options(model: dict[str, Any], method: Method) -> dict[str, Any]:
    options: dict[str, Any] = model["options"]
    for name in options:
        choice("an option", name, method.own_options + _SHARED_OPTIONS)
    options = options | {
        "n_clusters": len(model["clusters"]["points"]),
        "scale": model["scaling"]["scale"],
        "missing": model["missing"],
    }
    for name, value in options.items():
        check_option(name, value)
    return options


def _decode_fitted(model: dict[str, Any], method: Method) -> Fitted:
    scaling = model["scaling"]
    clusters = model["clusters"]
    training = model["training"]
    layout = Layout(tuple(Column(**column) for column in model["features"]))
    k = len(clusters["points"])
    d = layout.width
    names = clusters["names"]
    ids = None if clusters["ids"] is None else _decode_ids(training["id"], clusters["ids"])
    rows = None if clusters.get("rows") is None else layout.select(_decode_frame(clusters["rows"]))
    if names is not None and len(set(names)) != k:
        raise ValueError(f"names must have {k} distinct values")
    if any(table is not None and len(table) != k for table in (ids, rows)):
        raise ValueError(f"ids and rows must have {k} values each")
    return Fitted(
        layout=layout,
        scale=scaling["scale"],
        missing=model["missing"],
        origin=_array(scaling, "origin", d),
        factor=_array(scaling, "factor", d),
        unit=number("unit", scaling["unit"], 1e-308, math.inf),
        constants=[
            (integer("a constant's place", place, 0, d - 1), float(value), float(tolerance))
            for place, value, tolerance in scaling.get("constants", [])
        ],
        points=_array(clusters, "points", k, d),
        centres=_array(clusters, "prototypes", k, d),
        positions=_counts(clusters, "row_indices", k) if method.row_prototypes else None,
        sizes=_counts(clusters, "sizes", k),
        shares=_array(clusters, "shares", k),
        radii=_array(clusters, "radii", k),
        typical_distance=number("typical_distance", training["typical_distance"], 0, math.inf),
        means=_array(clusters, "means", k, d),
        overall_mean=_array(training, "mean", d),
        overall_deviation=_array(training, "deviation", d),
        inertia=float(training["inertia"]),
        objective=float(training["objective"]) if method.fuzzy else None,
        fuzziness=number("fuzziness", training["fuzziness"], 1, math.inf) if method.fuzzy else None,
        iterations=integer("iterations", training["iterations"], 0, 2**63),
        converged=bool(training["converged"]),
        ids=ids,
        rows=rows,
        names=None if names is None else tuple(names),
        from_frame=bool(model["from_frame"]),
    )


def _array(section: dict[str, Any], name: str, *shape: int) -> NDArray[np.float64]:
    values = np.array(section[name], dtype=np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite numbers of shape {shape}")
    return values


def _counts(section: dict[str, Any], name: str, length: int) -> list[int]:
    return [int(value) for value in _array(section, name, length)]


def _encode_per_row(value: object) -> str | bool | None:
    return None if value is None else column_name(value) or FORGOTTEN


def _encode_total(total: float | None) -> float | str | None:
    """JSON has no number for a sum that overflowed."""
    return "Infinity" if total == math.inf else total


def _encode_ids(ids: pl.Series) -> list[Any] | str:
    """Plain values for the two types that JSON keeps, and Arrow IPC in base64 for the rest."""
    if ids.dtype in (pl.String, pl.Int64) and not ids.has_nulls():
        return ids.to_list()
    return _encode_frame(ids.to_frame())


def _decode_ids(name: str, ids: list[Any] | str) -> pl.Series:
    return _decode_frame(ids).to_series() if isinstance(ids, str) else pl.Series(name, ids)


def _encode_rows(rows: pl.DataFrame) -> str | None:
    """Nothing for Float64 columns, which `prototypes` already holds exactly."""
    return None if set(rows.dtypes) == {pl.Float64} else _encode_frame(rows)


def _encode_frame(frame: pl.DataFrame) -> str:
    return base64.b64encode(frame_to_bytes(frame)).decode()


def _decode_frame(text: str) -> pl.DataFrame:
    return frame_from_bytes(base64.b64decode(text))
