"""A row_sparse array of zeros that stores every row."""

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Call, Tensor, reserve
from mxcy.sparse.kernels.parts cimport clear_bytes

from mxcy._core.kernel import kernel
from mxcy.ops.allocation import StoredZeros


cdef int store_every_row(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs
    cdef Index row
    if reserve(call, out, out.layout.shape[0]):
        return -1
    for row in range(out.layout.shape[0]):
        out.storage.indices[row] = row
    clear_bytes(out.data, out.layout.size * out.layout.itemsize)
    return 0


# It has no inputs, and an empty pattern would ask for a dense output.
@kernel(StoredZeros, ...)
def stored_zeros(op, inputs, outputs):
    return native(store_every_row, [], outputs[0].size / 4)
