"""The JSON model files of release 0.1.0, as the tree that a current file holds."""

from __future__ import annotations

import base64
from typing import Any

import polars as pl

from equiclust._data.frame_bytes import frame_from_bytes
from equiclust._model.envelope import opened


def read_version_1(data: bytes) -> dict[str, Any]:
    """Keys are only moved, so one that version 1 never had is refused where the tree is read."""
    model: dict[str, Any] = opened(data, 1)
    scaling, clusters, training = model["scaling"], model["clusters"], model["training"]
    if "constants" in scaling or "rows" in clusters:
        raise ValueError("version 1 has no constants or rows")
    scaling["constants"] = []
    clusters["rows"] = None
    clusters["ids"] = _ids(training["id"], clusters["ids"])
    for name in ("row_indices", "sizes", "shares", "radii", "means"):
        training[name] = clusters.pop(name)
    return model


def _ids(name: str, ids: list[Any] | str | None) -> pl.DataFrame | None:
    """Text and Int64 were plain values, and other types an Arrow IPC stream in base64."""
    if ids is None:
        return None
    if isinstance(ids, str):
        return frame_from_bytes(base64.b64decode(ids))
    return pl.Series(name, ids).to_frame()
