"""The layers that MXNet keeps under `gluon.contrib`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy import ndarray as nd
from mxcy.base import ROW_SPARSE
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.nn import BatchNorm, Embedding, HybridSequential, Sequential
from mxcy.gluon.nn.containers import _Stack
from mxcy.gluon.parameter_dict import ParameterDict

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SparseEmbedding",
    "SyncBatchNorm",
]


class SparseEmbedding(Embedding):
    """An `Embedding` whose weight and gradient are both row_sparse."""

    _stype = ROW_SPARSE

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_dim, output_dim, dtype, weight_initializer, sparse_grad=True, **kwargs)


class _SideBySide(_Stack):
    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def _empty(self) -> _Stack:
        part = type(self)(prefix=self._prefix)
        part.axis = self.axis
        return part


class Concurrent(_SideBySide, Sequential):
    """Gives every block the same input, and joins their results along `axis`."""

    def forward(self, x: Any) -> Any:
        """Run the blocks."""
        parts = [block(x) for block in self]
        return parts[0]._alike(nd.concat(*parts, dim=self.axis))


class HybridConcurrent(_SideBySide, HybridSequential):
    """Gives every hybrid block the same input, and joins their results along `axis`."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Run the blocks."""
        return F.concat(*(block(x) for block in self), dim=self.axis)


class Identity(HybridBlock):
    """Returns its input, as the skip branch of a `HybridConcurrent` does."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Return `x`."""
        return x


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` of a batch that is split among `num_devices` contexts: by default its GPUs, or else 1.

    In training, call it on all of them before reading a result, and likewise `backward` before reading a gradient.
    """

    def __init__(
        self,
        in_channels: int = 0,
        num_devices: int | None = None,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        **kwargs: Any,
    ) -> None:
        starts = beta_initializer, gamma_initializer, running_mean_initializer, running_variance_initializer
        super().__init__(1, momentum, epsilon, center, scale, use_global_stats, *starts, in_channels, **kwargs)
        self._num_devices = num_devices

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any) -> Any:
        """Normalise `x`."""
        has_place = self.gamma._arrays or self.gamma._deferred
        gpus = sum(ctx.device_type == "gpu" for ctx in self.gamma.list_ctx()) if has_place else 0
        options = self._kwargs | {"ndev": self._num_devices or gpus or 1, "key": self.prefix, "name": "fwd"}
        return F.contrib.SyncBatchNorm(x, gamma, beta, running_mean, running_var, **options)


class _PixelShuffle(HybridBlock):
    _axes: int

    def __init__(self, factor: int | Sequence[int]) -> None:
        super().__init__()
        if np.shape(factor) not in ((), (self._axes,)) or np.min(factor) < 1:
            raise ValueError(f"{type(self).__name__} takes a positive factor, or {self._axes} of them, not {factor}.")
        self._factors = tuple(map(int, np.broadcast_to(factor, self._axes)))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Move values from the channels to the spatial axes."""
        # One axis at a time, because MXNet transposes at most six.
        for axis, factor in reversed(list(enumerate(self._factors))):
            order = [0, 1, *range(3, 3 + self._axes)]
            order.insert(3 + axis, 2)
            x = F.transpose(F.reshape(x, (0, -4, -1, factor, -2)), order)
            x = F.reshape(x, (0,) * (2 + axis) + (-3, -2))
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if self._axes > 1 else self._factors[0]})"


class PixelShuffle1D(_PixelShuffle):
    """Turns the axes (examples, channels x factor, width) into (examples, channels, width x factor)."""

    _axes = 1


class PixelShuffle2D(_PixelShuffle):
    """Turns each group of channels of an image into blocks of pixels, whose height and width are `factor`."""

    _axes = 2


class PixelShuffle3D(_PixelShuffle):
    """Turns each group of channels of a volume into blocks, whose depth, height and width are `factor`."""

    _axes = 3
