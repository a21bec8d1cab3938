"""Convolutional cells, an LSTM cell with a projection, and dropout that keeps its choice for a whole sequence."""

from typing import Any

from mxcy import ndarray as nd
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.gluon.rnn import ModifierCell, RecurrentCell, _convolutional
from mxcy.gluon.rnn._convolutional import *  # noqa: F403
from mxcy.gluon.rnn._sequences import Timeline
from mxcy.gluon.rnn.base import Unrolled
from mxcy.gluon.rnn.cells import _LongShortTerm
from mxcy.ops.nn import Dropout

__all__ = ["LSTMPCell", "VariationalDropoutCell"]
__all__ += _convolutional.__all__


class LSTMPCell(_LongShortTerm):
    """An `LSTMCell` whose output, which is also its first state, is projected to `projection_size` values."""

    _stem = "lstmp"

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        h2r_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._make_parameters(
            (projection_size, hidden_size),
            input_size,
            i2h_weight=i2h_weight_initializer,
            h2h_weight=h2h_weight_initializer,
            h2r_weight=h2r_weight_initializer,
            i2h_bias=i2h_bias_initializer,
            h2h_bias=h2h_bias_initializer,
        )


class VariationalDropoutCell(ModifierCell):
    """Drops the same values at every step: of the inputs, of the first state, and of the output.

    The choice holds until `reset`, which `unroll` calls itself.
    """

    _remembers = True

    def __init__(
        self, base_cell: RecurrentCell, drop_inputs: float = 0.0, drop_states: float = 0.0, drop_outputs: float = 0.0
    ) -> None:
        super().__init__(base_cell)
        rates = [Dropout(rate).p for rate in (drop_inputs, drop_states, drop_outputs)]
        self.drop_inputs, self.drop_states, self.drop_outputs = rates
        self._masks: dict[str, Any] = {}

    def _alias(self) -> str:
        return "vardrop"

    def reset(self) -> None:
        """Choose anew at the next step."""
        super().reset()
        self._masks.clear()

    def _dropped(self, F: Any, role: str, rate: float, value: Any) -> Any:
        if rate and role not in self._masks:
            # Off the tape, so that a mask can outlive a backward pass.
            self._masks[role] = F.Dropout(F.ones_like(value.detach() if F is nd else value), p=rate)
        return value * self._masks[role] if rate else value

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any]) -> Any:
        """Take one step."""
        states = [*(self._dropped(F, "state", self.drop_states, first) for first in states[:1]), *states[1:]]
        output, states = self.base_cell(self._dropped(F, "inputs", self.drop_inputs, inputs), states)
        return self._dropped(F, "output", self.drop_outputs, output), states

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        if self.drop_states:
            return super()._unroll(timeline, inputs, states, layout, merge)
        inputs = timeline.F.Dropout(timeline.merged(inputs), p=self.drop_inputs, axes=(timeline.axis,))
        outputs, states = self.base_cell.unroll(timeline.length, inputs, states, layout, True, timeline.valid_length)
        return timeline.F.Dropout(outputs, p=self.drop_outputs, axes=(timeline.axis,)), states
