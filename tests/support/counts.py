"""Sparse tables of counts, such as those of words in texts."""

import numpy as np
from scipy import sparse


def counts(rows=300, width=120, topics=6, length=8, seed=0):
    """Each row draws from its topic's columns. Some rows are copies, and some are empty."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.full(width, 0.08), topics)[rng.integers(topics, size=rows)]
    matrix = rng.multinomial(rng.poisson(length, rows), chances).astype(float)
    matrix[rng.integers(rows, size=rows // 10)] = matrix[rng.integers(rows, size=rows // 10)]
    matrix[rng.integers(rows, size=2)] = 0
    return sparse.csr_array(matrix)
