"""Overwriting an array of any storage type in place, with no second copy of a large table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy._core.array import borrow, from_numpy, wrap_numpy
from mxcy._core.dispatch import invoke
from mxcy.base import DENSE, ROW_SPARSE
from mxcy.context import gpu_back_end
from mxcy.ndarray import NDArray
from mxcy.ops.allocation import StoredZeros
from mxcy.ops.elementwise import Full, Stretch, ZerosLike


def write(array: NDArray, make: Callable[[NDArray], Any]) -> None:
    """Call `make(out)`, which has a dense result. A row_sparse array lends its memory, to spare a second table."""
    if array.stype != ROW_SPARSE or not array.size:
        make(array)
        return

    def make_in(parts: tuple[np.ndarray, np.ndarray]) -> None:
        dense = wrap_numpy(parts[0], array.context)
        make(dense)
        dense.wait_to_read()

    invoke(StoredZeros(array.shape, array.context, array.dtype), (), array)
    if array.context.device_type == "gpu":
        make(gpu_back_end().stored_values(array))
    else:
        borrow(make_in, (), (array,))


def fill(array: NDArray, value: float) -> None:
    if array.stype != DENSE and value == 0:
        invoke(ZerosLike(), (array,), array)
    else:
        write(array, lambda out: invoke(Full(out.shape, out.context, out.dtype, value), (), out))


def spread(array: NDArray, values: Any) -> None:
    """Overwrite `array` with values that broadcast to its shape."""
    if not isinstance(values, NDArray):
        values = from_numpy(np.asarray(values, array.dtype), array.context)
    if values.shape == array.shape:
        array._assign(values)
    else:
        source = values.astype(array.dtype).as_in_context(array.context)
        write(array, lambda out: invoke(Stretch(out.shape), (source,), out))


def draw(array: NDArray, distribution: str, scale: float) -> None:
    """Overwrite `array` with random values around zero."""
    sample, first = (nd.random.uniform, -scale) if distribution == "uniform" else (nd.random.normal, 0.0)
    write(array, lambda out: sample(first, scale, shape=out.shape, dtype=out.dtype, ctx=out.context, out=out))
