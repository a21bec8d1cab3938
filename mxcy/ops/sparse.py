"""Operators that exist only for sparse arrays."""

from mxcy._core.array import Spec
from mxcy.base import CSR, ROW_SPARSE, MXNetError
from mxcy.ops.elementwise import CastStorage
from mxcy.ops.indexing import Take
from mxcy.ops.inference import Shape, Type, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.prepared import Preparing
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Slice


@register("_sparse_retain")
class Retain(Operator):
    """Return a row_sparse array that stores the rows `indices` of `data`, and is zero elsewhere.

    The ids may come in any order and shape, and may repeat.
    """

    inputs = ("data", "indices")

    def shapes(self, data: Shape, indices: Shape, out: Shape) -> None:
        same_shape(data, out)

    def dtypes(self, data: Type, indices: Type, out: Type) -> None:
        same_type(data, out)

    def storage(self, data: Spec, indices: Spec) -> str:
        return ROW_SPARSE

    def gradient(self, grad: Value, data: Value, indices: Value, out: Value) -> Gradients:
        return self(grad, indices), None


class TransposeCsr(Operator):
    """The transpose of a CSR matrix, as a CSR matrix."""

    name = "_transpose_csr"

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*data[::-1])

    def storage(self, data: Spec) -> str:
        if data.stype != CSR:
            raise MXNetError(f"data must be a csr array, not {data}.")
        return CSR

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return self(CastStorage(CSR)(grad))


class KeptTransposeCsr(TransposeCsr, Preparing):
    """The same, of a matrix that is likely to come again."""


class CsrProductPlus(Operator):
    """`lhs @ rhs + addend`, for a CSR `lhs` and dense arrays. The compiler makes these, for a CPU."""

    name = "_csr_product_plus"
    inputs = ("lhs", "rhs", "addend")

    def shapes(self, lhs: Shape, rhs: Shape, addend: Shape, out: Shape) -> None:
        out.require(lhs[0], *rhs[1:])
        same_shape(addend, out)


class TransposedWeight(Transpose, Preparing):
    """A layer's weight with a row for each feature, which is what a product with a CSR batch reads."""


class SliceCsr(Slice):
    """`slice` of a CSR matrix, which stays CSR with any steps."""

    name = "_slice_csr"

    def storage(self, data: Spec) -> str:
        return data.stype


class TakeColumns(Take):
    """`take` of a list of columns of a CSR matrix, which stays CSR."""

    name = "_take_columns"
    axis: int = 1

    def storage(self, a: Spec, indices: Spec) -> str:
        return a.stype
