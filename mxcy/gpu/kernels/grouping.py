"""Sorting batches by id, with work that follows the batch and never the vocabulary, and with no wait for the host."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy._core.array import spec_of
from mxcy._core.kernel import Kernel
from mxcy.base import GROUPED, MXNetError
from mxcy.gpu.arguments import INDEX, Pointer, batches, ceil_div, jobs
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.rows import describe_id
from mxcy.gpu.launcher import Specs, Step, gpu_kernel, side_by_side
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import NO_PATTERN, Sparse
from mxcy.ops.embedding import Group

GROUPING = Source("grouping.cu", Key=("uint32", "uint64"))
_TILE, _DIGITS, _WARPS = 2048, 256, 8


class Grouping(NamedTuple):
    """`size` ids below `limit`, `bag` to a row, or else the columns of the CSR matrix `batch`, to sort into `out`."""

    ids: Pointer
    size: int
    limit: int
    out: Sparse
    bag: int = 1
    batch: Sparse | None = None


def _fields(device: Device, job: Grouping, key: np.dtype) -> list[Any]:
    if max(job.size, job.batch.spec.shape[0] if job.batch else 0) >= 2**32:
        raise MXNetError(f"{device.operator_name}: a batch has fewer than 2**32 rows and ids, and this one has more.")
    tiles = max(1, ceil_div(job.size, _TILE))
    job.out.reserve(job.size)
    entries = [device.scratch(2 * job.size, key) for _ in range(2)]
    counts = device.scratch(_DIGITS * (tiles + 1), np.uint32)
    source = [*job.ids.values, *(job.batch.pattern if job.batch else NO_PATTERN)]
    return [*source, job.size, max(1, job.bag), job.limit, tiles, *entries, counts, *job.out.pattern, job.out.data]


def group(device: Device, groupings: Sequence[Grouping]) -> None:
    for batch in batches(groupings):
        passes = max(1, ceil_div((max(job.limit for job in batch) - 1).bit_length(), 8))
        key = np.dtype(np.uint32 if passes <= 4 else np.uint64)
        work, fault = jobs([_fields(device, job, key) for job in batch]), device.fault(describe_id)
        tiles = max(1, ceil_div(max(job.size for job in batch), _TILE)), len(batch)
        for number in range(passes):
            device.launch(GROUPING("count_digits", Key=key), tiles, work, number, fault)
            device.launch(GROUPING("sum_counts", Key=key), (_DIGITS // _WARPS, len(batch)), work, _DIGITS)
            device.launch(GROUPING("move_entries", Key=key), tiles, work, number, fault)
        device.launch(GROUPING("count_groups", Key=key), tiles, work, passes)
        device.launch(GROUPING("sum_counts", Key=key), (1, len(batch)), work, 1)
        device.launch(GROUPING("write_groups", Key=key), tiles, work, passes)


def grouped(device: Device, ids: Pointer, size: int, limit: int, batch: Sparse | None = None) -> Sparse:
    """Return the groups of some ids, in scratch memory."""
    out = Sparse(device, spec_of((limit,), INDEX, GROUPED, device.ctx), is_scratch=True)
    group(device, [Grouping(ids, size, limit, out, batch=batch)])
    return out


def _group_all(device: Device, steps: Sequence[Step]) -> None:
    groupings = [
        Grouping(data.indices, data.bound, op.limit, out, batch=data)
        if isinstance(data, Sparse)
        else Grouping(data, data.spec.size, op.limit, out, op.bag)
        for op, data, out in steps
    ]
    group(device, groupings)


@gpu_kernel(Group, "default")
@gpu_kernel(Group, "csr")
def build(op: Group, inputs: Specs, outputs: Specs) -> Kernel:
    return side_by_side(_group_all)
