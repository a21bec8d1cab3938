"""Optimizer operators that are made of others: steps through a float32 copy, LAMB's two phases, and LARS's rates."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import MXNetError
from mxcy.ops import update_rules
from mxcy.ops.attributes import Scalar
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Operator, register, subclass
from mxcy.ops.optimizer import MomentumUpdate, NagUpdate, SgdUpdate, Update, check_count
from mxcy.ops.terms import Term
from mxcy.ops.update_rules import Terms


class FormulaUpdate(Operator):
    """As in `Update`, the output is the new weight, and the inputs after the gradient change in place.

    `step(grad, weight, *others)` returns the output and then the new states. With `has_master`, the last input is the
    weight in float32: the step reads that, and it gets the new weight too.
    """

    has_master: ClassVar[bool] = False

    @property
    def mutated(self) -> Sequence[int]:
        return range(2, len(self.inputs))

    def step(self, *terms: Any, **unused: Any) -> Terms:
        raise TypeError(f"{type(self).__name__} must define step.")

    def dtypes(self, weight: Type, grad: Type, *others: Type) -> None:
        if self.has_master:
            same_type(weight, grad, others[-1])
            for each in others[:-1]:
                each.require(np.float32)
        else:
            same_type(weight, grad, *others)
        require_real(weight)

    def storage(self, weight: Spec, *others: Spec) -> str:
        return weight.stype


def _with_master(name: str, plain: type[Operator]) -> None:
    """Register the form of a step that keeps its states, and a copy of the weight, in float32."""
    summary = f"`{name.removeprefix('mp_')}` in float32, on `weight32`, which is a copy of `weight` in that type."
    members: dict[str, Any] = {"has_master": True, "inputs": (*plain.inputs, "weight32"), "__doc__": summary}
    if issubclass(plain, Update):
        members, plain = {**members, "fields": plain.fields, "step": plain.rule.formula}, FormulaUpdate
    register(name)(subclass(plain, name, members))


@register("lamb_update_phase1")
class LambDirection(FormulaUpdate):
    """Move `mean` and `var` towards g and its square, and return `mean / (sqrt(var) + epsilon) + wd * weight`.

    With `bias_correction`, both are first corrected for step number `t`. The result is stored as the gradient is.
    """

    inputs = ("weight", "grad", "mean", "var")
    beta1: Scalar = 0.9
    beta2: Scalar = 0.999
    epsilon: Scalar = 1e-6
    t: Scalar
    bias_correction: bool = True
    wd: Scalar
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0

    def check(self) -> None:
        if self.bias_correction:
            check_count(self.t)

    @property
    def mutated(self) -> Sequence[int]:
        return 2, 3

    def dtypes(self, weight: Type, grad: Type, *others: Type) -> None:
        if not self.has_master:
            super().dtypes(weight, grad, *others)
            return
        same_type(weight, grad)
        for each in others:
            each.require(np.float32)

    def storage(self, weight: Spec, grad: Spec, *others: Spec) -> str:  # type: ignore[override]
        return grad.stype

    def step(self, grad: Term, weight: Term, mean: Term, var: Term) -> Terms:
        return update_rules.lamb_direction(self, grad, weight, mean, var, self.t if self.bias_correction else math.inf)


@register("lamb_update_phase2")
class LambUpdate(FormulaUpdate):
    """Return `weight - lr * r1 / r2 * g`, where r1 is the weight's norm, within the bounds, and r2 that of `g`.

    If either norm is 0, the ratio is 1. A negative bound is off.
    """

    inputs = ("weight", "g", "r1", "r2")
    lr: Scalar
    lower_bound: Scalar = -1.0
    upper_bound: Scalar = -1.0

    @property
    def mutated(self) -> Sequence[int]:
        return (4,) * self.has_master

    def shapes(self, weight: Shape, g: Shape, r1: Shape, r2: Shape, *others: Shape) -> None:
        same_shape(weight, g, *others)
        r1.require(1)
        r2.require(1)

    def dtypes(self, weight: Type, g: Type, *others: Type) -> None:
        if self.has_master:
            g.require(np.float32)
        super().dtypes(weight, weight if self.has_master else g, *others)

    def step(self, g: Term, weight: Term, r1: Term, r2: Term) -> Terms:
        return (update_rules.lamb_step(self, g, weight, r1, r2),)


_with_master("mp_sgd_update", SgdUpdate)
_with_master("mp_sgd_mom_update", MomentumUpdate)
_with_master("mp_nag_mom_update", NagUpdate)
_with_master("mp_lamb_update_phase1", LambDirection)
_with_master("mp_lamb_update_phase2", LambUpdate)


class OfArrays(Operator):
    """The base of operators on `num_arrays` inputs of any shapes and storage types, with one float32 result."""

    inputs = ("data",)
    variadic = True
    counts_inputs = False
    num_arrays: int = 1

    def input_names(self, count: int) -> tuple[str, ...]:
        if count != self.num_arrays:
            raise MXNetError(f"{self.name}: num_arrays is {self.num_arrays}, and there are {count} inputs.")
        return super().input_names(count)

    def dtypes(self, *types: Type) -> None:
        types[-1].require(np.float32)


@register("multi_sum_sq")
class MultiSumSq(OfArrays):
    """Return the sum of the squares of each array, in float32."""

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(self.num_arrays)


@register("multi_lars")
class MultiLars(Operator):
    """Return each rate times `eta * w / (g + wd * w + eps)`, for the norms w and g of a weight and its gradient.

    Where either norm is 0, the rate stays.
    """

    inputs = ("lrs", "weights_sum_sq", "grads_sum_sq", "wds")
    eta: Scalar
    eps: Scalar
    rescale_grad: Scalar = 1.0

    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(types[0])
