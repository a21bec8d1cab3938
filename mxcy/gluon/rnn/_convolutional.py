"""Cells whose inputs and states are images, and whose gates are convolutions. `gluon.contrib.rnn` publishes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy.base import one_of
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.gluon.rnn.base import StateInfo
from mxcy.gluon.rnn.cells import _Gated, _GatedRecurrent, _LongShortTerm, _Plain
from mxcy.ops.convolution import Convolution
from mxcy.ops.inference import Shape

__all__ = [
    "Conv1DGRUCell",
    "Conv1DLSTMCell",
    "Conv1DRNNCell",
    "Conv2DGRUCell",
    "Conv2DLSTMCell",
    "Conv2DRNNCell",
    "Conv3DGRUCell",
    "Conv3DLSTMCell",
    "Conv3DRNNCell",
]

Sizes = int | Sequence[int]


class Gates(NamedTuple):
    """The two convolutions of a cell by their side, "i2h" or "h2h", with their weights' shapes and one state's."""

    settings: dict[str, dict[str, Any]]
    weights: dict[str, tuple[int, ...]]
    state: tuple[int, ...]

    @classmethod
    def of(
        cls, input_shape: Sequence[int], channels: int, count: int, layout: str, i2h: dict[str, Sizes], **h2h: Sizes
    ) -> "Gates":
        """`input_shape` is that of one example. `count` gates have `channels` each."""
        axes = len(layout) - 2
        given, recalled = (
            {key: tuple(np.broadcast_to(size, axes).tolist()) for key, size in side.items()} for side in (i2h, h2h)
        )
        if not all(length % 2 for length in recalled["kernel"]):
            raise ValueError(f"h2h_kernel must be odd, so that a state keeps its shape, and is {recalled['kernel']}.")
        recalled["pad"] = tuple(step * (length // 2) for step, length in zip(recalled["dilate"], recalled["kernel"]))
        shared = {"num_filter": count * channels, "layout": layout}
        settings: dict[str, dict[str, Any]] = {"i2h": given | shared, "h2h": recalled | shared}
        weights, shape = {}, (1, *input_shape)
        for side, own in settings.items():
            weight, out = Shape("weight"), Shape("output")
            Convolution(no_bias=True, **own).shapes(Shape("input_shape", shape), weight, out)
            weights[side] = weight[:]
            shape = tuple(channels if axis == "C" else length for axis, length in zip(layout, out))
        return cls(settings, weights, shape[1:])


class _Convolutional(_Gated):
    _layouts: tuple[str, str]

    def __init__(
        self,
        input_shape: Sequence[int],
        hidden_channels: int,
        i2h_kernel: Sizes,
        h2h_kernel: Sizes,
        i2h_pad: Sizes = 0,
        i2h_dilate: Sizes = 1,
        h2h_dilate: Sizes = 1,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        conv_layout: str | None = None,
        activation: Any = "tanh",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._layout = one_of("conv_layout", conv_layout or self._layouts[0], self._layouts)
        self._activation, self._axis = activation, self._layout.index("C")
        i2h = {"kernel": i2h_kernel, "pad": i2h_pad, "dilate": i2h_dilate}
        self._convolutions = Gates.of(
            input_shape, hidden_channels, self._gates, self._layout, i2h, kernel=h2h_kernel, dilate=h2h_dilate
        )
        weights, biases = self._convolutions.weights, (self._gates * hidden_channels,)
        for name, shape, init in (
            ("i2h_weight", weights["i2h"], i2h_weight_initializer),
            ("h2h_weight", weights["h2h"], h2h_weight_initializer),
            ("i2h_bias", biases, i2h_bias_initializer),
            ("h2h_bias", biases, h2h_bias_initializer),
        ):
            setattr(self, name, self.params.get(name, shape=shape, init=init, allow_deferred_init=True))

    def _alias(self) -> str:
        return f"conv_{self._stem}"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Return a dict for each state, with its "shape" and its "__layout__"."""
        count = 2 if isinstance(self, _LongShortTerm) else 1
        return [{"shape": (batch_size, *self._convolutions.state), "__layout__": self._layout} for _ in range(count)]

    def _shares(self, F: Any, inputs: Any, state: Any, weights: dict[str, Any]) -> list[Any]:
        return [
            F.Convolution(x, weights[f"{side}_weight"], weights[f"{side}_bias"], name=self._named(side), **settings)
            for (side, settings), x in zip(self._convolutions.settings.items(), (inputs, state))
        ]

    def __repr__(self) -> str:
        shape = self.i2h_weight.shape
        return f"{type(self).__name__}({shape[self._axis]} -> {shape[0]}, {self._activation}, {self._layout})"


_1D, _2D, _3D = ("NCW", "NWC"), ("NCHW", "NHWC"), ("NCDHW", "NDHWC")


class Conv1DRNNCell(_Convolutional, _Plain):
    """An `RNNCell` that convolves over one axis. `input_shape` is that of one example at one step."""

    _layouts = _1D


class Conv2DRNNCell(_Convolutional, _Plain):
    """An `RNNCell` that convolves over two axes. `input_shape` is that of one example at one step."""

    _layouts = _2D


class Conv3DRNNCell(_Convolutional, _Plain):
    """An `RNNCell` that convolves over three axes. `input_shape` is that of one example at one step."""

    _layouts = _3D


class Conv1DLSTMCell(_Convolutional, _LongShortTerm):
    """An `LSTMCell` that convolves over one axis. `input_shape` is that of one example at one step."""

    _layouts = _1D


class Conv2DLSTMCell(_Convolutional, _LongShortTerm):
    """An `LSTMCell` that convolves over two axes. `input_shape` is that of one example at one step."""

    _layouts = _2D


class Conv3DLSTMCell(_Convolutional, _LongShortTerm):
    """An `LSTMCell` that convolves over three axes. `input_shape` is that of one example at one step."""

    _layouts = _3D


class Conv1DGRUCell(_Convolutional, _GatedRecurrent):
    """A `GRUCell` that convolves over one axis. `input_shape` is that of one example at one step."""

    _layouts = _1D


class Conv2DGRUCell(_Convolutional, _GatedRecurrent):
    """A `GRUCell` that convolves over two axes. `input_shape` is that of one example at one step."""

    _layouts = _2D


class Conv3DGRUCell(_Convolutional, _GatedRecurrent):
    """A `GRUCell` that convolves over three axes. `input_shape` is that of one example at one step."""

    _layouts = _3D
