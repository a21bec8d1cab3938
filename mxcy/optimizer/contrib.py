"""The optimizers that MXNet keeps under `contrib`."""

from typing import Any

from mxcy._tape import filled
from mxcy.ndarray import NDArray
from mxcy.optimizer._base import register
from mxcy.optimizer._rules import NativeOptimizer

__all__ = ["GroupAdaGrad"]


@register
class GroupAdaGrad(NativeOptimizer):
    """Row-wise AdaGrad. It keeps one number for each row of a weight, so its state is tiny beside a wide table."""

    def __init__(self, eps: float = 1e-5, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps, self.lazy_update = eps, lazy_update

    def _rule(self) -> tuple[str, float, float, float]:
        return "group_adagrad", self.float_stable_eps, 0.0, 0.0

    def create_state(self, index: Any, weight: NDArray) -> NDArray:
        """Return one zero for each row."""
        return filled(weight._spec.replace((weight.shape[0] if weight.ndim else 1, 1)), 0)
