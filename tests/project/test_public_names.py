"""The package as an editor and `help()` show it."""

import doctest
import inspect
import pickle
import re
import typing
from pathlib import Path

import equiclust as ec
import pytest
from equiclust._options.methods import METHODS
from oracles import EXPRESSIONS, normal

API = Path(__file__).parents[2] / "docs" / "api"


def public_callables():
    """Every exported class and function, and each class's methods."""
    exported = [getattr(module, name) for module in (ec, ec.plot) for name in module.__all__]
    found = [item for item in exported if callable(item)]
    for kind in filter(inspect.isclass, exported):
        members = inspect.getmembers(kind, inspect.isfunction)
        found += [method for name, method in members if not name.startswith("_")]
    return list(dict.fromkeys(found))


CALLABLES = public_callables()
FUNCTIONS = list(filter(inspect.isfunction, CALLABLES))


def title(item):
    return f"{item.__module__}.{item.__qualname__}"


def entries(item, heading):
    """The names in one section of a NumPy-style docstring."""
    parts = re.split(r"^(\w+)\n-+\n", inspect.getdoc(item), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    lines = re.findall(r"^\S[^:\n]*", sections.get(heading, ""), re.MULTILINE)
    return [name.strip("* ") for line in lines for name in line.split(",")]


def keywords(item):
    parameters = inspect.signature(item).parameters.values()
    return [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def test_every_method_has_an_estimator_and_an_expression():
    assert {estimator._method for estimator in EXPRESSIONS} == set(METHODS.values())


def test_an_expression_has_its_estimators_options_types_and_defaults(method):
    takes = method._method
    per_row = ["weights", *["eligible"] * takes.takes_eligible, *["keep"] * takes.row_prototypes]
    options = keywords(EXPRESSIONS[method])
    assert [option.name for option in options[: len(per_row) + 2]] == ["output", "id", *per_row]
    assert options[len(per_row) + 2 :] == keywords(method)


def test_options_that_all_methods_share_have_one_type_and_default():
    shared = {tuple(keywords(kind)[len(kind._method.own_options) :]) for kind in EXPRESSIONS}
    assert len(shared) == 1


def test_the_api_pages_have_every_exported_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in API.glob("*.md"))
    assert set(ec.__all__) <= set(re.findall(r":: equiclust\.(\w+)", pages))


@pytest.mark.parametrize("item", [*EXPRESSIONS, *FUNCTIONS], ids=title)
def test_a_docstring_describes_each_parameter_and_the_result(item):
    signature = inspect.signature(item)
    assert entries(item, "Parameters") == [name for name in signature.parameters if name != "self"]
    assert bool(entries(item, "Returns")) == (signature.return_annotation != "None")


def test_a_docstring_lists_each_attribute(method):
    attributes = {name for name in dir(method) if re.fullmatch(r"[a-z]\w*_", name)}
    assert set(entries(method, "Attributes")) == attributes


@pytest.mark.parametrize("item", CALLABLES, ids=title)
def test_a_docstring_has_an_example_that_runs(item, tmp_path, monkeypatch):
    """It runs in an empty namespace, as it would if a user pasted it."""
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(item.__doc__, {}, title(item), None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted > 0
    assert result.failed == 0


def test_types_in_signatures_are_exported():
    signatures = [*FUNCTIONS, *(kind.__init__ for kind in EXPRESSIONS)]
    annotations = " ".join(text for item in signatures for text in item.__annotations__.values())
    names = set(re.findall(r"(?<![\w.'])[A-Z_]\w+", annotations))
    foreign = {*typing.__all__, "None", "ArrayLike", "NDArray", "Client", "Pipeline"}
    assert names - foreign <= {*ec.__all__, *ec.typing.__all__}


def test_a_pickle_names_the_public_class(method):
    stored = pickle.dumps(method(2).fit(normal()), protocol=0)
    assert f"cequiclust\n{method.__name__}\n".encode() in stored
