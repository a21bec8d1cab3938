"""The kernels of quantized networks. A fully connected layer is a convolution with a window of one pixel."""

import math

import numpy as np

from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.string cimport memset

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set, ceil_div, hot_void
from mxcy._core.storage cimport Call, fail
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.windows cimport Geometry, Place, advance, locate, place_at, unfold

from mxcy._core.kernel import Expansion, expansion, kernel
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops import int8
from mxcy.ops.binary import MAXIMUM
from mxcy.ops.composite import shaped
from mxcy.ops.operator import OPERATORS
from mxcy.ops.slicing import Concat

cdef extern from "int8_product.h" nogil:
    cdef struct Int8Product:
        const uint8_t* codes
        const int8_t* weights
        int32_t* totals
        Index rows, depth, panels
        bint has_headroom
    int vector_bits()
    void int8_product(const Int8Product& product, int bits)

cdef enum:
    LARGEST_CODE = 127
    TILE_PLACES = 96
    TILE_FILTERS = 64

# Tests lower it, to run the loops for other processors.
VECTOR_BITS = vector_bits()

cdef struct Problem:
    Geometry geometry
    Index filters
    Index depth  # The values in a filter, rounded up to a multiple of eight.
    Index task_filters
    Index relu
    Index bits

cdef struct Job:
    Call* call
    Index failed


cdef inline uint8_t nearest_code(float position) noexcept nogil:
    position = position if position > 0 else <float>0
    return <uint8_t><int32_t>((position if position < LARGEST_CODE else <float>LARGEST_CODE) + <float>0.5)


cdef hot_void encode(uint8_t* codes, const float* values, Index count, const float* grid, Index* failed) noexcept nogil:
    cdef float density = 1 / grid[0], zero = nearest_code(grid[1])
    cdef int32_t has_nan = 0
    cdef Index i
    for i in range(count):
        has_nan |= values[i] != values[i]
        codes[i] = nearest_code(values[i] * density + zero)
    if has_nan:
        atomic_set(failed, True)


cdef void encode_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const float* values = <float*>job.call.inputs[0].data
    cdef Index run = 2 * job.call.inputs[0].layout.size // job.call.inputs[1].layout.size, count
    while begin < end:
        count = min(end - begin, run - begin % run)
        encode(<uint8_t*>job.call.outputs[0].data + begin, values + begin, count,
               <float*>job.call.inputs[1].data + begin // run * 2, &job.failed)
        begin += count


cdef int run_encode(Call* call) noexcept nogil:
    cdef Job job = Job(call, False)
    parallel_for(call.outputs[0].layout.size, grain_for(1), encode_chunk, &job)
    return fail(call, "a value is NaN, which has no code.") if job.failed else 0


@kernel(int8.Encode)
def encode_kernel(op, inputs, outputs):
    return native(run_encode, [], outputs[0].size * 0.3)


@expansion(int8.Grid)
def grid(op, data):
    count, shape = op.count(data.shape), op.infer((data._spec,))[0].shape
    if not data.size:
        return data._apply(OPERATORS["_ones"](shape, data._spec.ctx), ())
    runs = shaped(data, (count, data.size // count))
    below, above = MAXIMUM(-OPERATORS["min"](1, True)(runs), 0), MAXIMUM(OPERATORS["max"](1, True)(runs), 1e-30)
    step = (below + above) / LARGEST_CODE
    return shaped(Concat(dim=1)(step, below / step), shape)


@numpy_kernel(int8.Pack)
def pack(op, weight):
    """Return 64 bytes that say whether the fast loop serves, each filter's sum as int32, and the panels."""
    filters = weight.reshape(len(weight), math.prod(weight.shape[1:]))
    filters = np.pad(filters, [(0, -length % step) for length, step in zip(filters.shape, (16, 8))])
    has_headroom = np.full(64, (int8.peak_sums(filters) <= int8.HEADROOM).all(), np.int8, like=weight)
    panels = filters.reshape(len(filters) // 16, 16, filters.shape[1] // 4, 4).swapaxes(1, 2)
    return np.concatenate([has_headroom, filters.sum(1, dtype=np.int32).view(np.int8), panels.ravel()])


cdef inline const float* grid_at(const Call* call, Index place) noexcept nogil:
    cdef const Geometry* g = &(<const Problem*>call.params).geometry
    return <const float*>call.inputs[1].data + place // (2 * g.examples * g.places // call.inputs[1].layout.size) * 2


cdef hot_void finish(const Call* call, const int32_t* totals, Index first_place, Index places, Index first_filter,
                     Index count) noexcept nogil:
    """Scale and shift the sums of a tile, and store them as values or as codes."""
    cdef const Problem* p = <const Problem*>call.params
    cdef const float* grid = NULL
    cdef const int32_t* sums = <int32_t*>(call.inputs[2].data + 64) + first_filter
    cdef bint encodes = call.input_count == 6, relu = p.relu
    cdef float density = 1 / (<float*>call.inputs[5].data)[0] if encodes else <float>1, value
    cdef float zero = nearest_code((<float*>call.inputs[5].data)[1]) if encodes else 0
    cdef float factors[TILE_FILTERS]
    cdef float shifts[TILE_FILTERS]
    cdef int32_t offsets[TILE_FILTERS]
    cdef float values[TILE_FILTERS]
    cdef uint8_t* codes
    cdef float* row
    cdef Index place, j
    for j in range(count):
        shifts[j] = (<float*>call.inputs[4].data)[first_filter + j] * density
    for place in range(first_place, first_place + places):
        if not grid or (call.inputs[1].layout.size > 2 and grid != grid_at(call, place)):
            grid = grid_at(call, place)
            for j in range(count):
                factors[j] = grid[0] * (<float*>call.inputs[3].data)[first_filter + j] * density
                offsets[j] = nearest_code(grid[1]) * sums[j]
        row = &values[0] if encodes else <float*>call.outputs[0].data + place * p.filters + first_filter
        for j in range(count):
            value = (totals[j] - offsets[j]) * factors[j] + shifts[j]
            row[j] = <float>0 if relu & (value < 0) else value
        codes = <uint8_t*>call.outputs[0].data + place * p.filters + first_filter
        for j in range(count if encodes else 0):
            codes[j] = nearest_code(values[j] + zero)
        totals += TILE_FILTERS


cdef void convolve_tile(void* context, Index task, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Problem* p = <const Problem*>job.call.params
    cdef const Geometry* g = &p.geometry
    cdef Index across = ceil_div(p.filters, p.task_filters), first_place = task // across * TILE_PLACES, row
    cdef Index places = min(<Index>TILE_PLACES, g.examples * g.places - first_place), size = g.taps * g.channels
    cdef Index first = task % across * p.task_filters, last = min(p.filters, first + p.task_filters), count
    cdef int32_t totals[TILE_PLACES * TILE_FILTERS]
    cdef Int8Product product
    product.rows, product.depth, product.totals = ceil_div(places, 4) * 4, p.depth, &totals[0]
    cdef char* codes = <char*>allocate(max(1, product.rows * p.depth))
    cdef Index* pixels = <Index*>allocate(g.taps * sizeof(Index))
    cdef const int8_t* packed = <int8_t*>job.call.inputs[2].data
    cdef Place place = place_at(g, first_place)
    if codes and pixels:
        if size < p.depth or places < product.rows:
            memset(codes, 0, product.rows * p.depth)
        for row in range(places):
            locate(g, &place, pixels)
            advance(g, &place)
            unfold(codes + row * p.depth, job.call.inputs[0].data, pixels, g.taps, g.channels, g.channels,
                   nearest_code(grid_at(job.call, first_place + row)[1]))
        product.codes, product.has_headroom = <uint8_t*>codes, packed[0]
        while first < last:
            count = min(<Index>TILE_FILTERS, last - first)
            product.weights = packed + 64 + ceil_div(p.filters, 16) * 64 + first * p.depth
            product.panels = ceil_div(count, 16)
            int8_product(product, p.bits)
            finish(job.call, totals, first_place, places, first, count)
            first += count
    else:
        atomic_set(&job.failed, True)
    release(codes)
    release(pixels)


cdef int run_convolution(Call* call) noexcept nogil:
    cdef const Problem* p = <const Problem*>call.params
    cdef Job job = Job(call, False)
    cdef Index tiles = ceil_div(p.geometry.examples * p.geometry.places, TILE_PLACES)
    parallel_for(tiles * ceil_div(p.filters, p.task_filters), 1, convolve_tile, &job)
    return fail(call, "out of memory.") if job.failed else 0


@kernel(int8.PackedConvolution)
def packed_convolution(op, inputs, outputs):
    layer, data, out = op.layer, inputs[0], outputs[0]
    depth = ceil_div(math.prod(layer.kernel) * data.shape[data.ndim - 1], 8) * 8
    # With few places, tasks share them and take different filters.
    across = max(1, 16 // max(1, ceil_div(out.size // layer.num_filter, TILE_PLACES)))
    task_filters = ceil_div(layer.num_filter, across * TILE_FILTERS) * TILE_FILTERS
    params = [*layer.geometry(data.shape, out.shape), layer.num_filter, depth, task_filters, layer.relu, VECTOR_BITS]
    return native(run_convolution, params, out.size * (0.3 + depth * 0.01))


@kernel(int8.Int8Convolution)
def convolution(op, inputs, outputs):
    if not op.channels_last:
        return Expansion(lambda op, *inputs: op.through_last(*inputs))
    product = int8.PackedConvolution(op, outputs[0].shape)
    return Expansion(lambda op, data, grid, weight, *others: product(data, grid, int8.Pack().kept(weight), *others))


@expansion(int8.Int8FullyConnected)
def fully_connected(op, data, grid, weight, *others):
    leading, features = op.in_floats.split(data.shape)
    rows = math.prod(leading)
    layer = int8.Int8Convolution(relu=op.relu, encode=op.encode, kernel=1, num_filter=op.num_hidden, layout="NWC")
    product = int8.PackedConvolution(layer, (rows, 1, op.num_hidden))
    out = product(data.reshape((rows, 1, features)), grid, int8.Pack().kept(weight), *others)
    return out.reshape((*leading, op.num_hidden))
