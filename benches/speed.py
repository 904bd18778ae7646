"""Default NashKMeans against its peers: time, sum of squares and rows that could still improve.

python benches/speed.py [WORKLOAD ...] [--tools equiclust faiss] [--seeds 5] [--chart FILE.png]
"""

import argparse

import numpy as np
import polars as pl
from audit import improvable_rows, sum_of_squares
from harness import in_new_process, show
from tools import (
    ALL_ROWS,
    DEFAULTS,
    Tool,
    equiclust,
    equiclust_avx2,
    intelex,
    scikit_learn,
    timed_fits,
)
from workloads import HEADLINE, LARGE_K, WORKLOADS

OURS, AVX2 = "equiclust", "equiclust, AVX2"
# These take minutes at large k.
SMALL_K_PEERS: dict[str, Tool] = {"scikit-learn": scikit_learn, "intelex": intelex}
TOOLS = {OURS: equiclust, AVX2: equiclust_avx2} | SMALL_K_PEERS | ALL_ROWS | DEFAULTS
PEERS = [*SMALL_K_PEERS, *ALL_ROWS]


def best_simd() -> str:
    from equiclust import _core

    return _core.simd()


def default_tools(workload: str, has_avx512: bool) -> list[str]:
    """Without AVX-512, the plain run is already the one with AVX2."""
    left_out = [*([] if has_avx512 else [AVX2]), *(SMALL_K_PEERS if workload in LARGE_K else [])]
    return [tool for tool in TOOLS if tool not in left_out]


def measure(tool: str, workload: str, seeds: int) -> tuple[float, float, int]:
    """The medians over the seeds."""
    elapsed, X, partitions = timed_fits(TOOLS[tool], workload, seeds)
    _, k = WORKLOADS[workload]
    errors = [sum_of_squares(X, labels, k) for labels in partitions]
    improvable = [improvable_rows(X, labels, k) for labels in partitions]
    return elapsed * 1000, float(np.median(errors)), int(np.median(improvable))


def measure_all(workload: str, tools: list[str], seeds: int) -> pl.DataFrame:
    rows = [(workload, tool, *in_new_process(measure, tool, workload, seeds)) for tool in tools]
    names = ["workload", "tool", "ms", "sum of squares", "improvable"]
    return pl.DataFrame(rows, names, orient="row")


def of(tools: list[str], column: str = "ms") -> pl.Expr:
    return pl.col(column).filter(pl.col("tool").is_in(tools)).min()


def ratios(results: pl.DataFrame) -> pl.DataFrame:
    """Against the peers that use all rows. A ratio whose tools did not run is left out."""
    table = results.group_by("workload", maintain_order=True).agg(
        (of(["scikit-learn"]) / of([OURS])).alias("× scikit-learn"),
        (of(PEERS) / of([OURS])).alias("× fastest peer"),
        (of(["scikit-learn"]) / of([AVX2])).alias("AVX2 × scikit-learn"),
    )
    means = [
        table.filter(pl.col("workload").is_in(list(group))).select(
            pl.lit(f"geometric mean, {name}").alias("workload"),
            pl.col(pl.Float64).log().mean().exp(),
        )
        for name, group in [("headline", HEADLINE), ("large k", LARGE_K)]
        if any(workload in group for workload in table["workload"])
    ]
    table = pl.concat([table, *means]).with_columns(pl.col(pl.Float64).round(2))
    return table.select(column for column in table if column.count())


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
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--tools", nargs="+", choices=list(TOOLS))
    parser.add_argument("--seeds", type=int, help="by default 5, and 3 at large k")
    parser.add_argument("--chart")
    arguments = parser.parse_args()
    has_avx512 = in_new_process(best_simd) == "avx512"
    tables = []
    for workload in arguments.workloads:
        tools = arguments.tools or default_tools(workload, has_avx512)
        seeds = arguments.seeds or (3 if workload in LARGE_K else 5)
        tables.append(measure_all(workload, tools, seeds))
        above = (pl.col("sum of squares") / of([OURS], "sum of squares") - 1) * 100
        rounded = pl.col("ms", "sum of squares").round(1)
        show(tables[-1].with_columns(rounded, above.round(3).alias("% above ours")))
    results = pl.concat(tables)
    show(ratios(results))
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
