"""Fits of rows with gaps, against oracles written from the definitions."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from large_tables import assert_same
from oracles import blobs, column_means, frame, largest_gain, normal, same_partition


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def partial_distances(X, points):
    return np.nansum((X[:, None] - points) ** 2, axis=2)


STRUCTURAL = np.exp(normal(4000, 6))
STRUCTURAL[STRUCTURAL[:, 0] > 2, 3:] = np.nan
TABLES = {
    "few rows": np.vstack([with_gaps(normal(40, 3), 0.3), np.full(3, np.nan)]),
    "a grid": with_gaps(np.random.default_rng(0).integers(4, size=(900, 5)).astype(float), 0.2),
    "long": with_gaps(normal(12_000, 5), 0.05).astype(np.float32),
    "wide": with_gaps(normal(500, 70), 0.5),
    "far": with_gaps(normal(600, 4) + 1e7 * (np.arange(600) % 2)[:, None], 0.1),
    "clusters that lack columns": STRUCTURAL,
}


@pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("algorithm", ["auto", "s-ibrc"])
def test_no_row_gains_by_moving_and_centres_are_means_by_column(X, weighted, algorithm):
    X = X[~np.isnan(X).all(axis=1)]
    weights = np.random.default_rng(1).lognormal(0, 1, len(X)) if weighted else np.ones(len(X))
    model = ec.NashKMeans(7, algorithm=algorithm).fit(
        X, sample_weight=weights if weighted else None
    )
    X, labels = X.astype(float), model.labels_
    means, totals = column_means(X, labels, 7, weights)
    np.testing.assert_allclose(model.cluster_centers_[totals > 0], means[totals > 0], atol=1e-7)
    own = partial_distances(X, means)[np.arange(len(X)), labels]
    assert model.inertia_ == pytest.approx(weights @ own, rel=1e-6)
    assert largest_gain(X, labels, 7, weights) < 1e-6
    assert np.array_equal(
        model.prototypes_[:, 3:].to_numpy() != model.cluster_centers_, totals == 0
    )


def test_many_clusters_reach_an_equilibrium_too():
    X = with_gaps(normal(3000, 6), 0.1)
    labels = ec.NashKMeans(300).fit_predict(X)
    assert largest_gain(X, labels, 300, np.ones(len(X))) < 1e-9


@pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)
def test_every_row_with_a_value_has_its_nearest_prototype_and_is_counted(by_distance, X):
    model = by_distance(4, **({"tol": 1e-3} if by_distance is ec.FuzzyCMeans else {})).fit(X)
    has_value = ~np.isnan(X).all(axis=1)
    assert np.array_equal(model.labels_ >= 0, has_value)
    assert np.array_equal(model.predict(X), model.labels_)
    labels = model.labels_[has_value]
    assert model.prototypes_["cluster_size"].to_list() == np.bincount(labels, minlength=4).tolist()
    distances = partial_distances(X[has_value].astype(float), model.cluster_centers_)
    np.testing.assert_allclose(
        distances[np.arange(len(labels)), labels], distances.min(axis=1), atol=1e-6
    )
    assert model.score(X) == pytest.approx(-model.inertia_)


def test_blobs_without_one_complete_row_are_recovered(method, route):
    X, truth = blobs(3 * normal(6, 40, seed=1), 150, spread=1)
    X = with_gaps(X, 0.3)
    assert np.isnan(X).any(axis=1).all()
    assert same_partition(route(method, pl.DataFrame(X), 6), truth)


def test_a_column_that_most_rows_lack_does_not_become_the_clusters(method):
    X, truth = blobs([[0, 0, 50], [12, 0, 50], [0, 12, 80]], 300, spread=1)
    X[np.random.default_rng(0).random(len(X)) < 0.65, 2] = np.nan
    assert same_partition(method(3).fit_predict(X), truth)


def test_fuzzy_centres_are_means_by_column_of_the_memberships():
    X = with_gaps(np.exp(normal(2000, 3)), 0.2)
    X = X[~np.isnan(X).all(axis=1)]
    model = ec.FuzzyCMeans(3, fuzziness=1.5, tol=0).fit(X)
    pull = model.predict_proba(X) ** 1.5
    expected = pull.T @ np.nan_to_num(X) / (pull.T @ ~np.isnan(X))
    np.testing.assert_allclose(model.cluster_centers_, expected, rtol=1e-5)


@pytest.mark.parametrize("estimator", [ec.KMaxoids, ec.KMedoids])
def test_prototypes_are_complete_rows_where_there_are_enough(estimator):
    X = with_gaps(normal(500, 4), 0.2)
    model = estimator(5).fit(X)
    assert np.array_equal(model.cluster_centers_, X[model.prototype_indices_])


@pytest.mark.parametrize("estimator", [ec.KMaxoids, ec.KMedoids])
def test_a_prototype_with_gaps_is_the_row_itself(estimator, in_pieces):
    table = pl.DataFrame(with_gaps(normal(300, 30), 0.4), nan_to_null=False).fill_nan(None)
    model = estimator(3).fit(table)
    assert model.prototypes_[:, 4:].equals(table[model.prototype_indices_])
    assert np.isfinite(model.cluster_centers_).all()
    assert_same(in_pieces(estimator(3).fit, table), model)
    assert estimator(3, init=model.prototypes_).fit(table).prototypes_.equals(model.prototypes_)


@pytest.mark.parametrize("scale", ["standard", "robust", "log"])
def test_a_scale_is_learnt_from_the_values_that_are_present(scale):
    X = with_gaps(np.exp(normal(501, 3)) * [1, 30, 900], 0.25)
    X = X[~np.isnan(X).all(axis=1)]
    curved = np.log1p(X) if scale == "log" else X
    quartiles = np.nanpercentile(curved, [25, 75], axis=0)
    spreads = quartiles[1] - quartiles[0] if scale == "robust" else np.nanstd(curved, axis=0)
    expected = np.nansum(((curved - np.nanmean(curved, axis=0)) / spreads) ** 2)
    assert ec.NashKMeans(1, scale=scale).fit(X).inertia_ == pytest.approx(expected)


@pytest.mark.parametrize("scale", ["share", "unit"])
def test_on_a_sphere_rows_with_gaps_are_counted_but_pull_no_centre(scale):
    X = with_gaps(np.exp(normal(600, 4)), 0.1)
    model, complete = (
        ec.NashKMeans(4, scale=scale).fit(rows) for rows in (X, X[~np.isnan(X).any(axis=1)])
    )
    assert sorted(map(tuple, model.cluster_centers_)) == sorted(
        map(tuple, complete.cluster_centers_)
    )
    assert model.inertia_ == pytest.approx(-model.score(X))
    assert model.prototypes_["cluster_size"].to_list() == np.bincount(model.labels_).tolist()
    np.testing.assert_allclose(model.prototypes_["cluster_share"], np.bincount(model.labels_) / 600)


def test_row_order_threads_and_the_kind_of_gap_change_nothing(method):
    X = with_gaps(np.exp(normal(9000, 4)), 0.15)
    order = np.random.default_rng(0).permutation(len(X))
    other = np.where(np.isnan(X), -X, X)[order]
    options = {"tol": 1e-3} if method is ec.FuzzyCMeans else {}
    first = method(5, n_threads=1, **options).fit(frame(X).fill_nan(None))
    second = method(5, n_threads=3, **options).fit(other)
    assert np.array_equal(first.cluster_centers_, second.cluster_centers_)
    assert np.array_equal(
        first.labels_.cast(pl.Int64).fill_null(-1).to_numpy()[order], second.labels_
    )


def test_the_summary_says_what_was_skipped():
    table = pl.DataFrame({"a": [1, 2, None, 9, 9, None], "b": [1, None, None, 8, 9, 1], "c": 0})
    summary = repr(ec.NashKMeans(2, missing="skip").fit(table))
    assert "3 rows were left out for gaps in a (2), b (2)" in summary
    assert "left out" not in repr(ec.NashKMeans(2).fit(table))


def test_best_response_audits_rows_with_gaps():
    X = with_gaps(normal(200, 4), 0.2)
    X = X[~np.isnan(X).all(axis=1)]
    labels = np.arange(len(X)) % 3
    audit = frame(X).select(ec.best_response(pl.all(), pl.lit(pl.Series(labels))))
    gains = audit.unnest("best_response")["gain"]
    assert gains.max() == pytest.approx(largest_gain(X, labels, 3, np.ones(len(X))))


def test_exemplars_with_fewer_gaps_come_first():
    X = with_gaps(normal(300, 3), 0.3)
    for kind in ("central", "extreme"):
        found = ec.NashKMeans(3).fit(X).exemplars(X, 300, kind)
        gaps = found.select("cluster", gaps=pl.sum_horizontal(pl.nth(3, 4, 5).is_nan()))
        assert gaps.equals(gaps.sort("cluster", "gaps"))


@pytest.mark.parametrize("k", [40, 255, 256])
def test_rows_that_tie_between_clusters_still_end_at_an_equilibrium(k):
    X = with_gaps(np.random.default_rng(k).integers(3, size=(1500, 8)).astype(float), 0.2)
    model = ec.NashKMeans(k).fit(X)
    assert model.converged_
    assert np.array_equal(model.predict(X), model.labels_)
    assert largest_gain(X, model.labels_, k, np.ones(len(X))) < 1e-9


def test_rows_that_agree_wherever_both_have_values_do_not_fill_another_cluster(by_distance):
    with pytest.raises(ValueError, match=r"only 2 clusters .* wherever both have values"):
        by_distance(3).fit([[np.nan, 2], [1, np.nan], [np.nan, 0]])
