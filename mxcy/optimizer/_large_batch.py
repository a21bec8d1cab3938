"""The optimizers for large batches, which scale each weight's rate. Their norms are those of the rows that change."""

import math
from collections.abc import Mapping
from typing import Any

from mxcy._tape import filled
from mxcy.ndarray import NDArray
from mxcy.ops import update_rules
from mxcy.ops.binary import ADD
from mxcy.ops.update_rules import Rule
from mxcy.optimizer._base import register
from mxcy.optimizer._built_in import BuiltInOptimizer, Numbers

_WARMUP_POWERS = {"linear": 1.0, "power2": 2.0, "sqrt": 0.5}
# Without and with momentum.
_PLAIN = update_rules.sgd, update_rules.sgd_momentum
_LARS = update_rules.lars, update_rules.lars_momentum
_LARGE_BATCH = update_rules.large_batch, update_rules.large_batch_momentum


@register
class LAMB(BuiltInOptimizer):
    """Adam's direction, scaled to the weight's norm, which is first brought within the bounds."""

    _rule = update_rules.lamb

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

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        bounds = {"lower_bound": self.lower_bound or -1.0, "upper_bound": self.upper_bound or -1.0}
        return {"t": t if self.bias_correction else math.inf, **bounds}


@register
class LARS(BuiltInOptimizer):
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
        # Each weight's latest count, its rate then, and its rate before that.
        self._rates: dict[Any, tuple[int, float, float]] = {}

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """Set the multipliers of the decay. Names that do not end in `_weight` have 0 by default."""
        undecayed = {name: 0.0 for name in self.idx2name.values() if not name.endswith("_weight")}
        self.wd_mult = {**undecayed, **self._from_symbol("__wd_mult__"), **args_wd_mult}

    def _rule_for(self, index: Any, state_count: int) -> Rule:
        is_plain = str(self.idx2name.get(index, index)).endswith(("gamma", "beta", "bias"))
        return (_PLAIN if is_plain else _LARS)[bool(self.momentum or state_count)]

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        rate = self.learning_rate
        count, latest, earlier = self._rates.get(index, (t, rate, rate))
        earlier = earlier if count == t else latest
        self._rates[index] = t, rate, earlier
        return {"momentum": self.momentum * (rate / earlier if self.momentum_correction and earlier else 1)}


@register
class LBSGD(BuiltInOptimizer):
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
        self.momentum = momentum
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
        mom = filled(weight._spec, 0) if self.momentum else None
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

    def _rule_for(self, index: Any, state_count: int) -> Rule:
        return (_LARGE_BATCH if self.warmup_strategy == "lars" else _PLAIN)[bool(self.momentum or state_count)]
