"""Quantized networks. Their layers multiply the codes in float32, so they save memory on a GPU, but no time."""

import numpy as np

from mxcy._core.kernel import Expansion, Kernel
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import Specs, gpu_kernel, launcher
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.composite import shaped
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
    size, run = out.spec.size, 2 * out.spec.size // max(1, grid.spec.size)
    device.launch(INT8("encode"), blocks_for(size), size, run, data, grid, out, device.fault(_describe_nan))


def _through_floats(op: Layer, data: Value, grid: Value, weight: Value, *others: Value) -> Value:
    scale, bias, *out_grid = others
    count = grid.size // 2
    step, zero = SliceChannel(2, 1)(shaped(grid, (count, 2)))

    def by_grid(values: Value) -> Value:
        return shaped(values, (count, values.size // max(1, count)))

    centred = by_grid(as_type(data, np.float32)) - OPERATORS["floor"]()(Clip(0, LARGEST_CODE)(zero) + 0.5)
    sums = op.in_floats.replace(no_bias=True)(shaped(centred, data.shape), as_type(weight, np.float32))
    later_axes = sums.ndim - 2 if isinstance(op, Int8Convolution) and not op.channels_last else 0
    aligned = scale.shape + (1,) * later_axes
    out = shaped(by_grid(sums) * step, sums.shape) * scale.reshape(aligned) + bias.reshape(aligned)
    out = relu(out) if op.relu else out
    return Encode()(out, *out_grid) if op.encode else out


@gpu_kernel(Int8Convolution)
@gpu_kernel(Int8FullyConnected)
def layer(op: Layer, inputs: Specs, outputs: Specs) -> Kernel:
    return Expansion(_through_floats)
