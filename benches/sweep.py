"""NashKMeans against its peers on shapes that are drawn at random, so that none can be tuned to.

python benches/sweep.py [--seed 0] [--draws 48] [--work 5e9] [--peers FILE.parquet]

A draw is a table, some of its rows and a k. The lead over a peer is its time, divided by the
least time in which some setting of ours gets to its sum of squares or lower. The hardest peer has
the least lead.
"""

import argparse
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import workloads
from audit import sum_of_squares
from embeddings import Table, glosses, noun_topics
from harness import in_new_process, show
from tools import ALL_ROWS, DEFAULT, DEFAULTS, LADDER, Tool, scikit_learn

TABLES: dict[str, Callable[[], Table]] = {
    "pixels": workloads.pixels,
    "weather": workloads.weather,
    "codebook": workloads.codebook,
    "flights": workloads.flights,
    "counters": workloads.counters,
    "patches": workloads.fashion_patches,
    "noise": workloads.noise,
    "mixture": workloads.mixture,
    "noun topics": noun_topics,
    "glosses": glosses,
    "fashion": workloads.fashion,
    "wide noise": workloads.wide_noise,
}
PEERS: dict[str, Tool] = {"scikit-learn": scikit_learn} | ALL_ROWS | DEFAULTS
TOOLS = LADDER | PEERS

LEAST_ROWS, LEAST_CLUSTERS, LEAST_ROWS_PER_CLUSTER = 500, 3, 20
# A larger product of rows, clusters and features would take hours, and is drawn again.
# Each pair of a row and a cluster costs as much as the second figure's further features.
MOST_WORK, PAIR_FEATURES = 5e9, 32
LONG_TABLE = 20_000
# A short fit is repeated until this many seconds have passed, and its least time counts.
TIMED_SECONDS = 0.03


class Draw(NamedTuple):
    table: str
    rows: int
    width: int
    k: int
    seed: int

    def values(self, whole: Table) -> Table:
        return whole[np.random.default_rng(self.seed).choice(len(whole), self.rows, replace=False)]


def draws(seed: int, count: int, most_work: float) -> list[Draw]:
    """The tables take turns. Rows and clusters are even on a log scale."""
    rng = np.random.default_rng(seed)

    def between(least: float, most: float) -> int:
        return round(math.exp(rng.uniform(math.log(least), math.log(most))))

    def draw(name: str, length: int, width: int) -> Draw:
        rows = between(LEAST_ROWS, length)
        k = between(LEAST_CLUSTERS, rows / LEAST_ROWS_PER_CLUSTER)
        if rows * k * (width + PAIR_FEATURES) > most_work:
            return draw(name, length, width)
        return Draw(name, rows, width, k, int(rng.integers(2**31)))

    shapes = [(name, *load().shape) for name, load in TABLES.items()]
    return sorted(draw(*shapes[turn % len(shapes)]) for turn in range(count))


def measure(tools: list[str], drawn: list[Draw]) -> pl.DataFrame:
    results = []
    for tool in tools:
        TOOLS[tool](workloads.noise()[:5000], 10, 0)
    for draw in drawn:
        X = draw.values(TABLES[draw.table]())
        for tool in tools:
            times: list[float] = []
            while sum(times) < TIMED_SECONDS:
                started = time.perf_counter()
                labels = TOOLS[tool](X, draw.k, draw.seed)
                times.append(time.perf_counter() - started)
            results.append((*draw, tool, 1000 * min(times), sum_of_squares(X, labels, draw.k)))
    return pl.DataFrame(results, [*Draw._fields, "tool", "ms", "error"], orient="row")


def measure_peers(drawn: list[Draw], file: Path | None) -> pl.DataFrame:
    if file and file.exists():
        return pl.read_parquet(file)
    results = pl.concat(in_new_process(measure, [tool], drawn) for tool in PEERS)
    if file:
        results.write_parquet(file)
    return results


def verdicts(ours: pl.DataFrame, peers: pl.DataFrame) -> pl.DataFrame:
    """A row for each draw, the worst first. The lead is 0 if no setting gets to a peer's error."""
    draw = list(Draw._fields)
    reaches = pl.col("error_ours") <= pl.col("error") * (1 + 1e-9)
    leads = (
        peers.join(ours, on=draw, suffix="_ours")
        .with_columns(lead=pl.when(reaches).then(pl.col("ms") / pl.col("ms_ours")).otherwise(0))
        .sort("lead")
        .unique([*draw, "tool"], keep="last", maintain_order=True)
    )
    hardest = leads.unique(draw, keep="first").select(
        *draw, "lead", hardest="tool", peer_ms="ms", setting="tool_ours"
    )
    best = peers.group_by(draw).agg(
        least=pl.min("error"), usual_ms=pl.col("ms").filter(tool="scikit-learn").first()
    )
    default = ours.filter(tool=DEFAULT).join(best, on=draw)
    return (
        default.join(hardest, on=draw)
        .select(
            *draw[:-1],
            "lead",
            "hardest",
            pl.col("peer_ms").alias("its ms"),
            pl.col("setting").str.strip_prefix("equiclust, "),
            pl.col("ms").alias("default ms"),
            ((pl.col("error") / pl.col("least") - 1) * 100).alias("% above the lowest peer"),
            (pl.col("usual_ms") / pl.col("ms")).alias("× scikit-learn"),
        )
        .sort("lead")
    )


def summary(table: pl.DataFrame) -> pl.DataFrame:
    lead, is_long = pl.col("lead").filter(pl.col("lead") > 0), pl.col("rows") >= LONG_TABLE
    faster = pl.col("× scikit-learn")
    figures = {
        "Lead over the hardest peer, geometric mean": lead.log().mean().exp(),
        "Draws on which no setting gets to some peer's error": (pl.col("lead") == 0).sum(),
        "Least lead from 20,000 rows": pl.col("lead").filter(is_long).min(),
        "The default's greatest % above the lowest peer": pl.max("% above the lowest peer"),
        "The default's least × scikit-learn from 20,000 rows": faster.filter(is_long).min(),
        "The same below 20,000 rows": faster.filter(~is_long).min(),
    }
    return table.select(**figures).cast(pl.Float64).unpivot(variable_name="Figure")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=48)
    parser.add_argument("--work", type=float, default=MOST_WORK)
    parser.add_argument("--peers", type=Path, help="keeps the peers' results for these draws")
    arguments = parser.parse_args()
    drawn = draws(arguments.seed, arguments.draws, arguments.work)
    peers = measure_peers(drawn, arguments.peers)
    table = verdicts(in_new_process(measure, list(LADDER), drawn), peers)
    for part in (table, summary(table)):
        show(part.with_columns(pl.col(pl.Float64).round(2)))


if __name__ == "__main__":
    main()
