"""Operators that give the same values another shape or order, or repeat them."""

import abc
import math
from collections.abc import Sequence

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.elementwise import unbroadcast
from mxcy.ops.inference import UNKNOWN, Shape, Type, axis_of, same_type
from mxcy.ops.operator import Gradients, Operator, Value, register

MOST_AXES = 16


def distinct_axes(axes: Sequence[int], ndim: int) -> list[int]:
    """Return `axes` counted from the front, or raise if one is named twice."""
    counted = [axis_of(axis, ndim) for axis in axes]
    if len(set(counted)) < len(counted):
        raise MXNetError(f"{tuple(axes)} names an axis twice.")
    return counted


def _fill_in(dims: Sequence[int], size: int) -> list[int]:
    """If `size` determines the one unknown length among `dims`, put it in."""
    known = [length for length in dims if length is not UNKNOWN]
    if size is UNKNOWN or len(known) != len(dims) - 1 or 0 in known:
        return list(dims)
    return [size // math.prod(known) if length is UNKNOWN else length for length in dims]


class Reshaping(Operator):
    """The output has the first input's values in their order."""

    reshapes = True

    def relate(self, data: Shape, out: Shape, dims: Sequence[int]) -> None:
        out.require(*dims)
        data.require(*_fill_in(data[:], out.size))
        if data.size != out.size:
            raise MXNetError(f"the {data.size} values of the shape {data[:]} do not fill the shape {out[:]}.")

    def gradient(self, grad: Value, data: Value, *others: Value) -> Gradients:
        return grad.reshape(data.shape), *(None for _ in others[1:])


def _split_in_two(length: int, first: int, second: int) -> list[int]:
    if first == second == -1 or min(first, second) < -1:
        raise MXNetError(f"-4 splits an axis into two lengths, of which one may be -1, not into {first} and {second}.")
    parts = _fill_in([UNKNOWN if part == -1 else part for part in (first, second)], length)
    if length is not UNKNOWN and math.prod(parts) is not UNKNOWN and math.prod(parts) != length:
        raise MXNetError(f"an axis of the length {length} cannot be split into {first} and {second}.")
    return parts


@register("Reshape", "reshape")
class Reshape(Reshaping):
    """Return a copy of `data` in another shape. Besides lengths, `shape` may hold these codes.

    0 keeps the axis at this place. -1 takes the length that is left over. -2 keeps all remaining axes. -3 merges two
    axes. -4 splits an axis into the two lengths that follow, of which one may be -1. With `reverse`, codes and axes
    are matched from the right. `target_shape`, in which 0 is the length left over, and `keep_highest`, which keeps
    the first axis, are the older way to say the same.
    """

    shape: Ints = ()
    reverse: bool = False
    target_shape: Ints = ()
    keep_highest: bool = False

    def check(self) -> None:
        if not self.shape and not self.target_shape:
            raise MXNetError("the attribute 'shape' is required.")

    @property
    def codes(self) -> tuple[int, ...]:
        older = tuple(length or -1 for length in self.target_shape)
        return self.shape or ((0, *older[1:]) if self.keep_highest else older)

    def decode(self, source: Sequence[int]) -> list[int]:
        """Return the lengths that the codes stand for, with an unknown one for -1."""
        order = -1 if self.reverse else 1
        axes, codes = iter(source[::order]), iter(self.codes[::order])
        dims: list[int] = []
        try:
            for code in codes:
                if code > 0 or code == -1:
                    next(axes, None)
                    dims.append(UNKNOWN if code == -1 else code)
                elif code == 0:
                    dims.append(next(axes))
                elif code == -2:
                    dims += axes
                elif code == -3:
                    dims.append(next(axes) * next(axes))
                elif code == -4:
                    dims += _split_in_two(next(axes), next(codes), next(codes))
                else:
                    raise MXNetError(f"{code} is neither a length nor one of the codes 0, -1, -2, -3 and -4.")
        except StopIteration:
            raise MXNetError(f"the codes {self.codes} do not fit the axes of {tuple(source)}.") from None
        return dims[::order]

    def shapes(self, data: Shape, out: Shape) -> None:
        if min(self.codes) > 0:
            out.require(*self.codes)
        dims = self.decode(data[:])
        if data.complete and any(length is not UNKNOWN and length == 0 for length in dims):
            # Beside an empty axis any length would do for -1. It takes the one that the other axes leave.
            others = _fill_in([n if n is UNKNOWN else n or 1 for n in dims], math.prod(n or 1 for n in data))
            dims = [filled if length is UNKNOWN else length for length, filled in zip(dims, others)]
        dims = _fill_in(dims, data.size)
        if data.complete and any(length is UNKNOWN for length in dims):
            raise MXNetError(f"{self.codes} leaves a length open for the shape {data[:]}. Only one may be -1.")
        self.relate(data, out, dims)


@register("Flatten", "flatten")
class Flatten(Reshaping):
    """Return a copy of `data` as a matrix, in which all axes after the first are merged."""

    def shapes(self, data: Shape, out: Shape) -> None:
        self.relate(data, out, (data[0], math.prod(data[1:])))


@register("expand_dims")
class ExpandDims(Reshaping):
    """Return a copy of `data` with a new axis of the length 1 at the position `axis`."""

    axis: int

    def shapes(self, data: Shape, out: Shape) -> None:
        if out.dims is not None:
            axis = axis_of(self.axis, len(out))
            data.require(*out[:axis], *out[axis + 1 :])
        axis = axis_of(self.axis, len(data) + 1)
        out.require(*data[:axis], 1, *data[axis:])


@register("squeeze")
class Squeeze(Reshaping):
    """Return a copy of `data` without the axes `axis`, or without all axes of the length 1. One axis always stays."""

    axis: Ints | None = None

    def shapes(self, data: Shape, out: Shape) -> None:
        if self.axis is None:
            dropped = [axis for axis, length in enumerate(data) if length == 1]
        else:
            dropped = distinct_axes(self.axis, len(data))
            data.require(*(1 if axis in dropped else length for axis, length in enumerate(data)))
        self.relate(data, out, [length for axis, length in enumerate(data) if axis not in dropped] or (1,))


def _span(shape: Shape, begin: int | None, end: int | None) -> tuple[int, int]:
    ndim = len(shape)
    first, last = (at + ndim if at < 0 else at for at in (begin or 0, ndim if end is None else end))
    if not 0 <= first <= last <= ndim:
        raise MXNetError(f"{shape.label} has the shape {shape[:]}, with no axes from {begin} to {end}.")
    return first, last


@register("reshape_like")
class ReshapeLike(Reshaping):
    """Return a copy of `lhs` in the shape of `rhs`.

    With the other attributes, only the axes from `lhs_begin` to `lhs_end` are replaced, by those of `rhs` from
    `rhs_begin` to `rhs_end`.
    """

    inputs = ("lhs", "rhs")
    lhs_begin: int | None = None
    lhs_end: int | None = None
    rhs_begin: int | None = None
    rhs_end: int | None = None

    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        first, last = _span(lhs, self.lhs_begin, self.lhs_end)
        self.relate(lhs, out, lhs[:first] + rhs[slice(*_span(rhs, self.rhs_begin, self.rhs_end))] + lhs[last:])

    def dtypes(self, lhs: Type, rhs: Type, out: Type) -> None:
        same_type(lhs, out)


class Permuting(Operator):
    @abc.abstractmethod
    def order(self, ndim: int) -> list[int]:
        """Return the input's axis for each axis of the output."""

    def inverse(self, ndim: int) -> tuple[int, ...]:
        return tuple(map(self.order(ndim).index, range(ndim)))

    def shapes(self, data: Shape, out: Shape) -> None:
        if data.dims is not None:
            out.require(*(data[axis] for axis in self.order(len(data))))
        data.require(*(out[axis] for axis in self.inverse(len(out))))

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return Transpose(self.inverse(data.ndim))(grad)


@register("transpose")
class Transpose(Permuting):
    """Return a copy of `data` with its axes in the order `axes`, or else reversed."""

    axes: Ints = ()

    def order(self, ndim: int) -> list[int]:
        if self.axes and len(self.axes) != ndim:
            raise MXNetError(f"axes={self.axes} must name each of the {ndim} axes.")
        return distinct_axes(self.axes or range(ndim)[::-1], ndim)


@register("SwapAxis", "swapaxes")
class SwapAxis(Permuting):
    """Return a copy of `data` with the axes `dim1` and `dim2` exchanged."""

    dim1: int = 0
    dim2: int = 0

    def order(self, ndim: int) -> list[int]:
        first, second = axis_of(self.dim1, ndim), axis_of(self.dim2, ndim)
        return [{first: second, second: first}.get(axis, axis) for axis in range(ndim)]


@register("reverse", "flip")
class Reverse(Operator):
    """Reverse the order of the values along `axis`."""

    axis: Ints

    def shapes(self, data: Shape, out: Shape) -> None:
        super().shapes(data, out)
        distinct_axes(self.axis, len(data))

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return self(grad)


class Repeating(Operator):
    """The output holds each value of the first input several times."""

    @abc.abstractmethod
    def factors(self, data: tuple[int, ...], out: tuple[int, ...]) -> list[tuple[int, int]]:
        """Describe it as a broadcast: return pairs of lengths before and after, in the order of the values."""

    def broadcast(self, data: tuple[int, ...], out: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the shapes before and after that broadcast, without the axes that play no part."""
        before, after = zip(*([pair for pair in self.factors(data, out) if pair[1] != 1] or [(1, 1)]))
        if len(after) > MOST_AXES:
            raise MXNetError(f"{self.name}: making {out} from {data} takes more than {MOST_AXES} axes.")
        return before, after

    def gradient(self, grad: Value, data: Value, *others: Value) -> Gradients:
        before, after = self.broadcast(data.shape, grad.shape)
        return unbroadcast(grad.reshape(after), before).reshape(data.shape), *(None for _ in others[1:])


@register("tile")
class Tile(Repeating):
    """Repeat all of `data` `reps` times along each axis. The shorter of the two gets ones in front."""

    reps: Ints

    def check(self) -> None:
        if min(self.reps, default=0) < 0:
            raise MXNetError(f"reps={self.reps} holds a negative count.")

    def _paired(self, data: tuple[int, ...]) -> list[tuple[int, int]]:
        missing = len(self.reps) - len(data)
        return list(zip((1,) * -missing + self.reps, (1,) * missing + data))

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*(count * length for count, length in self._paired(data[:])))

    def factors(self, data: tuple[int, ...], out: tuple[int, ...]) -> list[tuple[int, int]]:
        return [pair for count, length in self._paired(data) for pair in ((1, count), (length, length))]


@register("repeat")
class Repeat(Repeating):
    """Repeat each value `repeats` times along `axis`. With no `axis`, the result is flat."""

    repeats: int
    axis: int | None = None

    def check(self) -> None:
        if self.repeats < 0:
            raise MXNetError(f"repeats cannot be {self.repeats}.")

    def shapes(self, data: Shape, out: Shape) -> None:
        dims = [data.size] if self.axis is None else list(data)
        dims[axis_of(self.axis or 0, len(dims))] *= self.repeats
        out.require(*dims)

    def factors(self, data: tuple[int, ...], out: tuple[int, ...]) -> list[tuple[int, int]]:
        after = len(data) if self.axis is None else axis_of(self.axis, len(data)) + 1
        outer, inner = math.prod(data[:after]), math.prod(data[after:])
        return [(outer, outer), (1, self.repeats), (inner, inner)]


class Broadcast(Repeating):
    def stretch(self, data: Shape, out: Shape, lengths: dict[int, int]) -> None:
        """Give the axes in `lengths` their new lengths, and keep the others."""
        dims = tuple(lengths.get(axis, length) for axis, length in enumerate(data))
        out.require(*dims)
        if any(length is not UNKNOWN and length not in (1, wanted) for length, wanted in zip(data, dims)):
            raise MXNetError(f"the shape {data[:]} cannot become {dims}: only axes of the length 1 are repeated.")

    def factors(self, data: tuple[int, ...], out: tuple[int, ...]) -> list[tuple[int, int]]:
        return list(zip((1,) * (len(out) - len(data)) + data, out))


@register("broadcast_to")
class BroadcastTo(Broadcast):
    """Repeat the axes of the length 1 so that the result has `shape`, in which 0 keeps a length."""

    shape: Ints = ()

    def shapes(self, data: Shape, out: Shape) -> None:
        if len(self.shape) < len(data):
            raise MXNetError(f"the shape {data[:]} has more axes than {self.shape}.")
        padded = Shape(data.label, (1,) * (len(self.shape) - len(data)) + data[:])
        self.stretch(padded, out, {axis: length for axis, length in enumerate(self.shape) if length})


@register("broadcast_axis", "broadcast_axes")
class BroadcastAxis(Broadcast):
    """Repeat the axes `axis`, which have the length 1, to the lengths `size`."""

    axis: Ints = ()
    size: Ints = ()

    def check(self) -> None:
        if len(self.axis) != len(self.size):
            raise MXNetError(f"axis={self.axis} and size={self.size} must be equally long.")

    def shapes(self, data: Shape, out: Shape) -> None:
        self.stretch(data, out, dict(zip(distinct_axes(self.axis, len(data)), self.size)))


@register("broadcast_like")
class BroadcastLike(Broadcast):
    """Repeat the axes of the length 1 in `lhs` to the shape of `rhs`, or only `lhs_axes` to its `rhs_axes`."""

    inputs = ("lhs", "rhs")
    lhs_axes: Ints | None = None
    rhs_axes: Ints | None = None

    def check(self) -> None:
        if len(self.lhs_axes or ()) != len(self.rhs_axes or ()):
            raise MXNetError(f"lhs_axes={self.lhs_axes} and rhs_axes={self.rhs_axes} must be equally long.")

    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        if self.lhs_axes and self.rhs_axes:
            lengths = [rhs[axis_of(axis, len(rhs))] for axis in self.rhs_axes]
            self.stretch(lhs, out, dict(zip(distinct_axes(self.lhs_axes, len(lhs)), lengths)))
        elif len(lhs) > len(rhs):
            raise MXNetError(f"the shape {lhs[:]} has more axes than {rhs[:]}.")
        else:
            self.stretch(Shape(lhs.label, (1,) * (len(rhs) - len(lhs)) + lhs[:]), out, dict(enumerate(rhs)))

    def dtypes(self, lhs: Type, rhs: Type, out: Type) -> None:
        same_type(lhs, out)
