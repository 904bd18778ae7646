"""Everything that a fit learnt."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._checks import integer
from equiclust._data.arrays import readable
from equiclust._data.frame_bytes import Pickled
from equiclust._data.layout import Layout
from equiclust._engine.fit import Outcome
from equiclust._engine.scaling import ON_SPHERE, Scaling
from equiclust._engine.settings import Settings
from equiclust.typing import FeatureWeights, Missing, Scale


class Working(NamedTuple):
    """The training rows in the space of the points, if a curve or a sphere leads there."""

    means: NDArray[np.float64]
    """A row for each cluster's members, and a last one for all rows."""
    deviation: NDArray[np.float64]
    shares: NDArray[np.float64] | None
    """Under `scale="share"`, the same rows' mean shares."""

    @classmethod
    def of(cls, fit: _core.Fit) -> Working | None:
        if (working := fit.working()) is None:
            return None
        means, deviation, shares = working
        shape = (-1, len(deviation))
        return cls(
            means.reshape(shape), deviation, None if shares is None else shares.reshape(shape)
        )


class Component(NamedTuple):
    """One row's part in an archetype."""

    cluster: int
    position: int
    weight: float


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model and its training summary. Matrices have a row per cluster, in input units."""

    layout: Layout
    scale: Scale
    feature_weights: FeatureWeights
    missing: Missing

    # A row x is at (curve(x) - origin) * factor in the space of `points`, where 1 measures `unit`.
    origin: NDArray[np.float64]
    factor: NDArray[np.float64]
    unit: float
    constants: list[tuple[int, float, float]]
    """Features that are constant up to rounding: their place, value and tolerance."""
    curves: list[tuple[str, list[float]]]
    """Each feature's own curve, by its name and numbers, if `scale` does not give one for all."""
    points: NDArray[np.float64]
    prices: NDArray[np.float64] | None
    """Under size limits that bind, what each cluster adds to a squared distance in that space."""

    centres: NDArray[np.float64]
    positions: list[int] | None
    sizes: list[int]
    shares: NDArray[np.float64]
    radii: NDArray[np.float64]
    typical_distance: float
    means: NDArray[np.float64]
    overall_mean: NDArray[np.float64]
    overall_deviation: NDArray[np.float64]
    working: Working | None
    """None if the input's own means say the same, and in a version 1 file."""
    inertia: float
    explained_variance: float | None
    agreement: float | None
    """After a refit, the share of the rows that the old model labels the same."""
    objective: float | None
    fuzziness: float | None
    iterations: int
    converged: bool
    presence: NDArray[np.float64] | None
    """If rows with gaps took part, the share of each cluster's weight that has each feature."""
    null_counts: NDArray[Any] | None
    """Per feature, the rows with a weight that lack it. A version 1 file does not say."""
    left_out: int
    """The rows with a weight that have no label."""

    components: list[Component] | None = None
    component_ids: pl.Series | None = None
    ids: pl.Series | None = None
    rows: pl.DataFrame | None = None
    """The prototypes of a row method: the columns `layout.inputs`, in the input's own types.

    Without it, they are `centres`.
    """
    names: tuple[str, ...] | None = None
    from_frame: bool = True

    @classmethod
    def of(cls, outcome: Outcome, settings: Settings) -> Fitted:
        fit = outcome.fit
        (origin, factor, unit, constants, curves), points = fit.model.geometry()
        summary = fit.summary()
        for name in ("centres", "means", "presence"):
            summary[name] = (
                None if summary[name] is None else summary[name].reshape(fit.clusters, -1)
            )
        components, are_rows = fit.components, fit.positions is not None
        return cls(
            layout=outcome.layout,
            scale=settings.scale,
            feature_weights=settings.feature_weights,
            missing=settings.missing,
            origin=origin,
            factor=factor,
            unit=unit,
            constants=constants,
            curves=curves,
            points=points.reshape(fit.clusters, -1),
            working=Working.of(fit),
            components=None if components is None else [Component(*part) for part in components],
            component_ids=outcome.ids if components else None,
            ids=outcome.ids if are_rows else None,
            rows=outcome.rows if are_rows else None,
            from_frame=outcome.from_frame,
            **summary,
        )

    def without_rows(self) -> Fitted:
        """The model alone, for centres that were given."""
        none = np.zeros(self.clusters)
        return replace(self, sizes=[0] * self.clusters, shares=none, null_counts=None, iterations=0)

    def renamed(self, changes: Mapping[Any, str]) -> Fitted:
        """With new names for some clusters, which are given by number or by their current name."""
        if not isinstance(changes, Mapping):
            raise TypeError(f'rename takes a dict such as {{0: "Pilots"}}, not {changes!r}')
        names = self.titles
        places = {name: place for place, name in enumerate(names)}
        for cluster, name in changes.items():
            if not isinstance(name, str):
                raise TypeError(f"the name of cluster {cluster!r} must be a string, not {name!r}")
            if isinstance(cluster, str) and cluster not in places:
                raise ValueError(
                    f"no cluster is named {cluster!r}; use its number, or one of {self.titles}"
                )
            place = places[cluster] if isinstance(cluster, str) else cluster
            names[integer("a cluster to rename", place, 0, self.clusters - 1)] = name
        [(name, count)] = Counter(names).most_common(1)
        if count > 1:
            raise ValueError(f"{count} clusters would be named {name!r}; give each its own name")
        return replace(self, names=tuple(names))

    @functools.cached_property
    def model(self) -> _core.Model:
        space = (self.origin, self.factor, self.unit, self.constants, self.curves)
        scale = Scaling.of(self.layout, self.scale, self.feature_weights).scale
        prices = None if self.prices is None else self.prices.tolist()
        by_weight = self.components is not None
        return _core.Model(scale, self.missing, space, self.points.ravel(), by_weight, prices)

    @functools.cached_property
    def lenient_model(self) -> _core.Model:
        """Gives no label to a row that it cannot score, where `model` raises."""
        return self.model.lenient()

    @property
    def clusters(self) -> int:
        return len(self.points)

    @functools.cached_property
    def label_type(self) -> pl.DataType:
        return pl.UInt32() if self.names is None else pl.Enum(self.names)

    def title(self, cluster: int) -> str:
        """Its name, or else its number."""
        return str(cluster) if self.names is None else self.names[cluster]

    @property
    def titles(self) -> list[str]:
        return list(map(self.title, range(self.clusters)))

    @property
    def rows_seen(self) -> int:
        """The training rows with a weight."""
        return sum(self.sizes) + self.left_out

    @property
    def among_rows(self) -> NDArray[np.float64]:
        """The prototypes, as they can be set beside input rows and their overall mean.

        A mean centre on the sphere has lost its rows' size, and one of bent columns lies under a
        skewed mean. So the members' mean stands in for those.
        """
        is_bent = any(name == "bend" for name, _ in self.curves)
        is_mean = self.positions is None and self.components is None
        stands_in = (self.scale in ON_SPHERE and self.positions is None) or (is_bent and is_mean)
        return self.means if stands_in else self.centres

    def in_input_units(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.model.in_input_units(points.ravel()).reshape(points.shape)

    def where_present(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The first clusters' values, with NaN for each feature that all a cluster's rows lack."""
        if self.presence is None:
            return values
        return np.where(self.presence[: len(values)] > 0, values, np.nan)

    @property
    def outlier_distances(self) -> NDArray[np.float64]:
        """The typical distance is a floor, or a cluster of one row would reject all others."""
        return _core.OUTLIER_FACTOR * np.maximum(self.radii, self.typical_distance)

    def __deepcopy__(self, memo: dict[int, Any]) -> Fitted:
        """It never changes, and a copy by way of `__getstate__` would lose its Enums."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        # As in a model file, since an Enum lists levels that the model has no use for.
        types = (pl.String() if isinstance(one, pl.Enum) else one for one in self.layout.types)
        state["layout"] = replace(self.layout, types=tuple(types))
        tables = {"ids": self.ids, "rows": self.rows, "component_ids": self.component_ids}
        return state | {name: Pickled(table) for name, table in tables.items() if table is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = readable(value) if isinstance(value, np.ndarray) else value
