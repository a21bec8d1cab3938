"""From any storage type into any other. Only zeros are left out, so -0.0 becomes 0.0 and NaN stays."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, hot_void
from mxcy._core.storage cimport DENSE, Call, Tensor, reserve, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.shape cimport copy_entry
from mxcy.sparse.kernels.parts cimport (
    clear_bytes, copy_bytes, entry_nanoseconds, gather_rows, magnitude_mask, reserve_rows, scatter, word,
)

from mxcy import base
from mxcy._core.kernel import Expansion, kernel
from mxcy.ops.elementwise import CastStorage, Copy

# Whole rows: those of a dense array, or the stored ones of a row_sparse array.
cdef struct Scan:
    const Tensor* source
    const Index* rows  # The number of each one, or NULL if they are all there.
    Index* lengths  # Where to count each row's nonzero values, or NULL to write them to `out`.
    Tensor* out


cdef hot_void scan_words(const Scan* scan, const word* data, Index begin, Index end) noexcept nogil:
    cdef Index width = scan.source.layout.width, i, j, row, at
    cdef word mask = <word>magnitude_mask(scan.source.layout)
    cdef Index* columns = scan.out.storage.indices
    cdef word* values = <word*>scan.out.data
    for i in range(begin, end):
        row = scan.rows[i] if scan.rows else i
        if scan.lengths:
            at = 0
            for j in range(width):
                at += (data[i * width + j] & mask) != 0
            scan.lengths[row] = at
            continue
        at = scan.out.storage.indptr[row]
        for j in range(width):
            if data[i * width + j] & mask:
                columns[at], values[at] = j, data[i * width + j]
                at += 1


cdef void scan_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Scan* scan = <const Scan*>context
    cdef Index itemsize = scan.source.layout.itemsize
    if itemsize == 4:
        scan_words(scan, <const uint32_t*>scan.source.data, begin, end)
    elif itemsize == 8:
        scan_words(scan, <const uint64_t*>scan.source.data, begin, end)
    elif itemsize == 2:
        scan_words(scan, <const uint16_t*>scan.source.data, begin, end)
    else:
        scan_words(scan, <const uint8_t*>scan.source.data, begin, end)


cdef int rows_to_csr(Call* call) noexcept nogil:
    cdef Tensor* source = call.inputs
    cdef Tensor* out = call.outputs
    cdef Index count = source.layout.shape[0], grain = grain_for(source.layout.width)
    cdef Scan scan = Scan(source, NULL, out.storage.indptr + 1, out)
    if source.layout.stype != DENSE:
        clear_bytes(scan.lengths, count * sizeof(Index))
        scan.rows, count = source.storage.indices, source.storage.count
    parallel_for(count, grain, scan_chunk, &scan)
    if reserve_rows(call, out):
        return -1
    scan.lengths = NULL
    parallel_for(count, grain, scan_chunk, &scan)
    return 0


cdef int dense_to_row_sparse(Call* call) noexcept nogil:
    cdef Tensor* source = call.inputs
    cdef Tensor* out = call.outputs
    cdef Index count = 0, row
    cdef Index* kept = <Index*>scratch(call, source.layout.shape[0] * sizeof(Index))
    if not kept:
        return -1
    cdef Scan scan = Scan(source, NULL, kept, out)
    parallel_for(source.layout.shape[0], grain_for(source.layout.width), scan_chunk, &scan)
    for row in range(source.layout.shape[0]):
        if kept[row]:
            kept[count] = row
            count += 1
    cdef int status = reserve(call, out, count)
    if not status:
        copy_bytes(out.storage.indices, kept, count * sizeof(Index))
        gather_rows(out.data, source.data, kept, count, source.layout.width * source.layout.itemsize)
    release(kept)
    return status


cdef void spread_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Tensor* source = (<Call*>context).inputs
    cdef const Tensor* out = (<Call*>context).outputs
    cdef const Index* indptr = source.storage.indptr
    cdef Index itemsize = out.layout.itemsize, width = out.layout.width, i, at
    clear_bytes(out.data + begin * width * itemsize, (end - begin) * width * itemsize)
    for i in range(begin, end):
        for at in range(indptr[out.storage.indices[i]], indptr[out.storage.indices[i] + 1]):
            copy_entry(
                out.data + (i * width + source.storage.indices[at]) * itemsize, source.data + at * itemsize, itemsize
            )


cdef int csr_to_row_sparse(Call* call) noexcept nogil:
    cdef const Index* indptr = call.inputs.storage.indptr
    cdef Tensor* out = call.outputs
    cdef Index count = 0, row
    for row in range(out.layout.shape[0]):
        count += indptr[row + 1] > indptr[row]
    if reserve(call, out, count):
        return -1
    count = 0
    for row in range(out.layout.shape[0]):
        if indptr[row + 1] > indptr[row]:
            out.storage.indices[count] = row
            count += 1
    parallel_for(count, grain_for(out.layout.width), spread_chunk, call)
    return 0


cdef int to_dense(Call* call) noexcept nogil:
    clear_bytes(call.outputs.data, call.outputs.layout.size * call.outputs.layout.itemsize)
    scatter(call.outputs.data, call.inputs.data, call.inputs)
    return 0


@kernel(CastStorage, None)
def cast_storage(op, inputs, outputs):
    data, out = inputs[0], outputs[0]
    if data.stype == out.stype:
        return None if data.stype == base.DENSE else Expansion(lambda op, x: Copy()(x))
    if out.stype == base.DENSE:
        return native(to_dense, [], out.nbytes / 16, entry_nanoseconds(data, 0.5))
    if out.stype == base.CSR:
        return native(rows_to_csr, [], data.nbytes / 4 + data.shape[0], entry_nanoseconds(data, 1))
    if data.stype == base.DENSE:
        return native(dense_to_row_sparse, [], data.nbytes / 8 + data.shape[0])
    return native(csr_to_row_sparse, [], 2 * data.shape[0], entry_nanoseconds(out, 0.25))
