"""Linear quantization. Products of integers are taken exactly, and not with our int8 kernels."""

from typing import Any

import numpy as np

from mxcy.graph.node import Entry
from mxcy.graph.onnx.converters.elementwise import clipped, rounded
from mxcy.graph.onnx.converters.matrix import matmul
from mxcy.graph.onnx.converters.windows import convolution
from mxcy.graph.onnx.table import converts
from mxcy.graph.onnx.values import TYPES, along, taken
from mxcy.ops.composite import shaped
from mxcy.ops.elementwise import as_type


def _aligned(setting: Entry, x: Entry, axis: int, block_size: int = 0) -> Entry:
    """Return a scale or zero point for all of `x`, for each place along `axis` or for each block, to broadcast."""
    if block_size:
        return taken(setting, np.arange(x.shape[axis]) // block_size, axis)
    return shaped(setting, ()) if setting.size == 1 else along(setting, axis, x.ndim) if setting.ndim == 1 else setting


def _centred(x: Entry, zero: Entry | None, dtype: Any, axis: int, block_size: int = 0) -> Entry:
    return (
        as_type(x, dtype) if zero is None else as_type(x, dtype) - as_type(_aligned(zero, x, axis, block_size), dtype)
    )


@converts("QuantizeLinear")
def quantize(
    x: Entry,
    scale: Entry,
    zero: Entry | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Entry:
    """`saturate` only concerns 8-bit floats, which are refused."""
    dtype = TYPES[output_dtype or 2] if zero is None else zero.dtype
    real = TYPES[precision] if precision else scale.dtype if scale.dtype.kind == "f" else np.dtype(np.float64)
    steps = rounded(as_type(x, real) / as_type(_aligned(scale, x, axis, block_size), real))
    steps = steps if zero is None else steps + as_type(_aligned(zero, x, axis, block_size), real)
    return as_type(clipped(steps, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


@converts("DequantizeLinear")
def dequantize(
    x: Entry, scale: Entry, zero: Entry | None = None, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Entry:
    values = _centred(x, zero, np.float32, axis, block_size) * as_type(_aligned(scale, x, axis, block_size), np.float32)
    return as_type(values, TYPES[output_dtype] if output_dtype else scale.dtype)


@converts("MatMulInteger")
def integer_matmul(a: Entry, b: Entry, a_zero: Entry | None = None, b_zero: Entry | None = None) -> Entry:
    # float64 holds any sum that fits into int32, and has BLAS.
    return as_type(matmul(_centred(a, a_zero, np.float64, -2), _centred(b, b_zero, np.float64, -1)), np.int32)


@converts("ConvInteger")
def integer_convolution(
    x: Entry, w: Entry, x_zero: Entry | None = None, w_zero: Entry | None = None, **settings: Any
) -> Entry:
    sums = convolution(_centred(x, x_zero, np.float64, 1), _centred(w, w_zero, np.float64, 0), **settings)
    return as_type(sums, np.int32)
