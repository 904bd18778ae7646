"""How much each column has to do with a clustering."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.layout import Layout
from equiclust._data.parts import Part
from equiclust._explain.members import Members, at_most
from equiclust._options.scaling import ON_SPHERE

_Floats = NDArray[np.float64]

# The most rows, and values, that are read. Labelling again for each column reads up to the third
# figure in all.
_ROWS, _VALUES, _RELABELLED_VALUES = 100_000, 4_000_000, 400_000_000
_LEAST_ROWS = 500
_FEATURES_AT_ONCE = 512


def importance_table(members: Members) -> pl.DataFrame:
    fitted, layout = members.fitted, members.rows.own_layout or members.rows.layout
    most = max(_LEAST_ROWS, min(_ROWS, _VALUES // layout.width))
    rows, weights = at_most(members.shuffled, members.weights, most)
    values = members.rows.take(rows)
    scaled = fitted.core.scaled(values.ravel()).reshape(values.shape)
    if fitted.scale in ON_SPHERE:
        scaled[~np.nan_to_num(values).any(axis=1)] = np.nan
    scaled /= np.nan_to_num(np.abs(scaled)).max() or 1
    present = ~np.isnan(scaled) * weights[:, None]
    centred = np.nan_to_num(
        scaled - _ratio(np.nansum(scaled * present, axis=0), present.sum(axis=0))
    )
    centred[:, np.fmin.reduce(scaled) == np.fmax.reduce(scaled)] = 0
    between, variances = (
        _between(centred, present, members.labels[rows]),
        (centred**2 * present).sum(axis=0),
    )
    most = min(most, max(_LEAST_ROWS, _RELABELLED_VALUES // (layout.width * len(layout.columns))))
    titles = [column.title for column in layout.columns]
    table = pl.DataFrame(
        {
            "column": titles,
            "explained": _ratio(
                *(np.bincount(layout.column_of, one) for one in (between, variances))
            ).clip(0, 1),
            "relabelled": _relabelled(
                members, layout, *at_most(members.shuffled, members.weights, most)
            ),
            "echoes": [
                [titles[other] for other in own] for own in _echoes(centred, present, layout)
            ],
        },
        schema_overrides={"echoes": pl.List(pl.String)},
    )
    return table.sort("explained", descending=True, maintain_order=True)


def _ratio(parts: NDArray[Any], wholes: NDArray[Any]) -> _Floats:
    ratios: _Floats = parts / np.where(wholes > 0, wholes, np.inf)
    return ratios


def _between(centred: _Floats, present: _Floats, labels: NDArray[np.int32]) -> _Floats:
    """Each feature's sum of squares between the clusters."""
    order = np.argsort(labels, kind="stable")
    starts = np.unique(labels[order], return_index=True)[1]
    sums, totals = (np.add.reduceat(one[order], starts) for one in (centred * present, present))
    between: _Floats = _ratio(sums**2, totals).sum(axis=0)
    return between


def _relabelled(
    members: Members, layout: Layout, rows: NDArray[np.intp], weights: _Floats
) -> list[float]:
    """Rows are labelled again with each column missing in turn."""
    core, values = replace(members.fitted, missing="partial").lenient_core, members.rows.take(rows)
    shares = []
    for span in layout.spans:
        own, values[:, span] = values[:, span].copy(), np.nan
        labels = core.predict([Part(len(rows), [values])], members.job).view(np.int32)
        shares.append(float(weights[labels != members.labels[rows]].sum() / weights.sum()))
        values[:, span] = own
    return shares


def _echoes(centred: _Floats, present: _Floats, layout: Layout) -> list[NDArray[np.intp]]:
    """For each column, those that nearly repeat it: on average, each feature of either has its like
    in the other.
    """
    starts = [span.start for span in layout.spans]
    if len(starts) == 1:
        return [np.empty(0, np.intp)]
    rooted, is_present = centred * np.sqrt(present), np.sign(present)
    squares, has_gaps = rooted**2, not is_present.all()
    totals = squares.sum(axis=0)
    repeated = np.zeros((len(starts), len(starts)), np.float32)
    for first, end in itertools.pairwise(
        [*range(0, layout.width, _FEATURES_AT_ONCE), layout.width]
    ):
        own = slice(first, end)
        bounds = (
            (squares[:, own].T @ is_present) * (is_present[:, own].T @ squares)
            if has_gaps
            else np.outer(totals[own], totals)
        )
        best = np.maximum.reduceat(_ratio((rooted[:, own].T @ rooted) ** 2, bounds), starts, axis=1)
        np.add.at(
            repeated,
            layout.column_of[own],
            best
            * _ratio(totals, np.bincount(layout.column_of, totals)[layout.column_of])[own, None],
        )
    np.fill_diagonal(repeated, 0)
    return list(map(np.flatnonzero, np.minimum(repeated, repeated.T) >= _core.ECHO**2))
