"""A tree of values as a zip: a JSON header, and a member for each array and each frame.

In the header, `{"$member": name, "sha256": hash}` stands for a member, so the header's checksum
covers the members too. Nothing here knows what a model is.
"""

from __future__ import annotations

import hashlib
import io
import zipfile
from typing import Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from equiclust._data.frame_bytes import frame_from_bytes, frame_to_exact_bytes
from equiclust._model.envelope import VERSION, BadFileError, edited, opened, sealed

SIGNATURE = b"PK"
_HEADER = "model.json"
_MEMBER = "$member"
_NPY_VERSION = (1, 0)
_UNIX = 3

# What `zipfile` raises, depending on which of its fields is damaged.
_ZIP_ERRORS = (zipfile.BadZipFile, EOFError, RuntimeError, OverflowError, ValueError)


def pack(tree: dict[str, Any]) -> bytes:
    """Arrays and frames may be values of the tree's dicts, at any depth."""
    members: dict[str, bytes] = {}
    header = sealed({key: _set_aside(value, key, members) for key, value in tree.items()})
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {_HEADER: header, **members}.items():
            # With no date and one system, the same model has the same bytes everywhere.
            entry = zipfile.ZipInfo(name)
            entry.create_system = _UNIX
            archive.writestr(entry, data)
    return buffer.getvalue()


def unpack(data: bytes) -> Any:
    members = _members(data)
    if _HEADER not in members:
        raise BadFileError(f"is not an equiclust model: it is a zip without {_HEADER}")
    return _taken_back(opened(members[_HEADER], VERSION), members)


def _set_aside(value: Any, path: str, members: dict[str, bytes]) -> Any:
    if isinstance(value, dict):
        return {key: _set_aside(inner, f"{path}/{key}", members) for key, inner in value.items()}
    if isinstance(value, np.ndarray):
        name, data = f"{path}.npy", _array_to_bytes(value)
    elif isinstance(value, pl.DataFrame):
        name, data = f"{path}.arrows", frame_to_exact_bytes(value)
    else:
        return value
    members[name] = data
    return {_MEMBER: name, "sha256": hashlib.sha256(data).hexdigest()}


def _taken_back(value: Any, members: dict[str, bytes]) -> Any:
    if not isinstance(value, dict):
        return value
    if _MEMBER not in value:
        return {key: _taken_back(inner, members) for key, inner in value.items()}
    name = value[_MEMBER]
    if name not in members:
        raise edited(f"{name} is missing")
    data = members.pop(name)
    if hashlib.sha256(data).hexdigest() != value["sha256"]:
        raise edited(f"the checksum of {name} does not match")
    return frame_from_bytes(data) if name.endswith(".arrows") else _array_from_bytes(data)


def _members(data: bytes) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            # Without compression, a file cannot ask for much more memory than its own size.
            stored = all(entry.compress_type == zipfile.ZIP_STORED for entry in entries)
            if stored and sum(entry.compress_size for entry in entries) <= len(data):
                return {entry.filename: archive.read(entry) for entry in entries}
    except _ZIP_ERRORS as error:
        raise BadFileError(f"is truncated or damaged ({error}); save it again") from None
    raise edited("its members are compressed, or larger than the file")


def _array_to_bytes(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    portable = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    npy.write_array(buffer, portable, _NPY_VERSION, allow_pickle=False)
    return buffer.getvalue()


def _array_from_bytes(data: bytes) -> NDArray[Any]:
    """A view of the bytes. `np.load` would copy them, into as much memory as the shape claims."""
    buffer = io.BytesIO(data)
    npy.read_magic(buffer)
    shape, by_column, dtype = npy.read_array_header_1_0(buffer)
    values = np.frombuffer(data, dtype, offset=buffer.tell())
    return values.reshape(shape, order="F" if by_column else "C")
