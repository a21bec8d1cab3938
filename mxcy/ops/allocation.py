"""Making room in a sparse array, so that it can be filled where it is."""

from mxcy.base import ROW_SPARSE
from mxcy.context import Context
from mxcy.ops.attributes import DType, Ints
from mxcy.ops.inference import Shape, Type
from mxcy.ops.operator import Stepwise


class StoredZeros(Stepwise):
    """Zeros as a row_sparse array that stores every row, and so has its values where a dense one would."""

    name = "_stored_zeros"
    inputs = ()
    shape: Ints
    ctx: Context
    dtype: DType

    def shapes(self, out: Shape) -> None:
        out.require(*self.shape)

    def dtypes(self, out: Type) -> None:
        out.require(self.dtype)

    def storage(self) -> str:
        return ROW_SPARSE
