"""No-data codes, rounding noise and vast ranges give the result of exact arithmetic."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import (
    FLAT_SCALES,
    SCALES,
    assert_exact,
    blobs,
    column,
    frame,
    normal,
    same_partition,
    scaled,
    squared_distances,
)

TWO_GROUPS = np.array([0.0, 1, 2, 3, 10, 11, 12, 13])
F32_MAX = float(np.finfo(np.float32).max)
CODES = [-9999.0, 1e20, 9.96921e36, -F32_MAX, 1e150]
NOISY = {
    "sum": (0.3, 0.1 + 0.2),
    "large": (3e20, np.nextafter(3e20, np.inf)),
    "float32": (1.0, float(np.nextafter(np.float32(1), np.float32(0)))),
}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("noise", NOISY)
def test_a_column_that_is_constant_up_to_rounding_is_constant(method, scale, noise, tmp_path):
    value, _ = NOISY[noise]
    noisy = np.column_stack([TWO_GROUPS, np.tile(NOISY[noise], 4)])
    clean = np.column_stack([TWO_GROUPS, np.full(8, value)])
    model, expected = (method(2, scale=scale).fit(X) for X in (noisy, clean))
    assert np.array_equal(model.labels_, expected.labels_)
    assert model.inertia_ == expected.inertia_
    if scale in (None, "standard", "robust"):
        assert same_partition(model.labels_, TWO_GROUPS > 5)
    model.save(tmp_path / "model")
    assert np.array_equal(ec.load(tmp_path / "model").transform(noisy), expected.transform(clean))
    assert model.profile()["z_score"].equals(expected.profile()["z_score"])
    if scale in FLAT_SCALES:
        assert model.profile(2).filter(feature="column_1")["z_score"].to_list() == [0, 0]


def test_expressions_ignore_rounding_too(method, route):
    table = frame(np.column_stack([TWO_GROUPS, np.tile(NOISY["sum"], 4)]))
    assert same_partition(route(method, table, 2, scale="standard"), TWO_GROUPS > 5)


@pytest.mark.parametrize("start", [1.7e12, 1.7e15])
@pytest.mark.parametrize("scale", [None, "standard", "robust"])
def test_timestamps_that_differ_by_one_are_not_constant(method, start, scale):
    X = np.column_stack([start + np.arange(8) % 2, np.zeros(8), np.arange(8) % 2 * 1e-9])
    model = method(2, scale=scale).fit(X)
    assert sorted(model.cluster_centers_[:, 0]) == [start, start + 1]


def test_quartiles_that_differ_by_rounding_are_no_spread(method):
    X, _ = blobs([[0, 0], [10, 0]])
    X[:, 1] = np.where(np.arange(100) % 10, np.tile(NOISY["sum"], 50), 0.31)
    exact = np.column_stack([X[:, 0], X[:, 1].round(2)])
    inertias = [method(2, scale="robust").fit(rows).inertia_ for rows in (X, exact)]
    assert inertias[0] == pytest.approx(inertias[1], rel=1e-4)


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("copies", [1, 7, 500])
def test_a_code_does_not_erase_its_column(method, code, copies):
    first = np.array([1, 2, 3, 101, 102, 103, *[code] * copies])
    X = np.column_stack([first, np.arange(len(first)) * 1e-3])
    model = method(3).fit(X)
    assert same_partition(model.labels_, [0, 0, 0, 1, 1, 1, *[2] * copies])
    assert_exact(model, X)
    if method is ec.NashKMeans and copies == 7:
        assert model.inertia_ == pytest.approx(4.000032)


@pytest.mark.parametrize("code", [*CODES, 1e200])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_mean_of_copies_is_that_row(by_distance, code, weighted):
    X = column([0, 1, 10, 11, *[code] * 9])
    weights = np.r_[np.ones(4), np.linspace(0.1, 0.9, 9)] if weighted else None
    model = by_distance(3).fit(X, sample_weight=weights)
    assert model.inertia_ == pytest.approx(2 if hasattr(model, "prototype_indices_") else 1, 1e-3)
    if abs(code) > 1e10 or by_distance is not ec.FuzzyCMeans:
        assert code in model.cluster_centers_


@pytest.mark.parametrize("scale", [None, "standard", "robust", "log"])
def test_a_value_that_a_whole_cluster_shares_is_reported_exactly(scale):
    X = np.repeat([[0.0, 0.1], [7.7, 0.3], [1e3, 123.456]], [5, 7, 11], axis=0)
    model = ec.NashKMeans(3, scale=scale).fit(X, sample_weight=np.linspace(0.1, 3, 23))
    assert model.cluster_centers_.tolist() == X[[22, 5, 0]].tolist()
    assert model.inertia_ == 0


@pytest.mark.parametrize("share", [0.0005, 0.5, 0.97])
@pytest.mark.parametrize("width", [2, 7, 80])
def test_rows_with_a_code_are_still_clustered_by_their_other_columns(method, share, width):
    X, truth = blobs(np.outer([0, 10], np.eye(width)[1]), each=4000, spread=0.01)
    coded = np.arange(8000) % 4000 < share * 4000
    X[coded, 0] = -F32_MAX
    model = method(4).fit(X.astype(np.float32))
    assert same_partition(model.labels_, truth + 2 * coded)
    assert np.array_equal(model.predict(X.astype(np.float32)), model.labels_)


def test_a_new_row_with_a_code_goes_to_the_centre_on_its_side(method):
    model = method(2).fit(column([0, 1, 10, 11]))
    assert model.predict(column([-1e20, 1e20])).tolist() == model.labels_[[0, 3]].tolist()


@pytest.mark.parametrize("scale", [None, "standard", "robust"])
@pytest.mark.parametrize("small", [1e-21, 1e-300])
def test_a_range_past_the_limit_is_refused_by_name(method, route, scale, small):
    table = pl.DataFrame({"wide": [*np.arange(8) * small, 1e300]})
    with pytest.raises(ValueError, match=r"column 'wide' ranges from 0e0 to 1e300.*1e250"):
        route(method, table, 3, scale=scale)


def test_tiny_probabilities_beside_ordinary_values_are_no_range_to_refuse(method):
    X, truth = blobs([[0, 0], [10, 0]])
    X[:, 1] = np.where(np.arange(100) % 50, 1, 1e-310)
    assert same_partition(method(2).fit(X).labels_, truth)


@pytest.mark.parametrize("fuzziness", ["auto", 2])
def test_fuzzy_centres_that_start_together_part(fuzziness):
    model = ec.FuzzyCMeans(2, init=[[0], [0]], fuzziness=fuzziness).fit(column([0, 1, 10, 11]))
    np.testing.assert_allclose(np.sort(model.cluster_centers_[:, 0]), [0.5, 10.5], atol=0.01)


def test_no_cluster_is_empty_when_all_start_together(by_distance):
    X, _ = blobs([[i, j] for i in range(4) for j in range(3)], each=20)
    assert len(set(by_distance(12, init=np.zeros((12, 2))).fit(X).labels_)) == 12


def test_no_cluster_is_empty_beside_a_code(method):
    X = np.tile(np.arange(13.0)[:, None], 3)
    X[[2, 7, 10, 12], 0], X[1] = 1e20, np.nan
    for seed in range(30):
        assert set(method(5, random_state=seed).fit(X).labels_) == {-1, 0, 1, 2, 3, 4}


@pytest.mark.parametrize("tiny", [1e-20, 1e-200])
def test_no_cluster_is_empty_when_a_start_is_near_rows_that_barely_differ(by_distance, tiny):
    X = column([tiny, 2 * tiny, 1, 2, 3, 4, 5])
    assert len(set(by_distance(3, init=[[0], [0], [5]]).fit(X).labels_)) == 3


def test_under_the_logarithm_the_reported_centres_assign_the_rows(by_distance):
    X = np.exp(2 * normal(1000, 3))
    model = by_distance(8, scale="log").fit(X)
    distances = squared_distances(scaled(X, "log"), scaled(model.cluster_centers_, "log", X))
    assert np.array_equal(distances.argmin(axis=1), model.labels_)
    assert model.predict(model.cluster_centers_).tolist() == list(range(8))


def outliers(model, X):
    details = pl.DataFrame(X).select(model.predict_expr("details")).to_series()
    return details.struct.field("is_outlier").to_numpy()


@pytest.mark.parametrize("estimator", [ec.NashKMeans, ec.KMedoids, ec.FuzzyCMeans])
@pytest.mark.parametrize(("each", "width", "strays"), [(15, 2, 1), (500, 1, 1), (500, 100, 3)])
def test_stray_training_rows_do_not_widen_their_cluster(estimator, each, width, strays):
    X, _ = blobs(np.outer([0, 1000], np.eye(width)[0]), each, spread=1)
    far = -58 * np.eye(width)[:1]
    model = estimator(2).fit(np.vstack([X, *[far] * strays]))
    assert outliers(model, np.vstack([far, far / 2])).all()
    assert not outliers(model, X).any()


def test_a_common_second_value_is_no_outlier(method):
    X = column([0] * 80 + [1] * 20 + [100] * 100)
    assert not outliers(method(2).fit(X), X).any()


def test_a_far_value_does_not_hide_a_rows_other_columns():
    model = ec.NashKMeans.from_centers([[0, 1], [1, 0], [2, 0.0]])
    assert model.predict([[2, -1e20], [1, -1e20]]).tolist() == [2, 1]
