"""What the arguments of a fit say of its columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from equiclust._data.column import Column
from equiclust._data.names import as_list, column_name
from equiclust._polars_habits import mentions
from equiclust.typing import Features, FeatureWeights, Missing, Scale


class Options(Protocol):
    """The options that bear on how a table is read."""

    @property
    def scale(self) -> Scale: ...
    @property
    def feature_weights(self) -> FeatureWeights: ...
    @property
    def missing(self) -> Missing: ...


class Found(list[str]):
    """The columns that the user's `features` came to. The user need not have named any of them."""

    given: Features | None = None


@dataclass(frozen=True)
class Request:
    """Which columns were asked for, and how they are to be treated."""

    features: Features | None
    scale: Scale
    feature_weights: FeatureWeights
    missing: Missing = "partial"

    @classmethod
    def of(cls, features: Features | None, options: Options) -> Request:
        given = features.given if isinstance(features, Found) else features
        return cls(given, options.scale, options.feature_weights, options.missing)

    def names(self, column: Column) -> bool:
        """Whether the user singled this column out, and did not just sweep it in with others."""
        names = {column.name, column.title}
        for option in (self.scale, self.feature_weights):
            if isinstance(option, Mapping) and not names.isdisjoint(option):
                return True
        items = [] if self.features is None else as_list(self.features)
        return any(_names(item, name) for item in items for name in names)

    @property
    def skips(self) -> bool:
        """Whether a row with a gap takes no part."""
        return self.missing == "skip"

    @property
    def weightless(self) -> list[str]:
        return [name for name, weight in (self.feature_weights or {}).items() if weight == 0]

    def require_weightless(self, schema: Mapping[str, pl.DataType]) -> None:
        """They will not be among the features, where any other misspelt name is noticed."""
        structs = (dtype for dtype in schema.values() if isinstance(dtype, pl.Struct))
        fields = {field.name for dtype in structs for field in dtype.fields}
        for name in sorted(set(self.weightless) - schema.keys() - fields):
            raise ValueError(f"feature_weights names {name!r}, which is not among the features")

    def with_weight(self, names: list[str]) -> list[str]:
        """A column of weight 0 is no feature."""
        weightless = set(self.weightless)
        kept = [name for name in names if name not in weightless]
        if names and not kept:
            raise no_weight()
        return kept


def no_weight() -> ValueError:
    return ValueError("feature_weights gives every feature a weight of 0; raise at least one")


def _names(item: str | pl.Expr, name: str) -> bool:
    if isinstance(item, str) or column_name(item) is not None:
        return name == (item if isinstance(item, str) else column_name(item))
    return name == item.meta.output_name(raise_if_undetermined=False) or mentions(item, name)
