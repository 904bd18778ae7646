"""Sparse rows against scikit-learn and sparsekmeans, and at large sizes.

python benches/terms.py [peers] [growth] [million]
"""

import contextlib
import io
import resource
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import equiclust as ec
import numpy as np
import polars as pl
from embeddings import texts
from harness import show
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

Rows = Iterator[dict[str, object]]


def weighted_terms(part: str, **options: Any) -> sparse.csr_matrix:
    matrix = TfidfVectorizer(min_df=2, **options).fit_transform(texts((part,)))
    return matrix[np.diff(matrix.indptr) > 0]


def baskets(rows: int, width: int, length: int) -> sparse.csr_matrix:
    """Half of a row's items are popular with all, and half with one of 2,000 tastes."""
    rng = np.random.default_rng(0)
    ranks = (width ** rng.random((rows, length), np.float32)).astype(np.int32)
    ranks[:, ::2] += rng.integers(width, size=2000, dtype=np.int32)[
        rng.integers(2000, size=(rows, 1))
    ]
    bounds = np.arange(0, ranks.size + 1, length)
    matrix = sparse.csr_matrix((np.ones(ranks.size), ranks.ravel() % width, bounds), (rows, width))
    matrix.sum_duplicates()
    return normalize(matrix)


TABLES = {
    "noun terms": lambda: weighted_terms("noun", stop_words="english"),
    "verb letters": lambda: weighted_terms("verb", analyzer="char_wb", ngram_range=(3, 4)),
    "baskets": lambda: baskets(50_000, 30_000, 16),
}


def with_sparsekmeans(X: sparse.csr_matrix, k: int) -> Any:
    from sparsekmeans import LloydKmeans

    with contextlib.redirect_stdout(io.StringIO()):
        return LloydKmeans(n_clusters=k, random_state=0).fit(X)


TOOLS: dict[str, Callable[[sparse.csr_matrix, int], Any]] = {
    "equiclust": lambda X, k: ec.NashKMeans(k).fit_predict(X),
    "equiclust, unit": lambda X, k: ec.NashKMeans(k, scale="unit").fit_predict(X),
    "scikit-learn": lambda X, k: KMeans(k, random_state=0).fit(X).labels_,
    "sparsekmeans": with_sparsekmeans,
}


def measured(tool: str, X: sparse.csr_matrix, k: int) -> dict[str, object]:
    """The rows have length 1."""
    started = time.perf_counter()
    labels = np.asarray(TOOLS[tool](X, k), int)
    seconds, rows = time.perf_counter() - started, X.shape[0]
    sums = sparse.csr_matrix((np.ones(rows), (labels, np.arange(rows)))) @ X
    norms = np.asarray(sums.power(2).sum(axis=1)).ravel()
    return {
        "k": k,
        "tool": tool,
        "s": round(seconds, 2),
        "sum of squares": round(rows - (norms / np.maximum(np.bincount(labels), 1)).sum()),
        "mean cosine": round(np.sqrt(norms).sum() / rows, 4),
    }


def peers() -> Rows:
    for name, make in TABLES.items():
        X = make()
        yield from ({"table": name} | measured(tool, X, k) for k in (26, 256) for tool in TOOLS)


def growth() -> Rows:
    for rows, length in ((30_000, 12), (300_000, 12), (30_000, 150)):
        X = baskets(rows, 50_000, length)
        yield {"rows": rows, "values": X.nnz} | measured("equiclust, unit", X, 64)


def million() -> Rows:
    found = measured("equiclust, unit", baskets(1_000_000, 200_000, 20), 1000)
    yield found | {"peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000}


if __name__ == "__main__":
    for part in (million, growth, peers):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            show(pl.DataFrame(part()))
