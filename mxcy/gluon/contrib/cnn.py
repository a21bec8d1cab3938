"""Convolutions that learn where to look."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxcy.base import one_of
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.nn import Activation
from mxcy.gluon.parameter_dict import ParameterDict

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]

Sizes = int | Sequence[int]


class DeformableConvolution(HybridBlock):
    """A `Conv2D` whose windows are bent by offsets, which a second convolution of the same input predicts.

    The channels of each of `num_deformable_group` groups share their offsets. These start at zero.
    """

    _stem, _operator = "deformable_conv", "DeformableConvolution"
    # What the second convolution predicts for each place in the kernel.
    _predictions = 2
    # Whether its parameters come first, or for -1 last. Saved optimizer states follow that order.
    _order = 1

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes = (1, 1),
        strides: Sizes = (1, 1),
        padding: Sizes = (0, 0),
        dilation: Sizes = (1, 1),
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        offset_weight_initializer: Any = "zeros",
        offset_bias_initializer: Any = "zeros",
        offset_use_bias: bool = True,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        sizes = {"kernel": kernel_size, "stride": strides, "pad": padding, "dilate": dilation}
        self._windows: dict[str, Any] = {key: tuple(np.broadcast_to(size, 2).tolist()) for key, size in sizes.items()}
        self._windows |= {"num_group": groups, "layout": one_of("layout", layout, ["NCHW"])}
        self._channels, self._deformable_groups = channels, num_deformable_group
        self._taps = num_deformable_group * math.prod(self._windows["kernel"])
        parts = [
            (
                "offset",
                self._predictions * self._taps,
                offset_weight_initializer,
                offset_bias_initializer,
                offset_use_bias,
            ),
            ("deformable_conv", channels, weight_initializer, bias_initializer, use_bias),
        ]
        with self.name_scope():
            for stem, filters, weight_init, bias_init, has_bias in parts[:: self._order]:
                shape = filters, in_channels // groups, *self._windows["kernel"]
                weight = self.params.get(f"{stem}_weight", shape=shape, init=weight_init, allow_deferred_init=True)
                bias = self.params.get(f"{stem}_bias", shape=(filters,), init=bias_init) if has_bias else None
                setattr(self, f"{stem}_weight", weight)
                setattr(self, f"{stem}_bias", bias)
            self.act = None if activation is None else Activation(activation, prefix=f"{activation}_")

    def _alias(self) -> str:
        return self._stem

    def _guides(self, F: Any, predicted: Any) -> list[Any]:
        return [predicted]

    def hybrid_forward(self, F: Any, x: Any, **weights: Any) -> Any:
        """Apply the layer."""

        def filters(stem: str, count: int) -> dict[str, Any]:
            weight, bias = weights[f"{stem}_weight"], weights.get(f"{stem}_bias")
            return {"weight": weight, "bias": bias, "no_bias": bias is None, "num_filter": count, **self._windows}

        guides = self._guides(F, F.Convolution(x, **filters("offset", self._predictions * self._taps)))
        settings = filters("deformable_conv", self._channels) | {"num_deformable_group": self._deformable_groups}
        y = getattr(F.contrib, self._operator)(x, *guides, name="fwd", **settings)
        return y if self.act is None else self.act(y)


class ModulatedDeformableConvolution(DeformableConvolution):
    """A `DeformableConvolution` that also predicts a weight between 0 and 2 for each value that it reads."""

    _stem, _operator, _predictions = "modulated_deformable_conv", "ModulatedDeformableConvolution", 3
    _order = -1

    def _guides(self, F: Any, predicted: Any) -> list[Any]:
        offsets = F.slice_axis(predicted, axis=1, begin=0, end=2 * self._taps)
        return [offsets, F.sigmoid(F.slice_axis(predicted, axis=1, begin=2 * self._taps, end=None)) * 2]
