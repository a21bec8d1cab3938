"""The transpose of a CSR matrix, by a counting sort of its entries."""

from libc.string cimport memmove

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Call, Storage, Tensor
from mxcy.dense.kernels.shape cimport copy_entry
from mxcy.sparse.kernels.parts cimport clear_bytes, reserve_rows

from mxcy import base
from mxcy._core.kernel import kernel
from mxcy.ops.sparse import TransposeCsr


cdef int run_transpose(Call* call) noexcept nogil:
    cdef const Storage* source = call.inputs.storage
    cdef Tensor* out = call.outputs
    cdef Index* cursors = out.storage.indptr
    cdef Index columns = out.layout.shape[0], itemsize = out.layout.itemsize, row, at, place
    clear_bytes(cursors, (columns + 1) * sizeof(Index))
    for at in range(source.count):
        cursors[source.indices[at] + 1] += 1
    if reserve_rows(call, out):
        return -1
    for row in range(out.layout.shape[1]):
        for at in range(source.indptr[row], source.indptr[row + 1]):
            place = cursors[source.indices[at]]
            cursors[source.indices[at]] = place + 1
            out.storage.indices[place] = row
            copy_entry(out.data + place * itemsize, source.data + at * itemsize, itemsize)
    # Each cursor has reached the start of the next row.
    memmove(cursors + 1, cursors, columns * sizeof(Index))
    cursors[0] = 0
    return 0


@kernel(TransposeCsr, base.CSR)
def transpose(op, inputs, outputs):
    return native(run_transpose, [], 2 * sum(outputs[0].shape), 8)
