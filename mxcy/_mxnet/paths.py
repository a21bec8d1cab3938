"""Importing mxcy's modules by the paths that they have in MXNet."""

import importlib
import importlib.util
import operator
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ROOT = __name__.partition(".")[0]
# MXNet's modules that mxcy has under other names, by package. Each stands for its package, which has its contents.
_PARTS = {
    "contrib.amp": "amp",
    "gluon.contrib.cnn": "conv_layers",
    "gluon.contrib.nn": "basic_layers",
    "gluon.contrib.rnn": "conv_rnn_cell rnn_cell",
    "gluon.nn": "basic_layers conv_layers",
    "gluon.rnn": "rnn_cell rnn_layer",
    "image": "detection image",
    "io": "io",
    "kvstore": "kvstore",
    "ndarray": "ndarray op utils",
    "optimizer": "optimizer",
    "rnn": "io rnn rnn_cell",
    "symbol": "op",
}
# Modules that both have, and the names that MXNet's also holds and mxcy keeps in the package above.
_ALSO_IN = {
    "gluon.block": "HybridBlock SymbolBlock Parameter ParameterDict DeferredInitializationError",
    "gluon.nn.activations": "Activation",
    "gluon.parameter": "ParameterDict",
    "kvstore.base": "create",
    "symbol.symbol": "Group Variable var zeros ones full arange linspace eye histogram pow power maximum minimum hypot",
}


def install() -> None:
    root = sys.modules[_ROOT]
    for package, parts in _PARTS.items():
        module = operator.attrgetter(package)(root)
        for part in parts.split():
            if not hasattr(module, part):
                setattr(module, part, module)
                # Registered by name, since no finder is asked about the parts of a plain module.
                sys.modules[f"mxnet.{package}.{part}"] = sys.modules[f"mxnet.{package}"] = module
    for path, names in _ALSO_IN.items():
        module, above = (importlib.import_module(f"{_ROOT}.{each}") for each in (path, path.rpartition(".")[0]))
        vars(module).update({name: vars(above)[name] for name in names.split() if name in vars(above)})
    sys.modules["mxnet"] = root
    sys.meta_path.insert(0, _Importer)


class _Importer:
    """Finds and loads `mxnet.*`. The import system's new module is dropped for mxcy's, so nothing runs twice."""

    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not fullname.startswith("mxnet."):
            return None
        package, _, name = fullname.rpartition(".")
        parent = sys.modules[package]
        module = getattr(parent, name, None)
        if not isinstance(module, ModuleType):
            if not importlib.util.find_spec(own_name := f"{parent.__name__}.{name}"):
                return None
            module = importlib.import_module(own_name)
        loader: Any = cls
        return ModuleSpec(fullname, loader, loader_state=module)

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: Any) -> None:
        sys.modules[module.__name__] = module.__spec__.loader_state
