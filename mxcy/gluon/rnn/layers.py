"""Stacks of recurrent layers that take a whole batch of sequences through the fused `RNN` operator."""

from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from mxcy import ndarray as nd
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.parameter import Parameter
from mxcy.gluon.rnn._sequences import unknown_length
from mxcy.gluon.rnn.base import StateInfo, make_state
from mxcy.ops import rnn

__all__ = ["GRU", "LSTM", "RNN"]


class _Fused(HybridBlock):
    def __init__(
        self,
        layout: str,
        input_size: int,
        dtype: DTypeLike,
        initializers: rnn.Weights,
        settings: dict[str, Any],
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if layout not in ("TNC", "NTC"):
            raise ValueError(f"The layout must be 'TNC' or 'NTC', not {layout!r}.")
        self._layout, self._settings = layout, settings | {"use_sequence_length": use_sequence_length}
        self._op = rnn.RNN(**self._settings)
        # The attributes that hold the parameters, for each layer and direction.
        self._names: list[rnn.Weights] = []
        for position, shapes in enumerate(self._op.weight_shapes(input_size)):
            layer, direction = divmod(position, self._op.directions)
            names = rnn.Weights(*(shape and f"{'lr'[direction]}{layer}_{x}" for x, shape in shapes._asdict().items()))
            self._names.append(names)
            for at in (0, 1, 3, 4, 2):
                if names[at]:
                    options = {"shape": shapes[at], "init": initializers[at], "dtype": dtype}
                    setattr(self, names[at], self.params.get(names[at], allow_deferred_init=True, **options))

    def _by_attribute(self) -> dict[str, Parameter]:
        """MXNet's files name the parameters as if they belonged to a stack of cells."""
        paths = {}
        for name, parameter in self._reg_params.items():
            place, _, role = name.partition("_")
            side = f"{place[0]}_cell." if self._op.bidirectional else ""
            paths[f"_unfused.{place[1:]}.{side}{role}" if role in rnn.Weights._fields else name] = parameter
        return paths

    @property
    def _first_weight(self) -> Parameter:
        return self._reg_params["l0_i2h_weight"]

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Return a dict for each state, with its "shape", "__layout__" and "dtype"."""
        count, dtype = len(self._names), self._first_weight.dtype
        return [{"shape": (count, batch_size, n), "__layout__": "LNC", "dtype": dtype} for n in self._op.state_widths]

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = nd.zeros, **kwargs: Any) -> list[Any]:
        """Return the states before the first step, each made by `func(name=..., shape=..., dtype=..., **kwargs)`."""
        infos = enumerate(self.state_info(batch_size))
        return [make_state(func, f"{self._prefix}h0_{position}", info, kwargs) for position, info in infos]

    def __call__(self, inputs: Any, states: Any = None, sequence_length: Any = None) -> Any:
        """Return the outputs, or if `states` are given the outputs and the last states."""
        if (sequence_length is not None) != self._op.use_sequence_length:
            raise ValueError("A layer takes a sequence_length if, and only if, it has use_sequence_length=True.")
        if states is not None and not isinstance(states, list | tuple):
            states = [states]
        if sequence_length is not None:
            return super().__call__(inputs, states, sequence_length)
        return super().__call__(inputs) if states is None else super().__call__(inputs, states)

    def hybrid_forward(
        self, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **weights: Any
    ) -> Any:
        """Run all layers over all steps."""
        inputs = inputs if self._layout == "TNC" else F.swapaxes(inputs, 0, 1)
        first = states
        if states is None and F is nd:
            first = self.begin_state(inputs.shape[1], ctx=inputs.context)
        elif states is None:
            first = self.begin_state(unknown_length(), F.zeros)
        if len(first) != len(self._op.state_widths):
            raise ValueError(f"{type(self).__name__} has {len(self._op.state_widths)} states, and got {len(first)}.")
        flat = F._internal._rnn_param_concat(
            *(weights[name].reshape(-1) for name in rnn.flat_order(self._names)), dim=0
        )
        outputs, *last = F.RNN(
            inputs, flat, *first, sequence_length=sequence_length, state_outputs=True, **self._settings
        )
        outputs = outputs if self._layout == "TNC" else F.swapaxes(outputs, 0, 1)
        return outputs if states is None else (outputs, last)

    def __repr__(self) -> str:
        op = self._op
        parts = [f"{self._first_weight.shape[1] or None} -> {op.state_size}", self._layout]
        parts += [f"num_layers={op.num_layers}"] * (op.num_layers > 1) + [f"dropout={op.p}"] * (op.p > 0)
        return f"{type(self).__name__}({', '.join(parts + ['bidirectional'] * op.bidirectional)})"


def _settings(mode: str, hidden_size: int, num_layers: int, dropout: float, bidirectional: bool) -> dict[str, Any]:
    return {
        "mode": mode,
        "state_size": hidden_size,
        "num_layers": num_layers,
        "p": dropout,
        "bidirectional": bidirectional,
    }


class RNN(_Fused):
    """Layers that compute what `RNNCell` does, with the `activation` "relu" or "tanh". See `LSTM` for the rest."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, None, i2h_bias_initializer, h2h_bias_initializer
        settings = _settings(f"rnn_{activation}", hidden_size, num_layers, dropout, bidirectional)
        super().__init__(layout, input_size, dtype, rnn.Weights(*inits), settings, **kwargs)


class LSTM(_Fused):
    """Layers that compute what `LSTMCell` does, for a whole batch of sequences at once, and much faster.

    `layer(inputs)` starts from zeros and returns the outputs. `layer(inputs, states)` also returns the last states,
    which have the axes (layers x directions, batch, width). `dropout` acts between layers. With the keyword
    `use_sequence_length=True`, each call takes a `sequence_length`: padding then gives zeros, and changes no state.
    If `input_size` is 0, the first batch decides it. `nd.RNN` describes the projection and the clipping.
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        matrices = i2h_weight_initializer, h2h_weight_initializer, h2r_weight_initializer
        initializers = rnn.Weights(*matrices, i2h_bias_initializer, h2h_bias_initializer)
        settings = _settings("lstm", hidden_size, num_layers, dropout, bidirectional) | {
            "projection_size": projection_size or None,
            "lstm_state_clip_min": state_clip_min,
            "lstm_state_clip_max": state_clip_max,
            "lstm_state_clip_nan": state_clip_nan,
        }
        super().__init__(layout, input_size, dtype, initializers, settings, **kwargs)


class GRU(_Fused):
    """Layers that compute what `GRUCell` does. See `LSTM` for the rest."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, None, i2h_bias_initializer, h2h_bias_initializer
        settings = _settings("gru", hidden_size, num_layers, dropout, bidirectional)
        super().__init__(layout, input_size, dtype, rnn.Weights(*inits), settings, **kwargs)
