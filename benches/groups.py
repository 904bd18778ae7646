"""Many groups against loops of scikit-learn and faiss, and batches against `MiniBatchKMeans`.

python benches/groups.py [fits] [outputs] [scoring] [batches]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
from embeddings import noun_topics
from harness import show

Rows = Iterator[dict[str, object]]
RNG = np.random.default_rng(0)
X = RNG.standard_normal((1_000_000, 4))
TABLE = pl.DataFrame(X).with_columns(group=pl.int_range(pl.len()) // 100)
FEATURES = TABLE.columns[:4]


def least_seconds(call: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return round(min(times), 4)


def fits() -> Rows:
    import faiss
    from sklearn.cluster import KMeans

    def with_faiss(rows: np.ndarray, k: int) -> float:
        model = faiss.Kmeans(4, k, min_points_per_centroid=1)
        model.train(rows)
        return float(model.assign(rows)[0].sum())

    def row(k: int, tool: str, fit: Callable[[int], float], runs: int) -> dict[str, object]:
        errors = []
        seconds = least_seconds(lambda: errors.append(fit(k)), runs)
        return {"k": k, "tool": tool, "s": seconds, "error": round(errors[0])}

    groups = X.reshape(-1, 100, 4)
    narrow = groups.astype(np.float32)
    for k in (3, 8):
        yield row(k, "equiclust", lambda k: ec.NashKMeans(k).fit(TABLE, by="group").inertia_, 3)
        yield row(k, "faiss", lambda k: sum(with_faiss(rows, k) for rows in narrow), 2)
        yield row(
            k,
            "scikit-learn",
            lambda k: sum(KMeans(k, random_state=0).fit(rows).inertia_ for rows in groups),
            1,
        )


def outputs() -> Rows:
    def seconds(output: str, threads: int) -> float:
        clusters = ec.nash_kmeans(FEATURES, 3, output=output, n_threads=threads)
        return least_seconds(lambda: TABLE.select(clusters.over("group")))

    for output in ("label", "details", "prototypes"):
        yield {"output": output, "one thread": seconds(output, 1), "two": seconds(output, 2)}


def scoring() -> Rows:
    plain, model = ec.NashKMeans(3).fit(TABLE[FEATURES]), ec.NashKMeans(3).fit(TABLE, by="group")
    shuffled = TABLE.sample(fraction=1, shuffle=True, seed=0)
    many = ec.NashKMeans(3).fit(TABLE.with_columns(group=pl.int_range(pl.len()) // 10), by="group")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        calls = {
            "predict, no groups": lambda: plain.predict(TABLE),
            "predict by group": lambda: model.predict(TABLE),
            "the same, shuffled": lambda: model.predict(shuffled),
            "save 100,000 groups": lambda: many.save(path),
            "load them": lambda: ec.load(path),
        }
        for name, call in calls.items():
            yield {"call": name, "s": least_seconds(call, 5)}


def batches() -> Rows:
    from sklearn.cluster import MiniBatchKMeans

    topics = noun_topics()
    whole = ec.NashKMeans(50).fit(topics).inertia_

    def stream(kind: type, rows: np.ndarray) -> dict[str, object]:
        models = [kind(50, random_state=seed) for seed in range(5)]
        waiting, pieces = iter(models), np.array_split(rows, 80)
        seconds = least_seconds(lambda: list(map(next(waiting).partial_fit, pieces)), len(models))
        above = np.mean([-model.score(topics) / whole - 1 for model in models])
        return {"tool": kind.__name__, "s": seconds, "% above": round(100 * above, 2)}

    for order, rows in (("shuffled", RNG.permutation(topics)), ("by topic", topics)):
        for kind in (ec.NashKMeans, MiniBatchKMeans):
            yield {"order": order} | stream(kind, rows)


if __name__ == "__main__":
    for part in (fits, outputs, scoring, batches):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            show(pl.DataFrame(part()))
