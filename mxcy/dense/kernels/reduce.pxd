from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Call

cdef enum Mode:
    SUM, PRODUCTS, PROD, MAX, MIN

# Reduce (outer, length, inner) values, of the data type of the call's output, over the middle axis.
cdef int reduce_axis(Call* call, Mode mode, char* out, const char* data, const char* factors, Index outer,
                     Index length, Index inner) noexcept nogil
