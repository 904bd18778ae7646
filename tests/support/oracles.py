"""Slow checks written from the definitions, and the tables that several test files use."""

from fractions import Fraction

import equiclust as ec
import numpy as np
import polars as pl
import polars.selectors as cs

EXPRESSIONS = {
    ec.KMaxoids: ec.k_maxoids,
    ec.KMedoids: ec.k_medoids,
    ec.NashKMeans: ec.nash_kmeans,
    ec.FuzzyCMeans: ec.fuzzy_cmeans,
    ec.Archetypes: ec.archetypes,
}
METHODS = list(EXPRESSIONS)
BY_DISTANCE = [method for method in METHODS if method is not ec.Archetypes]
SCALES = [None, "standard", "robust", "log", "share", "unit"]
SPHERES = ["share", "unit"]
FLAT_SCALES = [scale for scale in SCALES if scale not in SPHERES]


def column(values):
    return np.array(values, dtype=float)[:, None]


def normal(rows=200, width=2, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, width))


def blobs(centres, each=50, spread=0.1, seed=0):
    centres = np.array(centres, dtype=float)
    truth = np.repeat(np.arange(len(centres)), each)
    return centres[truth] + spread * normal(len(truth), centres.shape[1], seed), truth


def three_blobs():
    return blobs([[0, 0], [10, 0], [0, 10]])


def frame(X):
    return pl.DataFrame(X, schema=list("xyzuvw")[: X.shape[1]], orient="row")


def by_estimator(method, table, k, weights=None, **options):
    return method(k, **options).fit(table, sample_weight=weights).labels_.to_numpy()


def by_expression(method, table, k, weights=None, **options):
    expression = EXPRESSIONS[method](cs.all(), k, weights=weights, **options)
    return table.select(expression).to_series().to_numpy()


def same_partition(first, second):
    pairs = set(zip(first, second, strict=True))
    return len(pairs) == len(set(first)) == len(set(second))


def squared_distances(X, points):
    return np.stack([((X - point) ** 2).sum(axis=1) for point in points], axis=1)


def means_and_weights(X, labels, k, weights):
    totals = np.bincount(labels, weights, minlength=k)
    sums = np.array([weights[labels == c] @ X[labels == c] for c in range(k)])
    return sums / np.where(totals > 0, totals, 1)[:, None], totals


def sum_of_squares(X, labels, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    means, _ = means_and_weights(X, labels, labels.max() + 1, weights)
    return weights @ ((X - means[labels]) ** 2).sum(axis=1)


def costs(X, labels, k, weights=None):
    """Each row's cost of staying, and of joining each other cluster."""
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=float)
    X = X.astype(float) - np.median(X.astype(float), axis=0)
    means, totals = means_and_weights(X, labels, k, weights)
    distances, rows = squared_distances(X, means), np.arange(len(X))
    join = distances * weights[:, None] * totals / (totals + weights[:, None])
    join[rows, labels] = np.inf
    alone = np.bincount(labels, minlength=k)[labels] == 1
    rest = np.where(alone, np.inf, totals[labels] - weights)
    return distances[rows, labels] * weights * totals[labels] / rest, join


def assert_equilibrium(X, labels, k, weights=None, slack=0.0):
    stay, join = costs(X, np.asarray(labels), k, weights)
    assert np.all(join.min(axis=1) >= stay * (1 - 1e-9) - slack)


def sphere_sums(rows, labels, k, weights):
    return np.array([weights[labels == c] @ rows[labels == c] for c in range(k)])


def sphere_gains(rows, labels, k, weights=None):
    """How far 2(W - Σ‖S‖) falls if a row alone moves to each cluster. S is a cluster's sum."""
    weights = np.ones(len(rows)) if weights is None else weights
    sums, weighted = sphere_sums(rows, labels, k, weights), weights[:, None] * rows
    lengths = np.linalg.norm(sums, axis=1)
    lost = lengths[labels] - np.linalg.norm(sums[labels] - weighted, axis=1)
    won = np.stack([np.linalg.norm(total + weighted, axis=1) for total in sums], axis=1) - lengths
    gains = 2 * (won - lost[:, None])
    gains[np.arange(len(rows)), labels] = 0
    return gains


def naive_sweep(X, labels, k):
    """S-IBRC after its first partition, with every mean computed afresh for every row."""
    labels, sweeps, moved = labels.copy(), 0, True
    while moved:
        sweeps, moved = sweeps + 1, False
        for row in range(len(X)):
            stay, join = costs(X, labels, k)
            if join[row].min() < stay[row] * (1 - 1e-12):
                labels[row], moved = join[row].argmin(), True
    return labels, sweeps


def assert_maxoid_constraint(X, labels, prototypes, eligible=True):
    """Eq. 10: no row of a cluster is farther from the other prototypes than its own prototype."""
    distances = squared_distances(X, X[prototypes])
    assert np.all(distances[np.arange(len(X)), labels] <= distances.min(axis=1) * (1 + 1e-9))
    for cluster, prototype in enumerate(prototypes):
        spread = np.delete(distances, cluster, axis=1).sum(axis=1)
        assert labels[prototype] == cluster
        assert spread[(labels == cluster) & eligible].max() <= spread[prototype] * (1 + 1e-9)


def assert_optimal_mixtures(X, points, weights):
    """No prototype lies nearer along a row's residual than the mix does (Karush–Kuhn–Tucker)."""
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    mixes = weights @ points
    residuals = np.nan_to_num(X - mixes)
    slopes = residuals @ points.T - (residuals * mixes).sum(axis=1, keepdims=True)
    assert slopes.max() <= 1e-9 * np.nanvar(X, axis=0).sum()


def scaled(X, scale, training=None):
    training = X if training is None else training
    if scale == "log":
        return scaled(np.log1p(X), "standard", np.log1p(training))
    if scale == "standard":
        return X / training.std(axis=0)
    if scale == "robust":
        return X / np.subtract(*np.percentile(training, [75, 25], axis=0))
    if scale == "share":
        return scaled(np.sqrt(X), "unit")
    if scale == "unit":
        lengths = np.linalg.norm(X, axis=1, keepdims=True)
        return X / np.where(lengths > 0, lengths, 1)
    return X


def exactly(values):
    """An array of fractions, on which NumPy's arithmetic does not round."""
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, dtype=float))


def assert_exact(model, X, weights=None, spreads=1):
    """Checks a model of complete rows against its method's definition, in rational arithmetic.

    `spreads` are what its scale divides the columns by. The centres must be right to nine digits of
    their own size or their column's least, and may add their own rounding to a cost.
    """
    labels, k = np.asarray(model.labels_), model.n_clusters
    assert set(labels) == set(range(k))
    w = exactly(np.ones(len(X)) if weights is None else weights)
    are_rows = hasattr(model, "prototype_indices_")
    centres = X[model.prototype_indices_] if are_rows else model.cluster_centers_
    rows, centres = (exactly(values) / exactly(spreads) for values in (X, centres))
    tolerance, everyone = Fraction(1, 10**9), np.arange(len(X))
    members = [labels == cluster for cluster in range(k)]

    if isinstance(model, ec.NashKMeans):
        means, totals = means_and_weights_of(rows, members, w)
        sizes = np.array([abs(rows[chosen]).max(axis=0) for chosen in members])
        least = [min(abs(values[values != 0]), default=0) for values in rows.T]
        spread = np.sqrt(model.inertia_ / float(w.sum()))
        assert np.all(abs(centres - means) <= tolerance * (sizes + least + exactly(spread)))

    # Each centre's rounding, in the columns where its rows differ.
    differ = np.array([(X[chosen] != X[chosen][0]).any(axis=0) for chosen in members])
    rounding = ((abs(centres) * differ / 2**49) ** 2).sum(axis=1)
    distances = squared_distances(rows, centres)
    own = distances[everyone, labels]
    slack = tolerance * own + (rounding[labels] + rounding[distances.argmin(axis=1)]) / tolerance
    assert np.all(own <= distances.min(axis=1) + slack)
    assert abs(exactly(model.inertia_) - w @ own) <= w @ slack

    if isinstance(model, ec.NashKMeans):
        to_means = squared_distances(rows, means)
        for row, label in enumerate(labels):
            if members[label].sum() > 1:
                stay = to_means[row, label] * totals[label] / (totals[label] - w[row])
                join = np.delete(to_means[row] * totals / (totals + w[row]), label)
                assert np.all(join >= stay * (1 - tolerance) - slack[row])
    if isinstance(model, ec.KMedoids):
        means, _ = means_and_weights_of(rows, members, w)
        for cluster, chosen in enumerate(members):
            nearest = squared_distances(rows[chosen], means[[cluster]]).min()
            found = squared_distances(centres[[cluster]], means[[cluster]]).item()
            assert found <= nearest * (1 + tolerance) + rounding[cluster] / tolerance
    if isinstance(model, ec.KMaxoids) and k > 1:
        for cluster, chosen in enumerate(members):
            others = np.delete(centres, cluster, axis=0)
            steps = rows[chosen] - centres[cluster]
            gains = (steps * (rows[chosen] + centres[cluster] - 2 * others.mean(axis=0))).sum(
                axis=1
            )
            sizes = (abs(steps) * (abs(steps) + abs(centres).sum(axis=0))).sum(axis=1)
            assert np.all(gains <= tolerance * sizes)


def means_and_weights_of(rows, members, weights):
    totals = np.array([weights[chosen].sum() for chosen in members])
    return np.array([weights[chosen] @ rows[chosen] for chosen in members]) / totals[
        :, None
    ], totals


def column_means(X, labels, k, weights):
    """Each cluster's mean of the values that are present, and their weight."""
    members = (labels[:, None] == np.arange(k)) * weights[:, None]
    totals = members.T @ ~np.isnan(X)
    return np.divide(
        members.T @ np.nan_to_num(X), totals, out=np.zeros_like(totals), where=totals > 0
    ), totals


def largest_gain(X, labels, k, weights):
    """The most that one row's move lowers the sum of squares over the present values."""
    means, totals = column_means(X, labels, k, weights)
    w = weights[:, None]
    rest = totals[labels] - w
    is_shared = rest > 1e-9 * totals[labels]
    factors = np.divide(totals[labels], rest, out=np.zeros_like(rest), where=is_shared)
    stay = np.nansum((X - means[labels]) ** 2 * factors, axis=1)
    join = np.nansum((X[:, None] - means) ** 2 * totals / (totals + w[:, None]), axis=2)
    join[np.arange(len(X)), labels] = np.inf
    return (weights * (stay - join.min(axis=1))).max()


def assert_nearest(found, all_distances, n):
    """`found` has the n least of each row's distances. Near ties may come in any order."""
    distances, clusters = found
    assert distances.shape == clusters.shape == (len(all_distances), n)
    close = {"rtol": 1e-10, "atol": 1e-13}
    np.testing.assert_allclose(distances, np.sort(all_distances, axis=1)[:, :n], **close)
    np.testing.assert_allclose(distances, np.take_along_axis(all_distances, clusters, 1), **close)
    labelled = ~np.isnan(all_distances[:, 0])
    assert np.all((clusters >= 0) == labelled[:, None])
    assert np.all(np.diff(distances[labelled]) >= 0)
    assert np.all(np.diff(np.sort(clusters[labelled])) > 0)
