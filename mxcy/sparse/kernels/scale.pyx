"""Products and quotients that keep the pattern of a sparse operand. What is not stored counts as exactly zero."""

from libc.stdint cimport int64_t

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, hot_void, number, prefetch
from mxcy._core.storage cimport CSR, DENSE, FLOAT32, FLOAT64, Call, Tensor, reserve, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.convert cimport Walk, gather, walk_of
from mxcy.dense.kernels.elementwise cimport encode_flat, run_program
from mxcy.dense.kernels.shape cimport copy_entry
from mxcy.sparse.kernels.parts cimport copy_pattern, entry_nanoseconds, locate, row_grain, same_pattern, value_count

from mxcy import base
from mxcy._core.kernel import Expansion, kernel
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.dense.kernels.elementwise import contiguous_strides
from mxcy.ops.binary import MULTIPLY, Binary
from mxcy.ops.elementwise import CastStorage, Stretch
from mxcy.ops.reduce import Scale

cdef enum:
    ROWS_AHEAD = 8
    LINE_BYTES = 64


# Rows times rows, or times one factor each

cdef struct Product:
    const Tensor* operands  # The data and the factors.
    const Index* positions[2]  # Where each operand has the output's rows, or NULL if it has just those.
    Tensor* out


cdef hot_void multiply_typed(const Product* product, number* out, Index begin, Index end) noexcept nogil:
    cdef const number* data = <const number*>product.operands[0].data
    cdef const number* factors = <const number*>product.operands[1].data
    cdef const Index* data_at = product.positions[0]
    cdef const Index* factors_at = product.positions[1]
    cdef Index width = product.out.layout.width, factor_width = product.operands[1].layout.width, i, k
    cdef const number* row
    cdef const number* other
    cdef number factor
    for i in range(begin, end):
        if data_at:
            row = data + data_at[min(i + ROWS_AHEAD, end - 1)] * width
            for k in range(min(4, 1 + (width * <Index>sizeof(number) - 1) // LINE_BYTES)):
                prefetch(<const char*>row + k * LINE_BYTES)
        row = data + (data_at[i] if data_at else i) * width
        other = factors + (factors_at[i] if factors_at else i) * factor_width
        if factor_width == 1:
            factor = other[0]
            for k in range(width):
                out[i * width + k] = row[k] * factor
        else:
            for k in range(width):
                out[i * width + k] = row[k] * other[k]


cdef void multiply_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Product* product = <const Product*>context
    if product.out.layout.dtype == FLOAT32:
        multiply_typed(product, <float*>product.out.data, begin, end)
    elif product.out.layout.dtype == FLOAT64:
        multiply_typed(product, <double*>product.out.data, begin, end)
    else:
        multiply_typed(product, <int64_t*>product.out.data, begin, end)


cdef inline Index stored_rows(const Tensor* tensor) noexcept nogil:
    return tensor.layout.shape[0] if tensor.layout.stype == DENSE else tensor.storage.count


cdef int intersect(Call* call, Product* product, int fewer, Index* positions) noexcept nogil:
    """Give the output the rows that both operands store. `positions` has room for twice those of `fewer`."""
    cdef const Index* rows = call.inputs[fewer].storage.indices
    cdef Index count = call.inputs[fewer].storage.count, shared = 0, i
    if reserve(call, product.out, count):
        return -1
    locate(positions, rows, count, &call.inputs[1 - fewer])
    for i in range(count):
        product.out.storage.indices[shared], positions[count + shared] = rows[i], i
        positions[shared] = positions[i]
        shared += positions[i] >= 0
    product.out.storage.count = shared
    product.positions[1 - fewer], product.positions[fewer] = positions, positions + count
    return 0


cdef int run_product(Call* call) noexcept nogil:
    cdef int fewer = call.inputs[0].layout.stype == DENSE or stored_rows(&call.inputs[1]) < stored_rows(call.inputs)
    cdef const Tensor* sparser = &call.inputs[fewer]
    cdef const Tensor* other = &call.inputs[1 - fewer]
    cdef Index* positions = NULL
    cdef int status
    cdef Product product
    product.operands, product.out = call.inputs, call.outputs
    product.positions[0] = product.positions[1] = NULL
    if stored_rows(other) == other.layout.shape[0]:
        product.positions[1 - fewer] = sparser.storage.indices
        status = copy_pattern(call, product.out, sparser)
    elif same_pattern(sparser, other):
        status = copy_pattern(call, product.out, sparser)
    else:
        positions = <Index*>scratch(call, 2 * sparser.storage.count * sizeof(Index))
        status = intersect(call, &product, fewer, positions) if positions else -1
    if not status:
        parallel_for(product.out.storage.count, grain_for(4 + product.out.layout.width), multiply_chunk, &product)
    release(positions)
    return status


cdef object row_product(tuple outputs):
    if computing_type(outputs[0].dtype) != outputs[0].dtype:
        return widened(outputs)
    return native(run_product, [], 0, 2 + entry_nanoseconds(outputs[0], 0.5))


# Any broadcast: the other operand's values are brought to the stored places, and then a flat program does the rest.

cdef struct Sampling:
    Index sparse  # Its position among the inputs.
    Index row_stride
    Index column_stride
    Walk walk


cdef void sample_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <const Call*>context
    cdef const Sampling* sampling = <const Sampling*>call.params
    cdef const char* dense = call.inputs[1 - sampling.sparse].data
    cdef char* out = call.outputs.data
    cdef const Index* indices = call.outputs.storage.indices
    cdef Index itemsize = call.outputs.layout.itemsize, width = call.outputs.layout.width, i, at
    cdef Index row_bytes = sampling.row_stride * itemsize, column_bytes = sampling.column_stride * itemsize
    for i in range(begin, end):
        if call.outputs.layout.stype == CSR:
            for at in range(call.outputs.storage.indptr[i], call.outputs.storage.indptr[i + 1]):
                copy_entry(out + at * itemsize, dense + i * row_bytes + indices[at] * column_bytes, itemsize)
        elif width:
            gather(out + i * width * itemsize, dense, itemsize, &sampling.walk, indices[i] * width, width)


cdef int run_sampled(Call* call) noexcept nogil:
    cdef Index sparse = (<const Sampling*>call.params).sparse
    cdef Tensor* out = call.outputs
    cdef char* operands[2]
    if copy_pattern(call, out, &call.inputs[sparse]):
        return -1
    if out.layout.stype == CSR:
        parallel_for(out.layout.shape[0], row_grain(out), sample_chunk, call)
    else:
        parallel_for(out.storage.count, grain_for(16 + out.layout.width), sample_chunk, call)
    operands[sparse], operands[1 - sparse] = call.inputs[sparse].data, out.data
    return run_program(call, call.params + sizeof(Sampling) // sizeof(Index), operands, &out.data, value_count(out))


cdef list sampling_of(data, out, Index sparse):
    shape = (1,) * (out.ndim - data.ndim) + data.shape
    strides = [0 if length == 1 else stride for length, stride in zip(shape, contiguous_strides(shape))]
    cdef Sampling sampling
    sampling.sparse, sampling.row_stride, sampling.column_stride = sparse, strides[0], strides[out.ndim - 1]
    sampling.walk = walk_of(out.shape, strides, 0)
    return [(<const Index*>&sampling)[i] for i in range(sizeof(Sampling) // sizeof(Index))]


cdef object sampled(op, tuple inputs, out):
    sparse = int(inputs[0].stype == base.DENSE)
    params = sampling_of(inputs[1 - sparse], out, sparse) + encode_flat(op, [out.dtype] * 2, [out.dtype])
    return native(run_sampled, params, 2 * out.shape[0] * (out.stype == base.CSR), 2 + entry_nanoseconds(out, 1))


@kernel(Binary, base.ROW_SPARSE, None)
@kernel(Binary, base.DENSE, base.ROW_SPARSE)
def row_sparse_product(op, inputs, outputs):
    return row_product(outputs) if outputs[0].stype == base.ROW_SPARSE and op.function is MULTIPLY else None


@kernel(Binary, base.CSR, base.DENSE)
@kernel(Binary, base.DENSE, base.CSR)
def csr_with_dense(op, inputs, outputs):
    return sampled(op, inputs, outputs[0]) if outputs[0].stype == base.CSR else None


@kernel(Scale, None, None)
def scale(op, inputs, outputs):
    data, factors = inputs
    out = outputs[0]
    if out.stype == base.ROW_SPARSE and (factors.ndim, factors.shape[:1]) == (data.ndim, data.shape[:1]):
        if factors.stype != base.CSR and factors.size in (data.shape[0], data.size):
            return row_product(outputs)
        if factors.stype == base.ROW_SPARSE:
            return Expansion(lambda op, x, y: op(x, Stretch(x.shape)(y)))
    if factors.stype == base.DENSE:
        return None if data.stype == base.DENSE else sampled(MULTIPLY.broadcasting, inputs, out)
    if factors is data:
        return Expansion(lambda op, x, y: MULTIPLY.same_shape(x, y))
    if factors.size < data.size or data.stype == base.DENSE:
        return Expansion(lambda op, x, y: op(x, CastStorage(base.DENSE)(y)))
    return None


cdef void stretch_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <const Call*>context
    cdef Index itemsize = call.outputs.layout.itemsize
    gather(
        call.outputs.data + begin * itemsize, call.inputs.data, itemsize, &(<const Sampling*>call.params).walk, begin,
        end - begin,
    )


cdef int run_stretch(Call* call) noexcept nogil:
    """The stored rows are walked through as if they were the first rows of a dense array."""
    if copy_pattern(call, call.outputs, call.inputs):
        return -1
    parallel_for(value_count(call.outputs), grain_for(1), stretch_chunk, call)
    return 0


@kernel(Stretch, base.ROW_SPARSE)
def stretch(op, inputs, outputs):
    if outputs[0].stype == base.DENSE:
        return None
    return native(run_stretch, sampling_of(inputs[0], outputs[0], 0), 0, entry_nanoseconds(outputs[0], 0.5))
