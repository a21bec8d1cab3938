"""Quantized networks. Their layers multiply the codes in float32, so they save memory on a GPU, but no time."""

import numpy as np

from mxcy._core.kernel import Expansion, Kernel
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import Specs, gpu_kernel, launcher
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.elementwise import Clip, as_type
from mxcy.ops.int8 import LARGEST_CODE, Encode, Int8Convolution, Int8FullyConnected, Layer
from mxcy.ops.operator import OPERATORS, Value
from mxcy.ops.slicing import SliceChannel
from mxcy.ops.unary import relu

INT8 = Source("int8.cu")


def _describe_nan(value: float, position: int, limit: int) -> str:
    return "a value is NaN, which has no code."


@launcher(Encode)
def encode(device: Device, op: Encode, data: Dense, grid: Dense, out: Dense) -> None:
    size = out.spec.size
    device.launch(INT8("encode"), blocks_for(size), size, data, grid, out, device.fault(_describe_nan))


def _through_floats(op: Layer, data: Value, grid: Value, weight: Value, *others: Value) -> Value:
    scale, bias, *out_grid = others
    step, zero = SliceChannel(2, 0)(grid)
    centred = as_type(data, np.float32) - OPERATORS["floor"]()(Clip(0, LARGEST_CODE)(zero) + 0.5)
    sums = op.in_floats.replace(no_bias=True)(centred, as_type(weight, np.float32))
    later_axes = sums.ndim - 2 if isinstance(op, Int8Convolution) and not op.channels_last else 0
    aligned = scale.shape + (1,) * later_axes
    out = sums * (scale * step).reshape(aligned) + bias.reshape(aligned)
    out = relu(out) if op.relu else out
    return Encode()(out, *out_grid) if op.encode else out


@gpu_kernel(Int8Convolution)
@gpu_kernel(Int8FullyConnected)
def layer(op: Layer, inputs: Specs, outputs: Specs) -> Kernel:
    return Expansion(_through_floats)
