"""Functions that choose an operator by their arguments. Operands are numbers, or arrays that broadcast."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy._core.dispatch import invoke
from mxcy.base import host_values
from mxcy.dense import NDArray
from mxcy.ndarray.creation import array
from mxcy.ops import binary
from mxcy.ops.binary import Function, is_number
from mxcy.ops.indexing import OneHot
from mxcy.ops.rearranging import split_v2
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Concat
from mxcy.ops.statistics import Histogram

__all__ = [
    "add",
    "concatenate",
    "divide",
    "equal",
    "greater",
    "greater_equal",
    "histogram",
    "lesser",
    "lesser_equal",
    "logical_and",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "modulo",
    "moveaxis",
    "multiply",
    "not_equal",
    "onehot_encode",
    "power",
    "split_v2",
    "subtract",
    "true_divide",
]

Operand = NDArray | float


def _apply(function: Function, of_numbers: Callable[[Any, Any], Any], lhs: Operand, rhs: Operand) -> Any:
    for operand in (lhs, rhs):
        if not isinstance(operand, NDArray) and not is_number(operand):
            raise TypeError(f"An operand must be an NDArray or a number, not {type(operand).__name__}.")
    if isinstance(lhs, NDArray) or isinstance(rhs, NDArray):
        return function(lhs, rhs)
    result = of_numbers(lhs, rhs)
    return int(result) if isinstance(result, bool) else result


def add(lhs: Operand, rhs: Operand) -> Any:
    """Return `lhs + rhs`."""
    return _apply(binary.ADD, operator.add, lhs, rhs)


def subtract(lhs: Operand, rhs: Operand) -> Any:
    """Return `lhs - rhs`."""
    return _apply(binary.SUBTRACT, operator.sub, lhs, rhs)


def multiply(lhs: Operand, rhs: Operand) -> Any:
    """Return `lhs * rhs`."""
    return _apply(binary.MULTIPLY, operator.mul, lhs, rhs)


def divide(lhs: Operand, rhs: Operand) -> Any:
    """Return `lhs / rhs`."""
    return _apply(binary.DIVIDE, operator.truediv, lhs, rhs)


true_divide = divide


def modulo(lhs: Operand, rhs: Operand) -> Any:
    """Return `lhs % rhs`."""
    return _apply(binary.MODULO, operator.mod, lhs, rhs)


def power(base: Operand, exp: Operand) -> Any:
    """Return `base ** exp`."""
    return _apply(binary.POWER, operator.pow, base, exp)


def maximum(lhs: Operand, rhs: Operand) -> Any:
    """Return the larger of `lhs` and `rhs` at each place."""
    return _apply(binary.MAXIMUM, max, lhs, rhs)


def minimum(lhs: Operand, rhs: Operand) -> Any:
    """Return the smaller of `lhs` and `rhs` at each place."""
    return _apply(binary.MINIMUM, min, lhs, rhs)


def equal(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where `lhs == rhs`, and 0 elsewhere."""
    return _apply(binary.EQUAL, operator.eq, lhs, rhs)


def not_equal(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where `lhs != rhs`, and 0 elsewhere."""
    return _apply(binary.NOT_EQUAL, operator.ne, lhs, rhs)


def greater(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where `lhs > rhs`, and 0 elsewhere."""
    return _apply(binary.GREATER, operator.gt, lhs, rhs)


def greater_equal(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where `lhs >= rhs`, and 0 elsewhere."""
    return _apply(binary.GREATER_EQUAL, operator.ge, lhs, rhs)


def lesser(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where `lhs < rhs`, and 0 elsewhere."""
    return _apply(binary.LESSER, operator.lt, lhs, rhs)


def lesser_equal(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where `lhs <= rhs`, and 0 elsewhere."""
    return _apply(binary.LESSER_EQUAL, operator.le, lhs, rhs)


def logical_and(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where both operands are not zero, and 0 elsewhere."""
    return _apply(binary.AND, lambda a, b: bool(a) & bool(b), lhs, rhs)


def logical_or(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where at least one operand is not zero, and 0 elsewhere."""
    return _apply(binary.OR, lambda a, b: bool(a) | bool(b), lhs, rhs)


def logical_xor(lhs: Operand, rhs: Operand) -> Any:
    """Return 1 where exactly one operand is not zero, and 0 elsewhere."""
    return _apply(binary.XOR, lambda a, b: bool(a) ^ bool(b), lhs, rhs)


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Join arrays along `axis`. Without `always_copy`, a single array is returned itself."""
    if len(arrays) == 0:
        raise ValueError("There are no arrays to concatenate.")
    return arrays[0] if len(arrays) == 1 and not always_copy else invoke(Concat(axis), tuple(arrays))


def moveaxis(tensor: NDArray, source: int | Sequence[int], destination: int | Sequence[int]) -> NDArray:
    """Return a copy with the axes `source` at the positions `destination`, and the others in their order."""
    # Each axis has its own number as its length, so NumPy's result spells out the new order.
    numbered = np.empty(tuple(range(tensor.ndim)))
    return Transpose(np.moveaxis(numbered, source, destination).shape)(tensor)


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Fill the matrix `out` with `one_hot` of `indices`, and return it."""
    return OneHot(out.shape[-1], dtype=out.dtype)(indices).copyto(out)


def histogram(a: NDArray, bins: int | NDArray = 10, range: Sequence[float] | None = None) -> Any:
    """Return how many values lie in each bin, and the bins' edges. `bins` is their number, or an array of the edges.

    Equal bins divide `range`. Without one they reach from the smallest value to the largest, and counts are float32.
    """
    if isinstance(bins, NDArray):
        return Histogram(None, range)(a, bins)
    if range is not None:
        return Histogram(bins, range)(a)
    return tuple(array(part, a.context) for part in np.histogram(host_values(a, "histogram"), bins))
