from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Call, Tensor

cdef enum Mode:
    CLIP, WRAP, RAISE, FROM_END

# The result is to be given to `memory.release`. On NULL the call's message is set.
cdef Index* as_integers(Call* call, const Tensor* indices) noexcept nogil
cdef int resolve(Call* call, Index* positions, Index count, Index length, Index mode) noexcept nogil
