"""How near each tool gets to published optima.

python benches/quality.py FOLDER [--seeds 5] [--misses]

FOLDER holds best_known.csv, with the columns dataset, k and objective, and one DATASET.parquet for
each data set. Every column but id, name and label is a feature.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from harness import in_new_process, show
from numpy.typing import NDArray

REACHED = 1e-4
SMALL_ROWS = 6000

Fit = Callable[[NDArray[np.float64], int, int], NDArray[np.integer]]
TOOLS = ["equiclust", "equiclust, effort=20", "scikit-learn", "scikit-learn, n_init=10", "bkmeans"]


def fit_of(tool: str) -> Fit:
    if tool.startswith("equiclust"):
        from equiclust import NashKMeans

        effort = 20 if "effort" in tool else 1
        return lambda X, k, seed: NashKMeans(k, effort=effort, random_state=seed).fit(X).labels_
    if tool == "bkmeans":
        from bkmeans import BKMeans

        return lambda X, k, seed: BKMeans(n_clusters=k, random_state=seed).fit(X).predict(X)
    from sklearn.cluster import KMeans

    n_init = 10 if "n_init" in tool else "auto"
    return lambda X, k, seed: KMeans(k, n_init=n_init, random_state=seed).fit(X).labels_


def sum_of_squares(X: NDArray[np.float64], labels: NDArray[np.integer]) -> float:
    return sum(X[labels == c].var(axis=0).sum() * (labels == c).sum() for c in np.unique(labels))


def measure(tool: str, folder: Path, seeds: int) -> pl.DataFrame:
    fit, runs = fit_of(tool), []
    fit(np.random.default_rng(0).random((100, 2)), 3, 0)
    for name, k, best in pl.read_csv(folder / "best_known.csv")["dataset", "k", "objective"].rows():
        table = pl.read_parquet(folder / f"{name}.parquet").drop(
            "id", "name", "label", strict=False
        )
        X = table.cast(pl.Float64).to_numpy(order="c")
        for seed in range(seeds):
            started = time.perf_counter()
            labels = fit(X, k, seed)
            elapsed = time.perf_counter() - started
            runs.append((tool, name, k, len(X), elapsed, sum_of_squares(X, labels) / best - 1))
    return pl.DataFrame(runs, ["tool", "dataset", "k", "rows", "seconds", "excess"], orient="row")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tools", nargs="+", default=TOOLS, choices=TOOLS)
    parser.add_argument("--misses", action="store_true", help="list the optima that were missed")
    arguments = parser.parse_args()
    folder, seeds = arguments.folder, arguments.seeds
    runs = pl.concat(in_new_process(measure, tool, folder, seeds) for tool in arguments.tools)
    figures = {
        "reached %": ((pl.col("excess") <= REACHED).mean() * 100).round(1),
        "worst %": (pl.col("excess").max() * 100).round(2),
        "seconds per seed": (pl.col("seconds").sum() / seeds).round(3),
    }
    for title, chosen in [
        (f"Under {SMALL_ROWS:,} rows", pl.col("rows") < SMALL_ROWS),
        ("All", True),
    ]:
        subset = runs.filter(chosen)
        print(f"{title}: {subset.n_unique(['dataset', 'k'])} optima")
        show(subset.group_by("tool", maintain_order=True).agg(**figures))
    if arguments.misses:
        cases = runs.group_by("tool", "dataset", "k", maintain_order=True).agg(**figures)
        show(cases.filter(pl.col("reached %") < 100))


if __name__ == "__main__":
    main()
