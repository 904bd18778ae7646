"""What the arguments of a fit say of its columns."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import polars as pl

from equiclust._data.column import Column, Orders
from equiclust._data.names import as_list, column_name, missing_columns
from equiclust._polars_habits import mentions
from equiclust.typing import Features, FeatureWeights, Missing, Scale

# PyArrow stores a pandas index that has no name in `__index_level_0__`, and so on.
_UNNAMED_INDEX = "__index_level_"


class Request(NamedTuple):
    """Which columns were asked for, and how they are to be treated."""

    features: Features | None = None
    scale: Scale = None
    feature_weights: FeatureWeights = None
    missing: Missing = "partial"
    orders: Orders = None

    @property
    def items(self) -> list[str | pl.Expr]:
        return [] if self.features is None else as_list(self.features)

    def chosen(self, schema: pl.Schema, taken: Collection[str | None]) -> list[str]:
        """The columns that `features` means. One that is `taken` is a feature only by name."""

        def free(names: Collection[str]) -> list[str]:
            return [n for n in names if n not in taken and not n.startswith(_UNNAMED_INDEX)]

        names = free(schema) if self.features is None else []
        for item in self.items:
            name = item if isinstance(item, str) and item in schema else column_name(item)
            if name is not None and name not in schema:
                raise missing_columns([name], schema)
            names += free(_expand(item, schema)) if name is None else [name]
        return self.with_weight(list(dict.fromkeys(names)), schema)

    def names(self, column: Column) -> bool:
        """Whether the user singled this column out, and did not just sweep it in with others."""
        names = {column.name, column.title}
        for option in (self.scale, self.feature_weights):
            if isinstance(option, Mapping) and not names.isdisjoint(option):
                return True
        return any(_names(item, name) for item in self.items for name in names)

    @property
    def skips(self) -> bool:
        """Whether a row with a gap takes no part."""
        return self.missing == "skip"

    @property
    def weightless(self) -> list[str]:
        return [name for name, weight in (self.feature_weights or {}).items() if weight == 0]

    def with_weight(self, names: list[str], schema: Mapping[str, pl.DataType]) -> list[str]:
        """A column of weight 0 is no feature, so only here is its name seen to be misspelt."""
        if not (weightless := set(self.weightless)):
            return names
        structs = (dtype for dtype in schema.values() if isinstance(dtype, pl.Struct))
        fields = {field.name for dtype in structs for field in dtype.fields}
        for name in sorted(weightless - schema.keys() - fields):
            raise ValueError(f"feature_weights names {name!r}, which is not among the features")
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


def _expand(pattern: str | pl.Expr, schema: pl.Schema) -> list[str]:
    """The columns that a pattern or a selector stands for."""
    selector = pl.col(pattern) if isinstance(pattern, str) else pattern
    if not selector.meta.is_column_selection():
        raise ValueError(
            f"a model finds its features by name, so it cannot keep the expression {selector}; "
            "add it to the frame with with_columns, or use scale="
        )
    try:
        return pl.LazyFrame(schema=schema).select(selector).collect_schema().names()
    except pl.exceptions.ColumnNotFoundError as error:
        raise ValueError(f"features names a column that is not there: {error}") from None
