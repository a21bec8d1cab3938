"""The cells that have weights, and take one step at a time."""

import functools
from collections.abc import Sequence
from typing import Any

from mxcy import initializer, symbol
from mxcy.gluon.rnn import _steps
from mxcy.gluon.rnn._convolutional import Gates, Sizes
from mxcy.gluon.rnn.base import StateInfo, Unrolled
from mxcy.rnn._base import SIDES, BaseRNNCell, RNNParams
from mxcy.symbol import Symbol

__all__ = ["BaseConvRNNCell", "ConvGRUCell", "ConvLSTMCell", "ConvRNNCell", "GRUCell", "LSTMCell", "RNNCell"]

GATE_NAMES = {"rnn": ("",), "lstm": ("_i", "_f", "_c", "_o"), "gru": ("_r", "_z", "_o")}
_LEAKY = functools.partial(symbol.LeakyReLU, act_type="leaky", slope=0.2)


class _Gated(BaseRNNCell):
    _kind: str
    _layout = "NC"

    def __init__(self, num_hidden: int, activation: Any, prefix: str, params: RNNParams | None, **inits: Any) -> None:
        super().__init__(prefix, params)
        self._num_hidden, self._activation, self._gate_names = num_hidden, activation, GATE_NAMES[self._kind]
        self._state: tuple[int, ...] = (num_hidden,)
        names = (f"{side}_{role}" for side in SIDES for role in ("weight", "bias"))
        self._iW, self._iB, self._hW, self._hB = (self.params.get(name, init=inits.get(name)) for name in names)

    @property
    def state_info(self) -> StateInfo:
        """A dict for each state, with its "shape" and its "__layout__". The batch has the length 0."""
        return [{"shape": (0, *self._state), "__layout__": self._layout} for _ in range(1 + (self._kind == "lstm"))]

    def _share(self, side: str, *inputs: Any, name: str) -> Symbol:
        """Return what the inputs or the state add to the gates."""
        return symbol.FullyConnected(*inputs, num_hidden=self._num_hidden * len(self._gate_names), name=name)  # type: ignore[misc]

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> Unrolled:
        self._counter += 1

        def named(role: str) -> str:
            return f"{self._prefix}t{self._counter}_{role}"

        operands = (inputs, self._iW, self._iB), (states[0], self._hW, self._hB)
        shares = [self._share(side, *each, name=named(side)) for side, each in zip(SIDES, operands)]
        activate = functools.partial(self._get_activation, activation=self._activation)
        if self._kind == "rnn":
            return _steps.plain(shares, activate, named)
        step = _steps.lstm if self._kind == "lstm" else _steps.gru
        return step(symbol, shares, states, activate, named, self._layout.index("C"))


class RNNCell(_Gated):
    """The next state, which is also the output, is `activation` of a linear function of the inputs and the state."""

    _kind = "rnn"

    def __init__(
        self, num_hidden: int, activation: Any = "tanh", prefix: str = "rnn_", params: RNNParams | None = None
    ) -> None:
        super().__init__(num_hidden, activation, prefix, params)


class LSTMCell(_Gated):
    """Long short-term memory, as in `gluon.rnn.LSTMCell`. The forget gate's bias starts as `forget_bias`."""

    _kind = "lstm"

    def __init__(
        self, num_hidden: int, prefix: str = "lstm_", params: RNNParams | None = None, forget_bias: float = 1.0
    ) -> None:
        super().__init__(num_hidden, "tanh", prefix, params, i2h_bias=initializer.LSTMBias(forget_bias))


class GRUCell(_Gated):
    """A gated recurrent unit, as in `gluon.rnn.GRUCell`."""

    _kind = "gru"

    def __init__(self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None) -> None:
        super().__init__(num_hidden, "tanh", prefix, params)


class BaseConvRNNCell(_Gated):
    """The base of cells whose gates are convolutions. `input_shape` is that of one step, with the batch.

    `prefix` is by default the class's name, as in "ConvLSTM_".
    """

    _kind, _default_prefix = "rnn", ""

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Sizes = (3, 3),
        h2h_dilate: Sizes = (1, 1),
        i2h_kernel: Sizes = (3, 3),
        i2h_stride: Sizes = (1, 1),
        i2h_pad: Sizes = (1, 1),
        i2h_dilate: Sizes = (1, 1),
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        activation: Any = _LEAKY,
        prefix: str | None = None,
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        inits = {"i2h_weight": i2h_weight_initializer, "i2h_bias": i2h_bias_initializer}
        inits |= {"h2h_weight": h2h_weight_initializer, "h2h_bias": h2h_bias_initializer}
        super().__init__(num_hidden, activation, self._default_prefix if prefix is None else prefix, params, **inits)
        i2h = {"kernel": i2h_kernel, "stride": i2h_stride, "pad": i2h_pad, "dilate": i2h_dilate}
        self._convolutions = Gates.of(
            input_shape[1:], num_hidden, len(self._gate_names), conv_layout, i2h, kernel=h2h_kernel, dilate=h2h_dilate
        )
        self._layout, self._state = conv_layout, self._convolutions.state

    def _share(self, side: str, *inputs: Any, name: str) -> Symbol:
        return symbol.Convolution(*inputs, name=name, **self._convolutions.settings[side])  # type: ignore[misc]


class ConvRNNCell(BaseConvRNNCell):
    """An `RNNCell` of convolutions."""

    _kind, _default_prefix = "rnn", "ConvRNN_"


class ConvLSTMCell(BaseConvRNNCell):
    """An `LSTMCell` of convolutions, with `activation` in the place of tanh."""

    _kind, _default_prefix = "lstm", "ConvLSTM_"


class ConvGRUCell(BaseConvRNNCell):
    """A `GRUCell` of convolutions, with `activation` in the place of tanh."""

    _kind, _default_prefix = "gru", "ConvGRU_"
