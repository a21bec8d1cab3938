"""Reading and writing at given positions. Values for one place are summed as in a lookup's gradient."""

import math
from typing import Any

import numpy as np

from mxcy._core.array import spec_of
from mxcy._core.kernel import Expansion, Kernel
from mxcy.base import ROW_SPARSE
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.arguments import INDEX, Pointer, blocks_for
from mxcy.gpu.device import Device, device_of
from mxcy.gpu.kernels.embedding import Summing, sum_groups
from mxcy.gpu.kernels.grouping import grouped
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel, launcher
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense, Sparse, tensor_of
from mxcy.ops.indexing import OneHot, Pick, Put, Ravel, Take, Unpick, Untake
from mxcy.ops.operator import Value
from mxcy.ops.ordering import AddAlong, TakeAlong
from mxcy.ops.shape import Transpose
from mxcy.ops.standardization import around
from mxcy.ops.view import View

INDEXING = Source("indexing.cu")
_MODES = ("clip", "wrap", "raise", "from_end", "exact")
_WIDEST_COPY = 16


def _describe_index(value: float, position: int, limit: int) -> str:
    if not abs(value) < 2**63 or (value % 1 and abs(value) < limit):
        return f"the value {value:g} at position {position} cannot be an index."
    return f"the index {value:.0f} at position {position} is outside an axis of the length {limit}."


def _describe_row(value: float, position: int, limit: int) -> str:
    return f"the id {value:.17g} at position {position} names none of the {limit} rows."


def check_ids(ids: Any, length: int, owner: str, from_end: bool = False) -> None:
    """Leave an error for the next wait unless a dense array holds whole numbers within an axis of `length`."""
    with device_of(ids._spec.ctx) as device:
        device.begin(owner)
        arguments = tensor_of(device, ids).values, ids.size, -length * from_end, length, device.fault(_describe_row)
        device.launch(INDEXING("check_ids"), blocks_for(ids.size), *arguments)
        device.finish()


def resolved(device: Device, indices: Dense, length: int, mode: str, failed: Pointer | None = None) -> Pointer:
    count = indices.spec.size
    out, fault = device.scratch(count, INDEX), device.fault(_describe_index)
    arguments = indices.values, count, length, _MODES.index(mode), False, out, failed, fault
    device.launch(INDEXING("resolve"), blocks_for(count), *arguments)
    return out


def _picking(
    positions: Pointer, each_own: bool, sizes: tuple[int, int, int], count: int, *arrays: Pointer
) -> tuple[int, list[Any]]:
    """Return the blocks and the `Picking` for `count` items along the middle one of `sizes`, between two arrays."""
    (outer, length, inner), itemsize = sizes, arrays[0].dtype.itemsize
    if not each_own:
        row = inner * itemsize
        itemsize = math.gcd(_WIDEST_COPY, row, *[array.address for array in arrays])
        inner = row // itemsize
    # An empty axis has no valid position, which has been reported.
    blocks = blocks_for(outer * count * inner) if length else 0
    return blocks, [positions, each_own, outer, count, length, inner, itemsize]


@gpu_kernel(Take)
@gpu_kernel(Pick)
@gpu_kernel(TakeAlong)
def gather(op: Any, inputs: Specs, outputs: Specs) -> Kernel:
    sizes, each_own = around(inputs[0].shape, op.axis), not isinstance(op, Take)
    count = inputs[1].size // (max(1, sizes[0] * sizes[2]) if each_own else 1)
    mode, function = op.attributes.get("mode", "raise"), INDEXING("gather")

    def run(device: Device, op: Any, data: Dense, indices: Dense, out: Dense) -> None:
        positions = resolved(device, indices, sizes[1], mode)
        device.launch(function, *_picking(positions, each_own, sizes, count, data, out), data, out)

    return Launcher(run)


@launcher(Unpick)
def unpick(device: Device, op: Unpick, data: Dense, indices: Dense, out: Dense) -> None:
    sizes = around(op.shape, op.axis)
    positions = resolved(device, indices, sizes[1], op.mode)
    device.clear(out, out.spec.size)
    device.launch(INDEXING("scatter"), *_picking(positions, True, sizes, 1, data, out), None, data, out)


def _add_rows(device: Device, data: Dense, positions: Pointer, count: int, length: int, out: Dense) -> None:
    """Set `out`, seen as `length` rows, to the sums of the `count` rows of `data` at `positions`."""
    device.clear(out, out.spec.size)
    if not out.spec.size or not count:
        return
    width, groups = out.spec.size // length, grouped(device, positions, count, length)
    sums = Sparse(device, spec_of((length, width), out.dtype, ROW_SPARSE, device.ctx), is_scratch=True)
    sum_groups(device, [Summing(groups, [data, None, None, count], width, sums)])
    picking = _picking(groups.indices, False, (1, length, width), sums.bound, sums.data, out)
    device.launch(INDEXING("scatter"), *picking, groups.count, sums.data, out)


@gpu_kernel(Untake)
def untake(op: Untake, inputs: Specs, outputs: Specs) -> Kernel:
    (outer, length, inner), count = around(op.shape, op.axis), inputs[1].size

    def along_first_axis(op: Untake, data: Value, indices: Value) -> Value:
        turn = Transpose((1, 0, 2))
        rows = turn(View((outer, count, inner))(data))
        return View(op.shape)(turn(Untake((length, outer, inner), 0, op.mode)(rows, View((count,))(indices))))

    def run(device: Device, op: Untake, data: Dense, indices: Dense, out: Dense) -> None:
        _add_rows(device, data, resolved(device, indices, length, op.mode), count, length, out)

    return in_floats(outputs, keep=(1,)) or (Expansion(along_first_axis) if outer > 1 else Launcher(run))


@gpu_kernel(AddAlong)
def add_along(op: AddAlong, inputs: Specs, outputs: Specs) -> Kernel:
    def run(device: Device, op: AddAlong, data: Dense, indices: Dense, out: Dense) -> None:
        sizes, targets = around(op.shape, op.axis), device.scratch(data.spec.size, INDEX)
        positions = resolved(device, indices, sizes[1], "raise")
        device.launch(
            INDEXING("list_targets"), *_picking(positions, True, sizes, data.spec.shape[op.axis], out), targets
        )
        _add_rows(device, data, targets, data.spec.size, out.spec.size, out)

    return in_floats(outputs, keep=(1,)) or Launcher(run)


@launcher(Put, in_place=True)
def put(device: Device, op: Put, data: Dense, rows: Dense, values: Any, out: Dense) -> None:
    sizes, count = around(out.spec.shape, 0), rows.spec.size
    lasts = device.scratch(sizes[1] + 1, np.uint64)
    failed = lasts + sizes[1]
    device.clear(lasts, sizes[1] + 1)
    positions = resolved(device, rows, sizes[1], "exact", failed)
    if values.address == out.address:
        aside = device.scratch(values.spec.size, values.dtype)
        device.copy(aside, values, values.spec.size)
        values = aside
    device.copy(out, data, out.spec.size)
    blocks, picking = _picking(positions, False, sizes, count, values, out)
    device.launch(INDEXING("find_lasts"), min(blocks, blocks_for(count)), picking, lasts)
    device.launch(INDEXING("put_lasts"), blocks, picking, lasts, failed, values, out)


@launcher(OneHot)
def one_hot(device: Device, op: OneHot, indices: Dense, out: Dense) -> None:
    scalars = [[float(value), int(value) if -(2**63) <= value < 2**63 else 0] for value in op.scalars]
    arguments = indices.values, indices.spec.size, op.depth, *scalars, out.values, device.fault(_describe_index)
    device.launch(INDEXING("one_hot"), blocks_for(out.spec.size), *arguments)


@launcher(Ravel)
def ravel(device: Device, op: Ravel, indices: Dense, out: Dense) -> None:
    count, mode, fault = out.spec.size, _MODES.index("from_end"), device.fault(_describe_index)
    for axis, length in enumerate(op.shape):
        coordinates = (indices + axis * count).values
        device.launch(
            INDEXING("resolve"), blocks_for(count), coordinates, count, length, mode, axis > 0, out, None, fault
        )
