"""The optimizer steps that have no loop of their own. Each is a formula, which runs on the rows of its gradient."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import MXNetError
from mxcy.ops.attributes import Scalar
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Operator, register, subclass
from mxcy.ops.optimizer import MomentumUpdate, SgdUpdate
from mxcy.ops.terms import Term

Terms = tuple[Term, ...]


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
    members = {"has_master": True, "inputs": (*plain.inputs, "weight32")}
    summary = f"`{name.removeprefix('mp_')}` in float32, on `weight32`, which is a copy of `weight` in that type."
    register(name)(subclass(plain, name, {**members, "__doc__": summary}))


class Sgd(FormulaUpdate):
    name = "_sgd_formula"
    inputs = SgdUpdate.inputs
    lr: Scalar
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    lazy_update: bool = True

    def step(self, grad: Term, weight: Term) -> Terms:
        return (weight - self.lr * ((grad * self.rescale_grad).clipped(self.clip_gradient) + self.wd * weight),)


class _Momentum(FormulaUpdate):
    inputs = MomentumUpdate.inputs
    lr: Scalar
    momentum: Scalar = 0.0
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0

    def descent(self, grad: Term, weight: Term) -> Term:
        return self.lr * ((grad * self.rescale_grad).clipped(self.clip_gradient) + self.wd * weight)


class _SgdMomentum(_Momentum):
    lazy_update: bool = True

    def step(self, grad: Term, weight: Term, mom: Term) -> Terms:
        mom = self.momentum * mom - self.descent(grad, weight)
        return weight + mom, mom


@register("nag_mom_update")
class NagUpdate(_Momentum):
    """With `d = lr * (g + wd * weight)`, set `mom = momentum * mom - d` and return `weight + momentum * mom - d`.

    g is the rescaled and clipped gradient. As in MXNet, the `mom` that is kept has the decay of the new weight.
    """

    def step(self, grad: Term, weight: Term, mom: Term) -> Terms:
        moved = weight + self.momentum**2 * mom - (1 + self.momentum) * self.descent(grad, weight)
        return moved, self.momentum * mom - self.descent(grad, moved)


@register("signsgd_update")
class SignSgdUpdate(FormulaUpdate):
    """Return `(1 - lr * wd) * weight - lr * sign(grad)`, which neither rescaling nor clipping can change."""

    inputs = ("weight", "grad")
    lr: Scalar
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0

    def step(self, grad: Term, weight: Term) -> Terms:
        return ((1 - self.lr * self.wd) * weight - self.lr * grad.sign(),)


@register("signum_update")
class SignumUpdate(_Momentum):
    """Move `mom` towards `-(g + wd * weight)`, and return `(1 - lr * wd_lh) * weight + lr * sign(mom)`."""

    wd_lh: Scalar = 0.0

    def step(self, grad: Term, weight: Term, mom: Term) -> Terms:
        g = (grad * self.rescale_grad).clipped(self.clip_gradient) + self.wd * weight
        mom = self.momentum * mom - (1 - self.momentum) * g
        return (1 - self.lr * self.wd_lh) * weight + self.lr * mom.sign(), mom


@register("rmsprop_update")
class RmsPropUpdate(FormulaUpdate):
    """Move `n` towards g squared, and return `weight - lr * g / sqrt(n + epsilon)`, limited to ±`clip_weights`.

    Weight decay is added to the gradient before it is clipped. A negative limit is off.
    """

    inputs = ("weight", "grad", "n")
    lr: Scalar
    gamma1: Scalar = 0.95
    epsilon: Scalar = 1e-8
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    clip_weights: Scalar = -1.0

    def step(self, grad: Term, weight: Term, n: Term) -> Terms:
        g = (grad * self.rescale_grad + self.wd * weight).clipped(self.clip_gradient)
        n = self.gamma1 * n + (1 - self.gamma1) * g * g
        return (weight - self.lr * g / (n + self.epsilon).sqrt()).clipped(self.clip_weights), n


@register("rmspropalex_update")
class CenteredRmsPropUpdate(FormulaUpdate):
    """`rmsprop_update` with the variance around the running mean `g`, and with the momentum `gamma2` in `delta`."""

    inputs = ("weight", "grad", "n", "g", "delta")
    lr: Scalar
    gamma1: Scalar = 0.95
    gamma2: Scalar = 0.9
    epsilon: Scalar = 1e-8
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    clip_weights: Scalar = -1.0

    def step(self, grad: Term, weight: Term, n: Term, mean: Term, delta: Term) -> Terms:
        g = (grad * self.rescale_grad + self.wd * weight).clipped(self.clip_gradient)
        n, mean = self.gamma1 * n + (1 - self.gamma1) * g * g, self.gamma1 * mean + (1 - self.gamma1) * g
        # Rounding can take the variance below zero.
        delta = self.gamma2 * delta - self.lr * g / ((n - mean * mean).at_least(0) + self.epsilon).sqrt()
        return (weight + delta).clipped(self.clip_weights), n, mean, delta


def _check_count(t: float) -> None:
    if not t >= 1:
        raise MXNetError(f"t counts the steps from 1, so it cannot be {t:g}.")


@register("ftml_update")
class FtmlUpdate(FormulaUpdate):
    """Take step number `t` of follow-the-moving-leader. Weight decay is added to the gradient before it is clipped."""

    inputs = ("weight", "grad", "d", "v", "z")
    lr: Scalar
    beta1: Scalar = 0.6
    beta2: Scalar = 0.999
    epsilon: Scalar = 1e-8
    t: Scalar
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_grad: Scalar = -1.0

    def check(self) -> None:
        _check_count(self.t)

    def step(self, grad: Term, weight: Term, d: Term, v: Term, z: Term) -> Terms:
        g = (grad * self.rescale_grad + self.wd * weight).clipped(self.clip_grad)
        v = self.beta2 * v + (1 - self.beta2) * g * g
        new_d = ((v / (1 - self.beta2**self.t)).sqrt() + self.epsilon) * (1 - self.beta1**self.t) / self.lr
        z = self.beta1 * z + (1 - self.beta1) * g - (new_d - self.beta1 * d) * weight
        return -z / new_d, new_d, v, z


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
            _check_count(self.t)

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
        g = (grad * self.rescale_grad).clipped(self.clip_gradient)
        mean, var = self.beta1 * mean + (1 - self.beta1) * g, self.beta2 * var + (1 - self.beta2) * g * g
        first, second = (1 - self.beta1**self.t, 1 - self.beta2**self.t) if self.bias_correction else (1, 1)
        return mean / first / ((var / second).sqrt() + self.epsilon) + self.wd * weight, mean, var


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
        r1 = r1.at_least(self.lower_bound) if self.lower_bound >= 0 else r1
        r1 = r1.at_most(self.upper_bound) if self.upper_bound >= 0 else r1
        return (weight - self.lr * Term("and", r1, r2).choose(r1 / r2, 1) * g,)


_with_master("mp_sgd_update", Sgd)
_with_master("mp_sgd_mom_update", _SgdMomentum)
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


def trust_ratio(weight_norm: Term, grad_norm: Term, eta: float, wd: Term | float, eps: float) -> Term:
    """Return what LARS multiplies a weight's rate by."""
    ratio = eta * weight_norm / (grad_norm + wd * weight_norm + eps)
    return ((weight_norm > 0) * (grad_norm > 0)).choose(ratio, 1)
