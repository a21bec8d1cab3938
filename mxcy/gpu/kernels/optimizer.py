"""Optimizer steps on dense and row_sparse arrays alike, with all tables of a kind in one launch."""

import ast
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy._core.kernel import Kernel
from mxcy.base import CSR, MXNetError
from mxcy.gpu.arguments import batches, blocks_for, jobs, lanes_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.formulas import evaluating
from mxcy.gpu.kernels.patterns import store_every_row
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import Function, Source, text_of
from mxcy.gpu.tensors import Dense, Sparse
from mxcy.ops.optimizer import STATE_COUNTS, Update, UpdateMany, UpdateManyByFormula

# The data types of a gradient and of its weight, and that which the step computes in.
WORKING_TYPES = {
    ("float32", "float32"): "float32",
    ("float64", "float64"): "float64",
    ("float16", "float16"): "float32",
    ("float16", "float32"): "float32",
}
_RULES = {
    (np.dtype(grad), np.dtype(kept)): Source("optimizer.cu", GRAD=(grad,), KEPT=(kept,), T=(work,), LANES=(1, 4))
    for (grad, kept), work in WORKING_TYPES.items()
}
# As in updating.cuh and updates.cu.
_MOST_ARRAYS, _NUMBERS = 1 + UpdateManyByFormula.MOST_STATES, 32
# The data types of the gradient and of the weight, and how many values a thread has.
Variant = tuple[np.dtype, np.dtype, int]


class _Job(NamedTuple):
    """One table: the fields of an `Update` but for the last two, the most that it visits, and its place in the step."""

    fields: list[Any]
    rows: int
    width: int
    at: int


def _launches(device: Device, op: UpdateMany, tensors: Sequence[Any]) -> Iterator[tuple[Variant, Sequence[_Job], int]]:
    """Yield the tables that share a launch, with the blocks that each of them gets."""
    kinds: dict[Variant, list[_Job]] = {}
    addresses, span, by_rows = [], op.span, op.rule == "group_adagrad"
    table: list[Any]
    for at in range(op.count):
        weight, grad, *others = tensors[at * span : (at + 1) * span]
        arrays: list[Any] = [store_every_row(device, array) for array in (weight, *others)]
        addresses += [each.address for each in arrays if each.address]
        rows, width, table = 1, weight.spec.size, [grad, None, None, 1]
        if isinstance(grad, Sparse) or (by_rows and weight.spec.ndim):
            rows, width, table = weight.spec.shape[0], math.prod(weight.spec.shape[1:]), grad.table
        variant = grad.dtype, weight.dtype, lanes_for([width], [*arrays, table[0]])
        copy, per_row = arrays.pop() if op.has_copy else None, arrays.pop() if by_rows else None
        is_lazy = op.lazy_update and isinstance(grad, Sparse)
        fields = [*arrays, *[None] * (_MOST_ARRAYS - len(arrays)), per_row, copy, *table, width, is_lazy]
        kinds.setdefault(variant, []).append(_Job(fields, grad.bound if is_lazy else rows, width, at))
    # The steps of an array that occurs twice have to follow each other.
    one_by_one = len(set(addresses)) < len(addresses)
    for variant, alike in kinds.items():
        for batch in ([each] for each in alike) if one_by_one else batches(alike):
            yield variant, batch, blocks_for(max(job.rows * job.width for job in batch) // variant[2])


def _squares(op: UpdateMany) -> int:
    """Return the bits of `Keeping::squares`."""
    first = _MOST_ARRAYS if op.rule == "group_adagrad" else 1
    return sum(holds << at for at, holds in enumerate(op.squares, first))


def _by_rule(op: UpdateMany) -> Launcher:
    kind, squares = list(STATE_COUNTS).index(op.rule), _squares(op)

    def run(device: Device, op: UpdateMany, *tensors: Any) -> None:
        numbers = list(map(float, op.numbers))
        rescale, clip, *constants = numbers[:5]
        rule, seed = [kind, rescale, clip if clip >= 0 else math.inf, *constants], op.stochastic and int(numbers[-1])
        for (grad, kept, lanes), batch, blocks in _launches(device, op, tensors):
            work = jobs([job.fields + numbers[5 + 2 * job.at : 7 + 2 * job.at] for job in batch])
            arguments = work, [squares, op.stochastic, seed + batch[0].at], rule, device.fault()
            source = _RULES[grad, kept]
            variant = {"GRAD": grad, "KEPT": kept, "T": source.choices["T"][0], "LANES": lanes}
            if op.rule == "group_adagrad":
                grid = blocks_for(32 * max(job.rows for job in batch)), len(batch)
                device.launch(source("add_mean_squares", **variant), grid, *arguments)
            device.launch(source("update", **variant), (blocks, len(batch)), *arguments)

    return Launcher(run)


@functools.lru_cache(maxsize=256)
def formula_text(formulas: str, results: tuple[int, ...], number_count: int, variant: Variant) -> str:
    """Return the kernels of an `UpdateManyByFormula` that has `number_count` numbers for each table, norms included."""
    assert number_count <= _NUMBERS
    grad, kept, lanes = variant[0].name, variant[1].name, variant[2]
    text = text_of("updates.cu", (("GRAD", grad), ("KEPT", kept), ("LANES", lanes), ("T", WORKING_TYPES[grad, kept])))
    return f"{text}\n{evaluating(ast.literal_eval(formulas), results, _MOST_ARRAYS + 2 + number_count)}"


def _by_formula(device: Device, op: UpdateManyByFormula, *tensors: Any) -> None:
    *given, seed = op.numbers
    own = np.array(given, float).reshape(op.count, len(given) // op.count)
    end = op.NORMS + own.shape[1]
    for variant, batch, blocks in _launches(device, op, tensors):
        # They are too many for a kernel's arguments.
        values = np.zeros((len(batch), _NUMBERS))
        values[:, op.NORMS : end] = own[[job.at for job in batch]]
        device.upload(numbers := device.scratch(values.size, float), values)
        work = jobs([[*job.fields, 0, 0] for job in batch])
        arguments = work, [_squares(op), op.stochastic, int(seed) + batch[0].at], numbers
        text, grid = formula_text(op.rule, op.kept, end, variant), (blocks, len(batch))
        if op.has_norms:
            sums = device.scratch(len(batch) * op.NORMS * blocks, float)
            device.launch(Function(text, "sum_squares"), grid, *arguments, sums)
            device.launch(Function(text, "find_norms"), len(batch) * op.NORMS, sums, blocks, numbers)
        device.launch(Function(text, "update"), grid, *arguments, device.fault())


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
    numbers = op.rescale_grad, op.clip_gradient, *constants, op.lr, op.wd
    step = UpdateMany(op.rule, op.attributes.get("lazy_update", True), 1, numbers)
    _by_rule(step).run(device, step, out, grad, *states)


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
    return Launcher(_by_formula) if isinstance(op, UpdateManyByFormula) else _by_rule(op)
