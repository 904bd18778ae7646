"""The speed and memory figures besides the comparison of NashKMeans with its peers.

python benches/targets.py FOLDER [NAME ...]
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
import workloads
from harness import anonymous_memory, in_new_process, seconds, show, with_peak_memory
from numpy.typing import NDArray
from workloads import HEADLINE, Table

# What was measured, our time, the other time, and how many times faster we are.
Rows = Iterator[tuple[str, str, str, str]]


def versus(what: str, ours: float, other: str, theirs: float) -> tuple[str, str, str, str]:
    return what, f"{ours * 1e3:,.1f} ms", f"{other}: {theirs * 1e3:,.1f} ms", f"{theirs / ours:.2f}"


def nash(X: object, k: int) -> float:
    return seconds(lambda seed: ec.NashKMeans(k, random_state=seed).fit(X), seeds=5)


def assignment(_: str | None) -> Rows:
    X = workloads.fashion()
    model = ec.NashKMeans(256, effort=0).fit(X[:5000])
    centres = model.cluster_centers_.astype(np.float32)
    ours, out = seconds(lambda _: model.predict(X), 7), np.empty((len(X), 256), np.float32)
    theirs = seconds(lambda _: np.matmul(X, centres.T, out=out), 7)
    rate = f"{2 * X.size * 256 / ours / 1e9:.0f} GFLOP/s"
    yield versus(f"Assignment, d = 784, k = 256 ({rate})", ours, "NumPy product", theirs)


def numpy_maxoids(X: Table, k: int, seed: int, restarts: int = 10) -> NDArray[np.intp]:
    """Greedy k-means++ starts and the guarded update, with every step over rows in BLAS."""
    from sklearn.cluster import kmeans_plusplus

    X = X - X.mean(axis=0)
    norms, rows, best = np.einsum("ij,ij->i", X, X), np.arange(len(X)), (np.inf, None)
    for restart in range(restarts):
        _, chosen = kmeans_plusplus(X, k, x_squared_norms=norms, random_state=seed * 100 + restart)
        changed = True
        while changed:
            scores = X @ (-2 * X[chosen].T)
            scores += norms[chosen]
            labels = scores.argmin(axis=1)
            own = scores[rows, labels] + norms
            spread = k * norms - 2 * X @ X[chosen].sum(axis=0) - own
            farthest = np.full(k, -np.inf, spread.dtype)
            np.maximum.at(farthest, labels, spread)
            winners = np.flatnonzero(spread == farthest[labels])
            proposals, changed = chosen.copy(), False
            proposals[labels[winners]] = winners
            for cluster, proposal in enumerate(proposals):
                others = np.delete(X[chosen], cluster, axis=0).mean(axis=0, dtype=np.float64)
                old, new = ((X[[chosen[cluster], proposal]] - others) ** 2).sum(axis=1)
                if new > old * (1 + 1e-12):
                    chosen[cluster], changed = proposal, True
        best = min(best, (own.sum(dtype=np.float64), chosen), key=lambda run: run[0])
    return best[1]


def maxoids(_: str | None) -> Rows:
    for name, (load, k) in HEADLINE.items():
        X = load()
        ours = seconds(lambda seed, X=X, k=k: ec.KMaxoids(k, random_state=seed).fit(X))
        theirs = seconds(lambda seed, X=X, k=k: numpy_maxoids(X, k, seed), seeds=1)
        yield versus(f"KMaxoids, {name}", ours, "NumPy", theirs)


def faces(path: str | None) -> Rows:
    if path is not None:
        from tsam.algorithms.k_maxoids import KMaxoids

        X = pl.read_parquet(path).drop("id", strict=False).cast(pl.Float64).to_numpy(order="c")
        ours = seconds(lambda seed: ec.KMaxoids(9, n_init=100, random_state=seed).fit(X))
        theirs = seconds(lambda _: KMaxoids(9).fit(X), seeds=1)
        yield versus("KMaxoids(9, n_init=100), CBCL faces", ours, "tsam", theirs)


def fuzzy(_: str | None) -> Rows:
    from skfuzzy import cmeans

    X = workloads.flights()
    warnings.simplefilter("ignore", ec.ConvergenceWarning)
    for m in (2.0, 1.3):
        # The difference between two lengths of fit leaves out each tool's set-up.
        def ours(steps: int, m: float = m) -> float:
            model = ec.FuzzyCMeans(16, fuzziness=m, tol=0, max_iter=steps, init=X[::20_000][:16])
            return seconds(lambda _: model.fit(X))

        def theirs(steps: int, m: float = m) -> float:
            return seconds(lambda seed: cmeans(X.T, 16, m, 0, steps, seed=seed))

        times = (ours(65) - ours(5)) / 60, (theirs(9) - theirs(3)) / 6
        yield versus(f"FuzzyCMeans, an iteration, m = {m}", times[0], "scikit-fuzzy", times[1])


def frames(_: str | None) -> Rows:
    for name, (load, k) in HEADLINE.items():
        # The last frame's values need all their digits, so a fit cannot read them from an f32 copy.
        doubles = load().astype(np.float64)
        tables = [load(), pl.DataFrame(doubles), pl.DataFrame(doubles * (1 + 2.0**-40))]
        times = [
            [
                seconds(lambda _, t=table, k=k, s=seed: ec.NashKMeans(k, random_state=s).fit(t), 1)
                for table in tables
            ]
            for seed in range(9)
        ]
        array, same, precise = np.median(times, axis=0)
        yield versus(f"f32 array, {name}", array, "Float64 frame", same)
        yield versus(f"f32 array, {name}", array, "frame of 53-bit values", precise)


def scaling(_: str | None) -> Rows:
    small, large = nash(workloads.mixture(), 50), nash(workloads.mixture(10_000_000), 50)
    yield versus("Mixture, 1,000,000 rows", small, "10,000,000 rows", large)


def mixtures(_: str | None) -> Rows:
    from scipy.optimize import nnls

    X = workloads.flights()[:100_000].astype(np.float64)
    model = ec.KMaxoids(10).fit(X)
    # A heavy extra equation holds the sum of the weights at 1.
    system = np.vstack([model.cluster_centers_.T, np.full(10, 1e3)])
    goals = np.hstack([X, np.full((len(X), 1), 1e3)])
    theirs = seconds(lambda _: [nnls(system, goal) for goal in goals])
    yield versus(
        "mixture(), 100,000 rows, k = 10",
        seconds(lambda _: model.mixture(X), 7),
        "nnls loop",
        theirs,
    )


def peak_of(name: str, as_frame: bool) -> tuple[int, int]:
    import ctypes

    load, k = HEADLINE[name]
    X = load()
    table = pl.DataFrame(X.astype(np.float64)) if as_frame else X
    time.sleep(1)
    ctypes.CDLL(None).malloc_trim(0)
    before = anonymous_memory()
    _, peak = with_peak_memory(lambda: ec.NashKMeans(k).fit(table))
    return peak - before, X.nbytes + 48 * len(X) + 100_000_000


def memory(_: str | None) -> Rows:
    for name in ("mixture", "fashion-100"):
        for as_frame, kind in enumerate(["f32 array", "Float64 frame"]):
            used, allowed = in_new_process(peak_of, name, bool(as_frame))
            what = f"Memory above the input, {name}, {kind}"
            yield (
                what,
                f"{used / 1e6:.0f} MB",
                f"bound: {allowed / 1e6:.0f} MB",
                f"{allowed / used:.2f}",
            )


ALL = [assignment, maxoids, faces, fuzzy, frames, scaling, mixtures, memory]


def run(name: str, path: str | None) -> list[tuple[str, str, str, str]]:
    return list(globals()[name](path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it has cbcl_faces.parquet, for tsam")
    parser.add_argument("names", nargs="*", default=[target.__name__ for target in ALL])
    arguments = parser.parse_args()
    faces = str(arguments.folder / "cbcl_faces.parquet")
    rows = [row for name in arguments.names for row in in_new_process(run, name, faces)]
    show(pl.DataFrame(rows, ["What", "equiclust", "Against", "Ratio"], orient="row"))


if __name__ == "__main__":
    main()
