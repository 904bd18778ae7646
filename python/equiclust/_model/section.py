"""A part of a model whose fields say how they are saved, so that each is declared once."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import polars as pl

from equiclust._checks import integer, number
from equiclust._data.arrays import readable
from equiclust._data.frame_bytes import Pickled

Decoder: TypeAlias = Callable[[str, Any, Mapping[str, int]], Any]
"""Checks a key's value, given the model's numbers of clusters "k" and of features "d"."""


def saved(
    decode: Decoder,
    encode: Callable[[Any], Any] = lambda value: value,
    *,
    key: str | None = None,
    null: bool = False,
    default: Any = MISSING,
) -> Any:
    """A field with a `default` is left out of the file while it is empty."""
    return field(default=default, metadata={"codec": (decode, encode), "key": key, "null": null})


def array(*shape: str, dtype: type = np.float64) -> Decoder:
    def decode(name: str, value: Any, sizes: Mapping[str, int]) -> Any:
        values, wanted = np.require(value, np.float64, ["C", "A"]), tuple(map(sizes.get, shape))
        if values.shape != wanted or not np.isfinite(values).all():
            raise ValueError(f"{name} must be finite numbers of shape {wanted}")
        return values.astype(dtype, copy=False)

    return decode


def counts(name: str, value: Any, sizes: Mapping[str, int]) -> list[int]:
    return list(map(int, array("k")(name, value, sizes).tolist()))


def count(name: str, value: Any, _: object) -> int:
    return integer(name, value, 0, 2**63)


def at_least(least: float) -> Decoder:
    return lambda name, value, _: number(name, value, least, math.inf)


def converted(convert: Callable[[Any], Any]) -> Decoder:
    return lambda _, value, __: convert(value)


def check_keys(
    name: str, section: object, needed: Collection[str], optional: Collection[str]
) -> None:
    if not isinstance(section, dict):
        raise ValueError(f"it has no {name}")
    if unknown := section.keys() - {*needed, *optional}:
        raise ValueError(f"it needs {', '.join(f'{name}.{key}' for key in sorted(unknown))}")
    if absent := set(needed) - section.keys():
        raise ValueError(f"its {name} has no {', '.join(sorted(absent))}")


@dataclass(frozen=True, eq=False)
class Section:
    """A dataclass of `saved` fields."""

    NAME: ClassVar[str]

    def encode(self) -> dict[str, Any]:
        tree = {}
        for spec in fields(self):
            value = getattr(self, spec.name)
            # What is absent may be None, 0 or an empty list.
            is_empty = not value if isinstance(value, int | list | tuple) else value is None
            if spec.default is MISSING or not is_empty:
                _, encode = spec.metadata["codec"]
                tree[spec.metadata["key"] or spec.name] = None if value is None else encode(value)
        return tree

    @classmethod
    def decode(cls, tree: Any, sizes: Mapping[str, int]) -> Self:
        specs = {spec.metadata["key"] or spec.name: spec for spec in fields(cls)}
        needed = [key for key, spec in specs.items() if spec.default is MISSING]
        check_keys(cls.NAME, tree, needed, specs)
        values = {}
        for key, value in tree.items():
            (decode, _), is_null = specs[key].metadata["codec"], specs[key].metadata["null"]
            values[specs[key].name] = (
                None if is_null and value is None else decode(key, value, sizes)
            )
        return cls(**values)

    def __getstate__(self) -> dict[str, Any]:
        tables = pl.Series | pl.DataFrame
        return {name: Pickled(v) if isinstance(v, tables) else v for name, v in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = readable(value) if isinstance(value, np.ndarray) else value
