"""The JSON object around a saved model: its format, its version and a checksum."""

from __future__ import annotations

import hashlib
import json
from typing import Any

FORMAT = "equiclust-model"
VERSION = 2


class BadFileError(ValueError):
    """Its message follows the file's name."""


def sealed(model: dict[str, Any]) -> bytes:
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(model), "model": model}
    return (json.dumps(document, indent=1, allow_nan=False) + "\n").encode()


def opened(text: bytes, version: int) -> Any:
    """The `model`, if the format, the version and the checksum are right."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadFileError(f"is truncated or is not a model ({error}); save it again") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise BadFileError(f'is not an equiclust model: its "format" is not "{FORMAT}"')
    found = document.get("version")
    if isinstance(found, int) and found > VERSION:
        raise BadFileError(
            f"has format version {found}, and this equiclust reads up to version {VERSION}; "
            "it is from a newer release, so upgrade equiclust"
        )
    if found != version:
        raise BadFileError(
            f"says it has format version {found!r}, but is laid out as version {version}; "
            "restore the saved file"
        )
    if document.get("sha256") != checksum(document.get("model")):
        raise edited("its checksum does not match")
    return document.get("model")


def edited(sign: str) -> BadFileError:
    return BadFileError(
        f"was edited or damaged: {sign}; restore the saved file, and change names with rename"
    )


def checksum(model: object) -> str:
    canonical = json.dumps(model, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()
