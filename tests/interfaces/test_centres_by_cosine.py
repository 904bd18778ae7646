"""`from_centers(scale="unit")` makes a model that labels rows by their direction."""

import equiclust as ec
import numpy as np
import pytest
from oracles import normal, scaled, squared_distances


@pytest.mark.parametrize(("k", "width"), [(1, 3), (2, 2), (7, 5), (100, 70)])
def test_a_row_goes_to_the_centre_of_greatest_cosine(by_distance, k, width, tmp_path):
    centres = normal(k, width) * np.exp(3 * normal(k, 1, seed=1))
    rows = normal(200, width, seed=2) * np.exp(3 * normal(200, 1, seed=3))
    directions, units = scaled(centres, "unit"), scaled(rows, "unit")
    model = by_distance.from_centers(centres, scale="unit")
    model.save(tmp_path / "model")
    for same in (model, ec.load(tmp_path / "model")):
        np.testing.assert_array_equal(same.predict(rows), (units @ directions.T).argmax(axis=1))
        np.testing.assert_allclose(
            same.transform(rows) ** 2, squared_distances(units, directions), atol=1e-12
        )


@pytest.mark.parametrize(
    ("centres", "scale", "message"),
    [
        ([[1, 0], [0, 0]], "unit", "all zeros"),
        ([[1, 0], [2, 0]], "unit", "direction"),
        ([[1, 0], [0, 1]], "standard", 'no scale= but "unit"'),
        ([[1, 0], [0, 1]], "share", 'no scale= but "unit"'),
    ],
)
def test_other_scales_and_centres_without_their_own_direction_are_refused(centres, scale, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.NashKMeans.from_centers(centres, scale=scale)
