"""KMedoids against FasterPAM, FuzzyCMeans at many clusters, KMaxoids' trim, and time against size.

python benches/methods.py FOLDER [medoids] [fuzzy] [trim] [growth]
"""

import time
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
from embeddings import glosses
from harness import in_new_process, run_parts, seconds, show
from suite import halves
from workloads import Table

MEDOID_CASES = [
    ("careers", 7),
    ("flights", 100),
    ("noun topics", 26),
    ("batting", 20),
    ("weather", 50),
    ("glosses", 64),
]
MEDOID_ROWS = 20_000


def table(folder: Path, name: str) -> Table:
    tuning, report = halves(folder).values()
    return (tuning | report)[name][0]()


def against_fasterpam(folder: Path, name: str, k: int) -> dict[str, object]:
    import kmedoids
    from sklearn.metrics.pairwise import euclidean_distances

    X = table(folder, name)
    X = X[np.random.default_rng(0).choice(len(X), MEDOID_ROWS, replace=False)]
    errors = []
    ours = seconds(lambda seed: errors.append(ec.KMedoids(k, random_state=seed).fit(X).inertia_))
    started = time.perf_counter()
    # Given one array twice, OpenBLAS takes a path that can crash at this size.
    distances = euclidean_distances(X, X.copy(), squared=True)
    loss = kmedoids.fasterpam(distances, k, random_state=0).loss
    theirs = time.perf_counter() - started
    return {
        "Table": name,
        "Features": X.shape[1],
        "k": k,
        "Seconds": round(ours, 2),
        "× FasterPAM": round(theirs / ours),
        "% above it": round((np.median(errors) / loss - 1) * 100, 2),
    }


def medoids(folder: Path) -> None:
    show(pl.DataFrame([in_new_process(against_fasterpam, folder, *case) for case in MEDOID_CASES]))
    X = table(folder, "patches")
    for rows in (100_000, 1_000_000):
        elapsed = seconds(lambda seed, n=rows: ec.KMedoids(32, random_state=seed).fit(X[:n]))
        print(f"KMedoids(32) on {rows:,} patches: {elapsed:.2f} s")


def fuzzy(_: Path) -> None:
    X = np.random.default_rng(0).standard_normal((20_000, 2))
    for k in (100, 1000):
        elapsed = seconds(lambda seed, k=k: ec.FuzzyCMeans(k, random_state=seed).fit(X))
        print(f"FuzzyCMeans({k}) on 20,000 × 2: {elapsed:.2f} s")


def trim(folder: Path) -> None:
    def fit(X: Table, k: int, share: float) -> float:
        return seconds(lambda seed: ec.KMaxoids(k, trim=share, random_state=seed).fit(X), 5)

    for name, k in [("careers", 7), ("flights", 16), ("china", 8), ("fashion, 8,000", 9)]:
        X = table(folder, name)
        print(f"KMaxoids({k}) on {name}: trim=0.01 takes {fit(X, k, 0.01) / fit(X, k, 0):.1f}×")


def growth(_: Path) -> None:
    """Four times the rows or the clusters should take at most four times as long."""
    X = glosses()

    def fit(method: type[ec.Estimator], rows: int, k: int) -> float:
        return seconds(lambda _: method(k, progress=False).fit(X[:rows]), 1)

    for method in (ec.NashKMeans, ec.KMaxoids, ec.KMedoids):
        base = fit(method, 25_000, 512)
        rows, clusters = fit(method, 100_000, 512) / base, fit(method, 25_000, 2048) / base
        print(
            f"{method.__name__}(512) on 25,000 glosses: {base:.2f} s, "
            f"{rows:.1f}× for 4× the rows, {clusters:.1f}× for 4× the clusters"
        )


if __name__ == "__main__":
    run_parts(__doc__, medoids, fuzzy, trim, growth)
