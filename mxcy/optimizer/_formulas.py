"""The optimizers whose steps are formulas over single values."""

import math
from collections.abc import Callable
from typing import Any

from mxcy._tape import filled
from mxcy.base import MXNetError
from mxcy.ndarray import NDArray
from mxcy.ops import updates
from mxcy.ops.terms import NOISE, Term
from mxcy.ops.updates import Terms
from mxcy.optimizer._base import arrays_of, register
from mxcy.optimizer._together import BuiltInOptimizer, GpuSteps, is_on_gpu
from mxcy.sparse.updating import StepRows, stepped

# Gives the new weight and states, from the gradient, the weight and the states.
Step = Callable[..., Terms]


class FormulaOptimizer(BuiltInOptimizer):
    """A subclass defines `_formula`."""

    # For each state, whether it holds squares.
    _squares: tuple[bool, ...] = ()

    def __init__(self, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lazy_update = lazy_update

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return the state as dense zeros, also for a row_sparse weight."""
        states = tuple(filled(weight._spec, 0) for _ in self._squares)
        return states[0] if len(states) == 1 else states or None

    def _update_all(self, indices: Any, weights: Any, grads: Any, states: Any, copies: Any) -> None:
        name, on_gpus = type(self).__name__, GpuSteps(self)
        for index, weight, grad, state, copy in zip(indices, weights, grads, states, copies, strict=True):
            fits = grad.shape == weight.shape and (copy is not None or grad.dtype == weight.dtype)
            if not fits or weight._spec.dtype.kind != "f":
                raise MXNetError(f"{name}: a weight of {weight._spec} cannot follow a grad of {grad._spec}.")
            if (begun := self._begin(index, weight, grad, state)) is None:
                continue
            (grad, lr), kept = begun, arrays_of(state)
            if len(kept) != len(self._squares):
                raise MXNetError(f"{name}: the states are not those that create_state makes.")
            step = self._formula(index, lr, self._get_wd(index), self._index_update_count[index])
            if is_on_gpu(weight):
                on_gpus.add_formula(step, self._squares, (weight, grad, *kept), copy)
                continue
            arrays, squares = (weight, *kept), (False, *self._squares)
            rows = StepRows(grad, self.lazy_update, self._rounds_at_random(grad))
            results = stepped(step, rows.grad, *map(rows.read, arrays, squares))
            for array, values, are_squares in zip(arrays, results, squares):
                rows.write(array, values, are_squares)
        on_gpus.run()

    def _begin(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> tuple[NDArray, float] | None:
        """Count a step. Return its gradient and its rate, or None if the weight is to stay as it is."""
        self._update_count(index)
        return grad, self._get_lr(index)

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        """Return a weight's step number `t`."""
        raise TypeError(f"{type(self).__name__} must define _formula.")

    def _shared(self, wd: float) -> dict[str, Any]:
        """Return the attributes that the update operators have in common."""
        return {"wd": wd, "rescale_grad": self.rescale_grad, "clip_gradient": self.clip_gradient or -1.0}

    def _clipped(self, grad: Term, decay: Term | None = None) -> Term:
        scaled = grad * self.rescale_grad
        return (scaled if decay is None else scaled + decay).clipped(self.clip_gradient or -1.0)


@register
class NAG(FormulaOptimizer):
    """Gradient descent with Nesterov's `momentum`."""

    def __init__(self, momentum: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self._squares = momentum, (False,) * (momentum != 0)

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        if self._squares:
            return updates.NagUpdate(lr, self.momentum, **self._shared(wd)).step
        return updates.Sgd(lr, **self._shared(wd)).step


@register
class Signum(FormulaOptimizer):
    """Steps of the size of the rate, along the sign of the momentum. `wd_lh` is decay that bypasses the momentum."""

    def __init__(self, learning_rate: float = 0.01, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum, self.wd_lh, self._squares = momentum, wd_lh, (False,) * (momentum != 0)

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        if self._squares:
            return updates.SignumUpdate(lr, self.momentum, wd_lh=self.wd_lh, **self._shared(wd)).step
        return updates.SignSgdUpdate(lr, wd + self.wd_lh).step


@register
class RMSProp(FormulaOptimizer):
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
        self._squares = (True, False, False) if centered else (True,)

    def create_state(self, index: Any, weight: NDArray) -> tuple[NDArray, ...]:
        """Return the mean square, and when centered also the mean and the momentum."""
        return arrays_of(super().create_state(index, weight))

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        shared = {"epsilon": self.epsilon, "clip_weights": self.clip_weights or -1.0, **self._shared(wd)}
        if self.centered:
            return updates.CenteredRmsPropUpdate(lr, self.gamma1, self.gamma2, **shared).step
        return updates.RmsPropUpdate(lr, self.gamma1, **shared).step


@register
class FTML(FormulaOptimizer):
    """Follow the moving leader."""

    _squares = (False, True, False)

    def __init__(self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        return updates.FtmlUpdate(lr, self.beta1, self.beta2, self.epsilon, t, *self._shared(wd).values()).step


@register
class AdaDelta(FormulaOptimizer):
    """AdaDelta. It finds the size of its steps by itself, and so has no use for a learning rate."""

    _squares = (True, True)

    def __init__(self, rho: float = 0.9, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = rho, epsilon

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        def step(grad: Term, weight: Term, grads: Term, deltas: Term) -> Terms:
            g = self._clipped(grad)
            grads = self.rho * grads + (1 - self.rho) * g * g
            delta = ((deltas + self.epsilon) / (grads + self.epsilon)).sqrt() * g
            return weight - (delta + wd * weight), grads, self.rho * deltas + (1 - self.rho) * delta * delta

        return step


@register
class AdamW(FormulaOptimizer):
    """Adam whose decay bypasses the averages: each step also takes `lr * wd` of the weight."""

    _squares = (False, True)

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        def step(grad: Term, weight: Term, mean: Term, var: Term) -> Terms:
            g, corrected = self._clipped(grad), lr * math.sqrt(1 - self.beta2**t) / (1 - self.beta1**t)
            mean, var = self.beta1 * mean + (1 - self.beta1) * g, self.beta2 * var + (1 - self.beta2) * g * g
            return (1 - lr * wd) * weight - corrected * mean / (var.sqrt() + self.epsilon), mean, var

        return step


@register
class Adamax(FormulaOptimizer):
    """Adam with a fading maximum of the gradient's size in place of its root mean square."""

    _squares = (False, False)

    def __init__(self, learning_rate: float = 0.002, beta1: float = 0.9, beta2: float = 0.999, **kwargs: Any) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2 = beta1, beta2

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        def step(grad: Term, weight: Term, mean: Term, peak: Term) -> Terms:
            g = self._clipped(grad, wd * weight)
            mean, peak = self.beta1 * mean + (1 - self.beta1) * g, (self.beta2 * peak).at_least(abs(g))
            return weight - lr / (1 - self.beta1**t) * peak.choose(mean / peak, 0), mean, peak

        return step


@register
class Nadam(FormulaOptimizer):
    """Adam with Nesterov's momentum. As in MXNet, its schedule advances with each weight that is updated."""

    _squares = (False, True)

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.schedule_decay = beta1, beta2, epsilon, schedule_decay
        self.m_schedule = 1.0
        # Each weight's latest count and schedule, so that its copies on other contexts take the same step.
        self._schedules: dict[Any, tuple[int, float]] = {}

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        now, then = (self.beta1 * (1 - 0.5 * 0.96 ** (count * self.schedule_decay)) for count in (t, t + 1))
        if self._schedules.get(index, (0,))[0] != t:
            self.m_schedule *= now
            self._schedules[index] = t, self.m_schedule
        schedule = self._schedules[index][1]

        def step(grad: Term, weight: Term, mean: Term, var: Term) -> Terms:
            g = self._clipped(grad, wd * weight)
            mean, var = self.beta1 * mean + (1 - self.beta1) * g, self.beta2 * var + (1 - self.beta2) * g * g
            ahead = (1 - now) / (1 - schedule) * g + then / (1 - schedule * then) * mean
            return weight - lr * ahead / ((var / (1 - self.beta2**t)).sqrt() + self.epsilon), mean, var

        return step


@register
class DCASGD(FormulaOptimizer):
    """Gradient descent that makes up, with the strength `lamda`, for gradients that come a step late."""

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lamda, self._squares = momentum, lamda, (False,) * (1 + (momentum != 0))

    def create_state(self, index: Any, weight: NDArray) -> tuple[NDArray | None, NDArray]:
        """Return the momentum, or None, and the weight before the latest step."""
        return filled(weight._spec, 0) if len(self._squares) == 2 else None, weight.tostype("default")

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        def step(grad: Term, weight: Term, *states: Term) -> Terms:
            g = self._clipped(grad)
            delta = -lr * (g + wd * weight + self.lamda * g * g * (weight - states[-1]))
            if len(states) == 1:
                return weight + delta, weight * 1
            delta = self.momentum * states[0] + delta
            return weight + delta, delta, weight * 1

        return step


@register
class SGLD(FormulaOptimizer):
    """Langevin dynamics: half a step of gradient descent, plus normal noise whose variance is the rate."""

    def _formula(self, index: Any, lr: float, wd: float, t: int) -> Step:
        return lambda grad, w: (w - lr / 2 * (self._clipped(grad) + wd * w) + math.sqrt(lr) * Term(NOISE),)
