"""Diagonals and triangles of matrices. The matrices lie in the last two axes, unless an operator names others."""

import math

import numpy as np

from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.ops.composite import Composite, counting, shaped
from mxcy.ops.elementwise import Stretch, Where, full_like
from mxcy.ops.indexing import Take, Untake
from mxcy.ops.inference import UNKNOWN, Shape, Type
from mxcy.ops.operator import Stepwise, Value, register
from mxcy.ops.shape import Transpose, distinct_axes
from mxcy.ops.slicing import Slice, Unslice


def square_side(matrices: Shape) -> int:
    """Require square matrices, and return the length of their sides."""
    matrices.require(*matrices[:-2], matrices[-1], matrices[-2])
    return matrices[-1]


def _diagonal_length(rows: int, columns: int, offset: int) -> int:
    length = min(rows + min(offset, 0), columns - max(offset, 0))
    if length <= 0 and offset:
        raise MXNetError(f"a matrix of the shape {(rows, columns)} has no diagonal {offset}.")
    return length


def _diagonal_slice(ndim: int, rows: int, columns: int, offset: int) -> Slice:
    """Return the slice that takes a diagonal from matrices that are flattened into the last of `ndim` axes."""
    first, whole = offset if offset > 0 else -offset * columns, (None,) * (ndim - 1)
    end = first + _diagonal_length(rows, columns, offset) * (columns + 1)
    return Slice((*whole, first), (*whole, end), (*whole, columns + 1))


def diagonal_of(matrices: Value, offset: int = 0) -> Value:
    *batch, rows, columns = matrices.shape
    return _diagonal_slice(len(batch) + 1, rows, columns, offset)(shaped(matrices, (*batch, rows * columns)))


def on_diagonal(vectors: Value, offset: int = 0) -> Value:
    batch, side = vectors.shape[:-1], vectors.shape[-1] + abs(offset)
    place = _diagonal_slice(vectors.ndim, side, side, offset)
    return shaped(Unslice(shape=(*batch, side * side), **place.attributes)(vectors), (*batch, side, side))


def triangle_of(matrices: Value, lower: bool = True) -> Value:
    """Return square matrices with zeros in the place of all that lies outside one triangle and the diagonal."""
    columns = counting(matrices, 0, matrices.shape[-1])
    rows = shaped(columns, (columns.size, 1))
    inside = Stretch(matrices.shape)(rows >= columns if lower else rows <= columns)
    return Where()(inside, matrices, full_like(matrices, 0))


@register("diag")
class Diag(Composite):
    """Return diagonal `k` of the matrices in `axis1` and `axis2` as the last axis, or put a vector on that diagonal.

    A positive `k` is above the main diagonal.
    """

    k: int = 0
    axis1: int = 0
    axis2: int = 1

    def order(self, ndim: int) -> list[int]:
        pair = distinct_axes((self.axis1, self.axis2), ndim)
        return [axis for axis in range(ndim) if axis not in pair] + pair

    def shapes(self, data: Shape, out: Shape) -> None:
        if len(data) == 1:
            out.require(*(data[0] + abs(self.k),) * 2)
        else:
            *batch, rows, columns = (data[axis] for axis in self.order(len(data)))
            out.require(*batch, _diagonal_length(rows, columns, self.k))

    def compose(self, data: Value) -> Value:
        if data.ndim == 1:
            return on_diagonal(data, self.k)
        order = self.order(data.ndim)
        return diagonal_of(data if order == sorted(order) else Transpose(tuple(order))(data), self.k)


@register("_linalg_extractdiag", "linalg_extractdiag")
class ExtractDiag(Composite):
    """Return the diagonal of each square matrix that lies `offset` places above the main one."""

    inputs = ("A",)
    offset: int = 0

    def shapes(self, matrices: Shape, out: Shape) -> None:
        side = square_side(matrices)
        out.require(*matrices[:-2], _diagonal_length(side, side, self.offset))

    def compose(self, matrices: Value) -> Value:
        return diagonal_of(matrices, self.offset)


@register("_linalg_makediag", "linalg_makediag")
class MakeDiag(Composite):
    """Return square matrices of zeros, with the vectors of `A` on the diagonal `offset` places above the main one."""

    inputs = ("A",)
    offset: int = 0

    def shapes(self, vectors: Shape, out: Shape) -> None:
        out.require(*vectors[:-1], *(vectors[-1] + abs(self.offset),) * 2)

    def compose(self, vectors: Value) -> Value:
        return on_diagonal(vectors, self.offset)


class TrianglePositions(Stepwise):
    """The flat positions in a square matrix that `extracttrian` reads, in its order."""

    name = "_triangle_positions"
    inputs = ()
    side: int
    offset: int
    lower: bool
    ctx: Context

    def shapes(self, out: Shape) -> None:
        out.require(math.comb(self.side - abs(self.offset) + 1, 2))

    def dtypes(self, out: Type) -> None:
        out.require(np.int64)


class Packing(Composite):
    inputs = ("A",)
    offset: int = 0
    lower: bool = True

    def positions(self, beside: Value, side: int) -> Value:
        lower = self.offset < 0 if self.offset else self.lower
        return beside._apply(TrianglePositions(side, self.offset, lower, beside._spec.ctx), ())


@register("_linalg_extracttrian", "linalg_extracttrian")
class ExtractTrian(Packing):
    """Return a triangle of each square matrix as a vector: a lower one row by row, an upper one column by column.

    It starts at the diagonal `offset` and leads away from the main one. For `offset=0`, `lower` picks the side.
    """

    def shapes(self, matrices: Shape, out: Shape) -> None:
        side = square_side(matrices)
        longest = _diagonal_length(side, side, self.offset)
        out.require(*matrices[:-2], longest * (longest + 1) // 2)

    def compose(self, matrices: Value) -> Value:
        side = matrices.shape[-1]
        return Take(-1)(shaped(matrices, (*matrices.shape[:-2], side * side)), self.positions(matrices, side))


@register("_linalg_maketrian", "linalg_maketrian")
class MakeTrian(Packing):
    """Return square matrices of zeros, with the vectors of `A` where `extracttrian` would read them."""

    def side(self, count: int) -> int:
        if count is UNKNOWN:
            return UNKNOWN
        longest = math.isqrt(2 * count)
        if longest * (longest + 1) != 2 * count:
            raise MXNetError(f"{count} values do not fill a triangle.")
        return longest + abs(self.offset)

    def shapes(self, vectors: Shape, out: Shape) -> None:
        out.require(*vectors[:-1], *(self.side(vectors[-1]),) * 2)

    def compose(self, vectors: Value) -> Value:
        batch, side = vectors.shape[:-1], self.side(vectors.shape[-1])
        flat = Untake((*batch, side * side), len(batch), "clip")(vectors, self.positions(vectors, side))
        return shaped(flat, (*batch, side, side))
