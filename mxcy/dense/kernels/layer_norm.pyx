"""LayerNorm of contiguous lines, in one pass over memory each way."""

from libc.math cimport sqrt
from libc.string cimport memset

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, ceil_div, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.functions cimport real_of, word_of
from mxcy.dense.kernels.lines cimport moment_of, total_of

from mxcy._core.kernel import kernel
from mxcy.ops.standardization import LayerNorm, StandardizingGradient

cdef enum:
    # The statistics of this many lines are taken together, so that their roots and divisions overlap.
    BLOCK = 8

# Each run of `rows` lines has its own sums for gamma and beta, which are added in order.
cdef struct Job:
    const Call* call
    Index rows
    char* sums


cdef hot_void normalize_lines(const Call* call, real* results, Index begin, Index end) noexcept nogil:
    cdef Index width = call.inputs[1].layout.size, first, line, i
    cdef const real* gamma = <const real*>call.inputs[1].data
    cdef const real* beta = <const real*>call.inputs[2].data
    cdef real* means = <real*>call.outputs[1].data
    cdef real* deviations = <real*>call.outputs[2].data
    cdef const real* data
    cdef real* out
    cdef real mean, inverse
    while begin < end:
        first, begin = begin, min(begin + BLOCK, end)
        for line in range(first, begin):
            means[line] = total_of(<const real*>call.inputs[0].data + line * width, width) / width
        for line in range(first, begin):
            data, mean = <const real*>call.inputs[0].data + line * width, means[line]
            deviations[line] = sqrt(moment_of(data, mean, data, mean, width) / width + real_of(call.params[0]))
        for line in range(first, begin):
            data, out = <const real*>call.inputs[0].data + line * width, results + line * width
            mean, inverse = means[line], 1 / deviations[line]
            for i in range(width):
                out[i] = (data[i] - mean) * inverse * gamma[i] + beta[i]


cdef void forward_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    if call.outputs[0].layout.dtype == FLOAT32:
        normalize_lines(call, <float*>call.outputs[0].data, begin, end)
    else:
        normalize_lines(call, <double*>call.outputs[0].data, begin, end)


cdef int run_forward(Call* call) noexcept nogil:
    parallel_for(call.outputs[1].layout.size, grain_for(call.inputs[1].layout.size), forward_chunk, call)
    return 0


cdef inline real statistic(const Call* call, int position, Index line, const real* typed) noexcept nogil:
    return (<const real*>call.inputs[position].data)[line]


cdef hot_void differentiate_lines(const Call* call, real* sums, Index begin, Index end) noexcept nogil:
    cdef Index width = call.inputs[2].layout.size, line, i
    cdef const real* gamma = <const real*>call.inputs[2].data
    cdef const real* grad
    cdef const real* data
    cdef real* out
    cdef real mean, inverse, shift, slope
    memset(sums, 0, 2 * width * sizeof(real))
    for line in range(begin, end):
        grad, data = <const real*>call.inputs[0].data + line * width, <const real*>call.inputs[1].data + line * width
        out = <real*>call.outputs[0].data + line * width
        mean, inverse = statistic(call, 3, line, grad), 1 / statistic(call, 4, line, grad)
        for i in range(width):
            out[i] = grad[i] * gamma[i] * inverse
        for i in range(width):
            sums[i] += grad[i] * ((data[i] - mean) * inverse)
            sums[width + i] += grad[i]
        shift = (statistic(call, 5, line, grad) - <real>total_of(<const real*>out, width)) / width
        slope = statistic(call, 6, line, grad) - <real>moment_of(<const real*>out, <real>0, data, mean, width) * inverse
        slope *= inverse / width
        for i in range(width):
            out[i] += shift + (data[i] - mean) * slope


cdef void backward_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Index at = begin // job.rows * 2 * job.call.inputs[2].layout.size
    if job.call.outputs[0].layout.dtype == FLOAT32:
        differentiate_lines(job.call, <float*>job.sums + at, begin, end)
    else:
        differentiate_lines(job.call, <double*>job.sums + at, begin, end)


cdef hot_void add_runs(real* out, const real* sums, Index runs, Index width) noexcept nogil:
    cdef Index run, i
    memset(out, 0, width * sizeof(real))
    for run in range(runs):
        for i in range(width):
            out[i] += sums[2 * run * width + i]


cdef int run_backward(Call* call) noexcept nogil:
    cdef Index lines = call.inputs[3].layout.size, width = call.inputs[2].layout.size, at
    cdef Job job = Job(call, max(grain_for(width), ceil_div(lines, 128), 8), NULL)
    cdef Index runs = ceil_div(lines, job.rows)
    job.sums = <char*>scratch(call, 2 * runs * width * call.outputs[0].layout.itemsize)
    if not job.sums:
        return -1
    parallel_for(lines, job.rows, backward_chunk, &job)
    for at in range(2):
        if call.outputs[0].layout.dtype == FLOAT32:
            add_runs(<float*>call.outputs[1 + at].data, <float*>job.sums + at * width, runs, width)
        else:
            add_runs(<double*>call.outputs[1 + at].data, <double*>job.sums + at * width, runs, width)
    release(job.sums)
    return 0


def goes_by_lines(norm, data):
    is_typed = data.dtype.itemsize > 2 and data.ctx.device_type != "gpu"
    return isinstance(norm, LayerNorm) and is_typed and data.size and norm.folded(data.shape)[2] == 1


@kernel(LayerNorm)
def layer_norm(op, inputs, outputs):
    if not goes_by_lines(op, inputs[0]):
        return None
    return native(run_forward, [word_of(op.eps)], inputs[0].size * 0.4 + outputs[1].size * 10)


@kernel(StandardizingGradient)
def layer_norm_gradient(op, inputs, outputs):
    if not goes_by_lines(op.norm, inputs[0]):
        return None
    return native(run_backward, [], inputs[0].size * 0.7 + inputs[3].size * 10)
