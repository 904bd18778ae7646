"""The types that a user's checker sees. mypy checks this file, and nothing runs it."""

from typing import Any, assert_type

import equiclust as ec
import numpy as np
import polars as pl
from equiclust.typing import ArrowStream, PandasTable
from numpy.typing import NDArray


def pandas_gives_an_array_or_a_categorical(X: PandasTable) -> None:
    assert_type(ec.NashKMeans(3).fit_predict(X), Any)


def frames_give_polars(X: pl.DataFrame | pl.LazyFrame | ArrowStream) -> None:
    model = assert_type(ec.FuzzyCMeans(3).fit(X), ec.FuzzyCMeans)
    assert_type(model.predict(X), pl.Series)
    assert_type(model.fit_predict(X, features=["x"]), pl.Series)
    assert_type(model.transform(X), pl.DataFrame)
    assert_type(model.fit_transform(X), pl.DataFrame)
    assert_type(model.mixture(X), pl.DataFrame)
    assert_type(model.predict_proba(X), pl.DataFrame)


def arrays_give_arrays(X: NDArray[np.float32] | list[list[float]]) -> None:
    model = ec.FuzzyCMeans(3).fit(X)
    assert_type(model.predict(X), NDArray[np.int32])
    assert_type(model.fit_predict(X), NDArray[np.int32])
    assert_type(model.transform(X), NDArray[np.float64])
    assert_type(model.fit_transform(X), NDArray[np.float64])
    assert_type(model.mixture(X), NDArray[np.float64])
    assert_type(model.predict_proba(X), NDArray[np.float64])


def wrong_options_are_flagged() -> None:
    """Strict mypy reports an `ignore` that is not needed."""
    ec.nash_kmeans("x", 3, trim=0.1)  # type: ignore[call-arg]
    ec.k_maxoids("x", 3, scale="zscore")  # type: ignore[arg-type]
