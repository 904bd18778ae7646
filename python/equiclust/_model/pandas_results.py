"""Per-row results as pandas objects, on the input's index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pandas_labels(labels: NDArray[np.int32], names: Sequence[str] | None, index: Any) -> Any:
    """A row without a label is missing, which `groupby` drops and no comparison matches."""
    import pandas as pd

    values: Any = labels.copy()
    if names is not None:
        values = pd.Categorical.from_codes(values, pd.Index(names))
    elif (labels < 0).any():
        values = pd.arrays.IntegerArray(values, labels < 0)
    # With a name, `pd.DataFrame(labels, columns=["segment"])` would silently be empty.
    return pd.Series(values, index)


def pandas_table(values: NDArray[np.float64], columns: Sequence[str], index: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(values, index, list(columns), copy=False)
