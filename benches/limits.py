"""Size limits: against balanced e-means, on a million rows, and how often they are refused.

python benches/limits.py [equal] [million] [refusals]
"""

import sys
import time
from collections.abc import Iterator

import equiclust as ec
import numpy as np
import polars as pl
from embeddings import Table, glosses
from harness import anonymous_memory, in_new_process, show, with_peak_memory

REFUSAL_DRAWS, WITNESSES = 600, 300


def ours(X: Table, k: int, share: float | None) -> dict[str, float]:
    model, before, started = (
        ec.NashKMeans(k, max_share=share),
        anonymous_memory(),
        time.perf_counter(),
    )
    _, peak = with_peak_memory(lambda: model.fit(X), 0.02)
    return figures(started, model.inertia_, model.labels_) | {"MB": (peak - before) >> 20}


def e_means(X: Table, k: int) -> dict[str, float]:
    from faiss.contrib.e_means.e_means_balanced_numpy import NumpyEmeansBalanced

    model, started = NumpyEmeansBalanced(X.shape[1], k), time.perf_counter()
    model.train(X)
    distances, labels = model.assign(X)
    return figures(started, distances.sum(dtype=float), labels)


def figures(started: float, error: float, labels: np.ndarray) -> dict[str, float]:
    seconds, sizes = round(time.perf_counter() - started, 2), np.bincount(labels)
    return {"s": seconds, "error": round(error), "least": sizes.min(), "most": sizes.max()}


def equal() -> Iterator[dict[str, object]]:
    X = np.ascontiguousarray(glosses()[::2])
    for k in (100, 256, 1024, 4096):
        yield {"k": k, "tool": "equiclust"} | in_new_process(ours, X, k, 1 / k)
        yield {"k": k, "tool": "e-means"} | in_new_process(e_means, X, k)


def million() -> Iterator[dict[str, object]]:
    rng, k = np.random.default_rng(0), 16_384
    noise = rng.standard_normal((10**6, 64), np.float32)
    for blobs in (1, 200):
        X = noise + rng.standard_normal((blobs, 64), np.float32)[rng.integers(blobs, size=10**6)]
        for share in (None, 1 / k):
            yield {"blobs": blobs, "limits": share is not None} | in_new_process(ours, X, k, share)


def is_refused(seed: int) -> bool:
    """The limits are the shares that the best of some random centres and prices reach."""
    rng = np.random.default_rng(seed)
    rows, width, k = rng.integers(12, 150), rng.integers(1, 4), rng.integers(2, 8)
    X = rng.integers(1, 6, (rows * 5, width)) if seed % 3 else rng.normal(size=(rows, width))
    weights = rng.lognormal(size=len(X)) if seed % 3 < 2 else np.ones(len(X))
    distinct = np.unique(X, axis=0)
    k = min(k, len(distinct))

    def shares() -> np.ndarray:
        centres = rng.choice(distinct, k, replace=False) + rng.normal(0, 0.3, (k, width))
        costs = ((X[:, None] - centres) ** 2).sum(axis=2) + rng.normal(0, 0.3, k)
        return np.bincount(costs.argmin(axis=1), weights, k) / weights.sum()

    even = min((shares() for _ in range(WITNESSES)), key=np.ptp)
    least, most = even.min() * (1 - 1e-9), min(even.max() * (1 + 1e-9), 1)
    try:
        ec.NashKMeans(k, min_share=least or None, max_share=most).fit(X, sample_weight=weights)
    except ValueError:
        return True
    return False


def refusals() -> Iterator[dict[str, object]]:
    yield {"tables": REFUSAL_DRAWS, "refused": sum(map(is_refused, range(REFUSAL_DRAWS)))}


if __name__ == "__main__":
    for part in (equal, million, refusals):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            show(pl.DataFrame(part()))
