"""Sorting and selecting. NaN counts as larger than any number, and of equal values the earlier one comes first."""

from typing import Literal

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import DType, Ints
from mxcy.ops.inference import Shape, Type, axis_of, require_real, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register


class Ranking(Operator):
    """An operator that gives what `selection` does. Values come with their positions, if only for the gradient."""

    @property
    def selection(self) -> "TopK":
        return TopK(**{name: value for name, value in self.attributes.items() if name in TopK.fields})

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output0", "output1") if self.selection.ret_typ in ("value", "both") else ("output",)

    @property
    def visible_outputs(self) -> int:
        return 2 if self.selection.ret_typ == "both" else 1

    def shapes(self, data: Shape, *outs: Shape) -> None:
        top = self.selection
        shape, axis = top.ranked_shape(data[:])
        if top.k > shape[axis]:
            raise MXNetError(f"k is {top.k}, and there are only {shape[axis]} values to choose from in {data[:]}.")
        kept = (*shape[:axis], top.k if top.k > 0 else shape[axis], *shape[axis + 1 :])
        for out in outs:
            out.require(*(data if top.ret_typ == "mask" else kept))

    def dtypes(self, data: Type, *outs: Type) -> None:
        top = self.selection
        if top.ret_typ != "indices":
            same_type(data, outs[0])
        if top.ret_typ != "mask":
            outs[-1].require(np.int64 if top.ret_typ == "value" else top.dtype)

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        if len(self.outputs) == 1:
            return None
        _, data, _, positions = values
        shape, axis = self.selection.ranked_shape(data.shape)
        return AddAlong(axis, shape)(grad, positions).reshape(data.shape)


@register("topk")
class TopK(Ranking):
    """Find the `k` largest values along `axis`, or with `is_ascend` the smallest, in order. k=0 means all of them.

    `ret_typ` asks for their "indices" as `dtype`, their "value", "both", or a "mask" of ones in the shape of `data`.
    With axis=None the array is flattened. Ties go to the lower index, and NaN counts as the largest value. An index
    that `dtype` cannot hold exactly is an error.
    """

    axis: int | None = -1
    k: int = 1
    ret_typ: Literal["indices", "value", "both", "mask"] = "indices"
    is_ascend: bool = False
    dtype: DType = "float32"  # type: ignore[assignment]

    @property
    def selection(self) -> "TopK":
        return self

    def ranked_shape(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
        """Return the shape in which the values are ranked, and the axis counted from its front."""
        if self.axis is None:
            return (Shape("data", shape).size,), 0
        return shape, axis_of(self.axis, len(shape))


@register("sort")
class Sort(Ranking):
    """Sort along `axis`, or with axis=None the flattened array. NaN counts as the largest value."""

    axis: int | None = -1
    is_ascend: bool = True

    @property
    def selection(self) -> TopK:
        return TopK(self.axis, 0, "value", self.is_ascend)


@register("argsort")
class ArgSort(Ranking):
    """Return, as `dtype`, the indices that sort along `axis`. Equal values keep their order."""

    axis: int | None = -1
    is_ascend: bool = True
    dtype: DType = "float32"  # type: ignore[assignment]

    @property
    def selection(self) -> TopK:
        return TopK(self.axis, 0, "indices", self.is_ascend, self.dtype)


class TopKOfDot(Ranking):
    """`topk` along the last axis of the product of two matrices, which is never stored. The compiler makes these."""

    name = "_topk_of_dot"
    inputs = ("lhs", "rhs")
    transpose_b: bool = False
    k: int = 1
    is_ascend: bool = False
    ret_typ: Literal["indices", "value", "both"] = "indices"
    dtype: DType = "float32"  # type: ignore[assignment]

    def shapes(self, *shapes: Shape) -> None:
        lhs, rhs, *outs = shapes
        rows, columns = lhs[0], rhs[0 if self.transpose_b else 1]
        lhs.require(rows, lhs[1])
        rhs.require(*((columns, lhs[1]) if self.transpose_b else (lhs[1], columns)))
        super().shapes(Shape("the product", (rows, columns)), *outs)

    def dtypes(self, *types: Type) -> None:
        same_type(*types[:2])
        require_real(*types[:2])
        super().dtypes(*types[1:])

    gradient = Operator.gradient


class ArgExtreme(Stepwise):
    axis: int | None = None
    keepdims: bool = False

    def shapes(self, data: Shape, out: Shape) -> None:
        axes = range(len(data)) if self.axis is None else [axis_of(self.axis, len(data))]
        if any(data[axis] == 0 for axis in axes):
            raise MXNetError(f"there are no values to choose from in {data[:]}.")
        kept = [1 if axis in axes else n for axis, n in enumerate(data) if self.keepdims or axis not in axes]
        out.require(*(kept or (1,)))

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(np.float32 if data.dtype is not None and data.dtype.kind == "b" else data.dtype)


@register("argmax")
class ArgMax(ArgExtreme):
    """Return the index of the first largest value, or NaN, along `axis` or in the flattened array.

    The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a `dtype`.
    """


@register("argmin")
class ArgMin(ArgExtreme):
    """Return the index of the first smallest value, or NaN, along `axis` or in the flattened array.

    The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a `dtype`.
    """


class ExactIndices(Stepwise):
    """Indices converted from int64 to `dtype`, which fails if that would change one."""

    name = "_exact_indices"
    dtype: DType

    def dtypes(self, data: Type, out: Type) -> None:
        data.require(np.int64)
        out.require(self.dtype)


class Along(Operator):
    """`positions` are valid indices along `axis`, and match the other axes of the array that they point into."""

    inputs = ("data", "positions")
    axis: int

    def dtypes(self, data: Type, positions: Type, out: Type) -> None:
        same_type(data, out)


class AddAlong(Along):
    """Zeros of `shape`, with `data` added at `positions`."""

    name = "_add_along"
    shape: Ints

    def shapes(self, data: Shape, positions: Shape, out: Shape) -> None:
        same_shape(data, positions)
        out.require(*self.shape)

    def gradient(self, grad: Value, data: Value, positions: Value, out: Value) -> Gradients:
        return TakeAlong(self.axis)(grad, positions), None


class TakeAlong(Along):
    """The values of `data` at `positions`."""

    name = "_take_along"

    def shapes(self, data: Shape, positions: Shape, out: Shape) -> None:
        same_shape(positions, out)

    def gradient(self, grad: Value, data: Value, positions: Value, out: Value) -> Gradients:
        return AddAlong(self.axis, data.shape)(grad, positions), None
