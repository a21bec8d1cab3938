"""Reductions, softmax, running sums and the largest values."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from mxcy.graph.node import Entry
from mxcy.graph.onnx.table import converts
from mxcy.graph.onnx.values import along, constant, filled, ints, number, padded, where
from mxcy.ops import unary
from mxcy.ops.binary import EQUAL
from mxcy.ops.composite import as_matrix, counting, shaped
from mxcy.ops.elementwise import BlockGrad, as_type
from mxcy.ops.inference import axis_of
from mxcy.ops.nn import Softmax
from mxcy.ops.operator import OPERATORS
from mxcy.ops.ordering import ArgMax, ArgMin, TopK
from mxcy.ops.real import at_least_single
from mxcy.ops.reduce import Max, Mean, Min, Prod, Sum
from mxcy.ops.shape import Reverse, distinct_axes
from mxcy.ops.statistics import CumSum

# Reduces the axes, and keeps them with the length 1. With no axes, nothing is reduced.
Reducing: TypeAlias = Callable[[Entry, Sequence[int]], Entry]


def lowest(dtype: np.dtype) -> Any:
    return -math.inf if dtype.kind == "f" else 0 if dtype.kind == "b" else int(np.iinfo(dtype).min)


def _highest(dtype: np.dtype) -> Any:
    return math.inf if dtype.kind == "f" else 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


def _reducing(op: Any, of_nothing: Callable[[np.dtype], Any]) -> Reducing:
    def reduce(x: Entry, axes: Sequence[int]) -> Entry:
        if x.size == 0:
            return filled((1 if axis in axes else n for axis, n in enumerate(x.shape)), of_nothing(x.dtype), x.dtype)
        return op(tuple(axes), True)(x) if axes else x

    return reduce


total, mean = _reducing(Sum, lambda _: 0), _reducing(Mean, lambda _: math.nan)
largest = _reducing(Max, lowest)


def _real(x: Entry) -> Entry:
    return at_least_single(x) if x.dtype.kind == "f" else as_type(x, np.float64)


def _shift_and_log_sum(x: Entry, axes: Sequence[int]) -> tuple[Entry, Entry]:
    """Return two terms of log(sum(exp(x))). The 1 of the largest value stays out of the sum, to keep tiny ones."""
    top = BlockGrad()(largest(x, axes))
    shift = where(abs(top) < math.inf, top, 0)
    is_top = EQUAL(x, shift)
    return shift, OPERATORS["log1p"]()(total(unary.exp(x - shift) - is_top, axes) + (total(is_top, axes) - 1))


def _log_sum_exp(x: Entry, axes: Sequence[int]) -> Entry:
    return operator.add(*_shift_and_log_sum(_real(x), axes))


def _log_softmax(x: Entry, axis: int) -> Entry:
    shift, log_sum = _shift_and_log_sum(data := at_least_single(x), [axis])
    return as_type(data - shift - log_sum, x.dtype)


def _softmax(x: Entry, axis: int) -> Entry:
    if x.dtype != np.float16:
        return Softmax(axis)(x)
    # ONNX defines it by these steps, each of which rounds.
    powers = as_type(unary.exp(at_least_single(x - BlockGrad()(largest(x, [axis])))), x.dtype)
    return powers / total(powers, [axis])


def _define_reduction(name: str, function: Reducing) -> None:
    @converts(name, reads=(1,))
    def reduce(x: Entry, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Entry:
        named = distinct_axes(ints(axes), x.ndim) or ([] if noop_with_empty_axes else list(range(x.ndim)))
        result = as_type(function(x, named), x.dtype)
        return result if keepdims else shaped(result, (n for axis, n in enumerate(x.shape) if axis not in named))


REDUCTIONS: dict[str, Reducing] = {
    "ReduceL1": lambda x, axes: total(abs(x), axes),
    "ReduceL2": lambda x, axes: unary.sqrt(total(unary.square(_real(x)), axes)),
    "ReduceLogSum": lambda x, axes: unary.log(total(_real(x), axes)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": largest,
    "ReduceMean": mean,
    "ReduceMin": _reducing(Min, _highest),
    "ReduceProd": _reducing(Prod, lambda _: 1),
    "ReduceSum": total,
    "ReduceSumSquare": lambda x, axes: total(unary.square(at_least_single(x)), axes),
}
for _row in REDUCTIONS.items():
    _define_reduction(*_row)


def position_of_best(x: Entry, axis: int, is_ascend: bool = False) -> Entry:
    """Return the first position of the largest or smallest value, as int64, and keep the axis."""
    if x.dtype == np.float32 and x.shape[axis] <= 1 << 24:
        return as_type((ArgMin if is_ascend else ArgMax)(axis, True)(x), np.int64)
    return TopK(axis, 1, "indices", is_ascend, np.int64)(x)


def _define_search(name: str, is_ascend: bool) -> None:
    @converts(name)
    def search(x: Entry, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Entry:
        axis = axis_of(axis, x.ndim)
        found = position_of_best(Reverse(axis)(x) if select_last_index else x, axis, is_ascend)
        found = x.shape[axis] - 1 - found if select_last_index else found
        return found if keepdims else shaped(found, x.shape[:axis] + x.shape[axis + 1 :])


_define_search("ArgMax", False)
_define_search("ArgMin", True)


def _hardmax(x: Entry, axis: int) -> Entry:
    return as_type(EQUAL(position_of_best(x, axis), along(counting(x, 0, x.shape[axis]), axis, x.ndim)), x.dtype)


def _define_normalizing(name: str, function: Callable[[Entry, int], Entry]) -> None:
    @converts(name)
    def normalize(x: Entry, version: int, axis: int | None = None) -> Entry:
        if version >= 13:
            return function(x, axis_of(-1 if axis is None else axis, x.ndim))
        # Until then, all axes from `axis` on counted as one.
        return shaped(function(as_matrix(x, axis_of(1 if axis is None else axis, x.ndim)), 1), x.shape)


_define_normalizing("Softmax", _softmax)
_define_normalizing("LogSoftmax", _log_softmax)
_define_normalizing("Hardmax", _hardmax)


@converts("CumSum", reads=(1,))
def running_sum(x: Entry, axis: Entry, exclusive: int = 0, reverse: int = 0) -> Entry:
    at = axis_of(number(axis), x.ndim)
    sums = CumSum(at, x.dtype)(Reverse(at)(x) if reverse else x)
    if exclusive:
        others = [0] * (x.ndim - at - 1)
        sums = padded(sums, [1, *others], [-1, *others])
    return Reverse(at)(sums) if reverse else sums


@converts("TopK", reads=(1,))
def top_k(x: Entry, k: Any, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Entry]:
    """The values are always sorted, which is one of the orders that `sorted=0` allows."""
    count, axis = number(k), axis_of(axis, x.ndim)
    if not 0 <= count <= x.shape[axis]:
        raise ValueError(f"k is {count}")
    if count == 0:
        return [constant(np.empty((*x.shape[:axis], 0, *x.shape[axis + 1 :]), t)) for t in (x.dtype, np.int64)]
    return TopK(axis, count, "both", not largest, np.int64)(x)
