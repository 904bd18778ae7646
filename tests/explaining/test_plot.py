"""The charts."""

import base64
import io
import sys
from xml.etree import ElementTree

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import blobs, frame, normal
from PIL import Image

HOSTILE = "</script><img src=x>"


def charts(model, table):
    width = model.cluster_centers_.shape[1]
    return [
        ec.plot.profile(model),
        ec.plot.scatter(model, table),
        ec.plot.mixture(model, table),
        ec.plot.images(model, (1, width)),
    ]


@pytest.mark.parametrize(("width", "k"), [(1, 3), (2, 3), (4, 30)])
def test_charts_render_and_users_text_stays_text(width, k, tmp_path):
    names = [HOSTILE, "a.b", "größe [m]", "cluster"][:width]
    table = pl.DataFrame(normal(300, width), names, orient="row").with_columns(id=pl.lit(HOSTILE))
    model = ec.KMaxoids(k).fit(table, id="id").rename({0: HOSTILE})
    for chart in charts(model, table):
        chart.save(tmp_path / "chart.html")
        assert "<img" not in (tmp_path / "chart.html").read_text(encoding="utf-8")
        chart.save(tmp_path / "chart.svg")
        svg = (tmp_path / "chart.svg").read_text(encoding="utf-8").replace("\u2060", "")
        assert "&lt;/script&gt;&lt;img src=x&gt;" in svg


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("C:\\users", "C:\\users"),
        ("two\nlines", "lines"),
        ("two\u2028lines", "lines"),
        ('5" \\', '5" \\'),
        ("bell\a", "bell\\u0007"),
    ],
    ids=["backslash", "line break", "line separator", "quote", "control"],
)
def test_any_name_can_be_drawn(name, shown, tmp_path):
    table = pl.DataFrame(normal(30), [name, f"{name} 2"], orient="row")
    table = table.with_columns(id=pl.lit(name))
    model = ec.KMaxoids(2).fit(table, id="id").rename({0: name})
    for chart in charts(model, table):
        chart.save(tmp_path / "chart.svg")
        assert shown in "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    ec.plot.scatter(ec.NashKMeans(2).fit(table, id="id"), table).save(tmp_path / "chart.svg")
    text = "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert text.count(shown) == 2, "each axis has its title"


@pytest.mark.parametrize("name", ["constructor", "toString", "valueOf", "__proto__"])
def test_a_name_that_javascript_objects_have_is_drawn_as_any_other(name, tmp_path):
    def drawn(name):
        table = pl.DataFrame(normal(30), [name, "y"], orient="row").with_columns(id=pl.lit(name))
        levels = table.with_columns(kind=pl.when(pl.col("y") > 0).then("id").otherwise(pl.lit("b")))
        models = [
            (ec.KMaxoids(2).fit(table, id="id").rename({0: name}), table),
            (ec.NashKMeans(2, scale="auto").fit(levels, id="id").rename({1: name}), levels),
        ]
        for model, rows in models:
            for chart in charts(model, rows):
                chart.save(tmp_path / "chart.svg")
                root = ElementTree.parse(tmp_path / "chart.svg").getroot()
                yield len(list(root.iter())), "".join(root.itertext()).count(name)

    assert list(drawn(name)) == list(drawn("c" * len(name)))


def test_a_scatter_of_a_million_rows_samples_every_cluster(tmp_path):
    table = frame(np.vstack([normal(1_000_000, 3), 500 + normal(5, 3)]))
    chart = ec.plot.scatter(ec.NashKMeans(3).fit(table), table)
    points = max(chart.to_dict()["datasets"].values(), key=len)
    assert len(points) < 5000
    assert sum(point["cluster"] == "2" for point in points) == 5
    chart.save(tmp_path / "chart.png")
    with Image.open(tmp_path / "chart.png") as picture:
        assert picture.width > 500


def dataset(chart, key):
    [rows] = (rows for rows in chart.to_dict()["datasets"].values() if key in rows[0])
    return pl.DataFrame(rows)


def test_no_label_covers_a_marker():
    # Seven prototypes crowd together beside one that is far away.
    table = frame(np.vstack([normal(300), [[60, 60]]]))
    table = table.with_columns(name=pl.format("player number {}", pl.int_range(301)))
    chart = ec.plot.scatter(ec.KMaxoids(8).fit(table, id="name"), table)
    marks, drawn = dataset(chart, "label"), chart.to_dict()
    axes = drawn["layer"][0]["encoding"]
    pixels = [drawn["width"], drawn["height"]] / np.ptp(
        [axes[a]["scale"]["domain"] for a in "xy"], axis=1
    )
    apart = (
        abs(marks["label_x", "label_y"].to_numpy()[:, None] - marks["x", "y"].to_numpy()) * pixels
    )
    assert np.all((apart[..., 0] > 55) | (apart[..., 1] > 12))


def test_each_axis_names_the_features_that_drive_it():
    X, _ = blobs([[0, 0, 0, 0], [9, -8, 0, 0], [0, 0, 5, 0], [9, -8, 5, 0]])
    chart = ec.plot.scatter(ec.NashKMeans(4).fit(frame(X)), frame(X))
    axes = chart.to_dict()["layer"][0]["encoding"]
    assert axes["x"]["axis"]["title"][1:] == ["higher: x", "lower: y"]
    assert axes["y"]["axis"]["title"][1:] == ["higher: z"]


def test_the_mixture_chart_puts_each_row_at_its_mix_of_the_corners():
    table = frame(np.array([[0.0, 0], [8, 0], [0, 8], [2, 4]]))
    model = ec.Archetypes(3).fit(table)
    chart = ec.plot.mixture(model, table)
    places = model.mixture(table).to_numpy() @ dataset(chart, "label")["x", "y"].to_numpy()
    [rows] = (r for r in chart.to_dict()["datasets"].values() if set(r[0]) == {"x", "y", "cluster"})
    drawn = pl.DataFrame(rows)["x", "y"].to_numpy()
    np.testing.assert_allclose(np.sort(drawn, axis=0), np.sort(places, axis=0), atol=1e-9)


@pytest.mark.parametrize("shape", [(2, 6), (2, 2, 3)])
def test_images_show_the_prototypes(shape):
    model = ec.KMedoids(1).fit(np.linspace(0, 255, 12).round()[None])
    [[panel]] = ec.plot.images(model, shape).to_dict()["datasets"].values()
    picture = Image.open(io.BytesIO(base64.b64decode(panel["url"].split(",")[1])))
    small = np.asarray(picture.resize(shape[1::-1], Image.Resampling.NEAREST))
    assert np.array_equal(small, model.cluster_centers_.reshape(shape))
    with pytest.raises(ValueError, match="12 values"):
        ec.plot.images(model, (5, 5))


def test_the_k_table_has_a_panel_per_figure(tmp_path):
    chart = ec.plot.choose_k(ec.choose_k(ec.NashKMeans(), normal(), range(1, 5)))
    chart.save(tmp_path / "chart.svg")
    assert (tmp_path / "chart.svg").read_text(encoding="utf-8").count('"mark-line') == 4


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "altair", None)
    with pytest.raises(ImportError, match="pip install altair"):
        ec.plot.profile(ec.NashKMeans(2).fit(normal()))
