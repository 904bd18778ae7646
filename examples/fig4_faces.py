"""Fig. 4 of the k-maxoids paper: nine prototype images by each method.

python fig4_faces.py [TABLE.parquet]

The table holds the CBCL faces, one 19 × 19 image per row. Without it, scikit-learn's digits serve.
"""

import sys

import altair as alt
import equiclust as ec
import polars as pl
from drawing import METHODS
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits

if len(sys.argv) > 1:
    images, shape = pl.read_parquet(sys.argv[1]).drop("id", strict=False), (19, 19)
else:
    images, shape = load_digits().data, (8, 8)

panels = []
for name, method in METHODS.items():
    model = method(9).fit(images)
    apart, smallest = pdist(model.cluster_centers_).mean(), model.prototypes_["cluster_size"].min()
    print(f"{name}: prototypes {apart:.0f} apart on average, smallest cluster {smallest}")
    panels.append(ec.plot.images(model, shape).properties(title=name))
alt.hconcat(*panels, spacing=50).save("fig4.png")
