"""Archetypes against their definition. What all methods promise is tested with the others."""

import itertools

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from large_tables import MESSY, assert_same
from oracles import SCALES, assert_optimal_mixtures, frame, normal, scaled, squared_distances

X = np.exp(normal(600, 5))


def mixed_from(corners, rows, seed=0):
    weights = np.random.default_rng(seed).dirichlet(np.full(len(corners), 0.5), rows)
    return np.vstack([weights @ corners, corners]), np.vstack([weights, np.eye(len(corners))])


@pytest.mark.parametrize("real_rows", [False, True])
@pytest.mark.parametrize(("k", "width", "rows"), [(3, 2, 100), (5, 8, 3000), (8, 40, 20_000)])
def test_rows_mixed_from_known_corners_give_them_back(k, width, rows, real_rows):
    corners = 10 * normal(k, width, seed=k)
    table, weights = mixed_from(corners, rows)
    model = ec.Archetypes(k, real_rows=real_rows).fit(table)
    order = squared_distances(corners, model.cluster_centers_).argmin(axis=1)
    np.testing.assert_allclose(model.cluster_centers_[order], corners, atol=1e-6)
    np.testing.assert_allclose(model.mixture(table)[:, order], weights, atol=1e-6)
    assert model.explained_variance_ == pytest.approx(1)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.filterwarnings("ignore:.* by position:equiclust.DataWarning")
def test_every_archetype_is_the_convex_mix_that_its_components_list(scale):
    table = frame(X).with_columns(name=pl.format("p{}", pl.int_range(600)))
    model = ec.Archetypes(4, scale=scale).fit(table, id="name")
    parts = model.components_
    assert parts.columns == ["cluster", "row_index", "name", "weight"]
    assert parts["name"].to_list() == [f"p{row}" for row in parts["row_index"]]
    assert parts["weight"].min() > 0
    weights = np.zeros((4, 600))
    weights[parts["cluster"], parts["row_index"]] = parts["weight"]
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    rows = scaled(X, scale)
    distances = np.sqrt(squared_distances(rows, weights @ rows))
    np.testing.assert_allclose(model.transform(X), distances, atol=1e-7)


@pytest.mark.parametrize("real_rows", [False, True])
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("k", [1, 3, 9])
def test_every_rows_weights_are_optimal_and_the_largest_is_its_label(k, gaps, real_rows):
    rows = np.where(np.random.default_rng(0).random(X.shape) < gaps * (np.arange(5) > 0), np.nan, X)
    model = ec.Archetypes(k, real_rows=real_rows).fit(rows)
    weights = model.mixture(rows)
    assert_optimal_mixtures(rows, model.cluster_centers_, weights)
    assert np.array_equal(weights.argmax(axis=1), model.labels_)
    assert np.array_equal(model.predict(rows), model.labels_)
    assert model.prototypes_["cluster_size"].to_list() == np.bincount(model.labels_).tolist()
    assert model.explained_variance(rows) == pytest.approx(model.explained_variance_)


@pytest.mark.filterwarnings("ignore::equiclust.ConvergenceWarning")
@pytest.mark.parametrize("real_rows", [False, True])
def test_the_error_never_rises_between_steps(real_rows):
    fits = [
        ec.Archetypes(5, init=X[:5], max_iter=n, real_rows=real_rows).fit(X) for n in range(1, 25)
    ]
    explained = np.array([model.explained_variance_ for model in fits])
    assert np.diff(explained).min() >= -1e-12
    assert explained[-1] > explained[0]
    assert not fits[0].converged_


def test_real_rows_are_the_best_of_all_triples_on_a_small_table():
    rows = normal(14, 3)
    triples = itertools.combinations(rows, 3)
    best = max(ec.KMaxoids(3).fit(np.array(three)).explained_variance(rows) for three in triples)
    model = ec.Archetypes(3, real_rows=True).fit(rows)
    assert model.explained_variance_ == pytest.approx(best)
    assert np.array_equal(model.cluster_centers_, rows[model.prototype_indices_])
    assert model.components_["row_index"].to_list() == model.prototype_indices_.tolist()
    assert model.explained_variance_ <= ec.Archetypes(3).fit(rows).explained_variance_


@pytest.mark.parametrize("real_rows", [False, True])
def test_only_eligible_and_untrimmed_rows_enter_an_archetype(real_rows):
    rows = np.vstack([X, np.full(5, 500.0)])

    def used(trim=0.0, eligible=None):
        model = ec.Archetypes(4, real_rows=real_rows, trim=trim).fit(rows, eligible=eligible)
        return set(model.components_["row_index"])

    assert 600 in used()
    assert 600 not in used(trim=0.01)
    assert used(eligible=np.arange(601) % 7 == 0) <= set(range(0, 601, 7))


def test_a_weight_counts_as_copies():
    weights = np.random.default_rng(0).integers(0, 4, 600)
    options = {"init": ec.Archetypes(3).fit(X).cluster_centers_, "tol": 1e-12}
    weighted = ec.Archetypes(3, **options).fit(X, sample_weight=weights)
    copied = ec.Archetypes(3, **options).fit(np.repeat(X, weights, axis=0))
    assert weighted.explained_variance_ == pytest.approx(copied.explained_variance_)
    np.testing.assert_allclose(weighted.cluster_centers_, copied.cluster_centers_, atol=1e-3)


@pytest.mark.parametrize("real_rows", [False, True])
def test_a_raw_table_gives_the_same_archetypes_in_pieces_and_from_a_file(
    real_rows, in_pieces, tmp_path
):
    table = MESSY[::5].with_columns(
        kind=pl.format("level {}", pl.col("z").cast(pl.Int8, strict=False) % 3)
    )
    given = {"id": "name", "sample_weight": "w", "eligible": pl.col("y") < 9}
    options = {"scale": "auto", "real_rows": real_rows, "tol": 1e-3, "n_init": 2}
    expected = ec.Archetypes(3, **options).fit(table, **given)
    model = in_pieces(ec.Archetypes(3, **options).fit, table, **given)
    model.save(tmp_path / "model")
    for other in (model, ec.load(tmp_path / "model")):
        assert_same(other, expected)
        assert other.components_.equals(expected.components_)
        assert other.explained_variance_ == expected.explained_variance_


@pytest.mark.filterwarnings("ignore:.* by position:equiclust.DataWarning")
def test_details_give_the_weights_and_the_residual():
    table, model = frame(X), ec.Archetypes(3).fit(frame(X))
    weights = model.mixture(X)
    for expression in (model.predict_expr("details"), ec.archetypes(pl.all(), 3, output="details")):
        details = table.select(expression).to_series().struct.unnest()
        assert details["cluster"].equals(model.labels_)
        np.testing.assert_allclose(details["weights"].to_list(), weights)
        residuals = np.linalg.norm(X - weights @ model.cluster_centers_, axis=1)
        np.testing.assert_allclose(details["residual"], residuals, atol=1e-9)


def test_choose_k_reports_the_explained_variance():
    table, _ = mixed_from(10 * normal(4, 6), 300)
    figures = ec.choose_k(ec.Archetypes(), table, range(2, 8))
    explained = figures["explained_variance"]
    assert figures.filter("recommended")["k"].item() == 4
    assert explained[0] < explained[1] < explained[2] == pytest.approx(1)


@pytest.mark.parametrize("last", [5, 8])
def test_the_number_of_corners_is_recommended_under_noise(last):
    table, _ = mixed_from(normal(4, 8), 400)
    figures = ec.choose_k(
        ec.Archetypes(n_init=1), table + 0.1 * normal(404, 8, 1), range(2, last + 1)
    )
    assert figures.filter("recommended")["k"].item() == 4


def test_too_many_archetypes_are_refused():
    with pytest.raises(ValueError, match="limit of 1024"):
        ec.Archetypes(1025).fit(normal(2000))
