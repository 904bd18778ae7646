"""Our centres as a vector index: recall beside an index that faiss trained, and scoring times.

python benches/index.py [recall] [scoring] [--workloads glosses-4096 ...] [--seeds 3]
"""

import argparse
import time

import numpy as np
import polars as pl
from harness import in_new_process, seconds, show
from numpy.typing import NDArray
from workloads import WORKLOADS, Table

EMBEDDINGS = ["glosses-1024", "glosses-4096", "sentences-1024"]
QUERIES, NEIGHBOURS = 2000, 10
# The shares of the rows that a query scans, on average.
BUDGETS = [0.0025, 0.005, 0.01, 0.02, 0.05]
# Faiss sums in f32, in an order that depends on the index.
SAME_SIMILARITY = 1e-5


def split(workload: str) -> tuple[Table, Table, int]:
    """The rows to index, queries that are not among them, and k."""
    load, k = WORKLOADS[workload]
    X = np.random.default_rng(0).permutation(load())
    return X[QUERIES:], X[:QUERIES], k


def our_centres(workload: str, seed: int) -> tuple[float, Table]:
    import equiclust as ec

    X, _, k = split(workload)
    started = time.perf_counter()
    model = ec.NashKMeans(k, scale="unit", random_state=seed).fit(X)
    return time.perf_counter() - started, model.cluster_centers_.astype(np.float32)


def faiss_centres(workload: str, seed: int) -> tuple[float, Table]:
    """For the inner product, faiss keeps its centres on the sphere too."""
    import faiss

    X, _, k = split(workload)
    index = faiss.index_factory(X.shape[1], f"IVF{k},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.seed = seed
    index.cp.min_points_per_centroid = 1  # It only decides whether faiss prints a warning.
    started = time.perf_counter()
    index.train(X)
    return time.perf_counter() - started, index.quantizer.reconstruct_n(0, k)


def recalls(workload: str, centres: Table) -> NDArray[np.float64]:
    """At each budget, between the two numbers of probes around it. NaN if one probe is over it."""
    import faiss

    X, queries, k = split(workload)
    exact, _ = faiss.knn(queries, X, NEIGHBOURS, faiss.METRIC_INNER_PRODUCT)
    index = faiss.index_factory(X.shape[1], f"IVF{k},Flat", faiss.METRIC_INNER_PRODUCT)
    index.quantizer.add(centres)
    index.is_trained = True
    index.add(X)
    sizes = np.array([index.invlists.list_size(cluster) for cluster in range(k)])
    _, nearest = index.quantizer.search(queries, k)
    scanned = sizes[nearest].mean(axis=0).cumsum() / len(X)
    above = np.searchsorted(scanned, BUDGETS)
    places = np.unique(np.clip([above - 1, above], 0, k - 1))
    found = []
    for place in places:
        index.nprobe = int(place) + 1
        similarities, _ = index.search(queries, NEIGHBOURS)
        # By similarity and not by position, since some texts occur more than once.
        found.append(np.mean(similarities >= exact[:, -1:] - SAME_SIMILARITY))
    return np.interp(BUDGETS, scanned[places], found, left=np.nan)


def recall(workloads: list[str], seeds: int) -> None:
    rows = []
    for workload in workloads:
        for name, train in [("equiclust", our_centres), ("faiss", faiss_centres)]:
            runs = []
            for seed in range(seeds):
                elapsed, centres = in_new_process(train, workload, seed)
                runs.append([elapsed, *in_new_process(recalls, workload, centres)])
            rows.append((workload, name, *np.median(runs, axis=0).round(3)))
    budgets = [f"Recall@{NEIGHBOURS}, {100 * budget:g}% scanned" for budget in BUDGETS]
    show(pl.DataFrame(rows, ["Workload", "Centres", "Seconds", *budgets], orient="row"))


def our_times(workload: str, seeds: int) -> tuple[dict[str, float], Table]:
    import equiclust as ec

    load, k = WORKLOADS[workload]
    X = load()
    table = pl.DataFrame({"vector": X})
    model = ec.NashKMeans(k, tol=1e-3).fit(table)
    calls = {
        "predict": lambda _: model.predict(X),
        "score": lambda _: model.score(X),
        '"details"': lambda _: table.select(model.predict_expr("details")),
        "repr": lambda _: repr(model),
    }
    times = {name: seconds(call, seeds) for name, call in calls.items()}
    return times, model.cluster_centers_.astype(np.float32)


def faiss_time(workload: str, centres: Table, seeds: int) -> float:
    import faiss

    X, index = WORKLOADS[workload][0](), faiss.IndexFlatL2(centres.shape[1])
    index.add(centres)
    return seconds(lambda _: index.search(X, 1), seeds)


def scoring(workloads: list[str], seeds: int) -> None:
    rows = []
    for workload in workloads:
        times, centres = in_new_process(our_times, workload, seeds)
        theirs = in_new_process(faiss_time, workload, centres, seeds)
        for call, elapsed in {"faiss, exact search": theirs, **times}.items():
            rows.append((workload, call, round(elapsed * 1000, 1), round(theirs / elapsed, 2)))
    show(pl.DataFrame(rows, ["Workload", "Call", "ms", "× faiss"], orient="row"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["recall", "scoring"])
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if "recall" in arguments.parts:
        recall(arguments.workloads or EMBEDDINGS, arguments.seeds)
    if "scoring" in arguments.parts:
        scoring(arguments.workloads or ["glosses-4096"], arguments.seeds)


if __name__ == "__main__":
    main()
