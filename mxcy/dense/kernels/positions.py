"""Shapes as arrays, and conversions between coordinates and flat positions."""

import math

import numpy as np

from mxcy._core.kernel import expansion
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.elementwise import Full
from mxcy.ops.operator import Value
from mxcy.ops.positions import RavelMultiIndex, ShapeArray, SizeArray, UnravelIndex
from mxcy.ops.slicing import Concat


def _number(beside: Value, value: int, count: int = 1) -> Value:
    return beside._apply(Full((count,), beside._spec.ctx, np.int64, value), ())


@expansion(ShapeArray, None)
def shape_array(op: ShapeArray, data: Value) -> Value:
    return Concat(0)(*(_number(data, length) for length in data.shape)) if data.ndim else _number(data, 0, 0)


@expansion(SizeArray, None)
def size_array(op: SizeArray, data: Value) -> Value:
    return _number(data, data.size)


def _whole(values: np.ndarray, length: int) -> np.ndarray:
    """Return `values` in int64, or raise unless all are positions along an axis of `length`."""
    whole = values.astype(np.int64)
    wrong = (whole != values) | (whole < 0) | (whole >= length)
    if wrong.any():
        raise MXNetError(f"the index {values[wrong][0]} is not a whole number in [0, {length}).")
    return whole


@numpy_kernel(RavelMultiIndex)
def ravel_multi_index(op: RavelMultiIndex, data: np.ndarray) -> np.ndarray:
    points = data if data.ndim > 1 else data[:, None]
    flat = np.zeros_like(points[0], np.int64)
    for coordinates, length in zip(points, op.lengths):
        flat = flat * length + _whole(coordinates, length)
    if (changed := flat.astype(data.dtype).astype(np.int64) != flat).any():
        raise MXNetError(f"{data.dtype} cannot hold the position {flat[changed][0]}. Give the coordinates in int64.")
    return flat


@numpy_kernel(UnravelIndex)
def unravel_index(op: UnravelIndex, data: np.ndarray) -> np.ndarray:
    rest, coordinates = _whole(data, math.prod(op.lengths)), []
    for length in reversed(op.lengths):
        coordinates.append(rest % length)
        rest = rest // length
    return np.stack(coordinates[::-1])
