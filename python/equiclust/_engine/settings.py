"""The checked options of one fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.frame_bytes import Pickled
from equiclust._data.layout import Layout
from equiclust._engine.methods import Method
from equiclust._engine.options import check_option, check_together
from equiclust._engine.scaling import Scaling
from equiclust._engine.start import check_init, flat_start
from equiclust.typing import FeatureWeights, Init, Missing, Progress, Scale


@dataclass(frozen=True)
class Settings:
    """The options that every method has, and the method's `own`. The bindings read them by name."""

    method: Method
    own: Mapping[str, Any]
    n_clusters: int
    init: NDArray[Any] | pl.DataFrame | _core.Model | None
    scale: Scale
    feature_weights: FeatureWeights
    missing: Missing
    max_iter: int | None
    random_state: int
    n_threads: int | None
    progress: Progress

    @classmethod
    def option_names(cls, method: Method) -> list[str]:
        shared = [field.name for field in fields(cls) if field.name not in ("method", "own")]
        return [*shared, *method.own_options]

    @classmethod
    def check(cls, method: Method, *, init: Init, **options: object) -> Settings:
        """From a value for each of the `option_names`."""
        checked = {name: check_option(name, value) for name, value in options.items()}
        check_together(checked)
        own = {name: checked.pop(name) for name in method.own_options}
        method = method.with_real_rows(own.get("real_rows"))
        return cls(method, own, init=check_init(init, method, checked["n_clusters"]), **checked)

    def __getstate__(self) -> dict[str, Any]:
        if not isinstance(self.init, pl.DataFrame):
            return vars(self)
        return vars(self) | {"init": Pickled(self.init)}

    def refuse_labels_as_init(self) -> None:
        if isinstance(self.init, np.ndarray) and self.init.ndim == 1:
            raise ValueError("labels as init need the rows in memory; give prototypes instead")

    def core_options(self, layout: Layout, rows: int) -> _core.Options:
        """The core's options for a table of this shape."""
        _core.check_limits(rows, layout.width, self.n_clusters)
        scaling = Scaling.of(layout, self.scale, self.feature_weights)
        if isinstance(self.init, np.ndarray | pl.DataFrame):
            return _core.Options(replace(self, init=flat_start(self.init, layout, rows)), scaling)
        return _core.Options(self, scaling)
