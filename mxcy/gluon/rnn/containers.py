"""Cells that are made of several others. Their states are those of their parts, one after the other."""

import itertools
from collections.abc import Iterator
from typing import Any

from mxcy.gluon.rnn._sequences import Timeline
from mxcy.gluon.rnn.base import HybridRecurrentCell, RecurrentCell, StateInfo, Unrolled

__all__ = ["BidirectionalCell", "HybridSequentialRNNCell", "SequentialRNNCell"]


def shares_of(owner: object, states: list[Any], counts: list[int]) -> list[list[Any]]:
    """Cut `states` into runs of the given lengths."""
    if len(states) != sum(counts):
        raise ValueError(f"{type(owner).__name__} has {sum(counts)} states, and got {len(states)}.")
    return [states[end - count : end] for count, end in zip(counts, itertools.accumulate(counts))]


class _Composite(RecurrentCell):
    @property
    def _cells(self) -> list[Any]:
        return list(self._children.values())

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Return the descriptions of all parts' states."""
        return [info for cell in self._cells for info in cell.state_info(batch_size)]

    def begin_state(self, *args: Any, **kwargs: Any) -> list[Any]:
        """Return the first states of all parts. The arguments are those of `RecurrentCell.begin_state`."""
        return [state for cell in self._cells for state in cell.begin_state(*args, **kwargs)]

    def _with_states(self, states: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
        """Pair each part with its share of `states`."""
        return zip(self._cells, shares_of(self, states, [len(cell.state_info()) for cell in self._cells]))


class _Stacked(_Composite):
    def add(self, cell: RecurrentCell) -> None:
        """Put `cell` on top of the others."""
        self.register_child(cell)

    def __len__(self) -> int:
        return len(self._children)

    def __getitem__(self, position: int) -> Any:
        return self._cells[position]

    def _step(self, inputs: Any, states: list[Any]) -> Unrolled:
        next_states: list[Any] = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            next_states += own
        return inputs, next_states

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        last_states: list[Any] = []
        for position, (cell, own) in enumerate(self._with_states(states), 1):
            wanted = merge if position == len(self) else None
            inputs, own = cell.unroll(timeline.length, inputs, own, layout, wanted, timeline.valid_length)
            last_states += own
        return inputs, last_states


class SequentialRNNCell(_Stacked):
    """A stack of cells, each of which takes the output of the one below."""

    def forward(self, inputs: Any, states: list[Any]) -> Any:
        """Take one step through all cells."""
        return self._step(inputs, states)


class HybridSequentialRNNCell(_Stacked, HybridRecurrentCell):
    """A stack of hybrid cells, each of which takes the output of the one below."""

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any]) -> Any:
        """Take one step through all cells."""
        return self._step(inputs, states)


class BidirectionalCell(_Composite, HybridRecurrentCell):
    """Unrolls `l_cell` forwards and `r_cell` backwards, and joins their outputs. `output_prefix` names those."""

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self.l_cell, self.r_cell, self._output_prefix = l_cell, r_cell, output_prefix

    def forward(self, inputs: Any, states: list[Any]) -> Any:
        """Raise an error, since the backward cell needs the whole sequence."""
        raise TypeError("A BidirectionalCell cannot take single steps. Use unroll.")

    def _unroll(self, timeline: Timeline, inputs: Any, states: list[Any], layout: str, merge: bool | None) -> Unrolled:
        steps = timeline.steps(inputs)
        (ahead, ahead_states), (behind, behind_states) = (
            cell.unroll(timeline.length, order, own, layout, False, timeline.valid_length)
            for (cell, own), order in zip(self._with_states(states), (steps, timeline.reversed(steps)))
        )
        outputs = [
            timeline.F.concat(*pair, dim=1, name=f"{self._output_prefix}t{time}")
            for time, pair in enumerate(zip(ahead, timeline.reversed(behind)))
        ]
        is_one = merge is None and timeline.valid_length is not None
        return timeline.merged(outputs) if is_one else outputs, [*ahead_states, *behind_states]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(forward={self.l_cell}, backward={self.r_cell})"
