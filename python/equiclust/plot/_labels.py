"""Placing the prototypes' names where they cover no marker. All sizes are in pixels."""

from __future__ import annotations

from unicodedata import east_asian_width

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

_LETTER_WIDTH = 6.6
_LABEL_HEIGHT = 14
_MARK_RADIUS = 9

# A label is tried in so many directions from its marker, at each of these gaps.
_DIRECTIONS = 16
_GAPS = (0, 12, 26, 44, 66, 92, 125, 165, 215)

# What a place costs, beside one for each pixel of its gap.
_COVERING_A_MARK = 1e7
_COVERING_A_LABEL = 1e5
_LEAVING_THE_CHART = 1e3
_BESIDE_ANOTHER_MARK = 100.0
_COVERING_A_ROW = 2.0


def place_labels(
    labels: list[str], marks: _Floats, dots: _Floats, size: tuple[int, int]
) -> tuple[_Floats, _Floats]:
    """Each label's centre, and the point of it that is nearest to its marker."""
    halves = np.array([(_width(label) / 2 + 2, _LABEL_HEIGHT / 2) for label in labels])
    angles = np.pi / 2 + 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
    directions = np.tile(np.column_stack([np.cos(angles), np.sin(angles)]), (len(_GAPS), 1))
    gaps = np.repeat(_GAPS, _DIRECTIONS)
    # Along these, the edge of a box around the origin is at 1.
    to_edge = directions / np.abs(directions).max(axis=1, keepdims=True)

    centres = np.empty_like(marks)
    for label, (mark, half) in enumerate(zip(marks, halves, strict=True)):
        places = mark + to_edge * (half + _MARK_RADIUS) + directions * gaps[:, None]
        is_outside = ((places < half) | (places > size - half)).any(axis=1)
        costs = (
            gaps
            + _COVERING_A_MARK * _covered(places, marks, half + _MARK_RADIUS - 1)
            + _COVERING_A_LABEL * _covered(places, centres[:label], half + halves[:label])
            + _LEAVING_THE_CHART * is_outside
            + _BESIDE_ANOTHER_MARK
            * _covered(places, np.delete(marks, label, 0), half + 3 * _MARK_RADIUS)
            + _COVERING_A_ROW * _covered(places, dots, half + 2)
        )
        centres[label] = places[costs.argmin()]
    return centres, np.clip(marks, centres - halves, centres + halves)


def _width(label: str) -> float:
    return _LETTER_WIDTH * sum(1 + (east_asian_width(letter) in "WF") for letter in label)


def _covered(places: _Floats, points: _Floats, reach: _Floats) -> NDArray[np.intp]:
    """For each place, how many points are within reach along both axes."""
    across, up = (np.abs(places[:, [j]] - points[:, j]) < reach[..., j] for j in range(2))
    counts: NDArray[np.intp] = np.count_nonzero(across & up, axis=1)
    return counts
