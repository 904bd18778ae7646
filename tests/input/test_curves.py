"""The curve that `scale="auto"` learns for a column of numbers."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import column, normal


def steps_between(values, model):
    """The distances in the scaled space from each value to the next."""
    assert model.n_clusters == 1 and model.n_features_in_ == 1
    sides = np.sign(np.subtract(values, model.cluster_centers_[0, 0]))
    return np.diff(sides * model.transform(column(values))[:, 0])


def test_ratings_that_are_far_apart_stay_apart():
    ratings = column(np.repeat([1, 3, 4, 5], [120, 180, 250, 450]))
    model = ec.NashKMeans(3, scale="auto").fit(ratings)
    assert model.predict(column([1, 3, 4, 5])).tolist() == [2, 1, 1, 0]
    assert model.preprocessing_["treatment"].item() == "equal steps, standardised"


@pytest.mark.parametrize("counts", [[5, 10, 30, 200, 755], [1, 2, 1], [900, *[10] * 10]])
@pytest.mark.parametrize("step", [1, 0.1, 25])
def test_a_short_scale_keeps_equal_steps(counts, step):
    scale = step * np.arange(1, len(counts) + 1)
    values = np.repeat(scale, counts)
    model = ec.NashKMeans(1, scale="auto").fit(column(values))
    np.testing.assert_allclose(steps_between(scale, model), step / values.std())


def test_the_rare_steps_of_a_nearly_constant_scale_do_not_outweigh_all_else():
    model = ec.NashKMeans(1, scale="auto").fit(column([0] * 5000 + [1, 2]))
    np.testing.assert_allclose(steps_between([0, 1, 2], model), 1 / 0.3)


def test_fences_come_from_rows_and_a_weight_counts_as_so_many_rows():
    values, counts = np.array([1, 13, 29, 34, 50]), [150, 150, 200, 250, 250]
    repeated = ec.NashKMeans(1, scale="auto").fit(column(np.repeat(values, counts)))
    weighted = ec.NashKMeans(1, scale="auto").fit(column(values), sample_weight=counts)
    slopes = steps_between(values, repeated) / np.diff(values)
    assert slopes.min() > 0.6 * slopes.max()
    np.testing.assert_allclose(steps_between(values, weighted), steps_between(values, repeated))


@pytest.mark.parametrize("rows", [1, 60, 100])
@pytest.mark.filterwarnings("ignore::equiclust.DataWarning")
def test_any_finite_value_is_fitted(method, rows):
    X = normal(100, 2)
    X[:rows, 0] = 1.7e308
    model = method(3, scale="auto").fit(pl.DataFrame(X))
    assert np.isfinite(model.cluster_centers_).all() and np.isfinite(model.inertia_)
    assert model.predict(pl.DataFrame(X)).equals(model.labels_)
    with pytest.raises(ValueError, match="within ±1e300"):
        method(3, scale={"column_0": "standard"}).fit(pl.DataFrame(X))
