"""Every public call, from NumPy, Polars and pandas, on one row, a thousand and a million.

python benches/calls.py [--rows 1 1000 1000000] [--width 16] [--clusters 8] [CALL ...]

Each call is set beside a peer's call for the same job, or else beside one pass of `predict`, on
the same input. Times are milliseconds, and the worst ratio of the three inputs is given. Memory is
the peak above the input.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import equiclust as ec
import faiss
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
from harness import anonymous_memory, show, with_peak_memory
from sklearn.cluster import KMeans

# A quick call is repeated for this many seconds, and its least time counts.
TIMED_SECONDS = 0.05
TRAINING_ROWS, NEAREST = 5000, 3
METHODS = {
    ec.NashKMeans: ec.nash_kmeans,
    ec.KMaxoids: ec.k_maxoids,
    ec.KMedoids: ec.k_medoids,
    ec.FuzzyCMeans: ec.fuzzy_cmeans,
    ec.Archetypes: ec.archetypes,
}
Run = Callable[[Any], object]


class Call(NamedTuple):
    name: str
    run: Run
    peer: Run | None = None
    least_rows: int = 1
    polars_only: bool = False


def blobs(rows: int, width: int, k: int, seed: int) -> np.ndarray:
    centres, rng = np.random.default_rng(0).normal(0, 2, (k, width)), np.random.default_rng(seed)
    return (centres[rng.integers(k, size=rows)] + rng.normal(size=(rows, width))).astype("f4")


def frame(values: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(values, [f"x{j}" for j in range(values.shape[1])], orient="row")


def expression(name: str, expr: pl.Expr, peer: Run | None = None, least_rows: int = 1) -> Call:
    return Call(name, lambda X: X.select(expr), peer, least_rows, polars_only=True)


def fits(k: int) -> list[Call]:
    def peer(X: np.ndarray) -> object:
        return KMeans(k, random_state=0).fit(X)

    found = []
    for method, function in METHODS.items():
        found.append(Call(f"{method.__name__}.fit", method(k).fit, peer, 10 * k))
        found.append(expression(function.__name__, function(pl.all(), k), peer, 10 * k))
    labels = (pl.first() > 0).cast(pl.UInt32)
    return [
        *found,
        Call("fit_predict", ec.NashKMeans(k).fit_predict, peer, 10 * k),
        Call("fit_transform", ec.NashKMeans(k).fit_transform, peer, 10 * k),
        Call("choose_k", lambda X: ec.choose_k(ec.NashKMeans(), X, [k - 1, k]), peer, 10 * k),
        expression("arg_maxoid", ec.arg_maxoid(pl.all())),
        expression("arg_medoid", ec.arg_medoid(pl.all())),
        expression("best_response", ec.best_response(cs.float(), labels)),
    ]


def uses(training: np.ndarray, k: int, folder: Path) -> list[Call]:
    model, fuzzy = ec.NashKMeans(k).fit(frame(training)), ec.FuzzyCMeans(k).fit(frame(training))
    peer = KMeans(k, random_state=0).fit(training)
    index = faiss.IndexFlatL2(training.shape[1])
    index.add(peer.cluster_centers_)

    def search(X: np.ndarray) -> object:
        return index.search(X, NEAREST)

    def saved(_: object) -> object:
        model.save(folder / "model")
        return ec.load(folder / "model")

    many = 10 * k
    return [
        Call("predict", model.predict, peer.predict),
        Call("transform", model.transform, peer.transform),
        Call("score", model.score, peer.score),
        Call("nearest", lambda X: model.nearest(X, NEAREST), search),
        Call("predict_proba", fuzzy.predict_proba, peer.transform),
        Call("mixture", model.mixture),
        Call("explained_variance", model.explained_variance, least_rows=many),
        Call("exemplars", model.exemplars, least_rows=many),
        Call("exemplars, central", lambda X: model.exemplars(X, kind="central"), least_rows=many),
        Call("refit", model.refit, KMeans(k, init=peer.cluster_centers_).fit, many),
        Call("describe", model.describe, least_rows=many),
        Call("rules", model.rules, least_rows=many),
        Call("compare", lambda X: model.compare(X, X), least_rows=many),
        Call("report", lambda X: model.report(X, folder / "report.html"), least_rows=many),
        Call("plot.scatter", lambda X: ec.plot.scatter(model, X), least_rows=many),
        Call("plot.mixture", lambda X: ec.plot.mixture(model, X), least_rows=many),
        expression("predict_expr", model.predict_expr(), peer.predict),
        expression("predict_expr, details", model.predict_expr("details"), search),
        expression("predict_expr, nearest", model.predict_expr("nearest", n=NEAREST), search),
        Call("profile, to_sql", lambda _: (model.profile(), model.to_sql()), polars_only=True),
        Call("save, load", saved, polars_only=True),
    ]


def milliseconds(run: Run, X: object) -> float:
    times = []
    while sum(times) < TIMED_SECONDS:
        started = time.perf_counter()
        run(X)
        times.append(time.perf_counter() - started)
    return 1000 * min(times)


def measure(call: Call, tables: dict[str, Any], one_pass: Run) -> dict[str, Any]:
    row: dict[str, Any] = {"call": call.name, "rows": len(tables["NumPy"]), "MB": 0}
    inputs = {name: X for name, X in tables.items() if name == "Polars" or not call.polars_only}
    for name, X in inputs.items():
        before = anonymous_memory()
        _, peak = with_peak_memory(lambda X=X: call.run(X))
        row["MB"] = max(row["MB"], (peak - before) >> 20)
        row[name] = milliseconds(call.run, X)
    # Another library's idle threads spin for a while, so it is timed last.
    peer = call.peer
    other = one_pass if peer is None else lambda X: peer(np.asarray(X))
    ratio = max(row[name] / milliseconds(other, X) for name, X in inputs.items())
    time.sleep(TIMED_SECONDS)
    return dict.fromkeys(tables) | row | {"beside": "peer" if call.peer else "predict", "×": ratio}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*")
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 1000, 1_000_000])
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--clusters", type=int, default=8)
    given = parser.parse_args()
    warnings.filterwarnings("ignore", ".*by position")
    k, training = given.clusters, blobs(TRAINING_ROWS, given.width, given.clusters, 1)
    one_pass = ec.NashKMeans(k).fit(training).predict
    with tempfile.TemporaryDirectory() as folder:
        calls = [*fits(k), *uses(training, k, Path(folder))]
        calls = [call for call in calls if call.name in (given.calls or [call.name])]
        for rows in given.rows:
            values = blobs(rows, given.width, k, 2)
            table = frame(values)
            tables = {
                "NumPy": values,
                "Polars": table,
                "pandas": pd.DataFrame(values, columns=table.columns),
            }
            found = [measure(call, tables, one_pass) for call in calls if rows >= call.least_rows]
            if found:
                times = pl.DataFrame(found).select("call", "rows", *tables, "MB", "beside", "×")
                times = times.sort("beside", "×")
                show(times.with_columns(cs.float().round_sig_figs(3)))


if __name__ == "__main__":
    main()
