"""Linear algebra on the matrices in the last two axes. All axes before them are a batch."""

import functools
from typing import ClassVar

from mxcy.base import MXNetError
from mxcy.ops.binary import EQUAL, NOT_EQUAL
from mxcy.ops.composite import Composite, shaped
from mxcy.ops.diagonals import diagonal_of, on_diagonal, square_side, triangle_of
from mxcy.ops.elementwise import full_like
from mxcy.ops.inference import UNKNOWN, Shape, Type, axis_of, require_real, same_shape, same_type
from mxcy.ops.matrix import BatchDot, Dot
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.shape import SwapAxis, Transpose
from mxcy.ops.unary import log


def _product(lhs: Value, rhs: Value, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1) -> Value:
    result = (Dot if lhs.ndim == 2 else BatchDot)(transpose_a, transpose_b)(lhs, rhs)
    return result if alpha == 1 else result * alpha


def _transposed(matrices: Value) -> Value:
    return SwapAxis(-1, -2)(matrices)


def _mirrored(matrices: Value) -> Value:
    """Return the symmetric matrices that have the same lower triangles."""
    lower = triangle_of(matrices)
    return lower + _transposed(lower) - on_diagonal(diagonal_of(lower))


def _for_each_matrix(numbers: Value, matrices: Value) -> Value:
    return shaped(numbers, (*matrices.shape[:-2], 1, 1))


class OnReals(Operator):
    inputs: ClassVar[tuple[str, ...]] = ("A",)

    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(*types)


class General(Composite, OnReals):
    """A product of matrices whose rows lie along `axis`, and whose columns lie along the last axis."""

    def row_axis(self, ndim: int) -> int:
        axis = axis_of(self.attributes["axis"], ndim)
        if axis == ndim - 1:
            raise MXNetError("the rows of the matrices need an axis before the last one.")
        return axis

    def shapes(self, lhs: Shape, rhs: Shape, *outs: Shape) -> None:
        axis, settings = self.row_axis(len(lhs)), self.attributes

        def with_matrices(rows: int, columns: int, transpose: bool = False) -> tuple[int, ...]:
            rows, columns = (columns, rows) if transpose else (rows, columns)
            return (*lhs[:axis], rows, *lhs[axis + 1 : -1], columns)

        rows, depth = (lhs[-1], lhs[axis]) if settings["transpose_a"] else (lhs[axis], lhs[-1])
        rhs.require(*with_matrices(depth, UNKNOWN, settings["transpose_b"]))
        for out in outs:
            out.require(*with_matrices(rows, rhs[axis if settings["transpose_b"] else -1]))

    def multiply(self, lhs: Value, rhs: Value) -> Value:
        axis, last = self.row_axis(lhs.ndim), lhs.ndim - 1
        settings = [self.attributes[name] for name in ("transpose_a", "transpose_b", "alpha")]
        if axis == last - 1:
            return _product(lhs, rhs, *settings)
        move = Transpose((*range(axis), *range(axis + 1, last), axis, last))
        return Transpose(move.inverse(lhs.ndim))(_product(move(lhs), move(rhs), *settings))


@register("_linalg_gemm", "linalg_gemm")
class Gemm(General):
    """Return `alpha * A @ B + beta * C`, with the factors transposed as asked. The matrices' rows lie along `axis`."""

    inputs = ("A", "B", "C")
    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0
    axis: int = -2

    def compose(self, lhs: Value, rhs: Value, summand: Value) -> Value:
        product = self.multiply(lhs, rhs)
        # As in BLAS, beta=0 does not read C, which may hold NaN.
        return product + summand * self.beta if self.beta else product


@register("_linalg_gemm2", "linalg_gemm2")
class Gemm2(General):
    """Return `alpha * A @ B`, with the factors transposed as asked. The matrices' rows lie along `axis`."""

    inputs = ("A", "B")
    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    axis: int = -2

    def compose(self, lhs: Value, rhs: Value) -> Value:
        return self.multiply(lhs, rhs)


@register("_linalg_syrk", "linalg_syrk")
class Syrk(Composite, OnReals):
    """Return `alpha * A @ A.T`, or with `transpose` `alpha * A.T @ A`."""

    transpose: bool = False
    alpha: float = 1.0

    def shapes(self, matrices: Shape, out: Shape) -> None:
        rows, columns = matrices[-2], matrices[-1]
        out.require(*matrices[:-2], *(columns if self.transpose else rows,) * 2)

    def compose(self, matrices: Value) -> Value:
        return _product(matrices, matrices, self.transpose, not self.transpose, self.alpha)


@register("khatri_rao")
class KhatriRao(Composite):
    """Return the Kronecker products of the matrices' columns, column by column."""

    inputs = ("args",)
    variadic = True

    def shapes(self, *shapes: Shape) -> None:
        *factors, out = shapes
        rows = 1
        for factor in factors:
            factor.require(UNKNOWN, factors[0][-1])
            rows *= factor[0]
        out.require(rows, factors[0][1])

    def compose(self, *factors: Value) -> Value:
        def join(lhs: Value, rhs: Value) -> Value:
            rows, columns = lhs.shape
            return shaped(shaped(lhs, (rows, 1, columns)) * rhs, (rows * rhs.shape[0], columns))

        return functools.reduce(join, factors)


class Triangular(OnReals):
    inputs = ("A", "B")
    transpose: bool = False
    rightside: bool = False
    lower: bool = True
    alpha: float = 1.0

    def shapes(self, triangles: Shape, other: Shape, out: Shape) -> None:
        side = square_side(triangles)
        other.require(*triangles[:-2], *((UNKNOWN, side) if self.rightside else (side, UNKNOWN)))
        same_shape(other, out)


@register("_linalg_trmm", "linalg_trmm")
class Trmm(Composite, Triangular):
    """Return `alpha * A @ B`, or with `rightside` `alpha * B @ A`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """

    def compose(self, triangles: Value, other: Value) -> Value:
        triangles = triangle_of(triangles, self.lower)
        if self.rightside:
            return _product(other, triangles, False, self.transpose, self.alpha)
        return _product(triangles, other, self.transpose, False, self.alpha)


@register("_linalg_trsm", "linalg_trsm")
class Trsm(Triangular):
    """Solve `A @ X = alpha * B`, or with `rightside` `X @ A = alpha * B`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """

    def gradient(self, grad: Value, triangles: Value, other: Value, out: Value) -> Gradients:
        solved = self.replace(transpose=not self.transpose, alpha=1)(triangles, grad)
        lhs, rhs = (solved, out) if self.transpose == self.rightside else (out, solved)
        return -triangle_of(_product(lhs, rhs, self.rightside, not self.rightside), self.lower), solved * self.alpha


class OfSquares(OnReals):
    def shapes(self, matrices: Shape, out: Shape) -> None:
        same_shape(matrices, out)
        square_side(matrices)


@register("_linalg_potrf", "linalg_potrf")
class Potrf(OfSquares):
    """Return the lower triangular L with `L @ L.T = A`, for a positive definite `A`. Without `lower`, return `L.T`.

    Only that triangle of `A` is read. The gradient is symmetric, like `A`.
    """

    keywords = ("lower",)
    lower: bool = True

    def gradient(self, grad: Value, matrices: Value, out: Value) -> Gradients:
        if not self.lower:
            grad, out = _transposed(grad), _transposed(out)
        middle = _mirrored(_product(out, grad, True))
        return Trsm(rightside=True, alpha=0.5)(out, Trsm(transpose=True)(out, middle))


@register("_linalg_potri", "linalg_potri")
class Potri(Composite, OfSquares):
    """Return the inverse of the matrix whose `potrf` is `A`."""

    keywords = ("lower",)
    lower: bool = True

    def compose(self, factors: Value) -> Value:
        identity = on_diagonal(full_like(diagonal_of(factors), 1))
        return Syrk(transpose=self.lower)(Trsm(lower=self.lower)(factors, identity))


@register("_linalg_inverse", "linalg_inverse")
class Inverse(OfSquares):
    """Return the inverse of each square matrix. A singular one is an error."""

    def gradient(self, grad: Value, matrices: Value, out: Value) -> Gradients:
        return -_product(_product(out, grad, True), out, False, True)


class Cofactors(OfSquares):
    """The derivative of the determinant, which singular matrices have too."""

    name = "_cofactors"

    def gradient(self, grad: Value, matrices: Value, out: Value) -> Gradients:
        inverse = _transposed(Inverse()(matrices))
        return (grad * out).sum((-2, -1), True) * inverse - _product(_product(out, grad, False, True), inverse)


class Summarizing(OnReals):
    """Each output holds one number for each square matrix."""

    def shapes(self, matrices: Shape, *outs: Shape) -> None:
        square_side(matrices)
        for out in outs:
            out.require(*(matrices[:-2] or (1,)))


@register("_linalg_sumlogdiag", "linalg_sumlogdiag")
class SumLogDiag(Composite, Summarizing):
    """Return the sum of the logarithms of each square matrix's diagonal."""

    def compose(self, matrices: Value) -> Value:
        return log(diagonal_of(matrices)).sum(-1)


@register("_linalg_det", "linalg_det")
class Det(Summarizing):
    """Return the determinant of each square matrix."""

    def gradient(self, grad: Value, matrices: Value, out: Value) -> Gradients:
        return _for_each_matrix(grad, matrices) * Cofactors()(matrices)


class TwoResults(OnReals):
    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output0", "output1")


@register("_linalg_slogdet", "linalg_slogdet")
class SLogDet(TwoResults, Summarizing):
    """Return the sign of each square matrix's determinant, and the logarithm of its absolute value."""

    def gradient(self, sign_grad: Value, grad: Value, matrices: Value, *outs: Value) -> Gradients:
        return _for_each_matrix(grad, matrices) * _transposed(Inverse()(matrices))


@register("_linalg_gelqf", "linalg_gelqf")
class Gelqf(TwoResults):
    """Return Q with orthonormal rows and the lower triangular L with `L @ Q = A`. `A` has no more rows than columns."""

    def shapes(self, matrices: Shape, rows: Shape, triangles: Shape) -> None:
        same_shape(matrices, rows)
        triangles.require(*matrices[:-1], matrices[-2])
        if matrices[-2] > matrices[-1]:
            raise MXNetError(f"the matrices in the shape {matrices[:]} have more rows than columns.")

    def gradient(self, rows_grad: Value, grad: Value, matrices: Value, rows: Value, triangles: Value) -> Gradients:
        middle = _mirrored(_product(triangles, grad, True) - _product(rows_grad, rows, False, True))
        return Trsm(transpose=True)(triangles, rows_grad + _product(middle, rows))


@register("_linalg_syevd", "linalg_syevd")
class Syevd(TwoResults):
    """Return the eigenvectors of a symmetric matrix as rows, and its eigenvalues, in rising order of these.

    Only the lower triangle is read. The entry of each vector that is largest in size is positive.
    """

    def shapes(self, matrices: Shape, vectors: Shape, values: Shape) -> None:
        same_shape(matrices, vectors)
        values.require(*matrices[:-2], square_side(matrices))

    def gradient(self, vectors_grad: Value, grad: Value, matrices: Value, vectors: Value, values: Value) -> Gradients:
        *batch, side = values.shape
        gaps = shaped(values, (*batch, 1, side)) - shaped(values, (*batch, side, 1))
        turns = _product(vectors, vectors_grad, False, True)
        # Between equal eigenvalues the vectors are a matter of choice, and get no gradient.
        middle = (turns - _transposed(turns)) * NOT_EQUAL(gaps, 0) / (gaps * 2 + EQUAL(gaps, 0)) + on_diagonal(grad)
        return _product(_product(vectors, middle, True), vectors)
