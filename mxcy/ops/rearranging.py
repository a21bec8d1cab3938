"""Operators that put a border around an array, move blocks of it between axes, or cut it into unequal parts."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Literal

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.composite import Composite, counting, shaped
from mxcy.ops.elementwise import Full
from mxcy.ops.indexing import Take
from mxcy.ops.inference import UNKNOWN, Shape, axis_of
from mxcy.ops.operator import Gradients, Value, register
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Concat, SliceAssign, SliceAxis, Unslice, with_length

_MOST_PARTS = 1 << 20


@register("Pad", "pad")
class Pad(Composite):
    """Put a border around `data`. `pad_width` holds the widths before and after each axis in turn.

    The border holds `constant_value` with `mode="constant"`, the nearest value with "edge", and with "reflect" the
    mirror image of the values beside the nearest one.
    """

    mode: Literal["constant", "edge", "reflect"]
    pad_width: Ints
    constant_value: float = 0.0

    def check(self) -> None:
        if len(self.pad_width) % 2 or min(self.pad_width, default=0) < 0:
            raise MXNetError(f"pad_width={self.pad_width} must hold two widths for each axis, none of them negative.")

    @property
    def widths(self) -> list[tuple[int, int]]:
        return list(zip(self.pad_width[::2], self.pad_width[1::2]))

    def shapes(self, data: Shape, out: Shape) -> None:
        if len(data) != len(self.widths):
            raise MXNetError(f"pad_width={self.pad_width} must hold two widths for each axis of {data[:]}.")
        out.require(*(length + sum(pair) for length, pair in zip(data, self.widths)))
        for length, pair in zip(data, self.widths):
            needed = {"constant": 0, "edge": 1, "reflect": max(pair) + 1}[self.mode]
            if any(pair) and length < needed:
                raise MXNetError(f"an axis of the length {length} is too short for a {self.mode} border of {pair}.")

    def compose(self, data: Value) -> Value:
        if self.mode == "constant":
            shape = tuple(length + sum(pair) for length, pair in zip(data.shape, self.widths))
            begin = self.pad_width[::2]
            end = tuple(map(sum, zip(begin, data.shape)))
            if self.constant_value == 0:
                return Unslice(begin, end, (), shape)(data)
            border = data._apply(Full(shape, data._spec.ctx, data.dtype, self.constant_value), ())
            return SliceAssign(begin, end)(border, data)
        for axis, (before, after) in reversed(list(enumerate(self.widths))):
            if before or after:
                last = data.shape[axis] - 1
                positions = counting(data, -before, last + 1 + after)
                data = Take(axis)(data, positions if self.mode == "edge" else last - abs(last - abs(positions)))
        return data


class Blocking(Composite):
    block_size: int

    def check(self) -> None:
        if self.block_size < 1:
            raise MXNetError(f"block_size must be positive, not {self.block_size}.")

    def divided(self, data: Shape, axis: int, divisor: int) -> int:
        if data[axis] is not UNKNOWN and data[axis] % divisor:
            raise MXNetError(f"axis {axis} of the shape {data[:]} is not a multiple of {divisor}.")
        return data[axis] // divisor


@register("depth_to_space")
class DepthToSpace(Blocking):
    """Spread the channels of (batch, channel, height, width) over squares with sides of `block_size`."""

    def shapes(self, data: Shape, out: Shape) -> None:
        data.require(*(UNKNOWN,) * 4)
        side = self.block_size
        out.require(data[0], self.divided(data, 1, side * side), data[2] * side, data[3] * side)

    def compose(self, data: Value) -> Value:
        (batch, depth, height, width), side = data.shape, self.block_size
        blocks = shaped(data, (batch, side, side, depth // side**2, height, width))
        return shaped(Transpose((0, 3, 4, 1, 5, 2))(blocks), (batch, depth // side**2, height * side, width * side))


@register("space_to_depth")
class SpaceToDepth(Blocking):
    """Gather squares with sides of `block_size` into the channels. It undoes `depth_to_space`."""

    def shapes(self, data: Shape, out: Shape) -> None:
        data.require(*(UNKNOWN,) * 4)
        side = self.block_size
        out.require(data[0], data[1] * side * side, self.divided(data, 2, side), self.divided(data, 3, side))

    def compose(self, data: Value) -> Value:
        (batch, depth, height, width), side = data.shape, self.block_size
        blocks = shaped(data, (batch, depth, height // side, side, width // side, side))
        return shaped(Transpose((0, 3, 5, 1, 2, 4))(blocks), (batch, depth * side**2, height // side, width // side))


@register("_split_v2")
class SplitAt(Composite):
    """Cut `data` along `axis` into parts that start at `indices`, of which the first is 0, or into `sections`.

    If those cannot be equal, the first ones are longer by one.
    """

    indices: Ints
    axis: int = 1
    squeeze_axis: bool = False
    sections: int = 0

    def check(self) -> None:
        if not 0 <= self.sections <= _MOST_PARTS or not (self.sections or self.indices):
            raise MXNetError(f"needs indices, or between 1 and {_MOST_PARTS} sections.")
        if not self.sections and (self.indices[0] or list(self.indices) != sorted(self.indices)):
            raise MXNetError(f"the parts must start at 0 and then at rising positions, not at {self.indices}.")

    @property
    def outputs(self) -> tuple[str, ...]:
        count = self.sections or len(self.indices)
        return ("output",) if count == 1 else tuple(f"output{position}" for position in range(count))

    def bounds(self, length: int) -> list[tuple[int, int]]:
        starts: Sequence[int] = self.indices
        if self.sections:
            size, longer = length // self.sections, length % self.sections
            starts = [size * part + min(part, longer) for part in range(self.sections)]
        return list(itertools.pairwise([*starts, length]))

    def part_shape(self, shape: tuple[int, ...], length: int) -> tuple[int, ...]:
        axis = axis_of(self.axis, len(shape))
        if not self.squeeze_axis:
            return with_length(shape, axis, length)
        if length is not UNKNOWN and length != 1:
            raise MXNetError(f"squeeze_axis needs parts of the length 1, and one has {length}.")
        return shape[:axis] + shape[axis + 1 :] or (1,)

    def shapes(self, data: Shape, *parts: Shape) -> None:
        length = data[axis_of(self.axis, len(data))]
        if not self.sections and length is not UNKNOWN and self.indices[-1] > length:
            raise MXNetError(f"an axis of the length {length} cannot be cut at {self.indices[-1]}.")
        for part, (begin, end) in zip(parts, self.bounds(length)):
            part.require(*self.part_shape(data[:], end - begin))

    def compose(self, data: Value) -> Value:
        return [
            shaped(SliceAxis(self.axis, begin, end)(data), self.part_shape(data.shape, end - begin))
            for begin, end in self.bounds(data.shape[self.axis])
        ]

    def gradient(self, *values: Value) -> Gradients:
        data = values[len(values) // 2]
        axis = axis_of(self.axis, data.ndim)
        parts = zip(values, self.bounds(data.shape[axis]))
        return Concat(axis)(*(shaped(grad, with_length(data.shape, axis, end - begin)) for grad, (begin, end) in parts))


def split_v2(ary: Value, indices_or_sections: int | Sequence[int], axis: int = 0, squeeze_axis: bool = False) -> Value:
    """Cut `ary` along `axis` into a number of equal parts, or at the given positions.

    `squeeze_axis` drops that axis from parts of the length 1.
    """
    if isinstance(indices_or_sections, Iterable):
        return SplitAt((0, *indices_or_sections), axis, squeeze_axis)(ary)
    op = SplitAt((), axis, squeeze_axis, indices_or_sections)
    if hasattr(ary, "shape") and (length := ary.shape[axis_of(axis, ary.ndim)]) % op.sections:
        raise ValueError(f"An axis of the length {length} cannot be cut into {op.sections} equal parts.")
    return op(ary)
