from collections.abc import Callable, Iterable, Mapping, Sequence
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
ECHO: float
KEPT: int
VERSION: str

_Floats: TypeAlias = NDArray[np.float64]
_Labels: TypeAlias = NDArray[np.uint32]
_Panel: TypeAlias = NDArray[Any] | tuple[NDArray[np.float32], int]
_Part: TypeAlias = tuple[int, Sequence[_Panel], _Floats | None, NDArray[np.uint8] | None]
_Parts: TypeAlias = Sequence[_Part]
_Record: TypeAlias = dict[str, _Floats]
_Ragged: TypeAlias = tuple[NDArray[Any], NDArray[np.int64]]
_Csr: TypeAlias = tuple[NDArray[Any], _Labels, NDArray[np.int64], int]
_SparseRows: TypeAlias = tuple[_Csr, _Floats | None, NDArray[np.uint8] | None]
_Kind: TypeAlias = tuple[str | None, str, bool]
_GroupedRows: TypeAlias = tuple[_Part, NDArray[np.uint32]]
_Scaling: TypeAlias = tuple[str | None, list[tuple[str | None, float]]]
_Job: TypeAlias = tuple[Sequence[str], int | None, Callable[[int], None] | None]

class Options:
    def __init__(self, settings: object, scaling: _Scaling) -> None: ...

class Model:
    def __init__(self, kind: _Kind, fields: Sequence[_Floats]) -> None: ...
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

class SparseModel:
    def __init__(self, points: _Csr, scaling: str | None, unit: float) -> None: ...
    def measure(self, rows: _Csr, count: int | None, job: _Job) -> tuple[_Floats, _Labels]: ...
    def exemplars(
        self, rows: _SparseRows, count: int, near: _Csr | None, job: _Job
    ) -> tuple[list[int], NDArray[np.uint64]]: ...

class GroupModels:
    def __init__(
        self, kind: _Kind, fields: Mapping[str, _Ragged], groups: int, is_lenient: bool
    ) -> None: ...
    def predict(self, rows: _GroupedRows, groups: _Labels, job: _Job) -> _Labels: ...
    def measure(
        self, rows: _GroupedRows, groups: _Labels, what: str, per_row: int, job: _Job
    ) -> _Floats: ...

class Stream:
    rows_seen: int
    def __init__(
        self, model: Model, fields: dict[str, _Floats], wanted: int, seed: int
    ) -> None: ...
    def after(self, parts: _Parts, decay: float, job: _Job) -> tuple[Stream, _Record, _Labels]: ...

class Worker:
    nbytes: int
    def __init__(self, clusters: int, position: int) -> None: ...
    def snapshot(self) -> tuple[int, bytes]: ...
    def restore(self, block_rows: int, state: bytes) -> None: ...
    def serve(self, parts: _Parts, request: bytes, job: _Job) -> bytes: ...

def fit(
    parts: _Parts, options: Options, job: _Job, folder: Path | None = None
) -> tuple[_Record, _Labels]: ...
def fit_sparse(
    rows: _SparseRows, options: Options, start: _Csr | None, job: _Job
) -> tuple[_Record, dict[str, tuple[_Floats, _Labels, NDArray[np.int64]]], _Labels]: ...
def fit_groups(
    rows: _GroupedRows,
    ends: list[int],
    options: list[Options],
    starts: tuple[GroupModels, _Labels] | None,
    positions: _Labels | None,
    job: _Job,
) -> tuple[dict[str, tuple[_Floats, _Labels]], _Labels]: ...
def levels_in_groups(
    all: NDArray[np.float32], groups: _Labels, own: _Ragged, others: NDArray[np.float32]
) -> NDArray[np.float32]: ...
def percentiles(distances: _Floats, groups: _Labels | None, quantiles: _Ragged) -> _Floats: ...
def fit_remote(
    broadcast: Callable[[bytes], Iterable[bytes]],
    shape: tuple[int, int],
    weighted: bool,
    options: Options,
    job: _Job,
) -> _Record: ...
def best_response(
    parts: _Parts, labels: _Labels, clusters: int, scaling: _Scaling, job: _Job
) -> tuple[_Labels, _Floats]: ...
def check_limits(rows: int, features: int, clusters: int) -> None: ...
def simd() -> str: ...
def use_simd(name: str) -> None: ...
def row_major(parts: _Parts, narrow: bool) -> NDArray[Any]: ...
