"""Archetypes against SPAMS, and what each kind of start leads to.

python benches/archetypes.py FOLDER
"""

import argparse
import os
import statistics
import time
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
import workloads
from harness import in_new_process, seconds, show
from suite import from_file, weather
from workloads import Table, standardised

CASES = {"careers": 7, "faces": 9, "every 20th flight": 6, "every 5th weather": 6}


def table(folder: Path, name: str) -> Table:
    makers = {
        "careers": lambda: standardised(from_file(folder, "lahman_career_wide")),
        "faces": lambda: from_file(folder, "cbcl_faces") / np.float32(255),
        "every 20th flight": lambda: np.ascontiguousarray(workloads.flights()[::20]),
        "every 5th weather": lambda: np.ascontiguousarray(weather()[::5]),
        "all flights": workloads.flights,
    }
    return makers[name]()


def ours(X: Table, k: int, real_rows: bool = False) -> tuple[float, float]:
    """The median seconds and explained variance."""
    found = []

    def fit(seed: int) -> None:
        model = ec.Archetypes(k, real_rows=real_rows, random_state=seed).fit(X)
        found.append(model.explained_variance_)

    return seconds(fit, 5), statistics.median(found)


def spams_fit(X: Table, k: int) -> tuple[float, float]:
    """With its defaults. Its archetypes are judged by their best mixtures, as ours are."""
    import spams

    columns = np.asfortranarray(X.T, np.float64)
    # It prints every iteration, from C.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    started = time.perf_counter()
    archetypes = spams.archetypalAnalysis(columns, p=k)
    return time.perf_counter() - started, explained_by(archetypes.T, X)


def explained_by(points: Table, X: Table) -> float:
    return ec.KMaxoids(len(points)).fit(points).explained_variance(X)


def compare(X: Table, name: str, k: int) -> dict[str, object]:
    elapsed, explained = in_new_process(ours, X, k)
    real_elapsed, real = in_new_process(ours, X, k, True)
    their_time, theirs = in_new_process(spams_fit, X, k)
    return {
        "Table": name,
        "k": k,
        "Seconds": round(elapsed, 2),
        "Explained": round(explained, 4),
        "× SPAMS": round(their_time / elapsed),
        "SPAMS explains": round(theirs, 4),
        "Real rows, seconds": round(real_elapsed, 2),
        "Real rows explain": round(real, 4),
    }


def starts(X: Table, name: str, k: int) -> dict[str, object]:
    """The median over seeds of one run from each kind of start."""
    kinds = {
        "From maxoids": lambda seed: ec.KMaxoids(k, random_state=seed).fit(X).cluster_centers_,
        "From means": lambda seed: ec.NashKMeans(k, random_state=seed).fit(X).cluster_centers_,
        "From random rows": lambda seed: np.random.default_rng(seed).choice(X, k, replace=False),
    }
    row: dict[str, object] = {"Table": name}
    row["Maxoids alone"] = round(explained_by(kinds["From maxoids"](0), X), 3)
    for kind, start in kinds.items():
        fits = [ec.Archetypes(k, init=start(seed)).fit(X) for seed in range(5)]
        explained = statistics.median(model.explained_variance_ for model in fits)
        row[kind] = f"{explained:.3f} ({statistics.median(model.n_iter_ for model in fits)})"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    cases = [(table(folder, name), name, k) for name, k in CASES.items()]
    results = pl.DataFrame([compare(*case) for case in cases])
    show(results)
    print(f"Geometric mean: {statistics.geometric_mean(results['× SPAMS']):.0f}× SPAMS")
    elapsed, explained = ours(table(folder, "all flights"), 6)
    print(f"All flights, k = 6: {elapsed:.2f} s, explained variance {explained:.4f}\n")
    show(pl.DataFrame([starts(*case) for case in cases]))


if __name__ == "__main__":
    main()
