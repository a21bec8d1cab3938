from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from mxcy._core.platform cimport Index
from mxcy._core.storage cimport FLOAT16, ROW_SPARSE, Call, Layout, Tensor
from mxcy._core.threads cimport grain_for

# An entry is what one index stands for: a value of a CSR array, or a row of a row_sparse one.
# A pattern is the set of entries that an array stores.

# Values as bits, for kernels that only move them or compare them with zero.
ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef void copy_bytes(void* out, const void* data, Index size) noexcept nogil
cdef void clear_bytes(void* out, Index size) noexcept nogil

cdef bint same_pattern(const Tensor* first, const Tensor* second) noexcept nogil
# Reserve the pattern of `source` in `out`, which may be `source` itself.
cdef int copy_pattern(Call* call, Tensor* out, const Tensor* source) noexcept nogil
# Turn the lengths of a CSR output's rows, written to `indptr[row + 1]`, into offsets, and reserve that many entries.
cdef int reserve_rows(Call* call, Tensor* out) noexcept nogil

# out[i] = data[positions[i]], or zeros where the position is -1.
cdef void gather_rows(char* out, const char* data, const Index* positions, Index count, Index row_bytes) noexcept nogil
# out[rows[i]] = data[i], for distinct rows.
cdef void scatter_rows(char* out, const char* data, const Index* rows, Index count, Index row_bytes) noexcept nogil
# Write `values`, which lie as those of `pattern` do, to their places in the dense `out`.
cdef void scatter(char* out, const char* values, const Tensor* pattern) noexcept nogil
# Find where a row_sparse array stores each of `rows`, or -1. It is quickest when they ascend.
cdef void locate(Index* positions, const Index* rows, Index count, const Tensor* source) noexcept nogil


cdef inline Index entry_width(const Tensor* tensor) noexcept nogil:
    return tensor.layout.width if tensor.layout.stype == ROW_SPARSE else 1


cdef inline Index value_count(const Tensor* tensor) noexcept nogil:
    return tensor.storage.count * entry_width(tensor)


cdef inline Index row_grain(const Tensor* csr) noexcept nogil:
    """Return how many rows of a CSR array make a chunk."""
    return grain_for(1 + csr.storage.count // max(1, csr.layout.shape[0]))


cdef inline uint64_t magnitude_mask(const Layout* layout) noexcept nogil:
    """Return the bits of a value that are all clear in a zero: for floats, that leaves out the sign."""
    return ~(<uint64_t>(layout.dtype <= FLOAT16) << (8 * layout.itemsize - 1))


cdef inline Index first_at_least(const Index* ascending, Index begin, Index end, Index value) noexcept nogil:
    cdef Index middle
    while begin < end:
        middle = (begin + end) >> 1
        if ascending[middle] < value:
            begin = middle + 1
        else:
            end = middle
    return begin


cdef inline object entry_nanoseconds(spec, double per_value):
    """Return a kernel's `entry_cost`."""
    return 1 + per_value * (spec.size // max(1, spec.shape[0]) if spec.stype == "row_sparse" else 1)
