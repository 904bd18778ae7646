"""Each row's nearest few prototypes, from `nearest` and from its expression."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from customers import customers
from oracles import SCALES, assert_nearest, frame, normal, scaled, squared_distances

TABLE = frame(normal(300, 3))


def counts(k):
    """On both sides of an eighth of the clusters, past which every distance is measured."""
    return sorted({min(n, k) for n in (1, 2, 7, max(k // 8, 1), k // 8 + 1, k)})


def assert_matches_transform(model, rows):
    for some in (rows[:1], rows[:2], rows):
        distances = np.asarray(model.transform(some))
        for n in counts(model.n_clusters):
            assert_nearest(model.nearest(some, n), distances, n)


@pytest.mark.parametrize("k", [2, 9, 63, 64, 65, 257, 600])
@pytest.mark.parametrize("width", [1, 3, 31, 32, 130])
def test_nearest_and_transform_equal_brute_force(k, width):
    centres, rows = normal(k, width), normal(150, width, seed=1)
    model = ec.NashKMeans.from_centers(centres)
    expected = np.sqrt(squared_distances(rows, centres))
    np.testing.assert_allclose(model.transform(rows), expected, rtol=1e-11, atol=1e-14)
    for length in (1, 2, 150):
        for n in counts(k):
            distances, clusters = model.nearest(rows[:length], n)
            order = expected[:length].argsort(axis=1)[:, :n]
            assert (distances.dtype, clusters.dtype) == (np.float64, np.int32)
            np.testing.assert_array_equal(clusters, order)
            assert_nearest((distances, clusters), expected[:length], n)


@pytest.mark.parametrize("width", [2, 40])
def test_close_prototypes_in_groups_far_apart_keep_their_order(width):
    """Single precision cannot tell apart the prototypes of one group."""
    groups = 1e6 * normal(4, width)
    centres = np.tile(groups, (50, 1)) + normal(200, width, seed=1)
    rows = np.tile(groups, (25, 1)) + normal(100, width, seed=2)
    expected = np.sqrt(squared_distances(rows, centres))
    distances, clusters = ec.NashKMeans.from_centers(centres).nearest(rows, 5)
    np.testing.assert_array_equal(clusters, expected.argsort(axis=1)[:, :5])
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :5], atol=1e-8)


@pytest.mark.parametrize("scale", SCALES)
def test_every_method_measures_in_its_scaled_space(method, scale):
    training, rows = np.exp(normal(300, 4)), np.exp(normal(70, 4, seed=1))
    model = method(4, scale=scale, n_init=1).fit(training)
    assert_matches_transform(model, rows)
    if method in (ec.KMaxoids, ec.KMedoids):
        prototypes = scaled(training[model.prototype_indices_], scale, training)
        expected = np.sqrt(squared_distances(scaled(rows, scale, training), prototypes))
        assert_nearest(model.nearest(rows, 3), expected, 3)


@pytest.mark.parametrize("k", [5, 70])
@pytest.mark.parametrize("missing", ["partial", "skip"])
def test_a_raw_table_with_categories_and_gaps(k, missing):
    table = customers(600)
    model = ec.NashKMeans(k, scale="auto", missing=missing).fit(table, id="customer")
    assert_matches_transform(model, table)
    first = model.nearest(table, 3)[1][:, 0]
    assert first.tolist() == model.labels_.cast(int).fill_null(-1).to_list()


@pytest.mark.parametrize(("k", "width"), [(3, 3), (100, 3), (100, 40)])
@pytest.mark.parametrize("missing", ["partial", "skip"])
def test_rows_without_a_label_get_nan_and_minus_one(k, width, missing):
    model = ec.NashKMeans.from_centers(normal(k, width), missing=missing)
    rows = normal(100, width, seed=1)
    rows[::3, 1], rows[4] = np.nan, np.nan
    unlabelled = (np.any if missing == "skip" else np.all)(np.isnan(rows), axis=1)
    distances, clusters = model.nearest(rows, 2)
    assert np.all(np.isnan(distances) == unlabelled[:, None])
    assert np.all((clusters == -1) == unlabelled[:, None])
    assert_matches_transform(model, rows)


@pytest.mark.parametrize("side", [2, 16])
@pytest.mark.parametrize("n", [1, 2, 4])
def test_ties_go_by_coordinates_as_in_predict(side, n):
    grid = np.indices((side, side)).reshape(2, -1).T.astype(float)
    centres = np.random.default_rng(0).permutation(grid)
    rows = np.vstack([grid, grid + 0.5, grid + np.array([0.5, 0])])
    model = ec.NashKMeans.from_centers(centres)
    expected = [np.lexsort((*centres.T[::-1], row))[:n] for row in squared_distances(rows, centres)]
    clusters = model.nearest(rows, n)[1]
    np.testing.assert_array_equal(clusters, expected)
    np.testing.assert_array_equal(clusters[:, 0], model.predict(rows))


@pytest.mark.parametrize("row", [[0, 0], [0, np.nan], [5, np.nan]], ids=str)
def test_a_row_as_far_from_every_direction_goes_first_where_predict_puts_it(row):
    model = ec.NashKMeans.from_centers([[3, 2], [1, 1]], scale="unit")
    assert model.nearest([row], 2)[1][0, 0] == model.predict([row])[0]


@pytest.mark.parametrize("width", [3, 70])
def test_a_centre_is_at_no_distance_from_itself(width):
    model = ec.NashKMeans(70, scale="standard").fit(normal(400, width) + 100)
    distances, clusters = model.nearest(model.cluster_centers_, 2)
    assert clusters[:, 0].tolist() == list(range(70))
    assert not distances[:, 0].any()


@pytest.mark.parametrize("n", [0, -1, 4, 10**30, 1.5, "2", True])
def test_a_bad_n_is_refused(n):
    model = ec.NashKMeans(3).fit(TABLE)
    message = "n must be (an integer|from 1 to the limit of 3)"
    with pytest.raises((ValueError, TypeError), match=message):
        model.nearest(TABLE, n)
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict_expr("nearest", n=n)


@pytest.mark.parametrize(("output", "n"), [("nearest", None), ("label", 2), ("details", 2)])
def test_n_goes_with_the_nearest_output_alone(output, n):
    with pytest.raises(TypeError, match='n= goes with output="nearest"'):
        ec.NashKMeans(3).fit(TABLE).predict_expr(output, n=n)


@pytest.mark.parametrize("engine", [None, "in-memory", "streaming"])
@pytest.mark.parametrize("n", [1, 3])
def test_the_expression_gives_a_struct_of_two_arrays(method, engine, n):
    model = method(3, n_init=1).fit(TABLE)
    expression = model.predict_expr("nearest", n=n)
    query = TABLE.lazy().select(expression)
    found = query.collect(engine=engine) if engine else TABLE.select(expression)
    fields = {"distances": pl.Array(pl.Float64, n), "clusters": pl.Array(pl.UInt32, n)}
    assert found.schema == query.collect_schema() == {"cluster": pl.Struct(fields)}
    for name, expected in zip(fields, model.nearest(TABLE, n), strict=True):
        np.testing.assert_array_equal(found["cluster"].struct[name].to_numpy(), expected)


def test_the_expression_gives_names_and_is_null_for_a_skipped_row():
    model = ec.NashKMeans.from_centers(pl.DataFrame({"x": [0, 10, 20]}), missing="skip")
    expression = model.rename({0: "low", 1: "mid", 2: "high"}).predict_expr("nearest", n=2)
    found = pl.LazyFrame({"x": [13, None, 19]}).select(expression.struct.unnest()).collect()
    assert found.rows() == [([3, 7], ["mid", "high"]), (None, None), ([1, 9], ["high", "mid"])]


def test_the_expression_takes_a_frame_without_rows():
    expression = ec.NashKMeans(3).fit(TABLE).predict_expr("nearest", n=2)
    assert TABLE.clear().select(expression).equals(TABLE.select(expression).clear())
