"""The package's imports go one way, as docs/contributing.md says."""

import ast
import graphlib
from pathlib import Path

import equiclust

PACKAGE = Path(equiclust.__file__).parent
LAYERS = ["_core", "typing", "_errors", "_checks", "_polars_habits"]
LAYERS += ["_data", "_options", "_model", "_engine", "_sql", "_explain", "_expressions"]
LAYERS += ["_estimators", "_choosing", "plot"]


def imports_in(path):
    """The package's own modules that a file imports, at any depth in it."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "equiclust":
            yield from ((alias.name,) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("equiclust."):
            yield tuple(node.module.split(".")[1:])


IMPORTS = {
    path.relative_to(PACKAGE).with_suffix("").parts: set(imports_in(path))
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def test_no_layer_imports_a_later_one():
    for module, imported in IMPORTS.items():
        allowed = LAYERS[: LAYERS.index(module[0]) + 1]
        assert [other for other in imported if other[0] not in allowed] == [], module


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter(IMPORTS).prepare()
