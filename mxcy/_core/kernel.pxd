from libcpp.vector cimport vector

from mxcy._core.platform cimport Index
from mxcy._core.storage cimport KernelFunction


cdef class Kernel:
    cdef public bint in_place


cdef class Native(Kernel):
    cdef KernelFunction function
    cdef vector[Index] params
    cdef readonly double cost
    cdef readonly double entry_cost


cdef class PythonKernel(Kernel):
    cdef readonly object function


cdef class Expansion(Kernel):
    cdef readonly object function


cdef class Alias(Kernel):
    cdef readonly Index offset


# `cost` is in nanoseconds, and `entry_cost` adds that many for each stored entry or row of a sparse input.
# `in_place` says that the output may be exactly the memory of any input of the same spec.
cdef Native native(KernelFunction function, params, double cost, double entry_cost=*, bint in_place=*)
