"""The cells that have weights."""

from typing import Any

from mxcy.gluon.parameter import Parameter
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.gluon.rnn.base import HybridRecurrentCell, StateInfo

__all__ = ["GRUCell", "LSTMCell", "RNNCell"]


class _Gated(HybridRecurrentCell):
    """The gates are `inputs @ i2h_weight.T + i2h_bias`, and likewise from the first state with `h2h`."""

    _gates: int
    _stem: str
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


class RNNCell(_Gated):
    """The next state, which is also the output, is `activation` of a linear function of the inputs and the state.

    If `input_size` is 0, the first batch decides it.
    """

    _gates, _stem = 1, "rnn"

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

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any], **weights: Any) -> Any:
        """Take one step."""
        given, recalled = self._shares(F, inputs, states[0], weights)
        output = self._get_activation(F, given + recalled, self._activation, name=self._named("out"))
        return output, [output]


class _LongShortTerm(_Gated):
    _gates = 4
    _activation: Any = "tanh"
    _recurrent_activation: Any = "sigmoid"

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any], **weights: Any) -> Any:
        """Take one step."""
        given, recalled = self._shares(F, inputs, states[0], weights)
        let_in, forget, candidate, let_out = (
            self._get_activation(
                F, x, self._activation if role == "c" else self._recurrent_activation, name=self._named(role)
            )
            for role, x in zip("ifco", F.split(given + recalled, num_outputs=4, name=self._named("slice")))
        )
        cell = F.elemwise_add(forget * states[1], let_in * candidate, name=self._named("state"))
        squashed = self._get_activation(F, cell, self._activation)
        if "h2r_weight" in weights:
            hidden, projection = let_out * squashed, weights["h2r_weight"]
            output = F.FullyConnected(hidden, projection, None, self._widths[0], no_bias=True, name=self._named("out"))
        else:
            output = F.elemwise_mul(let_out, squashed, name=self._named("out"))
        return output, [output, cell]


class LSTMCell(_LongShortTerm):
    """Long short-term memory. The states are the last output and the cell.

    The weights hold the gates in the order input, forget, candidate, output. `activation` squashes the candidate and
    the cell, and `recurrent_activation` the other gates. If `input_size` is 0, the first batch decides it.
    """

    _stem = "lstm"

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


class GRUCell(_Gated):
    """A gated recurrent unit, whose reset gate acts after the recurrent product.

    The weights hold the gates in the order reset, update, candidate. If `input_size` is 0, the first batch decides it.
    """

    _gates, _stem = 3, "gru"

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

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any], **weights: Any) -> Any:
        """Take one step."""
        given, recalled = (F.split(share, num_outputs=3) for share in self._shares(F, inputs, states[0], weights))
        reset, update = F.sigmoid(given[0] + recalled[0]), F.sigmoid(given[1] + recalled[1])
        candidate = F.tanh(given[2] + reset * recalled[2])
        output = F.elemwise_add(candidate, update * (states[0] - candidate), name=self._named("out"))
        return output, [output]
