"""Ordinary values in the types that readers and other libraries give them."""

import datetime as dt
import io

import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

X = np.random.default_rng(0).normal(size=(40, 3))
TABLE = pl.DataFrame(
    {
        "x": X[:, 0],
        "y": X[:, 1],
        "flag": X[:, 2] > 0,
        "plan": ["annual", "monthly"] * 20,
        "day": [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(40)],
    }
)


def fit(table, method=ec.NashKMeans):
    return method(3, scale="auto").fit(table)


@pytest.mark.parametrize("name", ["y", "flag", "plan", "day"])
def test_a_column_without_a_value_is_missing_whatever_its_type(name, method):
    model = fit(TABLE, method)
    gaps = TABLE.with_columns(pl.lit(None, TABLE.schema[name]).alias(name))
    expected = model.predict(gaps[:5]).to_list()
    record = TABLE.row(0, named=True) | {name: None}
    assert model.predict(pd.DataFrame([record])).tolist() == expected[:1]
    for mark in ("", '""', "N/A"):
        rows = pl.read_csv(io.StringIO(gaps[:5].write_csv(null_value=mark)), try_parse_dates=True)
        assert rows.schema[name] == pl.String
        assert model.predict(rows).to_list() == expected
        assert rows.select(model.predict_expr()).to_series().to_list() == expected


def test_a_blank_column_is_missing_to_a_fit_of_numbers():
    numbers = TABLE.select("x", "y")
    blank, null = (numbers.with_columns(z=pl.lit(None, dtype)) for dtype in (pl.String, pl.Float64))
    assert ec.NashKMeans(3).fit(blank).labels_.equals(ec.NashKMeans(3).fit(null).labels_)


# An older PyArrow makes pandas 3.1 warn.
@pytest.mark.filterwarnings("ignore:Series.values returning an ndarray")
@pytest.mark.parametrize("minutes", [330, -210, 345])
def test_times_at_any_offset_are_times(minutes):
    table = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=40, freq="h", tz="UTC")})
    local = table["at"].dt.tz_convert(dt.timezone(dt.timedelta(minutes=minutes))).to_frame()
    backed = local.convert_dtypes(dtype_backend="pyarrow")
    for same in (local, local.astype(object), backed, pa.table(local)):
        assert np.array_equal(fit(same).cluster_centers_, fit(table).cluster_centers_)


@pytest.mark.filterwarnings("ignore:Extension type 'arrow.fixed_shape_tensor' is not registered")
def test_an_arrow_tensor_is_an_array(method, tmp_path):
    tensors = pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(X)})
    expected = fit(pl.DataFrame({"v": X}), method)
    for same in (tensors, tensors.to_pandas(types_mapper=pd.ArrowDtype), pl.DataFrame(tensors)):
        fit(same, method).save(tmp_path / "model")
        assert ec.load(tmp_path / "model").prototypes_.equals(expected.prototypes_)
    labels = pl.DataFrame(tensors).select(expected.predict_expr()).to_series()
    assert labels.equals(expected.labels_)


def test_string_views_are_text():
    views = TABLE.to_arrow(compat_level=pl.CompatLevel.newest())
    assert views.schema.field("plan").type == pa.string_view()
    for same in (views, views.to_pandas(types_mapper=pd.ArrowDtype)):
        assert fit(same).prototypes_.equals(fit(TABLE).prototypes_)


@pytest.mark.parametrize("columns", [["x", "plan"], ["x", "day"], ["plan"]])
def test_the_values_of_a_mixed_table_are_told_to_be_a_frame(columns):
    values = TABLE[columns].to_pandas().values
    for array in (values, values.tolist()):
        with pytest.raises((TypeError, ValueError), match="pass the frame"):
            fit(array)
