from libc.string cimport memcpy

from mxcy._core.platform cimport Index, real
from mxcy._core.storage cimport FLOAT32, FLOAT64
from mxcy.dense.kernels.primitives cimport Primitive, apply_primitive, find_primitive

# A vectorised function of one argument, for typed loops that work in either floating-point type.
cdef struct Function:
    Primitive single
    Primitive wide


cdef inline Function find_function(str name) except *:
    return Function(find_primitive(name, FLOAT32), find_primitive(name, FLOAT64))


cdef inline void apply_function(const Function* function, real* out, real* values, Index count) noexcept nogil:
    cdef char* operands[3]
    operands[0] = operands[1] = operands[2] = <char*>values
    if real is float:
        apply_primitive(&function.single, FLOAT32, <char*>out, operands, count)
    else:
        apply_primitive(&function.wide, FLOAT64, <char*>out, operands, count)


cdef inline Index word_of(double value) noexcept nogil:
    """Return the bits of `value`, to pass among a kernel's parameters. `real_of` reads them."""
    cdef Index word
    memcpy(&word, &value, sizeof(double))
    return word


cdef inline double real_of(Index word) noexcept nogil:
    cdef double value
    memcpy(&value, &word, sizeof(double))
    return value
