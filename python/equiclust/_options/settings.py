"""The checked options of one fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from equiclust import _core
from equiclust._checks import choice
from equiclust._data.frame_bytes import Pickled
from equiclust._data.layout import Layout
from equiclust._data.request import Request
from equiclust._errors import warn
from equiclust._options.methods import Method
from equiclust._options.scaling import Scaling
from equiclust._options.start import Start, check_init, flat_start, is_drawn, is_given
from equiclust._options.values import check_option, check_together
from equiclust.typing import Features, FeatureWeights, Missing, Progress, Scale

# What `n_init="auto"` is for starts that are drawn at random, as in scikit-learn.
_AUTOMATIC_REPEATS = 10


@dataclass(frozen=True)
class Settings:
    """The options that every method has, and the method's `own`. The bindings read them by name."""

    method: Method
    own: Mapping[str, Any]
    n_clusters: int
    init: Start | _core.Model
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
    def of(cls, method: Method, given: Mapping[str, Any]) -> Settings:
        """`given` has a value for each of the `option_names`."""
        options = {name: given[name] for name in cls.option_names(method)}
        init = check_init(
            options.pop("init"), method, check_option("n_clusters", given["n_clusters"])
        )
        if not method.restarts and isinstance(options["n_init"], str):
            choice("n_init", options["n_init"], ["auto"])
            options["n_init"] = _AUTOMATIC_REPEATS if is_drawn(init) else 1
        checked = {name: check_option(name, value) for name, value in options.items()}
        check_together(checked)
        own = {name: checked.pop(name) for name in method.own_options}
        if own.get("verbose"):
            checked["progress"] = True
        return cls(method.with_real_rows(own.get("real_rows")), own, init=init, **checked)

    @property
    def repeats(self) -> int:
        """How many whole fits to make."""
        return (
            self.own["n_init"]
            if is_drawn(self.init) or (self.init is None and not self.method.restarts)
            else 1
        )

    def request(self, features: Features | None) -> Request:
        return Request(features, self.scale, self.feature_weights, self.missing)

    def warn_of_unused_repeats(self) -> None:
        if is_given(self.init) and not self.method.restarts and self.own["n_init"] > 1:
            warn("init gives the start, so there is one fit whatever n_init is", RuntimeWarning)

    def __getstate__(self) -> dict[str, Any]:
        if not isinstance(self.init, pl.DataFrame):
            return vars(self)
        return vars(self) | {"init": Pickled(self.init)}

    def refuse_starts_that_need_all_rows(self) -> None:
        if callable(self.init):
            raise ValueError("a function as init needs the rows in memory; give prototypes instead")
        if isinstance(self.init, np.ndarray) and self.init.ndim == 1:
            raise ValueError("labels as init need the rows in memory; give prototypes instead")

    def core_options(self, layout: Layout, rows: int) -> _core.Options:
        """The core's options for a table of this shape."""
        _core.check_limits(rows, layout.width, self.n_clusters)
        if callable(self.init):
            raise TypeError(
                "only an estimator's fit without by= takes a function as init; give prototypes"
            )
        scaling = Scaling.of(layout, self.scale, self.feature_weights)
        if is_given(self.init):
            return _core.Options(replace(self, init=flat_start(self.init, layout, rows)), scaling)
        return _core.Options(self, scaling)
