"""The cell that runs all layers and steps as one operator."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from mxcy import initializer, symbol
from mxcy import ndarray as nd
from mxcy._checkpoints import Params
from mxcy.gluon.rnn._sequences import Timeline
from mxcy.gluon.rnn.base import StateInfo, Unrolled
from mxcy.ndarray import NDArray
from mxcy.ops.rnn import RNN
from mxcy.rnn._base import SIDES, BaseRNNCell, RNNParams
from mxcy.rnn._cells import GATE_NAMES, GRUCell, LSTMCell, RNNCell
from mxcy.rnn._containers import BidirectionalCell, DropoutCell, SequentialRNNCell

__all__ = ["FusedRNNCell"]


class FusedRNNCell(BaseRNNCell):
    """`sym.RNN` as a cell, with all weights in the vector `parameters`. It is the fastest, and takes no single steps.

    `mode` is "lstm", "gru", "rnn_tanh" or "rnn_relu", and also the default prefix. `dropout` acts between the layers.
    `unroll` returns the last states only with `get_next_state`.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._settings = {"state_size": num_hidden, "num_layers": num_layers, "bidirectional": bidirectional}
        self._settings |= {"mode": mode, "p": dropout, "state_outputs": get_next_state}  # type: ignore[dict-item]
        self._network, self._forget_bias = RNN(**self._settings), forget_bias
        self._gate_names = GATE_NAMES[mode.partition("_")[0]]
        init = initializer.FusedRNN(None, num_hidden, num_layers, mode, bidirectional, forget_bias)
        self._parameter = self.params.get("parameters", init=init)

    @property
    def state_info(self) -> StateInfo:
        """A dict for each state, whose axes are the layers and directions, the batch, and the units."""
        count = self._network.num_layers * self._network.directions
        return [{"shape": (count, 0, width), "__layout__": "LNC"} for width in self._network.state_widths]

    def _stems(self, layer: int) -> list[str]:
        return [f"{self._prefix}{direction}{layer}_" for direction in "lr"[: self._network.directions]]

    def _pieces(self, features: int) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Yield the name and shape of each gate's matrices and biases, in the order of the vector."""
        network = self._network
        stems = [stem for layer in range(network.num_layers) for stem in self._stems(layer)]
        for role in ("weight", "bias"):
            for stem, shapes in zip(stems, network.weight_shapes(features)):
                for side, matrix in zip(SIDES, shapes):
                    shape = (network.state_size, matrix[1]) if role == "weight" else (network.state_size,)
                    yield from ((f"{stem}{side}{gate}_{role}", shape) for gate in self._gate_names)

    def unpack_weights(self, args: Mapping[str, NDArray]) -> Params:
        """Return a new dict in which each gate of each layer has a matrix and a bias of its own."""
        result = dict(args)
        vector, start = result.pop(str(self._parameter.name)), 0
        without, with_one = (sum(math.prod(shape) for _, shape in self._pieces(count)) for count in (0, 1))
        features, rest = divmod(vector.size - without, with_one - without)
        if features < 1 or rest:
            raise ValueError(f"{self._parameter.name} has {vector.size} values, which does not fit {self._network}.")
        for name, shape in self._pieces(features):
            result[name] = vector[start : start + math.prod(shape)].reshape(shape).copy()
            start += math.prod(shape)
        return result

    def pack_weights(self, args: Mapping[str, NDArray]) -> Params:
        """Undo `unpack_weights`."""
        result, pieces = dict(args), []
        for name, shape in self._pieces(args[next(self._pieces(1))[0]].shape[1]):
            if result[name].shape != shape:
                raise ValueError(f"{name} has the shape {result[name].shape}, where {shape} is needed.")
            pieces.append(result.pop(name).reshape(-1))
        return result | {str(self._parameter.name): nd.concat(*pieces, dim=0)}

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        def swapped(sequence: Any) -> Any:
            return symbol.swapaxes(sequence, 0, 1) if timeline.axis else sequence

        arguments: dict[str, Any] = self._settings | {"name": f"{self._prefix}rnn"}
        output, *last_states = symbol.RNN(swapped(timeline.merged(inputs)), self._parameter, *states, **arguments)
        return swapped(output), last_states

    def unfuse(self) -> SequentialRNNCell:
        """Return a stack of plain cells that computes the same. Weights cross by `unpack_weights`, `pack_weights`."""
        network, stack = self._network, SequentialRNNCell()

        def cell(prefix: str) -> BaseRNNCell:
            if network.mode == "lstm":
                return LSTMCell(network.state_size, prefix, forget_bias=self._forget_bias)
            if network.mode == "gru":
                return GRUCell(network.state_size, prefix)
            return RNNCell(network.state_size, network.mode.removeprefix("rnn_"), prefix)

        for layer in range(network.num_layers):
            if layer and network.p:
                stack.add(DropoutCell(network.p, f"{self._prefix}_dropout{layer - 1}_"))
            ahead, *behind = map(cell, self._stems(layer))
            stack.add(BidirectionalCell(ahead, behind[0], None, f"{self._prefix}bi_l{layer}_") if behind else ahead)
        return stack
