"""Convolution with the channels last, as cuBLAS's products over unfolded windows, or depthwise in kernels of its own.

The CPU's expansions bring the other layouts to this one.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from mxcy._core.array import Spec
from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.arguments import Pointer, blocks_for, ceil_div
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.formulas import Map, Walk
from mxcy.gpu.kernels.matrix import finishing, multiply
from mxcy.gpu.kernels.reduce import SUM, reduce
from mxcy.gpu.kernels.shape import gathering, scattering
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import REALS, Source
from mxcy.ops.convolution import Convolution, DataGradient, WeightGradient

CONVOLUTION = Source("convolution.cu", T=REALS)
# The batch is cut into parts whose unfolded windows take this much, or into single examples.
MATRIX_BYTES = 256 << 20
_DEPTHWISE_RUN = 128


class _Part(NamedTuple):
    """Some examples: their `Geometry`, their places, and the maps of their output to and from one matrix a group."""

    geometry: list[int]
    rows: int
    split: Map
    join: Map


class _Unfolded:
    """The three products of a convolution whose input and output are `data` and `output`."""

    def __init__(self, op: Convolution, data: Spec, output: Spec) -> None:
        self.dtype, self.examples, self.groups = data.dtype, data.shape[0], op.num_group
        self.channels, self.filters = data.shape[-1] // self.groups, op.num_filter // self.groups
        self.depth = self.channels * math.prod(op.kernel)
        self.data_size, self.output_size = data.size // self.examples, output.size // self.examples
        places = self.output_size // op.num_filter
        self.matrix_size = self.groups * places * self.depth
        self.step = max(1, min(self.examples, MATRIX_BYTES // (self.matrix_size * self.dtype.itemsize)))
        # Then the input is its own matrix.
        self.is_pointwise = self.groups == 1 and all(each[:3] == (1, 1, 0) for each in op.windows(data.shape[1:-1]))
        self._parts = {}
        for count in {self.step, self.examples % self.step or self.step}:
            walk = [self.groups, count * places, self.filters], [self.filters, op.num_filter, 1]
            geometry = op.geometry((count, *data.shape[1:]), output.shape)
            self._parts[count] = _Part(geometry, count * places, gathering(output, *walk), scattering(output, *walk))

    def _each_part(self, device: Device, data: Pointer, output: Pointer) -> Iterator[tuple[Any, ...]]:
        """Yield each part with its input, its output, and the places for both as matrices."""
        matrix = None if self.is_pointwise else device.scratch(self.step * self.matrix_size, self.dtype)
        by_group = None if self.groups == 1 else device.scratch(self.step * self.output_size, self.dtype)
        for first in range(0, self.examples, self.step):
            own = data + first * self.data_size, output + first * self.output_size
            yield self._parts[min(self.step, self.examples - first)], *own, matrix or own[0], by_group or own[1]

    def _unfold(self, device: Device, part: _Part, data: Pointer, matrix: Pointer) -> None:
        if not self.is_pointwise:
            blocks = blocks_for(part.rows * self.groups * self.channels)
            device.launch(CONVOLUTION("unfold", T=self.dtype), blocks, part.geometry, self.channels, data, matrix)

    def output(self, device: Device, data: Pointer, weight: Pointer, out: Pointer) -> None:
        for part, source, target, matrix, by_group in self._each_part(device, data, out):
            self._unfold(device, part, source, matrix)
            multiply(device, self.groups, part.rows, self.filters, self.depth, matrix, False, weight, True, by_group)
            if self.groups > 1:
                part.join(device, by_group, target)

    def data_gradient(self, device: Device, grad: Pointer, weight: Pointer, out: Pointer) -> None:
        for part, target, source, matrix, by_group in self._each_part(device, out, grad):
            if self.groups > 1:
                part.split(device, source, by_group)
            multiply(device, self.groups, part.rows, self.depth, self.filters, by_group, False, weight, False, matrix)
            if not self.is_pointwise:
                kernel, blocks = CONVOLUTION("fold", T=self.dtype), blocks_for(self.step * self.data_size)
                device.launch(kernel, blocks, part.geometry, self.channels, matrix, target)

    def weight_gradient(self, device: Device, grad: Pointer, data: Pointer, out: Pointer) -> None:
        size = self.groups * self.filters * self.depth
        later = device.scratch(size, self.dtype) if self.step < self.examples else out
        for number, (part, source, arriving, matrix, by_group) in enumerate(self._each_part(device, data, grad)):
            self._unfold(device, part, source, matrix)
            if self.groups > 1:
                part.split(device, arriving, by_group)
            target = later if number else out
            multiply(device, self.groups, self.filters, self.depth, part.rows, by_group, True, matrix, False, target)
            if number:
                Map([("add", 0, 1)], [size], [Walk(self.dtype, [1])] * 3)(device, out, later, out)


class _Depthwise:
    """The same for one filter on each channel."""

    def __init__(self, op: Convolution, data: Spec, output: Spec) -> None:
        self.data_size, self.output_size, self.geometry = data.size, output.size, op.geometry(data.shape, output.shape)
        channels, taps = op.num_filter, math.prod(op.kernel)
        self.weight_size, self.runs = channels * taps, ceil_div(output.size // channels, _DEPTHWISE_RUN)
        self.turn = gathering(data, [taps, channels], [1, taps])

    def _with_weight(self, device: Device, name: str, size: int, given: Pointer, weight: Pointer, out: Pointer) -> None:
        self.turn(device, weight, by_tap := device.scratch(self.weight_size, out.dtype))
        device.launch(CONVOLUTION(name, T=out.dtype), blocks_for(size), self.geometry, given, by_tap, out)

    def output(self, device: Device, *pointers: Pointer) -> None:
        self._with_weight(device, "depthwise", self.output_size, *pointers)

    def data_gradient(self, device: Device, *pointers: Pointer) -> None:
        self._with_weight(device, "depthwise_data_gradient", self.data_size, *pointers)

    def weight_gradient(self, device: Device, grad: Pointer, data: Pointer, out: Pointer) -> None:
        kernel, size = CONVOLUTION("depthwise_weight_gradients", T=out.dtype), self.runs * self.weight_size
        parts = device.scratch(size, out.dtype)
        device.launch(kernel, blocks_for(size), self.geometry, _DEPTHWISE_RUN, grad, data, parts)
        reduce(device, SUM, parts, parts, out, (1, self.runs, self.weight_size))


def _product(name: str, op: Convolution, data: Spec, output: Spec) -> Any:
    """Return `product(device, first, second, out)`, for the method `name` of the two classes above."""
    if not data.size:
        return lambda device, first, second, out: device.clear(out, out.spec.size)
    is_depthwise = data.shape[-1] == op.num_filter == op.num_group > 1
    return getattr((_Depthwise if is_depthwise else _Unfolded)(op, data, output), name)


@gpu_kernel(Convolution)
def convolution(op: Convolution, inputs: Specs, outputs: Specs) -> Kernel | None:
    if not op.channels_last:
        return None
    product = _product("output", op, inputs[0], outputs[0])
    finish = finishing(op, outputs[0].dtype, (outputs[0].size // op.num_filter, op.num_filter))

    def run(device: Device, op: Convolution, data: Pointer, weight: Pointer, *others: Pointer) -> None:
        product(device, data, weight, others[-1])
        if finish:
            finish(device, others[-1], *others)

    return in_floats(outputs) or Launcher(run)


@gpu_kernel(DataGradient)
@gpu_kernel(WeightGradient)
def gradient(op: DataGradient | WeightGradient, inputs: Specs, outputs: Specs) -> Kernel | None:
    if not op.convolution.channels_last:
        return None
    name, data = ("data_gradient", outputs[0]) if isinstance(op, DataGradient) else ("weight_gradient", inputs[1])
    product = _product(name, op.convolution, data, inputs[0])
    return in_floats(outputs) or Launcher(lambda device, op, *tensors: product(device, *tensors))
