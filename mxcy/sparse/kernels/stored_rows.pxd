from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Call, Tensor
from mxcy.dense.kernels.rows cimport Pooling

# Run `pooling` on `rows` rows with `table`, dense or row_sparse, as its table. `count` is the number of its entries.
cdef int pool_from(Call* call, Pooling* pooling, Index rows, Index count, const Tensor* table) noexcept nogil
