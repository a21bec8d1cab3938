"""Variables, groups, constants, and the functions that take symbols and numbers alike."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.base import DTYPES, STYPES, MXNetError, as_dtype
from mxcy.graph.naming import full_key, is_annotation
from mxcy.graph.node import Node
from mxcy.ops import binary
from mxcy.ops.attributes import Ints, kind_of
from mxcy.ops.binary import Function, is_number
from mxcy.ops.creation import Arange, Eye, Linspace
from mxcy.ops.elementwise import Full, Ones, Zeros
from mxcy.ops.operator import Operator
from mxcy.ops.rearranging import split_v2
from mxcy.ops.statistics import Histogram
from mxcy.symbol.compose import scoped_attrs
from mxcy.symbol.symbol import Symbol
from mxcy.util import chosen_dtype

__all__ = [
    "Group",
    "Variable",
    "arange",
    "eye",
    "full",
    "histogram",
    "hypot",
    "linspace",
    "maximum",
    "minimum",
    "ones",
    "pow",
    "power",
    "split_v2",
    "var",
    "zeros",
]


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Sequence[int] | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: DTypeLike | None = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """Return a variable: a named input of a graph.

    `shape`, in which 0 is an unknown length, `dtype` and `stype` describe its array. `init` is the initializer that
    Module fills it with, and `lr_mult` and `wd_mult` scale its learning rate and weight decay. Other keywords, which
    look like `__key__`, become attributes.
    """
    if not isinstance(name, str):
        raise TypeError(f"A variable's name is a string, not {type(name).__name__}.")
    if plain := [key for key in kwargs if not is_annotation(full_key(key))]:
        raise ValueError(f"A variable has no attribute {plain[0]!r}. Name one of your own like '__{plain[0]}__'.")
    if stype not in (None, *STYPES):
        raise MXNetError(f"stype must be one of {', '.join(STYPES)}, not {stype!r}.")
    declared = {
        "__shape__": None if shape is None else kind_of(Ints).convert(shape),
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else DTYPES.index(as_dtype(dtype)),
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
        "__storage_type__": None if stype is None else STYPES.index(stype),
    }
    return Symbol(Node(None, (), name, scoped_attrs(attr, declared | kwargs)).outputs)


Variable = var


def Group(symbols: Iterable[Symbol], create_fn: Callable[..., Symbol] = Symbol) -> Symbol:
    """Return one symbol, of the class `create_fn`, with the outputs of all of `symbols`."""
    members = list(symbols)
    if not members or not all(isinstance(member, Symbol) for member in members):
        raise TypeError("A group is made from a list of one or more symbols.")
    return create_fn(head for member in members for head in member._heads)


def _constant(op: type[Operator], keywords: dict[str, Any], **attributes: Any) -> Symbol:
    name, attr, ctx = (keywords.pop(key, None) for key in ("name", "attr", "ctx"))
    attributes["dtype"] = chosen_dtype(attributes["dtype"])
    return Symbol._create(op(ctx=ctx, **attributes), (), op.name, name, attr, keywords=keywords)


def zeros(shape: int | Sequence[int], dtype: DTypeLike | None = None, **kwargs: Any) -> Symbol:
    """Return zeros. A length of 0 is inferred from the operators that read them."""
    return _constant(Zeros, kwargs, shape=shape, dtype=dtype)


def ones(shape: int | Sequence[int], dtype: DTypeLike | None = None, **kwargs: Any) -> Symbol:
    """Return ones. A length of 0 is inferred from the operators that read them."""
    return _constant(Ones, kwargs, shape=shape, dtype=dtype)


def full(shape: int | Sequence[int], val: float, dtype: DTypeLike | None = None, **kwargs: Any) -> Symbol:
    """Return `val` in every place. A length of 0 is inferred from the operators that read the result."""
    return _constant(Full, kwargs, shape=shape, dtype=dtype, value=val)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    name: str | None = None,
    dtype: DTypeLike | None = None,
) -> Symbol:
    """Return the numbers from `start` up to `stop`, or from 0 up to `start`, each `repeat` times.

    With `infer_range` and no `stop`, count from `start` as far as the operators that read the result need.
    """
    bounds = {"start": start, "stop": stop, "step": step}
    return _constant(Arange, {"name": name}, **bounds, repeat=repeat, infer_range=infer_range, dtype=dtype)


def linspace(
    start: float, stop: float, num: int, endpoint: bool = True, name: str | None = None, dtype: DTypeLike | None = None
) -> Symbol:
    """Return `num` evenly spaced values from `start` to `stop`, which is left out without `endpoint`."""
    return _constant(Linspace, {"name": name}, start=start, stop=stop, num=num, endpoint=endpoint, dtype=dtype)


def eye(N: int, M: int = 0, k: int = 0, dtype: DTypeLike | None = None, **kwargs: Any) -> Symbol:
    """Return a matrix of `N` rows and `M` columns, or `N` if that is 0, with ones on diagonal `k`."""
    return _constant(Eye, kwargs, N=N, M=M, k=k, dtype=dtype)


def histogram(a: Symbol, bins: int | Symbol = 10, range: Sequence[float] | None = None, **kwargs: Any) -> Symbol:
    """Return how many values lie in each bin, and the edges. `bins` is the edges, or a number that divides `range`."""
    count, edges = (None, bins) if isinstance(bins, Symbol) else (bins, None)
    name, attr = kwargs.pop("name", None), kwargs.pop("attr", None)
    return Symbol._create(Histogram(count, range), (a, edges), None, name, attr, keywords=kwargs)


def _either(function: Function, of_numbers: Callable[[Any, Any], Any], lhs: Any, rhs: Any) -> Any:
    if is_number(lhs) and is_number(rhs):
        return of_numbers(lhs, rhs)
    if not all(isinstance(operand, Symbol) or is_number(operand) for operand in (lhs, rhs)):
        raise TypeError(f"Expected symbols or numbers, not {type(lhs).__name__} and {type(rhs).__name__}.")
    return function(lhs, rhs)


def maximum(left: Symbol | float, right: Symbol | float) -> Any:
    """Return the larger of each pair of values, for symbols of one shape or numbers."""
    return _either(binary.MAXIMUM, max, left, right)


def minimum(left: Symbol | float, right: Symbol | float) -> Any:
    """Return the smaller of each pair of values, for symbols of one shape or numbers."""
    return _either(binary.MINIMUM, min, left, right)


def hypot(left: Symbol | float, right: Symbol | float) -> Any:
    """Return sqrt(left ** 2 + right ** 2), for symbols of one shape or numbers."""
    return _either(binary.HYPOT, math.hypot, left, right)


def power(base: Symbol | float, exp: Symbol | float) -> Any:
    """Return base ** exp, for symbols of one shape or numbers."""
    return _either(binary.POWER, operator.pow, base, exp)


pow = power
