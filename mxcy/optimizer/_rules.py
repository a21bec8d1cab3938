"""The optimizers whose steps are native kernels."""

import math
from collections.abc import Sequence
from typing import Any

from mxcy._core.dispatch import draw_seed, invoke
from mxcy._tape import filled
from mxcy.base import MXNetError
from mxcy.ndarray import NDArray
from mxcy.ops.optimizer import STATE_COUNTS, UpdateMany
from mxcy.optimizer._base import Optimizer, arrays_of, register
from mxcy.sparse.updating import StepRows


class NativeOptimizer(Optimizer):
    """Its `update` also takes lists, and then updates all of the weights in one task."""

    lazy_update = True

    def _rule(self) -> tuple[str, float, float, float]:
        """Return the kernel's rule, and that rule's constants."""
        raise TypeError(f"{type(self).__name__} must define _rule.")

    def _is_lazy(self) -> bool:
        return self.lazy_update and type(self).update is NativeOptimizer.update

    def _correction(self, index: Any) -> float:
        """Return what one weight's rate is multiplied by at its present count of updates."""
        return 1.0

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return the state as dense zeros, also for a row_sparse weight."""
        states = tuple(filled(weight._spec, 0) for _ in range(STATE_COUNTS[self._rule()[0]]))
        return states[0] if len(states) == 1 else states or None

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place, by one step. All four arguments may be lists."""
        if isinstance(weight, NDArray):
            index, weight, grad, state = [index], [weight], [grad], [state]
        self._update_count(index)
        rule, *constants = self._rule()
        rate, decay = self.learning_rate, self.wd
        numbers = [self.rescale_grad, self.clip_gradient or -1.0, *constants]
        arrays: list[NDArray] = []
        for each, one_weight, one_grad, one_state in zip(index, weight, grad, state):
            lr_mult, wd_mult = self._multipliers(each)
            own = rate * lr_mult * self._correction(each), decay * wd_mult
            if one_weight._spec.dtype.itemsize == 2 and self._rounds_at_random(one_grad):
                self._update_rounding(rule, (*numbers[:5], *own), one_weight, one_grad, arrays_of(one_state))
                continue
            numbers += own
            arrays += one_weight, one_grad
            if one_state is not None:
                arrays += one_state if isinstance(one_state, Sequence) else (one_state,)
        if arrays:
            self._run(UpdateMany(rule, self.lazy_update, (len(numbers) - 5) // 2, tuple(numbers)), tuple(arrays))

    def _run(self, op: UpdateMany, arrays: tuple[NDArray, ...]) -> None:
        if len(arrays) != op.count * (2 + STATE_COUNTS[op.rule]):
            raise MXNetError(f"{type(self).__name__}: the states are not those that create_state makes.")
        invoke(op, arrays)

    def _update_rounding(
        self, rule: str, numbers: tuple[float, ...], weight: NDArray, grad: NDArray, states: tuple[NDArray, ...]
    ) -> None:
        if weight.context.device_type != "gpu":
            seed = draw_seed(weight.context) >> 12
            self._run(UpdateMany(rule, self.lazy_update, 1, (*numbers, seed), True), (weight, grad, *states))
            return
        self._update_through_copies(rule, numbers, StepRows(grad, self.lazy_update, True), (weight, *states))

    def _update_through_copies(
        self, rule: str, numbers: tuple[float, ...], rows: StepRows, arrays: tuple[NDArray, ...]
    ) -> None:
        # The adaptive rules keep their squares last.
        squares = [False] * (len(arrays) - 1) + [rule not in ("sgd", "momentum")]
        weight, *states = map(rows.read, arrays, squares)
        self._run(UpdateMany(rule, True, 1, numbers), (weight, rows.grad, *states))
        for array, values, are_squares in zip(arrays, (weight, *states), squares):
            rows.write(array, values, are_squares)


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
