"""Under `scale="unit"` and `"share"`, mean centres lie on the sphere with the rows."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from large_tables import assert_same
from oracles import SPHERES, frame, normal, same_partition, scaled, sphere_gains, sphere_sums

on_each_sphere = pytest.mark.parametrize("scale", SPHERES)
for_each_mean = pytest.mark.parametrize("kind", [ec.NashKMeans, ec.FuzzyCMeans])


def table_for(scale, rows, width, seed=0):
    """Rows of very different sizes."""
    values = normal(rows, width, seed) * np.exp(2 * normal(rows, 1, seed + 1))
    return values**2 if scale == "share" else values


def directions(model):
    return np.sqrt(model.cluster_centers_) if model.scale == "share" else model.cluster_centers_


def assert_equilibrium_on_the_sphere(model, X, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    rows, labels, k = scaled(X, model.scale), model.labels_, model.n_clusters
    assert set(labels) == set(range(k))
    assert np.array_equal(model.predict(X), labels)
    assert sphere_gains(rows, labels, k, weights).max() <= 1e-11 * weights.sum()
    sums = sphere_sums(rows, labels, k, weights)
    np.testing.assert_allclose(directions(model), scaled(sums, "unit"), atol=1e-9)
    cost = weights @ ((rows - directions(model)[labels]) ** 2).sum(axis=1)
    assert model.inertia_ == pytest.approx(cost, rel=1e-9, abs=1e-12)


@on_each_sphere
@for_each_mean
def test_cosine_to_the_reported_centres_gives_every_label(kind, scale):
    X = table_for(scale, 1000, 6)
    model = kind(7, scale=scale).fit(X)
    np.testing.assert_allclose(np.linalg.norm(directions(model), axis=1), 1, rtol=1e-12)
    assert np.array_equal((scaled(X, scale) @ directions(model).T).argmax(axis=1), model.labels_)
    assert model.predict(model.cluster_centers_).tolist() == list(range(7))
    assert np.array_equal(model.prototypes_[:, 3:].to_numpy(), model.cluster_centers_)


@on_each_sphere
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("rows", "width", "k"),
    [(9, 2, 1), (12, 3, 8), (200, 40, 60), (7000, 5, 9), (2000, 3, 300), (900, 64, 300)],
)
def test_no_single_move_lowers_the_cost(scale, weighted, rows, width, k):
    X = table_for(scale, rows, width)
    weights = np.random.default_rng(2).lognormal(0, 2, rows) if weighted else None
    model = ec.NashKMeans(k, scale=scale).fit(X, sample_weight=weights)
    assert_equilibrium_on_the_sphere(model, X, weights)


@on_each_sphere
@pytest.mark.parametrize("algorithm", ["s-ibrc", "fs-ibrc"])
def test_the_published_algorithms_play_the_same_game(scale, algorithm):
    X = table_for(scale, 150, 4)
    model = ec.NashKMeans(9, scale=scale, algorithm=algorithm).fit(X)
    assert_equilibrium_on_the_sphere(model, X)


@on_each_sphere
@pytest.mark.parametrize("zeros", [1, 100])
@pytest.mark.parametrize(("rows", "k"), [(6, 2), (200, 5), (900, 300)])
def test_rows_of_zeros_pull_no_centre(scale, zeros, rows, k):
    X = np.vstack([table_for(scale, rows, 4), np.zeros((zeros, 4))])
    model = ec.NashKMeans(k, scale=scale).fit(X)
    assert_equilibrium_on_the_sphere(model, X)
    np.testing.assert_allclose(np.linalg.norm(directions(model), axis=1), 1)


@pytest.mark.parametrize(("pairs", "k"), [(1, 2), (3, 2), (40, 3), (400, 300)])
def test_opposite_rows(pairs, k):
    X = np.vstack([normal(pairs, 3), -normal(pairs, 3)])
    assert_equilibrium_on_the_sphere(ec.NashKMeans(k, scale="unit").fit(X), X)


def test_a_start_whose_clusters_sum_to_zero():
    X = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])
    model = ec.NashKMeans(2, scale="unit", init=[0, 0, 1, 1]).fit(X)
    assert_equilibrium_on_the_sphere(model, X)


@for_each_mean
def test_one_cluster_of_rows_that_cancel_has_no_direction(kind):
    model = kind(1, scale="unit").fit([[3.0, 0], [-1, 0]])
    assert model.cluster_centers_.tolist() == [[0, 0]]


@on_each_sphere
@pytest.mark.parametrize("k", [3, 40])
def test_best_response_gives_each_rows_best_move(scale, k):
    X, rng = table_for(scale, 120, 3), np.random.default_rng(0)
    X[:4] = 0
    labels = np.r_[rng.integers(k, size=120 - k), np.arange(k)]
    weights = rng.lognormal(size=120)
    audit = ec.best_response(["x", "y", "z"], "label", scale=scale, weights="w")
    found = frame(X).with_columns(label=labels, w=weights).select(audit).to_series().struct.unnest()
    gains = sphere_gains(scaled(X, scale), labels, k, weights)
    np.testing.assert_allclose(found["gain"], gains.max(axis=1), atol=1e-10)
    np.testing.assert_allclose(found["gain"], gains[np.arange(120), found["cluster"]], atol=1e-10)


@on_each_sphere
def test_best_response_finds_no_move_after_a_fit(scale):
    table = frame(table_for(scale, 500, 4))
    labelled = table.with_columns(ec.nash_kmeans(table.columns, 12, scale=scale))
    audit = ec.best_response(table.columns, "cluster", scale=scale).struct.field("gain")
    assert labelled.select(audit.max()).item() == 0


@on_each_sphere
def test_a_fuzzy_centre_is_the_direction_of_its_weighted_sum(scale):
    X, weights = table_for(scale, 400, 4), np.random.default_rng(2).lognormal(size=400)
    model = ec.FuzzyCMeans(4, scale=scale, fuzziness=1.5, tol=1e-13).fit(X, sample_weight=weights)
    sums = (model.predict_proba(X) ** 1.5 * weights[:, None]).T @ scaled(X, scale)
    np.testing.assert_allclose(directions(model), scaled(sums, "unit"), atol=1e-5)


@on_each_sphere
def test_a_fit_started_from_its_own_centres_stays_there(scale):
    X = table_for(scale, 500, 4)
    model = ec.NashKMeans(6, scale=scale).fit(X)
    again = ec.NashKMeans(6, scale=scale, init=model.cluster_centers_).fit(X)
    assert np.array_equal(again.labels_, model.labels_)
    assert np.array_equal(model.refit(X).labels_, model.labels_)


@for_each_mean
def test_disk_and_dask_agree_with_memory(in_pieces, kind):
    table = pl.DataFrame(table_for("share", 600, 4))
    model = kind(3, scale="share", tol=1e-3 if kind is ec.FuzzyCMeans else 0)
    expected = kind(**model.get_params()).fit(table)
    assert_same(in_pieces(model.fit, table), expected)


def test_a_scatter_of_two_features_draws_each_centre_among_its_rows():
    table = frame(100 + table_for("share", 300, 2))
    chart = ec.plot.scatter(ec.NashKMeans(3, scale="share").fit(table), table)
    drawn = [point for points in chart.to_dict()["datasets"].values() for point in points]
    assert min(point["x"] for point in drawn) >= 100


def loose_topics(scale):
    rng = np.random.default_rng(0)
    topics = np.repeat(np.arange(4), 60)
    X = 0.73 * rng.standard_normal((4, 64))[topics] + rng.standard_normal((240, 64))
    return (np.maximum(X, 0) ** 4 if scale == "share" else X), topics


@on_each_sphere
@pytest.mark.parametrize("zeros", [1, 300])
def test_rows_of_zeros_change_no_prototype_and_are_no_exemplars(method, scale, zeros):
    clean, topics = loose_topics(scale)
    X = np.vstack([clean, np.zeros((zeros, 64))])
    model, expected = method(4, scale=scale).fit(X), method(4, scale=scale).fit(clean)
    assert same_partition(model.labels_[:240], expected.labels_)
    assert sorted(map(tuple, model.cluster_centers_)) == sorted(
        map(tuple, expected.cluster_centers_)
    )
    if method is ec.KMedoids and scale == "unit":
        assert (np.bincount(model.labels_[:240] * 4 + topics) > 50).sum() == 4
    for kind in ("extreme", "central"):
        assert model.exemplars(X, 1000, kind)["row_index"].max() == 239


@on_each_sphere
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_rows_without_a_direction_count_in_their_clusters(method, scale, gaps):
    rng = np.random.default_rng(0)
    X, weights = table_for(scale, 200, 5), rng.lognormal(size=200)
    X[:70] = 0
    X[rng.random(X.shape) < gaps] = np.nan
    model = method(3, scale=scale).fit(X, sample_weight=weights)
    labels = model.labels_
    assert np.array_equal(labels, model.predict(X))
    totals = np.bincount(labels, weights, 3)
    assert model.prototypes_["cluster_size"].to_list() == np.bincount(labels, None, 3).tolist()
    np.testing.assert_allclose(model.prototypes_["cluster_share"], totals / totals.sum())
    assert list(totals) == sorted(totals, reverse=True)
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_)
    if scale == "unit":
        for cluster, feature, mean in model.profile()["cluster", "feature", "cluster_mean"].rows():
            values = X[:, int(feature[-1])]
            present = (labels == cluster) & ~np.isnan(values)
            assert mean == pytest.approx(np.average(values[present], weights=weights[present]))


def test_disk_and_dask_count_rows_without_a_direction_too(in_pieces, method):
    X = table_for("unit", 600, 4)
    X[::7], X[::5, 1] = 0, np.nan
    expected = method(3, scale="unit").fit(frame(X))
    assert_same(in_pieces(method(3, scale="unit").fit, frame(X)), expected)


def test_rows_of_zeros_count_towards_size_limits():
    X = np.vstack([table_for("unit", 300, 4), np.zeros((20, 4))])
    model = ec.NashKMeans(4, scale="unit", max_share=0.26).fit(X)
    assert np.bincount(model.labels_).max() <= 0.26 * 320
    assert np.array_equal(model.predict(X), model.labels_)


def test_too_few_rows_with_a_direction_are_refused(method):
    with pytest.raises(ValueError, match="no row has a direction"):
        method(1, scale="unit").fit(np.zeros((5, 2)))
    with pytest.raises(ValueError, match="only 2 distinct rows"):
        method(3, scale="unit").fit([[2, 2], [3, 2], [1, 1], [0, 0]])
