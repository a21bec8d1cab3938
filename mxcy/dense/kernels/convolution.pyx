"""Convolution as matrix products over unfolded windows, and pooling. Both always see three spatial axes."""

import math

from libc.string cimport memset

from mxcy._core.blas cimport gemm, hold_blas, load_blas, release_blas
from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set, ceil_div, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call, fail
from mxcy._core.threads cimport grain_for, parallel_for

from mxcy._core.kernel import Expansion, kernel
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.ops.convolution import Convolution, DataGradient, Pooling, PoolingGradient, WeightGradient, Window

cdef enum:
    TILE_PLACES = 384
    TILE_TAPS = 128

cdef enum Product:
    OUTPUT, DATA_GRADIENT, WEIGHT_GRADIENT

cdef enum Reduction:
    MAX, SUM, PADDED_MEAN, MEAN

cdef struct Axis:
    Index length
    Index places  # The length in the output.
    Index kernel
    Index stride
    Index pad
    Index dilate

# The kernels' parameters.
cdef struct Problem:
    Axis depth
    Axis height
    Axis width
    Index plane  # The values in one channel of the input.
    Index places  # The same in the output.
    Index taps  # The values in a window.
    Index kind
    Index examples
    Index groups
    Index channels  # In one group, like `filters`.
    Index filters

cdef struct Job:
    const Call* call
    const Problem* problem
    Index tile_lines  # A line is the output's places along the width.
    Index tile_channels
    Index tiles  # How many tasks share one group of one example, or for the weights one group.
    Index out_of_memory


cdef list geometry(op, tuple data_shape, tuple out_shape):
    windows, missing = op.windows(data_shape[2:]), 5 - len(data_shape)
    params = [1, 1, *Window(1)] * missing
    for length, places, window in zip(data_shape[2:], out_shape[2:], windows):
        params += [length, places, *window]
    return [*params, math.prod(data_shape[2:]), math.prod(out_shape[2:]), math.prod([w.kernel for w in windows])]


# Convolution

cdef inline Index source_of(const Axis* axis, Index place, Index tap) noexcept nogil:
    return place * axis.stride + tap * axis.dilate - axis.pad


cdef hot_void unfold(const Problem* p, real* matrix, real* planes, Index channels, Index first_line, Index lines,
                     bint backward) noexcept nogil:
    """Fill a row of `matrix` for each channel and tap, with what it sees from each place. Or add the rows back."""
    cdef Index stride = p.width.stride, count = p.width.places, row, tap, shift, begin, end, line, z, y, x
    cdef real* values
    for row in range(channels * p.taps):
        tap = row % p.taps // p.width.kernel
        shift = source_of(&p.width, 0, row % p.width.kernel)
        begin, end = ceil_div(max(0, -shift), stride), min(count, ceil_div(max(0, p.width.length - shift), stride))
        if not backward:
            memset(matrix, 0, lines * count * sizeof(real))
        for line in range(first_line, first_line + lines):
            z = source_of(&p.depth, line // p.height.places, tap // p.height.kernel)
            y = source_of(&p.height, line % p.height.places, tap % p.height.kernel)
            if 0 <= z < p.depth.length and 0 <= y < p.height.length:
                values = planes + row // p.taps * p.plane + (z * p.height.length + y) * p.width.length
                if backward:
                    for x in range(begin, end):
                        values[shift + x * stride] += matrix[x]
                else:
                    for x in range(begin, end):
                        matrix[x] = values[shift + x * stride]
            matrix += count


cdef void multiply_tile(const Job* job, real* matrix, Index example, Index group, Index line,
                        Index channel) noexcept nogil:
    cdef const Problem* p = job.problem
    cdef Index lines = min(job.tile_lines, p.depth.places * p.height.places - line), places = lines * p.width.places
    cdef Index channels = min(job.tile_channels, p.channels - channel), rows = channels * p.taps
    cdef Index filter_size = p.channels * p.taps, image = example * p.groups + group
    cdef Index in_data = (image * p.channels + channel) * p.plane
    cdef Index in_weight = group * p.filters * filter_size + channel * p.taps
    cdef Index in_output = image * p.filters * p.places + line * p.width.places
    cdef real* first = <real*>job.call.inputs[0].data
    cdef real* second = <real*>job.call.inputs[1].data
    cdef real* out = <real*>job.call.outputs[0].data
    if p.kind == OUTPUT:
        unfold(p, matrix, first + in_data, channels, line, lines, False)
        gemm(False, False, p.filters, places, rows, second + in_weight, filter_size, matrix, places, <real>0,
             out + in_output, p.places)
    elif p.kind == DATA_GRADIENT:
        gemm(True, False, rows, places, p.filters, second + in_weight, filter_size, first + in_output, p.places,
             <real>0, matrix, places)
        unfold(p, matrix, out + in_data, channels, line, lines, True)
    else:
        unfold(p, matrix, second + in_data, channels, line, lines, False)
        gemm(False, True, p.filters, rows, places, first + in_output, p.places, matrix, places, <real>1,
             out + in_weight, filter_size)


cdef void run_task(const Job* job, real* matrix, Index task) noexcept nogil:
    """Tasks write disjoint parts of the result: lines of the output, or channels of a gradient."""
    cdef const Problem* p = job.problem
    cdef Index tile = task % job.tiles, group = task // job.tiles % p.groups, first = task // job.tiles // p.groups
    cdef Index example, block
    if p.kind == OUTPUT:
        multiply_tile(job, matrix, first, group, tile * job.tile_lines, 0)
        return
    for example in range(first, first + 1 if p.kind == DATA_GRADIENT else p.examples):
        for block in range(ceil_div(p.depth.places * p.height.places, job.tile_lines)):
            multiply_tile(job, matrix, example, group, block * job.tile_lines, tile * job.tile_channels)


cdef void convolve_chunk(void* context, Index task, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index values = job.tile_channels * job.problem.taps * job.tile_lines * job.problem.width.places
    cdef void* matrix = allocate(values * job.call.outputs[0].layout.itemsize)
    if not matrix:
        atomic_set(&job.out_of_memory, True)
    elif job.call.outputs[0].layout.dtype == FLOAT32:
        run_task(job, <float*>matrix, task)
    else:
        run_task(job, <double*>matrix, task)
    release(matrix)


cdef int run_convolution(Call* call) noexcept nogil:
    cdef const Problem* p = <const Problem*>call.params
    cdef Index lines = p.depth.places * p.height.places
    cdef Job job = Job(call, p, min(lines, ceil_div(TILE_PLACES, p.width.places)), p.channels, 0, False)
    if p.kind != OUTPUT or not p.channels:
        memset(call.outputs[0].data, 0, call.outputs[0].layout.size * call.outputs[0].layout.itemsize)
    if not p.channels:
        return 0
    if p.kind != OUTPUT:
        job.tile_channels = min(p.channels, ceil_div(TILE_TAPS, p.taps))
    job.tiles = ceil_div(lines, job.tile_lines) if p.kind == OUTPUT else ceil_div(p.channels, job.tile_channels)
    hold_blas()
    parallel_for((1 if p.kind == WEIGHT_GRADIENT else p.examples) * p.groups * job.tiles, 1, convolve_chunk, &job)
    release_blas()
    return fail(call, "there is not enough memory.") if job.out_of_memory else 0


cdef object product(Product kind, op, data, result, tuple outputs):
    """`data` and `result` are the specs of the convolution's input and output."""
    if computing_type(data.dtype) != data.dtype:
        return widened(outputs)
    channels, filters = data.shape[1] // op.num_group, op.num_filter // op.num_group
    filter_size = channels * math.prod(op.kernel)
    if max(filters, filter_size, math.prod(result.shape[2:])) >= 2 ** 31:
        raise MXNetError(f"{op.name}: a filter, and a channel of the output, must have fewer than 2**31 values.")
    load_blas()
    params = [*geometry(op, data.shape, result.shape), kind, data.shape[0], op.num_group, channels, filters]
    return native(run_convolution, params, result.size * filter_size * (0.05 + 1.0 / filters))


def from_bare_convolution(op, data, weight, bias=None):
    out = op.to_layout(op.bare(op.from_layout(data), op.from_layout(weight)))
    return out if bias is None else out + bias.reshape(op.joined(1, op.num_filter, [1] * len(op.kernel)))


@kernel(Convolution)
def convolution(op, inputs, outputs):
    if op.channels_last or not op.no_bias:
        return Expansion(from_bare_convolution)
    return product(OUTPUT, op, inputs[0], outputs[0], outputs)


@kernel(DataGradient)
def data_gradient(op, inputs, outputs):
    return product(DATA_GRADIENT, op.convolution, outputs[0], inputs[0], outputs)


@kernel(WeightGradient)
def weight_gradient(op, inputs, outputs):
    return product(WEIGHT_GRADIENT, op.convolution, inputs[1], inputs[0], outputs)


# Pooling

cdef struct Span:
    Index begin
    Index end
    Index divisor


cdef inline Span span_of(const Axis* axis, Index place, Index kind) noexcept nogil:
    cdef Index start = source_of(axis, place, 0), stop = min(start + axis.kernel, axis.length + axis.pad)
    cdef Index begin = max(0, start), end = min(stop, axis.length)
    return Span(begin, end, stop - start if kind == PADDED_MEAN else end - begin if kind == MEAN else 1)


cdef inline void pool_window(const Problem* p, const real* data, real* pooled, real* data_grad, Span zs, Span ys,
                             Span xs) noexcept nogil:
    """Write the window's result to `pooled`, or with a `data_grad` spread the gradient in `pooled` over it."""
    cdef Index best = (zs.begin * p.height.length + ys.begin) * p.width.length + xs.begin, line, z, y, at
    cdef double total = 0, divisor = zs.divisor * ys.divisor * xs.divisor
    for z in range(zs.begin, zs.end):
        for y in range(ys.begin, ys.end):
            line = (z * p.height.length + y) * p.width.length
            for at in range(line + xs.begin, line + xs.end):
                if p.kind == MAX:
                    best = at if (data[at] > data[best]) | (data[at] != data[at]) else best
                elif data_grad:
                    data_grad[at] += <real>(pooled[0] / divisor)
                else:
                    total += data[at]
    if not data_grad:
        pooled[0] = data[best] if p.kind == MAX else <real>(total / divisor)
    elif p.kind == MAX:
        data_grad[best] += pooled[0]


cdef void pool_plane(const Call* call, real* out, Index plane) noexcept nogil:
    cdef const Problem* p = <const Problem*>call.params
    cdef const real* data = <real*>call.inputs[0].data + plane * p.plane
    cdef real* pooled = (out if call.input_count == 1 else <real*>call.inputs[1].data) + plane * p.places
    cdef real* data_grad = NULL
    cdef Span zs, ys
    cdef Index z, y, x
    if call.input_count == 2:
        data_grad = out + plane * p.plane
        memset(data_grad, 0, p.plane * sizeof(real))
    for z in range(p.depth.places):
        for y in range(p.height.places):
            zs, ys = span_of(&p.depth, z, p.kind), span_of(&p.height, y, p.kind)
            for x in range(p.width.places):
                pool_window(p, data, pooled + x, data_grad, zs, ys, span_of(&p.width, x, p.kind))
            pooled += p.width.places


cdef void pool_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    cdef Index plane
    for plane in range(begin, end):
        if call.outputs[0].layout.dtype == FLOAT32:
            pool_plane(call, <float*>call.outputs[0].data, plane)
        else:
            pool_plane(call, <double*>call.outputs[0].data, plane)


cdef int run_pooling(Call* call) noexcept nogil:
    cdef const Problem* p = <const Problem*>call.params
    parallel_for(p.examples * p.channels, grain_for(p.places * p.taps), pool_chunk, call)
    return 0


cdef object over_windows(op, data, result, tuple outputs):
    if computing_type(data.dtype) != data.dtype:
        return widened(outputs)
    kind = {"max": MAX, "sum": SUM, "avg": MEAN if op.count_include_pad is False else PADDED_MEAN}[op.pool_type]
    params = [*geometry(op, data.shape, result.shape), kind, data.shape[0], 1, data.shape[1], 0]
    return native(run_pooling, params, data.size * 3)


@kernel(Pooling)
def pooling(op, inputs, outputs):
    if op.pool_type == "lp":
        return Expansion(lambda op, data: op.replace(pool_type="sum")(data ** op.p_value) ** (1.0 / op.p_value))
    if op.channels_last:
        return Expansion(lambda op, data: op.to_layout(op.replace(layout=None)(op.from_layout(data))))
    return over_windows(op, inputs[0], outputs[0], outputs)


@kernel(PoolingGradient)
def pooling_gradient(op, inputs, outputs):
    return over_windows(op.pooling, inputs[0], inputs[1], outputs)
