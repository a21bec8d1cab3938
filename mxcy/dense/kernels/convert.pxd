from mxcy._core.platform cimport Index
from mxcy._core.storage cimport MOST_AXES, DataType

# A way through an array's memory, in the order of another array's values. Strides count values, and may be 0 or less.
cdef struct Walk:
    Index ndim
    Index start
    Index shape[MOST_AXES]
    Index strides[MOST_AXES]

cdef Walk walk_of(shape, strides, Index start) except *
# Copy `count` values along `walk`, from its position `first` on, into contiguous memory.
cdef void gather(char* out, const char* data, Index itemsize, const Walk* walk, Index first, Index count) noexcept nogil
# One of the two data types is FLOAT32, FLOAT64 or INT64.
cdef void convert(void* out, DataType out_type, const void* data, DataType data_type, Index count) noexcept nogil
