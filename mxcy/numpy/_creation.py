"""Making arrays. Without a `dtype` they are float32, or float64 under `np_default_dtype`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy import ndarray as nd
from mxcy.base import DENSE, as_dtype
from mxcy.context import Context, current_context
from mxcy.dense import NDArray
from mxcy.numpy._handles import adopt, apply
from mxcy.numpy._operands import (
    BOOL,
    Array,
    ArrayLike,
    Lengths,
    as_array,
    check_order,
    converted,
    dtype_or_default,
    filled,
    from_host,
    into,
    lengths_of,
    promoted,
    shaped,
)
from mxcy.numpy._shapes import broadcast_to, moveaxis, stack
from mxcy.ops.binary import is_number
from mxcy.ops.creation import Arange, Eye, Linspace
from mxcy.ops.elementwise import Ones, OnesLike, Zeros, ZerosLike
from mxcy.ops.operator import Operator

__all__ = [
    "arange",
    "array",
    "asarray",
    "blackman",
    "copy",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "genfromtxt",
    "hamming",
    "hanning",
    "identity",
    "indices",
    "linspace",
    "logspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tri",
    "zeros",
    "zeros_like",
]

Kind = DTypeLike | None
Place = Context | None
_ONES_LIKE, _ZEROS_LIKE = OnesLike(), ZerosLike()


def _is_real_array(value: Any) -> bool:
    return isinstance(value, NDArray) and value._spec.dtype.kind == "f"


def array(object: ArrayLike, dtype: Kind = None, ctx: Place = None) -> Array:
    """Return an array with a copy of the values. An array keeps its data type, and lists and numbers become float32."""
    if isinstance(object, NDArray):
        return adopt(nd.array(object if object.stype == DENSE else object.tostype(DENSE), ctx, dtype))
    if dtype is None and isinstance(object, np.ndarray | np.generic):
        return from_host(np.asarray(object), ctx)
    if isinstance(object, list | tuple) and object and all(_is_real_array(each) for each in object):
        return array(stack(object), dtype_or_default(dtype), ctx)
    return adopt(nd.array(object, ctx, dtype))


def asarray(obj: ArrayLike, dtype: Kind = None, ctx: Place = None) -> Array:
    """Like `array`, but an array that needs no change is not copied."""
    if not isinstance(obj, NDArray):
        return array(obj, dtype, ctx)
    return as_array(obj).astype(obj.dtype if dtype is None else dtype, copy=False).as_in_ctx(ctx or obj.ctx)


def copy(a: ArrayLike, out: Array | None = None) -> Array:
    """Return a copy of `a`."""
    return into(out, as_array(a).copy())


def full(
    shape: Lengths,
    fill_value: ArrayLike,
    dtype: Kind = None,
    order: str = "C",
    ctx: Place = None,
    out: Array | None = None,
) -> Array:
    """Return an array of `fill_value`, which is a number or broadcasts to `shape`."""
    check_order(order)
    if not is_number(fill_value):
        return into(out, broadcast_to(asarray(fill_value, dtype, ctx), shape))
    dtype = BOOL if dtype is None and isinstance(fill_value, bool | np.bool_) else dtype_or_default(dtype)
    return into(out, filled(lengths_of(shape), fill_value, dtype, ctx))


def _hashable(shape: Lengths) -> tuple[int, ...]:
    return shape if type(shape) is tuple else lengths_of(shape)


def zeros(shape: Lengths, dtype: Kind = None, order: str = "C", ctx: Place = None) -> Array:
    """Return an array of zeros."""
    check_order(order)
    return apply(Zeros(_hashable(shape), ctx, dtype_or_default(dtype)))


def ones(shape: Lengths, dtype: Kind = None, order: str = "C", ctx: Place = None) -> Array:
    """Return an array of ones."""
    check_order(order)
    return apply(Ones(_hashable(shape), ctx, dtype_or_default(dtype)))


def empty(shape: Lengths, dtype: Kind = None, order: str = "C", ctx: Place = None) -> Array:
    """Return an array whose values are meant to be overwritten."""
    return zeros(shape, dtype, order, ctx)


def full_like(
    a: ArrayLike, fill_value: ArrayLike, dtype: Kind = None, order: str = "C", ctx: Place = None, out: Array = None
) -> Array:
    """Return `fill_value` in the shape of `a`, and by default in its data type and on its context."""
    a = as_array(a)
    return full(a.shape, fill_value, a.dtype if dtype is None else dtype, order, ctx or a.ctx, out)


def _like(op: Operator, a: ArrayLike, dtype: Kind, order: str, ctx: Place, out: Array) -> Array:
    check_order(order)
    result = apply(op, as_array(a).detach())
    return into(out, result if dtype is None and ctx is None else asarray(result, dtype, ctx))


def zeros_like(a: ArrayLike, dtype: Kind = None, order: str = "C", ctx: Place = None, out: Array = None) -> Array:
    """Return zeros, as `full_like` does."""
    return _like(_ZEROS_LIKE, a, dtype, order, ctx, out)


def ones_like(a: ArrayLike, dtype: Kind = None, order: str = "C", ctx: Place = None, out: Array = None) -> Array:
    """Return ones, as `full_like` does."""
    return _like(_ONES_LIKE, a, dtype, order, ctx, out)


def empty_like(
    prototype: ArrayLike, dtype: Kind = None, order: str = "C", subok: bool = False, shape: Lengths | None = None
) -> Array:
    """Return an array like `prototype`, whose values are meant to be overwritten. There are no subclasses to keep."""
    like = as_array(prototype)
    return empty(like.shape if shape is None else shape, like.dtype if dtype is None else dtype, order, like.ctx)


def _number(value: Any) -> Any:
    return np.asarray(value).item() if isinstance(value, NDArray | np.generic) else value


def arange(start: float, stop: float | None = None, step: float = 1, dtype: Kind = None, ctx: Place = None) -> Array:
    """Count from `start` up to `stop`, or from 0 up to `start`, by `step`."""
    bounds = map(_number, (start, stop, 1 if step is None else step))
    return apply(Arange(*bounds, 1, False, ctx or current_context(), dtype_or_default(dtype)))


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Kind = None,
    axis: int = 0,
    ctx: Place = None,
) -> Any:
    """Return `num` evenly spaced values, and with `retstep` their distance. Arrays as bounds get a new `axis`."""
    if num < 0:
        raise ValueError(f"num cannot be {num}.")
    if is_number(start) and is_number(stop):
        values = apply(Linspace(start, stop, num, endpoint, ctx or current_context(), dtype_or_default(dtype)))
    else:
        start, stop = promoted(start, stop, real=True)
        shares = linspace(0, 1, num, endpoint, dtype=start.dtype, ctx=start.ctx)
        shares = shaped(shares, (num, *(1,) * max(start.ndim, stop.ndim)))
        values = asarray(moveaxis(start * (1 - shares) + stop * shares, 0, axis), dtype, ctx)
    gaps = num - bool(endpoint)
    return (values, (stop - start) / gaps if gaps > 0 else math.nan) if retstep else values


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Kind = None,
    axis: int = 0,
    ctx: Place = None,
) -> Array:
    """Return `base` to the powers that `linspace` gives."""
    powers = base ** linspace(start, stop, num, endpoint, False, np.float64, axis, ctx)
    return converted(powers, dtype_or_default(dtype))


def eye(N: int, M: int | None = None, k: int = 0, dtype: Kind = None, ctx: Place = None) -> Array:
    """Return a matrix of `N` rows and `M` columns, by default `N`, with ones `k` diagonals above the main one."""
    if M == 0:
        return zeros((N, 0), dtype, ctx=ctx)
    return apply(Eye(N, M or N, k, ctx or current_context(), dtype_or_default(dtype)))


def identity(n: int, dtype: Kind = None, ctx: Place = None) -> Array:
    """Return the identity matrix of `n` rows."""
    return eye(n, dtype=dtype, ctx=ctx)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Kind = None, ctx: Place = None) -> Array:
    """Return a matrix with ones on and below diagonal `k`, and zeros above it."""
    rows, columns = arange(k, N + k, 1, np.int64, ctx), arange(N if M is None else M, dtype=np.int64, ctx=ctx)
    return converted(shaped(rows, (N, 1)) >= columns, dtype_or_default(dtype))


def meshgrid(*xi: ArrayLike, indexing: str = "xy", sparse: bool = False) -> list[Array]:
    """Return each vector spread over the grid of them all. "xy" has the first two axes swapped, and "ij" has not."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}.")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [as_array(x).reshape([-1 if at == axis else 1 for at in range(len(xi))]) for x, axis in zip(xi, axes)]
    shape = np.broadcast_shapes(*(line.shape for line in lines))
    return [broadcast_to(line, line.shape if sparse else shape) for line in lines]


def indices(dimensions: Sequence[int], dtype: Kind = np.int32, ctx: Place = None) -> Array:
    """Return the coordinates of each place in the shape `dimensions`, along a new first axis."""
    lines = [arange(length, dtype=as_dtype(dtype), ctx=ctx) for length in dimensions]
    return stack(meshgrid(*lines, indexing="ij")) if lines else zeros(0, dtype, ctx=ctx)


def blackman(M: int, dtype: Kind = None, ctx: Place = None) -> Array:
    """Return the Blackman window of `M` points."""
    return array(np.blackman(M), dtype_or_default(dtype), ctx)


def hamming(M: int, dtype: Kind = None, ctx: Place = None) -> Array:
    """Return the Hamming window of `M` points."""
    return array(np.hamming(M), dtype_or_default(dtype), ctx)


def hanning(M: int, dtype: Kind = None, ctx: Place = None) -> Array:
    """Return the Hann window of `M` points."""
    return array(np.hanning(M), dtype_or_default(dtype), ctx)


def genfromtxt(*args: Any, ctx: Place = None, **kwargs: Any) -> Array:
    """Read a text file as `numpy.genfromtxt` does."""
    return from_host(np.genfromtxt(*args, **kwargs), ctx)
