"""The part of the `shape` family that cuts arrays apart, and joins them."""

import abc
import itertools
from collections.abc import Sequence

from mxcy._core.array import Spec
from mxcy.base import CSR, DENSE, MXNetError
from mxcy.ops.attributes import Bounds, Ints, Scalar
from mxcy.ops.elementwise import full_like
from mxcy.ops.inference import UNKNOWN, Shape, Type, axis_of, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Value, register


def with_length(dims: Sequence[int], axis: int, length: int) -> tuple[int, ...]:
    return (*dims[:axis], length, *dims[axis + 1 :])


class Slicing(Operator):
    """The output is an evenly spaced selection along each axis of the first input."""

    @abc.abstractmethod
    def as_slice(self, data: Sequence[int], out: Sequence[int]) -> "Slice":
        """Return the `Slice` that does the same between these shapes."""

    def gradient(self, grad: Value, data: Value, *others: Value) -> Gradients:
        placed = Unslice(shape=data.shape, **self.as_slice(data.shape, grad.shape).attributes)(grad)
        return placed, *(None for _ in others[1:])


class Region(Operator):
    """An operator on the values that `data[begin[0]:end[0]:step[0], ...]` selects."""

    begin: Bounds
    end: Bounds
    step: Bounds = ()

    def check(self) -> None:
        if len(self.begin) != len(self.end) or len(self.step) not in (0, len(self.begin)):
            raise MXNetError(f"begin={self.begin}, end={self.end} and step={self.step} must be equally long.")
        if 0 in self.step:
            raise MXNetError("a step cannot be 0.")

    def _slices(self, dims: Sequence[int]) -> list[slice]:
        if len(self.begin) > len(dims):
            raise MXNetError(f"begin={self.begin} has more axes than the shape {tuple(dims)}.")
        named = [slice(*bounds) for bounds in itertools.zip_longest(self.begin, self.end, self.step)]
        return named + [slice(None)] * (len(dims) - len(named))

    def ranges(self, dims: Sequence[int]) -> list[range]:
        """Return the selected positions along each axis."""
        return [range(length)[part] for length, part in zip(dims, self._slices(dims))]

    def selected(self, dims: Sequence[int]) -> list[int]:
        """Return the shape of the selection."""
        parts = zip(dims, self._slices(dims))
        return [UNKNOWN if length is UNKNOWN else len(range(length)[part]) for length, part in parts]

    def read(self, data: Value) -> Value:
        return Slice(self.begin, self.end, self.step)(data)


@register("slice", "crop")
class Slice(Region, Slicing):
    """Return a copy of `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""

    def as_slice(self, data: Sequence[int], out: Sequence[int]) -> "Slice":
        return self

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*self.selected(data[:]))

    def storage(self, data: Spec) -> str:
        return CSR if data.stype == CSR and set(self.step) <= {None, 1} else DENSE


@register("slice_axis")
class SliceAxis(Slicing):
    """Return a copy of the positions along `axis` from `begin` up to `end`, or with None to the last one."""

    axis: int
    begin: int
    end: int | None = None

    def as_slice(self, data: Sequence[int], out: Sequence[int]) -> Slice:
        before = (None,) * axis_of(self.axis, len(data))
        return Slice((*before, self.begin), (*before, self.end))

    def shapes(self, data: Shape, out: Shape) -> None:
        axis = axis_of(self.axis, len(data))
        length = data[axis]
        first, last = (at + length if at < 0 else at for at in (self.begin, self.end or 0))
        last = length if self.end is None else last
        out.require(*with_length(data[:], axis, last - first))
        data.require(*with_length(out[:], axis, length))
        if not 0 <= first <= last <= length:
            raise MXNetError(f"axis {axis} of the shape {data[:]} has no positions from {self.begin} to {self.end}.")


@register("slice_like")
class SliceLike(Slicing):
    """Return a copy of `data`, cut down to the lengths that `shape_like` has along `axes`, or along all axes."""

    inputs = ("data", "shape_like")
    axes: Ints = ()

    def as_slice(self, data: Sequence[int], out: Sequence[int]) -> Slice:
        return Slice((0,) * len(out), tuple(out))

    def shapes(self, data: Shape, shape_like: Shape, out: Shape) -> None:
        if not self.axes and len(data) != len(shape_like):
            raise MXNetError(f"the shapes {data[:]} and {shape_like[:]} differ in their number of axes. Give axes.")
        cut = {axis_of(axis, len(data)) for axis in self.axes or range(len(data))}
        out.require(*(shape_like[axis] if axis in cut else length for axis, length in enumerate(data)))
        if any(out[axis] > data[axis] for axis in cut):
            raise MXNetError(f"the shape {data[:]} is too small to be cut to {out[:]}.")

    def dtypes(self, data: Type, shape_like: Type, out: Type) -> None:
        same_type(data, out)


class Unslice(Region):
    """Zeros of `shape`, with `data` in the region."""

    name = "_unslice"
    shape: Ints

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*self.shape)
        data.require(*self.selected(self.shape))

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return self.read(grad)


@register("_slice_assign", "_crop_assign")
class SliceAssign(Region):
    """Return `lhs` with `rhs` in place of the values that `slice` selects."""

    inputs = ("lhs", "rhs")

    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        same_shape(lhs, out)
        rhs.require(*self.selected(lhs[:]))

    def gradient(self, grad: Value, lhs: Value, rhs: Value, out: Value) -> Gradients:
        return self(grad, full_like(rhs, 0)), self.read(grad)


@register("_slice_assign_scalar", "_crop_assign_scalar")
class SliceAssignScalar(Region):
    """Return `data` with `scalar` in place of the values that `slice` selects."""

    scalar: Scalar = 0.0

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return self.replace(scalar=0)(grad)


class Joining(Operator):
    inputs = ("data",)
    variadic = True

    def input_names(self, count: int) -> tuple[str, ...]:
        if self.attributes["num_args"] not in (None, count):
            raise MXNetError(f"{self.name}: num_args is {self.attributes['num_args']}, and there are {count} inputs.")
        return super().input_names(count)


@register("Concat", "concat")
class Concat(Joining):
    """Join arrays along their axis `dim`. Their other lengths must agree."""

    dim: int = 1
    num_args: int | None = None

    def shapes(self, *shapes: Shape) -> None:
        *parts, out = shapes
        ranked = [shape for shape in shapes if shape.dims is not None] or shapes
        axis = axis_of(self.dim, len(ranked[0]))
        for source, target in [*((shape, out) for shape in ranked), *((out, part) for part in parts)]:
            if target.dims is not None and len(source) != len(target):
                raise MXNetError(f"the shapes {ranked[0][:]} and {source[:]} differ in their number of axes.")
            if target is out and source is not out and out.dims is not None:
                source.require(*with_length(out[:], axis, source[axis]))
            target.require(*with_length(source[:], axis, UNKNOWN))
        out.require(*with_length(out[:], axis, sum(part[axis] for part in parts)))
        open_parts = [part for part in parts if part[axis] is UNKNOWN]
        if len(open_parts) == 1:
            rest = out[axis] - sum(part[axis] for part in parts if part[axis] is not UNKNOWN)
            if rest < 0:
                raise MXNetError(f"the inputs are longer along axis {axis} than the result {out[:]}.")
            open_parts[0].require(*with_length(out[:], axis, rest))

    def storage(self, *inputs: Spec) -> str:
        return CSR if self.dim in (0, -2) and all(spec.stype == CSR for spec in inputs) else DENSE

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        ends = itertools.accumulate((part.shape[self.dim] for part in values[:-1]), initial=0)
        return [SliceAxis(self.dim, begin, end)(grad) for begin, end in itertools.pairwise(ends)]


@register("stack")
class Stack(Joining):
    """Join arrays of one shape along a new axis at the position `axis`."""

    axis: int = 0
    num_args: int | None = None

    def shapes(self, *shapes: Shape) -> None:
        *parts, out = shapes
        if out.dims is not None:
            axis = axis_of(self.axis, len(out))
            parts[0].require(*out[:axis], *out[axis + 1 :])
        same_shape(*parts)
        axis = axis_of(self.axis, len(parts[0]) + 1)
        out.require(*parts[0][:axis], len(parts), *parts[0][axis:])

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        return [SliceAxis(self.axis, at, at + 1)(grad).reshape(part.shape) for at, part in enumerate(values[:-1])]


@register("SliceChannel", "split")
class SliceChannel(Operator):
    """Cut `data` into `num_outputs` equal parts along `axis`. `squeeze_axis` drops that axis from parts of length 1."""

    num_outputs: int
    axis: int = 1
    squeeze_axis: bool = False

    def check(self) -> None:
        if not 0 < self.num_outputs <= 1 << 20:
            raise MXNetError(f"num_outputs must be between 1 and {1 << 20}, not {self.num_outputs}.")

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"output{position}" for position in range(self.num_outputs))

    def shapes(self, data: Shape, *parts: Shape) -> None:
        same_shape(*parts)
        part = parts[0]
        ndim = len(part) + self.squeeze_axis if data.dims is None else len(data)
        axis = axis_of(self.axis, ndim)
        if self.squeeze_axis:
            data.require(*with_length((UNKNOWN,) * ndim, axis, self.num_outputs))
            part.require(*(data[:axis] + data[axis + 1 :] or (1,)))
            if ndim > 1:
                data.require(*part[:axis], self.num_outputs, *part[axis:])
        else:
            if data.dims is not None:
                if data[axis] is not UNKNOWN and data[axis] % self.num_outputs:
                    raise MXNetError(f"axis {axis} of {data[:]} does not divide into {self.num_outputs} equal parts.")
                part.require(*with_length(data[:], axis, data[axis] // self.num_outputs))
            data.require(*with_length(part[:], axis, part[axis] * self.num_outputs))
        same_shape(*parts)

    def gradient(self, *values: Value) -> Gradients:
        grads, data = values[: self.num_outputs], values[self.num_outputs]
        if self.squeeze_axis:
            return Stack(axis_of(self.axis, data.ndim))(*grads).reshape(data.shape)
        return Concat(self.axis)(*grads)
