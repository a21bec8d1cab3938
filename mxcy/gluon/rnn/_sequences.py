"""A batch of sequences comes as one array or symbol, or as a list with one for each step."""

from typing import Any

from mxcy import ndarray as nd
from mxcy import symbol
from mxcy.ndarray import NDArray
from mxcy.numpy._handles import as_numpy
from mxcy.symbol import Symbol
from mxcy.util import is_np_shape


def time_axis(layout: str) -> int:
    if layout[:2] not in ("TN", "NT"):
        raise ValueError(f"The layout must start with time and the batch, as 'TNC' and 'NTC' do, and is {layout!r}.")
    return layout.index("T")


def unknown_length() -> int:
    """Return what stands for a batch size that a symbol infers."""
    return -1 if is_np_shape() else 0


def is_merged(sequence: Any) -> bool:
    return isinstance(sequence, NDArray) or (isinstance(sequence, Symbol) and len(sequence) == 1)


def namespace_of(sequence: Any) -> Any:
    return symbol if isinstance(sequence if is_merged(sequence) else sequence[0], Symbol) else nd


class Timeline:
    """Converts between the two forms, for sequences of one length and layout, and knows their padding."""

    def __init__(self, length: int | None, inputs: Any, layout: str, valid_length: Any) -> None:
        self.axis, self.valid_length = time_axis(layout), valid_length
        found = inputs.shape[self.axis] if isinstance(inputs, NDArray) else length if is_merged(inputs) else len(inputs)
        if not found or length not in (None, found):
            raise ValueError(f"Cannot unroll {length} steps over inputs that have {found}.")
        self.length, self.F = found, namespace_of(inputs)
        self._is_numpy = getattr(inputs if is_merged(inputs) else inputs[0], "_is_numpy", False)

    def shown(self, value: Any) -> Any:
        """Return `value` with `mx.np` arrays in it, if the inputs were such."""
        return as_numpy(value) if self._is_numpy else value

    def steps(self, sequence: Any) -> list[Any]:
        if not is_merged(sequence):
            return list(sequence)
        parts = self.F.split(sequence, axis=self.axis, num_outputs=self.length, squeeze_axis=True)
        return [parts] if self.length == 1 else list(parts)

    def merged(self, sequence: Any) -> Any:
        return sequence if is_merged(sequence) else self.F.stack(*sequence, axis=self.axis)

    def formatted(self, sequence: Any, merge: bool | None) -> Any:
        """None leaves the form as it is."""
        return sequence if merge is None else self.merged(sequence) if merge else self.steps(sequence)

    def masked(self, sequence: Any) -> Any:
        """Put zeros in the place of any padding, which merges the sequence."""
        if self.valid_length is None:
            return sequence
        return self.F.SequenceMask(self.merged(sequence), self.valid_length, True, axis=self.axis)

    def reversed(self, sequence: Any) -> list[Any]:
        """Return the steps backwards, with any padding still at the end."""
        steps = self.steps(sequence)
        if self.valid_length is None:
            return steps[::-1]
        turned = self.F.SequenceReverse(self.F.stack(*steps), self.valid_length, True)
        return Timeline(self.length, turned, "TNC", None).steps(turned)

    def last(self, steps: tuple[Any, ...]) -> Any:
        """Return each sequence's value at its last step before the padding."""
        if self.valid_length is None:
            return steps[-1]
        return self.F.SequenceLast(self.F.stack(*steps), self.valid_length, True)

    def zero_states(self, cell: Any, inputs: Any) -> list[Any]:
        """Return the states with which `cell` starts on `inputs`."""
        if self.F is symbol:
            weights = cell.collect_params().values()
            dtype = next((each.dtype for each in weights), "float32")
            return cell.begin_state(batch_size=unknown_length(), func=symbol.zeros, dtype=dtype)
        first, axis = (inputs, 1 - self.axis) if is_merged(inputs) else (inputs[0], 0)
        return cell.begin_state(batch_size=first.shape[axis], func=nd.zeros, ctx=first.context, dtype=first.dtype)
