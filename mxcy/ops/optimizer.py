"""Optimizer steps. MXNet's operators apply a rule to one weight, and `UpdateMany` applies any to many."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import MXNetError
from mxcy.ops import update_rules
from mxcy.ops.attributes import Scalar, Scalars
from mxcy.ops.inference import Shape, Type, same_shape, same_type
from mxcy.ops.operator import Operator, register
from mxcy.ops.update_rules import RULES, Rule


def _require_alike(rule: Rule, weight: Shape, grad: Shape, *states: Shape) -> None:
    if rule.per_row:
        same_shape(weight, grad)
        rows = 1 if weight.dims is not None and not len(weight) else weight[0]
        if states[0].dims is None or len(states[0]) != 1:
            states[0].require(rows, 1)
        else:
            states[0].require(rows)
    else:
        same_shape(weight, grad, *states)


class Update(Operator):
    """The output is the new weight, and the states change in place. Give `out=weight` to update that in place too."""

    # Its hyperparameters are among the attributes.
    rule: ClassVar[Rule]

    @property
    def mutated(self) -> Sequence[int]:
        return range(2, len(self.inputs))

    def shapes(self, weight: Shape, *others: Shape) -> None:
        same_shape(weight, others[-1])
        _require_alike(self.rule, weight, *others[:-1])

    def storage(self, weight: Spec, *others: Spec) -> str:
        return weight.stype


@register("sgd_update")
class SgdUpdate(Update):
    """Return `weight - lr * (g + wd * weight)`, where g is the rescaled and clipped gradient.

    With `lazy_update`, only the rows that a row_sparse gradient stores change. A negative `clip_gradient` is off.
    """

    rule = update_rules.sgd
    inputs = ("weight", "grad")
    lr: Scalar
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    lazy_update: bool = True


class _Momentum(Update):
    inputs = ("weight", "grad", "mom")
    lr: Scalar
    momentum: Scalar = 0.0
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0


@register("sgd_mom_update")
class MomentumUpdate(_Momentum):
    """Set `mom = momentum * mom - lr * (g + wd * weight)`, and return `weight + mom`. See `sgd_update`."""

    rule = update_rules.sgd_momentum
    lazy_update: bool = True


@register("adam_update")
class AdamUpdate(Update):
    """Move `mean` and `var` towards g and its square, and return `weight - lr * mean / (sqrt(var) + epsilon)`.

    Weight decay is added to the gradient before it is clipped. Bias correction belongs in `lr`. See `sgd_update`.
    """

    rule = update_rules.adam
    inputs = ("weight", "grad", "mean", "var")
    lr: Scalar
    beta1: Scalar = 0.9
    beta2: Scalar = 0.999
    epsilon: Scalar = 1e-8
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    lazy_update: bool = True


class AdamWUpdate(Update):
    """The step of `nd.contrib.adamw_update`, which first reads `rescale_grad` from an array."""

    name = "adamw_update"
    rule = update_rules.adamw
    inputs = ("weight", "grad", "mean", "var")
    lr: Scalar
    eta: Scalar
    beta1: Scalar
    beta2: Scalar
    epsilon: Scalar
    wd: Scalar
    rescale_grad: Scalar
    clip_gradient: Scalar
    lazy_update: bool = False


@register("_sparse_adagrad_update")
class AdaGradUpdate(Update):
    """Add g squared to `history`, and return `weight - lr * (g / sqrt(history + epsilon) + wd * weight)`."""

    rule = update_rules.adagrad
    inputs = ("weight", "grad", "history")
    lr: Scalar
    epsilon: Scalar = 1e-7
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0


@register("_contrib_group_adagrad_update")
class GroupAdaGradUpdate(Update):
    """AdaGrad with one value of `history` for each row, to which the mean of the row's squared gradient is added."""

    rule = update_rules.group_adagrad
    inputs = ("weight", "grad", "history")
    lr: Scalar
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    epsilon: Scalar = 1e-5
    wd: Scalar = 0.0


@register("ftrl_update")
class FtrlUpdate(Update):
    """Take a step of follow-the-regularised-leader, with the L1 strength `lamda1` and the L2 strength `wd`."""

    rule = update_rules.ftrl
    inputs = ("weight", "grad", "z", "n")
    lr: Scalar
    lamda1: Scalar = 0.01
    beta: Scalar = 1.0
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0


@register("nag_mom_update")
class NagUpdate(_Momentum):
    """With `d = lr * (g + wd * weight)`, set `mom = momentum * mom - d` and return `weight + momentum * mom - d`.

    g is the rescaled and clipped gradient. As in MXNet, the `mom` that is kept has the decay of the new weight.
    """

    rule = update_rules.nag


@register("signsgd_update")
class SignSgdUpdate(Update):
    """Return `(1 - lr * wd) * weight - lr * sign(grad)`, which neither rescaling nor clipping can change."""

    rule = update_rules.sign_sgd
    inputs = ("weight", "grad")
    lr: Scalar
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0


@register("signum_update")
class SignumUpdate(_Momentum):
    """Move `mom` towards `-(g + wd * weight)`, and return `(1 - lr * wd_lh) * weight + lr * sign(mom)`."""

    rule = update_rules.signum
    wd_lh: Scalar = 0.0


@register("rmsprop_update")
class RmsPropUpdate(Update):
    """Move `n` towards g squared, and return `weight - lr * g / sqrt(n + epsilon)`, limited to ±`clip_weights`.

    Weight decay is added to the gradient before it is clipped. A negative limit is off.
    """

    rule = update_rules.rmsprop
    inputs = ("weight", "grad", "n")
    lr: Scalar
    gamma1: Scalar = 0.95
    epsilon: Scalar = 1e-8
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    clip_weights: Scalar = -1.0


@register("rmspropalex_update")
class CenteredRmsPropUpdate(Update):
    """`rmsprop_update` with the variance around the running mean `g`, and with the momentum `gamma2` in `delta`."""

    rule = update_rules.centered_rmsprop
    inputs = ("weight", "grad", "n", "g", "delta")
    lr: Scalar
    gamma1: Scalar = 0.95
    gamma2: Scalar = 0.9
    epsilon: Scalar = 1e-8
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    clip_weights: Scalar = -1.0


def check_count(t: float) -> None:
    if not t >= 1:
        raise MXNetError(f"t counts the steps from 1, so it cannot be {t:g}.")


@register("ftml_update")
class FtmlUpdate(Update):
    """Take step number `t` of follow-the-moving-leader. Weight decay is added to the gradient before it is clipped."""

    rule = update_rules.ftml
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
        check_count(self.t)


class UpdateMany(Operator):
    """One rule applied in place to many weights, as one task. The inputs are each one's weight, gradient and states.

    `numbers` holds each weight's hyperparameters, and then a seed. With `stochastic`, float16 values are rounded at
    random. With `has_copy`, the weight is in float32, and a last input in float16 gets its new rows too.
    """

    name = "_optimizer_step"
    variadic = True
    rule_name: str
    lazy_update: bool
    count: int
    numbers: Scalars
    stochastic: bool = False
    has_copy: bool = False

    @property
    def rule(self) -> Rule:
        return RULES[self.rule_name]

    @property
    def span(self) -> int:
        return 2 + len(self.rule.states) + self.has_copy

    def hyperparameters_of(self, weight: int) -> tuple[float, ...]:
        count = len(self.rule.hyperparameters)
        return self.numbers[weight * count : (weight + 1) * count]

    @property
    def outputs(self) -> tuple[str, ...]:
        return ()

    @property
    def mutated(self) -> Sequence[int]:
        span = self.span
        return [position for position in range(self.count * span) if position % span != 1]

    def input_names(self, count: int) -> tuple[str, ...]:
        return ("weight", "grad", *["state"] * len(self.rule.states), *["copy"] * self.has_copy) * self.count

    def shapes(self, *shapes: Shape) -> None:
        for first in range(0, len(shapes), self.span):
            table = shapes[first : first + self.span]
            _require_alike(self.rule, *table)
            same_shape(table[0], table[-self.has_copy])

    def dtypes(self, *types: Type) -> None:
        for first in range(0, len(types), self.span):
            weight, grad, *others = types[first : first + self.span]
            if self.has_copy:
                weight.require(np.float32)
                others.pop().require(np.float16)
            same_type(weight, *([] if self.has_copy else [grad]), *others)
