"""The cells that have weights."""

import functools
from collections.abc import Callable
from typing import Any

from mxcy.gluon.parameter import Parameter
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.gluon.rnn import _steps
from mxcy.gluon.rnn.base import HybridRecurrentCell, StateInfo

__all__ = ["GRUCell", "LSTMCell", "RNNCell"]


class _Gated(HybridRecurrentCell):
    """The gates are `inputs @ i2h_weight.T + i2h_bias`, and likewise from the first state with `h2h`."""

    _gates: int
    _stem: str
    _activation: Any = "tanh"
    # Along which the gates lie side by side.
    _axis = 1
    i2h_weight: Parameter

    def _make_parameters(self, widths: tuple[int, ...], input_size: int, **initializers: Any) -> None:
        """`widths` are those of the states, of which the last is the hidden size."""
        self._widths, self._hidden_size = widths, widths[-1]
        sums = self._gates * widths[-1]
        shapes = {"i2h_weight": (sums, input_size), "h2h_weight": (sums, widths[0]), "h2r_weight": widths}
        for name, init in initializers.items():
            setattr(
                self, name, self.params.get(name, shape=shapes.get(name, sums), init=init, allow_deferred_init=True)
            )

    def _alias(self) -> str:
        return self._stem

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Return a dict for each state, with its "shape" and its "__layout__"."""
        return [{"shape": (batch_size, width), "__layout__": "NC"} for width in self._widths]

    def _named(self, role: str) -> str:
        return f"t{self._counter}_{role}"

    def _applier(self, F: Any, activation: Any = None) -> Callable[..., Any]:
        return functools.partial(
            self._get_activation, F, activation=self._activation if activation is None else activation
        )

    def _shares(self, F: Any, inputs: Any, state: Any, weights: dict[str, Any]) -> list[Any]:
        """Return what the inputs and the state each add to the gates."""
        sums = self._gates * self._hidden_size
        return [
            F.FullyConnected(x, weights[f"{side}_weight"], weights[f"{side}_bias"], sums, name=self._named(side))
            for side, x in (("i2h", inputs), ("h2h", state))
        ]

    def __repr__(self) -> str:
        sums, features = self.i2h_weight.shape
        return f"{type(self).__name__}({features or None} -> {sums})"


class _Plain(_Gated):
    _gates, _stem = 1, "rnn"

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any], **weights: Any) -> Any:
        """Take one step."""
        return _steps.plain(self._shares(F, inputs, states[0], weights), self._applier(F), self._named)


class _LongShortTerm(_Gated):
    _gates, _stem = 4, "lstm"
    _recurrent_activation: Any = "sigmoid"

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any], **weights: Any) -> Any:
        """Take one step."""

        def project(hidden: Any) -> Any:
            matrix = weights["h2r_weight"]
            return F.FullyConnected(hidden, matrix, None, self._widths[0], no_bias=True, name=self._named("out"))

        shares, gate = self._shares(F, inputs, states[0], weights), self._applier(F, self._recurrent_activation)
        projection = project if "h2r_weight" in weights else None
        return _steps.lstm(F, shares, states, self._applier(F), self._named, self._axis, gate, projection)


class _GatedRecurrent(_Gated):
    _gates, _stem = 3, "gru"

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any], **weights: Any) -> Any:
        """Take one step."""
        shares = self._shares(F, inputs, states[0], weights)
        return _steps.gru(F, shares, states, self._applier(F), self._named, self._axis)


class RNNCell(_Plain):
    """The next state, which is also the output, is `activation` of a linear function of the inputs and the state.

    If `input_size` is 0, the first batch decides it.
    """

    def __init__(
        self,
        hidden_size: int,
        activation: Any = "tanh",
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._activation = activation
        weights = {"i2h_weight": i2h_weight_initializer, "h2h_weight": h2h_weight_initializer}
        biases = {"i2h_bias": i2h_bias_initializer, "h2h_bias": h2h_bias_initializer}
        self._make_parameters((hidden_size,), input_size, **weights, **biases)


class LSTMCell(_LongShortTerm):
    """Long short-term memory. The states are the last output and the cell.

    The weights hold the gates in the order input, forget, candidate, output. `activation` squashes the candidate and
    the cell, and `recurrent_activation` the other gates. If `input_size` is 0, the first batch decides it.
    """

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
    ) -> None:
        super().__init__(prefix, params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        weights = {"i2h_weight": i2h_weight_initializer, "h2h_weight": h2h_weight_initializer}
        biases = {"i2h_bias": i2h_bias_initializer, "h2h_bias": h2h_bias_initializer}
        self._make_parameters((hidden_size, hidden_size), input_size, **weights, **biases)


class GRUCell(_GatedRecurrent):
    """A gated recurrent unit, whose reset gate acts after the recurrent product.

    The weights hold the gates in the order reset, update, candidate. If `input_size` is 0, the first batch decides it.
    """

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        weights = {"i2h_weight": i2h_weight_initializer, "h2h_weight": h2h_weight_initializer}
        biases = {"i2h_bias": i2h_bias_initializer, "h2h_bias": h2h_bias_initializer}
        self._make_parameters((hidden_size,), input_size, **weights, **biases)
