"""Optimizer steps on dense and row_sparse arrays alike, with all tables of a kind in one launch."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy._core.kernel import Kernel
from mxcy.base import CSR, MXNetError
from mxcy.gpu.arguments import blocks_for, jobs, lanes_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.patterns import store_every_row
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense, Sparse
from mxcy.ops.optimizer import Update, UpdateMany

# The data types of a gradient and of its weight, and that which the step computes in.
_WORKING_TYPES = {
    ("float32", "float32"): "float32",
    ("float64", "float64"): "float64",
    ("float16", "float16"): "float32",
    ("float16", "float32"): "float32",
}
_RULES = {
    (np.dtype(grad), np.dtype(kept)): Source("optimizer.cu", GRAD=(grad,), KEPT=(kept,), T=(work,), LANES=(1, 4))
    for (grad, kept), work in _WORKING_TYPES.items()
}
# As in update_math.h and optimizer.cu.
_MOST_ARRAYS, _MOST_GIVEN, _MOST_NORMS, _MOST_TABLES = 4, 10, 2, 22
# The data types of the gradient and of the weight, and how many values a thread has.
Variant = tuple[np.dtype, np.dtype, int]


class _Job(NamedTuple):
    """One table: the fields of an `Update`, the most that it visits, and its place in the step."""

    fields: list[Any]
    rows: int
    width: int
    at: int


def _launches(device: Device, op: UpdateMany, tensors: Sequence[Any]) -> Iterator[tuple[Variant, Sequence[_Job], int]]:
    """Yield the tables that share a launch, with the blocks that each of them gets."""
    kinds: dict[Variant, list[_Job]] = {}
    addresses, span, by_rows = [], op.span, op.rule.per_row
    unused_numbers = [0] * (_MOST_GIVEN - len(op.rule.hyperparameters))
    table: list[Any]
    for at in range(op.count):
        weight, grad, *others = tensors[at * span : (at + 1) * span]
        arrays: list[Any] = [store_every_row(device, array) for array in (weight, *others)]
        addresses += [each.address for each in arrays if each.address]
        spec, is_sparse = weight.spec, isinstance(grad, Sparse)
        rows, width, table = 1, spec.size, [grad, None, None, 1]
        if is_sparse or (by_rows and spec.ndim):
            rows, width, table = spec.shape[0], math.prod(spec.shape[1:]), grad.table
        variant = grad.dtype, weight.dtype, lanes_for([width], [*arrays, table[0]])
        copy, per_row = arrays.pop() if op.has_copy else None, arrays.pop() if by_rows else None
        is_lazy, given = is_sparse and op.lazy_update, map(float, op.hyperparameters_of(at))
        arrays += [None] * (_MOST_ARRAYS - len(arrays))
        fields = [*arrays, per_row, copy, *table, width, is_lazy, *given, *unused_numbers]
        kinds.setdefault(variant, []).append(_Job(fields, grad.bound if is_lazy else rows, width, at))
    # The steps of an array that occurs twice have to follow each other.
    size = 1 if len(set(addresses)) < len(addresses) else _MOST_TABLES
    for variant, alike in kinds.items():
        for batch in (alike[first : first + size] for first in range(0, len(alike), size)):
            yield variant, batch, blocks_for(max(job.rows * job.width for job in batch) // variant[2])


def _update_many(device: Device, op: UpdateMany, *tensors: Any) -> None:
    rule = op.rule
    for (grad, kept, lanes), batch, blocks in _launches(device, op, tensors):
        source, grid, norms = _RULES[grad, kept], (blocks, len(batch)), None
        variant = {"GRAD": grad, "KEPT": kept, "T": source.choices["T"][0], "LANES": lanes}
        tables = jobs([job.fields for job in batch], _MOST_TABLES)
        arguments = tables, [rule.square_bits, op.stochastic, int(op.numbers[-1]) + batch[0].at], rule.number
        if rule.per_row:
            by_warps = blocks_for(32 * max(job.rows for job in batch)), len(batch)
            device.launch(source("add_mean_squares", **variant), by_warps, *arguments, device.fault())
        if rule.has_norms:
            count = len(batch) * _MOST_NORMS
            sums, norms = device.scratch(count * blocks, float), device.scratch(count, float)
            device.launch(source("sum_squares", **variant), grid, *arguments, sums)
            device.launch(source("find_norms", **variant), count, sums, blocks, norms)
        device.launch(source("update", **variant), grid, *arguments, rule.has_noise, norms, device.fault())


def _is_same(first: Any, second: Any) -> bool:
    return first is second or (
        isinstance(first, Dense) and isinstance(second, Dense) and first.address == second.address
    )


def _copy(device: Device, source: Any, target: Any = None) -> Any:
    """Copy a dense or row_sparse tensor into `target`, or into scratch memory."""
    if isinstance(source, Dense):
        room = target or device.scratch(source.spec.size, source.dtype)
        device.copy(room, source, source.spec.size)
        return Dense(room.block, room.offset, source.spec)
    target = target or Sparse(device, source.spec, is_scratch=True)
    target.take_pattern(source)
    device.copy(target.data, source.data, source.bound * source.width)
    return target


def _update_into(device: Device, op: Any, weight: Any, grad: Any, *others: Any) -> None:
    *states, out = others
    if out.spec.size and not _is_same(weight, out):
        if any(_is_same(state, out) for state in states):
            device.defer(f"{op.name}: out cannot be one of the states.")
            return
        grad = _copy(device, grad) if _is_same(grad, out) else grad
    _copy(device, weight, out)
    numbers = *(getattr(op, name) for name in op.rule.hyperparameters), 0
    step = UpdateMany(op.rule.name, op.attributes.get("lazy_update", True), 1, numbers)
    _update_many(device, step, out, grad, *states)


@gpu_kernel(Update, None, ...)
def update(op: Update, inputs: Specs, outputs: Specs) -> Kernel | None:
    """Leave what cannot be trained to the CPU's builder, which has the words for it."""
    if any(spec.stype == CSR or spec.dtype.kind != "f" for spec in inputs):
        return None
    return Launcher(_update_into, in_place=True)


@gpu_kernel(UpdateMany, None, ...)
def update_many(op: UpdateMany, inputs: Specs, outputs: Specs) -> Kernel:
    if any(spec.stype == CSR for spec in inputs):
        raise MXNetError("An optimizer takes dense and row_sparse arrays. Convert a CSR one with tostype.")
    for weight, grad in zip(inputs[:: op.span], inputs[1 :: op.span]):
        if (grad.dtype, weight.dtype) not in _RULES:
            raise MXNetError(f"An optimizer cannot train a weight of {weight.dtype} with a gradient of {grad.dtype}.")
    return Launcher(_update_many)
