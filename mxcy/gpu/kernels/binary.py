"""Arithmetic with a sparse operand. Where the CPU expands an operator into others, that is left to its builders."""

import math
from collections.abc import Callable
from typing import Any

from mxcy._core.array import Spec
from mxcy._core.kernel import Expansion, Kernel
from mxcy.base import CSR, DENSE, ROW_SPARSE
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.formulas import Map, Walk, broadcast, describe_division, merged_axes
from mxcy.gpu.kernels.patterns import intersect, unite
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import NUMBERS, Source
from mxcy.gpu.tensors import Sparse
from mxcy.ops import binary
from mxcy.ops.elementwise import CastStorage, Stretch, Where
from mxcy.ops.reduce import Scale

BINARY = Source("binary.cu", T=NUMBERS)
ADD, SUBTRACT, MULTIPLY, DIVIDE, FIRST = range(5)
_FUNCTIONS = {binary.ADD: ADD, binary.SUBTRACT: SUBTRACT, binary.MULTIPLY: MULTIPLY, binary.DIVIDE: DIVIDE}
_MOST_AXES = 16


def _operand(spec: Spec, out: Spec) -> Callable[[Any], list[Any]]:
    """Return the function that gives the fields of an `Operand` for a tensor of `spec`."""
    rows, *inner = (1,) * (out.ndim - spec.ndim) + spec.shape
    lengths, strides = zip(*merged_axes(out.shape[1:], [broadcast(spec.dtype, inner)])[::-1])
    padding = [0] * (_MOST_AXES - len(lengths))
    walk = [math.prod(inner), len(lengths), *lengths, *padding, *strides, *padding]
    if spec.stype == DENSE:
        return lambda tensor: [tensor, None, None, rows, None, *walk]
    return lambda tensor: [*tensor.table, tensor.indptr if spec.stype == CSR else None, *walk]


def _at_stored_places(function: int, inputs: Specs, outputs: Specs) -> Kernel:
    out = outputs[0]
    if computing_type(out.dtype) != out.dtype:
        return widened(outputs)
    left, right = _operand(inputs[0], out), _operand(inputs[-1], out)
    columns = math.prod(out.shape[1:]) if out.stype == DENSE else 0
    is_negated = columns and function == SUBTRACT and inputs[1].stype == DENSE
    negate = Map([("negative", 0)], [out.size], [Walk(out.dtype, [1])] * 2) if is_negated else None

    def run(device: Device, op: Any, *tensors: Any) -> None:
        lhs, rhs, result = tensors[0], tensors[-2], tensors[-1]
        places = lhs if isinstance(lhs, Sparse) else rhs
        step = function
        if out.stype == DENSE:
            # The dense operand is put into the result first, so in place only the stored entries are touched.
            dense = rhs if places is lhs else lhs
            if negate:
                negate(device, dense, result)
                step = ADD
            else:
                device.copy(result, dense, out.size)
            lhs, rhs = (lhs, result) if places is lhs else (result, rhs)
        elif isinstance(lhs, Sparse) and isinstance(rhs, Sparse) and function != FIRST:
            (intersect if function == MULTIPLY else unite)(device, lhs, rhs, result)
            places = result
        else:
            result.take_pattern(places)
        width, target = Sparse.width_of(out.replace(stype=places.spec.stype)), getattr(result, "data", result)
        arguments = places.pattern, width, left(lhs), right(rhs), step, target, columns, device.fault(describe_division)
        device.launch(BINARY("combine", T=out.dtype), blocks_for(places.bound * width), *arguments)

    return Launcher(run, in_place=out.stype == DENSE)


@gpu_kernel(binary.Binary, None, None)
def arithmetic(op: binary.Binary, inputs: Specs, outputs: Specs) -> Kernel | None:
    lhs, rhs = inputs
    adds_to_dense = op.function in (binary.ADD, binary.SUBTRACT) and (lhs.stype == DENSE) != (rhs.stype == DENSE)
    if outputs[0].stype != DENSE or (adds_to_dense and lhs.shape == rhs.shape):
        return _at_stored_places(_FUNCTIONS[op.function], inputs, outputs)
    return None


@gpu_kernel(Scale, None, None)
def scale(op: Scale, inputs: Specs, outputs: Specs) -> Kernel | None:
    data, factors = inputs
    by_row = factors.stype == ROW_SPARSE and (factors.ndim, factors.shape[:1]) == (data.ndim, data.shape[:1])
    if (outputs[0].stype == ROW_SPARSE and by_row) or (factors.stype == DENSE and data.stype != DENSE):
        return _at_stored_places(MULTIPLY, inputs, outputs)
    return None


@gpu_kernel(Stretch, ROW_SPARSE)
def stretch(op: Stretch, inputs: Specs, outputs: Specs) -> Kernel | None:
    return None if outputs[0].stype == DENSE else _at_stored_places(FIRST, inputs, outputs)


@gpu_kernel(Where, CSR, DENSE, DENSE)
def where(op: Where, inputs: Specs, outputs: Specs) -> Kernel:
    return Expansion(lambda op, condition, x, y: op(CastStorage(DENSE)(condition), x, y))
