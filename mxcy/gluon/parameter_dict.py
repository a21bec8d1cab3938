"""Parameters by name, and loading them from files."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mxcy import initializer
from mxcy import ndarray as nd
from mxcy._files import StrPath
from mxcy._tape import Scope
from mxcy.base import MXNetError, as_dtype, one_of
from mxcy.context import Context
from mxcy.gluon.parameter import Constant, Contexts, Parameter, context_list
from mxcy.kvstore.checkpoint import read_lazily
from mxcy.kvstore.tables.in_file import InFile, load_lazily
from mxcy.ndarray import NDArray

__all__ = ["ParameterDict"]


class ParameterDict(Mapping[str, Parameter]):
    """Parameters by their full names. `get` makes one, unless it is here already or in the dictionary `shared`."""

    def __init__(self, prefix: str = "", shared: "ParameterDict | None" = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}

    @property
    def prefix(self) -> str:
        """What `get` puts before a name."""
        return self._prefix

    def __getitem__(self, name: str) -> Parameter:
        return self._params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __repr__(self) -> str:
        lines = "".join(f"  {parameter}\n" for parameter in self.values())
        return f"{self._prefix + ' ' if self._prefix else ''}(\n{lines})"

    def _find(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)

    def get(self, name: str, **kwargs: Any) -> Parameter:  # type: ignore[override]
        """Return the parameter `prefix + name`, made with the keywords if it is new, and else checked against them."""
        name = self._prefix + name
        parameter = self._find(name)
        if parameter is None:
            parameter = self._params[name] = Parameter(name, **kwargs)
            return parameter
        for key, value in kwargs.items():
            current = getattr(parameter, key if hasattr(parameter, key) else f"_{key}")
            if value is None or key == "allow_deferred_init":
                continue
            if key == "shape" or current is None:
                setattr(parameter, key, value)
            elif not _same_setting(key, current, value):
                raise ValueError(f"Parameter {name!r} exists already, with {key}={current!r} and not {value!r}.")
        return parameter

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """Return the constant `prefix + name`, which needs a `value` if it is new."""
        name = self._prefix + name
        parameter = self._find(name)
        if parameter is None:
            if value is None:
                raise KeyError(f"There is no constant {name!r}. Give a value to make it.")
            parameter = self._params[name] = Constant(name, value)
        elif not isinstance(parameter, Constant):
            raise ValueError(f"Parameter {name!r} exists already, and is not a constant.")
        elif value is not None and not np.array_equal(parameter.value, Constant(name, value).value, equal_nan=True):
            raise ValueError(f"The constant {name!r} exists already, with another value.")
        return parameter

    def update(self, other: Mapping[str, Parameter]) -> None:
        """Add the parameters of another dictionary."""
        for name, parameter in other.items():
            if self._params.get(name, parameter) is not parameter:
                raise ValueError(f"Two different parameters are named {name!r}. Give their blocks different prefixes.")
        self._params.update(other)

    def initialize(
        self, init: Any = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """Initialize every parameter. `init`, by default `Uniform()`, is for those that have no initializer."""
        init = initializer.create("uniform" if init is None else init)
        if verbose and isinstance(init, initializer.Initializer):
            init.set_verbosity(True)
        for parameter in self.values():
            parameter.initialize(None, ctx, init, force_reinit)

    def zero_grad(self) -> None:
        """Set every gradient to zero."""
        for parameter in self.values():
            parameter.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move every parameter to other contexts."""
        for parameter in self.values():
            parameter.reset_ctx(ctx)

    def list_ctx(self) -> list[Context]:
        """Return the contexts that any of the parameters is on."""
        return list(dict.fromkeys(ctx for parameter in self.values() for ctx in parameter.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute of every parameter, as in `setattr("grad_req", "null")`."""
        for parameter in self.values():
            setattr(parameter, name, value)

    def save(self, filename: StrPath, strip_prefix: str = "") -> None:
        """Save the values by full name, less `strip_prefix`."""
        self._check_prefix(strip_prefix)
        nd.save(filename, {name.removeprefix(strip_prefix): each._savable() for name, each in self.items()})

    def _check_prefix(self, prefix: str) -> None:
        if strays := [name for name in self if not name.startswith(prefix)]:
            raise ValueError(f"The name of parameter {strays[0]!r} does not start with {prefix!r}.")

    def load(
        self,
        filename: StrPath,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Load a file from `save` or `export`. The options are those of `Block.load_parameters`."""
        names, saved = self._as_saved(restore_prefix), read(filename, self)
        restore(names, saved, os.fspath(filename), ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)

    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: StrPath | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        copy: bool = True,
    ) -> None:
        """Like `load`, from a dict of arrays. `filename` is only for error messages.

        Without `copy`, a parameter that has no values yet takes over its array, which may be a mapped file.
        """
        names, saved = self._as_saved(restore_prefix), _without_kinds(param_dict)
        source = os.fspath(filename or "the dict")
        restore(names, saved, source, ctx, allow_missing, ignore_extra, cast_dtype, dtype_source, copy)

    def _as_saved(self, prefix: str) -> dict[str, Parameter]:
        self._check_prefix(prefix)
        return {name.removeprefix(prefix): parameter for name, parameter in self.items()}


def _same_setting(key: str, current: Any, value: Any) -> bool:
    if key == "init":
        return current is value or initializer.create(current) == initializer.create(value)
    return current == (as_dtype(value) if key == "dtype" else value)


def _without_kinds(arrays: Mapping[str, NDArray]) -> dict[str, NDArray]:
    return {re.sub("^(arg|aux):", "", name): array for name, array in arrays.items()}


def read(filename: StrPath, parameters: Mapping[str, Parameter]) -> dict[str, NDArray]:
    """Return the saved arrays for `parameters`. Tables that are not to be in memory stay in their file."""
    disks = [disk for parameter in parameters.values() if (disk := parameter._find_disk())]
    disk = disks[0] if disks else None
    arrays = read_lazily(filename, disk) if os.path.isdir(filename) else load_lazily(filename, bool(disk)) or {}
    if not isinstance(arrays, dict):
        raise MXNetError(f"{os.fspath(filename)} holds a list of arrays, and parameters need names.")
    return _without_kinds(arrays)


def _some(names: Any) -> str:
    quoted = list(map(repr, names))
    return ", ".join(quoted[:6]) + (f" and {len(quoted) - 6} more" if len(quoted) > 6 else "") or "nothing"


def restore(
    parameters: Mapping[str, Parameter],
    saved: Mapping[str, NDArray | InFile],
    source: str,
    ctx: Contexts,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
    copy: bool = False,
) -> None:
    """Give parameters the saved values of their names: all of them, or after an error none.

    A shared parameter may have several names. Without `copy`, the parameters may take over the saved arrays.
    """
    one_of("dtype_source", dtype_source, ("current", "saved"))
    contexts = None if ctx is None else context_list(ctx)
    found = {parameters[name]: array for name, array in saved.items() if name in parameters}
    if not allow_missing and (missing := [name for name, each in parameters.items() if each not in found]):
        raise ValueError(f"{source} lacks {_some(missing)}. It holds {_some(saved)}. See allow_missing.")
    if not ignore_extra and (extra := [name for name in saved if name not in parameters]):
        raise ValueError(f"{source} holds {_some(extra)}, and the model has {_some(parameters)}. See ignore_extra.")
    for parameter, array in found.items():
        try:
            parameter._check_fits(array)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
        if array.dtype != parameter.dtype and not cast_dtype:
            raise ValueError(
                f"{source} holds {np.dtype(array.dtype)} for {parameter.name!r}, which is {parameter.dtype}. "
                "Pass cast_dtype=True."
            )

    for parameter, array in found.items():
        if dtype_source == "saved":
            parameter.cast(array.dtype)
        planned = parameter.list_ctx() if parameter._arrays or parameter._deferred else context_list(None)
        if isinstance(array, InFile):
            # A table that is whole here is written in place, since the program or a local store may hold its arrays.
            is_whole = parameter._arrays and not parameter.is_sharded
            if parameter._stays_out_of_memory() and not is_whole and not hasattr(parameter, "_row_keepers"):
                parameter.shape = array.shape
                parameter._give_away(array, contexts or planned)
                continue
            array = array.copy()
        if parameter._arrays and set(contexts or planned) == set(planned):
            parameter.set_data(array)
        else:
            with Scope(False, None):
                parameter._spread(array.copy() if copy else array, contexts or planned)
