"""The report, as a file and in a real browser."""

import re
import shutil
import sys

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from customers import HOSTILE, customers
from oracles import frame, normal

TABLE = customers().with_columns(email=pl.format("{}@example.org", "customer"))
FEATURES = pl.exclude("customer", "email")


def written(model, table, folder, **options):
    model.report(table, folder / "report.html", **options)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def model():
    model = ec.NashKMeans(4, scale="auto").fit(TABLE, id="customer", features=FEATURES)
    return model.rename({0: HOSTILE, 1: "Regulars", 2: "W" * 80})


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Chromium is missing; run .ci/install-programs"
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
    written(model, TABLE, tmp_path)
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
    assert page.locator("svg").bounding_box()["width"] > 300
    assert page.locator("svg circle").count() > 100
    text = page.locator("main").inner_text()
    for size, share in model.prototypes_["cluster_size", "cluster_share"].rows():
        assert f"{size:,} rows, {share:.1%} of all" in text
    assert all(rule in text for rule in model.rules(TABLE)["rule"])
    assert "category of 3 levels" in text


def test_it_holds_no_rows_but_three_examples_of_each_segment(model, tmp_path):
    page = written(model, TABLE, tmp_path)
    shown = re.findall(r"c\d{5}", page)
    labels = dict(zip(TABLE["customer"], model.labels_.to_physical(), strict=True))
    assert [labels[name] for name in shown] == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert "example.org" not in page
    places = re.findall(r'c[xy]="([^"]+)"', page)
    assert all(place.endswith(".5") for place in places), "dots stand on a grid"
    assert page == written(model, TABLE.reverse(), tmp_path)


@pytest.mark.parametrize("width", [1, 2, 5])
def test_every_method_reports_on_frames_arrays_and_a_few_rows(method, width, tmp_path):
    X = normal(200, width)
    model = method(3).fit(frame(X))
    assert "3 segments of 200 rows" in written(model, X, tmp_path)
    assert "3 segments of 1 rows" in written(model, frame(X)[:1], tmp_path)
    assert "by its weight" in written(model, frame(X), tmp_path, sample_weight=np.arange(200))


def test_without_the_rules_extra_it_warns_and_has_all_else(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.tree", None)
    with pytest.warns(UserWarning, match="no rules"):
        assert "Typical examples" in written(model, TABLE, tmp_path)
