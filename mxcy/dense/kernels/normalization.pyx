"""Batch normalisation, from reductions and elementwise operators, or in float32 with the channels last by rows."""

from libc.string cimport memset

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.functions cimport real_of, word_of

from mxcy._core.kernel import Expansion, expansion, kernel
from mxcy.dense.kernels.adapters import as_type
from mxcy.ops.normalization import BatchNorm, Moment, PartialMoments, Rescale, Track
from mxcy.ops.unary import rsqrt


@expansion(BatchNorm)
def batch_norm(op, data, gamma, beta, mean, variance):
    wide = as_type(data, mean.dtype)
    if op.uses_batch:
        mean = Track(op.momentum)(op.averaged("mean", op.totals(wide), data), mean)
        variance = Track(op.momentum)(op.averaged("variance", Moment(op)(wide, mean), data), variance)
    inverse = rsqrt(variance + op.eps)
    if op.uses_batch:
        out = Rescale(op)(wide, mean, op.scale(gamma, inverse), beta)
    else:
        # As elementwise steps, which join those around them.
        out = Rescale(op).compose(wide, mean, op.scale(gamma, inverse), beta)
    return as_type(out, data.dtype), mean, inverse


cdef inline const float* floats(const Call* call, int position) noexcept nogil:
    return <const float*>call.inputs[position].data


cdef hot_void sum_moments(const Call* call, Index part) noexcept nogil:
    cdef Index width = call.inputs[1].layout.size, size = call.params[0] * width, at = part * size, c
    cdef Index end = min(at + size, call.inputs[0].layout.size)
    cdef const float* data = floats(call, 0)
    cdef const float* centre = floats(call, 1)
    cdef const float* factor = floats(call, call.input_count - 1)
    cdef float* total = <float*>memset(<float*>call.outputs[0].data + part * width, 0, width * sizeof(float))
    while at < end:
        if call.input_count == 3:
            for c in range(width):
                total[c] += (data[at + c] - centre[c]) * factor[at + c]
        else:
            for c in range(width):
                total[c] += (data[at + c] - centre[c]) * (data[at + c] - centre[c])
        at += width


cdef void moments_chunk(void* context, Index part, Index end) noexcept nogil:
    sum_moments(<Call*>context, part)


cdef int run_moments(Call* call) noexcept nogil:
    parallel_for(call.outputs[0].layout.shape[0], 1, moments_chunk, call)
    return 0


cdef hot_void rescale_rows(const Call* call, Index begin, Index end) noexcept nogil:
    cdef Index width = call.inputs[1].layout.size, row, c
    cdef const float* centre = floats(call, 1)
    cdef const float* scale = floats(call, 2)
    cdef const float* shift = floats(call, 3)
    cdef const float* factor = floats(call, call.input_count - 1)
    cdef const float* values
    cdef float* out
    for row in range(begin, end):
        values, out = floats(call, 0) + row * width, <float*>call.outputs[0].data + row * width
        for c in range(width):
            out[c] = (values[c] - centre[c]) * scale[c] + shift[c]
        if call.input_count == 6:
            values = floats(call, 4) + row * width
            for c in range(width):
                out[c] += values[c] * factor[c]


cdef void rescale_chunk(void* context, Index begin, Index end) noexcept nogil:
    rescale_rows(<Call*>context, begin, end)


cdef int run_rescale(Call* call) noexcept nogil:
    cdef Index width = call.inputs[1].layout.size
    parallel_for(call.inputs[0].layout.size // width, grain_for(width), rescale_chunk, call)
    return 0


def goes_by_rows(op, data):
    is_last = op.norm.axis in (-1, data.ndim - 1) and data.shape[data.ndim - 1] >= 8
    return is_last and data.size and data.dtype == "float32" and data.ctx.device_type != "gpu"


@kernel(Moment)
def moment(op, inputs, outputs):
    """Short runs keep the sums accurate."""
    return Expansion(lambda op, *inputs: PartialMoments(256)(*inputs).sum(0)) if goes_by_rows(op, inputs[0]) else None


@kernel(PartialMoments)
def partial_moments(op, inputs, outputs):
    return native(run_moments, [op.rows], inputs[0].size * 0.3)


@kernel(Rescale)
def rescale(op, inputs, outputs):
    return native(run_rescale, [], inputs[0].size * 0.5) if goes_by_rows(op, inputs[0]) else None


cdef void blend(const Call* call, real* out) noexcept nogil:
    cdef const real* value = <real*>call.inputs[0].data
    cdef real* average = <real*>call.inputs[1].data
    cdef double momentum = real_of(call.params[0])
    cdef Index i
    for i in range(call.outputs[0].layout.size):
        out[i] = value[i]
        average[i] = <real>(momentum * average[i] + (1 - momentum) * value[i])


cdef int run_track(Call* call) noexcept nogil:
    if call.outputs[0].layout.dtype == FLOAT32:
        blend(call, <float*>call.outputs[0].data)
    else:
        blend(call, <double*>call.outputs[0].data)
    return 0


@kernel(Track)
def track(op, inputs, outputs):
    return native(run_track, [word_of(op.momentum)], outputs[0].size)
