"""The types of operators' attributes. Each accepts Python values, and the text that MXNet's JSON holds."""

import ast
import operator
import re
import types
from collections.abc import Callable
from numbers import Integral
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np

from mxcy.base import as_dtype
from mxcy.context import Context


class Kind(NamedTuple):
    """How an attribute is brought into its one hashable form, and how generated functions annotate it."""

    convert: Callable[[Any], Any]
    annotation: str


def _literal(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = re.sub(r"(?<=\d)L\b", "", value.strip())
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.lower().lstrip("+-") in ("inf", "nan"):
        return float(text)
    return ast.literal_eval(text)


def _int(value: Any) -> int:
    value = _literal(value)
    return int(value) if isinstance(value, float | np.floating) and value.is_integer() else operator.index(value)


def _float(value: Any) -> float:
    return float(_literal(value))


def _scalar(value: Any) -> float:
    # Equal operators are shared, so -0.0 becomes 0.0. Otherwise whichever came first would stand for both.
    if type(value) is float:  # An optimizer's step has hundreds of these.
        return value + 0.0
    value = _literal(value)
    return int(value) if isinstance(value, Integral) and abs(int(value)) > 2**53 else float(value) + 0.0


def _bool(value: Any) -> bool:
    value = _literal(value)
    if value not in (0, 1):
        raise ValueError("expected True or False")
    return bool(value)


def _tuple_of(convert: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    def convert_all(value: Any) -> tuple[Any, ...]:
        value = _literal(value)
        return tuple(map(convert, value if np.iterable(value) else (value,)))

    return convert_all


def _or_none(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None or (isinstance(value, str) and value in ("None", "")) else convert(value)


def _context(value: Any) -> Context:
    if isinstance(value, Context):
        return value
    device_type, _, device_id = value.rstrip(")").partition("(")
    return Context(device_type, int(device_id or 0))


def _choice(options: tuple[str, ...]) -> Kind:
    def convert(value: Any) -> str:
        if value not in options:
            raise ValueError(f"expected one of {', '.join(options)}")
        return value

    return Kind(convert, "str")


# Scalars are read when the kernel runs, so a new value, such as a learning rate, needs no new binding.
SCALAR = Kind(_scalar, "float")
SCALARS = Kind(_tuple_of(_scalar), "Sequence[float]")

Scalar = Annotated[float, SCALAR]
Scalars = Annotated[tuple[float, ...], SCALARS]
Ints = Annotated[tuple[int, ...], Kind(_tuple_of(_int), "int | Sequence[int]")]
Floats = Annotated[tuple[float, ...], Kind(_tuple_of(_float), "float | Sequence[float]")]
Bounds = Annotated[tuple[int | None, ...], Kind(_tuple_of(_or_none(_int)), "int | Sequence[int | None]")]
DType = Annotated[np.dtype, Kind(as_dtype, "DTypeLike")]

_PLAIN = {
    int: Kind(_int, "int"),
    float: Kind(_float, "float"),
    bool: Kind(_bool, "bool"),
    str: Kind(str, "str"),
    Context: Kind(_context, "Context"),
}


def kind_of(annotation: Any) -> Kind:
    """Return the kind that an annotation stands for. Other types are for private operators, and pass unchanged."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return arguments[1]
    if origin is Literal:
        return _choice(arguments)
    if origin in (Union, types.UnionType) and arguments[1:] == (type(None),):
        inner = kind_of(arguments[0])
        return Kind(_or_none(inner.convert), f"{inner.annotation} | None")
    return _PLAIN.get(annotation, Kind(lambda value: value, "Any"))
