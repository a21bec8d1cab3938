import functools
import inspect
import operator
import re
import sys

import pytest

import mxcy
from tests.processes import ROOT
from tools import api


@pytest.fixture(scope="module")
def names():
    return api.public_names()


def broken(lines):
    for line in lines:
        name = line.partition("(")[0]
        try:
            found = name + api.signature(operator.attrgetter(name.removeprefix("mxcy."))(mxcy))
        except AttributeError:
            found = "gone"
        if found != line:
            yield f"{line} is now {found}"


def test_no_listed_name_is_gone_or_changed(names):
    """Only for a change that keeps programs working, such as a new last option, run `python -m tools.api`."""
    assert len(names) > 3000
    assert list(broken(api.LIST.read_text("utf-8").splitlines())) == []


def test_a_removed_name_and_a_changed_signature_are_noticed():
    lines = ["mxcy.ndarray.load(fname)", "mxcy.ndarray.load(path)", "mxcy.ndarray.NDArray.nothing(self)"]
    assert [each.partition(" is now ")[0] for each in broken(lines)] == lines[1:]


def test_a_default_is_listed_alike_on_every_machine():
    assert api.signature(lambda logger=inspect: None) == "(logger=<module 'inspect'>)"


def function_of(value):
    if isinstance(value, property | functools.cached_property):
        return getattr(value, "fget", None) or value.func
    return value.__func__ if inspect.ismethod(value) else value


def test_every_public_name_has_a_docstring(names):
    """An override may inherit it. A class may not, and a special method needs none."""
    lacking = [
        name
        for name, value in names.items()
        if (api.is_ours(function_of(value)) and callable(function_of(value))) or inspect.isgetsetdescriptor(value)
        if not (value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)) and not name.endswith("__")
    ]
    assert lacking == []


def test_every_public_function_has_types(names):
    lacking = []
    for name, value in names.items():
        function = value.__init__ if inspect.isclass(value) else function_of(value)
        if inspect.isfunction(function) and api.is_ours(function):
            found = inspect.signature(function)
            untyped = {key for key, each in found.parameters.items() if each.annotation is each.empty}
            if untyped - {"self", "cls"} or found.return_annotation is found.empty:
                lacking.append(name)
    assert lacking == []


def test_every_compiled_public_name_is_in_a_stub(names):
    """mypy then requires its types."""
    checked = 0
    for name, value in names.items():
        owner = getattr(value, "__objclass__", value)
        file = getattr(sys.modules.get(getattr(owner, "__module__", None)), "__file__", "")
        if api.is_ours(owner) and file.endswith(".so") and not name.endswith("__"):
            stub = ROOT / f"{owner.__module__.replace('.', '/')}.pyi"
            assert re.search(rf"\b{value.__name__}[(:]", stub.read_text("utf-8")), name
            checked += 1
    assert checked > 3


def test_a_star_import_has_the_modules_that_load_on_first_use():
    names = {}
    exec("from mxcy import *", names)
    assert {"nd", "sym", "cpu", "gluon", "init", "io", "kv", "metric", "mod", "optimizer", "viz"} <= names.keys()
