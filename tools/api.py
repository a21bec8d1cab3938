"""The public API. `python -m tools.api` renews tests/public_api.txt, to which the tests hold every later release."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import mxcy

ROOT = Path(__file__).parents[1]
LIST = ROOT / "tests" / "public_api.txt"
# The layers below the facades. What users need of them is exported above.
INTERNAL = {"mxcy.cli", "mxcy.dense", "mxcy.gpu", "mxcy.graph", "mxcy.ops", "mxcy.run", "mxcy.sparse"}
INTERNAL |= {f"mxcy.kvstore.{name}" for name in ("checkpoint", "local", "mpi", "tables")}
# In these packages the files are for users too. In the others, only the packages below are, and what `__all__` names.
OPEN = re.compile(r"mxcy(\.contrib(\.text)?|\.gluon\.contrib(\.data)?)?")
FILES = re.compile(
    r"mxcy\.((ndarray|symbol)\.(contrib|image|linalg|op|random|sparse)|optimizer\.contrib"
    r"|gluon\.(loss|utils|data\.vision\.transforms))"
)
# In the text of a default: an object's address, the private file of its class, and where a module is installed.
INCIDENTAL = re.compile(r" at 0x[0-9a-f]+|\._\w+(?=\.\w+ object)| from '[^']*'(?=>)")
PROTOCOLS = ("__call__", "__enter__", "__getitem__", "__iter__", "__len__", "__setitem__")


def modules(module: ModuleType = mxcy) -> Iterator[ModuleType]:
    yield module
    for each in pkgutil.iter_modules(getattr(module, "__path__", [])):
        path = f"{module.__name__}.{each.name}"
        is_named = each.name in vars(module).get("__all__", ()) or FILES.fullmatch(path)
        if not each.name.startswith("_") and path not in INTERNAL:  # noqa: SIM102
            if each.ispkg or is_named or OPEN.fullmatch(module.__name__):
                yield from modules(importlib.import_module(path))


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "mxcy"


def exports(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Yield `__all__`. Without it, a facade exports all of mxcy's that it imports, and a file what it defines."""
    names = vars(module).get("__all__")
    is_facade = hasattr(module, "__path__") or FILES.fullmatch(module.__name__)
    for name in sorted(vars(module) if names is None else names):
        value = getattr(module, name)
        is_own = is_ours(value) and callable(value) and (is_facade or value.__module__ == module.__name__)
        if not name.startswith("_") and not inspect.ismodule(value) and (names is not None or is_own):
            yield f"{module.__name__}.{name}", value


def public_names() -> dict[str, Any]:
    """Return each public object by its dotted name. A member is listed once, under the first public class with it."""
    names = dict(item for module in modules() for item in exports(module))
    classes: dict[type, str] = {}
    for name in sorted(names, key=len):
        if inspect.isclass(names[name]) and is_ours(names[name]):
            classes.setdefault(names[name], name)
    for cls, name in classes.items():
        inherited = {base for parent in cls.__mro__[1:] if parent in classes for base in parent.__mro__}
        for base in filter(is_ours, set(cls.__mro__) - inherited):
            members = (key for key in vars(base) if not key.startswith("_") or key in PROTOCOLS)
            names |= {f"{name}.{key}": getattr(cls, key) for key in members}
    return dict(sorted(names.items()))


def signature(value: Any) -> str:
    """Return the names, kinds and defaults of the parameters. Annotations may improve, so they are left out."""
    # Newer Pythons make up a signature for a compiled function that takes no arguments.
    if inspect.isbuiltin(value) and value.__text_signature__ == "($self, /)":
        return ""
    try:
        found = inspect.signature(value)
    except (TypeError, ValueError):
        return ""
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return INCIDENTAL.sub("", str(inspect.Signature(bare)))


def promised(names: dict[str, Any]) -> dict[str, Any]:
    """Return MXNet's API and mxcy's additions to it, and of `mxcy.recommend` what the manual shows as code."""
    pages = [page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))]
    code = re.findall(r"```.*?```|`[^`]*`", "".join(page for page in pages if "recommend" in page), re.DOTALL)
    words = set(re.findall(r"\w+", " ".join(code)))
    return {
        name: value
        for name, value in names.items()
        if not name.startswith("mxcy.recommend.")
        or (name.rpartition(".")[2] in words and (callable(value) or isinstance(value, property)))
    }


if __name__ == "__main__":
    LIST.write_text("".join(f"{name}{signature(value)}\n" for name, value in promised(public_names()).items()), "utf-8")
