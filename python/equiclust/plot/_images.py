"""Prototypes as pictures."""

from __future__ import annotations

import base64
import math
import struct
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust._checks import integer
from equiclust._estimators.base import Estimator
from equiclust.plot._common import as_panels, captions, chart_data, import_altair, state_of

if TYPE_CHECKING:
    import altair as alt

# The longer side of a picture, in pixels.
_IMAGE_SIZE = 110
_LEAST_PANELS_IN_A_ROW = 3

# PNG's colour types.
_GREY = 0
_RGB = 2


def images(model: Estimator, shape: Sequence[int]) -> alt.FacetChart:
    """Draw the prototypes of a model whose rows are images.

    Parameters
    ----------
    model
        A fitted estimator.
    shape
        (height, width), or (height, width, 3) for colour.

    Returns
    -------
    altair.FacetChart
        A picture for each cluster.

    Examples
    --------
    >>> import equiclust as ec
    >>> model = ec.KMedoids(2).fit([[0, 9, 9, 0], [1, 8, 9, 0], [9, 0, 0, 9]])
    >>> ec.plot.images(model, (2, 2)).save("prototypes.html")
    """
    altair = import_altair()
    fitted = state_of(model)
    shape = _check_shape(shape, fitted.layout.width)
    pictures = _as_bytes(fitted.prototypes.centres).reshape(-1, *shape)
    table = pl.DataFrame({"panel": captions(fitted), "url": [_png(p) for p in pictures]})
    height, width = (_IMAGE_SIZE * side / max(shape[:2]) for side in shape[:2])
    chart = altair.Chart(chart_data(table.with_row_index("number")), width=width, height=height)
    chart = chart.mark_image(width=width, height=height, align="left", baseline="top")
    chart = chart.encode(url="url:N", x=altair.value(0), y=altair.value(0))
    columns = max(_LEAST_PANELS_IN_A_ROW, math.ceil(math.sqrt(fitted.clusters)))
    return as_panels(chart, fitted.clusters, columns)  # type: ignore[no-any-return]


def _check_shape(shape: object, features: int) -> list[int]:
    if not isinstance(shape, Sequence):
        raise TypeError(f"shape must be (height, width) or (height, width, 3), not {shape!r}")
    sides = [integer("each side of shape", side, 1, features) for side in shape]
    if len(sides) < 2 or sides[2:] not in ([], [3]) or math.prod(sides) != features:
        raise ValueError(
            f"shape must be (height, width) or (height, width, 3) with {features} "
            f"values in all, not {tuple(sides)}"
        )
    return sides


def _as_bytes(centres: NDArray[np.float64]) -> NDArray[np.uint8]:
    """One range for all prototypes, so that their brightness can be compared."""
    spread = np.ptp(centres) or 1.0
    levels: NDArray[np.float64] = np.round((centres - centres.min()) / spread * 255)
    return levels.astype(np.uint8)


def _png(picture: NDArray[np.uint8]) -> str:
    """A data URL, enlarged so that viewers do not blur the pixels."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    zoom = math.ceil(2 * _IMAGE_SIZE / max(picture.shape[:2]))
    picture = picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
    kind = _RGB if picture.ndim == 3 else _GREY
    header = struct.pack(">IIBBBBB", picture.shape[1], picture.shape[0], 8, kind, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + line.tobytes() for line in picture))
    chunks = chunk(b"IHDR" + header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()
