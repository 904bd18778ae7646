"""`min_share` and `max_share`: the limits hold, `predict` agrees, and the assignment is optimal."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from large_tables import MESSY, assert_same
from oracles import blobs, column, frame, normal, scaled, squared_distances
from scipy import sparse
from scipy.optimize import linprog

SKEWED = np.exp(normal(400, 3))
RNG = np.random.default_rng(0)
TABLES = {
    "skewed": SKEWED,
    "one feature": SKEWED[:, :1],
    "long": np.exp(normal(30_001, 4)).astype(np.float32),
    "wide": normal(500, 90),
    "far blobs": np.vstack([normal(900), 1000 + normal(60), -1000 + normal(3)]),
    "a grid": np.indices((12, 12)).reshape(2, -1).T,
    "gaps": np.where(RNG.random((900, 4)) < [0, 0.3, 0.3, 0.3], np.nan, np.exp(normal(900, 4))),
}


def shares(model, X, weights=None):
    assert np.array_equal(model.predict(X), model.labels_)
    totals = np.bincount(model.labels_, weights, model.n_clusters)
    return totals / totals.sum()


def least_cost(distances, least, most):
    """The transport problem as a linear program."""
    rows, k = distances.shape
    sizes = sparse.kron(np.ones((1, rows)), sparse.eye(k))
    return linprog(
        distances.ravel(),
        A_ub=sparse.vstack([sizes, -sizes]),
        b_ub=np.repeat([most, -least], k),
        A_eq=sparse.kron(sparse.eye(rows), np.ones((1, k))),
        b_eq=np.ones(rows),
    ).fun


@pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(("least", "most"), [(0.15, None), (None, 0.25), (0.18, 0.22)])
def test_every_cluster_is_within_the_limits(X, least, most):
    found = shares(ec.NashKMeans(5, min_share=least, max_share=most).fit(X), X)
    assert found.min() >= (least or 1e-9)
    assert found.max() <= (most or 1)


@pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("k", [2, 3, 7, 40])
def test_equal_limits_give_equal_sizes_to_within_a_row(X, k):
    model = ec.NashKMeans(k, min_share=1 / k, max_share=1 / k).fit(X)
    assert np.ptp(np.round(shares(model, X) * len(X))) <= 1


@pytest.mark.parametrize("scale", [None, "log", "unit"])
@pytest.mark.parametrize(("least", "most"), [(60, 400), (1, 90), (80, 80)])
def test_centres_are_means_and_no_other_assignment_within_the_limits_is_better(least, most, scale):
    model = ec.NashKMeans(5, min_share=least / 400, max_share=most / 400, scale=scale).fit(SKEWED)
    rows, centres = scaled(SKEWED, scale), scaled(model.cluster_centers_, scale, SKEWED)
    means = np.array([rows[model.labels_ == cluster].mean(axis=0) for cluster in range(5)])
    np.testing.assert_allclose(centres, scaled(means, "unit") if scale == "unit" else means)
    assert model.inertia_ == pytest.approx(
        least_cost(squared_distances(rows, centres), least, most)
    )
    assert model.score(SKEWED) == pytest.approx(-model.inertia_)


def test_limits_that_do_not_bind_change_nothing():
    X, _ = blobs([[0, 0], [5, 0], [0, 5]], spread=2)
    assert (
        ec.NashKMeans(3, min_share=0.1, max_share=0.6)
        .fit(X)
        .prototypes_.equals(ec.NashKMeans(3).fit(X).prototypes_)
    )


@pytest.mark.parametrize("seed", range(5))
def test_limits_count_weights_and_keep_copies_together(seed):
    rng = np.random.default_rng(seed)
    weights = rng.exponential(size=400)
    found = shares(
        ec.NashKMeans(6, min_share=0.15, max_share=0.18).fit(SKEWED, sample_weight=weights),
        SKEWED,
        weights,
    )
    assert 0.15 <= found.min() <= found.max() <= 0.18
    model = ec.NashKMeans(4, min_share=0.25, max_share=0.25).fit(SKEWED, sample_weight=weights)
    assert abs(shares(model, SKEWED, weights) - 0.25).max() <= weights.max() / weights.sum()
    counts = rng.poisson([1, 2, 0.5], (20_000, 3))
    found = shares(ec.NashKMeans(5, min_share=0.17, max_share=0.23).fit(counts), counts)
    assert 0.17 <= found.min() <= found.max() <= 0.23


def test_a_row_with_many_copies_gets_a_cluster_that_has_room_for_them():
    X = np.vstack([np.zeros((380, 3)), SKEWED, np.exp(normal(220, 3, seed=1))])
    assert shares(ec.NashKMeans(3, max_share=0.4).fit(X), X).max() <= 0.4


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (SKEWED, {"min_share": 0.3}, "4 clusters cannot each have min_share=0.3; use at most 1/4"),
        (SKEWED, {"max_share": 0.2}, "cannot hold all rows; use at least 1/4"),
        (SKEWED, {"min_share": 5}, "a share from 0 to 1"),
        (SKEWED, {"min_share": 0.1, "algorithm": "s-ibrc"}, 'need algorithm="auto"'),
        (column([0] * 60 + list(range(1, 41))), {"max_share": 0.5}, "row 0 has 60 copies"),
        (column([0] * 90 + list(range(1, 11))), {"min_share": 0.1}, "row 0 has 90 copies"),
        (TABLES["gaps"], {"min_share": 0.1, "scale": "unit"}, "could not count it"),
    ],
)
def test_limits_that_cannot_be_met_are_refused_with_the_cause(X, options, message):
    with pytest.raises(ValueError, match=message):
        ec.NashKMeans(4, **options).fit(X)


@pytest.mark.parametrize("options", [{"tol": 0.01}, {"max_iter": 1}, {"effort": 0}])
@pytest.mark.filterwarnings("ignore::equiclust.ConvergenceWarning")
def test_a_fit_that_ends_early_keeps_the_limits(options):
    X = TABLES["long"]
    assert shares(ec.NashKMeans(8, min_share=0.12, **options).fit(X), X).min() >= 0.12


def test_row_order_threads_the_back_end_and_a_file_change_nothing(in_pieces, tmp_path):
    table = MESSY.with_columns(kind=pl.format("level {}", pl.col("z").cast(pl.Int32) % 3))
    given = {"id": "name", "sample_weight": "w"}
    options = {"scale": "auto", "min_share": 0.16, "max_share": 0.17}
    expected = ec.NashKMeans(6, n_threads=1, **options).fit(table, **given)
    model = in_pieces(ec.NashKMeans(6, n_threads=5, **options).fit, table.reverse(), **given)
    model.save(tmp_path / "model")
    for other in (model, ec.load(tmp_path / "model")):
        assert_same(other, expected)
        assert other.predict(table).equals(expected.labels_)
        assert other.get_params()["min_share"] == 0.16


def test_a_refit_keeps_the_limits_and_on_the_same_rows_the_labels():
    model = ec.NashKMeans(5, min_share=0.18).fit(SKEWED)
    assert np.array_equal(model.refit(SKEWED).labels_, model.labels_)
    assert shares(model.refit(SKEWED**1.2), SKEWED**1.2).min() >= 0.18


def test_each_group_of_an_expression_keeps_the_limits():
    table = frame(SKEWED).with_columns(group=pl.int_range(400) % 4)
    details = ec.nash_kmeans(["x", "y", "z"], 4, min_share=0.25, output="details").over("group")
    found = table.select("group", details.alias("details")).unnest("details")
    assert found.group_by("group", "cluster").len()["len"].to_list() == [25] * 16
    assert (found["runner_up"] != found["cluster"]).all()


def test_limits_that_whole_rows_cannot_meet_are_refused():
    with pytest.raises(ValueError, match="10 rows cannot make 3 clusters of 4 to 10 rows"):
        ec.NashKMeans(3, min_share=0.33).fit(SKEWED[:10])


@pytest.mark.parametrize(
    ("X", "k"),
    [(normal(6000, 40), 300), (np.exp(normal(6000, 1)), 1100), (np.exp(normal(9000, 2)), 150)],
    ids=["wide", "one feature", "heavy tails"],
)
def test_many_equal_clusters_are_the_cheapest_at_their_prices_and_have_means(X, k):
    model = ec.NashKMeans(k, max_share=1 / k).fit(X)
    assert np.ptp(np.round(shares(model, X) * len(X))) <= 1
    means = np.array([X[model.labels_ == cluster].mean(axis=0) for cluster in range(k)])
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-9)
    distances = model.transform(X) ** 2
    rises = distances - distances[np.arange(len(X)), model.labels_][:, None]
    moves = np.array([rises[model.labels_ == cluster].min(axis=0) for cluster in range(k)])
    assert (moves + moves.T).min() >= 0, "two rows would gain by changing places"
    other = ec.NashKMeans(k, max_share=1 / k, n_threads=1).fit(X[::-1])
    assert np.array_equal(other.labels_[::-1], model.labels_)


def test_a_few_copies_leave_many_clusters_exactly_equal():
    X = normal(3000, 30)
    X[:150] = X[150:300]
    assert np.ptp(np.round(shares(ec.NashKMeans(200, max_share=1 / 200).fit(X), X) * 3000)) == 0


@pytest.mark.parametrize("seed", range(30))
def test_limits_that_some_centres_and_prices_meet_are_met(seed):
    rng = np.random.default_rng(seed)
    k, X = rng.integers(2, 6), rng.integers(1, 6, (rng.integers(30, 300), 2))
    weights = rng.lognormal(size=len(X)) if seed % 2 else np.ones(len(X))

    def drawn():
        costs = squared_distances(X, rng.uniform(1, 5, (k, 2))) + rng.normal(size=k)
        return np.bincount(costs.argmin(axis=1), weights, k) / weights.sum()

    witness = min((drawn() for _ in range(200)), key=np.ptp)
    least, most = witness.min() - 1e-9, witness.max() + 1e-9
    model = ec.NashKMeans(k, min_share=least, max_share=most).fit(X, sample_weight=weights)
    found = shares(model, X, weights)
    assert least <= found.min() <= found.max() <= most


def test_equal_sizes_of_heavy_rows_are_as_equal_as_a_looser_request_and_say_how_equal():
    X, weights = normal(40, 2), np.random.default_rng(1).uniform(1, 4, 40)
    with pytest.warns(ec.DataWarning, match="shares are from 25% to 37.5%"):
        ec.NashKMeans(3, max_share=1 / 3).fit(np.repeat(np.arange(8.0), 50)[:, None])
    loose = ec.NashKMeans(5, min_share=0.19, max_share=0.21).fit(X, sample_weight=weights)
    equal = ec.NashKMeans(5, max_share=0.2).fit(X, sample_weight=weights)
    assert abs(shares(equal, X, weights) - 0.2).max() <= abs(shares(loose, X, weights) - 0.2).max()


def test_a_row_that_outweighs_a_cluster_is_named():
    weights = np.where(np.arange(100) == 7, 33, 1)
    with pytest.raises(ValueError, match=r"cannot be met: row 7 .* 25.00% .* room for 12.50%"):
        ec.NashKMeans(8, max_share=1 / 8).fit(SKEWED[:100], sample_weight=weights)


def test_limits_that_were_not_met_give_the_nearest_shares_and_claim_no_proof():
    X = np.repeat(np.arange(8.0), 50)[:, None]
    with pytest.raises(ValueError, match=r"^found no .* from 25.00% to 37.50%"):
        ec.NashKMeans(3, max_share=0.36).fit(X)


@pytest.mark.parametrize(
    ("X", "k"), [(RNG.integers(30, size=(20_000, 2)), 5), (RNG.integers(1, 6, (500, 3)), 5)]
)
def test_copies_can_make_equal_sizes(X, k):
    assert abs(shares(ec.NashKMeans(k, max_share=1 / k).fit(X), X) * k - 1).max() <= 0.01


def test_a_far_cell_does_not_stop_the_fit():
    X = normal(1000, 2)
    X[0, 0] = 1e12
    assert shares(ec.NashKMeans(4, min_share=0.1).fit(X), X).min() >= 0.1


def test_a_group_with_fewer_rows_than_clusters_gives_each_its_own():
    table = frame(SKEWED[:43]).with_columns(group=pl.int_range(43) >= 40)
    labels = table.select(ec.nash_kmeans(["x", "y", "z"], 4, max_share=0.3).over("group"))
    assert sorted(labels["cluster"][40:]) == [0, 1, 2]
    assert labels[:40].group_by("cluster").len()["len"].max() <= 12


@pytest.mark.parametrize(("least", "most"), [(None, 1.3), (0.6, 1.4), (0.85, 1.15)])
def test_many_clusters_of_weighted_rows_meet_their_limits(least, most):
    X, weights = np.exp(normal(3000, 3)), np.random.default_rng(0).uniform(1, 9, 3000)
    model = ec.NashKMeans(100, min_share=least and least / 100, max_share=most / 100)
    found = 100 * shares(model.fit(X, sample_weight=weights), X, weights)
    assert (least or 0) <= found.min() <= found.max() <= most


@pytest.mark.parametrize(("width", "k"), [(2, 90), (16, 90), (30, 300)])
def test_equal_clusters_cross_between_groups_that_lie_far_apart(width, k):
    rng = np.random.default_rng(width)
    X = 8 * rng.normal(size=(17, width))[rng.integers(17, size=5000)] + normal(5000, width)
    model = ec.NashKMeans(k, max_share=1 / k).fit(X)
    assert np.ptp(np.round(shares(model, X) * len(X))) <= 1
    means = np.array([X[model.labels_ == cluster].mean(axis=0) for cluster in range(k)])
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-9)


def test_labels_within_the_limits_are_only_improved():
    best = ec.NashKMeans(8, max_share=1 / 8, effort=10).fit(SKEWED)
    again = ec.NashKMeans(8, max_share=1 / 8, init=best.labels_).fit(SKEWED)
    assert again.inertia_ <= best.inertia_ * (1 + 1e-12)


def test_n_init_goes_on_after_a_start_that_misses_the_limits():
    def is_met(seed, n_init):
        weights = np.random.default_rng(seed).uniform(1, 9, 60)
        model = ec.NashKMeans(6, min_share=0.1657, max_share=0.1677, n_init=n_init)
        try:
            return shares(model.fit(normal(60, 2, seed), None, weights), normal(60, 2, seed)).any()
        except ValueError as error:
            assert "found no clusters" in str(error)
            return False

    assert any(not is_met(seed, 1) and is_met(seed, 5) for seed in range(30))


@pytest.mark.filterwarnings("ignore::equiclust.DataWarning")
def test_labels_equal_predict_where_a_far_code_makes_prices_tie():
    X = np.round(np.exp(normal(2000, 3)) * [3, 100, 100])
    X[:170, 0] = 99_999_999_999
    assert shares(ec.NashKMeans(5, max_share=0.2).fit(X), X).min() > 0
    X[:170, 0] = 1e20
    with pytest.raises(ValueError, match="make a code for no data null"):
        ec.NashKMeans(5, min_share=0.19).fit(X)


@pytest.mark.filterwarnings("ignore::equiclust.DataWarning")
@pytest.mark.parametrize("seed", range(3))
def test_limits_are_met_if_equal_sizes_meet_them(seed):
    X, weights = normal(1500, 2, seed), np.random.default_rng(seed).uniform(1, 9, 1500)
    equal = shares(ec.NashKMeans(100, max_share=0.01).fit(X, None, weights), X, weights)
    least, most = equal.min() * 0.9999, equal.max() * 1.0001
    found = shares(
        ec.NashKMeans(100, min_share=least, max_share=most).fit(X, None, weights), X, weights
    )
    assert least <= found.min() <= found.max() <= most
