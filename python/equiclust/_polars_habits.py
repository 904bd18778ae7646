"""What we rely on Polars to do although it does not promise to.

A test pins each habit, so that a release that drops one is noticed. One has no function here:
an elementwise `map_batches` of imploded groups gets many in one call. Only speed rests on that.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TypeAlias

import polars as pl

Batch: TypeAlias = Callable[[Sequence[pl.Series]], pl.Series]


def heed_interrupt(_passes: int) -> None:
    """Raises `KeyboardInterrupt` if a running Polars query has had a Ctrl-C.

    Python tells only its main thread, but Polars raises it from any call that it is then given.
    """
    if threading.get_ident() != threading.main_thread().ident:
        pl.Series([0]).sum()


def with_dummy_rows(real: Batch, dummy: Batch) -> Batch:
    """A function for a `map_batches` whose type depends on its inputs' types.

    Polars learns that type by calling the function on dummy rows, which go to `dummy`. Only with
    real rows does it pass the keyword `return_dtype`.
    """

    def either(inputs: Sequence[pl.Series], return_dtype: object = None) -> pl.Series:
        return dummy(inputs) if return_dtype is None else real(inputs)

    return either


def mentions(expression: pl.Expr, name: str) -> bool:
    """Whether an expression holds this name, as `pl.col("a", "b")` does and `pl.all()` does not.

    `meta.root_names` leaves out the names in a selector, but its text quotes them all.
    """
    text = str(expression)
    return f"'{name}'" in text or f'"{name}"' in text
