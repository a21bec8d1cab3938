"""Reading rows of a row_sparse table by their numbers, where those that are not stored are zero."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, bit_length
from mxcy._core.storage cimport DENSE, Call, Tensor, scratch
from mxcy._core.threads cimport parallel_for
from mxcy.dense.kernels.rows cimport Pooling, pool_rows

cdef struct Search:
    const Index* stored
    Index stored_count
    unsigned int* slots  # A hash table of positions in `stored`, plus one. NULL to bisect instead.
    int bits
    const Index* wanted
    Index* offsets
    Index width
    Index zero_offset


cdef inline Index home(const Search* search, Index row) noexcept nogil:
    return (<uint64_t>row * 0x9E3779B97F4A7C15ULL) >> (64 - search.bits)


cdef inline Index position_of(const Search* search, Index row) noexcept nogil:
    cdef Index at = 0, size = search.stored_count
    if search.slots:
        at = home(search, row)
        while search.slots[at] and search.stored[search.slots[at] - 1] != row:
            at = (at + 1) & ((<Index>1 << search.bits) - 1)
        return <Index>search.slots[at] - 1
    while size > 1:
        at += size // 2 * (search.stored[at + size // 2] <= row)
        size -= size // 2
    return at if search.stored[at] == row else -1


cdef void find_offsets(void* context, Index begin, Index end) noexcept nogil:
    cdef Search search = (<Search*>context)[0]
    cdef Index i, position
    for i in range(begin, end):
        position = position_of(&search, search.wanted[i])
        search.offsets[i] = position * search.width if position >= 0 else search.zero_offset


cdef int pool_from(Call* call, Pooling* pooling, Index rows, Index count, const Tensor* table) noexcept nogil:
    cdef Index stored = table.storage.count, itemsize = table.layout.itemsize, i, at
    pooling.table, pooling.table_stride = table.data, table.layout.width
    if table.layout.stype == DENSE or stored == table.layout.shape[0]:
        pool_rows(pooling, rows)
        return 0

    # Hashing is quicker for each search, but its set-up follows the table, and work must follow the batch.
    cdef bint hashing = stored <= 4 * count and stored < (<Index>1 << 31)
    cdef int bits = bit_length(stored) + 2
    cdef Index cleared = table.layout.width * sizeof(double) + (sizeof(unsigned int) << bits if hashing else 0)
    cdef Index* offsets = <Index*>scratch(call, count * sizeof(Index) + cleared)
    if not offsets:
        return -1
    cdef char* zero_row = <char*>memset(offsets + count, 0, cleared)
    if not stored:
        pooling.table = zero_row
    cdef Search search = Search(
        table.storage.indices, stored, NULL, bits, pooling.sources, offsets, table.layout.width,
        (zero_row - pooling.table) // itemsize,
    )
    if hashing:
        search.slots = <unsigned int*>(zero_row + table.layout.width * sizeof(double))
        for i in range(stored):
            at = home(&search, search.stored[i])
            while search.slots[at]:
                at = (at + 1) & ((<Index>1 << bits) - 1)
            search.slots[at] = i + 1
    parallel_for(count, 8192, find_offsets, &search)
    pooling.sources, pooling.table_stride = offsets, 1
    pool_rows(pooling, rows)
    release(offsets)
    return 0
