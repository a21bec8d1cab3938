"""Functions of one sparse array. The dense elementwise kernel does the arithmetic, on the stored values."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index
from mxcy._core.storage cimport CSR, Call, Tensor, reserve, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.elementwise cimport encode_flat, run_program
from mxcy.sparse.kernels.parts cimport clear_bytes, copy_pattern, entry_nanoseconds, scatter, value_count

from mxcy import base
from mxcy._core.kernel import kernel
from mxcy.ops.binary import WithScalar
from mxcy.ops.elementwise import Clip, Copying, ZerosLike
from mxcy.ops.unary import Unary

cdef struct Fill:
    char* out
    Index itemsize
    uint64_t value


cdef int map_stored(Call* call) noexcept nogil:
    if copy_pattern(call, call.outputs, call.inputs):
        return -1
    return run_program(call, call.params, &call.inputs.data, &call.outputs.data, value_count(call.inputs))


cdef void fill_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Fill* fill = <Fill*>context
    cdef char* out = fill.out + begin * fill.itemsize
    cdef Index size = (end - begin) * fill.itemsize, done = fill.itemsize
    memcpy(out, &fill.value, done)
    while done < size:
        memcpy(out + done, out, min(done, size - done))
        done *= 2


cdef int map_everywhere(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs
    cdef Index count = value_count(call.inputs)
    cdef Fill fill = Fill(out.data, out.layout.itemsize, 0)
    cdef char* values = <char*>&fill.value
    # Integers may be divided by an array that stores every value, so zero is tried only if it occurs.
    if count < out.layout.size:
        if run_program(call, call.params, &values, &values, 1):
            return -1
        parallel_for(out.layout.size, grain_for(1), fill_chunk, &fill)
    values = <char*>scratch(call, count * out.layout.itemsize)
    if not values:
        return -1
    cdef int status = run_program(call, call.params, &call.inputs.data, &values, count)
    if not status:
        scatter(out.data, values, call.inputs)
    release(values)
    return status


@kernel(Copying, None)
@kernel(Unary, None)
@kernel(WithScalar, None)
@kernel(Clip, None)
def one_operand(op, inputs, outputs):
    data, out = inputs[0], outputs[0]
    if data.stype == base.DENSE:
        return None
    program = encode_flat(op, [data.dtype], [out.dtype])
    if out.stype == data.stype:
        return native(map_stored, program, data.shape[0] * (data.stype == base.CSR), entry_nanoseconds(data, 0.5), True)
    # For exp and its like, a dense result is seldom what was meant, and so they keep the warning.
    if isinstance(op, WithScalar | Clip):
        return native(map_everywhere, program, out.size / 4, entry_nanoseconds(data, 1))
    return None


cdef int store_nothing(Call* call) noexcept nogil:
    if call.outputs.layout.stype == CSR:
        clear_bytes(call.outputs.storage.indptr, (call.outputs.layout.shape[0] + 1) * sizeof(Index))
    return reserve(call, call.outputs, 0)


@kernel(ZerosLike, base.CSR)
@kernel(ZerosLike, base.ROW_SPARSE)
def zeros_like(op, inputs, outputs):
    return native(store_nothing, [], outputs[0].shape[0] * (outputs[0].stype == base.CSR), 0, True)
