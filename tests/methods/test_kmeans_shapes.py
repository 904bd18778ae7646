"""`NashKMeans` on shapes drawn at random, so that each way of opening meets each kind of table."""

import equiclust as ec
import numpy as np
import pytest
from oracles import scaled, sphere_gains


def draw(seed):
    """Rows, their weights and the options. The table may be long, heavy-tailed or mostly copies."""
    rng = np.random.default_rng(seed)

    def between(least, most):
        return round(np.exp(rng.uniform(np.log(least), np.log(most))))

    width, k = between(2, 100), between(2, 400)
    rows = between(3 * k, min(1500 * k, max(3 * k, 3e7 / k / width), 60_000))
    distinct = rng.choice([rows, max(2 * k, rows // 12)])
    X = rng.standard_normal((distinct, width)) + rng.integers(3, size=(distinct, 1))
    X = np.exp(X * rng.choice([0.1, 1.5]))[np.arange(rows) % distinct]
    scale = rng.choice([None, None, "unit"])
    if scale is None:
        X[:, 1:][rng.random((rows, width - 1)) < rng.choice([0, 0, 1e-3, 0.1])] = np.nan
    weights = rng.lognormal(0, rng.choice([0, 1.5]), rows)
    tol, effort = rng.choice([0, 0, 0, 1e-6, 1e-3, 1]), rng.choice([0, 0.1, 1, 1])
    return X, weights, {"n_clusters": k, "scale": scale, "tol": tol, "effort": effort}


def gains(X, labels, k, weights):
    """How far the sum of squares of the known values falls if a row moves to each cluster."""
    known = weights[:, None] * ~np.isnan(X)
    X = np.nan_to_num(X)
    totals = np.array([known[labels == c].sum(axis=0) for c in range(k)])
    means = np.array([(known * X)[labels == c].sum(axis=0) for c in range(k)])
    means /= np.maximum(totals, 1e-300)
    rest = totals[labels] - known
    factors = np.divide(totals[labels], rest, out=np.zeros_like(X), where=rest > 1e-12 * known)
    stay = (known * factors * (X - means[labels]) ** 2).sum(axis=1)
    join = [
        (known * total / np.maximum(total + known, 1e-300) * (X - mean) ** 2).sum(axis=1)
        for total, mean in zip(totals, means, strict=True)
    ]
    return np.where(labels[:, None] == np.arange(k), 0, stay[:, None] - np.transpose(join))


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_ends_at_an_equilibrium_in_any_order(seed):
    X, weights, options = draw(seed)
    model = ec.NashKMeans(**options, n_threads=1).fit(X, sample_weight=weights)
    labels, k = model.labels_, model.n_clusters
    assert model.converged_
    assert set(labels) == set(range(k))
    assert np.array_equal(model.predict(X), labels)
    if options["tol"] == 0:
        gain = sphere_gains if options["scale"] else gains
        rows = scaled(X, "unit") if options["scale"] else X
        assert gain(rows, labels, k, weights).max() <= 1e-9 * (1 + model.inertia_ / len(X))

    order = np.random.default_rng(0).permutation(len(X))
    other = ec.NashKMeans(**options, n_threads=5).fit(X[order], sample_weight=weights[order])
    assert np.array_equal(other.labels_, labels[order])
    assert np.array_equal(other.cluster_centers_, model.cluster_centers_)
