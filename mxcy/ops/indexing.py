"""Operators that read or write at positions given by another array. Positions may have any data type."""

import math
from typing import Literal

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import CSR, DENSE, MXNetError
from mxcy.ops.attributes import DType, Ints, Scalar
from mxcy.ops.binary import EQUAL
from mxcy.ops.creation import Arange
from mxcy.ops.elementwise import Where, Zeros, full_like
from mxcy.ops.inference import Shape, Type, axis_of, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register

Mode = Literal["clip", "wrap", "raise"]


class Indexed(Operator):
    """The second input holds positions, and all other inputs and the output have one data type."""

    def dtypes(self, data: Type, positions: Type, *others: Type) -> None:
        same_type(data, *others)


@register("take")
class Take(Indexed):
    """Return the items of `a` at `indices` along `axis`, which the axes of `indices` replace.

    An index outside the axis becomes the nearest one with `mode="clip"`, and wraps around with "wrap". With "raise",
    it is an error.
    """

    inputs = ("a", "indices")
    axis: int = 0
    mode: Mode = "clip"

    def shapes(self, a: Shape, indices: Shape, out: Shape) -> None:
        axis = axis_of(self.axis, len(a))
        out.require(*a[:axis], *indices, *a[axis + 1 :])

    def storage(self, a: Spec, indices: Spec) -> str:
        return CSR if a.stype == CSR and self.axis in (0, -2) and indices.ndim == 1 else DENSE

    def gradient(self, grad: Value, a: Value, indices: Value, out: Value) -> Gradients:
        return Untake(a.shape, self.axis, self.mode)(grad, indices), None


class Untake(Indexed):
    """Zeros of `shape`, to which each item of `data` is added where `take` would read it."""

    name = "_untake"
    inputs = ("data", "indices")
    shape: Ints
    axis: int
    mode: Mode

    def shapes(self, data: Shape, indices: Shape, out: Shape) -> None:
        out.require(*self.shape)
        Take(self.axis).shapes(out, indices, data)

    def gradient(self, grad: Value, data: Value, indices: Value, out: Value) -> Gradients:
        return Take(self.axis, self.mode)(grad, indices), None


class Put(Indexed):
    """`data` with `values` as its items at `rows`. Of values for the same row, the last one stays."""

    name = "_put"
    inputs = ("data", "rows", "values")

    def shapes(self, data: Shape, rows: Shape, values: Shape, out: Shape) -> None:
        same_shape(data, out)
        rows.require(rows[0])
        values.require(rows[0], *data[1:])

    def gradient(self, grad: Value, data: Value, rows: Value, values: Value, out: Value) -> Gradients:
        ctx, read = grad._spec.ctx, Take(mode="raise")
        turns = grad._apply(Arange(rows.size, ctx=ctx, dtype=np.int64), ())
        last_turns = self(grad._apply(Zeros(data.shape[:1], ctx, np.int64), ()), rows, turns)
        zeros = full_like(values, 0)
        return self(grad, rows, zeros), None, Where()(EQUAL(read(last_turns, rows), turns), read(grad, rows), zeros)


@register("pick", "choose_element_0index")
class Pick(Indexed):
    """Return one value from each line of `data` along `axis`, at the position that `index` holds for the line.

    `mode` is as for `take`.
    """

    inputs = ("data", "index")
    axis: int = -1
    keepdims: bool = False
    mode: Mode = "clip"

    def shapes(self, data: Shape, index: Shape, out: Shape) -> None:
        axis = axis_of(self.axis, len(data))
        kept, dropped = (*data[:axis], 1, *data[axis + 1 :]), data[:axis] + data[axis + 1 :] or (1,)
        out.require(*(kept if self.keepdims else dropped))
        index.require(*(kept if index.dims is not None and len(index) == len(data) else dropped))

    def gradient(self, grad: Value, data: Value, index: Value, out: Value) -> Gradients:
        return Unpick(data.shape, **self.attributes)(grad, index), None


class Unpick(Indexed):
    """Zeros of `shape`, with each value of `data` where `pick` would read it."""

    name = "_unpick"
    inputs = ("data", "index")
    shape: Ints
    axis: int
    keepdims: bool
    mode: Mode

    def shapes(self, data: Shape, index: Shape, out: Shape) -> None:
        out.require(*self.shape)
        Pick(self.axis, self.keepdims).shapes(out, index, data)

    def gradient(self, grad: Value, data: Value, index: Value, out: Value) -> Gradients:
        return Pick(self.axis, self.keepdims, self.mode)(grad, index), None


@register("one_hot")
class OneHot(Stepwise):
    """Add a last axis of the length `depth`, with `on_value` at each index and `off_value` elsewhere.

    An index outside that axis gives only `off_value`.
    """

    inputs = ("indices",)
    depth: int
    on_value: Scalar = 1.0
    off_value: Scalar = 0.0
    dtype: DType = "float32"  # type: ignore[assignment]

    def shapes(self, indices: Shape, out: Shape) -> None:
        out.require(*indices, self.depth)

    def dtypes(self, indices: Type, out: Type) -> None:
        out.require(self.dtype)


class Ravel(Stepwise):
    """The flat positions in `shape` of the points whose coordinates lie along the first axis of `indices`."""

    name = "_ravel"
    inputs = ("indices",)
    shape: Ints

    def shapes(self, indices: Shape, out: Shape) -> None:
        indices.require(len(self.shape), *indices[1:])
        out.require(math.prod(indices[1:]))

    def dtypes(self, indices: Type, out: Type) -> None:
        out.require(np.int64)


def flat_rows(shape: tuple[int, ...], indices: Value) -> tuple[tuple[int, int], Value]:
    """Return `shape` as a matrix with one row for each point that `indices` can name, and the rows that it names."""
    named = shape[: indices.shape[0]]
    return (math.prod(named), math.prod(shape[len(named) :])), Ravel(named)(indices)


def _gathered(data: Shape, indices: Shape) -> tuple[int, ...]:
    if not 0 < indices[0] <= len(data):
        raise MXNetError(f"indices holds {indices[0]} coordinates a point, for the shape {data[:]}.")
    return (*(indices[1:] or (1,)), *data[indices[0] :])


@register("gather_nd")
class GatherND(Indexed):
    """Return `data[indices[0], indices[1], ...]`. Negative indices count from the end; others outside are an error."""

    inputs = ("data", "indices")

    def shapes(self, data: Shape, indices: Shape, out: Shape) -> None:
        out.require(*_gathered(data, indices))

    def gradient(self, grad: Value, data: Value, indices: Value, out: Value) -> Gradients:
        matrix, rows = flat_rows(data.shape, indices)
        return Untake(matrix, 0, "raise")(grad.reshape((rows.size, matrix[1])), rows).reshape(data.shape), None


@register("scatter_nd")
class ScatterND(Indexed):
    """Return zeros of `shape`, with `data` where `gather_nd` would read it. Of values for one place, the last stays."""

    inputs = ("data", "indices")
    shape: Ints

    def shapes(self, data: Shape, indices: Shape, out: Shape) -> None:
        out.require(*self.shape)
        data.require(*_gathered(out, indices))

    def gradient(self, grad: Value, data: Value, indices: Value, out: Value) -> Gradients:
        matrix, rows = flat_rows(self.shape, indices)
        grad, values = grad.reshape(matrix), data.reshape((rows.size, matrix[1]))
        return Put().gradient(grad, grad, rows, values, grad)[2].reshape(data.shape), None
