"""Blocks that are made of other blocks or of functions."""

from collections.abc import Callable, Iterator
from typing import Any

from mxcy import ndarray as nd
from mxcy.gluon.block import Block
from mxcy.gluon.hybrid import HybridBlock
from mxcy.numpy._handles import as_numpy

__all__ = ["HybridLambda", "HybridSequential", "Lambda", "Sequential"]


class _Stack(Block):
    def add(self, *blocks: Block) -> None:
        """Append blocks."""
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        """Return one block, or for a slice a stack of the same blocks."""
        blocks = list(self._children.values())
        if not isinstance(key, slice):
            return blocks[key]
        part = self._empty()
        part.add(*blocks[key])
        return part

    def _empty(self) -> "_Stack":
        return type(self)(prefix=self._prefix)


class Sequential(_Stack):
    """Runs blocks one after the other."""

    def forward(self, x: Any) -> Any:
        """Give each block the result of the one before."""
        for block in self._children.values():
            x = block(x)
        return x


class HybridSequential(_Stack, HybridBlock):
    """Runs hybrid blocks one after the other."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Give each block the result of the one before."""
        for block in self._children.values():
            x = block(x)
        return x


def _name_of(function: str | Callable[..., Any]) -> str:
    if isinstance(function, str):
        if not callable(getattr(nd, function, None)):
            raise ValueError(f"There is no function nd.{function}.")
        return function
    if not callable(function):
        raise ValueError(f"Expected a function or the name of one, not {function!r}.")
    return getattr(function, "__name__", type(function).__name__)


def _named_function(F: Any, name: str, args: tuple[Any, ...]) -> Any:
    result = getattr(F, name)(*args)
    return as_numpy(result) if args and getattr(args[0], "_is_numpy", False) else result


class Lambda(Block):
    """A function of arrays as a block. It may be given as its name in `mx.nd`."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        self._name, self._function = _name_of(function), function

    def forward(self, *args: Any) -> Any:
        """Call the function."""
        return _named_function(nd, self._function, args) if isinstance(self._function, str) else self._function(*args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name})"


class HybridLambda(HybridBlock):
    """`function(F, x, *args)` as a hybrid block. It may also be given as the name of a function in `F`."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        self._name, self._function = _name_of(function), function
        self._has_built_in_body = self._has_built_in_body and isinstance(function, str)

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        """Call the function."""
        return _named_function(F, self._function, args) if isinstance(self._function, str) else self._function(F, *args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name})"
