"""Reading and writing at given positions. All positions are checked before anything is written."""

import math

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, ceil_div, hot_void, number, prefetch
from mxcy._core.storage cimport BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, Call, DataType, Scalar, Tensor, fail, scratch
from mxcy._core.threads cimport Body, grain_for, parallel_for
from mxcy.dense.kernels.convert cimport convert
from mxcy.dense.kernels.shape cimport copy_entry, fill

from mxcy._core.kernel import Expansion, expansion, kernel
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.ops.elementwise import Zeros
from mxcy.ops.indexing import GatherND, OneHot, Pick, Put, Ravel, ScatterND, Take, Unpick, Untake, flat_rows
from mxcy.ops.view import View

cdef enum:
    AHEAD = 8  # How many items ahead memory is prefetched.
    MOST_BANDS = 8

# The indexed array as three axes, of which the middle one is indexed. These are the kernels' parameters.
cdef struct Lines:
    Index outer
    Index length
    Index inner
    Index mode

cdef struct Job:
    const Lines* lines
    const Call* call
    const Index* positions
    Index count
    Index itemsize


cdef Index* as_integers(Call* call, const Tensor* indices) noexcept nogil:
    """Fractions are cut off. NaN, or a number beyond int64, is no position in any mode."""
    cdef Index count = indices.layout.size, i
    cdef bint is_float = indices.layout.dtype in (FLOAT16, FLOAT32, FLOAT64)
    cdef Index* integers = <Index*>scratch(call, (count + 1) * sizeof(Index))
    cdef double value = 0
    if not integers:
        return NULL
    convert(integers, FLOAT64 if is_float else INT64, indices.data, indices.layout.dtype, count)
    for i in range(count if is_float else 0):
        memcpy(&value, integers + i, sizeof(double))
        if not fabs(value) < 2.0 ** 63:
            fail(call, "%g at position %lld cannot be an index.", value, <long long>i)
            release(integers)
            return NULL
        integers[i] = <Index>value
    return integers


cdef int resolve(Call* call, Index* positions, Index count, Index length, Index mode) noexcept nogil:
    """Bring every position into [0, length), or fail."""
    cdef Index i, position
    for i in range(count):
        position = positions[i]
        if 0 <= position < length:
            continue
        if not length or mode == RAISE or (mode == FROM_END and not -length <= position < 0):
            return fail(
                call, "the index %lld at position %lld is outside an axis of the length %lld.", <long long>position,
                <long long>i, <long long>length,
            )
        if mode == CLIP:
            positions[i] = 0 if position < 0 else length - 1
        else:
            positions[i] = (position % length + length) % length
    return 0


cdef int begin_job(Call* call, Job* job) noexcept nogil:
    """Read the second input as positions, which `finish_job` releases."""
    cdef Index* positions = as_integers(call, &call.inputs[1])
    job[0] = Job(<const Lines*>call.params, call, positions, call.inputs[1].layout.size, call.inputs[0].layout.itemsize)
    if positions and not resolve(call, positions, job.count, job.lines.length, job.lines.mode):
        return 0
    release(positions)
    return -1


cdef int finish_job(Job* job, Body body, Index count, Index grain) noexcept nogil:
    if job.call.outputs[0].layout.size:
        parallel_for(count, grain, body, job)
    release(<void*>job.positions)
    return 0


def lines_of(shape, axis, mode):
    axis %= len(shape)
    return [math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1:]), ("clip", "wrap", "raise").index(mode)]


# take

cdef void take_items(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index size = job.lines.inner * job.itemsize, at = begin % job.count, item
    cdef const char* data = job.call.inputs[0].data + begin // job.count * job.lines.length * size
    cdef char* out = job.call.outputs[0].data
    for item in range(begin, end):
        if at + AHEAD < job.count:
            prefetch(data + job.positions[at + AHEAD] * size)
        copy_entry(out + item * size, data + job.positions[at] * size, size)
        at += 1
        if at == job.count:
            at = 0
            data += job.lines.length * size


cdef int run_take(Call* call) noexcept nogil:
    cdef Job job
    if begin_job(call, &job):
        return -1
    return finish_job(&job, take_items, job.lines.outer * job.count, grain_for(job.lines.inner + 4))


@kernel(Take)
def take(op, inputs, outputs):
    return native(run_take, lines_of(inputs[0].shape, op.axis, op.mode), outputs[0].size * 0.5 + inputs[1].size * 4)


cdef inline Index band_count(const Job* job) noexcept nogil:
    # Each band reads all positions, so only wide items in few matrices are worth splitting.
    if job.lines.outer >= MOST_BANDS or job.lines.inner < 8:
        return 1
    return max(1, min(<Index>MOST_BANDS, job.count * job.lines.inner // 65536))


cdef hot_void add_items(number* out, const number* data, const Job* job, Index first, Index last) noexcept nogil:
    cdef Index inner = job.lines.inner, i, j, row
    for i in range(job.count):
        row = job.positions[i]
        if first <= row < last:
            for j in range(inner):
                out[row * inner + j] += data[i * inner + j]


cdef void add_bands(void* context, Index begin, Index end) noexcept nogil:
    """Each task owns a band of the output's rows, so sums are formed in the order of the positions."""
    cdef Job* job = <Job*>context
    cdef Index bands = band_count(job), rows = ceil_div(job.lines.length, bands), task, first
    cdef Index size = job.lines.inner * job.itemsize
    cdef DataType dtype = job.call.inputs[0].layout.dtype
    cdef char* out
    cdef const char* data
    for task in range(begin, end):
        out = job.call.outputs[0].data + task // bands * job.lines.length * size
        data = job.call.inputs[0].data + task // bands * job.count * size
        first = task % bands * rows
        if dtype == FLOAT32:
            add_items(<float*>out, <const float*>data, job, first, first + rows)
        elif dtype == FLOAT64:
            add_items(<double*>out, <const double*>data, job, first, first + rows)
        else:
            add_items(<int64_t*>out, <const int64_t*>data, job, first, first + rows)


cdef int run_untake(Call* call) noexcept nogil:
    cdef Job job
    if begin_job(call, &job):
        return -1
    fill(call.outputs, NULL)
    cdef Index bands = band_count(&job)
    return finish_job(&job, add_bands, job.lines.outer * bands, grain_for(job.count * job.lines.inner // bands))


@kernel(Untake)
def untake(op, inputs, outputs):
    if outputs[0].dtype != computing_type(outputs[0].dtype):
        return widened(outputs, keep=(1,))
    return native(run_untake, lines_of(op.shape, op.axis, op.mode), outputs[0].size * 0.2 + inputs[0].size)


cdef int run_put(Call* call) noexcept nogil:
    cdef Job job
    if begin_job(call, &job):
        return -1
    cdef Index size = job.lines.inner * job.itemsize, i
    cdef const char* values = call.inputs[2].data
    cdef void* spare = NULL
    if size and job.count and values == call.outputs[0].data:
        spare = scratch(call, job.count * size)
        if not spare:
            release(<void*>job.positions)
            return -1
        values = <const char*>memcpy(spare, values, job.count * size)
    fill(call.outputs, call.inputs[0].data)
    for i in range(job.count):
        copy_entry(call.outputs[0].data + job.positions[i] * size, values + i * size, size)
    release(spare)
    release(<void*>job.positions)
    return 0


@kernel(Put)
def put(op, inputs, outputs):
    return native(run_put, lines_of(outputs[0].shape, 0, "raise"), outputs[0].size * 0.2 + inputs[2].size, 0, True)


# pick

cdef inline Index picked(const Job* job, Index line) noexcept nogil:
    """Return the byte at which a line's chosen value lies."""
    cdef Index inner = job.lines.inner
    if inner == 1:
        return (line * job.lines.length + job.positions[line]) * job.itemsize
    return ((line // inner * job.lines.length + job.positions[line]) * inner + line % inner) * job.itemsize


cdef void pick_values(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index size = job.itemsize, line
    for line in range(begin, end):
        copy_entry(job.call.outputs[0].data + line * size, job.call.inputs[0].data + picked(job, line), size)


cdef void unpick_values(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index size = job.itemsize, line
    for line in range(begin, end):
        copy_entry(job.call.outputs[0].data + picked(job, line), job.call.inputs[0].data + line * size, size)


cdef int run_pick(Call* call) noexcept nogil:
    cdef Job job
    if begin_job(call, &job):
        return -1
    return finish_job(&job, pick_values, job.count, grain_for(4))


cdef int run_unpick(Call* call) noexcept nogil:
    cdef Job job
    if begin_job(call, &job):
        return -1
    fill(call.outputs, NULL)
    return finish_job(&job, unpick_values, job.count, grain_for(4))


@kernel(Pick)
def pick(op, inputs, outputs):
    return native(run_pick, lines_of(inputs[0].shape, op.axis, op.mode), outputs[0].size * 4)


@kernel(Unpick)
def unpick(op, inputs, outputs):
    return native(run_unpick, lines_of(op.shape, op.axis, op.mode), outputs[0].size * 0.2 + inputs[0].size * 4)


# one_hot

cdef void store_scalar(char* out, DataType dtype, const Scalar* value) noexcept nogil:
    if dtype in (FLOAT16, FLOAT32, FLOAT64, BOOL):
        convert(out, dtype, &value.real, FLOAT64, 1)
    else:
        convert(out, dtype, &value.whole, INT64, 1)


cdef void mark_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index depth = job.lines.length, itemsize = job.itemsize, on = 0, off = 0, i
    cdef char* out = job.call.outputs[0].data
    store_scalar(<char*>&on, job.call.outputs[0].layout.dtype, &job.call.scalars[0])
    store_scalar(<char*>&off, job.call.outputs[0].layout.dtype, &job.call.scalars[1])
    if off:
        for i in range(begin * depth, end * depth):
            copy_entry(out + i * itemsize, <char*>&off, itemsize)
    else:
        memset(out + begin * depth * itemsize, 0, (end - begin) * depth * itemsize)
    for i in range(begin, end):
        if 0 <= job.positions[i] < depth:
            copy_entry(out + (i * depth + job.positions[i]) * itemsize, <char*>&on, itemsize)


cdef int run_one_hot(Call* call) noexcept nogil:
    cdef Index count = call.inputs[0].layout.size, depth = call.params[1]
    cdef Job job = Job(
        <const Lines*>call.params, call, as_integers(call, call.inputs), count, call.outputs[0].layout.itemsize
    )
    return finish_job(&job, mark_rows, count, grain_for(depth)) if job.positions else -1


@kernel(OneHot)
def one_hot(op, inputs, outputs):
    return native(run_one_hot, [inputs[0].size, op.depth, 1, CLIP], outputs[0].size * 0.2 + inputs[0].size * 3)


# gather_nd and scatter_nd work on the rows of a matrix.

cdef int run_ravel(Call* call) noexcept nogil:
    cdef Index* coordinates = as_integers(call, call.inputs)
    if not coordinates:
        return -1
    cdef Index* out = <Index*>call.outputs[0].data
    cdef Index count = call.outputs[0].layout.size, axis, i
    fill(call.outputs, NULL)
    for axis in range(call.inputs[0].layout.shape[0]):
        if resolve(call, coordinates + axis * count, count, call.params[axis], FROM_END):
            release(coordinates)
            return -1
        for i in range(count):
            out[i] = out[i] * call.params[axis] + coordinates[axis * count + i]
    release(coordinates)
    return 0


@kernel(Ravel)
def ravel(op, inputs, outputs):
    return native(run_ravel, list(op.shape), inputs[0].size * 2)


@kernel(GatherND)
def gather_nd(op, inputs, outputs):
    def expand(op, data, indices):
        matrix, rows = flat_rows(data.shape, indices)
        return View(outputs[0].shape)(Take()(View(matrix)(data), rows))

    return Expansion(expand)


@expansion(ScatterND)
def scatter_nd(op, data, indices):
    matrix, rows = flat_rows(op.shape, indices)
    zeros = data._apply(Zeros(matrix, data._spec.ctx, data.dtype), ())
    return View(op.shape)(Put()(zeros, rows, View((rows.size, matrix[1]))(data)))
