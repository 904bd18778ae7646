"""Fuzzy c-means against its definition and scikit-fuzzy."""

import re

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import column, frame, normal, same_partition, squared_distances
from scipy.spatial.distance import pdist
from skfuzzy import cmeans
from sklearn.datasets import load_digits, load_iris

IRIS, DIGITS = load_iris().data, load_digits().data


def test_agrees_with_scikit_fuzzy_on_iris():
    centres, memberships, *_, objective, _, _ = cmeans(IRIS.T, 3, 2, 1e-9, 1000, seed=0)
    model = ec.FuzzyCMeans(3, fuzziness=2).fit(IRIS)
    order = squared_distances(model.cluster_centers_, centres).argmin(axis=1)
    np.testing.assert_allclose(model.cluster_centers_, centres[order], atol=2e-3)
    np.testing.assert_allclose(model.predict_proba(IRIS), memberships[order].T, atol=2e-3)
    assert model.objective_ == pytest.approx(objective[-1], rel=1e-6)


@pytest.mark.parametrize("m", [1.2, 1.5, 2, 2.7])
def test_the_result_satisfies_equations_10_and_11(m):
    X, weights = np.exp(normal(3000, 2)), np.random.default_rng(0).uniform(0.5, 2, 3000)
    model = ec.FuzzyCMeans(4, fuzziness=m, tol=0).fit(X, sample_weight=weights)
    distances = squared_distances(X, model.cluster_centers_)
    memberships = distances ** (-1 / (m - 1))
    memberships /= memberships.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(X), memberships, rtol=1e-9)
    pull = memberships**m * weights[:, None]
    np.testing.assert_allclose(model.cluster_centers_, pull.T @ X / pull.sum(0)[:, None], rtol=1e-5)
    assert model.objective_ == pytest.approx((pull * distances).sum(), rel=1e-11)


def test_centres_under_the_logarithm_are_weighted_means_there():
    X = np.exp(normal(500, 2))
    model = ec.FuzzyCMeans(3, fuzziness=2, scale="log", tol=0).fit(X)
    pull = model.predict_proba(X) ** 2
    means = pull.T @ np.log1p(X) / pull.sum(0)[:, None]
    np.testing.assert_allclose(np.log1p(model.cluster_centers_), means, rtol=1e-5)


@pytest.mark.parametrize("m", [1.001, 2])
def test_memberships_are_finite_on_a_centre_and_near_m_1(m):
    X = column([0, 0, 5, 5, 9])
    model = ec.FuzzyCMeans(3, fuzziness=m).fit(X)
    memberships = model.predict_proba(np.vstack([X, model.cluster_centers_, [[2.5], [1e6]]]))
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    np.testing.assert_allclose(memberships[5:8], np.eye(3))
    details = frame(X).select(ec.fuzzy_cmeans("x", 3, fuzziness=m, output="details")).to_series()
    np.testing.assert_allclose(details.struct.field("memberships").to_list(), memberships[:5])


@pytest.mark.parametrize("X", [DIGITS, normal(40, 2000), normal(3000, 50)], ids=range(3))
def test_default_centres_stay_distinct(X):
    model = ec.FuzzyCMeans(10).fit(X)
    assert pdist(model.cluster_centers_).min() > 0.1 * np.sqrt(model.inertia_ / len(X))
    assert len(set(model.labels_)) == 10


def test_a_collapse_warns_and_names_a_fuzziness_that_works(route):
    table = pl.DataFrame(DIGITS)
    with pytest.warns(ec.ConvergenceWarning, match="collapsed") as caught:
        route(ec.FuzzyCMeans, table, 10, fuzziness=2)
    advised = float(re.search(r"use fuzziness=([\d.]+)", str(caught[0].message))[1])
    assert len(set(route(ec.FuzzyCMeans, table, 10, fuzziness=advised))) == 10


@pytest.mark.parametrize("estimator", [ec.NashKMeans, ec.FuzzyCMeans])
def test_small_units_give_the_same_clusters(route, estimator):
    assert same_partition(route(estimator, frame(IRIS), 3), route(estimator, frame(IRIS * 1e-4), 3))


def test_twin_centres_are_parted_when_every_row_has_a_gap():
    X = np.repeat([0.0, 10, 20], 40)[:, None] + np.random.default_rng(0).normal(size=(120, 4))
    X[np.arange(120), np.arange(120) % 4] = np.nan
    model = ec.FuzzyCMeans(3, fuzziness=2, init=[[0] * 4, [15] * 4, [15] * 4]).fit(X)
    assert same_partition(model.labels_, np.repeat([0, 1, 2], 40))
