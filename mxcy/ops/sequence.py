"""Operators on batches of padded sequences. The first two axes are time and the batch, in the order `axis` says."""

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.composite import as_matrix, counting, shaped
from mxcy.ops.indexing import Take, Untake
from mxcy.ops.inference import Shape, Type, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register
from mxcy.ops.slicing import SliceAxis


def within(lengths: Value, steps: int, axis: int = 0) -> Value:
    """Return 1 for the steps that belong to each sequence and 0 for its padding, with time along `axis`."""
    # Looking the lengths up clips them, and refuses NaN.
    lengths, times = Take()(counting(lengths, 0, steps + 1), lengths), counting(lengths, 0, steps)
    return shaped(times, (steps, 1)) < lengths if axis == 0 else times < shaped(lengths, (lengths.size, 1))


def as_rows(data: Value) -> Value:
    """Return `data` with one row for each step of each sequence."""
    return as_matrix(data, 2)


class Sequential(Operator):
    """Subclasses have the attribute `axis`. The lengths may have any data type, and fractions are cut off."""

    inputs = ("data", "sequence_length")
    use_sequence_length: bool = False

    def check(self) -> None:
        if self.attributes["axis"] not in (0, 1):
            raise MXNetError(f"axis must be 0 or 1, not {self.attributes['axis']}.")

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs if self.use_sequence_length else ("data",)

    def relate(self, data: Shape, out: Shape) -> None:
        same_shape(data, out)

    def shapes(self, data: Shape, *others: Shape) -> None:
        self.relate(data, others[-1])
        if len(data) < 2:
            raise MXNetError(f"data has the shape {data[:]}, and needs an axis for time and one for the batch.")
        if self.use_sequence_length:
            others[0].require(data[1 - self.attributes["axis"]])

    def dtypes(self, data: Type, *others: Type) -> None:
        same_type(data, others[-1])
        if others[0].dtype is None:
            others[0].require(data.dtype)


@register("SequenceMask")
class SequenceMask(Sequential):
    """Put `value` in the place of each sequence's padding. Without `use_sequence_length` there is none."""

    value: float = 0.0
    axis: int = 0

    def gradient(self, grad: Value, data: Value, *others: Value) -> Gradients:
        return (self.replace(value=0)(grad, others[0]), None) if self.use_sequence_length else grad


@register("SequenceLast")
class SequenceLast(Sequential):
    """Return the last step of each sequence: that before its padding, with `use_sequence_length`."""

    axis: int = 0

    def relate(self, data: Shape, out: Shape) -> None:
        out.require(data[1 - self.axis], *data[2:])

    def final_slice(self, data: Value) -> SliceAxis:
        return SliceAxis(self.axis, data.shape[self.axis] - 1)

    def gradient(self, grad: Value, data: Value, *others: Value) -> Gradients:
        if not self.use_sequence_length:
            return self.final_slice(data).gradient(
                shaped(grad, (*data.shape[: self.axis], 1, *data.shape[self.axis + 1 :])), data, grad
            )
        matrix, rows = as_rows(data).shape, SequenceRows(self, data.shape[self.axis])(others[0])
        return shaped(Untake(matrix, 0, "raise")(shaped(grad, (rows.size, matrix[1])), rows), data.shape), None


@register("SequenceReverse")
class SequenceReverse(Sequential):
    """Reverse each sequence. With `use_sequence_length`, its padding stays where it is."""

    axis: int = 0

    def gradient(self, grad: Value, data: Value, *others: Value) -> Gradients:
        return (self(grad, others[0]), None) if self.use_sequence_length else self(grad)


class SequenceRows(Stepwise):
    """The rows of `as_rows(data)` that `reader` returns, for sequences that are padded to `steps`."""

    name = "_sequence_rows"
    inputs = ("sequence_length",)
    reader: Operator
    steps: int

    def shapes(self, lengths: Shape, out: Shape) -> None:
        out.require(lengths[0] * (1 if isinstance(self.reader, SequenceLast) else self.steps))

    def dtypes(self, lengths: Type, out: Type) -> None:
        out.require(np.int64)
