"""CSR and row-sparse arrays, and their kernels."""

from mxcy.sparse import fallback, kernels
from mxcy.sparse.array import BaseSparseNDArray
from mxcy.sparse.csr import CSRNDArray
from mxcy.sparse.row_sparse import RowSparseNDArray

__all__ = ["BaseSparseNDArray", "CSRNDArray", "RowSparseNDArray", "fallback", "kernels"]
