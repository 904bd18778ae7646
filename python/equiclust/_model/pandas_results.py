"""The results that are pandas objects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def named_labels(labels: NDArray[np.int32], names: Sequence[str]) -> Any:
    """A Categorical has no index, so pandas assigns it by position, as it does an array."""
    import pandas as pd

    return pd.Categorical.from_codes(labels, pd.Index(names))


def pandas_table(values: NDArray[np.float64], columns: Sequence[str], index: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(values, index, list(columns), copy=False)
