"""Installs the wheel, the sdist and this git repository into clean environments outside the
checkout, and runs the README's examples in each."""

import json
import re
import subprocess
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEEL, SDIST = (
    max(ROOT.glob(f"dist/*{end}"), key=lambda file: file.stat().st_mtime)
    for end in (".whl", ".tar.gz")
)
EXAMPLES = re.findall(
    r"```python\n(.*?)```\s*```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
)
EXAMPLE, OUTPUT = map("".join, zip(*EXAMPLES, strict=True))
IMPORT_TIME = """
import time, polars, numpy
started = time.perf_counter()
import equiclust
print(f"{(time.perf_counter() - started) * 1000:.0f} ms to import")
"""


def check(source: str) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str) -> str:
            return subprocess.check_output(
                [f"{folder}/bin/python", *arguments], cwd=folder, text=True
            )

        venv.create(folder, with_pip=True)
        python("-m", "pip", "install", "--quiet", source)
        assert python("-c", EXAMPLE) == OUTPUT
        installed = {
            package["name"] for package in json.loads(python("-m", "pip", "list", "--format=json"))
        }
        others = installed - {"pip", "setuptools", "equiclust", "numpy", "tqdm"}
        assert all(name.startswith("polars") for name in others), others
        print(f"{source}: works, {python('-c', IMPORT_TIME)}", end="")


assert "abi3" in WHEEL.name and "manylinux2014" in WHEEL.name
assert {"equiclust/py.typed", "equiclust/_core.pyi"} <= set(zipfile.ZipFile(WHEEL).namelist())
assert WHEEL.stat().st_size < 3_000_000
print(f"The wheel takes {WHEEL.stat().st_size / 1e6:.2f} MB")
for source in (str(WHEEL), str(SDIST), f"git+{ROOT.as_uri()}"):
    check(source)
