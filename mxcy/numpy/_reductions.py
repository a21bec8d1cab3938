"""Sums, extremes and statistics along axes. Over all axes, the result is an array with none."""

import builtins
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy.numpy._handles import apply
from mxcy.numpy._operands import (
    BOOL,
    INT64,
    Array,
    ArrayLike,
    Axes,
    along,
    as_array,
    as_real,
    converted,
    filled,
    into,
    normalize_axis_tuple,
    promoted,
    shaped,
)
from mxcy.numpy._shapes import broadcast_to, concatenate, part, ravel
from mxcy.numpy._ufuncs import isclose, isnan, select_where, sqrt, square
from mxcy.ops.elementwise import Copy
from mxcy.ops.operator import Operator
from mxcy.ops.ordering import TopK
from mxcy.ops.reduce import Max, Mean, Min, Prod, Sum
from mxcy.ops.statistics import CumSum

__all__ = [
    "all",
    "allclose",
    "alltrue",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "average",
    "count_nonzero",
    "cumsum",
    "diff",
    "ediff1d",
    "max",
    "mean",
    "min",
    "nanprod",
    "nansum",
    "polyval",
    "prod",
    "product",
    "ptp",
    "sometrue",
    "std",
    "sum",
    "var",
]

Kind = DTypeLike | None


def axes_of(array: Array, axis: Axes) -> tuple[int, ...]:
    return tuple(range(array.ndim)) if axis is None else normalize_axis_tuple(axis, array.ndim)


def reduced_shape(shape: tuple[int, ...], axes: tuple[int, ...], keepdims: bool) -> tuple[int, ...]:
    return tuple([1 if at in axes else length for at, length in enumerate(shape) if keepdims or at not in axes])


@functools.lru_cache(maxsize=4096)
def _reduction(kind: Any, shape: tuple[int, ...], axis: Axes, keepdims: bool) -> Operator:
    axes = tuple(range(len(shape))) if axis is None else normalize_axis_tuple(axis, len(shape))
    if kind in (Max, Min) and 0 in map(shape.__getitem__, axes):
        raise ValueError(f"There is no extreme of no values, as along axis {axis} of the shape {shape}.")
    return kind(axes, keepdims, _scalar=len(axes) == len(shape) and not keepdims) if axes else Copy()


def _reduce(kind: type[Operator], array: Array, axis: Axes, keepdims: bool) -> Array:
    return apply(_reduction(kind, array._spec.shape, tuple(axis) if type(axis) is list else axis, keepdims), array)


def _countable(value: ArrayLike, dtype: Kind) -> Array:
    """Bools and integers are added up and multiplied in int64, so that the result does not wrap around."""
    array = as_array(value)
    if dtype is None:
        return array if array._spec.dtype.kind == "f" else converted(array, INT64)
    return converted(array, dtype)


def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: Kind = None,
    keepdims: bool = False,
    initial: float | None = None,
    out: Array | None = None,
) -> Array:
    """Add up the values along `axis`, or all of them, starting from `initial`."""
    total = _reduce(Sum, _countable(a, dtype), axis, keepdims)
    return into(out, total if initial is None else total + initial)


def prod(a: ArrayLike, axis: Axes = None, dtype: Kind = None, out: Array = None, keepdims: bool = False) -> Array:
    """Multiply the values along `axis`, or all of them."""
    return into(out, _reduce(Prod, _countable(a, dtype), axis, keepdims))


def nansum(a: ArrayLike, axis: Axes = None, dtype: Kind = None, out: Array = None, keepdims: bool = False) -> Array:
    """Like `sum`, with each NaN counted as 0."""
    return sum(select_where(isnan(a), 0, a), axis, dtype, keepdims, out=out)


def nanprod(a: ArrayLike, axis: Axes = None, dtype: Kind = None, out: Array = None, keepdims: bool = False) -> Array:
    """Like `prod`, with each NaN counted as 1."""
    return prod(select_where(isnan(a), 1, a), axis, dtype, out, keepdims)


def _for_statistics(value: ArrayLike, dtype: Kind) -> Array:
    return converted(as_array(value), dtype) if dtype is not None and np.dtype(dtype).kind == "f" else as_real(value)


def _as_asked(result: Array, dtype: Kind, out: Array | None) -> Array:
    return into(out, result if dtype is None else converted(result, dtype))


def mean(a: ArrayLike, axis: Axes = None, dtype: Kind = None, out: Array = None, keepdims: bool = False) -> Array:
    """Average the values along `axis`, or all of them."""
    return _as_asked(_reduce(Mean, _for_statistics(a, dtype), axis, keepdims), dtype, out)


def var(
    a: ArrayLike, axis: Axes = None, dtype: Kind = None, out: Array = None, ddof: float = 0, keepdims: bool = False
) -> Array:
    """Return the variance along `axis`: the sum of the squared deviations, divided by their number less `ddof`."""
    a = _for_statistics(a, dtype)
    wide = converted(a, np.promote_types(a.dtype, np.float32))
    variance = mean(square(wide - mean(wide, axis, keepdims=True)), axis, keepdims=keepdims)
    if ddof:
        count = math.prod(a.shape[at] for at in axes_of(a, axis))
        variance = variance * count / builtins.max(count - ddof, 0)
    return _as_asked(converted(variance, a.dtype), dtype, out)


def std(
    a: ArrayLike, axis: Axes = None, dtype: Kind = None, out: Array = None, ddof: float = 0, keepdims: bool = False
) -> Array:
    """Return the square root of `var`."""
    return _as_asked(sqrt(var(_for_statistics(a, dtype), axis, ddof=ddof, keepdims=keepdims)), dtype, out)


def average(
    a: ArrayLike, axis: Axes = None, weights: ArrayLike = None, returned: bool = False, out: Array | None = None
) -> Any:
    """Return the mean with `weights`, in the shape of `a` or of its `axis`. With `returned`, also their sum."""
    a, weights = promoted(a, 1 if weights is None else weights, real=True)
    if weights.ndim and weights.shape != a.shape:
        axes = axes_of(a, axis)
        if axis is None or len(axes) != 1 or weights.shape != (a.shape[axes[0]],):
            raise ValueError(f"Weights of the shape {weights.shape} fit neither {a.shape} nor its axis {axis}.")
        weights = shaped(weights, (weights.size, *(1,) * (a.ndim - axes[0] - 1)))
    total = sum(broadcast_to(weights, a.shape), axis)
    result = into(out, sum(a * weights, axis) / total)
    return (result, total) if returned else result


def max(a: ArrayLike, axis: Axes = None, keepdims: bool = False, out: Array | None = None) -> Array:
    """Return the largest values along `axis`, or the largest of all."""
    return into(out, _reduce(Max, as_array(a), axis, keepdims))


def min(a: ArrayLike, axis: Axes = None, keepdims: bool = False, out: Array | None = None) -> Array:
    """Return the smallest values along `axis`, or the smallest of all."""
    return into(out, _reduce(Min, as_array(a), axis, keepdims))


def ptp(a: ArrayLike, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Array:
    """Return the distance from the smallest value to the largest."""
    return into(out, max(a, axis, keepdims) - min(a, axis, keepdims))


def any(a: ArrayLike, axis: Axes = None, keepdims: bool = False, out: Array | None = None) -> Array:
    """Return whether some value along `axis` is not zero."""
    return into(out, sum(converted(as_array(a), BOOL), axis, keepdims=keepdims) > 0)


def all(a: ArrayLike, axis: Axes = None, keepdims: bool = False, out: Array | None = None) -> Array:
    """Return whether no value along `axis` is zero."""
    return into(out, sum(as_array(a) == 0, axis, keepdims=keepdims) == 0)


alltrue, amax, amin, product, sometrue = all, max, min, prod, any


def count_nonzero(a: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Any:
    """Count the values that are not zero along `axis`, or as a Python integer all of them."""
    counts = sum(converted(as_array(a), BOOL), axis, keepdims=keepdims)
    return int(counts) if axis is None and not keepdims else counts


def allclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(all(isclose(a, b, rtol, atol, equal_nan)))


def _position_of_extreme(value: ArrayLike, axis: int | None, keepdims: bool, smallest: bool) -> Array:
    array = as_array(value)
    line, at = along(array, axis)
    if not line.shape[at]:
        raise ValueError(f"There is no extreme of no values, as along axis {axis} of the shape {array.shape}.")
    # The smallest of floats is found as the largest negative, where NaN wins too.
    is_float = line.dtype.kind == "f"
    found = apply(TopK(at, 1, "indices", smallest and not is_float, INT64), -line if smallest and is_float else line)
    return shaped(found, reduced_shape(array.shape, axes_of(array, axis), keepdims))


def argmax(a: ArrayLike, axis: int | None = None, out: Array | None = None, keepdims: bool = False) -> Array:
    """Return the int64 position of the first largest value along `axis`, or in the flattened array."""
    return into(out, _position_of_extreme(a, axis, keepdims, False))


def argmin(a: ArrayLike, axis: int | None = None, out: Array | None = None, keepdims: bool = False) -> Array:
    """Return the int64 position of the first smallest value along `axis`, or in the flattened array."""
    return into(out, _position_of_extreme(a, axis, keepdims, True))


def cumsum(a: ArrayLike, axis: int | None = None, dtype: Kind = None, out: Array | None = None) -> Array:
    """Return the running sums along `axis`, or of the flattened array."""
    a, axis = along(_countable(a, dtype), axis)
    return into(out, apply(CumSum(axis), a))


def diff(a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None) -> Array:
    """Return the differences of neighbours along `axis`, `n` times over, after adding values at either end."""
    if n < 0:
        raise ValueError(f"n cannot be {n}.")
    a, axis = along(a, axis)
    if n and (prepend is not None or append is not None):
        edge = reduced_shape(a.shape, (axis,), True)
        parts = promoted(*(each for each in (prepend, a, append) if each is not None))
        a = concatenate([each if each.ndim else broadcast_to(each, edge) for each in parts], axis)
    for _ in range(n):
        later, earlier = part(a, axis, 1, None), part(a, axis, 0, -1)
        a = later != earlier if a.dtype == BOOL else later - earlier
    return a


def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Array:
    """Return `diff` of the flattened array, between `to_begin` and `to_end`."""
    steps = diff(ravel(ary))
    parts = (as_array(each, steps.ctx) for each in (to_begin, steps, to_end) if each is not None)
    return concatenate([converted(each, steps.dtype) for each in parts], None)


def polyval(p: ArrayLike, x: ArrayLike) -> Array:
    """Return the polynomial with the coefficients `p`, from the highest power down, at `x`."""
    p, x = promoted(p, x)
    return functools.reduce(lambda total, each: total * x + each, p, filled(x.shape, 0, x.dtype, x.ctx))
