"""The report, as a file and in a real browser."""

import datetime
import re
import sys

import equiclust as ec
import numpy as np
import polars as pl
import programs
import pytest
from customers import HOSTILE, customers
from oracles import frame, normal

TABLE = customers().with_columns(email=pl.format("{}@example.org", "customer"))
FEATURES = pl.exclude("customer", "email")


def written(model, table, folder, **options):
    report = model.report(table, folder / "report.html", **options)
    assert report.html == (folder / "report.html").read_text(encoding="utf-8")
    return report.html


@pytest.fixture(scope="module")
def model():
    model = ec.NashKMeans(4, scale="auto").fit(TABLE, id="customer", features=FEATURES)
    return model.rename({0: HOSTILE, 1: "Regulars", 2: "W" * 80})


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = programs.chromium()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as opened,
    ):
        yield opened


@pytest.mark.programs
@pytest.mark.parametrize("width", [1280, 360], ids=["laptop", "phone"])
def test_it_opens_offline_fits_the_screen_and_keeps_users_text_as_text(
    width, model, browser, tmp_path
):
    written(model, TABLE, tmp_path, labels={"score": HOSTILE})
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto((tmp_path / "report.html").as_uri())
    assert (len(requests), messages) == (1, [])
    assert page.title() == "4 segments of 1,500 rows"
    assert page.locator("script").count() == 0
    assert page.locator("section h2").first.inner_text() == f"0 {HOSTILE}"
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".map svg").bounding_box()["width"] > 300
    assert page.locator("svg circle").count() > 100
    text = page.locator("main").inner_text()
    for size, share in model.prototypes_["cluster_size", "cluster_share"].rows():
        assert f"{size:,} rows, {share:.1%} of all" in text
    for rule, coverage in model.rules(TABLE)["rule", "coverage"].rows():
        assert (rule.replace("score", HOSTILE) in text) == (coverage >= 0.1)
    assert page.locator("section .card").count() >= 8
    assert "category of 3 levels" in text


def test_it_holds_rows_only_if_asked(model, tmp_path):
    assert not re.search(r"c\d{5}|xample", written(model, TABLE, tmp_path))
    page = written(model, TABLE, tmp_path, examples=3)
    shown = re.findall(r"c\d{5}", page)
    labels = dict(zip(TABLE["customer"], model.labels_.to_physical(), strict=True))
    assert [labels[name] for name in shown] == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert "example.org" not in page
    places = re.findall(r'c[xy]="([^"]+)"', page)
    assert all(place.endswith(".5") for place in places), "dots stand on a grid"
    assert page == written(model, TABLE.reverse(), tmp_path, examples=3)


def staff(far):
    """Two groups of 100, and `far` rows far beyond them, whose other values are their own too."""
    rng = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], [100, 100, far])
    table = pl.DataFrame(
        {
            "name": [f"person{number}" for number in range(len(group))],
            "x": rng.normal(np.array([0, 20, 777])[group]),
            "salary": rng.normal(np.array([3e4, 5e4, 987_654])[group], 3000).round(),
            "born": rng.integers(0, 9000, len(group)) - 19_000 * (group == 2),
            "team": np.array(["sales", "works", "board"])[group],
        }
    )
    return table.with_columns(pl.col("born").cast(pl.Date))


def text_of(page):
    return re.sub("<[^>]*>", " ", page.partition("<body>")[2])


def assert_has_none_of(rows, page):
    for name, x, salary, born in rows["name", "x", "salary", "born"].rows():
        for secret in (name, f" {x:.3g} ", f"{salary:,.0f}", str(born)):
            assert secret not in text_of(page)


@pytest.mark.parametrize("far", [1, 4])
@pytest.mark.parametrize("weight", [1, 1000])
def test_a_segment_of_a_few_rows_is_not_described(method, far, weight, tmp_path):
    table = staff(far).with_columns(w=pl.when(pl.col("x") > 99).then(weight).otherwise(1))
    model = method(3).fit(table, features="x", id="name")
    page = written(model, table, tmp_path, sample_weight="w")
    assert "too few to describe" in page
    assert "board" not in page
    assert_has_none_of(table[200:], page)
    assert not re.search(r"\b(7\d\d|9\d\d,\d+|19[1-4]\d)\b(?!%)", text_of(page))
    assert "person200" in written(model, table, tmp_path, examples=4)


@pytest.mark.parametrize("far", [5, 9])
def test_a_quartile_is_rounded_until_it_is_no_rows_own(far, tmp_path):
    table = staff(far).with_columns(fee=pl.when(pl.col("x") > 99).then(19.9).otherwise(0))
    page = written(ec.NashKMeans(3).fit(table, features="x"), table, tmp_path)
    assert_has_none_of(table[200:].with_columns(x=1e9), page)
    assert re.search(r">9[89]\d,000<", page)
    assert "&quot;board&quot;: 100%" in page
    assert "19.9: 100%" in page, "five rows share this one"


def test_a_column_that_few_of_a_segment_have_shows_no_value(tmp_path):
    row = pl.int_range(pl.len())
    table = staff(0).with_columns(
        bonus=pl.when(row < 3).then(4321.0 + row).when(row >= 100).then(50.0),
        illness=pl.when(row < 3).then(pl.lit("gout")).when(row >= 100).then(pl.lit("none")),
        left=pl.when(row == 0).then(datetime.date(1955, 5, 5)),
    )
    for features in (["x"], ["x", "bonus", "illness"]):
        model = ec.NashKMeans(2, scale="auto", feature_weights={"x": 100})
        page = written(model.fit(table, features=features), table, tmp_path)
        assert "bonus</h4><p><b>missing: 97%" in page
        assert not re.search("4,?3[0-2]\\d|gout|1955", text_of(page))


@pytest.mark.parametrize("rare", [1, 4])
def test_a_level_of_a_few_rows_is_not_named_even_in_a_feature(rare, tmp_path):
    table = pl.DataFrame(
        {
            "x": np.r_[np.zeros(12), np.ones(12 + rare)] + normal(24 + rare, 1)[:, 0] / 100,
            "faith": ["common"] * 12 + ["usual"] * 12 + ["Zoroastrian"] * rare,
        }
    )
    for k, features in [(2, "faith"), (3, "faith"), (2, ["x", "faith"]), (3, ["x", "faith"])]:
        model = ec.NashKMeans(k, scale="auto").fit(table, features=features)
        page = written(model, table, tmp_path)
        assert "common" in page
        assert "Zoroastrian" not in page


def test_a_heavy_row_does_not_stand_for_its_segment(tmp_path):
    is_heavy = pl.int_range(pl.len()) == 0
    table = staff(0).with_columns(
        salary=pl.when(is_heavy).then(987_654).otherwise("salary"),
        team=pl.when(is_heavy).then(pl.lit("board")).otherwise("team"),
        bonus=pl.when(is_heavy).then(76_543).when(pl.int_range(pl.len()) < 9).then(10),
        w=pl.when(is_heavy).then(1e6).otherwise(1),
    )
    model = ec.NashKMeans(2).fit(table, features="x", sample_weight="w")
    page = written(model, table, tmp_path)
    assert not re.search(r"\d{3},\d{3}|[78]\d,\d{3}|board", text_of(page))
    assert "no row counts for more than 20%" in page
    assert "100 rows, 100.0% of all by weight" in page


def test_a_few_far_rows_are_no_quartile(tmp_path):
    is_far = pl.int_range(pl.len()) < 4
    table = staff(0).with_columns(
        salary=pl.when(is_far).then(987_654).otherwise("salary"), w=1 + 1000 * is_far
    )
    page = written(ec.NashKMeans(2).fit(table, features="x"), table, tmp_path, sample_weight="w")
    assert "&quot;sales&quot;: 100%" in page
    assert not re.search(r"\d{3},\d{3}", text_of(page))


def test_no_rule_sets_apart_a_few_rows(tmp_path):
    table = frame(normal(60, 3))
    model = ec.NashKMeans(6).fit(table)
    assert model.rules(table)["rows"].min() < 5
    counts = re.findall(r"Of the (\d+) rows", written(model, table, tmp_path))
    assert min(map(int, counts)) >= 5


def test_the_title_and_labels_stay_text_and_a_notebook_gets_a_frame(model):
    report = model.report(TABLE, title=HOSTILE, labels={"spend": "<Spend>"})
    assert (report.title, report.html.count("<script"), report.html.count("<Spend")) == (
        HOSTILE,
        0,
        0,
    )
    assert "spend" not in report.html
    assert report._repr_html_().count("<") == 2
    with pytest.raises(ValueError, match="'spent'"):
        model.report(TABLE, labels={"spent": "Spend"})


def test_weights_and_the_labels_themselves_are_no_traits():
    table = staff(0).with_columns(headcount=1 + 9 * (pl.col("x") > 9))
    model = ec.NashKMeans(2).fit(table, features="x", sample_weight="headcount")
    page = model.report(table.with_columns(assigned=model.labels_)).html
    assert ("team" in page, "headcount" in page, "assigned" in page) == (True, False, False)


def test_twelve_segments_have_twelve_colours():
    X = normal(600, 2)
    assert len(set(re.findall("--own:(#\\w+)", ec.NashKMeans(12).fit(X).report(X).html))) == 12


def test_every_dot_of_the_scatter_stands_for_five_rows(tmp_path):
    points = np.repeat([[0.0, 0], [10, 0], [0, 10], [10, 10], [5, 5]], [50, 50, 45, 10, 4], axis=0)
    model = ec.NashKMeans(1).fit(points)
    for weights in (None, np.r_[np.ones(155), np.full(4, 20)]):
        assert written(model, points, tmp_path, sample_weight=weights).count("<circle") == 4


def test_examples_are_typical_where_prototypes_are_extreme(tmp_path):
    table = pl.DataFrame({"x": np.r_[0:99, 300:399]}).with_columns(name=pl.format("n{}.", "x"))
    page = written(ec.KMaxoids(2).fit(table, id="name"), table, tmp_path, examples=1)
    assert set(re.findall(r"n(\d+)\.", text_of(page))) == {"49", "349"}


@pytest.mark.parametrize("width", [1, 2, 5])
def test_every_method_reports_on_frames_arrays_and_a_few_rows(method, width, tmp_path):
    X = normal(200, width)
    model = method(3).fit(frame(X))
    assert "3 segments of 200 rows" in written(method(3).fit(X), X, tmp_path)
    assert "3 segments of 1 row<" in written(model, frame(X)[:1], tmp_path)
    assert "by its weight" in written(model, frame(X), tmp_path, sample_weight=np.arange(200))


def test_without_the_rules_extra_it_warns_and_has_all_else(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.tree", None)
    with pytest.warns(UserWarning, match="no rules"):
        assert "What sets it apart" in written(model, TABLE, tmp_path)
