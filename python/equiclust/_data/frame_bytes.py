"""Small frames as bytes that hold their own rows and no others, for model files and pickles.

A few rows of a table share its string buffers and its categories, and Polars writes those whole.
It also writes whatever value lay in a place before that became null.
"""

from __future__ import annotations

import hashlib
import io
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl


def frame_to_bytes(frame: pl.DataFrame) -> bytes:
    """An Arrow IPC stream. An Enum becomes String, since its type lists every value."""
    return _stream(pl.DataFrame([_recoded(series, _own_categories) for series in frame]))


def frame_to_exact_bytes(frame: pl.DataFrame) -> bytes:
    """As `frame_to_bytes`, but slower: the bytes depend only on the values that the frame shows."""
    # Parquet stores no value for a null, and no chunks.
    plain = pl.DataFrame([_recoded(series, _global_categories) for series in frame])
    plain.write_parquet(buffer := io.BytesIO(), compression="uncompressed", statistics=False)
    return frame_to_bytes(pl.read_parquet(buffer.getvalue()).rechunk())


def frame_from_bytes(stream: bytes) -> pl.DataFrame:
    """Categorical columns get the global categories, so that they join with other frames."""
    columns = pl.read_ipc_stream(stream).get_columns()
    return pl.DataFrame(
        [_recoded(series, _global_categories, keep_enums=True) for series in columns]
    )


class Pickled:
    """Takes a frame's or a series' place in a pickle, and is unpickled as that frame or series."""

    def __init__(self, data: pl.DataFrame | pl.Series) -> None:
        self._data = data

    def __reduce__(self) -> tuple[Callable[[bytes], Any], tuple[bytes]]:
        if isinstance(self._data, pl.Series):
            return _decode_series, (frame_to_exact_bytes(self._data.to_frame()),)
        return frame_from_bytes, (frame_to_exact_bytes(self._data),)


def _decode_series(stream: bytes) -> pl.Series:
    return frame_from_bytes(stream).to_series()


def _stream(frame: pl.DataFrame) -> bytes:
    # The oldest layout has no string views, so each value is copied out of its shared buffer.
    return frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()


def _own_categories(text: pl.Series) -> Iterator[pl.DataType]:
    """Named after the text, so that no other text shares them, and its bytes always repeat."""
    digest = hashlib.sha256(_stream(text.rechunk().to_frame())).hexdigest()
    for number in itertools.count():
        yield pl.Categorical(pl.Categories(f"{digest}-{number}", "equiclust"))


def _global_categories(_text: pl.Series) -> Iterator[pl.DataType]:
    return itertools.repeat(pl.Categorical())


def _recoded(
    series: pl.Series,
    categoricals: Callable[[pl.Series], Iterator[pl.DataType]],
    keep_enums: bool = False,
) -> pl.Series:
    """The series with each Categorical in it, at any depth, built afresh from its text."""
    if series.dtype == pl.Object:
        raise TypeError(f"the column {series.name!r} holds Python objects; cast it to String")

    def retyped(dtype: Any, new: Callable[[], pl.DataType]) -> Any:
        match dtype:
            case pl.Categorical():
                return new()
            case pl.Enum() if not keep_enums:
                return pl.String()
            case pl.List():
                return pl.List(retyped(dtype.inner, new))
            case pl.Array():
                return pl.Array(retyped(dtype.inner, new), dtype.size)
            case pl.Struct():
                return pl.Struct({one.name: retyped(one.dtype, new) for one in dtype.fields})
        return dtype

    as_text = retyped(series.dtype, pl.String)
    if as_text == series.dtype:
        return series
    text = series.cast(as_text)
    return text.cast(retyped(series.dtype, categoricals(text).__next__))
