"""The optimizers for large batches, which scale each weight's rate. Their norms are those of the rows that change."""

import math
from collections.abc import Mapping
from typing import Any

from mxcy._tape import filled
from mxcy.ndarray import NDArray
from mxcy.ops import updates
from mxcy.ops.binary import ADD
from mxcy.ops.terms import Term
from mxcy.ops.updates import Terms
from mxcy.optimizer._base import register
from mxcy.optimizer._formulas import FormulaOptimizer, Step

_WARMUP_POWERS = {"linear": 1.0, "power2": 2.0, "sqrt": 0.5}


def _descend(descent: Term, momentum: float, weight: Term, *mom: Term) -> Terms:
    if not mom:
        return (weight - descent,)
    moved = momentum * mom[0] - descent
    return weight + moved, moved


@register
class LAMB(FormulaOptimizer):
    """Adam's direction, scaled to the weight's norm, which is first brought within the bounds."""

    _squares = (False, True)

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.bias_correction = beta1, beta2, epsilon, bias_correction
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        first = updates.LambDirection(self.beta1, self.beta2, self.epsilon, t, self.bias_correction, **self._shared(wd))
        second = updates.LambUpdate(lr, self.lower_bound or -1.0, self.upper_bound or -1.0)

        def step(grad: Term, weight: Term, mean: Term, var: Term) -> Terms:
            direction, *states = first.step(grad, weight, mean, var)
            return *second.step(direction, weight, weight.norm(), direction.norm()), *states

        return step


@register
class LARS(FormulaOptimizer):
    """SGD with each weight's rate multiplied by `eta * |w| / (|g| + wd * |w| + eps)`.

    Names in `param_idx2name` that end in gamma, beta or bias keep the plain rate. With `momentum_correction`, the
    momentum is scaled whenever the rate changes.
    """

    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        eta: float = 0.001,
        eps: float = 0,
        momentum_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(lazy_update, **kwargs)
        self.momentum, self.eta, self.eps, self.momentum_correction = momentum, eta, eps, momentum_correction
        self._squares = (False,) * (momentum != 0)
        # Each weight's latest count, its rate then, and its rate before that.
        self._rates: dict[Any, tuple[int, float, float]] = {}

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """Set the multipliers of the decay. Names that do not end in `_weight` have 0 by default."""
        undecayed = {name: 0.0 for name in self.idx2name.values() if not name.endswith("_weight")}
        self.wd_mult = {**undecayed, **self._from_symbol("__wd_mult__"), **args_wd_mult}

    def _corrected_momentum(self, index: Any) -> float:
        t, rate = self._index_update_count[index], self.learning_rate
        count, latest, earlier = self._rates.get(index, (t, rate, rate))
        earlier = earlier if count == t else latest
        self._rates[index] = t, rate, earlier
        return self.momentum * (rate / earlier if self.momentum_correction and earlier else 1)

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        momentum = self._corrected_momentum(index)
        is_plain = str(self.idx2name.get(index, index)).endswith(("gamma", "beta", "bias"))

        def step(grad: Term, weight: Term, *mom: Term) -> Terms:
            trust = updates.trust_ratio(weight.norm(), grad.norm() * abs(self.rescale_grad), self.eta, wd, self.eps)
            descent = lr * (self._clipped(grad) + wd * weight)
            return _descend(descent if is_plain else trust * descent, momentum, weight, *mom)

        return step


@register
class LBSGD(FormulaOptimizer):
    """SGD that averages `batch_scale` gradients for each step, and warms up to `batch_scale` times the rate.

    The warm-up is "linear", "power2" or "sqrt", over `warmup_epochs` of `updates_per_epoch`, counted from
    `begin_epoch`. The strategy "lars" scales each weight's rate by its norms instead. `num_epochs` changes nothing.
    """

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        if warmup_strategy not in (*_WARMUP_POWERS, "lars"):
            raise ValueError(f"warmup_strategy must be 'linear', 'power2', 'sqrt' or 'lars', not {warmup_strategy!r}.")
        if batch_scale < 1 or batch_scale != int(batch_scale):
            raise ValueError(f"batch_scale must be a whole number from 1 on, not {batch_scale!r}.")
        super().__init__(multi_precision=multi_precision, **kwargs)
        self.momentum, self._squares = momentum, (False,) * (momentum != 0)
        self.warmup_strategy, self.warmup_epochs, self.batch_scale = warmup_strategy, warmup_epochs, batch_scale
        self.updates_per_epoch, self.num_epochs = updates_per_epoch, num_epochs
        self.init_updates = begin_epoch * updates_per_epoch
        # Each weight's latest count and rate, so that its copies on other contexts take the same step.
        self._rates: dict[Any, tuple[int, float]] = {}

    def _next_rate(self, index: Any) -> float:
        # As in MXNet, the scheduler is asked before the step is counted.
        rate = self._get_lr(index)
        self._update_count(index)
        if self._rates.get(index, (0,))[0] != (t := self._index_update_count[index]):
            self._rates[index] = t, rate
        return self._rates[index][1]

    def _is_lazy(self) -> bool:
        # A step also changes the rows of the earlier gradients.
        return super()._is_lazy() and self.batch_scale == 1

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return the momentum or None. With a `batch_scale`, return a list of that and the gradients' sum so far."""
        mom = filled(weight._spec, 0) if self._squares else None
        return mom if self.batch_scale == 1 else [mom, None]

    def _begin(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> tuple[NDArray, float] | None:
        lr = self._next_rate(index)
        count = self.init_updates + self._index_update_count[index] - self.begin_num_update
        if self.batch_scale != 1:
            grad = grad.astype(weight.dtype, copy=state[1] is None)
            state[1] = grad if state[1] is None else ADD.same_shape(state[1], grad)
            if count % self.batch_scale:
                return None
            grad, state[1] = state[1] / self.batch_scale, None
        if self.warmup_strategy != "lars":
            warmup = self.warmup_epochs * self.updates_per_epoch
            progress = 1 if count >= warmup else math.pow(count / warmup, _WARMUP_POWERS[self.warmup_strategy])
            lr *= 1 + (self.batch_scale - 1) * progress
        return grad, lr

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        def step(grad: Term, weight: Term, *mom: Term) -> Terms:
            descent = lr * (self._clipped(grad) + wd * weight)
            if self.warmup_strategy == "lars":
                g, w = grad.norm(), weight.norm()
                descent *= (w * w / (g * g + wd * w * w + 1e-18)).sqrt().at_least(0.01).at_most(100)
            return _descend(descent, self.momentum, weight, *mom)

        return step
