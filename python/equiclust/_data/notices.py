"""One warning for each doubt about the input, however many batches or groups give cause for it."""

from __future__ import annotations

from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self

from equiclust._errors import DataWarning, warn

FOR_PANDAS = "For pandas, apply it in pl.from_pandas(df).with_columns(...)"
"""Follows advice that is an expression."""


@dataclass(frozen=True)
class Notice:
    """A doubt. Its `subject`, such as ("unseen", column), is the same in every batch."""

    subject: Hashable
    message: str


class Notices:
    """What one call or one expression has warned of. Any thread may enter it with `with`."""

    def __init__(self, *, silent: bool = False) -> None:
        self.given: dict[Hashable, Notice] = {}
        self._silent = silent

    def __enter__(self) -> Self:
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _ENTERED.set(_ENTERED.get()[:-1])

    def __getstate__(self) -> dict[str, object]:
        # Messages quote rows, which a pickled expression must not hold.
        return vars(self) | {"given": {}}

    def give(self, notice: Notice) -> None:
        # Groups run side by side, and `setdefault` lets only one of them be the first.
        if self.given.setdefault(notice.subject, notice) is not notice or self._silent:
            return
        try:
            warn(notice.message, DataWarning)
        except DataWarning:
            # A filter has made it an error, which must also stop the query's next run.
            del self.given[notice.subject]
            raise


_ENTERED: ContextVar[tuple[Notices, ...]] = ContextVar("notices", default=())


def warn_once(subject: Hashable, message: str) -> None:
    """A `DataWarning`, unless the innermost `Notices` has had one on this subject."""
    entered = _ENTERED.get()
    (entered[-1] if entered else Notices()).give(Notice(subject, message))
