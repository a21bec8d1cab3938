"""What the built-in optimizers share: they take lists, and on a GPU many weights share a launch."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from mxcy._core.dispatch import draw_seed, invoke
from mxcy.base import MXNetError
from mxcy.ndarray import NDArray
from mxcy.ops.optimizer import UpdateMany, UpdateManyByFormula
from mxcy.ops.terms import NOISE, NORM, Term, flattened, steps_to
from mxcy.optimizer._base import Optimizer


def is_on_gpu(array: NDArray) -> bool:
    return array._spec.ctx.device_type == "gpu"


class BuiltInOptimizer(Optimizer):
    """A subclass defines `_update_all`."""

    lazy_update = True

    def _is_lazy(self) -> bool:
        return self.lazy_update and type(self).update is BuiltInOptimizer.update

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place, by one step. All four arguments may be lists."""
        if isinstance(weight, NDArray):
            index, weight, grad, state = [index], [weight], [grad], [state]
        self._update_all(index, weight, grad, state, [None] * len(weight))

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Call `update` with a state from `create_state_multi_precision`. All four arguments may be lists."""
        if isinstance(weight, NDArray):
            index, weight, grad, state = [index], [weight], [grad], [state]
        is_own = type(self).update is BuiltInOptimizer.update
        if is_own and not self.multi_precision:
            self.update(index, weight, grad, state)
        elif is_own and weight and all(map(is_on_gpu, weight)):
            self._update_all(index, *zip(*itertools.starmap(self._mastered, zip(weight, grad, state, strict=True))))
        else:
            super().update_multi_precision(index, weight, grad, state)

    def _mastered(self, weight: NDArray, grad: NDArray, state: Any) -> tuple[Any, ...]:
        """Return the weight, gradient, state and copy that `_update_all` takes."""
        if not self._has_master_copy(weight):
            return weight, grad, state, None
        master, inner_state = state
        return master, grad if grad.dtype == weight.dtype else grad.astype("float32", copy=False), inner_state, weight

    def _update_all(self, indices: Any, weights: Any, grads: Any, states: Any, copies: Any) -> None:
        """Take a step. A weight on a GPU may be a master, and its entry of `copies` is then the float16 weight."""
        raise TypeError(f"{type(self).__name__} must define _update_all.")


class GpuSteps:
    """The steps of weights on GPUs. They are gathered, and then those of a kind run as one operator."""

    def __init__(self, optimizer: BuiltInOptimizer, shared: Sequence[float] = ()) -> None:
        """`shared` are the numbers that come before those of the weights."""
        self._optimizer, self._shared = optimizer, shared
        self._kinds: dict[tuple[Any, ...], tuple[list[float], list[NDArray]]] = {}

    def add(self, rule: str, numbers: Sequence[float], arrays: Sequence[NDArray], copy: Any, *formula: Any) -> None:
        """`arrays` are the weight, its gradient and its states. `formula` are the rest of a formula's attributes."""
        weight, grad = arrays[:2]
        stochastic = weight._spec.dtype.itemsize == 2 and self._optimizer._rounds_at_random(grad)
        kind = weight._spec.ctx, len(arrays) + (copy is not None), rule, stochastic, copy is not None, *formula
        all_numbers, all_arrays = self._kinds.setdefault(kind, ([*self._shared], []))
        all_numbers += numbers
        all_arrays += arrays if copy is None else (*arrays, copy)

    def add_formula(
        self, step: Callable[..., Sequence[Term]], squares: tuple[bool, ...], arrays: Sequence[NDArray], copy: Any
    ) -> None:
        """`step(grad, weight, *states)` gives the new weight and states."""
        weight, *states, grad = inputs = [Term("") for _ in range(2 + UpdateManyByFormula.MOST_STATES)]
        results = step(grad, weight, *states[: len(squares)])
        terms = steps_to(results, inputs)
        noise = next((term for term in terms if term.primitive == NOISE), Term(NOISE))
        norms = [term for term in terms if term.primitive == NORM]
        padded = norms + [weight.norm() for _ in range(UpdateManyByFormula.NORMS - len(norms))]
        measured = [Term("abs", *norm.operands) for norm in padded]
        formulas, kept, numbers = flattened([*measured, *results], [*inputs, noise, *padded])
        self.add(formulas, numbers, arrays, copy, kept, squares, bool(norms))

    def run(self) -> None:
        for (ctx, span, rule, stochastic, *others), (numbers, arrays) in self._kinds.items():
            operator = UpdateManyByFormula if len(others) > 1 else UpdateMany
            if stochastic or operator is UpdateManyByFormula:
                # As a double holds it.
                numbers.append(draw_seed(ctx) >> 12)
            op = operator(rule, self._optimizer.lazy_update, len(arrays) // span, tuple(numbers), stochastic, *others)
            run_update(self._optimizer, op, arrays)


def run_update(optimizer: Optimizer, op: UpdateMany, arrays: Sequence[NDArray]) -> None:
    if len(arrays) != op.count * op.span:
        raise MXNetError(f"{type(optimizer).__name__}: the states are not those that create_state makes.")
    invoke(op, tuple(arrays))
