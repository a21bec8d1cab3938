"""The steps that are formulas, and the operators around mixed precision, for any storage types and devices."""

import functools
import operator
from typing import Any

import numpy as np

from mxcy._core.array import Spec, shares_memory
from mxcy._core.kernel import Expansion, PythonKernel, expansion, kernel
from mxcy.base import MXNetError
from mxcy.ops.binary import EQUAL
from mxcy.ops.elementwise import Ones, as_type
from mxcy.ops.operator import Operator, Value
from mxcy.ops.precision import AllFinite, AmpMulticast, MultiAllFinite
from mxcy.ops.reduce import Norm
from mxcy.ops.slicing import Concat
from mxcy.ops.terms import Term, fused
from mxcy.ops.update_rules import trust_ratio
from mxcy.ops.updates import FormulaUpdate, LambDirection, LambUpdate, MultiLars, MultiSumSq
from mxcy.sparse.updating import StepRows

Arrays = tuple[Any, ...]


def _take_step(op: FormulaUpdate, inputs: Arrays, outputs: Arrays, seed: int) -> None:
    (weight, grad, *others), (out,) = inputs, outputs
    if any(shares_memory(out, inputs[at]) for at in op.mutated):
        raise MXNetError(f"{op.name}: out cannot be one of the states.")
    source = others.pop() if op.has_master else weight
    rows = StepRows(grad, op.attributes.get("lazy_update", True))
    start = rows.read(source)
    operands = [as_type(norm, start.dtype) for norm in others] if isinstance(op, LambUpdate) else map(rows.read, others)
    # Norms are single numbers, also beside a weight with no axes.
    operands = [each.reshape(()) if each.ndim > start.ndim else each for each in operands]
    result, *states = fused(op.step, as_type(rows.grad, start.dtype), start, *operands)
    for array, values in zip(others, states):
        rows.write(array, values)
    if isinstance(op, LambDirection):
        out._assign(rows.spread(result))
        return
    if op.has_master:
        rows.write(source, result)
    if rows.is_lazy and not shares_memory(out, weight):
        out._assign(weight)
    rows.write(out, result)


@kernel(FormulaUpdate, None, ...)
def _formula_update(op: FormulaUpdate, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> PythonKernel:
    made = PythonKernel(_take_step)
    made.in_place = True
    return made


def _norm(array: Value) -> Value:
    return Norm(out_dtype="float64")(array).reshape((1,))


@expansion(MultiSumSq, None, ...)
def _multi_sum_sq(op: MultiSumSq, *arrays: Value) -> Value:
    norms = Concat(dim=0)(*map(_norm, arrays))
    return as_type(norms * norms, np.float32)


@expansion(MultiLars)
def _multi_lars(op: MultiLars, *arrays: Value) -> Value:
    def scaled(rate: Term, weight: Term, grad: Term, wd: Term) -> Term:
        return rate * trust_ratio(op, weight.sqrt(), grad.sqrt() * op.rescale_grad, wd)

    return fused(scaled, *arrays)


@expansion(AllFinite, None)
@expansion(MultiAllFinite, None, ...)
def _all_finite(op: Operator, *arrays: Value) -> Value:
    # Zero times a value is NaN unless that is finite, and a sparse array stays sparse.
    norms = [_norm(array * 0) for array in arrays if array.dtype in (np.float16, np.float32, np.float64)]
    if not norms:
        return arrays[0]._apply(Ones((1,), arrays[0]._spec.ctx), ())
    return as_type(EQUAL(functools.reduce(operator.add, norms), 0), np.float32)


@kernel(AmpMulticast)
def _amp_multicast(op: AmpMulticast, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Expansion:
    return Expansion(lambda op, *arrays: [as_type(array, out.dtype) for array, out in zip(arrays, outputs)])
