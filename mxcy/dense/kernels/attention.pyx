"""Attention, for one head and up to `STRIP` queries at a time. Their weights are a tile with a row for each key."""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from mxcy._core.blas cimport hold_blas, load_blas, release_blas
from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set, ceil_div, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call, fail
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.functions cimport real_of, word_of
from mxcy.dense.kernels.lines cimport STRIP, exponentiate_strip, moment_of
from mxcy.dense.kernels.matrix cimport multiply_here
from mxcy.dense.kernels.random cimport fill_unit

from mxcy._core.kernel import expansion, kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.ops.attention import Attend, Attention
from mxcy.ops.random import RandInt

cdef enum:
    # Masks are written as -10000, -1e9 or -inf.
    MASKED = 9000

# The parameters. `length`, `bias` and `seed` are positions among the inputs, or 0.
cdef struct Setup:
    Index batch
    Index heads
    Index queries
    Index keys
    Index width
    Index value_width
    Index causal
    Index scale
    Index dropout
    Index length
    Index bias
    Index seed

cdef struct Job:
    const Call* call
    Index out_of_memory

# `count` queries from `first` on, and the `keys` that any of them sees.
cdef struct Tile:
    const Call* call
    const Setup* setup
    Index example
    Index head
    Index first
    Index count
    Index keys


cdef inline real* head_of(const Tile* tile, real* array, Index length, Index position, Index width) noexcept nogil:
    return array + ((tile.example * length + position) * tile.setup.heads + tile.head) * width


cdef Tile tile_at(const Call* call, Index item, Index number) noexcept nogil:
    """The tiles of a head are equally long, which leaves a causal one the fewest keys."""
    cdef const Setup* setup = <const Setup*>call.params
    cdef Index tiles = max(1, ceil_div(setup.queries, STRIP)), first = setup.queries * number // tiles
    cdef Index count = setup.queries * (number + 1) // tiles - first
    cdef Tile tile = Tile(call, setup, item // setup.heads, item % setup.heads, first, count, setup.keys)
    if setup.length:
        tile.keys = (<const Index*>call.inputs[setup.length].data)[tile.example]
    if setup.causal:
        tile.keys = max(0, min(tile.keys, first + tile.count + setup.keys - setup.queries))
    return tile


cdef inline const real* bias_of(const Tile* tile, const real* typed) noexcept nogil:
    cdef const Setup* s = tile.setup
    cdef Index matrix = tile.example % tile.call.inputs[s.bias].layout.shape[0]
    return <const real*>tile.call.inputs[s.bias].data + matrix * s.keys * s.queries + tile.first


cdef inline double square_of(const Tile* tile, const real* array, Index length, Index position) noexcept nogil:
    cdef const real* row = head_of(tile, <real*>array, length, position, tile.setup.width)
    return moment_of(row, <real>0, row, <real>0, tile.setup.width)


cdef hot_void leave_out_masked_keys(Tile* tile, const real* typed) noexcept nogil:
    """Drop the last keys where the bias, such as a causal mask, gives them a weight of exactly 0 for every query.

    That is so if it puts them far enough below the first key, whatever the products, which the norms bound.
    """
    cdef const Setup* s = tile.setup
    cdef const real* bias = bias_of(tile, typed)
    cdef const real* keys = <const real*>tile.call.inputs[1].data
    cdef Index kept = tile.keys, j
    cdef double query_squares = 0, key_squares
    cdef int is_seen = 0
    while kept > 1 and not is_seen:
        for j in range(tile.count):
            is_seen |= not bias[(kept - 1) * s.queries + j] - bias[j] < -MASKED
        kept -= not is_seen
    if kept == tile.keys:
        return
    key_squares = square_of(tile, keys, s.keys, 0)
    for j in range(kept, tile.keys):
        key_squares += square_of(tile, keys, s.keys, j)
    for j in range(tile.first, tile.first + tile.count):
        query_squares += square_of(tile, <const real*>tile.call.inputs[0].data, s.queries, j)
    if fabs(real_of(s.scale)) * sqrt(query_squares * key_squares) < MASKED / 4:
        tile.keys = kept


cdef hot_void normalize(const Tile* tile, real* weights) noexcept nogil:
    """Turn products into attention weights. The columns past the last query become 0."""
    cdef const Setup* setup = tile.setup
    cdef real scale = <real>real_of(setup.scale)
    cdef real peaks[STRIP]
    cdef real factors[STRIP]
    cdef const real* bias = NULL
    cdef real* row
    cdef Index key, j
    cdef int hidden, lane
    if setup.bias:
        bias = bias_of(tile, <const real*>weights)
    for key in range(tile.keys):
        row = weights + key * STRIP
        hidden = max(0, key - tile.first - setup.keys + setup.queries) if setup.causal else 0
        for lane in range(STRIP):
            row[lane] = -INFINITY if lane < hidden else row[lane] * scale
        for j in range(tile.count if bias else 0):
            row[j] += bias[key * setup.queries + j]
    exponentiate_strip(weights, tile.keys, STRIP, peaks, factors)
    for j in range(STRIP):
        factors[j] = 0 if j >= tile.count or factors[j] == 0 else 1 / factors[j]
    for key in range(tile.keys):
        for j in range(STRIP):
            weights[key * STRIP + j] *= factors[j]


cdef void find_weights(Tile* tile, real* weights) noexcept nogil:
    cdef const Setup* s = tile.setup
    if s.bias:
        leave_out_masked_keys(tile, <const real*>weights)
    multiply_here(
        False, True, tile.keys, tile.count, s.width,
        head_of(tile, <real*>tile.call.inputs[1].data, s.keys, 0, s.width), s.heads * s.width,
        head_of(tile, <real*>tile.call.inputs[0].data, s.queries, tile.first, s.width), s.heads * s.width,
        False, weights, STRIP,
    )
    normalize(tile, weights)


cdef inline void draw_kept(const Tile* tile, Index key, real* kept) noexcept nogil:
    """Write what dropout multiplies the weights of one key by."""
    cdef const Setup* s = tile.setup
    cdef real rate = <real>real_of(s.dropout), factor = <real>(1 / (1 - real_of(s.dropout)))
    cdef Index position = ((tile.example * s.heads + tile.head) * s.keys + key) * s.queries + tile.first, j
    fill_unit(kept, (<const Index*>tile.call.inputs[s.seed].data)[0], position, STRIP)
    for j in range(STRIP):
        kept[j] = factor if kept[j] > rate else 0


cdef hot_void drop(const Tile* tile, real* weights) noexcept nogil:
    cdef real kept[STRIP]
    cdef Index key, j
    for key in range(tile.keys):
        draw_kept(tile, key, kept)
        for j in range(STRIP):
            weights[key * STRIP + j] *= kept[j]


cdef void attend(Tile* tile, real* weights) noexcept nogil:
    cdef const Setup* s = tile.setup
    cdef Index stride = s.heads * s.value_width
    find_weights(tile, weights)
    if s.seed:
        drop(tile, weights)
    multiply_here(
        True, False, tile.count, s.value_width, tile.keys, weights, STRIP,
        head_of(tile, <real*>tile.call.inputs[2].data, s.keys, 0, s.value_width), stride, False,
        head_of(tile, <real*>tile.call.outputs[0].data, s.queries, tile.first, s.value_width), stride,
    )


cdef hot_void through_softmax(const Tile* tile, real* weights, real* grads, real* kept) noexcept nogil:
    """Turn the gradients of the dropped weights into those of the products, and drop the weights."""
    cdef real scale = <real>real_of(tile.setup.scale)
    cdef real totals[STRIP]
    cdef Index key, at, j
    for j in range(STRIP):
        totals[j] = 0
    for key in range(tile.keys if kept else 0):
        draw_kept(tile, key, kept + key * STRIP)
    for at in range(tile.keys * STRIP if kept else 0):
        grads[at] *= kept[at]
    for key in range(tile.keys):
        for j in range(STRIP):
            totals[j] += weights[key * STRIP + j] * grads[key * STRIP + j]
    for key in range(tile.keys):
        for j in range(STRIP):
            grads[key * STRIP + j] = weights[key * STRIP + j] * (grads[key * STRIP + j] - totals[j]) * scale
    for at in range(tile.keys * STRIP if kept else 0):
        weights[at] *= kept[at]


cdef void add_gradients(Tile* tile, real* weights) noexcept nogil:
    cdef const Setup* s = tile.setup
    cdef const Call* call = tile.call
    cdef Index stride = s.heads * s.width, value_stride = s.heads * s.value_width
    cdef real* grads = weights + s.keys * STRIP
    cdef const real* grad = head_of(
        tile, <real*>call.inputs[call.input_count - 1].data, s.queries, tile.first, s.value_width
    )
    find_weights(tile, weights)
    multiply_here(
        False, True, tile.keys, tile.count, s.value_width,
        head_of(tile, <real*>call.inputs[2].data, s.keys, 0, s.value_width), value_stride, grad, value_stride,
        False, grads, STRIP,
    )
    through_softmax(tile, weights, grads, grads + s.keys * STRIP if s.seed else <real*>NULL)
    multiply_here(
        True, False, tile.count, s.width, tile.keys, grads, STRIP,
        head_of(tile, <real*>call.inputs[1].data, s.keys, 0, s.width), stride, False,
        head_of(tile, <real*>call.outputs[0].data, s.queries, tile.first, s.width), stride,
    )
    multiply_here(
        False, False, tile.keys, s.width, tile.count, grads, STRIP,
        head_of(tile, <real*>call.inputs[0].data, s.queries, tile.first, s.width), stride, True,
        head_of(tile, <real*>call.outputs[1].data, s.keys, 0, s.width), stride,
    )
    multiply_here(
        False, False, tile.keys, s.value_width, tile.count, weights, STRIP, grad, value_stride, True,
        head_of(tile, <real*>call.outputs[2].data, s.keys, 0, s.value_width), value_stride,
    )


cdef void clear_keys(const Tile* tile, real* array, Index width) noexcept nogil:
    cdef Index key
    for key in range(tile.setup.keys):
        memset(head_of(tile, array, tile.setup.keys, key, width), 0, width * sizeof(real))


cdef void run_items(const Call* call, real* room, Index begin, Index end) noexcept nogil:
    """An item of the forward pass is a tile. One of the backward pass is a head, whose tiles add to the same keys."""
    cdef const Setup* setup = <const Setup*>call.params
    cdef Index tiles = ceil_div(setup.queries, STRIP), item, at
    cdef Tile tile
    for item in range(begin, end):
        if call.output_count == 1:
            tile = tile_at(call, item // tiles, item % tiles)
            attend(&tile, room)
            continue
        tile = tile_at(call, item, 0)
        clear_keys(&tile, <real*>call.outputs[1].data, setup.width)
        clear_keys(&tile, <real*>call.outputs[2].data, setup.value_width)
        for at in range(tiles):
            tile = tile_at(call, item, at)
            add_gradients(&tile, room)


cdef void items_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Call* call = job.call
    cdef Index size = call.output_count * (<const Setup*>call.params).keys * STRIP * call.outputs[0].layout.itemsize
    cdef void* room = allocate(size + 1)
    if not room:
        atomic_set(&job.out_of_memory, True)
        return
    memset(room, 0, size)
    if call.outputs[0].layout.dtype == FLOAT32:
        run_items(call, <float*>room, begin, end)
    else:
        run_items(call, <double*>room, begin, end)
    release(room)


cdef int run_attention(Call* call) noexcept nogil:
    cdef const Setup* setup = <const Setup*>call.params
    cdef Job job = Job(call, False)
    cdef Index items = setup.batch * setup.heads * (ceil_div(setup.queries, STRIP) if call.output_count == 1 else 1)
    hold_blas()
    parallel_for(items, grain_for(setup.keys * STRIP // 2), items_chunk, &job)
    release_blas()
    return fail(call, "out of memory.") if job.out_of_memory else 0


@kernel(Attend)
def attend_tiles(op, inputs, outputs):
    if widening := in_floats(outputs, op.whole_inputs):
        return widening
    load_blas()
    (batch, queries, width), (_, keys, value_width) = inputs[0].shape, inputs[2].shape
    # Without features there may be any number of heads, and nothing to do.
    params = [batch if width + value_width else 0, op.heads, queries, keys, width // op.heads, value_width // op.heads]
    params += [op.causal, word_of(op.scale), word_of(op.dropout)]
    params += [op.used_inputs.index(name) if name in op.used_inputs else 0 for name in ("length", "bias", "seed")]
    work = batch * max(queries, 16) * keys * (op.heads + (width + value_width) * 0.03)
    return native(run_attention, params, 300 + work * len(outputs))


@expansion(Attention)
def attention(op, query, *others):
    seed = [query._apply(RandInt(0, 2 ** 62, (1,), query._spec.ctx, np.int64), ())] if op.drops else []
    settled, operands = op.settled((query, *others), seed)
    return settled(*operands), *seed
