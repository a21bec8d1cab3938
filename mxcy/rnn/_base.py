"""What all symbolic cells have in common."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxcy import ndarray as nd
from mxcy import symbol
from mxcy._checkpoints import Params
from mxcy.gluon.rnn._sequences import Timeline
from mxcy.gluon.rnn.base import StateInfo, Unrolled, make_state
from mxcy.ndarray import NDArray
from mxcy.symbol import Symbol

__all__ = ["BaseRNNCell", "RNNParams", "rnn_unroll"]

SIDES = ("i2h", "h2h")


class RNNParams:
    """Variables by name. Cells that are given the same one share their weights."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Symbol] = {}

    def get(self, name: str, **kwargs: Any) -> Symbol:
        """Return the variable `name` behind the prefix. The first call makes it, with the keywords of `sym.var`."""
        if (key := self._prefix + name) not in self._params:
            self._params[key] = symbol.var(key, **kwargs)
        return self._params[key]


class BaseRNNCell:
    """One step of a recurrent network: `output, states = cell(inputs, states)`.

    Subclasses define `__call__` and `state_info`. `prefix` starts the names of the symbols and, without `params`, of
    the weights.
    """

    # What tells the gates apart in the names that `unpack_weights` gives.
    _gate_names: Sequence[str] = ()

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._prefix, self._params = prefix, RNNParams(prefix) if params is None else params
        self.reset()

    def reset(self) -> None:
        """Start the numbers in the symbols' names again. `unroll` does this itself."""
        self._counter = self._init_counter = -1

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> Unrolled:
        raise TypeError(f"{type(self).__name__} cannot take single steps. Use unroll, or define __call__.")

    @property
    def params(self) -> RNNParams:
        """The cell's variables."""
        return self._params

    @property
    def state_info(self) -> StateInfo:
        """A dict for each state, with its "shape" and its "__layout__". The batch has the length 0."""
        raise TypeError(f"{type(self).__name__} must define state_info.")

    @property
    def state_shape(self) -> list[tuple[int, ...]]:
        """The shape of each state."""
        return [info["shape"] for info in self.state_info]

    def begin_state(self, func: Callable[..., Any] = symbol.zeros, **kwargs: Any) -> list[Symbol]:
        """Return the states before the first step, each made by `func(name=..., shape=..., **kwargs)`."""
        states = []
        for info in self.state_info:
            self._init_counter += 1
            states.append(make_state(func, f"{self._prefix}begin_state_{self._init_counter}", info, kwargs))
        return states

    def _gate_parts(self) -> dict[str, list[str]]:
        """Return the names of each weight's gates."""
        return {
            f"{self._prefix}{side}_{role}": [f"{self._prefix}{side}{gate}_{role}" for gate in self._gate_names]
            for side in (SIDES if self._gate_names else ())
            for role in ("weight", "bias")
        }

    def unpack_weights(self, args: Mapping[str, NDArray]) -> Params:
        """Return a new dict in which each gate has a matrix and a bias of its own, as fused cells give them too."""
        result = dict(args)
        for whole, parts in self._gate_parts().items():
            array = result.pop(whole)
            rows = len(array) // len(parts)
            result |= {part: array[at * rows : (at + 1) * rows].copy() for at, part in enumerate(parts)}
        return result

    def pack_weights(self, args: Mapping[str, NDArray]) -> Params:
        """Undo `unpack_weights`."""
        result = dict(args)
        for whole, parts in self._gate_parts().items():
            result[whole] = nd.concat(*map(result.pop, parts), dim=0)
        return result

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: list[Symbol] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        """Take `length` steps over `inputs`, which is one symbol or a list of steps. Return the outputs and states.

        The outputs are one symbol if `merge_outputs` is True and a list if it is False; None takes what costs least.
        """
        self.reset()
        timeline = Timeline(length, inputs, layout, None)
        states = self.begin_state() if begin_state is None else begin_state
        outputs, states = self._unroll(timeline, inputs, states, layout, merge_outputs)
        return timeline.formatted(outputs, merge_outputs), states

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        outputs = []
        for step in timeline.steps(inputs):
            output, states = self(step, states)
            outputs.append(output)
        return outputs, states

    def _get_activation(self, inputs: Symbol, activation: Any, **kwargs: Any) -> Symbol:
        """Apply a function that is given by its name, or as a callable. Users' cells call this too."""
        if isinstance(activation, str):
            return symbol.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs, **kwargs)


def rnn_unroll(
    cell: BaseRNNCell,
    length: int,
    inputs: Any = None,
    begin_state: list[Symbol] | None = None,
    input_prefix: str = "",
    layout: str = "NTC",
) -> Unrolled:
    """`cell.unroll`. Without `inputs`, step 0 reads the variable `t0_data` behind `input_prefix`, and so on."""
    if inputs is None:
        inputs = [symbol.var(f"{input_prefix}t{time}_data") for time in range(length)]
    return cell.unroll(length, inputs, begin_state, layout)
