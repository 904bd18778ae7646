"""Fig. 3 of the k-maxoids paper: five blobs step by step, and when the interior one is lost."""

import warnings

import altair as alt
import equiclust as ec
import numpy as np
from drawing import blobs, clustering

# One blob in the middle, and four at distance 1 from it.
LAYOUT = np.array([[0, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]]) / np.sqrt(2)

rows = blobs(14 * LAYOUT)
start = rows[np.random.default_rng(3).choice(len(rows), 5, replace=False)]
first_labels = np.linalg.norm(rows[:, None] - start, axis=2).argmin(axis=1)
panels = [clustering("random start", rows, first_labels, start)]
warnings.simplefilter("ignore", ec.ConvergenceWarning)
for step in range(1, ec.KMaxoids(5, init=start).fit(rows).n_iter_):
    model = ec.KMaxoids(5, init=start, max_iter=step).fit(rows)
    panels.append(clustering(f"update {step}", rows, model.labels_, model.cluster_centers_))
alt.concat(*panels, columns=4).save("fig3.png")

print("Of 100 runs, those with a prototype in every blob")
for spacing in range(6, 15):
    found = {"k-maxoids": 0, "extreme exemplars of k-means": 0}
    for seed in range(100):
        rows = blobs(spacing * LAYOUT, seed)
        maxoids = ec.KMaxoids(5, random_state=seed).fit(rows).prototype_indices_
        exemplars = ec.NashKMeans(5, random_state=seed).fit(rows).exemplars(rows)["row_index"]
        for name, positions in zip(found, [maxoids, exemplars], strict=True):
            found[name] += len({position // 100 for position in positions}) == 5
    print(f"{spacing} σ apart: {found}")
