"""Gradient descent, and its relatives that keep no record of the gradient's size."""

from typing import Any, ClassVar

from mxcy._tape import filled
from mxcy.ndarray import NDArray
from mxcy.ops import update_rules
from mxcy.ops.update_rules import Rule
from mxcy.optimizer._base import register
from mxcy.optimizer._built_in import BuiltInOptimizer, Numbers


class _WithMomentum(BuiltInOptimizer):
    _rule_with_momentum: ClassVar[Rule]

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(lazy_update, **kwargs)
        self.momentum = momentum

    def _rule_for(self, index: Any, state_count: int) -> Rule:
        # A momentum that has been turned down to 0 still has its state.
        return self._rule_with_momentum if self.momentum or state_count > len(self._rule.states) else self._rule


@register
class SGD(_WithMomentum):
    """Gradient descent with `momentum`. Without `lazy_update`, rows that a row_sparse gradient lacks move too."""

    _rule, _rule_with_momentum = update_rules.sgd, update_rules.sgd_momentum


@register
class NAG(_WithMomentum):
    """Gradient descent with Nesterov's `momentum`."""

    _rule, _rule_with_momentum = update_rules.sgd, update_rules.nag


@register
class Signum(_WithMomentum):
    """Steps of the size of the rate, along the sign of the momentum. `wd_lh` is decay that bypasses the momentum."""

    _rule, _rule_with_momentum = update_rules.sign_sgd, update_rules.signum

    def __init__(self, learning_rate: float = 0.01, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any) -> None:
        super().__init__(momentum, learning_rate=learning_rate, **kwargs)
        self.wd_lh = wd_lh

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        return {} if self.momentum else {"wd": wd + self.wd_lh, "wd_lh": 0.0}


@register
class DCASGD(_WithMomentum):
    """Gradient descent that makes up, with the strength `lamda`, for gradients that come a step late."""

    _rule, _rule_with_momentum = update_rules.dcasgd, update_rules.dcasgd_momentum

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(momentum, **kwargs)
        self.lamda = lamda

    def create_state(self, index: Any, weight: NDArray) -> tuple[NDArray | None, NDArray]:
        """Return the momentum, or None, and the weight before the latest step."""
        return filled(weight._spec, 0) if self.momentum else None, weight.tostype("default")


@register
class SGLD(BuiltInOptimizer):
    """Langevin dynamics: half a step of gradient descent, plus normal noise whose variance is the rate."""

    _rule = update_rules.sgld
