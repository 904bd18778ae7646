"""The section of a model file that holds groups, and reading it back."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from equiclust._checks import integer
from equiclust._data.group_keys import GroupKeys
from equiclust._data.group_layout import GroupLayout, GroupLevels
from equiclust._data.layout import Layout
from equiclust._data.ragged import Ragged
from equiclust._model.grouped import Grouped
from equiclust._model.parts import as_pairs, from_pairs
from equiclust._model.record import FIELDS
from equiclust._model.section import check_keys
from equiclust._options.methods import Method
from equiclust.typing import Missing

_KEYS = (
    "keys",
    "n_clusters",
    "scale",
    "feature_weights",
    "aligned",
    "names",
    "levels",
    "fields",
    "rows",
    "ids",
)


def encode_groups(model: Grouped) -> dict[str, Any]:
    levels = {
        str(number): {
            "texts": one.texts,
            "own": _encode(one.own),
            "pooled": one.pooled.astype(np.int64),
        }
        for number, one in enumerate(model.layout.categories)
    }
    return {
        "keys": model.keys.frame,
        "n_clusters": model.clusters,
        "scale": as_pairs(model.scale),
        "feature_weights": as_pairs(model.feature_weights),
        "aligned": model.is_aligned,
        "names": model.names,
        "levels": levels,
        "fields": {name: _encode(field) for name, field in sorted(model.stack.items())},
        "rows": model.rows,
        "ids": None if model.ids is None else model.ids.to_frame(),
    }


def decode_groups(tree: Any, method: Method, missing: Missing, draft: Layout) -> Grouped:
    check_keys("groups", tree, _KEYS, ())
    check_keys("groups.fields", tree["fields"], ["points", "sizes"], [*FIELDS, "table_positions"])
    keys: pl.DataFrame = tree["keys"]
    levels = (tree["levels"][str(number)] for number in range(len(tree["levels"])))
    categories = tuple(
        GroupLevels(tuple(one["texts"]), _decode(one["own"], len(keys)), np.array(one["pooled"]))
        for one in levels
    )
    return Grouped(
        method.with_real_rows(tree["rows"] is not None),
        missing,
        from_pairs("scale", tree["scale"]),
        from_pairs("feature_weights", tree["feature_weights"]),
        integer("n_clusters", tree["n_clusters"], 1, 2**32),
        GroupLayout(draft, categories, len(keys)),
        {name: _decode(field, len(keys)) for name, field in tree["fields"].items()},
        None if tree["rows"] is None else draft.select(tree["rows"]),
        None if tree["ids"] is None else tree["ids"].to_series(),
        GroupKeys(keys),
        bool(tree["aligned"]),
        tree["names"] and tuple(tree["names"]),
    )


def _encode(field: Ragged) -> dict[str, Any]:
    lengths = field.lengths
    are_equal = (lengths == lengths[0]).all()
    return {
        "values": field.values,
        "lengths": int(lengths[0]) if are_equal else lengths.astype(np.uint32),
    }


def _decode(tree: Any, groups: int) -> Ragged:
    check_keys("groups.fields", tree, ["values", "lengths"], ())
    field = Ragged.of(
        np.require(tree["values"], None, ["C", "A"]), np.broadcast_to(tree["lengths"], groups)
    )
    if field.values.shape != (field.bounds[-1],):
        raise ValueError("the lengths of a field do not add up to its values")
    return field
