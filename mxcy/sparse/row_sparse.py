"""Arrays that store some of their rows."""

from typing import Any

from mxcy._core.array import set_array_class
from mxcy._core.dispatch import invoke
from mxcy.base import ROW_SPARSE
from mxcy.dense import NDArray
from mxcy.ops.sparse import Retain
from mxcy.sparse.array import BaseSparseNDArray


class RowSparseNDArray(BaseSparseNDArray):
    """An array whose row `indices[i]` is `data[i]`, and whose other rows are zero."""

    __slots__ = ()

    def retain(self, indices: NDArray, out: Any = None, name: str | None = None) -> "RowSparseNDArray":
        """Return an array that stores the rows `indices` of this one, and is zero elsewhere."""
        return invoke(Retain(), (self, indices), out)


set_array_class(ROW_SPARSE, RowSparseNDArray)
