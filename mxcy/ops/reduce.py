"""Reductions over axes."""

import math

from mxcy._core.array import Spec
from mxcy.base import DENSE, ROW_SPARSE, MXNetError
from mxcy.ops.attributes import DType, Ints
from mxcy.ops.binary import EQUAL, MULTIPLY
from mxcy.ops.elementwise import Convert, Stretch
from mxcy.ops.inference import Shape, Type, axis_of, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.unary import sign


class Reduction(Operator):
    """Subclasses have the attributes `axis` and `keepdims`. A reduction to one value gives the shape (1,)."""

    def axes(self, ndim: int) -> tuple[int, ...]:
        """Return the axes that are reduced, ascending."""
        axis = self.attributes["axis"]
        if not axis:
            return tuple(range(ndim))
        named = {axis_of(each, ndim) for each in axis}
        if len(named) < len(axis):
            raise MXNetError(f"axis={axis} names an axis twice.")
        return tuple(each for each in range(ndim) if (each in named) != self.attributes.get("exclude", False))

    def kept_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the result's shape with a 1 for each reduced axis."""
        axes = self.axes(len(shape))
        return tuple(1 if axis in axes else length for axis, length in enumerate(shape))

    def count(self, shape: tuple[int, ...]) -> int:
        """Return how many values make one result."""
        return math.prod(shape[axis] for axis in self.axes(len(shape)))

    def shapes(self, data: Shape, out: Shape) -> None:
        axes = self.axes(len(data))
        remaining = [length for axis, length in enumerate(data) if axis not in axes]
        single = () if self.attributes.get("_scalar") else (1,)
        out.require(*(self.kept_shape(data[:]) if self.attributes["keepdims"] else remaining or single))

    def aligned(self, result: Value, data: Value) -> Value:
        """Return `result` in the shape that broadcasts against `data`."""
        kept = self.kept_shape(data.shape)
        return result if result.shape == kept else result.reshape(kept)


class Excluding(Reduction):
    axis: Ints | None = None
    keepdims: bool = False
    exclude: bool = False
    # For `mx.np`: a single value has no axes. It spares eager calls a view, and never enters a graph.
    _scalar: bool = False


class Adding(Excluding):
    def dtypes(self, data: Type, out: Type) -> None:
        same_type(data, out)
        if data.dtype is not None and data.dtype.kind == "b":
            raise MXNetError("the result would be a bool, which cannot count. Convert the values first, with astype.")


@register("sum", "sum_axis")
class Sum(Adding):
    """Sum over `axis`, or with `exclude` over all other axes. With no `axis`, sum everything."""

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return Stretch(data.shape)(self.aligned(grad, data))


@register("mean")
class Mean(Adding):
    """Average over `axis`, or with `exclude` over all other axes. With no `axis`, average everything."""

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return Stretch(data.shape)(self.aligned(grad, data) / max(1, self.count(data.shape)))


@register("prod")
class Prod(Excluding):
    """Multiply over `axis`, or with `exclude` over all other axes. With no `axis`, multiply everything."""

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        # out / data would be NaN at a zero, so zeros are counted and replaced by ones.
        is_zero = EQUAL(data, 0)
        nonzero = data + is_zero
        zeros_elsewhere = self.aligned(Sum(**self.attributes)(is_zero), data) - is_zero
        return self.aligned(grad * self(nonzero), data) / nonzero * EQUAL(zeros_elsewhere, 0)


class Extreme(Excluding):
    def shapes(self, data: Shape, out: Shape) -> None:
        super().shapes(data, out)
        if self.count(data[:]) == 0:
            raise MXNetError(f"there are no values along the reduced axes of {data[:]}.")

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return self.aligned(grad, data) * EQUAL(data, self.aligned(out, data))


@register("max", "max_axis")
class Max(Extreme):
    """Return the largest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""


@register("min", "min_axis")
class Min(Extreme):
    """Return the smallest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""


@register("_square_sum")
class SquareSum(Excluding):
    """Sum the squares over `axis`. The rows of a row_sparse matrix, with `keepdims`, give a row_sparse result."""

    def storage(self, data: Spec) -> str:
        by_row = data.stype == ROW_SPARSE and data.ndim == 2 and self.keepdims and self.axes(2) == (1,)
        return ROW_SPARSE if by_row else DENSE

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return Scale()(data, self.aligned(grad * 2, data))


@register("norm")
class Norm(Reduction):
    """Return the L1 or L2 norm over `axis`, or of all values. `out_dtype` is the data type to compute in."""

    ord: int = 2
    axis: Ints | None = None
    out_dtype: DType | None = None
    keepdims: bool = False

    def check(self) -> None:
        if self.ord not in (1, 2):
            raise MXNetError(f"ord must be 1 or 2, not {self.ord}.")

    def dtypes(self, data: Type, out: Type) -> None:
        if self.out_dtype is None:
            same_type(data, out)
        out.require(self.out_dtype)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        if self.ord == 2:
            # At the origin the gradient is taken to be zero.
            grad = grad / (out + EQUAL(out, 0))
        if grad.dtype != data.dtype:
            grad = Convert(data.dtype)(grad)
        return Scale()(data if self.ord == 2 else sign(data), self.aligned(grad, data))


class Scale(Operator):
    """`data` times `factors`, which broadcast against it. Unlike `broadcast_mul`, it stays sparse if either is."""

    name = "_scale"
    inputs = ("data", "factors")

    def shapes(self, data: Shape, factors: Shape, out: Shape) -> None:
        same_shape(data, out)
        MULTIPLY.broadcasting.shapes(data, factors, out)

    def storage(self, data: Spec, factors: Spec) -> str:
        by_row = factors.stype == ROW_SPARSE and (factors.ndim, factors.shape[0]) == (data.ndim, data.shape[0])
        return ROW_SPARSE if by_row and data.stype == DENSE else data.stype

    def gradient(self, grad: Value, data: Value, factors: Value, out: Value) -> Gradients:
        return MULTIPLY.broadcasting.gradient(grad, data, factors, out)


class InnerProduct(Operator):
    """The sum of `lhs * rhs` over the last axis, which stays with the length 1. The compiler makes these."""

    name = "_inner_product"
    inputs = ("lhs", "rhs")

    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        same_shape(lhs, rhs)
        out.require(*lhs[:-1], 1)

    def gradient(self, grad: Value, lhs: Value, rhs: Value, out: Value) -> Gradients:
        return rhs * grad, lhs * grad
