"""Figs. 5 and 6 of the k-maxoids paper, on baseball careers in place of its Battlefield 3 logs."""

import equiclust as ec
from baseball import careers

players = careers()
for figure, method in [("fig5", ec.KMaxoids), ("fig6", ec.NashKMeans)]:
    model = method(7, scale="standard").fit(players, id="name")
    ec.plot.profile(model, of="prototype").save(f"{figure}.png")
