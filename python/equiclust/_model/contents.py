"""A model as the tree of values that its file holds, and back.

The format grows by keys and not by versions. `decode` refuses every key, method, option and scale
that it does not know, so no release can misread a later one's model. A new key must therefore be
written only for the models that need it, and be optional here.
"""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np
import polars as pl

from equiclust import _core
from equiclust._checks import choice, integer
from equiclust._data.categories import Category
from equiclust._data.column import Column, Kind
from equiclust._data.layout import Layout
from equiclust._data.roles import Roles
from equiclust._model.fitted import Fitted
from equiclust._model.group_contents import decode_groups, encode_groups
from equiclust._model.grouped import Grouped
from equiclust._model.parts import Floats, Prototypes, Space, Training
from equiclust._model.section import check_keys
from equiclust._model.sparse import SparseFitted
from equiclust._model.sparse_contents import decode_sparse, encode_sparse
from equiclust._options.methods import METHODS, Method
from equiclust._options.settings import Settings
from equiclust._options.values import check_option

# The options of every method that `options` holds. `scale` and `missing` have their own places.
_SHARED_OPTIONS = ("max_iter", "random_state")

# Like `progress`, these say nothing of the model.
_UNSAVED = {"verbose": None, "copy_x": None}

_KEYS = ("method", "options", "features", "missing", "training")
_ROLES = ("id", "weights", "eligible")
_PLAIN_KEYS = ("from_frame", "scaling", "clusters")

Model: TypeAlias = Fitted | Grouped | SparseFitted


class SavedModel(NamedTuple):
    """What a file holds."""

    options: dict[str, Any]
    """Arguments for the estimator. Any that the file lacks keeps its default."""
    fitted: Model
    roles: Roles


def encode(settings: Settings, model: Model, roles: Roles) -> dict[str, Any]:
    options = {**settings.own, **_UNSAVED}
    options["init"] = settings.init if isinstance(settings.init, str) else None
    used = {name: value for name, value in options.items() if value is not None}
    layout = Layout(()) if isinstance(model, SparseFitted) else model.columns
    types = {str(number): dtype for number, dtype in enumerate(layout.types)}
    given = {name: value for name, value in asdict(roles).items() if name in _ROLES or value}
    shared = {
        "method": model.method.name,
        "options": used | {name: getattr(settings, name) for name in _SHARED_OPTIONS},
        "features": list(map(_encode_column, layout.columns)),
        **({"types": pl.DataFrame(schema=types)} if types else {}),
    }
    if not isinstance(model, Fitted):
        own = (
            {"groups": encode_groups(model)}
            if isinstance(model, Grouped)
            else {"sparse": encode_sparse(model)}
        )
        return shared | {"missing": model.missing, **own, "training": given}
    prototypes = model.prototypes
    clusters, training = prototypes.encode(), model.training.encode()
    if _are_same(prototypes.centres, _implied_centres(model.layout, model.space, prototypes)):
        clusters["prototypes"] = None
    if _are_same(model.training.means, prototypes.centres):
        training["means"] = None
    return shared | {
        "from_frame": model.from_frame,
        "missing": model.missing,
        "scaling": model.space.encode(),
        "clusters": clusters,
        "training": given | training,
    }


def decode(model: dict[str, Any]) -> SavedModel:
    own = [key for key in ("groups", "sparse") if isinstance(model, dict) and key in model][:1]
    check_keys("model", model, [*_KEYS, *(own or _PLAIN_KEYS)], ["types"])
    method = METHODS[choice("method", model["method"], METHODS)]
    layout, missing = _decode_layout(model), check_option("missing", model["missing"])
    check_keys(
        "training",
        model["training"],
        _ROLES,
        ["keep"] if own else model["training"] or (),
    )
    rest = dict(model["training"])
    roles = Roles(**{name: rest.pop(name, None) for name in asdict(Roles())})
    fitted: Model
    if "sparse" in own:
        fitted = decode_sparse(model["sparse"], method, missing)
    elif own:
        fitted = decode_groups(model["groups"], method, missing, layout)
    else:
        fitted = _decode_plain(model, rest, method, layout)
    options = _decode_options(model["options"], method) | {
        "n_clusters": fitted.wanted if isinstance(fitted, Fitted) else fitted.clusters,
        "missing": missing,
    }
    options |= {"scale": fitted.scale, "feature_weights": fitted.feature_weights}
    return SavedModel(options, fitted, roles)


def _decode_plain(
    model: dict[str, Any], rest: dict[str, Any], method: Method, layout: Layout
) -> Fitted:
    k, d = (
        len(model["clusters"]["points"]),
        integer("the number of features", layout.width, 1, 2**32),
    )
    _core.check_limits(k, d, k)
    sizes = {"k": k, "k+1": k + 1, "d": d, "quantiles": len(rest.get("distance_quantiles", ()))}
    space = Space.decode(model["scaling"], sizes)
    prototypes = Prototypes.decode(model["clusters"], sizes)
    training = Training.decode(rest, sizes)
    if prototypes.rows is not None:
        prototypes = replace(prototypes, rows=layout.select(prototypes.rows))
    if model["clusters"]["prototypes"] is None:
        prototypes = replace(prototypes, centres=_implied_centres(layout, space, prototypes))
    if rest["means"] is None:
        training = replace(training, means=prototypes.centres)
    method = method.with_real_rows(training.positions)
    training = training if method.row_prototypes else replace(training, positions=None)
    own = {
        "row_indices": (method.row_prototypes, training.positions),
        "fuzziness": (method.fuzzy, training.fuzziness),
        "components": (method.mixes, prototypes.components),
    }
    for name in (name for name, (needs, value) in own.items() if needs and value is None):
        raise ValueError(f"it has no {name}")
    return Fitted(
        method, layout, bool(model["from_frame"]), model["missing"], space, prototypes, training
    )


def _decode_options(options: dict[str, Any], method: Method) -> dict[str, Any]:
    for name, value in options.items():
        choice("an option", name, (*method.own_options, *_SHARED_OPTIONS, "init"))
        choice(name, value, ["random"]) if name == "init" else check_option(name, value)
    return options


def _decode_layout(model: dict[str, Any]) -> Layout:
    types = tuple(model["types"].dtypes) if "types" in model else ()
    layout = Layout(
        tuple(_decode_column(one, "groups" in model) for one in model["features"]), types=types
    )
    if len(types) != len(layout.columns) and (types or not layout.is_numeric):
        raise ValueError("types must have a column for each feature")
    return layout


def _encode_column(column: Column) -> dict[str, Any]:
    plain = {"name": column.name, "field": column.field, "width": column.width}
    if column.kind == "number":
        return plain
    plain["kind"] = column.kind
    if not (category := column.category):
        return plain | ({"levels": column.order} if column.order else {})
    others = {"pooled": category.pooled} if category.pools_others else {"rare": category.rare}
    return {**plain, "levels": category.levels, **others}


def _decode_column(feature: dict[str, Any], has_groups: bool) -> Column:
    check_keys("feature", feature, ["name", "field", "width"], ["kind", "levels", "pooled", "rare"])
    kind = choice("a feature's kind", feature.get("kind", "number"), get_args(Kind))
    category = None
    # With groups, the levels are in their section.
    if kind == "category" and not has_groups:
        rare = tuple(feature.get("rare", ()))
        pooled = integer("pooled", feature.get("pooled", len(rare)), len(rare), 2**63)
        category = Category(tuple(feature["levels"]), pooled, rare)
    order = tuple(feature["levels"]) if kind == "ordinal" else ()
    return Column(feature["name"], feature["field"], feature["width"], kind, category, order)


def _implied_centres(layout: Layout, space: Space, prototypes: Prototypes) -> Floats:
    """What a null `prototypes` stands for. No `expm1` here, since systems round it differently."""
    if prototypes.rows is not None:
        return np.asarray(layout.matrix(prototypes.rows), np.float64)
    with np.errstate(all="ignore"):
        values = prototypes.points / space.factor
        values += space.origin
        return np.square(values, out=values) if space.scale == "share" else values


def _are_same(values: Floats, implied: Floats) -> bool:
    """Compares bits, so that even a zero keeps its sign."""
    return np.array_equal(values.view(np.uint64), implied.view(np.uint64))
