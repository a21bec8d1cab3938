"""Convolution with the channels last, as matrix products over unfolded windows, or depthwise as a loop of its own."""

import math

from libc.string cimport memcpy, memset

from mxcy._core.blas cimport held_gemm, hold_blas, load_blas, release_blas
from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set, ceil_div, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call, fail
from mxcy._core.threads cimport parallel_for
from mxcy.dense.kernels.elementwise cimport encode_flat, run_program
from mxcy.dense.kernels.windows cimport Geometry, Place, advance, locate, place_at, unfold

from mxcy._core.kernel import Expansion, kernel
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.ops.convolution import Convolution, DataGradient, PartialWeightGradients, WeightGradient
from mxcy.ops.operator import OPERATORS

cdef enum:
    TILE_PLACES = 256
    MOST_PARTS = 8

cdef enum Product:
    OUTPUT, DATA_GRADIENT, WEIGHT_GRADIENT

# The parameters. The program of the activation follows, if there is one.
cdef struct Problem:
    Geometry geometry
    Index kind
    Index groups
    Index channels  # In one group, like `filters`.
    Index filters
    Index task_places  # A task takes these places, and of each group these filters.
    Index task_filters
    Index is_depthwise
    Index has_activation

cdef struct Job:
    Call* call
    Index out_of_memory

cdef struct Tile:
    Index first_place
    Index places
    Index first_filter
    Index filters


cdef hot_void add_product(real* total, const real* first, const real* second, Index count) noexcept nogil:
    """With no `second`, add `first` as it is."""
    cdef Index i
    if second:
        for i in range(count):
            total[i] += first[i] * second[i]
    else:
        for i in range(count):
            total[i] += first[i]


cdef void multiply_depthwise(const Problem* p, Tile tile, real* data, real* weight, real* output, real* by_tap,
                             Index* pixels) noexcept nogil:
    """`by_tap` holds the weights with the channels last, so that every loop runs along the channels."""
    cdef const Geometry* g = &p.geometry
    cdef Index count = g.channels, number, tap, channel
    cdef Place place = place_at(g, tile.first_place)
    for channel in range(count):
        for tap in range(g.taps):
            by_tap[tap * count + channel] = weight[channel * g.taps + tap]
    for number in range(tile.first_place, tile.first_place + tile.places):
        locate(g, &place, pixels)
        advance(g, &place)
        for tap in range(g.taps):
            if pixels[tap] < 0:
                continue
            if p.kind == OUTPUT:
                add_product(output + number * count, data + pixels[tap] * count, by_tap + tap * count, count)
            elif p.kind == DATA_GRADIENT:
                add_product(data + pixels[tap] * count, output + number * count, by_tap + tap * count, count)
            else:
                add_product(by_tap + tap * count, output + number * count, data + pixels[tap] * count, count)
    for channel in range(count if p.kind == WEIGHT_GRADIENT else 0):
        for tap in range(g.taps):
            weight[channel * g.taps + tap] = by_tap[tap * count + channel]


cdef void multiply_group(const Problem* p, Tile tile, real* data, real* weight, real* output, real* matrix,
                         Index* pixels) noexcept nogil:
    """Add to the one of the three arrays that the problem asks for. `matrix` has a row for each place's window."""
    cdef const Geometry* g = &p.geometry
    cdef Index size = g.taps * p.channels, pitch = p.groups * p.filters, row, tap
    cdef Place place = place_at(g, tile.first_place)
    weight += tile.first_filter * size
    output += tile.first_place * pitch + tile.first_filter
    if p.kind == DATA_GRADIENT:
        held_gemm(False, False, tile.places, size, tile.filters, output, pitch, weight, size, <real>0, matrix, size)
    for row in range(tile.places):
        locate(g, &place, pixels)
        advance(g, &place)
        if p.kind != DATA_GRADIENT:
            unfold(<char*>(matrix + row * size), <char*>data, pixels, g.taps, p.channels * sizeof(real),
                   g.channels * sizeof(real), 0)
            continue
        for tap in range(g.taps):
            if pixels[tap] >= 0:
                add_product(data + pixels[tap] * g.channels, matrix + row * size + tap * p.channels, <real*>NULL,
                            p.channels)
    if p.kind == OUTPUT:
        held_gemm(False, True, tile.places, tile.filters, size, matrix, size, weight, size, <real>1, output, pitch)
    elif p.kind == WEIGHT_GRADIENT:
        held_gemm(True, False, tile.filters, size, tile.places, output, pitch, matrix, size, <real>1, weight, size)


cdef void start_output(const Call* call, Tile tile, real* output) noexcept nogil:
    cdef const Problem* p = <const Problem*>call.params
    cdef Index pitch = p.groups * p.filters, count = tile.filters * p.groups, number
    for number in range(tile.first_place, tile.first_place + tile.places):
        if call.input_count == 3:
            memcpy(output + number * pitch + tile.first_filter, <real*>call.inputs[2].data + tile.first_filter,
                   count * sizeof(real))
        else:
            memset(output + number * pitch + tile.first_filter, 0, count * sizeof(real))


cdef void activate(Call* call, Tile tile, real* output) noexcept nogil:
    cdef const Problem* p = <const Problem*>call.params
    cdef Index pitch = p.groups * p.filters, rows = 1 if tile.filters == p.filters else tile.places, row
    cdef char* values
    for row in range(rows):
        values = <char*>(output + (tile.first_place + row) * pitch + tile.first_filter)
        run_program(call, <const Index*>(p + 1), &values, &values, tile.places // rows * p.groups * tile.filters)


cdef void run_task(Call* call, Index task, real* matrix, Index* pixels) noexcept nogil:
    """Tasks write disjoint parts of the result: places of the output, whole examples, or one part's filters."""
    cdef const Problem* p = <const Problem*>call.params
    cdef const Geometry* g = &p.geometry
    cdef Index across = ceil_div(p.filters, p.task_filters), part = task // across, group
    cdef Index end = min((part + 1) * p.task_places, g.examples * g.places), size = g.taps * p.channels
    cdef Tile tile = Tile(part * p.task_places, 0, task % across * p.task_filters, 0)
    tile.filters = min(p.task_filters, p.filters - tile.first_filter)
    cdef real* first = <real*>call.inputs[0].data
    cdef real* second = <real*>call.inputs[1].data
    cdef real* result = <real*>call.outputs[0].data
    cdef real* data = first if p.kind == OUTPUT else result if p.kind == DATA_GRADIENT else second
    cdef real* weight = result + part * p.groups * p.filters * size if p.kind == WEIGHT_GRADIENT else second
    cdef real* output = result if p.kind == OUTPUT else first
    if p.kind == DATA_GRADIENT:
        memset(data + tile.first_place // g.places * g.pixels * g.channels, 0,
               (end - tile.first_place) // g.places * g.pixels * g.channels * sizeof(real))
    elif p.kind == WEIGHT_GRADIENT:
        memset(weight + tile.first_filter * size, 0, p.groups * tile.filters * size * sizeof(real))
    while tile.first_place < end:
        tile.places = min(<Index>TILE_PLACES, end - tile.first_place)
        if p.kind == OUTPUT:
            start_output(call, tile, output)
        if p.is_depthwise:
            multiply_depthwise(p, tile, data, weight, output, matrix, pixels)
        for group in range(0 if p.is_depthwise or not size else p.groups):
            multiply_group(p, tile, data + group * p.channels, weight + group * p.filters * size,
                           output + group * p.filters, matrix, pixels)
        if p.has_activation:
            activate(call, tile, output)
        tile.first_place += tile.places


cdef void convolve_chunk(void* context, Index task, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Problem* p = <const Problem*>job.call.params
    cdef Index rows = p.groups if p.is_depthwise else min(<Index>TILE_PLACES, p.task_places)
    cdef void* matrix = allocate(rows * p.geometry.taps * p.channels * job.call.outputs[0].layout.itemsize)
    cdef Index* pixels = <Index*>allocate(p.geometry.taps * sizeof(Index))
    if not matrix or not pixels:
        atomic_set(&job.out_of_memory, True)
    elif job.call.outputs[0].layout.dtype == FLOAT32:
        run_task(job.call, task, <float*>matrix, pixels)
    else:
        run_task(job.call, task, <double*>matrix, pixels)
    release(matrix)
    release(pixels)


cdef int run_convolution(Call* call) noexcept nogil:
    cdef const Problem* p = <const Problem*>call.params
    cdef Job job = Job(call, False)
    cdef Index parts = ceil_div(p.geometry.examples * p.geometry.places, p.task_places)
    hold_blas()
    parallel_for(parts * ceil_div(p.filters, p.task_filters), 1, convolve_chunk, &job)
    release_blas()
    return fail(call, "out of memory.") if job.out_of_memory else 0


cdef object product(Product kind, op, data, output, tuple outputs, task_places):
    """`data` and `output` are the specs of the convolution's input and output."""
    if computing_type(data.dtype) != data.dtype:
        return widened(outputs)
    channels, filters = data.shape[data.ndim - 1] // op.num_group, op.num_filter // op.num_group
    filter_size = channels * math.prod(op.kernel)
    if max(op.num_filter, filter_size) >= 2 ** 31:
        raise MXNetError(f"{op.name}: there must be fewer than 2**31 filters, and values in each.")
    load_blas()
    parts = max(1, ceil_div(output.size // op.num_filter, task_places))
    # With few places, tasks share them and take different filters.
    across = 1 if kind == DATA_GRADIENT or op.num_group > 1 else max(1, min(4 // parts, filters // 64))
    params = [*op.geometry(data.shape, output.shape), kind, op.num_group, channels, filters]
    params += [task_places, ceil_div(filters, across), channels == filters == 1 < op.num_group, bool(op._activation)]
    if op._activation:
        params += encode_flat(OPERATORS[op._activation](), [data.dtype], [data.dtype])
    return native(run_convolution, params, output.size * (1 + filter_size * (0.03 + 0.3 / filters)))


def with_channels_last(op, *inputs):
    return op.through_last(*inputs)


@kernel(Convolution)
def convolution(op, inputs, outputs):
    if not op.channels_last:
        return Expansion(with_channels_last)
    places = max(1, outputs[0].size // op.num_filter)
    return product(OUTPUT, op, inputs[0], outputs[0], outputs, ceil_div(places, ceil_div(places, TILE_PLACES)))


@kernel(DataGradient)
def data_gradient(op, inputs, outputs):
    if not op.convolution.channels_last:
        return Expansion(with_channels_last)
    grad = inputs[0]
    places = math.prod(grad.shape[1:grad.ndim - 1])
    return product(DATA_GRADIENT, op.convolution, outputs[0], grad, outputs, places * max(1, TILE_PLACES // places))


@kernel(WeightGradient)
def weight_gradient(op, inputs, outputs):
    """Parts of the batch are summed side by side, as far as that takes less memory than the gradient that came in."""
    if not op.convolution.channels_last:
        return Expansion(with_channels_last)
    grad = inputs[0]
    if computing_type(grad.dtype) != grad.dtype:
        return widened(outputs)
    places = grad.size // op.convolution.num_filter
    parts = max(1, min(<Index>MOST_PARTS, places // TILE_PLACES, grad.size // max(1, outputs[0].size)))
    in_parts = PartialWeightGradients(op.convolution, op.shape, max(1, ceil_div(places, parts)))
    return Expansion(lambda op, grad, data: in_parts(grad, data).sum(0))


@kernel(PartialWeightGradients)
def partial_weight_gradients(op, inputs, outputs):
    return product(WEIGHT_GRADIENT, op.convolution, inputs[1], inputs[0], outputs, op.places)
