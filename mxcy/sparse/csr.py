"""Matrices in compressed sparse rows."""

from mxcy._core.array import set_array_class
from mxcy.base import CSR
from mxcy.dense import NDArray
from mxcy.sparse.array import BaseSparseNDArray


class CSRNDArray(BaseSparseNDArray):
    """A matrix whose row `i` has the values `data[indptr[i]:indptr[i + 1]]`, in the columns that `indices` names."""

    __slots__ = ()

    @property
    def indptr(self) -> NDArray:
        """A copy of the int64 offsets at which the rows start, and the last one ends."""
        return self._copy_of("indptr")

    def asscipy(self):  # type: ignore[no-untyped-def]
        """Return a copy as a `scipy.sparse.csr_matrix`."""
        import scipy.sparse

        self._settle()
        return self._read(lambda parts: scipy.sparse.csr_matrix(tuple(parts), self.shape, copy=True))


set_array_class(CSR, CSRNDArray)
