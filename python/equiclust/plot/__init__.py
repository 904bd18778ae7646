"""Charts of models, as Altair objects that save to HTML and PNG. They need the `plot` extra."""

from equiclust.plot._choose_k import choose_k
from equiclust.plot._heatmap import heatmap
from equiclust.plot._images import images
from equiclust.plot._mixture import mixture
from equiclust.plot._profile import profile
from equiclust.plot._scatter import scatter

__all__ = ["choose_k", "heatmap", "images", "mixture", "profile", "scatter"]
