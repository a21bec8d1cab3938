"""Batch normalisation."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.parameter import Parameter

__all__ = ["BatchNorm"]


class BatchNorm(HybridBlock):
    """Gives each channel along `axis` the mean 0 and the variance 1, then learns to `scale` and `center` it.

    Training normalises with the batch's statistics, and keeps running averages of them for prediction. With
    `use_global_stats` the averages are always used, and stay fixed. If `in_channels` is 0, the first batch decides it.
    """

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "axis": axis,
            "eps": epsilon,
            "momentum": momentum,
            "fix_gamma": not scale,
            "use_global_stats": use_global_stats,
        }

        def vector(name: str, init: Any, learnt: bool) -> Parameter:
            request = "write" if learnt else "null"
            return self.params.get(
                name, grad_req=request, shape=(in_channels,), init=init, allow_deferred_init=True, differentiable=learnt
            )

        self.gamma = vector("gamma", gamma_initializer, scale)
        self.beta = vector("beta", beta_initializer, center)
        self.running_mean = vector("running_mean", running_mean_initializer, False)
        self.running_var = vector("running_var", running_variance_initializer, False)

    def cast(self, dtype: DTypeLike) -> None:
        """Change the parameters' data type. For float16 data they are float32."""
        super().cast(np.float32 if np.dtype(dtype) == np.float16 else dtype)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any) -> Any:
        """Normalise `x`."""
        return F.BatchNorm(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        settings = self._kwargs | {"in_channels": self.gamma.shape[0] or None}
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in settings.items())})"
