"""Convolution and pooling layers, over one, two or three spatial axes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.nn.basic import Activation
from mxcy.ops.convolution import Convolution
from mxcy.ops.deconvolution import Deconvolution

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "ReflectionPad2D",
]

# One value for all spatial axes, or one for each.
Sizes: TypeAlias = int | Sequence[int]


class _Sliding(HybridBlock):
    _layouts: tuple[str, str]

    def __init__(self, layout: str | None, sizes: dict[str, Sizes], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        name, axes = type(self).__name__, len(self._layouts[0]) - 2
        if layout not in (None, *self._layouts):
            raise ValueError(f"{name} takes the layout {' or '.join(self._layouts)}, not {layout!r}.")
        if wrong := [size for size in sizes.values() if np.shape(size) not in ((), (axes,))]:
            raise ValueError(f"{name} takes a number, or {axes} of them, and not {wrong[0]}.")
        self._kwargs: dict[str, Any] = {key: tuple(np.broadcast_to(size, axes).tolist()) for key, size in sizes.items()}
        self._kwargs["layout"] = layout or self._layouts[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in self._kwargs.items())})"


_1D, _2D, _3D = ("NCW", "NWC"), ("NCHW", "NHWC"), ("NCDHW", "NDHWC")


class _Convolution(_Sliding):
    _operator: Any = Convolution

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        sizes = {"kernel": kernel_size, "stride": strides, "pad": padding, "dilate": dilation}
        transposed = self._operator is Deconvolution
        super().__init__(layout, sizes | ({"adj": kwargs.pop("adj")} if transposed else {}), **kwargs)
        self._kwargs |= {"num_filter": channels, "num_group": groups, "no_bias": not use_bias}
        first, second = (in_channels, channels) if transposed else (channels, in_channels)
        shape = self._operator(**self._kwargs).joined(first, second // groups, self._kwargs["kernel"])
        if in_channels % groups:
            raise ValueError(f"{in_channels} channels cannot form {groups} equal groups.")
        with self.name_scope():
            self.weight = self.params.get("weight", shape=shape, init=weight_initializer, allow_deferred_init=True)
            self.bias = self.params.get("bias", shape=(channels,), init=bias_initializer) if use_bias else None
            self.act = None if activation is None else Activation(activation, prefix=f"{activation}_")

    def _alias(self) -> str:
        return "conv"

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        """Apply the filters, the bias and the activation."""
        result = getattr(F, self._operator.name)(x, weight, bias, name="fwd", **self._kwargs)
        return result if self.act is None else self.act(result)


class Conv1D(_Convolution):
    """Correlates a sequence with `channels` filters. If `in_channels` is 0, the first batch decides it."""

    _layouts = _1D


class Conv2D(_Convolution):
    """Correlates an image with `channels` filters. If `in_channels` is 0, the first batch decides it."""

    _layouts = _2D


class Conv3D(_Convolution):
    """Correlates a volume with `channels` filters. If `in_channels` is 0, the first batch decides it."""

    _layouts = _3D


class _Transposed(_Convolution):
    _operator = Deconvolution

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window, start = (kernel_size, strides, padding, dilation), (weight_initializer, bias_initializer, in_channels)
        super().__init__(channels, *window, groups, layout, activation, use_bias, *start, adj=output_padding, **kwargs)


class Conv1DTranspose(_Transposed):
    """Undoes the change of shape of a `Conv1D`. `output_padding` lengthens the result at its far end."""

    _layouts = _1D


class Conv2DTranspose(_Transposed):
    """Undoes the change of shape of a `Conv2D`. `output_padding` lengthens the result at its far ends."""

    _layouts = _2D


class Conv3DTranspose(_Transposed):
    """Undoes the change of shape of a `Conv3D`. `output_padding` lengthens the result at its far ends."""

    _layouts = _3D


class ReflectionPad2D(HybridBlock):
    """Mirrors images at their edges. `padding` is one width for all four sides, or the eight numbers of `nd.pad`."""

    def __init__(self, padding: Sizes = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if np.shape(padding) not in ((), (8,)):
            raise ValueError(f"padding must be one number or eight, not {padding}.")
        self._padding = padding if np.shape(padding) else (0,) * 4 + (padding,) * 4

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Pad the images."""
        return F.pad(x, mode="reflect", pad_width=self._padding)


class _Pooling(_Sliding):
    _pool_type: str

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        stride = pool_size if strides is None else strides
        super().__init__(layout, {"kernel": pool_size, "stride": stride, "pad": padding}, **kwargs)
        self._kwargs |= {"pool_type": self._pool_type, "pooling_convention": "full" if ceil_mode else "valid"}

    def _alias(self) -> str:
        return "pool"

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Reduce each window to one value."""
        return F.Pooling(x, name="fwd", **self._kwargs)


class MaxPool1D(_Pooling):
    """The largest value in each window of a sequence. `ceil_mode` keeps a last window that overhangs."""

    _layouts, _pool_type = _1D, "max"


class MaxPool2D(_Pooling):
    """The largest value in each window of an image. `ceil_mode` keeps last windows that overhang."""

    _layouts, _pool_type = _2D, "max"


class MaxPool3D(_Pooling):
    """The largest value in each window of a volume. `ceil_mode` keeps last windows that overhang."""

    _layouts, _pool_type = _3D, "max"

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, layout, ceil_mode, **kwargs)


class _Averaging(_Pooling):
    _pool_type = "avg"

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, layout, ceil_mode, **kwargs)
        self._kwargs["count_include_pad"] = count_include_pad


class AvgPool1D(_Averaging):
    """The mean of each window of a sequence. `count_include_pad` counts the padding as zeros."""

    _layouts = _1D

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, layout, count_include_pad, **kwargs)


class AvgPool2D(_Averaging):
    """The mean of each window of an image. `count_include_pad` counts the padding as zeros."""

    _layouts = _2D


class AvgPool3D(_Averaging):
    """The mean of each window of a volume. `count_include_pad` counts the padding as zeros."""

    _layouts = _3D


class _GlobalPooling(_Pooling):
    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        super().__init__(1, layout=layout, **kwargs)
        self._kwargs["global_pool"] = True


class GlobalMaxPool1D(_GlobalPooling):
    """The largest value of each channel of a sequence."""

    _layouts, _pool_type = _1D, "max"


class GlobalMaxPool2D(_GlobalPooling):
    """The largest value of each channel of an image."""

    _layouts, _pool_type = _2D, "max"


class GlobalMaxPool3D(_GlobalPooling):
    """The largest value of each channel of a volume."""

    _layouts, _pool_type = _3D, "max"


class GlobalAvgPool1D(_GlobalPooling):
    """The mean of each channel of a sequence."""

    _layouts, _pool_type = _1D, "avg"


class GlobalAvgPool2D(_GlobalPooling):
    """The mean of each channel of an image."""

    _layouts, _pool_type = _2D, "avg"


class GlobalAvgPool3D(_GlobalPooling):
    """The mean of each channel of a volume."""

    _layouts, _pool_type = _3D, "avg"
