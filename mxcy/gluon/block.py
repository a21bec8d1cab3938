"""The base of layers and models: names, children, parameters and hooks."""

import itertools
import json
import os
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Self

from numpy.typing import DTypeLike

from mxcy import name as naming
from mxcy import ndarray as nd
from mxcy._core import logbook
from mxcy._files import StrPath, atomic_write, open_saved, together
from mxcy.gluon._changes import Watchers, traced_blocks
from mxcy.gluon._summary import summarize
from mxcy.gluon._tracing import Nesting, as_saved, from_saved
from mxcy.gluon.parameter import Contexts, Parameter
from mxcy.gluon.parameter_dict import ParameterDict, read, restore
from mxcy.gluon.utils import HookHandle
from mxcy.numpy._handles import as_numpy
from mxcy.util import is_np_array

__all__ = ["Block"]


class _NameScope:
    """Numbers the blocks that are made inside it, and gives them and all new symbols its block's prefix."""

    def __init__(self, prefix: str, params: ParameterDict, transparent: bool) -> None:
        self.prefix, self.params, self.transparent = prefix, params, transparent
        self.counts: Counter[str] = Counter()

    def __enter__(self) -> Self:
        if not self.transparent:
            _scopes.set((*_scopes.get(), (self, naming.Prefix(self.prefix).__enter__())))
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.transparent:
            *outer, (_, symbol_names) = _scopes.get()
            symbol_names.__exit__(*exception)
            _scopes.set(tuple(outer))


_scopes: ContextVar[tuple[tuple[_NameScope, naming.Prefix], ...]] = ContextVar("name scopes", default=())


def _new_scope(prefix: str | None, params: ParameterDict | None, hint: str) -> _NameScope:
    transparent = prefix == ""
    if _scopes.get():
        parent = _scopes.get()[-1][0]
        if prefix is None:
            prefix = f"{hint}{parent.counts[hint]}_"
            parent.counts[hint] += 1
        prefix, own = parent.prefix + prefix, ParameterDict(parent.params.prefix + prefix, parent.params._shared)
    else:
        prefix = naming.current().get(None, hint) + "_" if prefix is None else prefix
        own = ParameterDict(prefix)
    return _NameScope(prefix, own if params is None else ParameterDict(params.prefix, params), transparent)


class Block:
    """A layer or model. Subclasses define `forward`. Blocks and parameters assigned to attributes become its own.

    `prefix` starts the names of its parameters. With `params`, another block's dictionary, it shares those.
    """

    # Whether it is a `HybridBlock` that defines `forward`, which `_call_plain_forward` then runs or replays.
    _has_plain_forward = False
    _call_plain_forward: Any

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        self._scope = _new_scope(prefix, params, self._alias())
        self._prefix, self._params = self._scope.prefix, self._scope.params
        self._children: dict[str, Block] = {}
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks: dict[HookHandle, Callable[..., Any]] = {}
        self._forward_hooks: dict[HookHandle, Callable[..., Any]] = {}
        self._watchers = Watchers()

    def _alias(self) -> str:
        """Return the stem of automatic names."""
        return type(self).__name__.lower()

    def __call__(self, *args: Any) -> Any:
        """Run `forward`, between the hooks."""
        if not (self._forward_pre_hooks or self._forward_hooks):
            return self._call_plain_forward(*args) if self._has_plain_forward else self.forward(*args)
        # Among mxcy's own layers, `mx.np` arrays travel as NDArrays.
        shown = as_numpy if is_np_array() else lambda value: value
        for hook in list(self._forward_pre_hooks.values()):
            hook(self, shown(args))
        result = self._call_plain_forward(*args) if self._has_plain_forward else self.forward(*args)
        for hook in list(self._forward_hooks.values()):
            hook(self, shown(args), shown(result))
        return result

    def forward(self, *args: Any, **unused: Any) -> Any:
        """Compute the block's result from arrays."""
        raise TypeError(f"{type(self).__name__} must define forward.")

    def __repr__(self) -> str:
        lines = "\n".join(f"({key}): {child}" for key, child in self._children.items())
        return f"{type(self).__name__}(\n{textwrap.indent(lines, '  ')}\n)"

    # Names

    @property
    def prefix(self) -> str:
        """What the names of the block's parameters start with."""
        return self._prefix

    @property
    def name(self) -> str:
        """The prefix without its last underscore."""
        return self._prefix.removesuffix("_")

    def name_scope(self) -> _NameScope:
        """Return a scope in which new blocks are named after this one, and share what it shares."""
        return self._scope

    # The tree

    def __setattr__(self, name: str, value: Any) -> None:
        if "_watchers" in vars(self):
            self._register(name, value)
        elif isinstance(value, Block | Parameter):
            raise TypeError(f"{type(self).__name__} must call super().__init__() before it sets {name}.")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._register(name, None)
        super().__delattr__(name)

    def _register(self, name: str, value: Any) -> None:
        """Keep the children and parameters in step with an attribute that is about to become `value`."""
        old = vars(self).get(name)
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(old, Block):
            self._children.pop(name, None)
        if isinstance(value, Parameter):
            self._reg_params[name] = value
        else:
            self._reg_params.pop(name, None)
        if isinstance(old, Parameter) and old not in self._reg_params.values():
            self._params._params.pop(old.name, None)
        if old is not value:
            self._changed()

    def _changed(self) -> None:
        # What a trace itself sets is part of that trace.
        if traced_blocks.get() is None:
            logbook.spoil("it sets an attribute of a block")
            self._watchers.notify()

    def register_child(self, block: "Block", name: str | None = None) -> None:
        """Make `block` a child, named by its position unless `name` is given."""
        if not isinstance(block, Block):
            raise TypeError(f"A child of {type(self).__name__} must be a Block, not {block!r}.")
        self._children[str(len(self._children)) if name is None else name] = block
        self._changed()

    def _walk(self, path: str = "") -> Iterator[tuple[str, "Block"]]:
        """Yield this block and all below it, each with the start of its parameters' attribute paths."""
        yield path, self
        for key, child in self._children.items():
            yield from child._walk(f"{path}{key}.")

    def apply(self, fn: Callable[["Block"], Any]) -> Self:
        """Call `fn` on every block below this one, and then on this one. Return this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs)` before each `forward`, until the returned handle is detached."""
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs, result)` after each `forward`, until the returned handle is detached."""
        return HookHandle(self._forward_hooks, hook)

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Hybridize every `HybridBlock` below this block."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def register_op_hook(self, callback: Callable[[str, str, Any], Any] | None, monitor_all: bool = False) -> None:
        """Call `callback(name, operator name, array)` for each operator's outputs in hybridized blocks.

        With `monitor_all` it gets the inputs too. Those blocks then run operator by operator, until it is set to None.
        """
        for child in self._children.values():
            child.register_op_hook(callback, monitor_all)

    def summary(self, *inputs: Any) -> None:
        """Run the block eagerly on `inputs`, and print each layer's output shape and number of parameters."""
        print(summarize(self, inputs))

    # Parameters

    @property
    def params(self) -> ParameterDict:
        """The block's own parameters, without those of its children."""
        return self._params

    def _own_parameters(self) -> list[Parameter]:
        return list(dict.fromkeys([*self.params.values(), *self._reg_params.values()]))

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """Return the parameters of the whole tree, or those whose names match the regular expression `select`."""
        collected = ParameterDict(self._params.prefix)
        self._collect_into(collected, select, [block for _, block in self._walk()])
        return collected

    def _collect_into(self, collected: ParameterDict, select: str | None, tree: list["Block"]) -> None:
        self._warn_of_strays(tree)
        for parameter in self._own_parameters():
            if not select or re.match(select, parameter.name):
                collected.update({parameter.name: parameter})
        for child in self._children.values():
            if getattr(child.collect_params, "__func__", None) is _COLLECT_PARAMS:
                child._collect_into(collected, select, tree)
            else:
                collected.update(child.collect_params(select=select))

    def _warn_of_strays(self, tree: list["Block"]) -> None:
        for name, value in vars(self).items():
            if isinstance(value, list | tuple | dict) and name != "_children":
                members = value.values() if isinstance(value, dict) else value
                if any(isinstance(member, Block) and member not in tree for member in members):
                    warnings.warn(
                        f"The blocks in {type(self).__name__}.{name} are not its children, so their parameters are "
                        "left out. Use a Sequential, or register_child.",
                        stacklevel=3,
                    )

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Return the parameters by attribute path, such as "0.weight". MXNet programs override this."""
        start = prefix and f"{prefix}."
        found = {start + key: each for key, each in self._by_attribute().items()}
        for key, child in self._children.items():
            found |= child._collect_params_with_prefix(start + key)
        return found

    def _by_attribute(self) -> dict[str, Parameter]:
        return self._reg_params

    def initialize(
        self, init: Any = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """Initialize the whole tree. `init`, by default `Uniform()`, is for parameters that have no initializer."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def cast(self, dtype: DTypeLike) -> None:
        """Convert every parameter of the tree to `dtype`."""
        for child in self._children.values():
            child.cast(dtype)
        for parameter in self._own_parameters():
            parameter.cast(dtype)

    def save_parameters(self, filename: StrPath, deduplicate: bool = False) -> None:
        """Save the values by attribute path, atomically. With `deduplicate`, a shared parameter is saved once."""
        parameters = self._collect_params_with_prefix()
        paths = {parameter: path for path, parameter in parameters.items()}
        if unsaved := [name for name, parameter in self.collect_params().items() if parameter not in paths]:
            warnings.warn(f"{unsaved} are no attributes of a block, so {os.fspath(filename)} lacks them.", stacklevel=2)
        if deduplicate:
            parameters = {path: parameter for parameter, path in paths.items()}
        nd.save(filename, {path: parameter._savable() for path, parameter in parameters.items()})

    def load_parameters(
        self,
        filename: StrPath,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Load a file from `save_parameters`, `save_params` or `export`. After an error, nothing has changed.

        Another data type needs `cast_dtype`; `dtype_source` says whether the "current" or the "saved" one stays.
        """
        saved = read(filename, by_name := self.collect_params())
        namings = (
            self._collect_params_with_prefix(),
            {name.removeprefix(self._prefix): parameter for name, parameter in by_name.items()},
            by_name,
        )
        names = max(namings, key=lambda candidate: len(saved.keys() & candidate.keys()))
        restore(names, saved, os.fspath(filename), ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)

    def save_params(self, filename: StrPath) -> None:
        """Save the values by name, less the block's prefix. `save_parameters` does not depend on names."""
        self.collect_params().save(filename, strip_prefix=self._prefix)

    def load_params(
        self, filename: StrPath, ctx: Contexts = None, allow_missing: bool = False, ignore_extra: bool = False
    ) -> None:
        """The older name of `load_parameters`."""
        self.load_parameters(filename, ctx, allow_missing, ignore_extra)

    @property
    def _last_nesting(self) -> Nesting:
        """How the arguments of the latest hybridized call were nested, or None."""
        return None

    def _hybridize_for(self, nesting: Nesting) -> None:
        """Become hybridized, as after such a call. A plain block has no graph."""

    def _outline(self, numbers: Iterator[int]) -> dict[str, Any]:
        """Describe the tree as MXNet does, which keys each block by its class and its number in `_walk`."""
        key = f"{type(self).__name__.lower()}{next(numbers)}"
        children = {child.name: place for place, child in self._children.items()}
        record: dict[str, Any] = {"orig_name": self.name, "hybridized": False, "children": children}
        if self._last_nesting is not None:
            record["in_format"] = as_saved(self._last_nesting)
        for child in self._children.values():
            record |= child._outline(numbers)
        return {key: record}

    def save(self, prefix: StrPath) -> None:
        """Write the values to `PREFIX-model.params`, and the classes of the blocks to `PREFIX-model.json`."""
        with together():
            self.save_parameters(f"{os.fspath(prefix)}-model.params")
            with atomic_write(f"{os.fspath(prefix)}-model.json") as file:
                file.write(json.dumps(self._outline(itertools.count())).encode())

    def load(self, prefix: StrPath) -> None:
        """Load the values from `save`, after checking that it wrote them from a tree of the same classes.

        Blocks that had run hybridized are hybridized again, and can be exported at once.
        """
        path = f"{os.fspath(prefix)}-model.json"
        with open_saved(path) as file:
            try:
                saved = json.load(file)
            except (ValueError, RecursionError) as error:
                raise ValueError(f"{path} is not JSON: {error}.") from None
        records = list(_matching(self._outline(itertools.count()), saved, path))
        try:
            nestings = [from_saved(record.get("in_format", -1)) for record in records]
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} has a bad in_format: {error}.") from None
        self.load_parameters(f"{os.fspath(prefix)}-model.params")
        for (_, block), nesting in zip(self._walk(), nestings, strict=True):
            if isinstance(nesting, tuple):
                block._hybridize_for(nesting)


_COLLECT_PARAMS = Block.collect_params


def _matching(own: dict[str, Any], saved: Any, path: str) -> Iterator[dict[str, Any]]:
    """Yield the saved record of each block, in the order of `_walk`."""
    for key, record in own.items():
        if key != "children" and isinstance(record, dict):
            if not isinstance(saved, dict) or not isinstance(saved.get(key), dict):
                raise ValueError(
                    f"{path} is of another model: it has no {key!r} in the place of {record['orig_name']!r}."
                )
            yield saved[key]
            yield from _matching(record, saved[key], path)
