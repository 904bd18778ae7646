"""NashKMeans against ten starts of scikit-learn and against bkmeans, on the tables of suite.py.

python benches/search.py FOLDER [--halves tuning report] [--seeds 5] [--peer-seeds 1] [--fresh]

The peers take minutes, so their figures are kept with the cached tables until --fresh is given.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from audit import sum_of_squares
from embeddings import CACHE
from harness import in_new_process, show
from suite import halves
from tools import Tool, bkmeans, equiclust, scikit_learn

STARTS = 10
PEERS: dict[str, Tool] = {"starts": partial(scikit_learn, n_init=STARTS), "bkmeans": bkmeans}
OURS: dict[str, Tool] = {"default": equiclust, "thorough": partial(equiclust, effort=20)}
KEPT = CACHE / "search-peers.json"


def measure(tool: str, folder: Path, half: str, name: str, seeds: int) -> list[list[float]]:
    """The median seconds and sum of squares for each of a table's two k."""
    fit = (PEERS | OURS)[tool]
    load, ks = halves(folder)[half][name]
    X, medians = load(), []
    fit(X[:: len(X) // 500].copy(), 5, 0)
    for k in ks:
        runs = []
        for seed in range(seeds):
            started = time.perf_counter()
            labels = fit(X, k, seed)
            runs.append((time.perf_counter() - started, sum_of_squares(X, labels, k)))
        medians.append(np.median(runs, axis=0).tolist())
    return medians


def of_peer(tool: str, folder: Path, half: str, name: str, seeds: int) -> list[list[float]]:
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    if (key := f"{tool}, {name}, {seeds}") not in kept:
        kept[key] = in_new_process(measure, tool, folder, half, name, seeds)
        KEPT.write_text(json.dumps(kept))
    return kept[key]


def compare(folder: Path, half: str, seeds: int, peer_seeds: int) -> pl.DataFrame:
    rows = []
    for name, (load, ks) in halves(folder)[half].items():
        shape = "{:,} × {:,}".format(*load().shape)
        found = [in_new_process(measure, tool, folder, half, name, seeds) for tool in OURS]
        found += [of_peer(tool, folder, half, name, peer_seeds) for tool in PEERS]
        for k, default, thorough, starts, breathing in zip(ks, *found, strict=True):
            rows.append(
                {
                    "Table": name,
                    "Shape": shape,
                    "k": k,
                    "Default, ms": round(default[0] * 1000),
                    "% above ten starts": round((default[1] / starts[1] - 1) * 100, 2),
                    "× one start": round(starts[0] / STARTS / default[0], 1),
                    "effort=20, ms": round(thorough[0] * 1000),
                    "% above the default": round((thorough[1] / default[1] - 1) * 100, 2),
                    "% above bkmeans": round((thorough[1] / breathing[1] - 1) * 100, 2),
                    "× bkmeans": round(breathing[0] / thorough[0], 1),
                }
            )
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--halves", nargs="+", default=["tuning", "report"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, default=1)
    parser.add_argument("--fresh", action="store_true")
    arguments = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    if arguments.fresh:
        KEPT.unlink(missing_ok=True)
    for half in arguments.halves:
        show(compare(arguments.folder, half, arguments.seeds, arguments.peer_seeds))


if __name__ == "__main__":
    main()
