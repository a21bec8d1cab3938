"""From any storage type into any other. Only zeros are left out."""

import math
from typing import Any

from mxcy._core.kernel import Kernel
from mxcy.base import CSR, DENSE
from mxcy.gpu.arguments import INDEX, Pointer, blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.patterns import PATTERNS, in_two_passes, list_every_row, sum_before
from mxcy.gpu.kernels.rows import Pooling, pool
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel, launcher
from mxcy.gpu.tensors import NO_PATTERN, Sparse
from mxcy.ops.allocation import StoredZeros
from mxcy.ops.elementwise import CastStorage


def spread(device: Device, data: Sparse, values: Pointer, columns: int, out: Pointer, before: Any = None) -> None:
    """Write values that are laid out like those of `data` into dense rows of `columns` values."""
    blocks = blocks_for(data.bound * (1 if data.spec.stype == CSR else columns))
    device.launch(PATTERNS("spread"), blocks, data.pattern, values, columns, before, out.values)


def _to_dense(device: Device, op: Any, data: Sparse, out: Any) -> None:
    device.clear(out, out.spec.size)
    spread(device, data, data.data, math.prod(out.spec.shape[1:]), out)


def _to_csr(device: Device, op: Any, data: Any, out: Sparse) -> None:
    rows, columns = out.spec.shape

    def launch(starts: Pointer, pattern: Any, values: Any) -> None:
        device.launch(PATTERNS("pick_nonzero"), blocks_for(rows * 32), data.table, columns, starts, pattern, values)

    in_two_passes(device, out, (data.bound if isinstance(data, Sparse) else rows) * columns, launch)


def _to_row_sparse(device: Device, op: Any, data: Any, out: Sparse) -> None:
    rows, is_csr = out.spec.shape[0], isinstance(data, Sparse)
    pattern, values, size = (data.pattern, data.data, data.bound) if is_csr else (NO_PATTERN, data, out.spec.size)
    marks = device.scratch(rows + 1, INDEX)
    device.clear(marks, rows)
    device.launch(PATTERNS("mark_nonzero_rows"), blocks_for(size), pattern, values.values, size, out.width, marks)
    sum_before(device, marks, rows)
    out.reserve(size)
    device.launch(PATTERNS("list_marked_rows"), blocks_for(rows + 1), marks, rows, out.pattern)
    if is_csr:
        device.clear(out.data, out.bound * out.width)
        spread(device, data, values, out.width, out.data, marks)
    else:
        pool(device, [Pooling(data.table, out.width, out.indices, out.bound, out.data, bag_count=out.count)])


@gpu_kernel(CastStorage, None)
def cast_storage(op: CastStorage, inputs: Specs, outputs: Specs) -> Kernel | None:
    if inputs[0].stype == op.stype:
        return None
    return Launcher(_to_dense if op.stype == DENSE else _to_csr if op.stype == CSR else _to_row_sparse)


@launcher(StoredZeros, ...)
def stored_zeros(device: Device, op: StoredZeros, out: Sparse) -> None:
    list_every_row(device, out)
    device.clear(out.data, out.spec.size)
