"""Optimizer steps. Each rule has one operator for users, and `UpdateMany` applies any of them to many weights."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mxcy._core.array import Spec
from mxcy.ops.attributes import Ints, Scalar, Scalars
from mxcy.ops.inference import Shape, Type, same_shape, same_type
from mxcy.ops.operator import Operator, register

# The rules that the kernel knows, and how many state arrays each keeps.
STATE_COUNTS = {"sgd": 0, "momentum": 1, "adam": 2, "adagrad": 1, "group_adagrad": 1, "ftrl": 2}


def _require_alike(rule: str, weight: Shape, grad: Shape, *states: Shape) -> None:
    if rule == "group_adagrad":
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

    rule: ClassVar[str]
    # The attributes that the rule reads as its own constants, in its order.
    constants: ClassVar[tuple[str, ...]] = ()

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

    rule = "sgd"
    inputs = ("weight", "grad")
    lr: Scalar
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    lazy_update: bool = True


@register("sgd_mom_update")
class MomentumUpdate(Update):
    """Set `mom = momentum * mom - lr * (g + wd * weight)`, and return `weight + mom`. See `sgd_update`."""

    rule = "momentum"
    constants = ("momentum",)
    inputs = ("weight", "grad", "mom")
    lr: Scalar
    momentum: Scalar = 0.0
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    lazy_update: bool = True


@register("adam_update")
class AdamUpdate(Update):
    """Move `mean` and `var` towards g and its square, and return `weight - lr * mean / (sqrt(var) + epsilon)`.

    Weight decay is added to the gradient before it is clipped. Bias correction belongs in `lr`. See `sgd_update`.
    """

    rule = "adam"
    constants = ("beta1", "beta2", "epsilon")
    inputs = ("weight", "grad", "mean", "var")
    lr: Scalar
    beta1: Scalar = 0.9
    beta2: Scalar = 0.999
    epsilon: Scalar = 1e-8
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    lazy_update: bool = True


@register("_sparse_adagrad_update")
class AdaGradUpdate(Update):
    """Add g squared to `history`, and return `weight - lr * (g / sqrt(history + epsilon) + wd * weight)`."""

    rule = "adagrad"
    constants = ("epsilon",)
    inputs = ("weight", "grad", "history")
    lr: Scalar
    epsilon: Scalar = 1e-7
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0


@register("_contrib_group_adagrad_update")
class GroupAdaGradUpdate(Update):
    """AdaGrad with one value of `history` for each row, to which the mean of the row's squared gradient is added."""

    rule = "group_adagrad"
    constants = ("epsilon",)
    inputs = ("weight", "grad", "history")
    lr: Scalar
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0
    epsilon: Scalar = 1e-5
    wd: Scalar = 0.0


@register("ftrl_update")
class FtrlUpdate(Update):
    """Take a step of follow-the-regularised-leader, with the L1 strength `lamda1` and the L2 strength `wd`."""

    rule = "ftrl"
    constants = ("lamda1", "beta")
    inputs = ("weight", "grad", "z", "n")
    lr: Scalar
    lamda1: Scalar = 0.01
    beta: Scalar = 1.0
    wd: Scalar = 0.0
    rescale_grad: Scalar = 1.0
    clip_gradient: Scalar = -1.0


class UpdateMany(Operator):
    """One rule applied in place to many weights, as one task. The inputs are each one's weight, gradient and states.

    `numbers` holds the rescaling, the clipping and the rule's three constants, and then each weight's rate and decay.
    With `stochastic`, a seed follows, and float16 values are stored as `StepRows` says. With `has_copy`, which is only
    for a GPU, the weight is in float32, and a last input in float16 gets its new rows too.
    """

    name = "_optimizer_step"
    variadic = True
    rule: str
    lazy_update: bool
    count: int
    numbers: Scalars
    stochastic: bool = False
    has_copy: bool = False

    @property
    def squares(self) -> tuple[bool, ...]:
        """For each state, whether it holds squares. The adaptive rules keep those last."""
        count = STATE_COUNTS[self.rule]
        return tuple(at == count - 1 and self.rule != "momentum" for at in range(count))

    @property
    def span(self) -> int:
        return 2 + STATE_COUNTS[self.rule] + self.has_copy

    @property
    def outputs(self) -> tuple[str, ...]:
        return ()

    @property
    def mutated(self) -> Sequence[int]:
        span = self.span
        return [position for position in range(self.count * span) if position % span != 1]

    def input_names(self, count: int) -> tuple[str, ...]:
        return ("weight", "grad", *["state"] * len(self.squares), *["copy"] * self.has_copy) * self.count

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


class UpdateManyByFormula(UpdateMany):
    """The same on a GPU, for a `rule` that is the `formulas` of a `Chain`. Each weight has all the numbers of its own.

    The operands are the weight, `MOST_STATES` states, the gradient, noise, and `NORMS` norms. The steps that are `kept`
    are the values of which those are the norms, and then the new weight and states. A seed always follows the numbers.
    """

    MOST_STATES: ClassVar[int] = 3
    NORMS: ClassVar[int] = 2

    kept: Ints = ()
    state_squares: Ints = ()
    has_norms: bool = False

    @property
    def squares(self) -> tuple[bool, ...]:
        return tuple(map(bool, self.state_squares))

    @property
    def span(self) -> int:
        return 2 + len(self.state_squares) + self.has_copy
