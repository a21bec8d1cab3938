"""What the built-in optimizers share: they take lists, and all weights of a kind are updated in one task."""

import itertools
from typing import Any, ClassVar

from mxcy._core.dispatch import draw_seed, invoke
from mxcy._tape import filled
from mxcy.base import DENSE, MXNetError
from mxcy.ndarray import NDArray
from mxcy.ops.optimizer import UpdateMany
from mxcy.ops.update_rules import Rule
from mxcy.optimizer._base import Optimizer, arrays_of, is_built_in

Numbers = dict[str, float]


class BuiltInOptimizer(Optimizer):
    """A subclass names its `_rule`, whose hyperparameters are the optimizer's attributes unless they are `_derived`."""

    _rule: ClassVar[Rule]

    def __init__(self, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lazy_update = lazy_update

    def _rule_for(self, index: Any, state_count: int) -> Rule:
        """Return the rule for a weight that has so many states, which is 0 while they are made."""
        return self._rule

    def _begin(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> tuple[NDArray, float] | None:
        """Count a step. Return its gradient and its rate, or None if the weight is to stay as it is."""
        self._update_count(index)
        return grad, self._get_lr(index)

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        """Return the hyperparameters of a weight's step number `t` that are neither given here nor attributes."""
        return {}

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return the state as dense zeros, also for a row_sparse weight."""
        states = tuple(filled(weight._spec, 0) for _ in self._rule_for(index, 0).states)
        return states[0] if len(states) == 1 else states or None

    def _is_lazy(self) -> bool:
        return self.lazy_update and is_built_in(self.update, BuiltInOptimizer)

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place, by one step. All four arguments may be lists."""
        if isinstance(weight, NDArray):
            index, weight, grad, state = [index], [weight], [grad], [state]
        self._update_all(index, weight, grad, state, [None] * len(weight))

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Call `update` with a state from `create_state_multi_precision`. All four arguments may be lists."""
        if isinstance(weight, NDArray):
            index, weight, grad, state = [index], [weight], [grad], [state]
        if not is_built_in(self.update, BuiltInOptimizer):
            super().update_multi_precision(index, weight, grad, state)
        elif self.multi_precision and weight:
            self._update_all(index, *zip(*itertools.starmap(self._mastered, zip(weight, grad, state, strict=True))))
        else:
            self._update_all(index, weight, grad, state, [None] * len(weight))

    def _mastered(self, weight: NDArray, grad: NDArray, state: Any) -> tuple[Any, ...]:
        """Return the weight, gradient, state and copy that `_update_all` takes."""
        if not self._has_master_copy(weight):
            return weight, grad, state, None
        master, inner_state = state
        return master, grad if grad.dtype == weight.dtype else grad.astype("float32", copy=False), inner_state, weight

    def _rounds_at_random(self, grad: NDArray) -> bool:
        return grad.stype != DENSE if self.stochastic_rounding is None else self.stochastic_rounding

    def _update_all(self, indices: Any, weights: Any, grads: Any, states: Any, copies: Any) -> None:
        """Take a step. A weight may be a float32 master, and its entry of `copies` is then the float16 weight."""
        kinds: dict[tuple[Rule, bool, bool], tuple[list[float], list[NDArray]]] = {}
        clip = self.clip_gradient or -1.0
        for index, weight, grad, state, copy in zip(indices, weights, grads, states, copies, strict=True):
            if (begun := self._begin(index, weight, grad, state)) is None:
                continue
            (grad, lr), wd, t, kept = begun, self._get_wd(index), self._index_update_count[index], arrays_of(state)
            rule = self._rule_for(index, len(kept))
            if len(kept) != len(rule.states):
                raise MXNetError(f"{type(self).__name__}: the states are not those that create_state makes.")
            given = {"lr": lr, "wd": wd, "t": t, "clip_gradient": clip, **self._derived(index, lr, wd, t)}
            kind = rule, weight._spec.dtype.itemsize == 2 and self._rounds_at_random(grad), copy is not None
            numbers, arrays = kinds.get(kind) or kinds.setdefault(kind, ([], []))
            for name in rule.hyperparameters:
                numbers.append(given[name] if name in given else getattr(self, name))
            arrays += (weight, grad, *kept) if copy is None else (weight, grad, *kept, copy)
        for (rule, stochastic, has_copy), (numbers, arrays) in kinds.items():
            # As many bits as a double holds.
            seed = draw_seed(arrays[0]._spec.ctx) >> 12 if stochastic or rule.has_noise else 0
            count = len(numbers) // len(rule.hyperparameters)
            invoke(UpdateMany(rule.name, self.lazy_update, count, (*numbers, seed), stochastic, has_copy), (*arrays,))
