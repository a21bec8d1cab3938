"""What all recurrent cells have in common."""

from collections.abc import Callable
from typing import Any, TypeAlias

from mxcy import ndarray as nd
from mxcy._core import logbook
from mxcy.gluon.block import Block
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.gluon.rnn._sequences import Timeline
from mxcy.util import as_chosen

__all__ = ["HybridRecurrentCell", "RecurrentCell"]

StateInfo: TypeAlias = list[dict[str, Any]]
# The outputs, and the states after them.
Unrolled: TypeAlias = tuple[Any, list[Any]]


def make_state(func: Callable[..., Any], name: str, info: dict[str, Any] | None, options: dict[str, Any]) -> Any:
    """Call `func` with an item of `state_info`, less its annotations."""
    options = {key: value for key, value in (info or {}).items() if key[:2] != "__"} | options
    # The functions of `mx.np` take no name.
    state = func(**options) if "numpy" in str(getattr(func, "__module__", "")) else func(name=name, **options)
    return as_chosen(state) if isinstance(state, nd.NDArray) else state


class RecurrentCell(Block):
    """One step of a recurrent network: `output, states = cell(inputs, states)`. Subclasses define `state_info`."""

    # Whether a step depends on earlier ones through more than the states.
    _remembers = False
    # Steps taken and states made since `reset`, less one. They go into the names of symbols.
    _counter = _init_counter = -1

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)

    def _note(self, **values: Any) -> None:
        """Set attributes that change from step to step. An assignment would drop the compiled graphs."""
        if self._remembers:
            logbook.spoil("a cell remembers earlier steps")
        vars(self).update(values)

    def reset(self) -> None:
        """Forget the current sequence, here and in all cells below. `unroll` does this itself."""
        self._note(_counter=-1, _init_counter=-1)
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Return a dict for each state, with its "shape" and its "__layout__"."""
        raise TypeError(f"{type(self).__name__} must define state_info.")

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = nd.zeros, **kwargs: Any) -> list[Any]:
        """Return the states before the first step, each made by `func(name=..., shape=..., **kwargs)`."""
        states = []
        for info in self.state_info(batch_size):
            self._note(_init_counter=self._init_counter + 1)
            states.append(make_state(func, f"{self._prefix}begin_state_{self._init_counter}", info, kwargs))
        return states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: list[Any] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> Unrolled:
        """Take `length` steps over `inputs`, which is one array or a list of steps. Return the outputs and states.

        The outputs are one array if `merge_outputs` is True and a list if it is False; None takes what costs least.
        With `valid_length`, the outputs at each sequence's padding are 0, and its states are those before the padding.
        """
        self.reset()
        timeline = Timeline(length, inputs, layout, valid_length)
        states = timeline.zero_states(self, inputs) if begin_state is None else begin_state
        outputs, states = self._unroll(timeline, inputs, states, layout, merge_outputs)
        return timeline.shown((timeline.formatted(outputs, merge_outputs), states))

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        outputs, history = [], []
        for step in timeline.steps(inputs):
            output, states = self(*timeline.shown((step, states)))
            outputs.append(output)
            history.append(states)
        return timeline.masked(outputs), list(map(timeline.last, zip(*history)))

    def _get_activation(self, F: Any, inputs: Any, activation: Any, **kwargs: Any) -> Any:
        """Apply a function that is given by its name, or as a block or other callable. Users' cells call this too."""
        if isinstance(activation, str):
            return F.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs)

    def forward(self, inputs: Any, states: list[Any]) -> Any:
        """Take one step: return the output for a batch of `inputs`, and the next states."""
        self._note(_counter=self._counter + 1)
        return super().forward(inputs, states)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell that defines `hybrid_forward(F, inputs, states, **parameters)`."""

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:  # type: ignore[override]
        """Compile one step. A graph has no memory, so of a cell that needs one only the parts are compiled."""
        if any(getattr(block, "_remembers", False) for _, block in self._walk()):
            Block.hybridize(self, active, **kwargs)
        else:
            super().hybridize(active, **kwargs)
