"""Reductions. A long axis is cut into runs, whose results are reduced again."""

import math
from typing import Any

from mxcy._core.array import Spec
from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.gpu.arguments import Pointer, blocks_for, ceil_div
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.teams import team_for
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import NUMBERS, Source
from mxcy.gpu.tensors import Dense, Sparse
from mxcy.ops.reduce import InnerProduct, Max, Min, Prod, SquareSum, Sum

REDUCE = Source("reduce.cu", T=NUMBERS)
SUM, PRODUCTS, PROD, MAX, MIN = range(5)
_MODES = {Sum: SUM, SquareSum: PRODUCTS, Prod: PROD, Max: MAX, Min: MIN}
_ROW_RUN, _COLUMN_RUN = 1024, 64


def reduce(
    device: Device,
    mode: int,
    data: Pointer,
    factors: Pointer,
    out: Pointer,
    sizes: tuple[int, int, int],
    entries: Sparse | None = None,
) -> None:
    """Reduce the middle one of three `sizes`. With `entries`, that is the length for each of its entries."""
    outer, length, inner = sizes
    run = _ROW_RUN if inner == 1 else _COLUMN_RUN
    longest = length * (entries.bound if entries else 1)
    runs = max(1, ceil_div(longest, run))
    target = out if runs == 1 else device.scratch(outer * runs * inner, out.dtype)
    job = [data, factors, target, entries and entries.count, mode, outer, length, inner, run, runs]
    if inner == 1:
        width = min(32, team_for(longest))
        device.launch(REDUCE("reduce_rows", T=out.dtype), blocks_for(outer * runs * width), job, width)
    else:
        device.launch(REDUCE("reduce_columns", T=out.dtype), blocks_for(outer * runs * inner), job)
    if runs > 1:
        reduce(device, SUM if mode == PRODUCTS else mode, target, target, out, (outer, runs, inner))


def _over_axes(mode: int, data: Spec, outputs: Specs, first: int, last: int) -> Kernel:
    if computing_type(data.dtype) != data.dtype:
        return widened(outputs)
    shape = data.shape
    sizes = math.prod(shape[:first]), math.prod(shape[first : last + 1]), math.prod(shape[last + 1 :])

    def run(device: Device, op: Any, *tensors: Dense) -> None:
        reduce(device, mode, tensors[0], tensors[-2], tensors[-1], sizes)

    return Launcher(run)


@gpu_kernel(Sum)
@gpu_kernel(SquareSum)
@gpu_kernel(Prod)
@gpu_kernel(Max)
@gpu_kernel(Min)
def reduction(op: Any, inputs: Specs, outputs: Specs) -> Kernel | None:
    """Serve one run of neighbouring axes. The CPU's expansions bring the other cases down to that."""
    data = inputs[0]
    axes = [axis for axis in op.axes(data.ndim) if data.shape[axis] != 1]
    if axes and all(axis in axes or data.shape[axis] == 1 for axis in range(axes[0], axes[-1])):
        return _over_axes(_MODES[type(op)], data, outputs, axes[0], axes[-1])
    return None


@gpu_kernel(InnerProduct)
def inner_product(op: InnerProduct, inputs: Specs, outputs: Specs) -> Kernel:
    return _over_axes(PRODUCTS, inputs[0], outputs, inputs[0].ndim - 1, inputs[0].ndim - 1)
