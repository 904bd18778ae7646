"""Default NashKMeans against its peers: time, sum of squares and rows that could still improve.

python benches/speed.py [WORKLOAD ...] [--seeds 5] [--chart docs/images/speed.png]
"""

import argparse
import os
import time
from collections.abc import Callable

import numpy as np
import polars as pl
from harness import in_new_process, show
from numpy.typing import NDArray
from workloads import FURTHER, HEADLINE, Table

Labels = NDArray[np.integer]


def equiclust(X: Table, k: int, seed: int) -> Labels:
    import equiclust as ec

    return np.asarray(ec.NashKMeans(k, random_state=seed).fit(X).labels_)


def scikit_learn(X: Table, k: int, seed: int) -> Labels:
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=seed).fit(X).labels_


def intelex(X: Table, k: int, seed: int) -> Labels:
    from sklearnex.cluster import KMeans

    return KMeans(k, random_state=seed).fit(X).labels_


def faiss_sampled(X: Table, k: int, seed: int, **options: int) -> Labels:
    import faiss

    model = faiss.Kmeans(X.shape[1], k, seed=seed, **options)
    model.train(X)
    return model.assign(X)[1]


def faiss(X: Table, k: int, seed: int) -> Labels:
    return faiss_sampled(X, k, seed, max_points_per_centroid=len(X) + 1)


def superkmeans(X: Table, k: int, seed: int) -> Labels:
    from superkmeans import SuperKMeans

    options = {"hierarchical": False, "iters": 25, "sampling_fraction": 1.0}
    model = SuperKMeans(k, X.shape[1], max_points_per_cluster=len(X) + 1, seed=seed, **options)
    return model.assign_training_points(X, model.train(X))


OURS, AVX2, SAMPLED = "equiclust", "equiclust, AVX2", "faiss, default sample"
TOOLS: dict[str, Callable[[Table, int, int], Labels]] = {
    OURS: equiclust,
    AVX2: equiclust,
    "scikit-learn": scikit_learn,
    "intelex": intelex,
    "faiss": faiss,
    "superkmeans": superkmeans,
    SAMPLED: faiss_sampled,
}
PEERS = [tool for tool in TOOLS if tool not in (OURS, AVX2, SAMPLED)]


def audit(X: Table, labels: Labels, k: int) -> tuple[float, int]:
    """The partition's sum of squares and its improvable rows, in f64 and in NumPy alone."""
    values, labels = X.astype(np.float64), labels.astype(np.intp)
    values -= values.mean(axis=0)
    sizes = np.bincount(labels, minlength=k)
    means = np.array([values[labels == c].sum(axis=0) / max(sizes[c], 1) for c in range(k)])
    total, improvable = 0.0, 0
    for start in range(0, len(values), 8192):
        rows, own = values[start : start + 8192], labels[start : start + 8192]
        distances = (rows**2).sum(axis=1)[:, None] - 2 * rows @ means.T + (means**2).sum(axis=1)
        join = distances * sizes / (sizes + 1)
        join[np.arange(len(rows)), own] = np.inf
        near = ((rows - means[own]) ** 2).sum(axis=1)
        stay = near * sizes[own] / np.maximum(sizes[own] - 1, 1)
        total += near.sum()
        improvable += int((join.min(axis=1) < stay * (1 - 1e-9)).sum())
    return total, improvable


def measure(tool: str, workload: str, seeds: int) -> list[float]:
    """The medians over the seeds, after one untimed fit that loads the libraries."""
    if tool == AVX2:
        os.environ["EQUICLUST_SIMD"] = "avx2"
    load, k = (HEADLINE | FURTHER)[workload]
    X, times, partitions = load(), [], []
    TOOLS[tool](X[:10_000].copy(), k, 0)
    for seed in range(seeds):
        started = time.perf_counter()
        partitions.append(TOOLS[tool](X, k, seed))
        times.append(time.perf_counter() - started)
    audits = [audit(X, labels, k) for labels in partitions]
    return [float(np.median(times)) * 1000, *np.median(audits, axis=0)]


def ratios(results: pl.DataFrame) -> pl.DataFrame:
    def of(tools: list[str], column: str = "ms") -> pl.Expr:
        return pl.col(column).filter(pl.col("tool").is_in(tools)).min()

    table = results.group_by("workload", maintain_order=True).agg(
        (of(["scikit-learn"]) / of([OURS])).alias("× scikit-learn"),
        (of(PEERS) / of([OURS])).alias("× fastest peer"),
        (of(["scikit-learn"]) / of([AVX2])).alias("AVX2 × scikit-learn"),
    )
    headline = table.filter(pl.col("workload").is_in(list(HEADLINE)))
    mean = headline.select(
        pl.lit("geometric mean").alias("workload"), pl.col("^.*×.*$").log().mean().exp()
    )
    return pl.concat([table, mean]).with_columns(pl.col(pl.Float64).round(1))


def draw(results: pl.DataFrame, path: str) -> None:
    import altair as alt

    table = results.filter(
        pl.col("workload").is_in(list(HEADLINE)), pl.col("tool").is_in([OURS, *PEERS])
    )
    table = table.with_columns(
        ours=pl.col("tool") == OURS, text=pl.format("{} ms", pl.col("ms").round().cast(int))
    )
    bars = alt.Chart(table, width=150).encode(
        x=alt.X("ms", axis=None), y=alt.Y("tool", sort=[OURS, *PEERS], title=None)
    )
    colour = alt.Color("ours", legend=None).scale(range=["#bbbbbb", "#0072b2"])
    layers = bars.mark_bar().encode(color=colour) + bars.mark_text(align="left", dx=3).encode(
        text="text"
    )
    chart = layers.facet(
        alt.Facet("workload", sort=list(HEADLINE), title="Time of a whole fit"), columns=3
    )
    chart.resolve_scale(x="independent").configure_view(stroke=None).save(path, scale_factor=1.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(HEADLINE | FURTHER))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--chart")
    arguments = parser.parse_args()
    rows = [
        (workload, tool, *in_new_process(measure, tool, workload, arguments.seeds))
        for workload in arguments.workloads
        for tool in TOOLS
    ]
    results = pl.DataFrame(
        rows, ["workload", "tool", "ms", "sum of squares", "improvable"], orient="row"
    )
    ours = pl.col("sum of squares").first().over("workload")
    show(
        results.with_columns(
            pl.col("ms", "sum of squares").round(1),
            pl.col("improvable").cast(int),
            ((pl.col("sum of squares") / ours - 1) * 100).round(3).alias("% above ours"),
        )
    )
    show(ratios(results))
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
