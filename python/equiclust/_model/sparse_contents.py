"""The section of a model file that holds a sparse model, and reading it back."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from equiclust._checks import choice, integer
from equiclust._data.sparse import Csr, checked_names
from equiclust._model.record import FIELDS
from equiclust._model.section import check_keys
from equiclust._model.sparse import SparseFitted
from equiclust._options.methods import Method
from equiclust._options.scaling import KEEP_ZEROS
from equiclust.typing import Missing

_KEYS = ("width", "scale", "names", "feature_names", "figures", "matrices")
_ARRAYS = Csr._fields[:3]


def encode_sparse(model: SparseFitted) -> dict[str, Any]:
    matrices = sorted(model.matrices.items())
    return {
        "width": model.width,
        "scale": model.scale,
        "names": model.names,
        "feature_names": model.feature_names and pl.DataFrame({"name": model.feature_names}),
        "figures": {name: model.figures[name] for name in sorted(model.figures.keys() & FIELDS)},
        "matrices": {name: dict(zip(_ARRAYS, matrix, strict=False)) for name, matrix in matrices},
    }


def decode_sparse(tree: Any, method: Method, missing: Missing) -> SparseFitted:
    check_keys("sparse", tree, _KEYS, ())
    check_keys("sparse.figures", tree["figures"], ["unit", "sizes", "shares"], FIELDS)
    check_keys("sparse.matrices", tree["matrices"], ["points", "means"], FIELDS)
    width, names = integer("width", tree["width"], 1, 2**32), tree["feature_names"]
    return SparseFitted(
        method,
        missing,
        choice("scale", tree["scale"], KEEP_ZEROS),
        {name: np.require(values, None, "A") for name, values in tree["figures"].items()},
        {name: Csr(**arrays, width=width).readable() for name, arrays in tree["matrices"].items()},
        None if names is None else checked_names(names.to_series().to_list(), width),
        tree["names"] and tuple(tree["names"]),
    )
