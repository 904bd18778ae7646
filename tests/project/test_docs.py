"""Every Python example in the manual runs, prints what its page says, and draws the page's
pictures.

`make docs-examples` writes what they print and draw into the manual.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import programs
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
WITH_CODE = [page for page in PAGES if EXAMPLE.search(page.read_text(encoding="utf-8"))]
HELPERS = ("baseball.py", "drawing.py")
SCRIPTS = sorted(path for path in ROOT.glob("examples/*.py") if path.name not in HELPERS)
REWRITES = "EQUICLUST_REWRITE_DOCS" in os.environ


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace, text = {"__name__": "__main__"}, page.read_text(encoding="utf-8")

    def as_run(example):
        exec(compile(example[1], page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        return f"```python\n{example[1]}```" + f"\n\n```text\n{printed}```" * bool(printed)

    found = EXAMPLE.sub(as_run, text)
    pictures = re.findall(r"\(\.\./images/(.*?)\.png\)", text)
    assert set(pictures) <= {file.stem for file in tmp_path.iterdir()}
    if REWRITES:
        page.write_text(found, encoding="utf-8")
        for report in (tmp_path / f"{name}.html" for name in pictures):
            if report.exists():
                photograph(report)
        keep_pictures(tmp_path)
    assert found == page.read_text(encoding="utf-8")


def photograph(report):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=programs.chromium())
        page = browser.new_page(viewport={"width": 960, "height": 1000})
        page.goto(report.as_uri())
        page.screenshot(path=report.with_suffix(".png"))


def keep_pictures(folder):
    for picture in folder.glob("*.png"):
        shutil.copy(picture, ROOT / "docs" / "images")


def test_the_readmes_links_lead_somewhere():
    """`make docs` checks those of the site."""
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", text):
        assert (ROOT / file).exists()
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (ROOT / file).read_text(encoding="utf-8"), re.MULTILINE
            )
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_scripts(script, tmp_path):
    printed = subprocess.check_output([sys.executable, script], cwd=tmp_path, encoding="utf-8")
    assert printed or any(tmp_path.iterdir())
    if REWRITES:
        keep_pictures(tmp_path)
    if script.name == "demo.py":
        assert all(
            f"{position} putouts" in printed for position in ("catcher", "shortstop", "outfield")
        )
        assert "catcher putouts" in (tmp_path / "demo-profile.html").read_text(encoding="utf-8")
