"""The loops that elementwise formulas are made of.

Transcendental functions are NumPy's own inner loops, which are vectorised for the processor at hand and need no GIL.
Those that activations and losses spend their time in are ours for float32, since NumPy's are slow without AVX-512.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t
from libcpp.cmath cimport ceil, erf, floor, round, sqrt, trunc

from mxcy._core.platform cimport Index, hot_void, number, real
from mxcy._core.storage cimport FLOAT32, FLOAT64, INT64, DataType

ctypedef void (*NumpyLoop)(char** arrays, const cnp.npy_intp* count, const cnp.npy_intp* strides,
                           void* data) noexcept nogil

cdef extern from "numpy/ufuncobject.h":
    ctypedef struct Ufunc "PyUFuncObject":
        NumpyLoop* functions
        void** data

cdef extern from "platform.h":
    const char* COMPILER
    bint HAS_VERSIONS
    int vector_bits()

cdef extern from "exponential.h" nogil:
    float single_exp(float x)
    float single_tanh(float x)
    float single_log1p(float x)
    float single_erf(float x)
    float single_sigmoid(float x)
    float single_softrelu(float x)
    float single_normal_cdf(float x)
    float single_normal_density(float x)

cdef enum:
    NUMPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, POWER, MAXIMUM, MINIMUM
    EQUAL, NOT_EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, AND, OR, XOR, WHERE
    NEGATIVE, ABS, SIGN, RELU, FLOOR, CEIL, TRUNC, ROUND, RINT, SQRT, ERF
    EXP, TANH, LOG1P, SINGLE_ERF, SIGMOID, SOFTRELU, NORMAL_CDF, NORMAL_DENSITY

cdef dict CODES = {
    "add": ADD, "subtract": SUBTRACT, "multiply": MULTIPLY, "divide": DIVIDE, "modulo": MODULO, "power": POWER,
    "maximum": MAXIMUM, "minimum": MINIMUM, "equal": EQUAL, "not_equal": NOT_EQUAL, "greater": GREATER,
    "greater_equal": GREATER_EQUAL, "less": LESS, "less_equal": LESS_EQUAL, "and": AND, "or": OR, "xor": XOR,
    "where": WHERE, "negative": NEGATIVE, "abs": ABS, "sign": SIGN, "relu": RELU, "floor": FLOOR, "ceil": CEIL,
    "trunc": TRUNC, "round": ROUND, "rint": RINT, "sqrt": SQRT, "erf": ERF,
}
cdef dict FLOAT32_CODES = {
    "exp": EXP, "tanh": TANH, "log1p": LOG1P, "erf": SINGLE_ERF, "sigmoid": SIGMOID, "softrelu": SOFTRELU,
    "normal_cdf": NORMAL_CDF, "normal_density": NORMAL_DENSITY,
}


cdef bint has_integer_form(str name) except -1:
    return CODES.get(name, ERF) < SQRT


cdef Primitive find_primitive(str name, DataType dtype) except *:
    if name in FLOAT32_CODES and dtype == FLOAT32:
        return Primitive(FLOAT32_CODES[name], 0, NULL, NULL)
    if name in CODES and (name != "power" or dtype == INT64):
        return Primitive(CODES[name], 0, NULL, NULL)
    function = getattr(np, name)
    letter = "f" if dtype == FLOAT32 else "d"
    cdef Index position = function.types.index(f"{letter * function.nin}->{letter}")
    cdef Ufunc* loops = <Ufunc*><void*>function
    cdef Primitive primitive = Primitive(NUMPY, function.nin, <void*>loops.functions[position], NULL)
    if loops.data:
        primitive.numpy_data = loops.data[position]
    return primitive


cdef hot_void apply_common(Index code, number* out, const number* a, const number* b, const number* c,
                           Index count) noexcept nogil:
    cdef Index i
    cdef number x, y
    if code == ADD:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif code == SUBTRACT:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif code == MULTIPLY:
        for i in range(count):
            out[i] = a[i] * b[i]
    elif code == MAXIMUM:
        for i in range(count):
            x, y = a[i], b[i]
            out[i] = x if (x > y) | (x != x) else y
    elif code == MINIMUM:
        for i in range(count):
            x, y = a[i], b[i]
            out[i] = x if (x < y) | (x != x) else y
    elif code == EQUAL:
        for i in range(count):
            out[i] = a[i] == b[i]
    elif code == NOT_EQUAL:
        for i in range(count):
            out[i] = a[i] != b[i]
    elif code == GREATER:
        for i in range(count):
            out[i] = a[i] > b[i]
    elif code == GREATER_EQUAL:
        for i in range(count):
            out[i] = a[i] >= b[i]
    elif code == LESS:
        for i in range(count):
            out[i] = a[i] < b[i]
    elif code == LESS_EQUAL:
        for i in range(count):
            out[i] = a[i] <= b[i]
    elif code == AND:
        for i in range(count):
            out[i] = (a[i] != 0) & (b[i] != 0)
    elif code == OR:
        for i in range(count):
            out[i] = (a[i] != 0) | (b[i] != 0)
    elif code == XOR:
        for i in range(count):
            out[i] = (a[i] != 0) ^ (b[i] != 0)
    elif code == WHERE:
        for i in range(count):
            x, y = b[i], c[i]
            out[i] = x if a[i] != 0 else y
    elif code == NEGATIVE:
        for i in range(count):
            out[i] = -a[i]
    elif code == ABS:
        for i in range(count):
            out[i] = 0 - a[i] if a[i] <= 0 else a[i]
    elif code == SIGN:
        for i in range(count):
            out[i] = 1 if a[i] > 0 else -1 if a[i] < 0 else a[i]
    elif code == RELU:
        for i in range(count):
            out[i] = 0 if a[i] < 0 else a[i]


cdef hot_void apply_real(Index code, real* out, const real* a, const real* b, Index count) noexcept nogil:
    cdef Index i
    cdef real x
    if code == DIVIDE:
        for i in range(count):
            out[i] = a[i] / b[i]
    elif code == MODULO:
        # The result takes the divisor's sign, and as in MXNet x % 0 is 0.
        for i in range(count):
            x = a[i] % b[i] if b[i] != 0 else 0
            out[i] = x + b[i] if x != 0 and (x < 0) != (b[i] < 0) else x
    elif code == SQRT:
        for i in range(count):
            out[i] = sqrt(a[i])
    elif code == ERF:
        for i in range(count):
            out[i] = erf(a[i])
    elif code == FLOOR:
        for i in range(count):
            out[i] = floor(a[i])
    elif code == CEIL:
        for i in range(count):
            out[i] = ceil(a[i])
    elif code == TRUNC:
        for i in range(count):
            out[i] = trunc(a[i])
    elif code == ROUND:
        for i in range(count):
            out[i] = round(a[i])
    elif code == RINT:
        for i in range(count):
            x = floor(a[i])
            out[i] = x if a[i] - x <= 0.5 else ceil(a[i])


cdef hot_void apply_single(Index code, float* out, const float* a, Index count) noexcept nogil:
    cdef Index i
    if code == EXP:
        for i in range(count):
            out[i] = single_exp(a[i])
    elif code == TANH:
        for i in range(count):
            out[i] = single_tanh(a[i])
    elif code == SINGLE_ERF:
        for i in range(count):
            out[i] = single_erf(a[i])
    elif code == SIGMOID:
        for i in range(count):
            out[i] = single_sigmoid(a[i])
    elif code == SOFTRELU:
        for i in range(count):
            out[i] = single_softrelu(a[i])
    elif code == NORMAL_CDF:
        for i in range(count):
            out[i] = single_normal_cdf(a[i])
    elif code == NORMAL_DENSITY:
        for i in range(count):
            out[i] = single_normal_density(a[i])
    else:
        for i in range(count):
            out[i] = single_log1p(a[i])


cdef inline int64_t integer_power(int64_t base, int64_t exponent) noexcept nogil:
    if exponent < 0 and base != 1 and base != -1:
        return 0
    cdef int64_t result = 1
    while exponent:
        if exponent % 2:
            result *= base
        base *= base
        exponent //= 2
    return result


cdef bint apply_integer(Index code, int64_t* out, const int64_t* a, const int64_t* b, Index count) noexcept nogil:
    # Dividing the smallest integer by -1 traps, so -1 is a case of its own.
    cdef Index i
    cdef int64_t x
    for i in range(count):
        if code == DIVIDE:
            if b[i] == 0:
                return False
            out[i] = -a[i] if b[i] == -1 else a[i] // b[i]
        elif code == MODULO:
            x = 0 if b[i] == 0 or b[i] == -1 else a[i] % b[i]
            out[i] = x + b[i] if x != 0 and (x < 0) != (b[i] < 0) else x
        elif code == POWER:
            out[i] = integer_power(a[i], b[i])
        else:
            out[i] = a[i]
    return True


cdef bint apply_primitive(const Primitive* primitive, DataType dtype, char* out, char** operands,
                          Index count) noexcept nogil:
    cdef Index code = primitive.code
    cdef char* arrays[3]
    cdef cnp.npy_intp strides[3]
    cdef cnp.npy_intp length = count
    cdef char* a = operands[0]
    cdef char* b = operands[1]
    cdef char* c = operands[2]
    if code == NUMPY:
        arrays[0], arrays[1] = a, b
        arrays[primitive.arity] = out
        strides[0] = strides[1] = strides[2] = 4 if dtype == FLOAT32 else 8
        (<NumpyLoop>primitive.numpy_loop)(arrays, &length, strides, primitive.numpy_data)
    elif code >= EXP:
        apply_single(code, <float*>out, <float*>a, count)
    elif DIVIDE <= code <= POWER or code >= FLOOR:
        if dtype == FLOAT32:
            apply_real(code, <float*>out, <float*>a, <float*>b, count)
        elif dtype == FLOAT64:
            apply_real(code, <double*>out, <double*>a, <double*>b, count)
        else:
            return apply_integer(code, <int64_t*>out, <int64_t*>a, <int64_t*>b, count)
    elif dtype == FLOAT32:
        apply_common(code, <float*>out, <float*>a, <float*>b, <float*>c, count)
    elif dtype == FLOAT64:
        apply_common(code, <double*>out, <double*>a, <double*>b, <double*>c, count)
    else:
        apply_common(code, <int64_t*>out, <int64_t*>a, <int64_t*>b, <int64_t*>c, count)
    return True


def vector_code():
    """Say which instructions the loops use on this processor, and what compiled them."""
    widest = {512: "AVX-512", 256: "AVX2", 0: "the compiler's default"}[vector_bits()]
    where = " in products only" if vector_bits() and not HAS_VERSIONS else ""
    return f"{widest}{where}, from {COMPILER.decode().strip()}"
