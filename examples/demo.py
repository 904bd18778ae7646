"""Profiles of about 21,000 baseball careers."""

import time

import equiclust as ec
from baseball import careers

players = careers()
print(f"{players.height:,} players, {players.width - 1} career counters\n")

started = time.perf_counter()
extremes = ec.KMaxoids(7, scale="standard").fit(players, id="name")
print(f"Each prototype is a real, extreme player ({time.perf_counter() - started:.2f} s):\n")
print(extremes)

started = time.perf_counter()
means = ec.NashKMeans(7, scale="standard").fit(players, id="name")
print(f"\nEach prototype is an average ({time.perf_counter() - started:.2f} s):\n")
print(means)
print("\nTheir most extreme players:", ", ".join(means.exemplars(players)["name"]))

ec.plot.profile(extremes).save("demo-profile.html")
print("\nWrote demo-profile.html")
