"""Batch normalisation, from reductions and elementwise operators."""

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, real
from mxcy._core.storage cimport FLOAT32, Call
from mxcy.dense.kernels.functions cimport real_of, word_of

from mxcy._core.kernel import expansion, kernel
from mxcy.dense.kernels.adapters import as_type
from mxcy.ops.normalization import BatchNorm, Track
from mxcy.ops.unary import rsqrt, square


@expansion(BatchNorm)
def batch_norm(op, data, gamma, beta, mean, variance):
    wide = as_type(data, mean.dtype)
    if op.uses_batch:
        count = data.size // mean.size
        mean = Track(op.momentum)(op.totals(wide) / count, mean)
    centred = wide - op.aligned(mean, data)
    if op.uses_batch:
        variance = Track(op.momentum)(op.totals(square(centred)) / count, variance)
    inverse = rsqrt(variance + op.eps)
    out = centred * op.aligned(op.scale(gamma, inverse), data) + op.aligned(beta, data)
    return as_type(out, data.dtype), mean, inverse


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
