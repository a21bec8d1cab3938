"""Making arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import from_numpy
from mxcy._core.dispatch import invoke
from mxcy.base import DENSE, as_dtype, as_float32
from mxcy.context import Context, current_context, gpu_back_end
from mxcy.dense import NDArray
from mxcy.ops.creation import Arange, Eye, Linspace
from mxcy.ops.elementwise import Convert, Full, Ones, Zeros
from mxcy.sparse import creation as sparse
from mxcy.util import chosen_dtype

__all__ = ["arange", "array", "empty", "eye", "full", "linspace", "ones", "zeros"]


def array(source_array: Any, ctx: Context | None = None, dtype: DTypeLike | None = None) -> Any:
    """Return an array with a copy of the given values. A sparse source, SciPy's too, gives a sparse array.

    An NDArray, a SciPy array or an array on a GPU keeps its data type. All else becomes float32, unless that would
    change an integer.
    """
    ctx = ctx or current_context()
    if not isinstance(source_array, NDArray) and hasattr(source_array, "__cuda_array_interface__"):
        copy = gpu_back_end().sharing.copy_of(source_array)
        return copy.astype(copy.dtype if dtype is None else dtype, copy=False).as_in_context(ctx)
    if isinstance(source_array, NDArray):
        return invoke(Convert(source_array.dtype if dtype is None else dtype, ctx), (source_array,))
    if sparse.is_scipy(source_array):
        return sparse.array(source_array, ctx, dtype)
    dtype = chosen_dtype(dtype)
    return from_numpy(as_float32(source_array) if dtype is None else np.asarray(source_array, as_dtype(dtype)), ctx)


def zeros(
    shape: int | Sequence[int],
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    stype: str | None = None,
    *,
    out: NDArray | None = None,
    name: str | None = None,
) -> Any:
    """Return an array of zeros, in the storage type `stype`."""
    dtype = chosen_dtype(dtype)
    op = Zeros(shape, ctx, dtype)
    if stype is None or stype == DENSE:
        return invoke(op, (), out)
    result = sparse.zeros(stype, op.shape, ctx, dtype)
    return result if out is None else result.copyto(out)


def empty(
    shape: int | Sequence[int], ctx: Context | None = None, dtype: DTypeLike | None = None, stype: str | None = None
) -> Any:
    """Return an array whose values are meant to be overwritten."""
    return zeros(shape, ctx, dtype, stype)


def ones(
    shape: int | Sequence[int],
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    *,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """Return an array of ones."""
    return invoke(Ones(shape, ctx, chosen_dtype(dtype)), (), out)


def full(
    shape: int | Sequence[int],
    val: Any,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Return an array in which every value is `val`. With `out`, fill that array."""
    if out is not None and dtype is None:
        dtype = out.dtype
    if np.isscalar(val):
        return invoke(Full(shape, ctx, chosen_dtype(dtype), val), (), out)
    result = zeros(shape, ctx, dtype, out=out)
    result[...] = val
    return result


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
) -> NDArray:
    """Count from `start` up to `stop`, or from 0 up to `start`, by `step`. Each value comes `repeat` times.

    `infer_range` has a meaning only for symbols.
    """
    return invoke(Arange(start, stop, step, repeat, False, ctx, chosen_dtype(dtype)), ())


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
) -> NDArray:
    """Return `num` evenly spaced values from `start` to `stop`, which is left out without `endpoint`."""
    return invoke(Linspace(start, stop, num, endpoint, ctx, chosen_dtype(dtype)), ())


def eye(
    N: int,
    M: int = 0,
    k: int = 0,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    *,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """Return a matrix of `N` rows and `M` columns, or `N` if that is 0, with ones `k` diagonals above the main one."""
    return invoke(Eye(N, M, k, ctx, chosen_dtype(dtype)), (), out)
