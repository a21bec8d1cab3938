"""Ranges and identity matrices."""

from typing import Any

from mxcy._core.kernel import Kernel
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.formulas import Map, Walk
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel, launcher
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.creation import Arange, Eye, Linspace

CREATION = Source("creation.cu")


@launcher(Arange)
def arange(device: Device, op: Arange, out: Dense) -> None:
    is_whole = out.dtype.kind != "f"
    number: Any = int if is_whole else float
    kernel, size = CREATION("count_wholes" if is_whole else "count_reals"), out.spec.size
    device.launch(kernel, blocks_for(size), out.values, size, op.repeat, number(op.first), number(op.step))


@launcher(Linspace)
def linspace(device: Device, op: Linspace, out: Dense) -> None:
    step = (op.stop - op.start) / max(1, op.num - op.endpoint)
    device.launch(CREATION("count_reals"), blocks_for(op.num), out.values, op.num, 1, float(op.start), float(step))
    if op.endpoint and op.num > 1:
        device.launch(CREATION("count_reals"), 1, (out + (op.num - 1)).values, 1, 1, float(op.stop), 0.0)


@gpu_kernel(Eye)
def eye(op: Eye, inputs: Specs, outputs: Specs) -> Kernel:
    rows, columns = outputs[0].shape
    row, column = max(0, -op.k), max(0, op.k)
    length = max(0, min(rows - row, columns - column))
    diagonal = Map([1.0], [length], [Walk(op.dtype, [columns + 1], row * columns + column if length else 0)])

    def run(device: Device, op: Eye, out: Dense) -> None:
        device.clear(out, out.spec.size)
        diagonal(device, out)

    return Launcher(run)
