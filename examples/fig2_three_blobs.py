"""Fig. 2 of the k-maxoids paper: three blobs under each method."""

import altair as alt
import numpy as np
from drawing import METHODS, blobs, clustering
from sklearn.metrics import adjusted_rand_score

rows, panels = blobs([[0, 0], [8, 0], [4, 7]]), []
for name, method in METHODS.items():
    model = method(3).fit(rows)
    score = adjusted_rand_score(np.arange(300) // 100, model.labels_)
    print(f"{name}: adjusted Rand index {score:.2f}")
    panels.append(clustering(name, rows, model.labels_, model.cluster_centers_))
alt.hconcat(*panels).save("fig2.png")
