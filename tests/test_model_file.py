import base64
import errno
import json
import os
import pickle
import re
from datetime import date
from operator import attrgetter
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from equiclust._model.file import _checksum
from oracles import SCALES, frame, normal

TABLE = frame(np.exp(normal(200, 3))).rename({"x": "</script>", "y": "größe [m]", "z": "cluster"})
VERSION_1 = Path(__file__).parent / "models" / "v1"


@pytest.fixture
def path(tmp_path):
    ec.KMaxoids(3).fit(TABLE).save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("scale", SCALES)
def test_a_loaded_model_is_the_saved_one(method, scale, path):
    table = TABLE.with_columns(name=pl.format("p{}", pl.int_range(200)), w=2.0)
    model = method(4, scale=scale, missing="partial", random_state=5)
    model.fit(table, id="name", sample_weight="w").rename({1: "a.b"}).save(path)
    loaded, new = ec.load(path), table.with_columns(pl.col("cluster").shift(3))
    assert type(loaded) is method
    assert loaded.get_params() == model.get_params()
    assert loaded.prototypes_.equals(model.prototypes_)
    assert loaded.profile().equals(model.profile())
    assert new.select(loaded.predict_expr("details")).equals(
        new.select(model.predict_expr("details"))
    )
    assert loaded.refit(new).prototypes_.equals(model.refit(new).prototypes_)
    assert not hasattr(loaded, "labels_")


@pytest.mark.parametrize(
    "ids",
    [
        pl.Series(range(200), dtype=pl.UInt16),
        pl.Series([date(2020, 1, 1)] * 200),
        pl.Series(["a"] * 200, dtype=pl.Categorical),
        pl.Series([None] * 200, dtype=pl.String),
    ],
    ids=lambda ids: str(ids.dtype),
)
def test_ids_and_nested_features_keep_their_types(ids, path):
    table = TABLE.select(v=pl.concat_arr(pl.all()), s=pl.struct("cluster"), key=ids)
    model = ec.KMedoids(3).fit(table, id="key")
    model.save(path)
    assert ec.load(path).prototypes_.schema == model.prototypes_.schema
    assert ec.load(path).prototypes_.equals(model.prototypes_)
    assert ec.load(path).predict(table).equals(model.labels_)


def test_an_inertia_that_overflows_is_kept(path):
    ec.FuzzyCMeans(2).fit(normal() * 1e200).save(path)
    assert ec.load(path).inertia_ == np.inf


def test_version_1_files_still_open(method):
    model = ec.load(VERSION_1 / f"{method.__name__}.json")
    expected = json.loads((VERSION_1 / "expected.json").read_text())
    rows, expected = pl.DataFrame(expected["rows"]), expected[method.__name__]
    assert model.predict(rows).to_list() == expected["labels"]
    np.testing.assert_allclose(model.transform(rows), expected["distances"], rtol=1e-12)
    assert model.prototypes_.to_dict(as_series=False) == expected["prototypes"]
    assert model.profile(1).to_dict(as_series=False) == expected["profile"]


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        ec.NashKMeans(2).fit(TABLE).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: "[1]", "not an equiclust model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer release"),
        (lambda text: text.replace('"skip"', '"error"'), "edited"),
    ],
)
def test_a_damaged_file_names_the_cause(path, damage, message):
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        ec.load(path)


def test_a_file_that_was_only_reformatted_opens(path):
    text = json.dumps(json.loads(path.read_text()), indent=4, ensure_ascii=False, sort_keys=True)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert ec.load(path).n_clusters == 3


def test_a_wrong_shape_is_refused_even_with_a_matching_checksum(path):
    document = json.loads(path.read_text())
    document["model"]["scaling"]["factor"].pop()
    path.write_text(json.dumps(document | {"sha256": _checksum(document["model"])}))
    with pytest.raises(ValueError, match="factor"):
        ec.load(path)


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


def secrets_in(data):
    return set(re.findall(rb"name-\d{3}", data))


@pytest.mark.parametrize("kind", SECRET_IDS)
def test_files_and_pickles_hold_only_the_prototypes_ids(kind, path):
    table = TABLE.with_columns(SECRETS).with_columns(key=SECRET_IDS[kind])
    model = ec.KMaxoids(3).fit(table, id="key")
    expected = {f"name-{row:03}".encode() for row in model.prototype_indices_}
    model.save(path)
    ids = json.loads(path.read_text())["model"]["clusters"]["ids"]
    stored = base64.b64decode(ids) if isinstance(ids, str) else path.read_bytes()
    assert secrets_in(stored) == expected
    assert secrets_in(pickle.dumps(model)) == expected
    assert secrets_in(pickle.dumps(model.predict_expr())) == expected
    for copy in (ec.load(path), pickle.loads(pickle.dumps(model))):
        assert copy.prototypes_.rows() == model.prototypes_.rows()


@pytest.mark.parametrize("kind", SECRET_IDS)
def test_a_pickled_start_holds_only_its_own_rows(kind):
    start = TABLE.with_columns(SECRETS).with_columns(key=SECRET_IDS[kind])[:2]
    expression = ec.k_medoids(TABLE.columns, 2, init=start)
    for holder in (ec.KMedoids(2, init=start), expression):
        assert secrets_in(pickle.dumps(holder)) == {b"name-000", b"name-001"}
    assert TABLE.select(pickle.loads(pickle.dumps(expression))).equals(TABLE.select(expression))


def test_an_enum_id_is_an_enum_until_it_is_stored(path):
    model = ec.KMaxoids(3).fit(TABLE.with_columns(SECRETS).with_columns(AS_ENUM), id="key")
    model.save(path)
    assert model.prototypes_.schema["key"] == pl.Enum(SECRETS)
    assert ec.load(path).prototypes_.schema["key"] == pl.String


def test_a_pickle_holds_no_other_rows_features():
    codes = 0x5EC2E7_0000 + np.arange(200)
    table = pl.DataFrame({"code": codes}).with_columns(
        pair=pl.concat_list("code", "code"), boxed=pl.struct(inner=pl.concat_arr("code"))
    )
    model = ec.KMedoids(3).fit(table)
    stored = pickle.dumps(model)
    found = {row for row, code in enumerate(codes) if code.tobytes() in stored}
    assert found == set(model.prototype_indices_)


posix_only = pytest.mark.skipif(os.name != "posix", reason="uses owners, links or pipes")
OTHER = ec.NashKMeans(2).fit(TABLE)


@posix_only
def test_save_keeps_the_mode_the_owner_and_the_group(path):
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    else:
        os.chown(path, -1, max(os.getgroups(), default=-1))
    path.chmod(0o640)
    access = attrgetter("st_mode", "st_uid", "st_gid")
    before = access(path.stat())
    OTHER.save(path)
    assert access(path.stat()) == before
    assert ec.load(path).n_clusters == 2


@posix_only
def test_save_works_where_the_owner_cannot_be_kept(path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "fchown", refuse)
    OTHER.save(path)
    assert ec.load(path).n_clusters == 2


@posix_only
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_save_keeps_a_link(path, link):
    other_name = path.with_name("latest.json")
    link(other_name, path)
    OTHER.save(other_name)
    assert other_name.samefile(path)
    assert ec.load(path).n_clusters == 2


@posix_only
def test_save_writes_to_a_pipe(path):
    pipe = path.with_name("pipe")
    os.mkfifo(pipe)
    # The model fits in the pipe's buffer, so it can be read after it was written.
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        OTHER.save(pipe)
        OTHER.save(path)
        assert reader.read() == path.read_bytes()
    assert pipe.is_fifo()
