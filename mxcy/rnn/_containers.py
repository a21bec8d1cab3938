"""Cells with no weights of their own, which join, wrap or stand between others."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mxcy import symbol
from mxcy._checkpoints import Params
from mxcy.gluon.rnn._sequences import Timeline, is_merged
from mxcy.gluon.rnn._steps import zoned_out
from mxcy.gluon.rnn.base import StateInfo, Unrolled
from mxcy.gluon.rnn.containers import shares_of
from mxcy.ndarray import NDArray
from mxcy.ops.nn import Dropout
from mxcy.rnn._base import BaseRNNCell, RNNParams
from mxcy.symbol import Symbol

__all__ = ["BidirectionalCell", "DropoutCell", "ModifierCell", "ResidualCell", "SequentialRNNCell", "ZoneoutCell"]


class _Composite(BaseRNNCell):
    """Its variables, states and weights are those of its parts, one after the other."""

    def __init__(self, params: RNNParams | None = None) -> None:
        self._cells: list[BaseRNNCell] = []
        super().__init__("", params)

    def _include(self, cell: BaseRNNCell) -> None:
        self._cells.append(cell)
        self.params._params.update(cell.params._params)

    def reset(self) -> None:
        """Reset this cell and its parts."""
        super().reset()
        for cell in self._cells:
            cell.reset()

    @property
    def state_info(self) -> StateInfo:
        """The descriptions of all parts' states."""
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, func: Callable[..., Any] = symbol.zeros, **kwargs: Any) -> list[Symbol]:
        """Return the first states of all parts."""
        return [state for cell in self._cells for state in cell.begin_state(func, **kwargs)]

    def unpack_weights(self, args: Mapping[str, NDArray]) -> Params:
        """Unpack the weights of all parts."""
        for cell in self._cells:
            args = cell.unpack_weights(args)
        return dict(args)

    def pack_weights(self, args: Mapping[str, NDArray]) -> Params:
        """Pack the weights of all parts."""
        for cell in self._cells:
            args = cell.pack_weights(args)
        return dict(args)

    def _with_states(self, states: list[Any]) -> Iterator[tuple[BaseRNNCell, list[Any]]]:
        return zip(self._cells, shares_of(self, states, [len(cell.state_info) for cell in self._cells]))


class SequentialRNNCell(_Composite):
    """A stack of cells, each of which takes the output of the one below. `params` collects their variables."""

    def add(self, cell: BaseRNNCell) -> None:
        """Put `cell` on top of the others."""
        self._include(cell)

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> Unrolled:
        next_states: list[Any] = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            next_states += own
        return inputs, next_states

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        last_states: list[Any] = []
        for cell, own in self._with_states(states):
            inputs, own = cell.unroll(timeline.length, inputs, own, layout, merge if cell is self._cells[-1] else None)
            last_states += own
        return inputs, last_states


class BidirectionalCell(_Composite):
    """Unrolls `l_cell` forwards and `r_cell` backwards, and joins their outputs. `output_prefix` names those.

    It cannot take single steps. The last states come as two lists, one for each cell.
    """

    def __init__(
        self, l_cell: BaseRNNCell, r_cell: BaseRNNCell, params: RNNParams | None = None, output_prefix: str = "bi_"
    ) -> None:
        super().__init__(params)
        self._output_prefix = output_prefix
        self._include(l_cell)
        self._include(r_cell)

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        steps = timeline.steps(inputs)
        (ahead, ahead_states), (behind, behind_states) = (
            cell.unroll(timeline.length, order, own, layout, merge)
            for (cell, own), order in zip(self._with_states(states), (steps, steps[::-1]))
        )
        if is_merged(ahead) and is_merged(behind):
            behind = symbol.reverse(behind, axis=timeline.axis)
            outputs = symbol.concat(ahead, behind, dim=2, name=f"{self._output_prefix}out")
        else:
            pairs = enumerate(zip(timeline.steps(ahead), timeline.reversed(behind)))
            outputs = [symbol.concat(*pair, dim=1, name=f"{self._output_prefix}t{time}") for time, pair in pairs]
        return outputs, [ahead_states, behind_states]


class DropoutCell(BaseRNNCell):
    """Dropout as a cell with no states, to go between others."""

    def __init__(self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None) -> None:
        super().__init__(prefix, params)
        self.dropout = Dropout(dropout).p

    @property
    def state_info(self) -> StateInfo:
        """An empty list."""
        return []

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> Unrolled:
        return symbol.Dropout(inputs, p=self.dropout) if self.dropout else inputs, states

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        inputs = timeline.formatted(inputs, merge)
        return (self(inputs, [])[0] if is_merged(inputs) else [self(step, [])[0] for step in inputs]), []


class ModifierCell(_Composite):
    """The base of cells that wrap `base_cell`, and have its variables and states."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__(base_cell.params)
        self.base_cell = base_cell
        self._include(base_cell)


class ZoneoutCell(ModifierCell):
    """In training, each value of the output and of the states stays as it was, with the given probabilities."""

    def __init__(self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = Dropout(zoneout_outputs).p, Dropout(zoneout_states).p

    def reset(self) -> None:
        """Forget the last output."""
        super().reset()
        self.prev_output: Symbol | None = None

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> Unrolled:
        output, next_states = self.base_cell(inputs, states)
        previous = symbol.zeros_like(output) if self.prev_output is None else self.prev_output
        self.prev_output = output = zoned_out(symbol, self.zoneout_outputs, output, previous)
        return output, [zoned_out(symbol, self.zoneout_states, new, old) for new, old in zip(next_states, states)]


def _with_inputs(output: Symbol, inputs: Symbol) -> Symbol:
    return symbol.elemwise_add(output, inputs, name=f"{output.name}_plus_residual")


class ResidualCell(ModifierCell):
    """Adds the inputs to the output of `base_cell`."""

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> Unrolled:
        output, states = self.base_cell(inputs, states)
        return _with_inputs(output, inputs), states

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        outputs, states = self.base_cell.unroll(timeline.length, inputs, states, layout, merge)
        inputs = timeline.formatted(inputs, is_merged(outputs))
        return _with_inputs(outputs, inputs) if is_merged(outputs) else list(map(_with_inputs, outputs, inputs)), states
