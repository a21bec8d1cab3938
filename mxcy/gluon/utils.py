"""Splitting batches over contexts, clipping gradients, and fetching and writing files."""

import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from mxcy import ndarray as nd
from mxcy import numpy as mx_np
from mxcy._core.dispatch import invoke
from mxcy._download import check_sha1, download, extract
from mxcy._files import atomic_write
from mxcy._tape import Scope
from mxcy.context import Context
from mxcy.ndarray import NDArray
from mxcy.ops.reduce import Scale
from mxcy.util import is_np_array

__all__ = [
    "HookHandle",
    "atomic_write",
    "check_sha1",
    "clip_global_norm",
    "download",
    "extract",
    "split_and_load",
    "split_data",
]


def split_data(data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    """Cut `data` into `num_slice` parts along `batch_axis`. Without `even_split`, the first ones may be one longer."""
    if num_slice < 1:
        raise ValueError(f"num_slice must be at least 1, not {num_slice}.")
    length, longer = divmod(data.shape[batch_axis], num_slice)
    if even_split and longer:
        raise ValueError(
            f"Axis {batch_axis} of {data.shape} does not split into {num_slice} equal parts. Pass even_split=False."
        )
    edges = [part * length + min(part, longer) for part in range(num_slice + 1)]
    whole = (None,) * (batch_axis % data.ndim)
    return [data._alike(nd.slice(data, (*whole, begin), (*whole, end))) for begin, end in itertools.pairwise(edges)]


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    """Cut `data` as `split_data` does, and put one part on each context."""
    if not isinstance(data, NDArray):
        data = (mx_np.array if is_np_array() else nd.array)(data, ctx=ctx_list[0])
    parts = [data] if len(ctx_list) == 1 else split_data(data, len(ctx_list), batch_axis, even_split)
    return [part.as_in_context(ctx) for part, ctx in zip(parts, ctx_list)]


def clip_global_norm(arrays: Sequence[NDArray], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale dense or sparse arrays in place, so that the L2 norm of them all is at most `max_norm`.

    Return the norm from before: as a float, with a warning if it is not finite, or without `check_isfinite` as an
    array, which needs no wait.
    """
    if not len(arrays):
        raise ValueError("There are no arrays to clip.")
    with Scope(False, None):
        ctx = arrays[0].context
        squares = [nd.norm(array, out_dtype="float64").square().as_in_context(ctx) for array in arrays]
        norm = nd.add_n(*squares).sqrt()
        factor = nd.clip(max_norm / (norm + 1e-8), 0, 1)
        if check_isfinite:
            total = float(norm)
            if not math.isfinite(total):
                warnings.warn(f"The norm is {total}, so the clipped arrays mean nothing.", stacklevel=2)
            if total + 1e-8 <= max_norm:
                return total
        for array in (each.as_nd_ndarray() for each in arrays):
            # A small factor would lose its digits in float16.
            wide = array.astype(np.promote_types(array.dtype, np.float32), copy=False)
            ratio = factor.astype(wide.dtype).as_in_context(array.context).reshape((1,) * array.ndim)
            invoke(Scale(), (wide, ratio), array)
        return total if check_isfinite else arrays[0]._alike(norm.astype(np.result_type(arrays[0].dtype, np.float32)))


class HookHandle:
    """A hook's place in a block, which it leaves on `detach` or at the end of a `with` block."""

    def __init__(self, hooks: "dict[HookHandle, Callable[..., Any]]", hook: Callable[..., Any]) -> None:
        self._hooks = hooks
        hooks[self] = hook

    def detach(self) -> None:
        """Remove the hook. Doing it again does nothing."""
        self._hooks.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()
