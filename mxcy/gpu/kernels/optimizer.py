"""Optimizer steps on dense and row_sparse arrays alike, with all tables of a kind in one launch."""

import math
from collections.abc import Sequence
from typing import Any

from mxcy._core.kernel import Kernel
from mxcy.base import CSR
from mxcy.gpu.arguments import batches, blocks_for, jobs, lanes_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.patterns import store_every_row
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import FLOATS, Source
from mxcy.gpu.tensors import Dense, Sparse
from mxcy.ops.optimizer import STATE_COUNTS, Update, UpdateMany

OPTIMIZER = Source("optimizer.cu", T=FLOATS, LANES=(1, 4))
# A weight, its gradient and its states, and then its rate and its decay.
Table = tuple[Sequence[Any], float, float]


def _update(device: Device, rule: str, lazy: bool, numbers: Sequence[float], tables: Sequence[Table]) -> None:
    """`numbers` are the rescaling, the clipping and the rule's three constants."""
    kinds: dict[Any, list[tuple[list[Any], int, int]]] = {}
    addresses = []
    table: list[Any]
    for (weight, grad, *states), rate, decay in tables:
        values: list[Any] = [store_every_row(device, array) for array in (weight, *states)]
        addresses += [each.address for each in values]
        rows, width, table = 1, weight.spec.size, [grad, None, None, 1]
        if isinstance(grad, Sparse) or rule == "group_adagrad":
            rows, width, table = weight.spec.shape[0], math.prod(weight.spec.shape[1:]), grad.table
        is_lazy = lazy and isinstance(grad, Sparse)
        fields = [*(*values, None, None)[:3], *table, width, is_lazy, float(rate), float(decay)]
        kind = weight.dtype, lanes_for([width], [*values, table[0]])
        kinds.setdefault(kind, []).append((fields, grad.bound if is_lazy else rows, width))

    rescale, clip, *constants = map(float, numbers)
    shared = [list(STATE_COUNTS).index(rule), rescale, clip if clip >= 0 else math.inf, *constants], device.fault()
    # The steps of an array that occurs twice have to follow each other.
    one_by_one = len(set(addresses)) < len(addresses)
    for (dtype, lanes), alike in kinds.items():
        for batch in ([each] for each in alike) if one_by_one else batches(alike):
            work = jobs([fields for fields, _, _ in batch])
            if rule == "group_adagrad":
                grid = blocks_for(32 * max(rows for _, rows, _ in batch)), len(batch)
                device.launch(OPTIMIZER("add_mean_squares", T=dtype, LANES=lanes), grid, work, *shared)
            grid = blocks_for(max(rows * width for _, rows, width in batch) // lanes), len(batch)
            device.launch(OPTIMIZER("update", T=dtype, LANES=lanes), grid, work, *shared)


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
    constants = [getattr(op, name) for name in op.constants] + [0.0] * (3 - len(op.constants))
    numbers, lazy = [op.rescale_grad, op.clip_gradient, *constants], op.attributes.get("lazy_update", True)
    _update(device, op.rule, lazy, numbers, [((out, grad, *states), op.lr, op.wd)])


def _update_many(device: Device, op: UpdateMany, *tensors: Any) -> None:
    arrays = [tensors[first : first + op.span] for first in range(0, len(tensors), op.span)]
    _update(device, op.rule, op.lazy_update, op.numbers[:5], list(zip(arrays, op.numbers[5::2], op.numbers[6::2])))


@gpu_kernel(Update, None, ...)
@gpu_kernel(UpdateMany, None, ...)
def update(op: Any, inputs: Specs, outputs: Specs) -> Kernel | None:
    """Leave what cannot be trained to the CPU's builders, which have the words for it."""
    if any(spec.stype == CSR or spec.dtype.kind != "f" for spec in inputs):
        return None
    return Launcher(_update_into, in_place=True) if outputs else Launcher(_update_many)
