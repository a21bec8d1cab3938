"""What all of `mx.np`'s functions do with their arguments: conversion, type promotion, axes and `out`."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index as normalize_axis_index
from numpy.lib.array_utils import normalize_axis_tuple as normalize_axis_tuple

from mxcy._core.array import Spec, from_numpy
from mxcy._core.dispatch import is_recording
from mxcy.base import DENSE, DTYPES, as_dtype, changed_by_cast
from mxcy.context import Context, current_context
from mxcy.dense import NDArray
from mxcy.numpy._handles import adopt, apply, are_alike, as_numpy
from mxcy.ops.binary import is_number
from mxcy.ops.elementwise import Convert, Full, Stretch
from mxcy.util import is_np_default_dtype

# An `mx.np.ndarray`. Its methods call the functions, so these cannot name the class.
Array: TypeAlias = Any
# That, an NDArray, a NumPy array, a number, or nested lists of numbers.
ArrayLike: TypeAlias = Any
Axes: TypeAlias = int | Sequence[int] | None
Lengths: TypeAlias = int | Sequence[int]

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("bool", "int64", "float32", "float64"))


def dtype_or_default(dtype: Any = None) -> np.dtype:
    """Return the data type that `dtype` names. None is float32, unless the switch makes it float64."""
    return as_dtype(dtype) if dtype is not None else FLOAT64 if is_np_default_dtype() else FLOAT32


def from_host(values: np.ndarray, ctx: Context | None = None) -> Array:
    """Return a copy of a NumPy array. Integers of a type that arrays cannot hold become int64."""
    if values.dtype not in DTYPES:
        if values.dtype.kind not in "iu" or changed_by_cast(values, INT64).any():
            raise TypeError(f"An array holds bools, floats and integers up to int64, and not these {values.dtype}.")
        values = values.astype(INT64)
    return adopt(from_numpy(values, ctx or current_context()))


def context_of(values: Iterable[Any]) -> Context | None:
    """Return where the first array among `values` is."""
    for each in values:
        if isinstance(each, NDArray):
            return each._spec.ctx
    return None


def as_array(value: ArrayLike, ctx: Context | None = None) -> Array:
    """Return an operand as an array. If it is none yet, it goes to `ctx`, and Python's floats get the default type."""
    if isinstance(value, NDArray):
        return value if value._is_numpy else as_numpy(value)
    values = np.asarray(value)
    if values.dtype.kind == "f" and not isinstance(value, np.ndarray):
        values = values.astype(dtype_or_default())
    return from_host(values, ctx)


def as_arrays(values: Iterable[ArrayLike]) -> list[Array]:
    """Return operands as arrays, on the context of those that are arrays already."""
    values = list(values)
    ctx = context_of(values)
    return [as_array(each, ctx) for each in values]


def common_type(operands: Sequence[Any]) -> np.dtype:
    """Return the data type in which arrays and numbers meet.

    Floats are never widened by integers, and a number only decides between bool, integer and float.
    """
    kinds: list[Any] = [x._spec.dtype if isinstance(x, NDArray) else (type(x),) for x in operands]
    return _common_type(dtype_or_default(), *kinds)


@functools.cache
def _common_type(default: np.dtype, *kinds: Any) -> np.dtype:
    """Each kind is an array's data type, or a number's class in a tuple, since `float` equals the data type float64."""
    dtypes = [kind for kind in kinds if isinstance(kind, np.dtype)]
    if floats := [dtype for dtype in dtypes if dtype.kind == "f"]:
        return max(floats)
    numbers = [kind[0] for kind in kinds if isinstance(kind, tuple) and not issubclass(kind[0], bool | np.bool_)]
    if not all(issubclass(each, int | np.integer) for each in numbers):
        return default
    dtype = np.result_type(BOOL, *dtypes)
    return INT64 if numbers and dtype == BOOL else dtype


def real_type(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.kind == "f" else dtype_or_default()


def converted(array: Array, dtype: Any) -> Array:
    return array if array._spec.dtype == dtype else apply(Convert(dtype), array)


def as_real(value: ArrayLike) -> Array:
    array = as_array(value)
    return converted(array, real_type(array._spec.dtype))


def filled(shape: tuple[int, ...], value: float, dtype: Any, ctx: Context | None) -> Array:
    return apply(Full(shape, ctx or current_context(), dtype, value))


def promoted(*values: ArrayLike, real: bool = False) -> list[Array]:
    """Return operands as arrays of their common data type, which with `real` is a floating-point one."""
    if are_alike(values) and not (real and values[0]._spec.dtype.kind != "f"):
        return list(values)
    ctx = context_of(values)
    operands = [each if is_number(each) else as_array(each, ctx) for each in values]
    dtype = real_type(common_type(operands)) if real else common_type(operands)
    return [filled((), each, dtype, ctx) if is_number(each) else converted(each, dtype) for each in operands]


@functools.lru_cache(maxsize=4096)
def _in_shape(spec: Spec, shape: tuple[int, ...]) -> Spec:
    return spec.replace(shape)


def shaped(array: Array, shape: tuple[int, ...]) -> Array:
    """Return a view of all values in a shape that is known to fit."""
    spec = array._spec
    if spec.shape == shape:
        return array
    return adopt(array._window(shape) if is_recording() or spec.stype != DENSE else array._view(_in_shape(spec, shape)))


def stretched(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else apply(Stretch(shape), array)


def lengths_of(shape: Lengths) -> tuple[int, ...]:
    """Return a shape that was given as one integer or as a sequence of them."""
    if type(shape) is int:
        return (shape,)
    return tuple(map(operator.index, shape)) if np.iterable(shape) else (operator.index(shape),)


def along(value: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """Return an array and its `axis` counted from the front. With no axis, the array is flattened."""
    array = as_array(value)
    return (shaped(array, (array.size,)), 0) if axis is None else (array, normalize_axis_index(axis, array.ndim))


def check_order(order: str | None) -> None:
    if order not in ("C", "K", "A", None):
        raise NotImplementedError(f"Arrays are stored row by row, so order must be 'C', not {order!r}.")


def check_target(out: Array, dtype: np.dtype) -> None:
    if not isinstance(out, NDArray):
        raise TypeError(f"out must be an mx.np array, not {type(out).__name__}.")
    if out._spec.dtype != dtype and not np.can_cast(dtype, out._spec.dtype, "same_kind"):
        raise TypeError(f"A result of {dtype} cannot be written into an array of {out._spec.dtype}.")


def into(out: Array | None, result: Array) -> Array:
    """Return `result`, or `out` with its values."""
    if out is None:
        return result
    check_target(out, result._spec.dtype)
    out._assign(result)
    return out
