from mxcy._core.platform cimport Index
from mxcy._core.storage cimport DataType

# A function of up to three contiguous blocks: one of our own loops, or one of NumPy's.
cdef struct Primitive:
    Index code
    Index arity
    void* numpy_loop
    void* numpy_data

cdef Primitive find_primitive(str name, DataType dtype) except *
cdef bint has_integer_form(str name) except -1
# `out` may be one of the operands. Returns False if an integer was divided by zero.
cdef bint apply_primitive(const Primitive* primitive, DataType dtype, char* out, char** operands,
                          Index count) noexcept nogil
