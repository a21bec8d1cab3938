from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Call

# Encode an `Elementwise` operator, as a kernel's parameters, for flat inputs and outputs of the given data types.
cdef list encode_flat(op, input_dtypes, output_dtypes)
# Run such a program on `count` values, threaded, with the call's scalars. An output may be one of the inputs.
cdef int run_program(Call* call, const Index* program, char** inputs, char** outputs, Index count) noexcept nogil
