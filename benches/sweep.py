"""NashKMeans against its peers, on shapes that are drawn at random and on fixed ones.

[SEED=2027] [DRAWS=36] python benches/sweep.py [drawn] [fixed]

A draw is a table, some of its rows and a k. The lead over a peer is its time, divided by the least
time in which some setting of ours gets to its sum of squares or lower. Tune on other seeds than
the one that the manual reports.
"""

import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import tables
from harness import Rows, in_new_process, percent_above, run, timed
from tables import Table
from tools import PEERS, Tool, equiclust, sum_of_squares

TABLES: dict[str, Callable[[], Table]] = {
    "pixels": tables.pixels,
    "weather": tables.weather,
    "codebook": tables.codebook,
    "flights": tables.flights,
    "counters": tables.counters,
    "patches": tables.fashion_patches,
    "noise": tables.noise,
    "mixture": tables.mixture,
    "noun topics": tables.noun_topics,
    "glosses": tables.glosses,
    "fashion": tables.fashion,
    "wide noise": tables.wide_noise,
}
FIXED = [
    ("pixels", 64),
    ("flights", 16),
    ("mixture", 50),
    ("fashion", 10),
    ("fashion", 100),
    ("wide noise", 100),
    ("glosses", 1024),
]

# Each `tol` and `effort`, from the quickest to the default.
SETTINGS = [
    (1, 0),
    *((tol, effort) for effort in (0, 0.1, 1) for tol in (1e-2, 1e-3, 1e-4)),
    (0, 1),
]
LADDER: dict[str, Tool] = {
    f"tol={tol:g}, effort={effort}": partial(equiclust, tol=tol, effort=effort)
    for tol, effort in SETTINGS
}
*_, DEFAULT = LADDER

LEAST_ROWS, LEAST_CLUSTERS, LEAST_ROWS_PER_CLUSTER = 500, 3, 20
# A larger product of rows, clusters and features would take too long, and is drawn again.
# Each pair of a row and a cluster costs as much as the second figure's further features.
MOST_WORK, PAIR_FEATURES = 3e9, 32
LONG_TABLE = 20_000


class Draw(NamedTuple):
    table: str
    rows: int
    width: int
    k: int
    seed: int

    def values(self) -> Table:
        whole = TABLES[self.table]()
        if self.rows == len(whole):
            return whole
        return whole[np.random.default_rng(self.seed).choice(len(whole), self.rows, replace=False)]


def shapes() -> Iterator[tuple[str, int, int]]:
    for name, load in TABLES.items():
        try:
            yield name, *load().shape
        except FileNotFoundError as absent:
            print(f"Without {name}: {absent}")


def draws(seed: int, count: int) -> list[Draw]:
    """The tables take turns. Rows and clusters are even on a log scale."""
    rng = np.random.default_rng(seed)

    def between(least: float, most: float) -> int:
        return round(math.exp(rng.uniform(math.log(least), math.log(most))))

    def draw(name: str, length: int, width: int) -> Draw:
        rows = between(LEAST_ROWS, length)
        k = between(LEAST_CLUSTERS, rows / LEAST_ROWS_PER_CLUSTER)
        if rows * k * (width + PAIR_FEATURES) > MOST_WORK:
            return draw(name, length, width)
        return Draw(name, rows, width, k, int(rng.integers(2**31)))

    found = list(shapes())
    return sorted(draw(*found[turn % len(found)]) for turn in range(count))


def measure(tools: list[str], drawn: list[Draw]) -> pl.DataFrame:
    """A small fit first loads each library."""
    results, fits = [], {name: (LADDER | PEERS)[name] for name in tools}
    for fit in fits.values():
        fit(tables.noise()[:5000], 10, 0)
    for draw in drawn:
        X = draw.values()
        for name, fit in fits.items():
            seconds, labels = timed(partial(fit, X, draw.k, draw.seed))
            results.append((*draw, name, 1000 * seconds, sum_of_squares(X, labels, draw.k)))
    return pl.DataFrame(results, [*Draw._fields, "tool", "ms", "error"], orient="row")


def beside_peers(settings: list[str], drawn: list[Draw]) -> pl.DataFrame:
    """A row for each draw, peer and setting."""
    peers = pl.concat(in_new_process(measure, [tool], drawn) for tool in PEERS)
    ours = in_new_process(measure, settings, drawn)
    reaches = pl.col("error_ours") <= pl.col("error") * (1 + 1e-9)
    pairs = peers.join(ours, on=list(Draw._fields), suffix="_ours", maintain_order="left")
    return pairs.with_columns(
        times=pl.col("ms") / pl.col("ms_ours"),
        above=pl.col("error") / pl.col("error_ours"),
        reaches=reaches,
    )


def geometric(values: pl.Expr) -> pl.Expr:
    return values.log().mean().exp()


def drawn() -> Rows:
    chosen = draws(int(os.environ.get("SEED", 2027)), int(os.environ.get("DRAWS", 36)))
    pairs, times = beside_peers(list(LADDER), chosen), pl.col("times")
    lead = (times * pl.col("reaches")).max().over(*Draw._fields, "tool")
    default = pairs.with_columns(lead=lead).filter(tool_ours=DEFAULT)
    hardest = default.sort("lead").unique(Draw._fields, keep="first", maintain_order=True)
    yield from hardest.select(
        "table", "rows", "k", "lead", "tool", "ms", default_ms="ms_ours"
    ).to_dicts()
    is_long, lead = (
        pl.col("rows") >= LONG_TABLE,
        geometric(pl.col("lead").filter(pl.col("lead") > 0)),
    )
    yield from hardest.select(
        lead.alias("lead over the hardest"), unreached=(pl.col("lead") == 0).sum()
    ).to_dicts()
    figures = {
        "× as fast": geometric(times),
        "least": times.min(),
        "most": times.max(),
        f"× from {LONG_TABLE:,} rows": geometric(times.filter(is_long)),
        "its % above": 100 * (geometric(pl.col("above")) - 1),
        "its least % above": 100 * (pl.min("above") - 1),
        "draws where it is lower": (~pl.col("reaches")).sum(),
        "lead": lead,
    }
    yield from default.group_by("tool", maintain_order=True).agg(**figures).to_dicts()


def fixed() -> Rows:
    found = {name: shape for name, *shape in shapes()}
    for name, k in (case for case in FIXED if case[0] in found):
        pairs = beside_peers([DEFAULT], [Draw(name, *found[name], k, 0)])
        cells = {
            tool: f"{ms:,.0f} ({percent_above(above, 1)})"
            for tool, ms, above in pairs["tool", "ms", "above"].rows()
        }
        yield {
            "table": "{}, {:,} × {:,}".format(name, *found[name]),
            "k": k,
            "ms": pairs["ms_ours"][0],
        } | cells


if __name__ == "__main__":
    run(drawn, fixed)
