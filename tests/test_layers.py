"""The layers in pyproject.toml, for what import-linter cannot see: imports by Cython modules, and of them."""

import re
import tomllib

import pytest

from tests.processes import ROOT

CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
CONTRACT = CONTRACTS[0]
# For each layer, its depth and whether it may import those beside it.
LAYERS = {
    f"mxcy.{name}": (depth, "|" not in line)
    for depth, line in enumerate(CONTRACT["layers"])
    for name in re.findall(r"[\w.]+", line)
}
SOURCES = {
    file: ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted(ROOT.glob("mxcy/**/*.p*"))
    if file.suffix in (".py", ".pyx", ".pxd")
}
COMPILED = {module for file, module in SOURCES.items() if file.suffix != ".py"}


def layer_of(module):
    return next((layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")), None)


def imports_in(text):
    for package, names in re.findall(r"^\s*from (mxcy[\w.]*) c?import (\([^)]*\)|.*)", text, re.MULTILINE):
        yield from (f"{package}.{name}" for name in re.findall(r"(?:^|[(,])\s*([\w*]+)", names))
    yield from re.findall(r"^\s*c?import (mxcy[\w.]*)", text, re.MULTILINE)


def is_allowed(module, imported):
    source, target = layer_of(module), layer_of(imported)
    if target is None:
        return False
    (depth, shared), (target_depth, _) = LAYERS[source], LAYERS[target]
    return source == target or depth < target_depth or (shared and depth == target_depth)


def test_every_module_is_in_a_layer():
    assert {module for module in SOURCES.values() if not layer_of(module)} == {"mxcy.__init__", "mxcy._core.__init__"}


def test_imports_by_and_of_cython_modules_point_down():
    edges = [
        (module, imported)
        for file, module in SOURCES.items()
        for imported in imports_in(file.read_text("utf-8"))
        if layer_of(module) and (module in COMPILED or layer_of(imported) in COMPILED)
    ]
    assert ("mxcy._core.engine", "mxcy._core.trace") in edges
    assert [edge for edge in edges if not is_allowed(*edge)] == []


@pytest.mark.parametrize(
    "line",
    [
        "from mxcy._core.engine cimport submit",
        "from mxcy._core cimport (\n    platform,\n    engine,\n)",
        "    from mxcy import base, ndarray as nd",
        "cimport mxcy.dense.kernels.convert",
        "import mxcy",
    ],
)
def test_an_upward_import_is_caught_in_any_spelling(line):
    assert not all(is_allowed("mxcy._core.memory", imported) for imported in imports_in(line))


def test_recommend_imports_only_the_public_library():
    """Its Cython modules also run their loops on the library's threads."""
    sources = [file for file, module in SOURCES.items() if layer_of(module) == "mxcy.recommend"]
    imported = {(name, file.suffix) for file in sources for name in imports_in(file.read_text("utf-8"))}
    private = {(name, suffix) for name, suffix in imported if "._" in name and layer_of(name) != "mxcy.recommend"}
    assert ("mxcy.gluon", ".py") in imported
    assert [name for name, suffix in private if suffix == ".py" or not name.startswith("mxcy._core.")] == []


def test_imports_by_the_cython_modules_of_recommend_point_down():
    lines = CONTRACTS[1]["layers"]
    depths = {name: depth for depth, line in enumerate(lines) for name in re.findall(r"\w+", line)}
    edges = [
        (module.split(".")[2], imported.split(".")[2])
        for file, module in SOURCES.items()
        for imported in imports_in(file.read_text("utf-8"))
        if module in COMPILED and layer_of(module) == layer_of(imported) == "mxcy.recommend"
    ]
    assert [(source, target) for source, target in edges if source != target and depths[source] >= depths[target]] == []
