"""Profiles, the printed summary, exemplars, mixtures and `choose_k`."""

import re
import tracemalloc

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from equiclust._choosing.quality import agreement
from oracles import SCALES, SPHERES, blobs, frame, normal, scaled, squared_distances, three_blobs
from scipy.optimize import nnls
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X = np.exp(normal(400, 4))


@pytest.mark.parametrize("scale", SCALES)
def test_profile_ranks_the_members_in_the_space_that_was_clustered(method, scale):
    weights = np.random.default_rng(0).integers(1, 4, 400)
    model = method(3, scale=scale).fit(frame(X), sample_weight=weights)
    rows, labels = np.repeat(X, weights, axis=0), np.repeat(model.labels_.to_numpy(), weights)
    space = scaled(rows, scale)
    for (cluster,), found in model.profile(top=2).group_by("cluster"):
        z_scores = (space[labels == cluster].mean(axis=0) - space.mean(axis=0)) / space.std(axis=0)
        top = np.argsort(-np.abs(z_scores))[:2]
        assert found["feature"].to_list() == ["xyzu"[j] for j in top]
        expected = np.column_stack(
            [rows[labels == cluster].mean(axis=0), rows.mean(axis=0), z_scores]
        )
        np.testing.assert_allclose(found["cluster_mean", "overall_mean", "z_score"], expected[top])


def test_a_summary_describes_the_members_and_only_names_an_extreme_prototype():
    table = pl.DataFrame({"errors": [0] * 98 + [700, 0], "wins": [0] * 99 + [5000]})
    model = ec.KMaxoids(2).fit(
        table.with_columns(name=pl.format("p{}", pl.int_range(100))), id="name"
    )
    largest = repr(model).splitlines()[2]
    assert "p98" in largest
    assert "errors 7.07 ↑ (7)" in largest
    assert "700" not in largest
    assert "700" in ec.plot.profile(model, of="prototype").to_json()


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("scale", ["auto", "log"])
def test_a_column_with_huge_values_has_one_typical_value_in_every_line(method, scale, k):
    table = frame(np.random.default_rng(0).uniform(5e5, 3e6, (900, 2)))
    table[[0, 1, 2], "x"] = [1e9, 1e9, 1e14]
    text = repr(method(k, scale=scale).fit(table))
    [overall] = set(re.findall(r"\bx [^(]*\(([^)]*)\)", text))
    assert 1.4e6 < float(overall.replace(",", "")) < 2e6


def test_an_arrow_agrees_with_the_shares_beside_it():
    # The first cluster has the smaller mean share of z, and the larger mean root of it.
    rows = np.array([[9.0, 0, 1]] * 6 + [[0, 7, 3], [0, 10, 0]] * 2)
    text = repr(ec.NashKMeans(2, scale="share").fit(frame(rows)))
    assert "z 10% ↓ (12%)" in text


def test_under_shares_a_summary_gives_shares_whatever_the_rows_totals():
    totals = np.geomspace(1, 1000, 60)[:, None]
    table = frame(np.tile([[8, 1, 1], [1, 8, 1], [1, 1, 8]], (20, 1)) * totals)
    profile = ec.NashKMeans(3, scale="share").fit(table).profile(top=1)
    assert sorted(profile["feature", "value", "overall"].rows()) == [
        (name, "80%", "33%") for name in "xyz"
    ]


@pytest.mark.parametrize("scale", SCALES)
def test_the_profile_of_prototypes_is_in_input_units(by_distance, scale):
    weights = np.random.default_rng(0).uniform(1, 2, 400)
    model = by_distance(3, scale=scale).fit(frame(X), sample_weight=weights)
    mean = np.average(X, axis=0, weights=weights)
    ranked_in = "share" if scale == "share" else None
    space, points = scaled(X, ranked_in), scaled(model.cluster_centers_, ranked_in)
    middle = np.average(space, axis=0, weights=weights)
    deviation = np.sqrt(np.average((space - middle) ** 2, axis=0, weights=weights))
    for (cluster,), rows in model.profile(top=2, of="prototype").group_by("cluster"):
        members, prototype = model.labels_.to_numpy() == cluster, model.cluster_centers_[cluster]
        own_mean = np.average(X[members], axis=0, weights=weights[members])
        if scale in SPHERES and not hasattr(model, "prototype_indices_"):
            prototype = own_mean
        z_scores = ((points[cluster] if ranked_in else prototype) - middle) / deviation
        top = np.argsort(-np.abs(z_scores))[:2]
        assert rows["feature"].to_list() == ["xyzu"[j] for j in top]
        expected = np.column_stack([prototype, own_mean, mean, z_scores])[top]
        np.testing.assert_allclose(
            rows["prototype", "cluster_mean", "overall_mean", "z_score"], expected
        )


@pytest.mark.parametrize("top", [1, 3, 8, 20])
def test_features_that_stand_out_equally_are_ranked_in_their_order(top):
    table = np.tile(np.column_stack([X[:, :2], np.ones(400), -X[:, 0]]), 2)
    model = ec.KMedoids(5).fit(table)
    for (_,), rows in model.profile(8).group_by("cluster"):
        assert rows.equals(rows.sort(-pl.col("z_score").abs(), "feature"))
    assert model.profile(top).equals(model.profile(8).filter(pl.col("rank") <= top))


def test_printing_a_model_takes_less_memory_than_a_row_for_each_cluster():
    model = ec.NashKMeans(2000, effort=0).fit(normal(2000, 16))
    first = model.profile(1).row(0, named=True)
    tracemalloc.start()
    text, _ = repr(model), model._repr_html_()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < model.cluster_centers_.nbytes / 4
    assert f"{first['feature']} {first['prototype']:.3g}" in text.splitlines()[2]
    assert "1988 more clusters" in text


def test_central_exemplars_are_nearest_to_their_members_mean(method):
    table = frame(X).with_columns(rank=pl.format("r{}", pl.int_range(400)))
    model = method(3).fit(table, id="rank")
    exemplars = model.exemplars(table, n=3, kind="central")
    assert exemplars.columns == ["cluster", "rank", "row_index", *"xyzu", "rank_right"]
    means = np.array([X[model.labels_.to_numpy() == cluster].mean(axis=0) for cluster in range(3)])
    distances = squared_distances(X, means)
    distances[model.labels_.to_numpy()[:, None] != np.arange(3)] = np.inf
    assert exemplars["row_index"].to_list() == distances.argsort(axis=0)[:3].T.ravel().tolist()
    assert exemplars["rank"].to_list() == [1, 2, 3] * 3


def test_extreme_exemplars_meet_the_maxoid_constraint_even_in_an_interior_cluster():
    rows, _ = blobs([[0, 0], [6, 6], [-6, 6], [6, -6], [-6, -6]], spread=1)
    model, eligible = ec.NashKMeans(5).fit(rows), np.arange(250) % 2 == 0
    chosen = model.exemplars(rows, eligible=eligible)["row_index"].to_numpy()
    assert model.labels_[chosen].tolist() == [0, 1, 2, 3, 4]
    for cluster in range(5):
        spread = squared_distances(rows, np.delete(rows[chosen], cluster, axis=0)).sum(axis=1)
        assert (
            np.where((model.labels_ == cluster) & eligible, spread, 0).argmax() == chosen[cluster]
        )


def test_trim_keeps_an_outlier_from_being_an_exemplar():
    rows, _ = three_blobs()
    model, rows = ec.NashKMeans(3).fit(rows), np.vstack([rows, [[50, 0]]])
    assert 150 in model.exemplars(rows)["row_index"]
    assert 150 not in model.exemplars(rows, n=100, trim=0.02)["row_index"]


@pytest.mark.parametrize(("width", "k"), [(1, 3), (2, 8), (4, 5), (12, 10), (30, 25)])
def test_mixtures_are_optimal(width, k):
    rows = np.exp(normal(300, width))
    model = ec.KMaxoids(k, scale="standard").fit(rows)
    weights = model.mixture(rows)
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    points, rows = scaled(model.cluster_centers_, "standard", rows), scaled(rows, "standard")
    for row, ours in zip(rows, weights, strict=True):
        theirs, _ = nnls(np.vstack([points.T, np.full(k, 1e5)]), np.append(row, 1e5))
        errors = [np.sum((mix / mix.sum() @ points - row) ** 2) for mix in (ours, theirs)]
        assert errors[0] <= errors[1] + 1e-9


@pytest.mark.parametrize("far", [1e5, 1e12, 1e20, 1e100])
def test_a_far_row_or_prototype_costs_a_mixture_no_precision(far):
    square = np.array([[0.0, 0], [0, 4], [4, 0], [4, 4]])
    model = ec.KMaxoids(4).fit(square)
    mixes = model.mixture([[far, 1], [-far, -far], [3, far]]) @ model.cluster_centers_
    np.testing.assert_allclose(mixes, [[4, 1], [0, 0], [3, 4]], atol=1e-5)
    model = ec.KMaxoids(3).fit([[0, 0], [0, 4], [far, 0]])
    np.testing.assert_allclose(
        model.mixture([[-1, 1]]) @ model.cluster_centers_, [[0, 1]], atol=1e-9
    )


@pytest.mark.parametrize("scale", [None, "log", "unit"])
def test_explained_variance_is_that_of_the_mixtures(method, scale):
    model, new = method(3, scale=scale).fit(X), np.exp(normal(100, 4, seed=1))
    weights = np.random.default_rng(0).uniform(1, 2, 100)
    rows, points = scaled(new, scale, X), scaled(model.cluster_centers_, scale, X)
    if method is ec.Archetypes and scale == "unit":
        points = model.cluster_centers_
    residuals = weights @ ((rows - model.mixture(new) @ points) ** 2).sum(axis=1)
    variance = weights @ ((rows - np.average(rows, axis=0, weights=weights)) ** 2).sum(axis=1)
    assert model.explained_variance(new, weights) == pytest.approx(1 - residuals / variance)


def test_mixtures_of_frames_have_a_column_per_cluster():
    model = ec.KMaxoids(2, missing="partial").fit(frame(np.array([[0.0, 0], [0, 0], [10, 10]])))
    rows = pl.DataFrame({"x": [4.0, None, None], "y": [4.0, 9.0, None]})
    mixture = model.rename({0: "low", 1: "high"}).mixture(rows)
    assert mixture.select(pl.all().round(9)).to_dict(as_series=False) == {
        "low": [0.6, 0.1, None],
        "high": [0.4, 0.9, None],
    }


def test_a_model_prints_its_clusters_and_escapes_users_text():
    table = frame(X).rename({"x": "<b>"}).with_columns(name=pl.format("<i>{}", pl.int_range(400)))
    model = ec.KMaxoids(3, scale="log").fit(table, id="name").rename({0: "<u>"})
    assert repr(model).startswith("KMaxoids(n_clusters=3, scale='log')\ncluster")
    assert all(name in repr(model) for name in model.prototypes_["name"])
    html = model._repr_html_()
    assert "&lt;u&gt;" in html
    assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))
    assert len(repr(ec.NashKMeans(100).fit(X)).splitlines()) < 20


@pytest.mark.parametrize("far", [12, 25, 1000])
def test_no_k_is_recommended_for_splitting_off_a_handful_of_rows(far):
    rows, _ = blobs([[0, 0], [6, 0], [0, 6]], each=500, spread=1)
    table = ec.choose_k(ec.NashKMeans(), np.vstack([rows, far + normal(4)]), range(1, 7))
    # Far enough out, the four rows take a cluster at every k.
    assert table.filter("recommended")["k"].item() == 3 + (far == 1000)


def test_small_clusters_beside_large_ones_are_no_handful():
    large, _ = blobs([[0, 0], [10, 0], [5, 8]], each=2000, spread=0.6)
    small, _ = blobs([[60, 0], [75, 10], [75, -10], [90, 10], [90, -10]], each=100, spread=1)
    table = ec.choose_k(ec.NashKMeans(), np.vstack([large, small]), range(2, 12))
    assert table.filter("recommended")["k", "stability_spread"].row(0) == (8, 0)


def test_choose_k_takes_a_pipeline_and_leaves_it_unfitted():
    pipeline = make_pipeline(StandardScaler(), ec.NashKMeans())
    expected = ec.choose_k(ec.NashKMeans(), StandardScaler().fit_transform(X), [2, 3])
    assert ec.choose_k(pipeline, X, [2, 3]).equals(expected)
    assert not hasattr(pipeline[0], "mean_")


@pytest.mark.parametrize("copies", [1, 30])
def test_choose_k_gives_the_k_that_are_possible(method, copies):
    rows = np.repeat(X[:6], copies, axis=0)
    for estimator in (method(), make_pipeline(StandardScaler(), method())):
        with pytest.warns(UserWarning, match="k = 7 to 10 cannot be .* 6 distinct rows") as said:
            table = ec.choose_k(estimator, rows, range(2, 11))
        assert (len(said), table["k"].to_list()) == (1, [2, 3, 4, 5, 6])
        assert table["recommended"].sum() == 1
        assert table["stability"][-1] == (None if copies == 1 else 1)
    with pytest.raises(ValueError, match="only 6 distinct rows"):
        ec.choose_k(method(), rows, [7, 8])


def test_choose_k_with_few_eligible_rows_or_size_limits():
    rows, truth = three_blobs()
    eligible = np.diff(truth, prepend=-1) != 0
    with pytest.warns(UserWarning, match="k = 4 to 5 cannot be .* eligible"):
        table = ec.choose_k(ec.KMaxoids(), rows, range(2, 6), eligible=eligible)
    assert table["k", "recommended"].rows() == [(2, False), (3, True)]
    with pytest.warns(UserWarning, match="k = 2, 6 to 7 cannot be"):
        table = ec.choose_k(ec.NashKMeans(min_share=0.18, max_share=0.4), rows, range(2, 8))
    assert table["k"].to_list() == [3, 4, 5]


def test_choose_k_finds_the_true_number():
    rows, truth = blobs([[i, j] for i in range(5) for j in range(3)], each=400, spread=0.12)
    table = ec.choose_k(ec.NashKMeans(), rows, range(12, 19))
    assert table.columns == [
        "k",
        "inertia",
        "silhouette",
        "smallest_share",
        "stability",
        "stability_spread",
        "weakest",
        "separated",
        "recommended",
    ]
    assert table.filter("recommended")["k"].item() == 15
    best = table.row(table["silhouette"].arg_max(), named=True)
    assert best["k"] == 15
    assert best["silhouette"] == pytest.approx(silhouette_score(rows, truth), abs=0.01)
    assert best["stability"] > 0.99 > table["stability"][0]
    assert best["inertia"] == ec.NashKMeans(15).fit(rows).inertia_
    assert table.equals(ec.choose_k(ec.NashKMeans(), rows[::-1], range(12, 19)))


def test_choose_k_with_one_cluster_gaps_and_scaling(method):
    table = frame(X).with_columns(pl.when(pl.col("x") < 5).then("x"), name=pl.lit("a"))
    result = ec.choose_k(method(scale="log", missing="skip"), table, [1, 3], id="name")
    labels = method(3, scale="log", missing="skip").fit(table, id="name").labels_.drop_nulls()
    expected = silhouette_score(scaled(X[X[:, 0] < 5], "log"), labels)
    assert result["silhouette"].to_list() == [None, pytest.approx(expected)]


def test_choose_k_covers_a_tiny_cluster():
    rows = np.vstack([normal(200_000), np.full((10, 2), 100.0)])
    result = ec.choose_k(ec.NashKMeans(), rows, [3]).row(0, named=True)
    assert result["smallest_share"] == 10 / 200_010
    assert 0.2 < result["silhouette"] < 0.4


def test_the_stability_index_is_the_adjusted_rand_index():
    first, second = np.random.default_rng(0).integers(4, size=(2, 500), dtype=np.uint32)
    second = np.maximum(first, second)
    assert agreement(first, second)[0] == pytest.approx(adjusted_rand_score(first, second))


def test_repeated_rows_are_stable():
    assert ec.choose_k(ec.NashKMeans(), np.repeat(np.eye(6), 200, axis=0), [6])["stability"][0] == 1


@pytest.mark.filterwarnings("ignore:.* had no gap in the fit:equiclust.DataWarning")
def test_rows_that_cannot_be_exemplars_give_an_empty_table():
    model = ec.NashKMeans(2, missing="skip").fit(frame(X))
    for rows in (frame(X).clear(), frame(X).with_columns(x=None)):
        assert model.exemplars(rows).shape == (0, 7)
