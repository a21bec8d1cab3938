from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Call, DataType, Tensor

# out[row] = the sum over the row's entries of weights[entry] * table[sources[entry]]. Strides count values.
cdef struct Pooling:
    DataType dtype  # FLOAT32 or FLOAT64.
    Index width
    const Index* starts  # Where each row's entries begin, and where the last row's end. NULL for `bag` in each.
    Index bag
    const Index* sources
    const char* weights  # NULL for ones.
    const char* table
    Index table_stride
    char* out
    Index out_stride

cdef void pool_range(void* pooling, Index begin, Index end) noexcept nogil
cdef void pool_rows(Pooling* pooling, Index rows) noexcept nogil  # Threaded.

# Copy `count` ids from position `first` on. Return whether all of them are whole numbers in [0, limit).
cdef bint read_ids(Index* out, const Tensor* ids, Index first, Index count, Index limit) noexcept nogil
# Fail with a message that names the first id that is not.
cdef int fail_on_id(Call* call, const Tensor* ids, Index limit) noexcept nogil
