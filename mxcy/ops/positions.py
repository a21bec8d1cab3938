"""Operators that give, convert or write at positions in an array, beyond the common ones in `indexing`."""

import math

import numpy as np

from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.ops.attributes import Ints
from mxcy.ops.composite import Composite, counting, shaped
from mxcy.ops.elementwise import Convert, Stretch
from mxcy.ops.indexing import GatherND, Indexed, Pick, Put, Ravel, flat_rows
from mxcy.ops.inference import UNKNOWN, Shape, Type, axis_of, same_shape, same_type
from mxcy.ops.operator import Stepwise, Value, register
from mxcy.ops.ordering import ArgMax
from mxcy.ops.slicing import Stack
from mxcy.ops.unary import floor


class Describing(Stepwise):
    """The output says something about the input's shape, in int64."""

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(np.int64)


@register("shape_array")
class ShapeArray(Describing):
    """Return the shape of `data` as an int64 vector."""

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(len(data))


@register("size_array")
class SizeArray(Describing):
    """Return the number of values in `data` as an int64 array of the shape (1,)."""

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(1)


@register("_contrib_index_array")
class IndexArray(Composite, Describing):
    """Return the coordinates of each place in `data`, or only those along `axes`, in a new last axis."""

    axes: Ints | None = None

    def named(self, ndim: int) -> list[int]:
        return [axis_of(axis, ndim) for axis in self.axes or range(max(ndim, 1))]

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*data, len(self.named(len(data))))

    def compose(self, data: Value) -> Value:
        def along(axis: int) -> Value:
            length = data.shape[axis]
            return Stretch(data.shape)(shaped(counting(data, 0, length), (length, *(1,) * (data.ndim - axis - 1))))

        return Stack(-1)(*map(along, self.named(data.ndim)))


@register("_contrib_arange_like")
class ArangeLike(Composite):
    """Count from `start` by `step`, each value `repeat` times, in the shape of `data` or the length of its `axis`."""

    start: float = 0.0
    step: float = 1.0
    repeat: int = 1
    ctx: Context | None = None
    axis: int | None = None

    def check(self) -> None:
        if self.repeat < 1:
            raise MXNetError(f"repeat must be positive, not {self.repeat}.")

    def shape_for(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape if self.axis is None else (shape[axis_of(self.axis, len(shape))],)

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*self.shape_for(data[:]))

    def compose(self, data: Value) -> Value:
        shape = self.shape_for(data.shape)
        turns = floor(counting(data, 0, math.prod(shape), np.float64) / self.repeat)
        return shaped(Convert(data.dtype, self.ctx)(turns * self.step + self.start), shape)


class Raveling(Stepwise):
    shape: Ints

    def check(self) -> None:
        if not self.shape or min(self.shape[1:], default=1) < 1 or self.shape[0] < -1 or self.room > 2**62:
            raise MXNetError(f"shape needs positive lengths, of which the first may be -1, and is {self.shape}.")

    @property
    def room(self) -> int:
        return abs(math.prod(self.shape))

    @property
    def lengths(self) -> tuple[int, ...]:
        """The shape, with a first axis that was left open as long as it can be."""
        return (2**62 // self.room, *self.shape[1:]) if self.shape[0] == -1 else self.shape


@register("_ravel_multi_index", "ravel_multi_index")
class RavelMultiIndex(Raveling):
    """Return the flat positions in `shape` of the points whose coordinates lie along the first axis of `data`.

    The first length may be -1, which leaves it open. A point outside the shape is an error.
    """

    def shapes(self, data: Shape, out: Shape) -> None:
        data.require(len(self.shape), *data[1:])
        out.require(*(data[1:] or (1,)))


@register("_unravel_index", "unravel_index")
class UnravelIndex(Raveling):
    """Return the coordinates in `shape` of flat positions, along a new first axis. It undoes `ravel_multi_index`."""

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(len(self.shape), *data)


@register("argmax_channel")
class ArgMaxChannel(Composite):
    """Return the index of the largest value along axis 1."""

    def shapes(self, data: Shape, out: Shape) -> None:
        ArgMax(1).shapes(data, out)

    def dtypes(self, data: Type, out: Type) -> None:
        ArgMax(1).dtypes(data, out)

    def compose(self, data: Value) -> Value:
        return ArgMax(1)(data)


@register("batch_take")
class BatchTake(Composite, Indexed):
    """Return one value from each line of `a` along its last axis, at `indices`, which are clipped to that axis."""

    inputs = ("a", "indices")

    def shapes(self, data: Shape, indices: Shape, out: Shape) -> None:
        same_shape(indices, out)
        if len(data) < 2 or math.prod(data[:-1]) != indices.size:
            raise MXNetError(f"needs one index for each line of the shape {data[:]}, and got {indices[:]}.")

    def compose(self, data: Value, indices: Value) -> Value:
        lines = shaped(data, (indices.size, data.shape[-1]))
        return shaped(Pick()(lines, shaped(indices, (indices.size,))), indices.shape)


def _with_points(data: Value, points: Value, values: Value) -> Value:
    matrix, rows = flat_rows(data.shape, points)
    return shaped(Put()(shaped(data, matrix), rows, shaped(values, (rows.size, matrix[1]))), data.shape)


@register("fill_element_0index")
class FillElement(Composite):
    """Return the matrix `lhs` with one value of `mhs` in each row, in the column that `rhs` holds for the row."""

    inputs = ("lhs", "mhs", "rhs")

    def shapes(self, data: Shape, values: Shape, columns: Shape, out: Shape) -> None:
        data.require(UNKNOWN, UNKNOWN)
        same_shape(data, out)
        values.require(data[0])
        columns.require(data[0])

    def dtypes(self, data: Type, values: Type, columns: Type, out: Type) -> None:
        same_type(data, values, out)

    def compose(self, data: Value, values: Value, columns: Value) -> Value:
        checked = Ravel(data.shape[1:])(shaped(columns, (1, columns.size)))
        return _with_points(data, Stack()(counting(data, 0, data.shape[0]), checked), values)


@register("_scatter_set_nd")
class ScatterSetND(Composite):
    """Return `lhs`, whose shape is `shape`, with `rhs` in the places that `gather_nd` would read for `indices`."""

    inputs = ("lhs", "rhs", "indices")
    shape: Ints

    def shapes(self, data: Shape, values: Shape, indices: Shape, out: Shape) -> None:
        data.require(*self.shape)
        out.require(*self.shape)
        GatherND().shapes(data, indices, values)

    def dtypes(self, data: Type, values: Type, indices: Type, out: Type) -> None:
        same_type(data, values, out)

    def compose(self, data: Value, values: Value, indices: Value) -> Value:
        return _with_points(data, indices, values)


@register("_contrib_index_copy")
class IndexCopy(Put):
    """Return `old_tensor` with the items of `new_tensor` at `index_vector`. Of items for one row, the last stays."""

    inputs = ("old_tensor", "index_vector", "new_tensor")
