"""Lookups, and their row_sparse gradient."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.arguments import Pointer, batches, blocks_for, ceil_div, jobs, lanes_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.grouping import grouped
from mxcy.gpu.kernels.rows import Pooling, pool
from mxcy.gpu.launcher import Specs, Step, gpu_kernel, launcher, side_by_side
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense, Sparse
from mxcy.ops.embedding import Embedding, Lookups, SparseEmbedding, SumGroups, TakeGroups
from mxcy.ops.sparse import Retain

EMBEDDING = Source("embedding.cu", T=REALS, LANES=(1, 4))
_CHUNK = 32


@launcher(Embedding)
@launcher(Embedding, "default", "row_sparse")
@launcher(SparseEmbedding)
@launcher(SparseEmbedding, "default", "row_sparse")
def embedding(device: Device, op: Any, ids: Dense, weight: Any, out: Dense) -> None:
    pool(device, [Pooling(weight.table, op.output_dim, ids, ids.spec.size, out)])


@launcher(Lookups)
def lookups(device: Device, op: Lookups, *tensors: Dense) -> None:
    out, column, poolings = tensors[-1], 0, []
    rows, stride = out.spec.shape
    for _, ids, source in op.parts(tensors):
        size, width = 1 if ids is None else ids.spec.shape[1], source.spec.shape[1]
        poolings.append(Pooling(source.table, width, ids, rows, out + column, size, out_stride=stride))
        column += width
    pool(device, poolings)


@launcher(TakeGroups, "grouped", "default")
@launcher(TakeGroups, "grouped", "row_sparse")
def take_groups(device: Device, op: Any, groups: Sparse, table: Any, out: Sparse) -> None:
    out.reserve(groups.bound)
    device.copy(out.count, groups.count, 1)
    device.copy(out.indices, groups.indices, out.bound)
    pool(device, [Pooling(table.table, out.width, out.indices, out.bound, out.data, bag_count=out.count)])


@launcher(Retain, "default", "default")
@launcher(Retain, "row_sparse", "default")
def retain(device: Device, op: Retain, table: Any, ids: Dense, out: Sparse) -> None:
    take_groups(device, op, grouped(device, ids, ids.spec.size, out.spec.shape[0]), table, out)


class Summing(NamedTuple):
    """The structure of that name in embedding.cu."""

    groups: Sparse
    rows: list[Any]
    stride: int
    out: Sparse
    row_at: Pointer | None = None
    weights: Pointer | None = None
    weighs_rows: bool = False

    def fields(self, device: Device) -> list[Any]:
        groups, out = self.groups, self.out
        out.reserve(groups.bound)
        carried = [device.scratch(ceil_div(groups.bound, _CHUNK**n) * out.width, out.dtype) for n in (1, 2)]
        source = [*self.rows, self.stride, out.width, self.row_at, self.weights, self.weighs_rows]
        return [*groups.pattern, groups.data, *source, out.count, out.data, *carried]


def sum_groups(device: Device, summings: Sequence[Summing]) -> None:
    kinds: dict[Any, list[Summing]] = {}
    for each in summings:
        kinds.setdefault((each.out.dtype, lanes_for([each.stride, each.out.width], each.rows[:1])), []).append(each)
    for (dtype, lanes), alike in kinds.items():
        for batch in batches(alike):
            work, level = jobs([each.fields(device) for each in batch]), 0
            while not level or any(each.groups.bound > _CHUNK**level for each in batch):
                threads = max(ceil_div(each.groups.bound, _CHUNK ** (level + 1)) * each.out.width for each in batch)
                grid = max(1, blocks_for(threads // lanes)), len(batch)
                device.launch(EMBEDDING("sum_groups", T=dtype, LANES=lanes), grid, work, level, _CHUNK**level)
                level += 1


def _summing(op: SumGroups, groups: Sparse, data: Any, *others: Any) -> Summing:
    *factors, out = others
    first, *pattern = data.table
    weights = factors[0] if factors else None
    by_row = isinstance(weights, Dense)
    weights = weights.data if isinstance(weights, Sparse) else weights
    return Summing(groups, [first + op.column, *pattern], op.stride, out, None, weights, by_row)


def _sum_all(device: Device, steps: Sequence[Step]) -> None:
    sum_groups(device, [_summing(*step) for step in steps])


@gpu_kernel(SumGroups, "grouped", "default")
@gpu_kernel(SumGroups, "grouped", "default", "default")
@gpu_kernel(SumGroups, "grouped", "default", "csr")
@gpu_kernel(SumGroups, "grouped", "row_sparse", "csr")
def sum_of_groups(op: SumGroups, inputs: Specs, outputs: Specs) -> Kernel:
    return in_floats(outputs, keep=(0,)) or side_by_side(_sum_all)
