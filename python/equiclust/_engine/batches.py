"""`partial_fit`: a model after one more batch of rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.checks.survey import Survey
from equiclust._data.notices import warn_once
from equiclust._data.rows import Rows
from equiclust._engine.fit import fit_rows
from equiclust._model.fitted import Fitted
from equiclust._model.record import cited_rows
from equiclust._options.job import Job
from equiclust._options.scaling import ON_SPHERE, scale_of
from equiclust._options.settings import Settings

# Fewer rows say little of a column's spread or its levels.
_FEW_ROWS = 30

# With more, a search on the first batch would take as long as dozens of batches, and
# later ones undo it.
_FEW_CLUSTERS = 12

# As the tolerance of a constant.
_ANY_VALUE = 1e300

_EARLIER = (
    "sizes",
    "left_out",
    "iterations",
    "positions",
    "means",
    "presence",
    "null_counts",
    "overall_mean",
    "overall_deviation",
    "working_means",
    "working_deviation",
    "mean_shares",
    "radii",
    "distance_quantiles",
)


def refuse_options(settings: Settings, old: Fitted | None) -> None:
    """Those that cannot hold over batches, and any that has changed since the first."""
    own = settings.own
    if own.get("min_share") or own.get("max_share") or (old and old.prototypes.prices is not None):
        raise ValueError(
            "partial_fit cannot keep the size limits min_share and max_share, which need all rows "
            "at once; use fit, with memory_limit= if they are many"
        )
    if own.get("trim"):
        raise ValueError(
            "partial_fit takes no trim, since one batch cannot tell how isolated a row is; "
            "filter the rows first, or use fit"
        )
    if own.get("algorithm") in ("s-ibrc", "fs-ibrc"):
        raise ValueError(
            f'algorithm="{own["algorithm"]}" sweeps all rows, so partial_fit needs "auto"'
        )
    if old is None:
        return
    fixed = {
        "n_clusters": old.wanted,
        "scale": old.scale,
        "feature_weights": old.feature_weights,
        "missing": old.missing,
    }
    for name, value in fixed.items():
        if getattr(settings, name) != value:
            raise ValueError(
                f"the model has {name}={value!r}, which later batches cannot change; "
                "use fit to start anew"
            )


def first_batch(rows: Rows, settings: Settings) -> tuple[Fitted, NDArray[np.uint32]]:
    """A fit that may have too few distinct rows, since more will come."""
    if "effort" in settings.own and settings.n_clusters > _FEW_CLUSTERS:
        settings = replace(settings, own={**settings.own, "effort": 0.0})
    fitted, labels = fit_rows(rows, settings, is_lenient=True)
    learns = isinstance(settings.scale, Mapping) or settings.scale not in (None, *ON_SPHERE)
    if learns and fitted.training.rows < _FEW_ROWS:
        warn_once(
            "first batch",
            f"the first batch fixes the scaling and the levels, and it has only "
            f"{fitted.training.rows} rows; start with a larger one",
        )
    return _wanting(fitted, settings.n_clusters), labels


def without_constant_columns(old: Fitted) -> Fitted:
    """A column that never varied has no scale, and would otherwise count in its raw units."""
    layout, constants = old.layout, {place: rest for place, *rest in old.space.constants}
    for feature in np.flatnonzero(old.training.overall_deviation == 0).tolist():
        if scale_of(layout.columns[layout.column_of[feature]], old.scale) not in (None, *ON_SPHERE):
            constants[feature] = [float(old.training.overall_mean[feature]), _ANY_VALUE]
    if old.clusters == 1 and len(constants) == layout.width:
        return old
    listed = [(place, value, tolerance) for place, (value, tolerance) in sorted(constants.items())]
    return (
        old
        if listed == old.space.constants
        else replace(old, space=replace(old.space, constants=listed))
    )


def _warn_of_lost_columns(old: Fitted, rows: Rows) -> None:
    values = {
        place: value for place, value, tolerance in old.space.constants if tolerance == _ANY_VALUE
    }
    for place, ends in Survey.of(rows.parts).ends(list(values) if len(rows) else []).items():
        if ends[0] < values[place] or ends[1] > values[place]:
            warn_once(
                ("constant", place),
                f"column {old.layout.names[place]!r} was constant when the scaling was learnt, so "
                "it has no scale and takes no part; start with a batch in which it varies, or "
                "leave it out",
            )


def resumed(old: Fitted, settings: Settings, *, had_weights: bool) -> _core.Stream:
    """A stream that knows only the clusters' means and weights."""
    training = old.training
    fields = {name: getattr(training, name) for name in _EARLIER}
    weight = sum(training.sizes) if training.weight is None else training.weight
    if had_weights and training.weight is None and training.typical_distance > 0:
        # A file of release 0.2 does not have it.
        weight = training.inertia / training.typical_distance**2
    if not np.isfinite(weight):
        raise ValueError("the weights of the fit are too large to add to; scale them down")
    fields |= {"weights": training.shares * weight, "centres": old.prototypes.centres}
    flat = {name: np.asarray(v, np.float64).ravel() for name, v in fields.items() if v is not None}
    return _core.Stream(old.core, flat, old.wanted, settings.random_state)


def next_batch(
    old: Fitted, stream: _core.Stream, rows: Rows, decay: float, job: Job
) -> tuple[Fitted, NDArray[np.uint32], _core.Stream]:
    _warn_of_lost_columns(old, rows)
    new, record, labels = stream.after(rows.parts, decay, job)
    cited = (
        _cited(old, rows, np.array(cited_rows(record)) - stream.rows_seen)
        if old.method.row_prototypes
        else (None, None)
    )
    fitted = Fitted.of(record, old, old.layout, *cited, from_frame=old.from_frame)
    if (names := old.prototypes.names) is not None:
        # A cluster that has no name is called by its number.
        added = (
            str(number)
            for number in range(old.clusters, 2 * fitted.clusters)
            if str(number) not in names
        )
        fitted = fitted.named((*names, *added)[: fitted.clusters])
    return _wanting(fitted, old.wanted), labels, new


def _wanting(fitted: Fitted, clusters: int) -> Fitted:
    if fitted.clusters >= clusters:
        return fitted
    return replace(fitted, training=replace(fitted.training, wanted=clusters))


def _cited(
    old: Fitted, rows: Rows, positions: NDArray[np.int64]
) -> tuple[pl.DataFrame | None, pl.Series | None]:
    """The prototypes' rows and ids. One with a negative position is from an earlier batch."""
    kept, ids, is_new = old.prototypes.rows, old.prototypes.ids, positions >= 0
    if not is_new.any():
        return kept, ids
    new = positions[is_new].tolist()
    places = np.where(is_new, old.clusters + np.cumsum(is_new) - 1, np.arange(len(positions)))
    taken, new_ids = rows.originals(new), rows.ids_at(new)
    if kept is not None and taken is not None:
        kept = pl.concat([kept, taken], how="vertical_relaxed")[places]
    else:
        kept = None
    if (known := new_ids if ids is None else ids) is None:
        return kept, None
    both = [
        known.clear(old.clusters) if ids is None else ids,
        known.clear(len(new)) if new_ids is None else new_ids,
    ]
    frames = [series.to_frame(known.name) for series in both]
    return kept, pl.concat(frames, how="vertical_relaxed")[places].to_series()
