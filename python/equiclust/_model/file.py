"""Writing and reading a model file. docs/file-format.md describes the format."""

from __future__ import annotations

import os
import re

import polars as pl

from equiclust import _core
from equiclust._data.roles import Roles
from equiclust._model.archive import SIGNATURE, pack, unpack
from equiclust._model.contents import Model, SavedModel, decode, encode
from equiclust._model.envelope import FORMAT, BadFileError
from equiclust._model.overwrite import overwrite
from equiclust._model.version_1 import read_version_1
from equiclust._options.settings import Settings

# A file of up to this many bytes is read whole, so that its error can name the exact fault.
_HEAD = 2**20
# The format's name comes before any nested value: in a zip's first member, or after any BOM.
_BEGINNING = re.compile(
    rb'(PK.{,28}model\.json)?[^\w{\[]*\{[^{\[]*"%b"' % FORMAT.encode(), re.DOTALL
)


def write_model(
    path: str | os.PathLike[str], settings: Settings, fitted: Model, roles: Roles
) -> None:
    overwrite(path, pack(encode(settings, fitted, roles.storable())))


def read_model(path: str | os.PathLike[str]) -> SavedModel:
    """The content tells the version, since a file may have any name."""
    with open(path, "rb") as file:
        data = file.read(_HEAD)
        # Without its zero bytes, JSON in UTF-16 reads as it does in UTF-8.
        if len(data) == _HEAD and not _BEGINNING.match(data.replace(b"\0", b"")):
            raise ValueError(f"{path} is not an equiclust model: it does not begin as one does")
        data += file.read()
    try:
        return decode(unpack(data) if data.startswith(SIGNATURE) else read_version_1(data))
    except BadFileError as error:
        raise ValueError(f"{path} {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        # The checksums matched, so the file is as its writer meant it.
        raise ValueError(
            f"{path} is not a model that equiclust {_core.VERSION} can read: {error}; "
            "if it is from a newer release, upgrade equiclust"
        ) from None
