"""Loading the parts of a package on first use, which keeps `import mxcy` quick."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType


def lazy_submodules(package: str, **aliases: str) -> tuple[Callable[[str], ModuleType], Callable[[], list[str]]]:
    """Return a `__getattr__` and a `__dir__` that make every public submodule of `package` an attribute of it.

    Assign them in the `else` of an `if TYPE_CHECKING:` that imports the submodules, so that mypy and editors know
    those, and still report a misspelt name.
    """

    def load(name: str) -> ModuleType:
        path = f"{package}.{aliases.get(name, name)}"
        if name.isidentifier() and not name.startswith("_"):
            try:
                module = importlib.import_module(path)
            except ModuleNotFoundError as error:
                if error.name != path:
                    raise
            else:
                setattr(sys.modules[package], name, module)
                return module
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def names() -> list[str]:
        import pkgutil

        module = sys.modules[package]
        found = (each.name for each in pkgutil.iter_modules(module.__path__) if not each.name.startswith("_"))
        return sorted({*vars(module), *aliases, *found})

    return load, names
