"""Everything that a fit learnt."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._checks import integer
from equiclust._data.layout import Layout
from equiclust._model.parts import Prototypes, Space, Training
from equiclust._model.record import Record, components, geometry, model_fields, training
from equiclust._options.methods import Method
from equiclust._options.scaling import ON_SPHERE, Scaling
from equiclust.typing import FeatureWeights, Missing, Scale


class Recipe(Protocol):
    """The options that a record does not hold, and that its model needs."""

    @property
    def method(self) -> Method: ...
    @property
    def missing(self) -> Missing: ...
    @property
    def scale(self) -> Scale: ...
    @property
    def feature_weights(self) -> FeatureWeights: ...


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model and its training summary."""

    method: Method
    layout: Layout
    from_frame: bool
    missing: Missing
    space: Space
    prototypes: Prototypes
    training: Training
    is_narrowed: bool = False
    """It stands for some of a sparse model's features."""

    @classmethod
    def of(
        cls,
        record: Record,
        options: Recipe,
        layout: Layout,
        rows: pl.DataFrame | None = None,
        ids: pl.Series | None = None,
        *,
        from_frame: bool = True,
    ) -> Fitted:
        """`rows` and `ids` are those that the fit cites, in the input's own types."""
        origin, factor, unit, constants, curves = geometry(record)
        space = Space(
            options.scale, origin, factor, unit, constants, curves, options.feature_weights
        )
        points, centres = (record[name].reshape(-1, len(origin)) for name in ("points", "centres"))
        own = (rows, ids) if options.method.row_prototypes else (None, None)
        mixed = components(record)
        prototypes = Prototypes(
            points, centres, *own, None, record.get("prices"), mixed, ids if mixed else None
        )
        return cls(
            options.method, layout, from_frame, options.missing, space, prototypes, training(record)
        )

    def without_rows(self) -> Fitted:
        """The model alone, for centres that were given."""
        sizes, shares = [0] * self.clusters, np.zeros(self.clusters)
        none = replace(self.training, sizes=sizes, shares=shares, iterations=0)
        return replace(self, training=replace(none, null_counts=None, distance_quantiles=None))

    def named(self, names: tuple[str, ...] | None) -> Fitted:
        return replace(self, prototypes=replace(self.prototypes, names=names))

    def renamed(self, changes: Mapping[Any, str]) -> Fitted:
        return self.named(changed_names(self.titles, changes))

    @property
    def columns(self) -> Layout:
        return self.layout

    @property
    def null_counts(self) -> NDArray[Any] | None:
        return self.training.null_counts

    @property
    def model_fields(self) -> list[NDArray[np.float64]]:
        return model_fields(self.space, self.prototypes.points, self.prototypes.prices)

    @property
    def scale(self) -> Scale:
        return self.space.scale

    @property
    def feature_weights(self) -> FeatureWeights:
        return self.space.feature_weights

    @functools.cached_property
    def core(self) -> _core.Model:
        return _core.Model(core_kind(self, self.layout), self.model_fields)

    @functools.cached_property
    def lenient_core(self) -> _core.Model:
        """Gives no label to a row that it cannot score, where `core` raises."""
        return self.core.lenient()

    @property
    def clusters(self) -> int:
        return len(self.prototypes.points)

    @property
    def wanted(self) -> int:
        """The clusters that were asked for."""
        return self.training.wanted or self.clusters

    @functools.cached_property
    def label_type(self) -> pl.DataType:
        return pl.UInt32() if self.prototypes.names is None else pl.Enum(self.prototypes.names)

    def title(self, cluster: int) -> str:
        """Its name, or else its number."""
        return str(cluster) if self.prototypes.names is None else self.prototypes.names[cluster]

    @property
    def titles(self) -> list[str]:
        return list(map(self.title, range(self.clusters)))

    @property
    def among_rows(self) -> NDArray[np.float64]:
        """The prototypes, as they can be set beside input rows and their overall mean.

        A mean centre on the sphere has lost its rows' size, and one of bent columns lies under a
        skewed mean. So the members' mean stands in for those.
        """
        is_bent = any(name == "bend" for name, _ in self.space.curves)
        stands_in = self.space.scale in ON_SPHERE or (is_bent and not self.method.mixes)
        are_rows = self.method.row_prototypes
        return self.training.means if stands_in and not are_rows else self.prototypes.centres

    def scaled(self, feature: int, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """One feature's values along its curve, unless the scale works on whole rows."""
        space, own = self.space, slice(feature, feature + 1)
        alone = replace(
            space,
            origin=space.origin[own],
            factor=space.factor[own],
            constants=[],
            curves=space.curves[own],
        )
        return _core.Model(
            core_kind(self, self.layout), model_fields(alone, np.zeros(1), None)
        ).scaled(values)

    def in_input_units(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.core.in_input_units(points.ravel()).reshape(points.shape)

    def where_present(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The first clusters' values, with NaN for each feature that all a cluster's rows lack."""
        if self.training.presence is None:
            return values
        return np.where(self.training.presence[: len(values)] > 0, values, np.nan)

    @property
    def outlier_distances(self) -> NDArray[np.float64]:
        return outlier_distances(self.training.radii, self.training.typical_distance)

    def __deepcopy__(self, memo: dict[int, Any]) -> Fitted:
        """It never changes, and a copy by way of `__getstate__` would lose its Enums."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"layout": self.layout.without_enums()}


def outlier_distances(radii: NDArray[np.float64], typical: Any) -> NDArray[np.float64]:
    """The typical distance is a floor, or a cluster of one row would reject all others."""
    limits: NDArray[np.float64] = _core.OUTLIER_FACTOR * np.maximum(radii, typical)
    return limits


def core_kind(options: Recipe, layout: Layout) -> tuple[str | None, str, bool]:
    scale = Scaling.of(layout, options.scale, options.feature_weights).scale
    return scale, options.missing, options.method.mixes


def changed_names(titles: list[str], changes: Mapping[Any, str]) -> tuple[str, ...]:
    """With new names for some clusters, which are given by number or by their current name."""
    if not isinstance(changes, Mapping):
        raise TypeError(f'rename takes a dict such as {{0: "Pilots"}}, not {changes!r}')
    names, places = list(titles), {name: place for place, name in enumerate(titles)}
    for cluster, name in changes.items():
        if not isinstance(name, str):
            raise TypeError(f"the name of cluster {cluster!r} must be a string, not {name!r}")
        if isinstance(cluster, str) and cluster not in places:
            raise ValueError(f"no cluster is named {cluster!r}; use its number, or one of {titles}")
        place = places[cluster] if isinstance(cluster, str) else cluster
        names[integer("a cluster to rename", place, 0, len(titles) - 1)] = name
    [(name, count)] = Counter(names).most_common(1)
    if count > 1:
        raise ValueError(f"{count} clusters would be named {name!r}; give each its own name")
    return tuple(names)
