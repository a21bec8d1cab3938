"""Copies that reorder, repeat, cut and join. All of them are walks of the elementwise kernel."""

from collections.abc import Sequence
from typing import Any

from mxcy._core.array import Spec
from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.elementwise import contiguous_strides
from mxcy.dense.kernels.shape import region_of
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.formulas import Map, Walk, broadcast
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel, launcher
from mxcy.gpu.tensors import Dense
from mxcy.ops.shape import Permuting, Repeating, Reshaping, Reverse, distinct_axes
from mxcy.ops.slicing import Concat, SliceAssign, SliceChannel, Slicing, Stack, Unslice
from mxcy.ops.view import Unview


def gathering(data: Spec, shape: Sequence[int], strides: Sequence[int], start: int = 0) -> Map:
    """Return the map that fills a contiguous array by walking through `data`."""
    return Map([0], shape, [Walk(data.dtype, strides, start), broadcast(data.dtype, shape)])


def scattering(out: Spec, shape: Sequence[int], strides: Sequence[int], start: int = 0) -> Map:
    """Return the map that writes a contiguous array along a walk through `out`."""
    return Map([0], shape, [broadcast(out.dtype, shape), Walk(out.dtype, strides, start)])


def strided_copy(data: Spec, shape: Sequence[int], strides: Sequence[int], start: int = 0) -> Kernel:
    copy = gathering(data, shape, strides, start)
    return Launcher(lambda device, op, *tensors: copy(device, tensors[0], tensors[-1]))


@launcher(Reshaping)
def reshape(device: Device, op: Reshaping, data: Dense, *others: Dense) -> None:
    device.copy(others[-1], data, data.spec.size)


@launcher(Unview)
def unview(device: Device, op: Unview, data: Dense, out: Dense) -> None:
    device.clear(out, out.spec.size)
    device.copy(out + op.start, data, data.spec.size)


def _strips(whole: Spec, pieces: Specs, axis: int) -> list[tuple[list[int], list[int], int]]:
    """Return the shape, strides and start of each piece within the whole."""
    pitch = contiguous_strides((1, *whole.shape))[axis % whole.ndim]
    rows, start, strips = whole.size // max(1, pitch), 0, []
    for piece in pieces:
        width = piece.size // max(1, rows)
        strips.append(([rows, width], [pitch, 1], start))
        start += width
    return strips


@gpu_kernel(Concat)
@gpu_kernel(Stack)
def join(op: Any, inputs: Specs, outputs: Specs) -> Kernel:
    strips = _strips(outputs[0], inputs, op.dim if isinstance(op, Concat) else op.axis)
    copies = [scattering(outputs[0], *strip) for strip in strips]

    def run(device: Device, op: Any, *tensors: Dense) -> None:
        for copy, piece in zip(copies, tensors):
            copy(device, piece, tensors[-1])

    return Launcher(run)


@gpu_kernel(SliceChannel)
def split(op: SliceChannel, inputs: Specs, outputs: Specs) -> Kernel:
    copies = [gathering(inputs[0], *strip) for strip in _strips(inputs[0], outputs, op.axis)]

    def run(device: Device, op: Any, whole: Dense, *pieces: Dense) -> None:
        for copy, piece in zip(copies, pieces):
            copy(device, whole, piece)

    return Launcher(run)


@gpu_kernel(Slicing)
def cut(op: Any, inputs: Specs, outputs: Specs) -> Kernel:
    data = inputs[0]
    return strided_copy(data, *region_of(op.as_slice(data.shape, outputs[0].shape), data.shape))


@gpu_kernel(Unslice)
@gpu_kernel(SliceAssign)
def place(op: Any, inputs: Specs, outputs: Specs) -> Kernel:
    """Write the last input into its region, over the first of two inputs or else over zeros."""
    copy = scattering(outputs[0], *region_of(op, outputs[0].shape))

    def run(device: Device, op: Any, *tensors: Dense) -> None:
        *below, values, out = tensors
        if below and values.address == out.address:
            aside = device.scratch(values.spec.size, values.dtype)
            device.copy(aside, values, values.spec.size)
            values = aside  # type: ignore[assignment]
        if below:
            device.copy(out, below[0], out.spec.size)
        else:
            device.clear(out, out.spec.size)
        copy(device, values, out)

    return Launcher(run, in_place=len(inputs) == 2)


@gpu_kernel(Permuting)
def permute(op: Any, inputs: Specs, outputs: Specs) -> Kernel:
    strides = contiguous_strides(inputs[0].shape)
    return strided_copy(inputs[0], outputs[0].shape, [strides[axis] for axis in op.order(inputs[0].ndim)])


@gpu_kernel(Reverse)
def reverse(op: Reverse, inputs: Specs, outputs: Specs) -> Kernel:
    data = inputs[0]
    strides, start = contiguous_strides(data.shape), 0
    for axis in distinct_axes(op.axis, data.ndim):
        start += (data.shape[axis] - 1) * strides[axis]
        strides[axis] *= -1
    return strided_copy(data, data.shape, strides, start)


@gpu_kernel(Repeating)
def repeat(op: Any, inputs: Specs, outputs: Specs) -> Kernel:
    before, after = op.broadcast(inputs[0].shape, outputs[0].shape)
    return strided_copy(inputs[0], after, broadcast(inputs[0].dtype, before).strides)
