"""The model file: versioned JSON with a checksum. docs/reference.md describes the format."""

from __future__ import annotations

import base64
import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._data.frame_bytes import frame_from_bytes, frame_to_bytes
from equiclust._data.layout import Column, Layout
from equiclust._data.selection import FORGOTTEN, Selection, column_name
from equiclust._engine.settings import OWN_OPTIONS, POLICIES, ROW_METHODS, SCALES, Settings
from equiclust._errors import choice, integer, number
from equiclust._model.overwrite import overwrite
from equiclust._model.state import Fitted

FORMAT = "equiclust-model"
VERSION = 1


def write_model(
    path: str | os.PathLike[str], settings: Settings, fitted: Fitted, selection: Selection
) -> None:
    model = _encode(settings, fitted, selection)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(model), "model": model}
    text = json.dumps(document, indent=1, allow_nan=False) + "\n"
    overwrite(path, text.encode())


def read_model(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any], Fitted, Selection]:
    """The method, its constructor's arguments, and what it learnt."""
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
    try:
        return _decode(document["model"])
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"{path} is not a valid model: {error!r}; save it again") from None


def _checksum(model: object) -> str:
    canonical = json.dumps(model, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _encode(settings: Settings, fitted: Fitted, selection: Selection) -> dict[str, Any]:
    options = {name: getattr(settings, name) for name in OWN_OPTIONS[settings.method]}
    if "fuzziness" in options:
        options["fuzziness"] = options["fuzziness"] or "auto"
    per_row = {"weights": selection.weights, "eligible": selection.eligible}
    return {
        "method": settings.method,
        "options": options | {"max_iter": settings.max_iter, "random_state": settings.random_state},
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
            **{k: None if v is None else column_name(v) or FORGOTTEN for k, v in per_row.items()},
            "mean": fitted.overall_mean.tolist(),
            "deviation": fitted.overall_deviation.tolist(),
            "typical_distance": fitted.typical_distance,
            "inertia": "Infinity" if fitted.inertia == math.inf else fitted.inertia,
            "objective": "Infinity" if fitted.objective == math.inf else fitted.objective,
            "fuzziness": fitted.fuzziness,
            "iterations": fitted.iterations,
            "converged": fitted.converged,
        },
    }


def _decode(model: dict[str, Any]) -> tuple[str, dict[str, Any], Fitted, Selection]:
    method, scaling = model["method"], model["scaling"]
    clusters, training = model["clusters"], model["training"]
    layout = Layout(tuple(Column(**column) for column in model["features"]))
    k, d = len(clusters["points"]), layout.width
    choice("method", method, OWN_OPTIONS)
    choice("scale", scaling["scale"], SCALES)
    choice("missing", model["missing"], POLICIES)
    options = model["options"] | {"scale": scaling["scale"], "missing": model["missing"]}
    Settings.check(method, k, options)
    names, fuzzy = clusters["names"], method == "FuzzyCMeans"
    ids = None if clusters["ids"] is None else _decode_ids(training["id"], clusters["ids"])
    rows = None if clusters.get("rows") is None else layout.select(_decode_frame(clusters["rows"]))
    if names is not None and len(set(names)) != k:
        raise ValueError(f"names must have {k} distinct values")
    if any(table is not None and len(table) != k for table in (ids, rows)):
        raise ValueError(f"ids and rows must have {k} values each")
    fitted = Fitted(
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
        positions=_counts(clusters, "row_indices", k) if method in ROW_METHODS else None,
        sizes=_counts(clusters, "sizes", k),
        shares=_array(clusters, "shares", k),
        radii=_array(clusters, "radii", k),
        typical_distance=number("typical_distance", training["typical_distance"], 0, math.inf),
        means=_array(clusters, "means", k, d),
        overall_mean=_array(training, "mean", d),
        overall_deviation=_array(training, "deviation", d),
        inertia=float(training["inertia"]),
        objective=float(training["objective"]) if fuzzy else None,
        fuzziness=number("fuzziness", training["fuzziness"], 1, math.inf) if fuzzy else None,
        iterations=integer("iterations", training["iterations"], 0, 2**63),
        converged=bool(training["converged"]),
        ids=ids,
        rows=rows,
        names=None if names is None else tuple(names),
        from_frame=bool(model["from_frame"]),
    )
    selection = Selection(None, training["id"], training["weights"], training["eligible"])
    return method, options | {"n_clusters": k}, fitted, selection


def _array(section: dict[str, Any], name: str, *shape: int) -> NDArray[np.float64]:
    values = np.array(section[name], dtype=np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite numbers of shape {shape}")
    return values


def _counts(section: dict[str, Any], name: str, length: int) -> list[int]:
    return [int(value) for value in _array(section, name, length)]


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
