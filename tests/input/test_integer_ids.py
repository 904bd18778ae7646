"""An integer id among the features."""

import equiclust as ec
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from doubts import BLOBS, CUSTOMERS, ROW, ROWS, shuffled, warns


def test_an_integer_id_is_refused(fit):
    for table, scale in [(CUSTOMERS, None), (shuffled(CUSTOMERS, 0.4), "auto")]:
        for features in (None, cs.numeric()):
            with pytest.raises(ValueError, match=r"'customer_id'.*id="):
                fit(table, features, scale=scale)


@pytest.mark.parametrize("scale", ["standard", "robust", "log", "unit", "share", {"x": None}])
def test_every_method_and_scale_refuses_an_id(method, scale):
    with pytest.raises(ValueError, match="'customer_id'"):
        method(3, scale=scale).fit(CUSTOMERS.select(pl.all().abs()))


@pytest.mark.parametrize(
    "ids",
    [
        ROW.cast(pl.UInt16),
        -ROW,
        ROW + 20_240_101_000_000_001,
        pl.when(ROW % 9 > 0).then(ROW),
        pl.struct(key=ROW),
    ],
)
def test_an_id_of_any_type_and_size_is_refused(ids):
    with pytest.raises(ValueError, match="'key' has a different integer"):
        ec.NashKMeans(3).fit(BLOBS.with_columns(key=ids))


def test_an_id_is_found_among_many_rows(in_pieces):
    table = shuffled(pl.select(key=pl.int_range(200_000)).with_columns(x=ROW % 7), 0.7)
    with pytest.raises(ValueError, match="'key' has a different integer in each of 140,000 rows"):
        in_pieces(ec.NashKMeans(3).fit, table)


def test_the_other_expressions_refuse_an_id():
    for expression in (ec.arg_medoid(pl.all()), ec.best_response(cs.numeric(), ROW % 3)):
        with pytest.raises(ValueError, match="'customer_id'"):
            CUSTOMERS.select(expression)


def test_an_id_is_listed_with_the_other_bad_columns(fit):
    with pytest.raises(ValueError, match="'customer_id'") as caught:
        fit(CUSTOMERS.with_columns(name=pl.format("n{}", ROW)), scale="auto")
    assert "'name'" in str(caught.value)


def test_an_id_is_listed_with_columns_of_bad_types():
    with pytest.raises(TypeError, match="'customer_id'") as caught:
        ec.NashKMeans(3).fit(CUSTOMERS.with_columns(plan=pl.format("p{}", ROW % 3)))
    assert "'plan'" in str(caught.value)


def test_an_id_that_is_named_is_a_feature(fit):
    with warns():
        fit(CUSTOMERS, ["x", "customer_id"])
        fit(CUSTOMERS, pl.col("x", "customer_id"))
        fit(CUSTOMERS, [cs.float(), "customer_id"])
        fit(CUSTOMERS, scale={"customer_id": "standard"})
        fit(CUSTOMERS, feature_weights={"customer_id": 0.5})


def test_other_integers_are_features(fit):
    rng = np.random.default_rng(0)
    with warns():
        fit(CUSTOMERS.cast(pl.Float64))
        fit(CUSTOMERS.select("customer_id"))
        fit(CUSTOMERS.head(60))
        fit(BLOBS.with_columns(n=rng.choice(100_000, ROWS, replace=False)))
        fit(BLOBS.with_columns(n=rng.integers(2 * ROWS, size=ROWS)))
        # Its two halves are in different batches and partitions.
        fit(BLOBS.with_columns(n=ROW % 630 * 2))


def test_an_array_and_a_model_that_has_the_id_are_left_alone(in_pieces):
    assert ec.NashKMeans(3).fit(CUSTOMERS.cast(pl.Int64).to_numpy()).n_features_in_ == 3
    model = ec.NashKMeans(3).fit(CUSTOMERS, features=CUSTOMERS.columns)
    assert model.predict(CUSTOMERS).equals(model.labels_)
    assert in_pieces(model.refit, CUSTOMERS).n_features_in_ == 3
