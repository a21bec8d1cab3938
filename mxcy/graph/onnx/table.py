"""The table of converters: functions that give an ONNX operator's outputs, made with our operators.

A converter takes the node's inputs by position and its attributes by name, so one parameter serves for what moved from
an attribute to an input between opsets. It gets the operator's `version`, and the number of `outputs`, if it asks.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
Positions: TypeAlias = Collection[int] | Callable[[Mapping[str, Any]], Collection[int]]


class Converter(NamedTuple):
    """It needs the values of the inputs in `reads` to convert, and never those of the inputs in `measures`."""

    function: Callable[..., Any]
    parameters: Collection[str]
    reads: Positions
    measures: Collection[int]


CONVERTERS: dict[str, Converter] = {}


def converts(*names: str, reads: Positions = (), measures: Collection[int] = ()) -> Callable[[_Function], _Function]:
    def add(function: _Function) -> _Function:
        converter = Converter(function, set(inspect.signature(function).parameters), reads, measures)
        CONVERTERS.update(dict.fromkeys(names, converter))
        return function

    return add


def convert_all(functions: Mapping[str, Callable[..., Any]]) -> None:
    for name, function in functions.items():
        converts(name)(function)
