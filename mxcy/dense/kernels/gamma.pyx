"""`gammaln` and its derivative in float32, on which the likelihoods of counts and of shares spend their time."""

import numpy as np

from libc.math cimport INFINITY, M_PI, NAN, lgamma, log, round, tan

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, hot_void
from mxcy._core.storage cimport Call
from mxcy._core.threads cimport grain_for, parallel_for

from mxcy._core.kernel import kernel
from mxcy.ops.special import GammaLn, Polygamma

cdef extern from "gamma.h" nogil:
    float positive_gammaln(float value)
    float positive_digamma(float value)

# The vector forms overflow beyond this.
cdef float LARGEST = 1e30


cdef float unusual_digamma(double x) noexcept nogil:
    if not x <= 0:
        return log(x)
    if x == round(x):
        return -1 / x if x == 0 else NAN
    # 1 - x would be rounded on its way into float32.
    return positive_digamma(-x) - 1 / x - M_PI / tan(M_PI * (x - round(x)))


cdef float unusual_gammaln(double x) noexcept nogil:
    return -INFINITY if x == -INFINITY else lgamma(x)


cdef hot_void fill_values(bint is_derivative, float* out, const float* data, Index count) noexcept nogil:
    cdef Index i
    cdef int unusual = 0
    for i in range(count if is_derivative else 0):
        out[i] = positive_digamma(data[i])
    for i in range(0 if is_derivative else count):
        out[i] = positive_gammaln(data[i])
    for i in range(count):
        unusual |= not ((data[i] > 0) & (data[i] < LARGEST))
    for i in range(count if unusual else 0):
        if not 0 < data[i] < LARGEST:
            out[i] = unusual_digamma(data[i]) if is_derivative else unusual_gammaln(data[i])


cdef void fill_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    fill_values(call.params[0], <float*>call.outputs[0].data + begin, <float*>call.inputs[0].data + begin, end - begin)


cdef int run_values(Call* call) noexcept nogil:
    parallel_for(call.outputs[0].layout.size, grain_for(4), fill_chunk, call)
    return 0


@kernel(GammaLn)
@kernel(Polygamma, first=True)
def gammaln(op, inputs, outputs):
    data = inputs[0]
    if data.dtype != np.float32 or data.ctx.device_type == "gpu" or op.attributes.get("order"):
        return None
    return native(run_values, [isinstance(op, Polygamma)], data.size * 2)
