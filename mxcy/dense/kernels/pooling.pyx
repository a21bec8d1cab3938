"""Pooling with the channels last, so that every loop runs along them. uint8 is for quantized networks."""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, hot_void, real
from mxcy._core.storage cimport FLOAT32, FLOAT64, Call
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.windows cimport Axis, Geometry, Place, advance, place_at, source_of

from mxcy._core.kernel import Expansion, kernel
from mxcy.dense.kernels.adapters import widened
from mxcy.ops.convolution import Pooling, PoolingGradient

ctypedef fused value:
    float
    double
    uint8_t

cdef enum:
    BLOCK = 512  # Channels at a time.

cdef enum Reduction:
    MAX, SUM, PADDED_MEAN, MEAN

cdef struct Problem:
    Geometry geometry
    Index kind

cdef struct Span:
    Index begin
    Index end
    Index divisor

# The part of a window that lies inside the image, as lines along the width.
cdef struct Box:
    Index first_pixel
    Index planes
    Index lines
    Index length
    double divisor


cdef inline Span span_of(const Axis* axis, Index place, Index kind) noexcept nogil:
    cdef Index start = source_of(axis, place, 0), stop = min(start + axis.kernel, axis.length + axis.pad)
    cdef Index begin = max(0, start), end = min(stop, axis.length)
    return Span(begin, end, stop - start if kind == PADDED_MEAN else end - begin if kind == MEAN else 1)


cdef Box box_at(const Problem* p, const Place* place) noexcept nogil:
    cdef const Geometry* g = &p.geometry
    cdef Span z = span_of(&g.depth, place.z, p.kind), y = span_of(&g.height, place.y, p.kind)
    cdef Span x = span_of(&g.width, place.x, p.kind)
    return Box(
        place.example * g.pixels + (z.begin * g.height.length + y.begin) * g.width.length + x.begin,
        z.end - z.begin, y.end - y.begin, x.end - x.begin, <double>z.divisor * y.divisor * x.divisor,
    )


cdef inline Index offset_of(const Geometry* g, const Box* box, Index plane, Index line) noexcept nogil:
    return (box.first_pixel + (plane * g.height.length + line) * g.width.length) * g.channels


cdef hot_void reduce_box(const Problem* p, const Box* box, const value* data, value* out, Index count) noexcept nogil:
    cdef double totals[BLOCK]
    cdef const value* pixel = data + offset_of(&p.geometry, box, 0, 0)
    cdef Index plane, line, _x, c
    cdef double share = 1 / box.divisor
    if p.kind == MAX:
        for c in range(count):
            out[c] = pixel[c]
    else:
        memset(totals, 0, count * sizeof(double))
    for plane in range(box.planes):
        for line in range(box.lines):
            pixel = data + offset_of(&p.geometry, box, plane, line)
            for _x in range(box.length):
                if p.kind == MAX:
                    for c in range(count):
                        out[c] = pixel[c] if (pixel[c] > out[c]) | (pixel[c] != pixel[c]) else out[c]
                else:
                    for c in range(count):
                        totals[c] += pixel[c]
                pixel += p.geometry.channels
    for c in range(0 if p.kind == MAX else count):
        out[c] = <value>(totals[c] * share + 0.5 if value is uint8_t else totals[c] * share)


cdef hot_void spread_box(const Problem* p, const Box* box, const real* data, const real* largest, const real* grad,
                         real* data_grad, Index count) noexcept nogil:
    cdef real left[BLOCK]
    cdef Index plane, line, _x, c, at
    cdef bint takes
    for c in range(count):
        left[c] = <real>(grad[c] / box.divisor)
    for plane in range(box.planes):
        for line in range(box.lines):
            at = offset_of(&p.geometry, box, plane, line)
            for _x in range(box.length):
                if p.kind == MAX:
                    for c in range(count):
                        takes = (data[at + c] == largest[c]) | (data[at + c] != data[at + c])
                        data_grad[at + c] += left[c] if takes else <real>0
                        left[c] = <real>0 if takes else left[c]
                else:
                    for c in range(count):
                        data_grad[at + c] += left[c]
                at += p.geometry.channels


cdef void pool_places(const Call* call, value* out, Index begin, Index end) noexcept nogil:
    """With a second input, that is the output's gradient, and `out` the input's."""
    cdef const Problem* p = <const Problem*>call.params
    cdef const value* data = <value*>call.inputs[0].data
    cdef Index channels = p.geometry.channels, number, first, count
    cdef Place place = place_at(&p.geometry, begin)
    cdef value largest[BLOCK]
    cdef Box box
    for number in range(begin, end):
        box, first = box_at(p, &place), 0
        advance(&p.geometry, &place)
        while first < channels:
            count = min(<Index>BLOCK, channels - first)
            if call.input_count == 1:
                reduce_box(p, &box, data + first, out + number * channels + first, count)
            elif value is not uint8_t:
                if p.kind == MAX:
                    reduce_box(p, &box, data + first, &largest[0], count)
                spread_box(p, &box, data + first, &largest[0], <value*>call.inputs[1].data + number * channels + first,
                           out + first, count)
            first += count


cdef void pool_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    if call.outputs[0].layout.dtype == FLOAT32:
        pool_places(call, <float*>call.outputs[0].data, begin, end)
    elif call.outputs[0].layout.dtype == FLOAT64:
        pool_places(call, <double*>call.outputs[0].data, begin, end)
    else:
        pool_places(call, <uint8_t*>call.outputs[0].data, begin, end)


cdef void spread_chunk(void* context, Index begin, Index end) noexcept nogil:
    """Windows overlap, so a task takes whole examples."""
    cdef const Call* call = <Call*>context
    cdef const Geometry* g = <const Geometry*>call.params
    cdef Index size = g.pixels * g.channels * call.outputs[0].layout.itemsize
    memset(call.outputs[0].data + begin * size, 0, (end - begin) * size)
    pool_chunk(context, begin * g.places, end * g.places)


cdef int run_pooling(Call* call) noexcept nogil:
    cdef const Geometry* g = <const Geometry*>call.params
    if call.input_count == 1:
        parallel_for(g.examples * g.places, grain_for(min(g.taps, g.pixels) * g.channels // 4), pool_chunk, call)
    else:
        parallel_for(g.examples, grain_for(g.pixels * g.channels), spread_chunk, call)
    return 0


cdef object over_windows(op, data, pooled, tuple outputs):
    if data.dtype == "float16":
        return widened(outputs)
    kind = {"max": MAX, "sum": SUM, "avg": MEAN if op.count_include_pad is False else PADDED_MEAN}[op.pool_type]
    return native(run_pooling, [*op.geometry(data.shape, pooled.shape), kind], data.size)


@kernel(Pooling)
def pooling(op, inputs, outputs):
    if op.pool_type == "lp":
        return Expansion(lambda op, data: op.replace(pool_type="sum")(data ** op.p_value) ** (1.0 / op.p_value))
    if not op.channels_last:
        return Expansion(lambda op, data: op.through_last(data))
    return over_windows(op, inputs[0], outputs[0], outputs)


@kernel(PoolingGradient)
def pooling_gradient(op, inputs, outputs):
    if not op.pooling.channels_last:
        return Expansion(lambda op, data, grad: op.through_last(data, grad))
    return over_windows(op.pooling, inputs[0], inputs[1], outputs)
