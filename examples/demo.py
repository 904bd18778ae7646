"""Positions and playing styles of about 21,000 baseball careers."""

import time

import equiclust as ec
import polars as pl
from baseball import careers

players = careers()
regulars = pl.col("games") >= 300
print(f"{players.height:,} players, {players.width - 1} career counters\n")

started = time.perf_counter()
positions = ec.KMaxoids(7, scale="share").fit(players, id="name", eligible=regulars)
print(f"By their mix of plays, they fall into positions ({time.perf_counter() - started:.2f} s):\n")
print(positions)
ec.plot.profile(positions).save("demo-profile.html")

started = time.perf_counter()
styles = ec.Archetypes(7, real_rows=True, scale="standard").fit(players, id="name")
print(
    f"\nEach career is nearly a mix of seven real ones ({time.perf_counter() - started:.2f} s):\n"
)
styles.rename(dict(enumerate(styles.prototypes_["name"])))
for name in ("Babe Ruth", "Yogi Berra", "Pete Rose", "Dennis Eckersley"):
    weights = styles.mixture(players.filter(name=name)).row(0, named=True)
    parts = sorted(weights.items(), key=lambda part: -part[1])
    print(
        f"{name}:", ", ".join(f"{weight:.0%} {other}" for other, weight in parts if weight >= 0.05)
    )
ec.plot.mixture(styles, players).save("demo-mixture.html")
print("\nWrote demo-profile.html and demo-mixture.html")
