"""Products, sums, slices and joins of sparse arrays."""

import itertools
import math
from typing import Any

import numpy as np

from mxcy._core.kernel import Expansion, Kernel
from mxcy.base import CSR, DENSE, ROW_SPARSE
from mxcy.dense.kernels.adapters import computing_type, in_floats, widened
from mxcy.gpu.arguments import INDEX, Pointer, blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.binary import BINARY
from mxcy.gpu.kernels.cast import spread
from mxcy.gpu.kernels.embedding import Summing, sum_groups
from mxcy.gpu.kernels.formulas import Map, Walk
from mxcy.gpu.kernels.grouping import grouped
from mxcy.gpu.kernels.indexing import resolved
from mxcy.gpu.kernels.patterns import PATTERNS, in_two_passes, sum_before
from mxcy.gpu.kernels.reduce import PRODUCTS, SUM, reduce
from mxcy.gpu.kernels.rows import Pooling, pool
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel, launcher
from mxcy.gpu.tensors import Dense, Sparse
from mxcy.ops.indexing import Take
from mxcy.ops.internal import GetNnz
from mxcy.ops.matrix import Dot
from mxcy.ops.reduce import SquareSum, Sum
from mxcy.ops.slicing import Concat, Slice, SliceAxis
from mxcy.ops.sparse import TakeColumns, TransposeCsr
from mxcy.sparse.kernels.wide_integers import CHECKED_PRODUCT

# Products. Two forms have kernels, and the CPU's expansions bring the others down to them.


def _csr_times_rows(device: Device, op: Dot, lhs: Sparse, rhs: Any, out: Dense) -> None:
    rows, width = lhs.spec.shape[0], op.sizes(lhs.spec.shape, rhs.spec.shape)[1]
    pool(device, [Pooling(rhs.table, width, lhs.indices, rows, out, starts=lhs.indptr, weights=lhs.data)])


@gpu_kernel(Dot, CSR, DENSE)
@gpu_kernel(Dot, CSR, ROW_SPARSE)
def with_rows(op: Dot, inputs: Specs, outputs: Specs) -> Kernel | None:
    if outputs[0].dtype == "int64":
        return CHECKED_PRODUCT
    if op.transpose_a or (op.transpose_b and inputs[1].ndim > 1) or outputs[0].stype != DENSE:
        return None
    return in_floats(outputs) or Launcher(_csr_times_rows)


def _csr_times_csr(device: Device, op: Dot, lhs: Sparse, rhs: Sparse, out: Sparse) -> None:
    """List all terms, group them by their places in the product, and sum each group."""
    starts = device.scratch(lhs.bound + 1, INDEX)
    device.launch(PATTERNS("count_terms"), blocks_for(lhs.bound), lhs.pattern, rhs.pattern, lhs.bound, starts)
    sum_before(device, starts, lhs.bound)
    count, columns = int(device.download(np.empty(1, INDEX), starts + lhs.bound)[0]), out.spec.shape[1]
    places, factors, positions = (device.scratch(count, dtype) for dtype in (INDEX, out.dtype, INDEX))
    arguments = lhs.pattern, lhs.data, rhs.pattern, starts, columns, places, factors.values, positions
    device.launch(PATTERNS("list_terms"), blocks_for(count), *arguments)
    flat = Sparse(device, out.spec.replace((out.spec.size,), stype=ROW_SPARSE), is_scratch=True)
    groups = grouped(device, places, count, out.spec.size)
    sum_groups(device, [Summing(groups, [rhs.data, None, None, rhs.bound], 1, flat, positions, factors)])
    out.reserve(flat.bound)
    device.launch(PATTERNS("fold_places"), out.blocks, flat.pattern, columns, out.pattern)
    device.copy(out.data, flat.data, flat.bound)


@gpu_kernel(Dot, CSR, CSR)
def with_csr(op: Dot, inputs: Specs, outputs: Specs) -> Kernel | None:
    if outputs[0].dtype == "int64":
        return CHECKED_PRODUCT
    if op.transpose_a or op.transpose_b or outputs[0].stype != CSR:
        return None
    return in_floats(outputs) or Launcher(_csr_times_csr, replays=False)


@launcher(TransposeCsr, CSR)
def transpose(device: Device, op: TransposeCsr, data: Sparse, out: Sparse) -> None:
    groups = grouped(device, data.indices, data.bound, data.spec.shape[1], data)
    out.reserve(data.bound)
    device.launch(
        PATTERNS("transpose"), out.blocks, groups.pattern, groups.data, data.data, out.pattern, out.data.values
    )


# Sums


def _sum_stored(device: Device, op: Any, data: Sparse, out: Any) -> None:
    """Reduce the stored values as a dense block, each run of neighbouring axes in turn, and the last run first."""
    shape = list(data.spec.shape) if data.spec.stype == ROW_SPARSE else [1]
    axes, mode = op.axes(data.spec.ndim), PRODUCTS if isinstance(op, SquareSum) else SUM
    runs = [list(run) for is_reduced, run in itertools.groupby(range(len(shape)), axes.__contains__) if is_reduced]
    shape[0], values = data.bound, data.data
    if isinstance(out, Sparse):
        out.take_pattern(data)
    for run in reversed(runs):
        first, beyond = run[0], run[-1] + 1
        sizes = math.prod(shape[:first]), math.prod(shape[max(1, first) : beyond]), math.prod(shape[beyond:])
        target = (
            out.data if isinstance(out, Sparse) else device.scratch(sizes[0] * sizes[2], out.dtype) if first else out
        )
        reduce(device, mode, values, values, target, sizes, None if first else data)
        mode, values, shape[first:beyond] = SUM, target, []
    if values is not out and not isinstance(out, Sparse):
        device.clear(out, out.spec.size)
        spread(device, data, values, math.prod(shape[1:]), out)


def _sum_lines(device: Device, op: Any, data: Sparse, out: Dense) -> None:
    kernel = BINARY("sum_lines", T=out.dtype)
    device.launch(kernel, blocks_for(out.spec.size * 32), data.pattern, data.data, isinstance(op, SquareSum), out)


@gpu_kernel(Sum, CSR)
@gpu_kernel(Sum, ROW_SPARSE)
@gpu_kernel(SquareSum, CSR)
@gpu_kernel(SquareSum, ROW_SPARSE)
def summation(op: Any, inputs: Specs, outputs: Specs) -> Kernel | None:
    data = inputs[0]
    if not (axes := op.axes(data.ndim)):
        return None
    if computing_type(data.dtype) != data.dtype:
        return widened(outputs)
    if data.stype == CSR and axes == (0,):
        return Expansion(lambda op, x: type(op)(1)(TransposeCsr()(x)).reshape(outputs[0].shape))
    return Launcher(_sum_lines if data.stype == CSR and axes == (1,) else _sum_stored)


@gpu_kernel(GetNnz, CSR)
def getnnz(op: GetNnz, inputs: Specs, outputs: Specs) -> Kernel:
    out = outputs[0]
    if op.axis is not None and op.axis % 2 == 0:
        return Expansion(lambda op, x: GetNnz(axis=1)(TransposeCsr()(x)))
    ends, starts = Walk(INDEX, [1], inputs[0].shape[0] if op.axis is None else 1), Walk(INDEX, [1])
    lengths = Map([("subtract", 0, 1)], [out.size], [ends, starts, Walk(out.dtype, [1])])
    return Launcher(lambda device, op, data, out: lengths(device, data.indptr, data.indptr, out))


# Slicing, taking and joining


def _select(device: Device, data: Sparse, chosen: Pointer | None, spans: Any, bound: int, out: Sparse) -> None:
    rows, columns = ([span.start, span.step if len(span) > 1 else 1, len(span)] for span in spans)

    def launch(starts: Pointer, pattern: Any, values: Any) -> None:
        arguments = data.pattern, data.data, chosen, rows, columns, starts, pattern, values
        device.launch(PATTERNS("select_entries"), blocks_for(out.spec.shape[0]), *arguments)

    in_two_passes(device, out, min(bound, out.spec.size), launch)


@gpu_kernel(Slice, CSR)
@gpu_kernel(SliceAxis, CSR)
def slice_csr(op: Any, inputs: Specs, outputs: Specs) -> Kernel | None:
    spans = op.as_slice(inputs[0].shape, outputs[0].shape).ranges(inputs[0].shape)
    if outputs[0].stype == DENSE:
        return None
    return Launcher(lambda device, op, data, out: _select(device, data, None, spans, data.bound, out))


def _take_rows(device: Device, op: Take, data: Sparse, ids: Dense, out: Any) -> None:
    count, chosen = ids.spec.size, resolved(device, ids, data.spec.shape[0], op.mode)
    if data.spec.stype == CSR:
        _select(device, data, chosen, map(range, out.spec.shape), count * data.bound, out)
    else:
        pool(device, [Pooling(data.table, data.width, chosen, count, out)])


@gpu_kernel(Take, CSR, DENSE)
@gpu_kernel(Take, ROW_SPARSE, DENSE)
def take(op: Take, inputs: Specs, outputs: Specs) -> Kernel | None:
    if isinstance(op, TakeColumns) and outputs[0].stype == CSR:
        return Expansion(lambda op, x, ids: TransposeCsr()(Take(mode=op.mode)(TransposeCsr()(x), ids)))
    takes_rows = outputs[0].stype == CSR if inputs[0].stype == CSR else op.axis % inputs[0].ndim == 0
    return Launcher(_take_rows) if takes_rows else None


def _append_all(device: Device, op: Concat, *tensors: Sparse) -> None:
    *pieces, out = tensors
    out.reserve(sum(piece.bound for piece in pieces))
    device.clear(out.count, 2)
    above = 0
    for piece in pieces:
        device.launch(PATTERNS("append"), piece.blocks, piece.pattern, piece.data, above, out.pattern, out.data.values)
        above += piece.spec.shape[0]


@gpu_kernel(Concat, CSR, ...)
def concat(op: Concat, inputs: Specs, outputs: Specs) -> Kernel | None:
    return Launcher(_append_all) if outputs[0].stype == CSR else None
