"""Cells with no weights of their own, which change what passes through or around another cell."""

from collections.abc import Callable, Sequence
from typing import Any

from mxcy import ndarray as nd
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.gluon.rnn._sequences import Timeline, is_merged
from mxcy.gluon.rnn._steps import zoned_out
from mxcy.gluon.rnn.base import HybridRecurrentCell, RecurrentCell, StateInfo, Unrolled
from mxcy.ops.nn import Dropout

__all__ = ["DropoutCell", "ModifierCell", "ResidualCell", "ZoneoutCell"]


class DropoutCell(HybridRecurrentCell):
    """Dropout as a cell with no states, to go between others. It leaves padding as it finds it.

    `axes` share one choice. They are those of whatever it gets: one step, or in `unroll` perhaps the whole sequence.
    """

    def __init__(
        self,
        rate: float,
        axes: int | Sequence[int] = (),
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._rate, self._axes = rate, Dropout(p=rate, axes=axes).axes

    def _alias(self) -> str:
        return "dropout"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Return an empty list."""
        return []

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any]) -> Any:
        """Drop values, if in training."""
        return F.Dropout(inputs, p=self._rate, axes=self._axes, name=f"t{self._counter}_fwd"), states

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        inputs = timeline.formatted(inputs, merge)
        return (self(inputs, [])[0] if is_merged(inputs) else [self(step, [])[0] for step in inputs]), []

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"


class ModifierCell(HybridRecurrentCell):
    """The base of cells that wrap `base_cell`, and have its parameters and states."""

    def __init__(self, base_cell: RecurrentCell) -> None:
        super().__init__(prefix=base_cell.prefix + self._alias())
        self.base_cell = base_cell

    @property
    def params(self) -> ParameterDict:
        """The parameters of the wrapped cell."""
        return self.base_cell.params

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Describe the states of the wrapped cell."""
        return self.base_cell.state_info(batch_size)

    def begin_state(self, func: Callable[..., Any] | int = nd.zeros, **kwargs: Any) -> list[Any]:  # type: ignore[override]
        """Return the first states of the wrapped cell. A number in the place of `func` is the batch size."""
        return self.base_cell.begin_state(**{"func" if callable(func) else "batch_size": func}, **kwargs)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"


class ZoneoutCell(ModifierCell):
    """In training, each value of the output and of the states stays as it was, with the given probabilities."""

    _remembers = True
    _previous: Any = None

    def __init__(self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = Dropout(zoneout_outputs).p, Dropout(zoneout_states).p

    def _alias(self) -> str:
        return "zoneout"

    def reset(self) -> None:
        """Forget the last output."""
        super().reset()
        self._note(_previous=None)

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any]) -> Any:
        """Take one step."""
        output, next_states = self.base_cell(inputs, states)
        if self.zoneout_outputs:
            previous = F.zeros_like(output) if self._previous is None else self._previous
            output = zoned_out(F, self.zoneout_outputs, output, previous)
            self._note(_previous=output)
        return output, [zoned_out(F, self.zoneout_states, new, old) for new, old in zip(next_states, states)]


class ResidualCell(ModifierCell):
    """Adds the inputs to the output of `base_cell`."""

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any]) -> Any:
        """Take one step."""
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), states

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        outputs, states = self.base_cell.unroll(timeline.length, inputs, states, layout, merge, timeline.valid_length)
        inputs = timeline.formatted(timeline.masked(inputs), is_merged(outputs))
        return outputs + inputs if is_merged(outputs) else [a + b for a, b in zip(outputs, inputs)], states
