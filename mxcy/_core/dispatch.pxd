from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from mxcy._core.engine cimport Work
from mxcy._core.kernel cimport Kernel
from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Scalar


cdef class Dispatchable:
    cdef object signature
    cdef vector[Scalar] scalars
    cdef bint modal
    cdef Binding latest


cdef class SeedStream:
    cdef uint64_t state


cdef class Binding:
    cdef readonly tuple inputs
    cdef readonly tuple outputs
    cdef readonly Kernel kernel
    cdef readonly tuple mutated
    cdef readonly Py_ssize_t visible
    cdef readonly SeedStream seeds
    cdef bytes label
    cdef Work work
    cdef dict plans
    cdef Index runs_before_a_plan


cdef uint64_t take_seeds(SeedStream stream, Index count) noexcept
cdef uint64_t seed_at(uint64_t state, Index position) noexcept nogil
cdef int run_kernel(Binding binding, Dispatchable op, tuple inputs, tuple outputs) except -1
