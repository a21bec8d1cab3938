"""The optimizers whose steps are native kernels."""

import math
from collections.abc import Sequence
from typing import Any

from mxcy._core.dispatch import draw_seed
from mxcy._tape import filled
from mxcy.ndarray import NDArray
from mxcy.ops.optimizer import STATE_COUNTS, UpdateMany
from mxcy.optimizer._base import arrays_of, register
from mxcy.optimizer._together import BuiltInOptimizer, GpuSteps, is_on_gpu, run_update


class NativeOptimizer(BuiltInOptimizer):
    """It updates all the weights of a list in one task."""

    def _rule(self) -> tuple[str, float, float, float]:
        """Return the kernel's rule, and that rule's constants."""
        raise TypeError(f"{type(self).__name__} must define _rule.")

    def _correction(self, index: Any) -> float:
        """Return what one weight's rate is multiplied by at its present count of updates."""
        return 1.0

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return the state as dense zeros, also for a row_sparse weight."""
        states = tuple(filled(weight._spec, 0) for _ in range(STATE_COUNTS[self._rule()[0]]))
        return states[0] if len(states) == 1 else states or None

    def _update_all(self, indices: Any, weights: Any, grads: Any, states: Any, copies: Any) -> None:
        self._update_count(indices)
        rule, *constants = self._rule()
        rate, decay = self.learning_rate, self.wd
        numbers = [self.rescale_grad, self.clip_gradient or -1.0, *constants]
        arrays: list[NDArray] = []
        halves = None
        for index, weight, grad, state, copy in zip(indices, weights, grads, states, copies):
            lr_mult, wd_mult = self._multipliers(index)
            own = rate * lr_mult * self._correction(index), decay * wd_mult
            if copy is None and (weight._spec.dtype.itemsize != 2 or not self._rounds_at_random(grad)):
                numbers += own
                arrays += weight, grad
                if state is not None:
                    arrays += state if isinstance(state, Sequence) else (state,)
            elif is_on_gpu(weight):
                halves = halves or GpuSteps(self, numbers[:5])
                halves.add(rule, own, (weight, grad, *arrays_of(state)), copy)
            else:
                op = UpdateMany(rule, self.lazy_update, 1, (*numbers[:5], *own, draw_seed(weight.context) >> 12), True)
                run_update(self, op, (weight, grad, *arrays_of(state)))
        if halves:
            halves.run()
        if arrays:
            run_update(self, UpdateMany(rule, self.lazy_update, (len(numbers) - 5) // 2, tuple(numbers)), arrays)


@register
class SGD(NativeOptimizer):
    """Gradient descent with `momentum`. Without `lazy_update`, rows that a row_sparse gradient lacks move too."""

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update = momentum, lazy_update
        self._keeps_momentum = momentum != 0

    def _rule(self) -> tuple[str, float, float, float]:
        # Once there are states, a momentum that is turned down to 0 still has to be given them.
        self._keeps_momentum |= self.momentum != 0
        return "momentum" if self._keeps_momentum else "sgd", self.momentum, 0.0, 0.0


@register
class Adam(NativeOptimizer):
    """Adam. Its bias correction counts the updates of a whole weight, not those of each row."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.lazy_update = beta1, beta2, epsilon, lazy_update

    def _rule(self) -> tuple[str, float, float, float]:
        return "adam", self.beta1, self.beta2, self.epsilon

    def _correction(self, index: Any) -> float:
        count = self._index_update_count[index]
        return math.sqrt(1 - self.beta2**count) / (1 - self.beta1**count)


@register
class AdaGrad(NativeOptimizer):
    """AdaGrad, with `eps` under the root."""

    def __init__(self, eps: float = 1e-7, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps, self.lazy_update = eps, lazy_update

    def _rule(self) -> tuple[str, float, float, float]:
        return "adagrad", self.float_stable_eps, 0.0, 0.0


@register
class Ftrl(NativeOptimizer):
    """Follow the regularised leader, with the L1 strength `lamda1` and the L2 strength `wd`."""

    def __init__(
        self, lamda1: float = 0.01, learning_rate: float = 0.1, beta: float = 1, lazy_update: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.lamda1, self.beta, self.lazy_update = lamda1, beta, lazy_update

    def _rule(self) -> tuple[str, float, float, float]:
        return "ftrl", self.lamda1, self.beta, 0.0
