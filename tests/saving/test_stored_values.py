"""What a model file and a pickle hold of the training table."""

import copy
import pickle
import re
import time

import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import frame, normal
from sklearn.base import clone

TABLE = frame(np.exp(normal(200, 3))).rename({"z": "cluster"})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.equiclust"


SECRETS = pl.Series("key", [f"a-long-secret-name-{row:03}" for row in range(200)])
KEY, AS_ENUM = pl.col("key"), pl.col("key").cast(pl.Enum(SECRETS))
AS_CATEGORY = KEY.cast(pl.Categorical)
SECRET_IDS = {
    "text": KEY,
    "binary": KEY.cast(pl.Binary),
    "enum": AS_ENUM,
    "categorical": AS_CATEGORY,
    "struct": pl.struct(KEY, raw=KEY.cast(pl.Binary)),
    "struct of categories": pl.struct(AS_ENUM, other=AS_CATEGORY),
    "list": pl.concat_list(KEY),
    "list of categories": pl.concat_list(AS_CATEGORY),
    "array of structs": pl.concat_arr(pl.struct(KEY)),
}
NAMED = TABLE.with_columns(SECRETS)


def unpickled(model):
    return pickle.loads(pickle.dumps(model))


def secrets_in(data):
    return set(re.findall(rb"name-\d{3}", data))


@pytest.mark.parametrize("kind", SECRET_IDS)
def test_files_and_pickles_hold_only_the_prototypes_ids(kind, path):
    table = NAMED.with_columns(key=SECRET_IDS[kind])
    model = ec.KMaxoids(3).fit(table, id="key")
    expected = {f"name-{row:03}".encode() for row in model.prototype_indices_}
    model.save(path)
    assert secrets_in(path.read_bytes()) == expected
    assert secrets_in(pickle.dumps(model)) == expected
    assert secrets_in(pickle.dumps(model.predict_expr())) == expected
    for again in (ec.load(path), unpickled(model)):
        assert again.prototypes_.rows() == model.prototypes_.rows()


@pytest.mark.parametrize("kind", SECRET_IDS)
def test_the_same_model_has_the_same_bytes(kind, path, monkeypatch):
    table = NAMED.with_columns(key=SECRET_IDS[kind])
    ec.KMaxoids(3).fit(table, id="key").save(path)
    before = path.read_bytes()
    monkeypatch.setattr(time, "time", lambda: 1e9)
    ec.KMaxoids(3).fit(table, id="key").save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("kind", SECRET_IDS)
def test_a_pickled_start_holds_only_its_own_rows(kind):
    start = NAMED.with_columns(key=SECRET_IDS[kind])[:2]
    expression = ec.k_medoids(TABLE.columns, 2, init=start)
    for holder in (ec.KMedoids(2, init=start), expression):
        assert secrets_in(pickle.dumps(holder)) == {b"name-000", b"name-001"}
    assert TABLE.select(pickle.loads(pickle.dumps(expression))).equals(TABLE.select(expression))


def test_an_enum_id_is_an_enum_until_it_is_stored(path):
    model = ec.KMaxoids(3).fit(NAMED.with_columns(AS_ENUM), id="key")
    model.save(path)
    assert model.prototypes_.schema["key"] == pl.Enum(SECRETS)
    assert ec.load(path).prototypes_.schema["key"] == pl.String


def test_a_pickle_holds_no_other_rows_features():
    codes = 0x5EC2E7_0000 + np.arange(200)
    table = pl.DataFrame({"code": codes}).with_columns(
        pair=pl.concat_list("code", "code"), boxed=pl.struct(inner=pl.concat_arr("code"))
    )
    model = ec.KMedoids(3).fit(table, features=table.columns)
    stored = pickle.dumps(model)
    found = {row for row, code in enumerate(codes) if code.tobytes() in stored}
    assert found == set(model.prototype_indices_)


@pytest.mark.parametrize("feature", [AS_ENUM, pl.struct(AS_ENUM)], ids=["plain", "field"])
def test_an_enum_features_unused_levels_are_not_stored(method, feature, path):
    table = TABLE.with_columns(SECRETS.gather(np.arange(200) % 2)).with_columns(feature)
    model = method(3, scale="auto").fit(table)
    model.save(path)
    for stored in (path.read_bytes(), pickle.dumps(model), pickle.dumps(model.predict_expr())):
        assert secrets_in(stored) == {b"name-000", b"name-001"}
    assert unpickled(model).predict(table).equals(model.labels_)
    assert unpickled(model).prototypes_.equals(ec.load(path).prototypes_)
    assert copy.deepcopy(model).prototypes_.schema == model.prototypes_.schema


def test_a_pickle_holds_no_pandas_index(method):
    df = NAMED.to_pandas().set_index("key")
    assert secrets_in(pickle.dumps(method(3).fit(df, sample_weight=df["x"]))) == set()


@pytest.mark.parametrize(
    "start",
    [
        NAMED[:2],
        NAMED.to_arrow().slice(0, 2),
        NAMED.to_pandas().astype({"key": "category"}).assign(odd=[1, "a"] * 100)[:2],
        NAMED.to_pandas().set_index(["key", "x"], drop=False)[:2],
        pd.DataFrame(TABLE.to_numpy(), SECRETS)[:2],
        pd.Series(np.arange(200) % 2, SECRETS),
        ec.KMedoids(2).fit(NAMED, id="key").prototypes_,
    ],
    ids=["polars", "arrow", "category", "two levels", "numbered", "labels", "prototypes"],
)
def test_a_pickled_start_still_works_and_once_fitted_holds_only_features(start):
    model = ec.NashKMeans(2, init=start)
    assert len(secrets_in(pickle.dumps(model))) <= 2
    copies = [unpickled(model), clone(unpickled(model.fit(TABLE)))]
    assert secrets_in(pickle.dumps(model)) == set()
    assert all(one.fit(TABLE).prototypes_.equals(model.prototypes_) for one in copies)
    assert model.init is start


def test_a_pickle_keeps_a_columns_name_but_no_expression():
    weights = KEY.is_in(SECRETS[:50].to_list()) + 1
    model = ec.KMaxoids(3).fit(NAMED, features="x", sample_weight=weights)
    assert secrets_in(pickle.dumps(model)) == set()
    with pytest.warns(UserWarning, match="weights that refit does not have"):
        unpickled(model).refit(NAMED)
    assert copy.deepcopy(model).refit(NAMED).inertia_ == model.refit(NAMED).inertia_
    model = ec.KMaxoids(3).fit(TABLE, sample_weight=pl.col("y"))
    assert unpickled(model).refit(TABLE).inertia_ == model.refit(TABLE).inertia_


@pytest.mark.parametrize("kind", SECRET_IDS)
@pytest.mark.parametrize("masked", [0, 1])
def test_a_value_that_was_made_null_is_not_stored_and_the_bytes_repeat(kind, masked, path):
    """The prototypes are the first row and the last, so one of the masks hides neither."""
    row = pl.int_range(200)
    table = NAMED.select(x=row**2, key=pl.when(row != masked).then(SECRET_IDS[kind]))
    model = ec.KMaxoids(2).fit(table, id="key")
    model.save(path)
    stored = path.read_bytes()
    expected = {b"name-000", b"name-199"} - {b"name-%03d" % masked}
    assert secrets_in(stored) == secrets_in(pickle.dumps(model)) == expected
    for again in (ec.load(path), unpickled(model)):
        again.save(path)
        assert path.read_bytes() == stored


@pytest.mark.parametrize("method", [ec.KMaxoids, ec.KMedoids])
def test_rows_with_gaps_are_saved_again_as_the_same_bytes(method, path):
    row = pl.int_range(200)
    table = TABLE.with_columns(
        pl.when(row % 3 == 0).then("x"),
        plan=pl.when(row % 3 == 1).then(pl.format("plan {}", pl.lit(np.array(list("ab") * 100)))),
        zero=pl.Series([0.0, -0.0] * 100),
    )
    model = method(8, scale="auto").fit(table)
    assert model.prototypes_["plan"].has_nulls()
    model.save(path)
    stored = path.read_bytes()
    assert ec.load(path).cluster_centers_.tobytes() == model.cluster_centers_.tobytes()
    ec.load(path).save(path)
    assert path.read_bytes() == stored
