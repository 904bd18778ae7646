"""How near each tool gets to published optima.

python benches/quality.py FOLDER [--seeds 5] [--misses]

FOLDER holds best_known.csv, with the columns dataset, k and objective, and one DATASET.parquet for
each data set. Every column but id, name and label is a feature.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from audit import sum_of_squares
from harness import in_new_process, show
from tools import Tool, bkmeans, equiclust, scikit_learn

REACHED = 1e-4
SMALL_ROWS = 6000

TOOLS: dict[str, Tool] = {
    "equiclust": equiclust,
    "equiclust, effort=20": partial(equiclust, effort=20),
    "scikit-learn": scikit_learn,
    "scikit-learn, n_init=10": partial(scikit_learn, n_init=10),
    "bkmeans": bkmeans,
}


def measure(tool: str, folder: Path, seeds: int) -> pl.DataFrame:
    fit, runs = TOOLS[tool], []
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
            runs.append((tool, name, k, len(X), elapsed, sum_of_squares(X, labels, k) / best - 1))
    return pl.DataFrame(runs, ["tool", "dataset", "k", "rows", "seconds", "excess"], orient="row")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tools", nargs="+", default=list(TOOLS), choices=list(TOOLS))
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
