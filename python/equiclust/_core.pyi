from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

MAX_CLUSTERS: int
MAX_EFFORT: float
MAX_FUZZINESS: float
NO_LABEL: int
OUTER_SLOPE: float
OUTLIER_FACTOR: float
VERSION: str

_Floats: TypeAlias = NDArray[np.float64]
_Labels: TypeAlias = NDArray[np.uint32]
_Panel: TypeAlias = NDArray[Any] | tuple[NDArray[np.float32], int]
_Parts: TypeAlias = Sequence[tuple[int, Sequence[_Panel], _Floats | None, NDArray[np.bool_] | None]]
_Constant: TypeAlias = tuple[int, float, float]
_Curve: TypeAlias = tuple[str, list[float]]
_Space: TypeAlias = tuple[_Floats, _Floats, float, list[_Constant], Sequence[_Curve]]
_Scaling: TypeAlias = tuple[str | None, list[tuple[str | None, float]]]
_Job: TypeAlias = tuple[Sequence[str], int | None, Callable[[int], None] | None]

class Options:
    def __init__(self, settings: object, scaling: _Scaling) -> None: ...

class Model:
    def __init__(
        self,
        scale: str | None,
        missing: str,
        space: _Space,
        points: _Floats,
        by_weight: bool,
        prices: _Floats | None,
    ) -> None: ...
    def lenient(self) -> Model: ...
    def predict(self, parts: _Parts, job: _Job) -> _Labels: ...
    def measure(
        self,
        parts: _Parts,
        what: str,
        job: _Job,
        number: float | None = None,
        by_column: bool = False,
    ) -> _Floats: ...
    def exemplars(
        self, parts: _Parts, count: int, near: _Floats | None, trim: float, job: _Job
    ) -> tuple[list[int], NDArray[np.uint64]]: ...
    def explained_variance(self, parts: _Parts, job: _Job) -> float: ...
    def in_input_units(self, points: _Floats) -> _Floats: ...
    def row_hashes(self, parts: _Parts, job: _Job) -> NDArray[np.uint64]: ...
    def scaled(self, values: _Floats) -> _Floats: ...
    def silhouettes(self, values: _Floats, labels: _Labels, job: _Job) -> list[float]: ...

class Fit:
    clusters: int
    distinct_rows: int
    error: float
    converged: bool
    safer_fuzziness: float | None
    positions: list[int] | None
    components: list[tuple[int, int, float]] | None
    def geometry(self) -> tuple[_Space, _Floats, _Floats, _Floats | None]: ...
    def training(self) -> dict[str, Any]: ...

class Worker:
    nbytes: int
    def __init__(self, clusters: int, position: int) -> None: ...
    def snapshot(self) -> tuple[int, bytes]: ...
    def restore(self, block_rows: int, state: bytes) -> None: ...
    def serve(self, parts: _Parts, request: bytes, job: _Job) -> bytes: ...

def fit(
    parts: _Parts, options: Options, job: _Job, lenient: bool = False, folder: Path | None = None
) -> tuple[Fit, _Labels] | None: ...
def fit_remote(
    broadcast: Callable[[bytes], Iterable[bytes]],
    shape: tuple[int, int],
    weighted: bool,
    options: Options,
    job: _Job,
) -> Fit: ...
def best_response(
    parts: _Parts, labels: _Labels, clusters: int, scaling: _Scaling, job: _Job
) -> tuple[_Labels, _Floats]: ...
def check_limits(rows: int, features: int, clusters: int) -> None: ...
def seconds_split_widely() -> float: ...
def simd() -> str: ...
def use_simd(name: str) -> None: ...
def row_major(parts: _Parts, narrow: bool) -> NDArray[Any]: ...
