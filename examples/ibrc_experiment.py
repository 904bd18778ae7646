"""The second paper's experiment: S-IBRC against FS-IBRC on Iris and Ecoli, over 50 seeds."""

import timeit
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
from sklearn.datasets import load_iris

ecoli = pl.read_csv(Path(__file__).parent / "data" / "ecoli.csv").drop("id", "label").to_numpy()
options = {
    "S-IBRC": {"algorithm": "s-ibrc"},
    "FS-IBRC, m = 2": {"algorithm": "fs-ibrc", "fuzziness": 2},
    "FS-IBRC, m chosen": {"algorithm": "fs-ibrc"},
}

print("| Data | Algorithm | Mean ms | Mean sweeps | Mean sum of squares | Best |")
print("|" + " --- |" * 6)
for data, X, k in [("Iris, k = 3", load_iris().data, 3), ("Ecoli, k = 8", ecoli, 8)]:
    for name, chosen in options.items():
        runs = []
        for seed in range(50):
            model = ec.NashKMeans(k, random_state=seed, **chosen)
            seconds = min(timeit.repeat(lambda model=model, X=X: model.fit(X), number=1, repeat=3))
            runs.append((1000 * seconds, model.n_iter_, model.inertia_))
        (ms, sweeps, error), best = np.mean(runs, axis=0), np.min(runs, axis=0)[2]
        print(f"| {data} | {name} | {ms:.2f} | {sweeps:.1f} | {error:.3f} | {best:.3f} |")
