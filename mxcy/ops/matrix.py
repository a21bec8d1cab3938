"""Products of matrices."""

import math
from typing import Literal

from mxcy._core.array import Spec
from mxcy.base import CSR, DENSE, ROW_SPARSE, MXNetError
from mxcy.ops.composite import shaped
from mxcy.ops.inference import UNKNOWN, Shape
from mxcy.ops.operator import OPERATORS, Gradients, Operator, Value, register


class Product(Operator):
    inputs = ("lhs", "rhs")
    transpose_a: bool = False
    transpose_b: bool = False
    forward_stype: Literal["default", "row_sparse", "csr"] | None = None

    def densified(self) -> Operator:
        return self.replace(forward_stype=None)

    def factor_gradients(self, grad: Value, lhs: Value, rhs: Value) -> tuple[Value, Value]:
        """The gradients of two matrices, or of two stacks of them."""
        product, a, b = type(self), self.transpose_a, self.transpose_b
        # A product with a CSR matrix on the right would be CSR, which is of no use as a gradient.
        left = product(b, True)(rhs, grad) if a else product(False, not b, DENSE)(grad, rhs)
        right = product(True, a, DENSE)(grad, lhs) if b else product(not a, False)(lhs, grad)
        return left, right


def _require_depth(left: int, right: int, lhs: Shape, rhs: Shape) -> int:
    if left is not UNKNOWN and right is not UNKNOWN and left != right:
        raise MXNetError(f"the shapes {lhs[:]} and {rhs[:]} do not meet: {left} values against {right}.")
    return right if left is UNKNOWN else left


@register("dot")
class Dot(Product):
    """Sum products over the last axis of `lhs` and the first of `rhs`. Transposing takes the axis at the other end.

    A transposed CSR `lhs` gives a row_sparse result, and a dense `lhs` with a CSR `rhs` gives CSR. `forward_stype`
    asks for another storage type.
    """

    def free_axes(self, lhs: tuple[int, ...], rhs: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return lhs[1:] if self.transpose_a else lhs[:-1], rhs[:-1] if self.transpose_b else rhs[1:]

    def sizes(self, lhs: tuple[int, ...], rhs: tuple[int, ...]) -> tuple[int, int, int]:
        """Return the rows and columns of the result as a matrix, and the length of the sums."""
        rows, columns = map(math.prod, self.free_axes(lhs, rhs))
        return rows, columns, lhs[0 if self.transpose_a else -1]

    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        left, right = self.free_axes(lhs[:], rhs[:])
        depth = _require_depth(lhs[0 if self.transpose_a else -1], rhs[-1 if self.transpose_b else 0], lhs, rhs)
        lhs.require(*((depth, *left) if self.transpose_a else (*left, depth)))
        rhs.require(*((*right, depth) if self.transpose_b else (depth, *right)))
        out.require(*(left + right or (1,)))

    def storage(self, lhs: Spec, rhs: Spec) -> str:
        if self.forward_stype:
            return self.forward_stype
        if lhs.stype == CSR and rhs.stype != CSR and self.transpose_a and not self.transpose_b:
            return ROW_SPARSE
        return CSR if (lhs.stype, rhs.stype, lhs.ndim) == (DENSE, CSR, 2) and not self.transpose_a else DENSE

    def gradient(self, grad: Value, lhs: Value, rhs: Value, out: Value) -> Gradients:
        if lhs.ndim == rhs.ndim == 2:
            return self.factor_gradients(grad, lhs, rhs)
        rows, columns, depth = self.sizes(lhs.shape, rhs.shape)
        left, right = self.factor_gradients(
            shaped(grad, (rows, columns)),
            shaped(lhs, (depth, rows) if self.transpose_a else (rows, depth)),
            shaped(rhs, (columns, depth) if self.transpose_b else (depth, columns)),
        )
        if lhs.stype == CSR and not self.transpose_b:
            # Taken in the shape of `rhs`, since a row_sparse result cannot be reshaped.
            return left, Dot(not self.transpose_a)(lhs, grad)
        return shaped(left, lhs.shape), shaped(right, rhs.shape)


class PartialDots(Dot):
    """The products over each of `parts` runs of the summed axis, as a stack of matrices. Their sum is `dot`."""

    name = "_partial_dots"
    parts: int

    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        out.require(self.parts, *self.sizes(lhs[:], rhs[:])[:2])

    gradient = Operator.gradient


@register("batch_dot")
class BatchDot(Product):
    """Multiply the matrices in the last two axes of `lhs` and `rhs`, pair by pair."""

    # Use each square matrix of `lhs` plus its transpose.
    _symmetrize: bool = False

    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        if len(lhs) < 3 or len(lhs) != len(rhs):
            raise MXNetError(f"needs the same number of axes, at least 3, and got {lhs[:]} and {rhs[:]}.")
        rows, left = lhs[:-3:-1] if self.transpose_a else lhs[-2:]
        right, columns = rhs[:-3:-1] if self.transpose_b else rhs[-2:]
        _require_depth(left, right, lhs, rhs)
        rhs.require(*lhs[:-2], *rhs[-2:])
        out.require(*rhs[:-2], rows, columns)

    def storage(self, lhs: Spec, rhs: Spec) -> str:
        return self.forward_stype or DENSE

    def gradient(self, grad: Value, lhs: Value, rhs: Value, out: Value) -> Gradients:
        if lhs is rhs and self.transpose_b and not self.transpose_a and grad.dtype.kind == "f":
            # All products of a set of vectors with each other: both gradients, and their sum, in one pass.
            return BatchDot(_symmetrize=True)(grad, lhs), None
        return self.factor_gradients(grad, lhs, rhs)


@register("FullyConnected")
class FullyConnected(Operator):
    """Return `data` times the transpose of `weight`, plus `bias`.

    With `flatten`, all axes of `data` but the first are its features. Without, only the last one is.
    """

    inputs = ("data", "weight", "bias")
    num_hidden: int
    no_bias: bool = False
    flatten: bool = True
    # Set by the compiler, to an activation whose gradient follows from its output.
    _activation: Literal["relu", "sigmoid", "tanh"] | None = None

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[:2] if self.no_bias else self.inputs

    def split(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
        """Return the axes of the data that stay, and the number of features."""
        kept = 1 if self.flatten else len(shape) - 1
        return shape[:kept], math.prod(shape[kept:])

    def shapes(self, data: Shape, weight: Shape, *others: Shape) -> None:
        *bias, out = others
        for each in bias:
            # A row_sparse bias is a column.
            each.require(self.num_hidden, *[1] * (len(each.dims or ()) == 2))
        weight.require(self.num_hidden, UNKNOWN)
        if data.dims is None and self.flatten:
            out.require(UNKNOWN, self.num_hidden)
        if not len(data):
            raise MXNetError("data needs at least one axis.")
        leading, features = self.split(data[:])
        weight.require(self.num_hidden, features)
        out.require(*leading, self.num_hidden)
        data.require(*out[:-1], *((weight[1],) if len(data) == len(out) else data[len(leading) :]))

    def gradient(self, grad: Value, data: Value, weight: Value, *others: Value) -> Gradients:
        if self._activation:
            grad = OPERATORS[self._activation]().gradient(grad, None, others[-1])
        leading, features = self.split(data.shape)
        rows = math.prod(leading)
        grad = shaped(grad, (rows, self.num_hidden))
        left, right = Dot(False, True).factor_gradients(grad, shaped(data, (rows, features)), weight)
        return shaped(left, data.shape), right, *(shaped(grad.sum(0), bias.shape) for bias in others[:-1])
