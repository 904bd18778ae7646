"""Writing over a file so that a failure leaves the old one whole, and others keep their access."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path


def overwrite(path: str | os.PathLike[str], data: bytes) -> None:
    """Makes `data` the content of `path`, or of the file that it links to."""
    try:
        _overwrite(Path(path), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _overwrite(path: Path, data: bytes) -> None:
    try:
        old = path.stat()
    except FileNotFoundError:
        return _replace(path.resolve(), data, None)
    # A new file cannot stand in for a pipe or a device, or for a file that has other names or none.
    if not stat.S_ISREG(old.st_mode) or old.st_nlink != 1:
        path.write_bytes(data)
    else:
        _replace(path.resolve(), data, old)


def _replace(target: Path, data: bytes, old: os.stat_result | None) -> None:
    """The new file takes the old one's place only once it is whole."""
    draft = target.with_name(f".{os.urandom(8).hex()}.equiclust")
    # Until it has the old file's access, nobody else may open the draft.
    mode = 0o666 if old is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old is not None:
                _copy_access(old, file.fileno())
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, descriptor: int) -> None:
    """Only root may give a file away, but any member of its group may keep the group."""
    if not hasattr(os, "fchown"):
        return  # Windows, where a file inherits its folder's access.
    with contextlib.suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
    with contextlib.suppress(OSError):
        os.fchown(descriptor, old.st_uid, -1)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
