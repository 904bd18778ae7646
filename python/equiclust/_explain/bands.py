"""Neighbouring values of an Array that the clusters treat alike, such as evening hours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._explain.variables import Variable

MOST_BANDS = 8


def in_bands(
    places: Iterator[Variable], z_scores: NDArray[np.float64], name: str
) -> Iterator[Variable]:
    """An Array's values, as the mean or the summed shares of each band."""
    for start, end in _bands(z_scores):
        first = next(places)
        if end - start == 1:
            yield replace(first, name=f"{name}[{start}]")
            continue
        total = first.numbers()
        known, total = 1.0 * ~np.isnan(total), np.nan_to_num(total)
        for _ in range(start + 1, end):
            values = next(places).numbers()
            known += ~np.isnan(values)
            total += np.nan_to_num(values)
        values = total / np.where(known > 0, 1 if first.is_share else known, np.nan)
        yield replace(
            first,
            name=f"{name}[{start} to {end - 1}]",
            series=pl.Series(values, nan_to_null=True),
        )


def _bands(z_scores: NDArray[np.float64]) -> list[tuple[int, int]]:
    """By Ward's method among neighbours, on each value's z-scores in the clusters."""
    sums = np.vstack([np.zeros(len(z_scores)), z_scores.T.cumsum(axis=0)])
    bounds = np.arange(len(sums))
    while len(bounds) > MOST_BANDS + 1:
        widths = np.diff(bounds)
        means = np.diff(sums[bounds], axis=0) / widths[:, None]
        losses = (np.diff(means, axis=0) ** 2).sum(axis=1) / (1 / widths[1:] + 1 / widths[:-1])
        # A long Array loses several bounds in each step.
        bounds = np.delete(bounds, 1 + np.argsort(losses, kind="stable")[: 1 + len(bounds) // 100])
    return list(zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True))
