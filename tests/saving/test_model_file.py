"""Saving and loading, damaged files, and the files of earlier releases."""

import errno
import hashlib
import io
import json
import os
import re
import tracemalloc
import zipfile
from datetime import date
from operator import attrgetter
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from equiclust._model.envelope import checksum
from oracles import SCALES, frame, normal

TABLE = frame(np.exp(normal(200, 3))).rename({"x": "</script>", "y": "größe [m]", "z": "cluster"})
MODELS = Path(__file__).parent / "models"


@pytest.fixture
def path(tmp_path):
    ec.KMaxoids(3).fit(TABLE).save(tmp_path / "model.equiclust")
    return tmp_path / "model.equiclust"


@pytest.mark.parametrize("scale", SCALES)
def test_a_loaded_model_is_the_saved_one(method, scale, path):
    table = TABLE.with_columns(name=pl.format("p{}", pl.int_range(200)), w=2.0)
    model = method(4, scale=scale, missing="partial", random_state=5)
    model.fit(table, id="name", sample_weight="w").rename({1: "a.b"}).save(path)
    loaded, new = ec.load(path), table.with_columns(pl.col("cluster").shift(3))
    assert type(loaded) is method
    assert loaded.get_params() == model.get_params()
    assert loaded.prototypes_.equals(model.prototypes_)
    assert loaded.cluster_centers_.tobytes() == model.cluster_centers_.tobytes()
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


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(("version", "suffix"), [("v1", "json"), ("v2", "equiclust")])
def test_files_of_every_version_open(by_distance, version, suffix, saved_again, path):
    model = ec.load(MODELS / version / f"{by_distance.__name__}.{suffix}")
    if saved_again:
        model.save(path)
        model = ec.load(path)
    expected = json.loads((MODELS / version / "expected.json").read_text())
    rows, expected = pl.DataFrame(expected["rows"]), expected[by_distance.__name__]
    assert model.predict(rows).to_list() == expected["labels"]
    np.testing.assert_allclose(model.transform(rows), expected["distances"], rtol=1e-12)
    assert model.prototypes_.to_dict(as_series=False) == expected["prototypes"]
    assert model.profile(1, of="prototype").to_dict(as_series=False) == expected["profile"]


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.equiclust"):
        ec.NashKMeans(2).fit(TABLE).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def resealed(text, change):
    """The JSON as another writer would have made it, with a checksum that matches."""
    document = json.loads(text)
    change(document["model"])
    return json.dumps(document | {"sha256": checksum(document["model"])})


def rewrite(path, change, members=()):
    old = members_of(path)
    path.write_bytes(zipped(old | dict(members) | {HEADER: resealed(old[HEADER], change)}))


def with_header(members, old, new):
    return zipped(members | {HEADER: members[HEADER].replace(old, new)})


HEADER, POINTS = "model.json", "clusters/points.npy"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda members: zipped(members)[:-200], "truncated"),
        (lambda members: b"", "truncated"),
        (lambda members: b"[1]", "not an equiclust model"),
        (lambda members: zipped({"a.txt": b""}), "not an equiclust model"),
        (lambda members: members[HEADER], "laid out as version 1"),
        (lambda members: with_header(members, b'"version": 2', b'"version": 3'), "newer release"),
        (lambda members: with_header(members, b'"partial"', b'"error"'), "edited"),
        (lambda members: zipped(members | {POINTS: members[POINTS][:-8] + bytes(8)}), "edited"),
        (lambda members: zipped({HEADER: members[HEADER]}), "is missing"),
        (lambda members: zipped(members, zipfile.ZIP_DEFLATED), "compressed"),
    ],
)
def test_a_damaged_file_names_the_cause(path, damage, message):
    path.write_bytes(damage(members_of(path)))
    with pytest.raises(ValueError, match=message):
        ec.load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    data, expected = path.read_bytes(), ec.load(path).prototypes_
    # The zip's directory is at the end.
    for place in [*range(0, len(data), 41), *range(len(data) - 160, len(data))]:
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x41]) + data[place + 1 :])
        try:
            assert ec.load(path).prototypes_.equals(expected)
        except ValueError as error:
            assert re.search("damaged|truncated|not an equiclust model", str(error))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model["clusters"].update(shapes=[0, 1, 2]), "clusters.shapes"),
        (lambda model: model["features"][0].update(encoder={}), "feature.encoder"),
        (lambda model: model["options"].update(min_share=0.1), "min_share"),
        (lambda model: model["scaling"].update(scale="cubic"), "cubic"),
        (lambda model: model.update(components=[]), "model.components"),
        (lambda model: model.update(method="Other"), "Other"),
        (lambda model: model.update(training=None), "no training"),
    ],
)
def test_a_file_that_needs_an_unknown_feature_is_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=f"{message}.*upgrade equiclust"):
        ec.load(path)


@pytest.mark.parametrize(
    ("descr", "shape", "message"),
    [("<f8", (2,), "factor"), ("<f8", (10**15,), "reshape"), ("|O", (2,), "(?i)object")],
)
def test_a_wrong_array_is_refused_even_with_matching_checksums(path, descr, shape, message):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    data = buffer.getvalue() + np.ones(2).tobytes()
    digest = hashlib.sha256(data).hexdigest()
    rewrite(
        path,
        lambda model: model["scaling"]["factor"].update(sha256=digest),
        {"scaling/factor.npy": data},
    )
    with pytest.raises(ValueError, match=message):
        ec.load(path)


@pytest.mark.parametrize("width", [10**9, 10**30, -5])
def test_an_absurd_width_is_refused(path, width):
    rewrite(path, lambda model: model["features"][0].update(width=width))
    with pytest.raises(ValueError, match="features"):
        ec.load(path)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(
    "file",
    sorted(file for file in MODELS.glob("v?-*/*") if file.name != "expected.json"),
    ids=lambda file: file.name,
)
@pytest.mark.filterwarnings("ignore:.*by position:equiclust.DataWarning")
def test_files_of_every_scale_and_with_every_optional_key_open(file, saved_again, path):
    """The expected values come from the release that wrote the file, on Fisher's irises."""
    model = ec.load(file)
    if saved_again:
        model.save(path)
        model = ec.load(path)
    expected = json.loads((file.parent / "expected.json").read_text())
    rows, expected = pl.DataFrame(expected["rows"]), expected[file.name]
    rows = rows.cast({"day": pl.Date}) if "day" in rows else rows
    assert model.predict(rows).to_list() == expected["labels"]
    np.testing.assert_allclose(model.transform(rows), expected["distances"], 1e-12, 1e-14)
    assert model.cluster_centers_.tolist() == expected["centres"]
    assert model.prototypes_["cluster_size"].to_list() == expected["sizes"]
    assert "cluster" in repr(model)


@pytest.mark.parametrize("name", ["groups", "batches", "sparse", "sparse-rows", "ordinal"])
def test_files_of_groups_batches_sparse_rows_and_ordered_levels_open(name):
    model = ec.load(MODELS / "shapes" / f"{name}.equiclust")
    expected = json.loads((MODELS / "shapes" / "expected.json").read_text())
    rows, expected = pl.DataFrame(expected["rows"]), expected[name]
    assert model.predict(rows).to_list() == expected["labels"]
    np.testing.assert_allclose(model.nearest(rows, 2)[0], expected["distances"], 1e-12, 1e-14)
    assert model.prototypes_.to_dict(as_series=False) == expected["prototypes"]


def test_a_version_1_file_that_was_only_reformatted_opens(path):
    document = json.loads((MODELS / "v1" / "KMaxoids.json").read_text())
    text = json.dumps(document, indent=4, ensure_ascii=False, sort_keys=True)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert ec.load(path).n_clusters == 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text.replace('"skip"', '"error"'), "edited"),
        (lambda text: resealed(text, lambda m: m["scaling"]["factor"].pop()), "factor"),
        (lambda text: resealed(text, lambda m: m["scaling"].update(constants=[])), "constants"),
    ],
)
def test_a_damaged_version_1_file_names_the_cause(path, damage, message):
    path.write_text(damage((MODELS / "v1" / "KMaxoids.json").read_text()))
    with pytest.raises(ValueError, match=message):
        ec.load(path)


@pytest.mark.filterwarnings("ignore:.*by position:equiclust.DataWarning")
def test_version_1_centres_inside_the_sphere_stay_there(path):
    def shrink(model):
        scaling, clusters = model["scaling"], model["clusters"]
        centre = -np.multiply(scaling["origin"], scaling["factor"])
        clusters["points"] = (centre + 0.5 * (clusters["points"] - centre)).tolist()
        model.update(method="NashKMeans", options={})

    path.write_text(resealed((MODELS / "v1" / "KMedoids.json").read_text(), shrink))
    model = ec.load(path)
    np.testing.assert_allclose(np.diag(model.transform(model.cluster_centers_)), 0.5)


def test_the_name_of_a_file_does_not_matter(path):
    ec.load(path).save(other := path.with_suffix(".json"))
    assert other.read_bytes() == path.read_bytes()
    assert ec.load(other).n_clusters == 3


@pytest.mark.parametrize(
    ("kind", "scale", "matrices"),
    # On the sphere there are the centres, and the members' means before and after scaling.
    [(ec.NashKMeans, None, 1), (ec.NashKMeans, "unit", 3), (ec.KMedoids, None, 2.5)],
)
def test_a_file_holds_nothing_twice(kind, scale, matrices, path):
    model = kind(100, scale=scale).fit(normal(200, 128).astype(np.float32))
    model.save(path)
    assert path.stat().st_size < (matrices + 0.45) * model.cluster_centers_.nbytes


@pytest.mark.parametrize(
    "beginning",
    [
        b"",
        b"name,age\nAda,36\n",
        b'{"version": "1.0", "model": {"format": "equiclust-model"',
        b'[{"format": "equiclust-model"',
        zipped({"data.csv": b"1,2"}),
        zipped({HEADER: b'{"format": "layers-model", "weights": []}'}),
    ],
    ids=["zeros", "csv", "json", "list", "zip", "another model"],
)
def test_a_large_file_that_is_no_model_is_refused_unread(path, beginning):
    with path.open("wb") as file:
        file.write(beginning)
        file.truncate(10**8)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="not an equiclust model"):
            ec.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_large_model_opens(path):
    centres = normal(300, 500)
    ec.NashKMeans.from_centers(centres).save(path)
    assert path.stat().st_size > 2**20
    assert np.array_equal(ec.load(path).cluster_centers_, centres)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_large_version_1_file_opens(path, encoding):
    text = (MODELS / "v1" / "KMaxoids.json").read_text()
    path.write_text(text + " " * 2**20, encoding)
    assert ec.load(path).n_clusters == 3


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
    other_name = path.with_name("latest")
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
