"""Choosing what fills an array: by the array's name, by the initializer's, or from a file."""

import json
import logging
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from mxcy import ndarray as nd
from mxcy import registry
from mxcy._tape import Scope
from mxcy.initializer._writing import fill, spread
from mxcy.ndarray import NDArray

_log = logging.getLogger(__package__)
_Class = TypeVar("_Class", bound=type)

# The method that fills an array, by the end of the array's name.
_METHODS = {
    "weight": "_init_weight",
    "bias": "_init_bias",
    "gamma": "_init_gamma",
    "beta": "_init_beta",
    **dict.fromkeys(("min", "moving_mean", "moving_inv_var", "moving_avg", "running_mean"), "_init_zero"),
    **dict.fromkeys(("max", "moving_var", "running_var"), "_init_one"),
}


def register(klass: _Class) -> _Class:
    """Let `create`, and so every `init` argument, find a subclass of `Initializer` by its name in lower case."""
    if not issubclass(klass, Initializer):
        raise TypeError(f"Only a subclass of Initializer can be registered, not {klass.__name__}.")
    _classes[klass.__name__.lower()] = klass
    return klass


def create(initializer: Any, *args: Any, **kwargs: Any) -> Any:
    """Return an initializer, given itself, its name and arguments, or the text from its `dumps`."""
    if not isinstance(initializer, str):
        if isinstance(initializer, type) or not callable(initializer) or args or kwargs:
            raise TypeError(f"Expected an initializer such as mx.init.Xavier(), or a name, not {initializer!r}.")
        return initializer
    if initializer.startswith("["):
        initializer, saved = json.loads(initializer)
        kwargs = saved | kwargs
    if initializer.lower() not in _classes:
        raise ValueError(f"Unknown initializer {initializer!r}. Use one of {', '.join(sorted(_classes))}.")
    return _classes[initializer.lower()](*args, **kwargs)


class InitDesc(str):
    """An array's name, with its variable's attributes and the initializer that was given for the whole model."""

    attrs: Mapping[str, Any]
    global_init: Any

    def __new__(cls, name: str, attrs: Mapping[str, Any] | None = None, global_init: Any = None) -> Self:
        self = super().__new__(cls, name)
        self.attrs, self.global_init = attrs or {}, global_init
        return self


class Initializer:
    """Fills arrays in place. Subclasses define `_init_weight(name, arr)`, and pass their arguments on for `dumps`.

    A variable's own `__init__` attribute comes first. Otherwise the end of the name decides: "weight" goes to
    `_init_weight`, "bias" and "beta" become 0, "gamma" becomes 1, and other names go to `_init_default`.
    """

    _print_func: Callable[[NDArray], Any] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(self, verbose: bool = False, print_func: Callable[[NDArray], Any] | None = None) -> Self:
        """Log `print_func(array)` for each filled array, by default its root mean square, at the level INFO."""
        self._print_func = (print_func or _root_mean_square) if verbose else None
        return self

    def dumps(self) -> str:
        """Return the name and arguments as JSON, which `create` reads."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=_as_list)

    def __call__(self, desc: str, arr: NDArray) -> None:
        if not isinstance(desc, str):
            raise TypeError(f"An initializer takes a name and an array, and the name cannot be {desc!r}.")
        desc = desc if isinstance(desc, InitDesc) else InitDesc(desc)
        if desc.global_init is None:
            desc.global_init = self
        with Scope(False, None):
            if own := desc.attrs.get("__init__"):
                chosen = create(own)
                if isinstance(chosen, Initializer):
                    chosen._init_weight(desc, arr)
                else:
                    chosen(InitDesc(desc), arr)
            else:
                method = next((method for end, method in _METHODS.items() if desc.endswith(end)), "_init_default")
                getattr(self, method)(desc, arr)
            if self._print_func:
                _log.info("Initialized %s: %s", desc, self._print_func(arr))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Initializer) and type(self) is type(other) and self.dumps() == other.dumps()

    def __hash__(self) -> int:
        return hash(type(self))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise TypeError(f"{type(self).__name__} must define _init_weight.")

    def _init_zero(self, name: str, arr: NDArray) -> None:
        fill(arr, 0)

    def _init_one(self, name: str, arr: NDArray) -> None:
        fill(arr, 1)

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_default(self, name: str, arr: NDArray) -> None:
        raise ValueError(
            f"Cannot tell how to initialize {str(name)!r}: its name does not end in weight, bias, gamma or beta. "
            "Give its variable an initializer, as in mx.sym.var(name, init=...)."
        )


_classes = registry.table_of(Initializer)


def _root_mean_square(array: NDArray) -> float:
    return float(array.norm()) / math.sqrt(array.size or 1)


def _as_list(values: Any) -> Any:
    return (values.asnumpy() if isinstance(values, NDArray) else np.asarray(values)).tolist()


class Load:
    """Take values by name from a dict of arrays or a parameter file, and from `default_init` where there are none."""

    def __init__(
        self, param: Mapping[str, NDArray] | str | os.PathLike, default_init: Any = None, verbose: bool = False
    ) -> None:
        arrays = param if isinstance(param, Mapping) else nd.load(param)
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in dict(arrays or {}).items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, name: str, arr: NDArray) -> None:
        if name in self.param:
            if self.param[name].shape != arr.shape:
                raise ValueError(f"{name} has the shape {arr.shape}, and the loaded array {self.param[name].shape}.")
            with Scope(False, None):
                spread(arr, self.param[name])
        elif self.default_init is None:
            raise ValueError(f"{name} is not among the loaded arrays, and there is no default_init.")
        else:
            create(self.default_init)(name, arr)
        if self.verbose:
            _log.info("Initialized %s by %s", name, "loading" if name in self.param else "default")


class Mixed:
    """Use the initializer of the first regular expression in `patterns` that matches the start of the name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise ValueError(f"There are {len(patterns)} patterns and {len(initializers)} initializers.")
        self.map = [(re.compile(pattern), create(each)) for pattern, each in zip(patterns, initializers)]

    def __call__(self, name: str, arr: NDArray) -> None:
        chosen = next((initializer for pattern, initializer in self.map if pattern.match(name)), None)
        if chosen is None:
            raise ValueError(f"{name} matches no pattern. End the patterns with '.*' to give a default.")
        chosen(name, arr)
