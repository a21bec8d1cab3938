"""The optimizers that fit each value's step to the size of its past gradients."""

import math
from typing import Any

from mxcy.ndarray import NDArray
from mxcy.ops import update_rules
from mxcy.ops.update_rules import Rule
from mxcy.optimizer._base import arrays_of, register
from mxcy.optimizer._built_in import BuiltInOptimizer, Numbers


@register
class AdaGrad(BuiltInOptimizer):
    """AdaGrad, with `eps` under the root."""

    _rule = update_rules.adagrad

    def __init__(self, eps: float = 1e-7, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(lazy_update, **kwargs)
        self.float_stable_eps = eps

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        return {"epsilon": self.float_stable_eps}


@register
class AdaDelta(BuiltInOptimizer):
    """AdaDelta. It finds the size of its steps by itself, and so has no use for a learning rate."""

    _rule = update_rules.adadelta

    def __init__(self, rho: float = 0.9, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = rho, epsilon


@register
class RMSProp(BuiltInOptimizer):
    """RMSProp. When `centered`, it divides by the deviation of the gradient, and has the momentum `gamma2`."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.gamma1, self.gamma2, self.epsilon = gamma1, gamma2, epsilon
        self.centered, self.clip_weights = centered, clip_weights

    def create_state(self, index: Any, weight: NDArray) -> tuple[NDArray, ...]:
        """Return the mean square, and when centered also the mean and the momentum."""
        return arrays_of(super().create_state(index, weight))

    def _rule_for(self, index: Any, state_count: int) -> Rule:
        return update_rules.centered_rmsprop if self.centered else update_rules.rmsprop

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        return {"clip_weights": self.clip_weights or -1.0}


@register
class Ftrl(BuiltInOptimizer):
    """Follow the regularised leader, with the L1 strength `lamda1` and the L2 strength `wd`."""

    _rule = update_rules.ftrl

    def __init__(
        self, lamda1: float = 0.01, learning_rate: float = 0.1, beta: float = 1, lazy_update: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(lazy_update, learning_rate=learning_rate, **kwargs)
        self.lamda1, self.beta = lamda1, beta


@register
class FTML(BuiltInOptimizer):
    """Follow the moving leader."""

    _rule = update_rules.ftml

    def __init__(self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        return {"clip_grad": self.clip_gradient or -1.0}


class _WithMoments(BuiltInOptimizer):
    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(lazy_update, learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _bias_correction(self, t: int) -> float:
        return math.sqrt(1 - self.beta2**t) / (1 - self.beta1**t)


@register
class Adam(_WithMoments):
    """Adam. Its bias correction counts the updates of a whole weight, not those of each row."""

    _rule = update_rules.adam

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        return {"lr": lr * self._bias_correction(t)}


@register
class AdamW(_WithMoments):
    """Adam whose decay bypasses the averages: each step also takes `lr * wd` of the weight."""

    _rule = update_rules.adamw

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        return {"eta": lr, "lr": self._bias_correction(t)}


@register
class Adamax(BuiltInOptimizer):
    """Adam with a fading maximum of the gradient's size in place of its root mean square."""

    _rule = update_rules.adamax

    def __init__(self, learning_rate: float = 0.002, beta1: float = 0.9, beta2: float = 0.999, **kwargs: Any) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2 = beta1, beta2


@register
class Nadam(_WithMoments):
    """Adam with Nesterov's momentum. As in MXNet, its schedule advances with each weight that is updated."""

    _rule = update_rules.nadam

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **kwargs)
        self.schedule_decay, self.m_schedule = schedule_decay, 1.0
        # Each weight's latest count and schedule, so that its copies on other contexts take the same step.
        self._schedules: dict[Any, tuple[int, float]] = {}

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        now, then = (self.beta1 * (1 - 0.5 * 0.96 ** (count * self.schedule_decay)) for count in (t, t + 1))
        if self._schedules.get(index, (0,))[0] != t:
            self.m_schedule *= now
            self._schedules[index] = t, self.m_schedule
        schedule = self._schedules[index][1]
        return {"grad_share": (1 - now) / (1 - schedule), "mean_share": then / (1 - schedule * then)}
