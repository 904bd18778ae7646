"""Error against time: a ladder of NashKMeans settings, and the modes of faiss and superkmeans.

python benches/budget.py [WORKLOAD ...] [--seeds 3] [--chart FILE.png]

Every time includes a label for each row. Error is the sum of squares around the labels' means.
"""

import argparse
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import polars as pl
from audit import sum_of_squares
from harness import in_new_process, show
from tools import ALL_ROWS, DEFAULTS, LADDER, MODES, timed_fits
from workloads import WORKLOADS

TOOLS = LADDER | DEFAULTS | ALL_ROWS | MODES
COLOURS = {
    "equiclust": "#0072b2",
    "faiss": "#d55e00",
    "superkmeans": "#009e73",
    "e-means": "#cc79a7",
}
SHAPES = {
    "tol and effort": "circle",
    "default": "square",
    "all rows": "diamond",
    "hierarchical": "triangle-up",
    "quantised": "cross",
}


def measure(tool: str, workload: str, seeds: int) -> tuple[float, float]:
    elapsed, X, partitions = timed_fits(TOOLS[tool], workload, seeds)
    _, k = WORKLOADS[workload]
    return elapsed, float(np.median([sum_of_squares(X, labels, k) for labels in partitions]))


def measure_all(workload: str, seeds: int) -> pl.DataFrame:
    rows = []
    for tool in TOOLS:
        try:
            rows.append((workload, tool, *in_new_process(measure, tool, workload, seeds)))
        except (BrokenProcessPool, RuntimeError, ValueError) as error:
            # Not every quantiser takes every width.
            if tool not in MODES:
                raise
            print(f"{tool} cannot fit {workload}: {error}\n")
    table = pl.DataFrame(rows, ["workload", "tool", "seconds", "error"], orient="row")
    return table.with_columns(above=(pl.col("error") / pl.col("error").min() - 1) * 100)


def verdicts(results: pl.DataFrame) -> pl.DataFrame:
    """For each peer's default, our lowest error in no more time, or else our quickest setting."""
    rows = []
    for peer in results.filter(pl.col("tool").is_in(list(DEFAULTS))).iter_rows(named=True):
        ours = results.filter(pl.col("tool").is_in(list(LADDER)), workload=peer["workload"])
        in_time = ours.filter(pl.col("seconds") <= peer["seconds"]).sort("error", "seconds")
        best = (in_time if len(in_time) else ours.sort("seconds")).row(0, named=True)
        wins = len(in_time) > 0 and best["error"] < peer["error"]
        rows.append(
            {
                "Workload": peer["workload"],
                "Peer": peer["tool"],
                "Its seconds": round(peer["seconds"], 3),
                "Our setting": best["tool"].removeprefix("equiclust, "),
                "Our seconds": round(best["seconds"], 3),
                "Our error, % above": round((best["error"] / peer["error"] - 1) * 100, 3),
                "Lower in no more time": "yes" if wins else "no",
            }
        )
    return pl.DataFrame(rows)


def mode_of(tool: str) -> str:
    if tool in LADDER:
        return "tol and effort"
    if tool in ALL_ROWS:
        return "all rows"
    mode = tool.partition(", ")[2]
    return mode if mode in SHAPES else "quantised"


def draw(results: pl.DataFrame, path: str) -> None:
    import altair as alt

    least_so_far = pl.col("error").cum_min().over("workload", "library", order_by="seconds")
    table = results.with_columns(
        library=pl.col("tool").str.split(",").list.first(),
        mode=pl.Series(map(mode_of, results["tool"])),
    ).with_columns(on_front=(pl.col("library") == "equiclust") & (pl.col("error") == least_so_far))
    base = alt.Chart(table, width=210, height=150).encode(
        x=alt.X("seconds", title="Seconds").scale(type="log").axis(grid=False, format="~g"),
        y=alt.Y("above", title="% above the lowest").scale(type="sqrt").axis(tickCount=4),
        color=alt.Color("library", title=None).scale(
            domain=list(COLOURS), range=list(COLOURS.values())
        ),
    )
    shape = alt.Shape("mode", title=None).scale(domain=list(SHAPES), range=list(SHAPES.values()))
    front = base.transform_filter("datum.on_front").mark_line(interpolate="step-after")
    points = base.mark_point(filled=True, size=55, opacity=0.85).encode(shape=shape)
    title = "Sum of squares against time: lower and further left is better"
    panels = alt.Facet("workload", sort=list(WORKLOADS), title=title)
    chart = (front + points).facet(panels, columns=3)
    chart = chart.resolve_scale(x="independent", y="independent").configure_legend(orient="top")
    chart.save(path, scale_factor=1.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--chart")
    arguments = parser.parse_args()
    tables = []
    for workload in arguments.workloads:
        tables.append(measure_all(workload, arguments.seeds))
        rounded = tables[-1].with_columns(pl.col(pl.Float64).round(3))
        show(rounded.rename({"error": "sum of squares", "above": "% above the lowest"}))
    results = pl.concat(tables)
    show(verdicts(results))
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
