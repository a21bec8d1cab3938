from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Layout, Storage, Tensor


cdef class Spec:
    cdef Layout layout
    cdef readonly tuple shape
    cdef readonly object dtype
    cdef readonly str stype
    cdef readonly object ctx
    cdef readonly Index nbytes
    cdef object __weakref__


cdef class Array:
    cdef Storage* storage
    cdef Index offset
    cdef readonly Spec _spec
    cdef public object _source
    cdef public object _unsettled
    cdef object __weakref__

    cpdef Array _view(self, Spec spec, Index offset=*)


cpdef Array unfilled(Spec spec)
cdef bint overlap(Array first, Array second) noexcept
cdef int describe(Tensor* tensor, Array array, bint written) except -1
