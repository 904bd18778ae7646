"""Selectors among the keys of `scale` and `feature_weights`. A model keeps their names."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl
import polars.selectors as cs

from equiclust._data.foreign import ForeignTable
from equiclust._data.names import as_list, column_name
from equiclust._data.request import Request
from equiclust._data.roles import Roles
from equiclust._data.source import Source
from equiclust._options.settings import Settings
from equiclust.typing import Features, FeatureWeights, Scale

_Holder = TypeVar("_Holder", Settings, Request)
_OPTIONS = ("scale", "feature_weights")


def with_named_columns(
    X: Any, settings: Settings, features: Features | None, roles: Roles, by: Features | None = None
) -> tuple[Any, Settings]:
    """`X` comes back too, since a stream is read to find its columns."""
    if not _with_selectors(settings):
        return X, settings
    if hasattr(X, "to_delayed"):
        first = X.head(0, compute=True)
    elif isinstance(X, list | tuple) and X and isinstance(X[0], pl.LazyFrame | pl.DataFrame):
        first = X[0]
    else:
        first = X if isinstance(X, pl.LazyFrame) else (X := Source.of(X))
    table = Source.of(first).data
    if not isinstance(table, ForeignTable | pl.DataFrame | pl.LazyFrame):
        raise TypeError("a selector picks columns, which an array lacks; pass a frame")
    schema = table.schema() if isinstance(table, ForeignTable) else table.collect_schema()
    taken = {*roles.columns(), *map(column_name, () if by is None else as_list(by))}
    return X, resolved(settings, schema, Request(features).chosen(schema, taken))


def resolved(holder: _Holder, schema: pl.Schema, features: Collection[str]) -> _Holder:
    """With the features that each selector picks in its place. A name wins over a selector, and a
    later selector over an earlier one.
    """
    changes: dict[str, Any] = {}
    for option in _with_selectors(holder):
        given, changes[option] = getattr(holder, option), {}
        for key, value in sorted(given.items(), key=lambda entry: isinstance(entry[0], str)):
            names = (
                [key]
                if isinstance(key, str)
                else [n for n in cs.expand_selector(schema, key) if n in features]
            )
            if not names:
                raise ValueError(f"in {option}, {key} picks none of the features")
            changes[option] |= dict.fromkeys(names, value)
    if not changes:
        return holder
    return holder._replace(**changes) if isinstance(holder, Request) else replace(holder, **changes)


def as_resolved(settings: Settings, scale: Scale, weights: FeatureWeights) -> Settings:
    """With what a fit made of the options that have selectors."""
    known: dict[str, Any] = dict(zip(_OPTIONS, (scale, weights), strict=True))
    return replace(settings, **{option: known[option] for option in _with_selectors(settings)})


def _with_selectors(holder: Settings | Request) -> list[str]:
    return [
        option
        for option in _OPTIONS
        if isinstance(given := getattr(holder, option), Mapping) and any(map(cs.is_selector, given))
    ]
