"""Every public call, beside a peer's call for the same job.

python benches/calls.py [every] [raw] [methods] [groups] [batches]
"""

import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import equiclust as ec
import faiss
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import tables
from harness import TIMED_SECONDS, Rows, percent_above, run, timed
from other_methods import methods
from sklearn.cluster import KMeans, MiniBatchKMeans

WIDTH, CLUSTERS, TRAINING_ROWS, NEAREST = 16, 8, 5000, 3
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
        Call("partial_fit", lambda X: ec.NashKMeans(k).partial_fit(X), peer, 10 * k),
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
        Call("importance", model.importance, least_rows=many),
        Call("rules", model.rules, least_rows=many),
        Call("compare", lambda X: model.compare(X, X), least_rows=many),
        Call("report", lambda X: model.report(X, folder / "report.html"), least_rows=many),
        Call("plot.scatter", lambda X: ec.plot.scatter(model, X), least_rows=many),
        Call("plot.heatmap", lambda X: ec.plot.heatmap(model, X), least_rows=many),
        Call("plot.mixture", lambda X: ec.plot.mixture(model, X), least_rows=many),
        expression("predict_expr", model.predict_expr(), peer.predict),
        expression("predict_expr, details", model.predict_expr("details"), search),
        expression("predict_expr, nearest", model.predict_expr("nearest", n=NEAREST), search),
        Call("profile, to_sql", lambda _: (model.profile(), model.to_sql()), polars_only=True),
        Call("save, load", saved, polars_only=True),
    ]


def every() -> Rows:
    """Milliseconds from each kind of input, and the peer's from an array."""
    warnings.filterwarnings("ignore", ".*by position")
    with tempfile.TemporaryDirectory() as folder:
        calls = [
            *fits(CLUSTERS),
            *uses(blobs(TRAINING_ROWS, WIDTH, CLUSTERS, 1), CLUSTERS, Path(folder)),
        ]
        for rows in (1, 1000, 1_000_000):
            table = frame(values := blobs(rows, WIDTH, CLUSTERS, 2))
            inputs = {
                "NumPy": values,
                "Polars": table,
                "pandas": pd.DataFrame(values, columns=table.columns),
            }
            for call in (call for call in calls if rows >= call.least_rows):
                row: dict[str, Any] = {"call": call.name, "rows": rows}
                for name, X in inputs.items():
                    is_taken = name == "Polars" or not call.polars_only
                    row[name] = 1000 * timed(partial(call.run, X))[0] if is_taken else None
                # Another library's idle threads spin for a while.
                yield row | {"peer": call.peer and 1000 * timed(partial(call.peer, values))[0]}
                time.sleep(TIMED_SECONDS)


def raw() -> Rows:
    """Each step of an analyst's job, on a million flights with their text and nulls."""
    import duckdb

    # Three noisy copies, so that the rows stay distinct.
    table = pl.concat([tables.raw_flights()] * 3)[:1_000_000].with_row_index("id")
    table = table.with_columns(pl.col("air_time") + np.random.default_rng(0).random(len(table)))
    features = [
        "month",
        "dep_time",
        "dep_delay",
        "arr_delay",
        "air_time",
        "distance",
        "carrier",
        "origin",
    ]
    model, database = ec.NashKMeans(8, scale="auto"), duckdb.connect()
    database.register("flights", table.to_arrow())
    steps = {
        "fit": lambda: model.fit(table, id="id", features=features),
        "choose_k, each k": lambda: ec.choose_k(model, table, [8], features=features),
        "describe": lambda: model.describe(table),
        "importance": lambda: model.importance(table),
        "rules": lambda: model.rules(table),
        "report": lambda: model.report(table),
        "compare": lambda: model.compare(table, table.reverse(), id="id"),
        "to_sql on DuckDB": lambda: database.sql(f"SELECT {model.to_sql()} FROM flights").pl(),
    }
    yield {name: timed(step)[0] for name, step in steps.items()}


def groups() -> Rows:
    """10,000 groups of 100 × 4 normal rows, against loops over the groups."""
    X = np.random.default_rng(0).standard_normal((10_000, 100, 4))
    table = pl.DataFrame(X.reshape(-1, 4)).with_columns(group=pl.int_range(pl.len()) // 100)

    def with_faiss(rows: np.ndarray, k: int) -> float:
        model = faiss.Kmeans(4, k, min_points_per_centroid=1)
        model.train(rows)
        return float(model.assign(rows)[0].sum())

    loops = {
        "scikit-learn": (X, lambda rows, k: KMeans(k, random_state=0).fit(rows).inertia_),
        "faiss": (X.astype("f4"), with_faiss),
    }
    for k in (3, 8):
        seconds, model = timed(partial(ec.NashKMeans(k).fit, table, by="group"), 2)
        over = ec.nash_kmeans(pl.exclude("group"), k).over("group")
        row = {"k": k, "by=": seconds, ".over()": timed(partial(table.select, over), 2)[0]}
        for name, (pieces, fit) in loops.items():
            seconds, error = timed(
                lambda pieces=pieces, fit=fit, k=k: sum(fit(rows, k) for rows in pieces)
            )
            row[name] = f"{seconds:.1f} ({percent_above(error, model.inertia_)})"
        yield row


def batches() -> Rows:
    """The noun topics in 80 batches. The error is above that of one fit of all rows."""
    topics = tables.noun_topics()
    whole = ec.NashKMeans(50).fit(topics).inertia_

    def stream(kind: type, rows: np.ndarray) -> Any:
        model = kind(50, random_state=0)
        return [model.partial_fit(batch) for batch in np.array_split(rows, 80)][-1]

    for order, rows in (
        ("shuffled", np.random.default_rng(0).permutation(topics)),
        ("by topic", topics),
    ):
        row = {"order": order}
        for kind in (ec.NashKMeans, MiniBatchKMeans):
            seconds, model = timed(partial(stream, kind, rows), 3)
            row[kind.__name__] = f"{seconds:.2f} ({percent_above(-model.score(topics), whole)})"
        yield row


if __name__ == "__main__":
    run(every, raw, methods, groups, batches)
