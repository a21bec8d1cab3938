"""Layers that give values the mean 0 and the variance 1, and then learn a factor and a shift."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.parameter import Parameter
from mxcy.gluon.parameter_dict import ParameterDict

__all__ = ["BatchNorm", "BatchNormReLU", "GroupNorm", "InstanceNorm", "LayerNorm"]


class _Normalizing(HybridBlock):
    _kwargs: dict[str, Any]
    gamma: Parameter

    def _vector(self, name: str, length: int, init: Any, learnt: bool, **options: Any) -> Parameter:
        request = "write" if learnt else "null"
        return self.params.get(name, grad_req=request, shape=(length,), init=init, allow_deferred_init=True, **options)

    def __repr__(self) -> str:
        settings = self._kwargs | ({} if "num_groups" in self._kwargs else {"in_channels": self.gamma.shape[0] or None})
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in settings.items())})"


class BatchNorm(_Normalizing):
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
            return self._vector(name, in_channels, init, learnt, differentiable=learnt)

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


class BatchNormReLU(BatchNorm):
    """`BatchNorm`, followed by max(x, 0)."""

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any) -> Any:
        """Normalise and rectify `x`."""
        return F.Activation(super().hybrid_forward(F, x, gamma, beta, running_mean, running_var), act_type="relu")


class LayerNorm(_Normalizing):
    """Normalises each line along `axis` by itself. If `in_channels` is 0, the first batch decides it."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._kwargs = {"eps": epsilon, "axis": axis}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        """Normalise `x`."""
        return F.LayerNorm(x, gamma, beta, **self._kwargs)


class GroupNorm(_Normalizing):
    """Normalises each of an example's `num_groups` groups of channels, and learns a factor and a shift for each."""

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._kwargs = {"eps": epsilon, "num_groups": num_groups}
        self.gamma = self._vector("gamma", num_groups, gamma_initializer, scale)
        self.beta = self._vector("beta", num_groups, beta_initializer, center)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        """Normalise `x`."""
        return F.GroupNorm(x, gamma, beta, **self._kwargs)


class InstanceNorm(_Normalizing):
    """Normalises each channel along `axis` of each example. If `in_channels` is 0, the first batch decides it."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"eps": epsilon, "axis": axis}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        """Normalise `x`."""
        axis = self._kwargs["axis"]
        out = F.InstanceNorm(x if axis == 1 else F.swapaxes(x, 1, axis), gamma, beta, self._kwargs["eps"], name="fwd")
        return out if axis == 1 else F.swapaxes(out, 1, axis)
