"""Pooled lookups over bags of any sizes, in floating-point and quantized tables, and their row_sparse gradient."""

import math
from collections.abc import Sequence
from typing import Any

from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.arguments import INDEX, Pointer, blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.embedding import Summing, sum_groups
from mxcy.gpu.kernels.rows import Pooling, describe_id, pool
from mxcy.gpu.launcher import Launcher, Specs, Step, gpu_kernel, launcher, side_by_side
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.bags import BagLayout, EmbeddingBag, QuantizedEmbeddingBag, SumBags

BAGS = Source("bags.cu")


def _describe_offsets(value: float, position: int, limit: int) -> str:
    return f"offsets must be whole numbers that start at 0, never fall, and do not pass the {limit - 1} ids."


def _starts(device: Device, offsets: Dense, count: int) -> Pointer:
    bags = offsets.spec.size
    starts, fault = device.scratch(bags + 1, INDEX), device.fault(_describe_offsets)
    device.launch(BAGS("read_starts"), blocks_for(bags + 1), offsets.values, bags, count, starts, fault)
    return starts


def _pool_bags(device: Device, op: Any, ids: Dense, table: Any, *others: Dense) -> None:
    out, bags = others[-1], math.prod(others[-1].spec.shape[:-1])
    size = ids.spec.size // max(1, bags)
    starts = _starts(device, others[0], ids.spec.size) if op.use_offsets else None
    weights = others[-2] if op.use_id_weights else None
    if isinstance(op, QuantizedEmbeddingBag):
        job = [*ids.values, starts, bags, size, weights, table, *table.spec.shape, op.bits, op.output_dim]
        device.launch(BAGS("pool_quantized"), blocks_for(out.spec.size), job, out, device.fault(describe_id))
    else:
        pool(device, [Pooling(table.table, op.output_dim, ids, bags, out, size, starts, weights=weights)])


@gpu_kernel(EmbeddingBag, "default", "row_sparse")
@gpu_kernel(EmbeddingBag, "default", "row_sparse", "default", ...)
@gpu_kernel(EmbeddingBag)
@gpu_kernel(QuantizedEmbeddingBag)
def pooled_lookup(op: Any, inputs: Specs, outputs: Specs) -> Kernel | None:
    return None if op.mode == "mean" else Launcher(_pool_bags)


@launcher(BagLayout)
def bag_layout(device: Device, op: BagLayout, ids: Dense, *others: Dense) -> None:
    *offsets, bag_of, sizes = others
    count, bags = ids.spec.size, sizes.spec.size
    starts = _starts(device, offsets[0], count) if offsets else None
    device.launch(BAGS("lay_out"), blocks_for(max(count, bags)), starts, bags, count, bag_of, sizes)


def _sum_all(device: Device, steps: Sequence[Step]) -> None:
    summings = [
        Summing(groups, grad.table, op.shape[1], out, bags, *weights) for op, groups, grad, bags, *weights, out in steps
    ]
    sum_groups(device, summings)


@gpu_kernel(SumBags, "grouped", "default", ...)
def sum_of_bags(op: SumBags, inputs: Specs, outputs: Specs) -> Kernel:
    return in_floats(outputs, keep=(0, 2)) or side_by_side(_sum_all)
