"""The output operators, and the gradient of the cross-entropy with class numbers."""

from libc.math cimport floor

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, real
from mxcy._core.storage cimport FLOAT32, Call, fail
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.functions cimport real_of, word_of

from mxcy._core.kernel import expansion, kernel
from mxcy.base import DENSE
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.ops.loss import ClassError, Regression, SoftmaxOutput
from mxcy.ops.nn import Softmax

cdef struct Job:
    const Call* call
    Index classes
    Index places
    bint ignoring
    double ignored
    double smoothing
    double scale


@expansion(Regression, DENSE, None)
def regression(op, data, label):
    return op.prediction(data)


@expansion(SoftmaxOutput, DENSE, None)
def softmax_output(op, data, label):
    return Softmax(1)(data.reshape(op.folded(data.shape))).reshape(data.shape)


cdef void write_errors(const Job* job, real* out, Index begin, Index end) noexcept nogil:
    cdef const real* probabilities = <real*>job.call.inputs[0].data
    cdef const double* labels = <double*>job.call.inputs[1].data
    cdef real scale = <real>job.scale, spread = <real>(job.smoothing / max(1, job.classes - 1))
    cdef Index step = job.places, item, first, at, i
    for item in range(begin, end):
        first = item // step * job.classes * step + item % step
        if job.ignoring and labels[item] == job.ignored:
            for i in range(job.classes):
                out[first + i * step] = 0
            continue
        for i in range(job.classes):
            out[first + i * step] = (probabilities[first + i * step] - spread) * scale
        at = first + <Index>labels[item] * step
        out[at] = (probabilities[at] - <real>(1 - job.smoothing)) * scale


cdef void errors_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    if job.call.outputs[0].layout.dtype == FLOAT32:
        write_errors(job, <float*>job.call.outputs[0].data, begin, end)
    else:
        write_errors(job, <double*>job.call.outputs[0].data, begin, end)


cdef int run_class_error(Call* call) noexcept nogil:
    cdef const Index* params = call.params
    cdef Job job = Job(
        call, params[0], params[1], params[2], real_of(params[3]), real_of(params[4]), real_of(params[5])
    )
    cdef const double* labels = <double*>call.inputs[1].data
    cdef Index count = call.inputs[1].layout.size, valid = 0, i
    for i in range(count):
        valid += labels[i] != job.ignored
        if job.ignoring and labels[i] == job.ignored:
            continue
        if not 0 <= labels[i] < job.classes or labels[i] != floor(labels[i]):
            return fail(
                call, "the label %.17g at position %lld is not a class in [0, %lld). To skip it, set use_ignore and "
                "ignore_label.", labels[i], <long long>i, <long long>job.classes,
            )
    if params[6]:
        job.scale /= max(1, valid)
    parallel_for(count, grain_for(job.classes), errors_chunk, &job)
    return 0


@kernel(ClassError)
def class_error(op, inputs, outputs):
    if computing_type(outputs[0].dtype) != outputs[0].dtype:
        return widened(outputs, keep=(1,))
    loss = op.loss
    examples, classes, places = loss.folded(outputs[0].shape)
    divisor = max(1, {"null": places, "batch": places * examples, "valid": 1}[loss.normalization])
    reals = [word_of(value) for value in (loss.ignore_label, loss.smooth_alpha, loss.grad_scale / divisor)]
    params = [classes, places, loss.use_ignore, *reals, loss.normalization == "valid"]
    return native(run_class_error, params, outputs[0].size + inputs[1].size * 5)
