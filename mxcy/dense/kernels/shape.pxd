from libc.string cimport memcpy

from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Tensor

# Copy `data` into all of `out`, threaded. NULL stands for zeros, and the tensor's own memory is left as it is.
cdef void fill(const Tensor* out, const char* data) noexcept nogil


cdef inline void copy_entry(char* out, const char* data, Index size) noexcept nogil:
    """`memcpy` with no call for a single value of the common sizes."""
    if size == 4:
        memcpy(out, data, 4)
    elif size == 8:
        memcpy(out, data, 8)
    else:
        memcpy(out, data, size)
