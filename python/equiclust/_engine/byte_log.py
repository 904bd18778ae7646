"""Byte strings that are kept on disk and not in memory."""

from __future__ import annotations

import bisect
from typing import IO


class ByteLog:
    """A list of byte strings in one file, which the caller opens and closes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = [0]

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def append(self, record: bytes) -> None:
        self._file.seek(self._offsets[-1])
        self._file.write(record)
        self._offsets.append(self._offsets[-1] + len(record))

    def read(self, index: int) -> bytes:
        self._file.seek(self._offsets[index])
        return self._file.read(self._offsets[index + 1] - self._offsets[index])

    def read_run(self, first: int, most_bytes: int) -> list[bytes]:
        """The records from `first` on that fit in `most_bytes`, and at least one."""
        last_offset = self._offsets[first] + most_bytes
        end = bisect.bisect_right(self._offsets, last_offset) - 1
        return [self.read(index) for index in range(first, max(end, first + 1))]
