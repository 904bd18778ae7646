"""Half floats and bytes give exactly the results of the same values as float64."""

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import normal

TYPES = {"float16": pl.Float16, "int8": pl.Int8, "uint8": pl.UInt8}


@pytest.fixture(params=TYPES)
def dtype(request):
    return request.param


def narrow(dtype, rows, width, seed=0):
    """Loose groups. The integers reach both ends of their type."""
    values = normal(rows, width, seed) + normal(6, width, seed=9)[np.arange(rows) % 6]
    if dtype == "float16":
        return values.astype(dtype)
    least = np.iinfo(dtype).min
    return (np.clip(50 * values + 128, 0, 255).round() + least).astype(dtype)


def vectors(values):
    table = pl.DataFrame({"v": values})
    assert table.schema["v"].inner == TYPES.get(values.dtype.name, pl.Float64)
    return table


def assert_same_model(model, expected):
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert (model.inertia_, model.n_iter_) == (expected.inertia_, expected.n_iter_)


@pytest.mark.parametrize("wrap", [np.asarray, vectors], ids=["numpy", "polars"])
@pytest.mark.parametrize("scale", [None, "unit"])
@pytest.mark.parametrize(("width", "k"), [(5, 4), (63, 40), (64, 4), (131, 70)])
def test_fits_and_predictions_equal_those_of_float64(dtype, wrap, scale, width, k):
    values, new = narrow(dtype, 700, width), narrow(dtype, 100, width, seed=1)
    expected = ec.NashKMeans(k, scale=scale).fit(wrap(values.astype(float)))
    model = ec.NashKMeans(k, scale=scale).fit(wrap(values))
    assert_same_model(model, expected)
    assert_same_model(ec.NashKMeans(k, scale=scale).fit(wrap(values), memory_limit="1MB"), expected)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    rows, wide = wrap(new), wrap(new.astype(float))
    np.testing.assert_array_equal(model.predict(rows), expected.predict(wide))
    np.testing.assert_array_equal(model.transform(rows), expected.transform(wide))
    np.testing.assert_array_equal(model.nearest(rows, 3), expected.nearest(wide, 3))


@pytest.mark.parametrize("scale", [None, "unit"])
@pytest.mark.parametrize("width", [5, 70])
def test_every_method_reads_them_and_its_model_saves(method, dtype, scale, width, tmp_path):
    values = narrow(dtype, 200, width)
    table = vectors(values)
    expected = method(3, scale=scale, n_init=1).fit(vectors(values.astype(float)))
    in_memory = method(3, scale=scale, n_init=1).fit(table)
    on_disk = method(3, scale=scale, n_init=1).fit(table.lazy(), memory_limit="1MB")
    on_disk.save(tmp_path / "model")
    for model in (in_memory, on_disk, ec.load(tmp_path / "model")):
        assert_same_model(model, expected)
        assert model.prototypes_.rows() == expected.prototypes_.rows()
        assert table.select(model.predict_expr())["cluster"].equals(expected.labels_)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda values: values[::-1, ::2],
        lambda values: values.astype(values.dtype.newbyteorder()),
        pl.DataFrame,
    ],
    ids=["by column", "strided", "other byte order", "plain columns"],
)
def test_the_order_in_memory_changes_nothing(dtype, arrange):
    values = narrow(dtype, 300, 140)
    expected = ec.NashKMeans(5).fit(arrange(values.astype(float)))
    assert_same_model(ec.NashKMeans(5).fit(arrange(values)), expected)


@pytest.mark.filterwarnings("ignore::equiclust.DataWarning")
@pytest.mark.parametrize("width", [3, 70])
def test_every_finite_half_float_is_read_exactly(width):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = np.resize(halves[np.isfinite(halves)], (2**16 // width, width))
    model = ec.NashKMeans.from_centers(np.eye(2, width) * 1e-6)
    np.testing.assert_array_equal(model.transform(values), model.transform(values.astype(float)))


@pytest.mark.parametrize("missing", ["partial", "skip"])
def test_nulls_in_some_batches_on_disk(dtype, missing):
    """A batch of integers with a null is stored as floats, and its neighbours are not."""
    table = pl.DataFrame(narrow(dtype, 30_000, 4), schema=list("abcd"))
    row = pl.int_range(pl.len())
    table = table.with_columns(pl.when(~row.is_in([9_000, 9_001, 21_000])).then("b"), w=row % 3)
    options = {"missing": missing, "n_init": 1}
    expected = ec.KMedoids(4, **options).fit(table.cast(pl.Float64), sample_weight="w")
    model = ec.KMedoids(4, **options).fit(table.lazy(), sample_weight="w", memory_limit="1MB")
    assert_same_model(model, expected)
    assert model.prototypes_.rows() == expected.prototypes_.rows()
