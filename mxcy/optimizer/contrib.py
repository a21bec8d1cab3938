"""The optimizers that MXNet keeps under `contrib`."""

from typing import Any

from mxcy._tape import filled
from mxcy.ndarray import NDArray
from mxcy.ops import update_rules
from mxcy.optimizer._base import register
from mxcy.optimizer._built_in import BuiltInOptimizer, Numbers

__all__ = ["GroupAdaGrad"]


@register
class GroupAdaGrad(BuiltInOptimizer):
    """Row-wise AdaGrad. It keeps one number for each row of a weight, so its state is tiny beside a wide table."""

    _rule = update_rules.group_adagrad

    def __init__(self, eps: float = 1e-5, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(lazy_update, **kwargs)
        self.float_stable_eps = eps

    def _derived(self, index: Any, lr: float, wd: float, t: int) -> Numbers:
        return {"epsilon": self.float_stable_eps}

    def create_state(self, index: Any, weight: NDArray) -> NDArray:
        """Return one zero for each row."""
        return filled(weight._spec.replace((weight.shape[0] if weight.ndim else 1, 1)), 0)
