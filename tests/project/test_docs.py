"""Every Python example in the manual runs, and prints what the page says it prints."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
WITH_CODE = [page for page in PAGES if EXAMPLE.search(page.read_text(encoding="utf-8"))]
HELPERS = ("baseball.py", "drawing.py")
SCRIPTS = sorted(path for path in ROOT.glob("examples/*.py") if path.name not in HELPERS)


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code, printed in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        exec(compile(code, page.name, "exec"), namespace)
        assert capsys.readouterr().out == printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_scripts(script, tmp_path):
    printed = subprocess.check_output([sys.executable, script], cwd=tmp_path, encoding="utf-8")
    assert printed or any(tmp_path.iterdir())
    if script.name == "demo.py":
        assert all(
            f"{position} putouts" in printed for position in ("catcher", "shortstop", "outfield")
        )
        assert "catcher putouts" in (tmp_path / "demo-profile.html").read_text(encoding="utf-8")
