"""What the sparse kernels share: copying patterns, and finding and moving rows. All of it is threaded."""

from libc.string cimport memcmp, memcpy, memset

from mxcy._core.platform cimport Index, prefetch
from mxcy._core.storage cimport CSR, Call, Tensor, reserve
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.shape cimport copy_entry

cdef enum:
    CHUNK_BYTES = 262144
    ROWS_AHEAD = 8

cdef struct Move:
    char* out
    const char* data
    const Index* rows
    Index row_bytes
    const Tensor* pattern

cdef struct Search:
    Index* positions
    const Index* rows
    const Index* stored
    Index count


cdef void copy_chunk(void* context, Index begin, Index end) noexcept nogil:
    memcpy((<Move*>context).out + begin, (<Move*>context).data + begin, end - begin)


cdef void copy_bytes(void* out, const void* data, Index size) noexcept nogil:
    cdef Move move = Move(<char*>out, <const char*>data, NULL, 0, NULL)
    if out != data:
        parallel_for(size, CHUNK_BYTES, copy_chunk, &move)


cdef void clear_chunk(void* out, Index begin, Index end) noexcept nogil:
    memset(<char*>out + begin, 0, end - begin)


cdef void clear_bytes(void* out, Index size) noexcept nogil:
    parallel_for(size, CHUNK_BYTES, clear_chunk, out)


cdef inline bint same_indices(const Index* first, const Index* second, Index count) noexcept nogil:
    return count == 0 or first == second or memcmp(first, second, count * sizeof(Index)) == 0


cdef bint same_pattern(const Tensor* first, const Tensor* second) noexcept nogil:
    cdef Index count = first.storage.count, rows = first.layout.shape[0]
    if count != second.storage.count:
        return False
    if first.layout.stype == CSR and not same_indices(first.storage.indptr, second.storage.indptr, rows):
        return False
    return count == rows and first.layout.stype != CSR or same_indices(
        first.storage.indices, second.storage.indices, count
    )


cdef int copy_pattern(Call* call, Tensor* out, const Tensor* source) noexcept nogil:
    if reserve(call, out, source.storage.count):
        return -1
    copy_bytes(out.storage.indices, source.storage.indices, source.storage.count * sizeof(Index))
    if out.layout.stype == CSR:
        copy_bytes(out.storage.indptr, source.storage.indptr, (out.layout.shape[0] + 1) * sizeof(Index))
    return 0


cdef int reserve_rows(Call* call, Tensor* out) noexcept nogil:
    cdef Index* indptr = out.storage.indptr
    cdef Index rows = out.layout.shape[0], row
    indptr[0] = 0
    for row in range(rows):
        indptr[row + 1] += indptr[row]
    return reserve(call, out, indptr[rows])


cdef void gather_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Move move = (<Move*>context)[0]
    cdef Index i
    for i in range(begin, end):
        prefetch(move.data + move.rows[min(i + ROWS_AHEAD, end - 1)] * move.row_bytes)
        if move.rows[i] < 0:
            memset(move.out + i * move.row_bytes, 0, move.row_bytes)
        else:
            copy_entry(move.out + i * move.row_bytes, move.data + move.rows[i] * move.row_bytes, move.row_bytes)


cdef void gather_rows(char* out, const char* data, const Index* positions, Index count, Index row_bytes) noexcept nogil:
    cdef Move move = Move(out, data, positions, row_bytes, NULL)
    parallel_for(count, grain_for(4 + row_bytes // 4), gather_chunk, &move)


cdef void scatter_rows_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Move move = (<Move*>context)[0]
    cdef Index i
    for i in range(begin, end):
        copy_entry(move.out + move.rows[i] * move.row_bytes, move.data + i * move.row_bytes, move.row_bytes)


cdef void scatter_rows(char* out, const char* data, const Index* rows, Index count, Index row_bytes) noexcept nogil:
    cdef Move move = Move(out, data, rows, row_bytes, NULL)
    parallel_for(count, grain_for(4 + row_bytes // 4), scatter_rows_chunk, &move)


cdef void scatter_csr_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Move move = (<Move*>context)[0]
    cdef const Index* indptr = move.pattern.storage.indptr
    cdef const Index* columns = move.pattern.storage.indices
    cdef Index itemsize = move.pattern.layout.itemsize, row, at
    for row in range(begin, end):
        for at in range(indptr[row], indptr[row + 1]):
            copy_entry(move.out + row * move.row_bytes + columns[at] * itemsize, move.data + at * itemsize, itemsize)


cdef void scatter(char* out, const char* values, const Tensor* pattern) noexcept nogil:
    cdef Move move = Move(out, values, NULL, pattern.layout.width * pattern.layout.itemsize, pattern)
    if pattern.layout.stype == CSR:
        parallel_for(pattern.layout.shape[0], row_grain(pattern), scatter_csr_chunk, &move)
    else:
        scatter_rows(out, values, pattern.storage.indices, pattern.storage.count, move.row_bytes)


cdef void locate_chunk(void* context, Index begin, Index end) noexcept nogil:
    """Each search gallops on from the last, so that it costs the logarithm of the gap between two rows."""
    cdef Search search = (<Search*>context)[0]
    cdef Index at = 0, previous = 0, row, step, i
    for i in range(begin, end):
        row = search.rows[i]
        if row < previous:
            at = 0
        previous, step = row, 1
        while at + step < search.count and search.stored[at + step] < row:
            at += step
            step *= 2
        at = first_at_least(search.stored, at, min(at + step, search.count), row)
        search.positions[i] = at if at < search.count and search.stored[at] == row else -1


cdef void locate(Index* positions, const Index* rows, Index count, const Tensor* source) noexcept nogil:
    cdef Search search = Search(positions, rows, source.storage.indices, source.storage.count)
    if search.count == source.layout.shape[0]:
        copy_bytes(positions, rows, count * sizeof(Index))
    else:
        parallel_for(count, grain_for(4), locate_chunk, &search)
