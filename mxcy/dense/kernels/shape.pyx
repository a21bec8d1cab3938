"""Copies that reorder, repeat, cut and join. They move bytes, and so serve every data type."""

import math

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, ceil_div, hot_void
from mxcy._core.storage cimport MOST_AXES, Call, Tensor, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.convert cimport Walk, walk_of

from mxcy._core.kernel import expansion, kernel
from mxcy.dense.kernels.elementwise import contiguous_strides, strided_copy
from mxcy.ops.elementwise import Full
from mxcy.ops.shape import Permuting, Repeating, Reshaping, Reverse, distinct_axes
from mxcy.ops.slicing import Concat, SliceAssign, SliceAssignScalar, SliceChannel, Slicing, Stack, Unslice

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    CHUNK_BYTES = 1 << 16
    NARROW_BYTES = 32
    TILE = 16
    STRIP = 1024

cdef double BYTE_COST = 0.08


# Whole blocks

cdef struct Fill:
    char* out
    const char* data


cdef void fill_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Fill* job = <Fill*>context
    if job.data:
        memcpy(job.out + begin, job.data + begin, end - begin)
    else:
        memset(job.out + begin, 0, end - begin)


cdef void fill(const Tensor* out, const char* data) noexcept nogil:
    cdef Fill job = Fill(out.data, data)
    if out.data != data:
        parallel_for(out.layout.size * out.layout.itemsize, 4 * CHUNK_BYTES, fill_chunk, &job)


cdef int run_copy(Call* call) noexcept nogil:
    fill(call.outputs, call.inputs[0].data)
    return 0


@kernel(Reshaping)
def reshape(op, inputs, outputs):
    return native(run_copy, [], outputs[0].nbytes * BYTE_COST)


# Pieces side by side in the rows of a whole. The parameters are a `Strip`, and then the bytes in a row of each piece.

cdef struct Strip:
    Index rows
    Index pitch  # The bytes from one row of the whole to the next.
    Index offset  # Where the first piece starts in the whole.
    Index width  # The bytes in a row of all pieces together.

cdef struct Exchange:
    const Strip* strip
    char* whole
    const Tensor* pieces
    bint joining


cdef void exchange_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Exchange* job = <Exchange*>context
    cdef Strip strip = job.strip[0]
    cdef const Index* widths = <const Index*>(job.strip + 1)
    cdef Index row = begin // strip.width, column = begin % strip.width, within = column, piece = 0, size
    cdef char* in_whole
    cdef char* in_piece
    while begin < end:
        if column == strip.width:
            row += 1
            column = piece = within = 0
        while within >= widths[piece]:
            within -= widths[piece]
            piece += 1
        size = min(widths[piece] - within, end - begin)
        in_whole = job.whole + strip.offset + row * strip.pitch + column
        in_piece = job.pieces[piece].data + row * widths[piece] + within
        if job.joining:
            copy_entry(in_whole, in_piece, size)
        else:
            copy_entry(in_piece, in_whole, size)
        begin += size
        column += size
        within += size


cdef inline void copy_rows(char* out, Index out_step, const char* data, Index step, Index rows,
                           Index size) noexcept nogil:
    cdef Index row
    for row in range(rows):
        memcpy(out + row * out_step, data + row * step, size)


cdef void exchange_rows(void* context, Index begin, Index end) noexcept nogil:
    """Narrow pieces are taken one at a time, so that the loop for the common sizes is a plain move."""
    cdef Exchange* job = <Exchange*>context
    cdef const Index* widths = <const Index*>(job.strip + 1)
    cdef Index column = 0, piece = 0, size, out_step, step
    cdef char* out
    cdef char* data
    while column < job.strip.width:
        size = widths[piece]
        out, out_step = job.whole + job.strip.offset + begin * job.strip.pitch + column, job.strip.pitch
        data, step = job.pieces[piece].data + begin * size, size
        if not job.joining:
            out, out_step, data, step = data, step, out, out_step
        if size == 4:
            copy_rows(out, out_step, data, step, end - begin, 4)
        elif size == 8:
            copy_rows(out, out_step, data, step, end - begin, 8)
        elif size:
            copy_rows(out, out_step, data, step, end - begin, size)
        column, piece = column + size, piece + 1


cdef void exchange(Call* call, const Tensor* whole, const Tensor* pieces, bint joining) noexcept nogil:
    cdef Exchange job = Exchange(<const Strip*>call.params, whole.data, pieces, joining)
    if 0 < job.strip.width <= NARROW_BYTES * (call.input_count + call.output_count - 1) <= 16 * job.strip.rows:
        parallel_for(job.strip.rows, max(16, CHUNK_BYTES // 4 // job.strip.width), exchange_rows, &job)
    elif job.strip.rows and job.strip.width:
        parallel_for(job.strip.rows * job.strip.width, CHUNK_BYTES, exchange_chunk, &job)


cdef int run_join(Call* call) noexcept nogil:
    exchange(call, call.outputs, call.inputs, True)
    return 0


cdef int run_cut(Call* call) noexcept nogil:
    exchange(call, call.inputs, call.outputs, False)
    return 0


def side_by_side(whole, pieces, axis):
    """Return the parameters and the cost for pieces that make up all of `whole` along `axis`."""
    rows = math.prod(whole.shape[:axis % whole.ndim])
    pitch = whole.nbytes // max(1, rows)
    widths = [piece.nbytes // max(1, rows) for piece in pieces]
    return [rows, pitch, 0, pitch, *widths], whole.nbytes * BYTE_COST + 2 * rows * len(pieces)


@kernel(Concat)
@kernel(Stack)
def join(op, inputs, outputs):
    params, cost = side_by_side(outputs[0], inputs, op.dim if isinstance(op, Concat) else op.axis)
    return native(run_join, params, cost)


@kernel(SliceChannel)
def split(op, inputs, outputs):
    params, cost = side_by_side(inputs[0], outputs, op.axis)
    return native(run_cut, params, cost)


# Slices

def region_of(op, shape):
    """Return the shape, strides and start of the values that a `Region` selects."""
    ranges, strides = op.ranges(shape), contiguous_strides(shape)
    steps = [positions.step * stride if len(positions) > 1 else 0 for positions, stride in zip(ranges, strides)]
    start = sum([positions[0] * stride for positions, stride in zip(ranges, strides) if positions])
    return [len(positions) for positions in ranges], steps, start


@kernel(Slicing)
def cut(op, inputs, outputs):
    data, out = inputs[0], outputs[0]
    shape, strides, start = region_of(op.as_slice(data.shape, out.shape), data.shape)
    cdef Walk walk = walk_of(shape, strides, start)
    if walk.ndim > 2 or walk.strides[walk.ndim - 1] != 1:
        return strided_copy(data, out, shape, strides, start)
    itemsize = data.dtype.itemsize
    rows, width = walk.shape[0] if walk.ndim == 2 else 1, walk.shape[walk.ndim - 1] * itemsize
    params = [rows, walk.strides[0] * itemsize, start * itemsize, width, width]
    return native(run_cut, params, out.nbytes * BYTE_COST + 2 * rows)


cdef struct Scatter:
    const Walk* walk
    char* out
    const char* values
    Index itemsize


cdef void scatter_runs(void* context, Index begin, Index end) noexcept nogil:
    cdef Scatter* job = <Scatter*>context
    cdef const Walk* walk = job.walk
    cdef Index last = walk.ndim - 1, length = walk.shape[last], stride = walk.strides[last], itemsize = job.itemsize
    cdef Index run, rest, at, axis, i
    cdef const char* values
    for run in range(begin, end):
        at, rest, values = walk.start, run, job.values + run * length * itemsize
        for axis in range(last - 1, 0, -1):
            at += rest % walk.shape[axis] * walk.strides[axis]
            rest //= walk.shape[axis]
        at += rest * walk.strides[0]
        if stride == 1:
            copy_entry(job.out + at * itemsize, values, length * itemsize)
        else:
            for i in range(length):
                copy_entry(job.out + (at + i * stride) * itemsize, values + i * itemsize, itemsize)


cdef int run_place(Call* call) noexcept nogil:
    """Write the last input along the walk, over the first of two inputs or else over zeros."""
    cdef const Tensor* values = &call.inputs[call.input_count - 1]
    cdef Scatter job = Scatter(<const Walk*>call.params, call.outputs[0].data, values.data, values.layout.itemsize)
    cdef Index length = job.walk.shape[job.walk.ndim - 1]
    cdef void* spare = NULL
    if values.layout.size and job.values == job.out:
        spare = scratch(call, values.layout.size * job.itemsize)
        if not spare:
            return -1
        job.values = <const char*>memcpy(spare, job.values, values.layout.size * job.itemsize)
    fill(call.outputs, call.inputs[0].data if call.input_count == 2 else <char*>NULL)
    if values.layout.size:
        parallel_for(values.layout.size // length, grain_for(length), scatter_runs, &job)
    release(spare)
    return 0


@kernel(Unslice)
@kernel(SliceAssign)
def place(op, inputs, outputs):
    shape, strides, start = region_of(op, outputs[0].shape)
    cdef Walk walk = walk_of(shape, strides, start)
    params = [(<Index*>&walk)[i] for i in range(sizeof(Walk) // sizeof(Index))]
    return native(run_place, params, outputs[0].nbytes * BYTE_COST + math.prod(shape), 0, len(inputs) == 2)


@expansion(SliceAssignScalar)
def place_scalar(op, data):
    values = data._apply(Full(tuple(op.selected(data.shape)), data._spec.ctx, data.dtype, op.scalar), ())
    return SliceAssign(op.begin, op.end, op.step)(data, values)


# Other orders

# The parameters: matrices of the two axes that are contiguous in the input and in the output. Steps count values.
cdef struct Transposition:
    Index rows  # Of each input matrix.
    Index columns
    Index in_step
    Index out_step
    Index height  # Of each block.
    Index width
    Index other_count
    Index others[MOST_AXES][3]  # Each other axis's length, and its steps in the input and the output, innermost first.


cdef hot_void transpose_block(word* out, const word* data, const Transposition* job, Index height,
                              Index width) noexcept nogil:
    """A tile at a time, so that each cache line is used whole."""
    cdef word tile[TILE][TILE]
    cdef Index in_step = job.in_step, out_step = job.out_step, top, left, i, j
    for top in range(height // TILE):
        for left in range(width // TILE):
            for i in range(TILE):
                memcpy(&tile[i][0], data + (top * TILE + i) * in_step + left * TILE, TILE * sizeof(word))
            for j in range(TILE):
                for i in range(TILE):
                    out[(left * TILE + j) * out_step + top * TILE + i] = tile[i][j]
    for j in range(width if height % TILE else 0):
        for i in range(height - height % TILE, height):
            out[j * out_step + i] = data[i * in_step + j]
    for j in range(width - width % TILE, width):
        for i in range(height - height % TILE):
            out[j * out_step + i] = data[i * in_step + j]


cdef void transpose_blocks(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    cdef const Transposition* job = <const Transposition*>call.params
    cdef Index across = ceil_div(job.columns, job.width), blocks = across * ceil_div(job.rows, job.height)
    cdef Index itemsize = call.inputs[0].layout.itemsize, block, rest, axis, top, left, height, width, source, target
    cdef char* out
    cdef const char* data
    for block in range(begin, end):
        top, left, rest = block % blocks // across * job.height, block % across * job.width, block // blocks
        height, width = min(job.height, job.rows - top), min(job.width, job.columns - left)
        source, target = top * job.in_step + left, left * job.out_step + top
        for axis in range(job.other_count):
            source += rest % job.others[axis][0] * job.others[axis][1]
            target += rest % job.others[axis][0] * job.others[axis][2]
            rest //= job.others[axis][0]
        out, data = call.outputs[0].data + target * itemsize, call.inputs[0].data + source * itemsize
        if itemsize == 4:
            transpose_block(<uint32_t*>out, <const uint32_t*>data, job, height, width)
        elif itemsize == 8:
            transpose_block(<uint64_t*>out, <const uint64_t*>data, job, height, width)
        elif itemsize == 2:
            transpose_block(<uint16_t*>out, <const uint16_t*>data, job, height, width)
        else:
            transpose_block(<uint8_t*>out, <const uint8_t*>data, job, height, width)


cdef int run_transpose(Call* call) noexcept nogil:
    cdef const Transposition* job = <const Transposition*>call.params
    cdef Index matrices = call.outputs[0].layout.size // (job.rows * job.columns)
    cdef Index blocks = matrices * ceil_div(job.rows, job.height) * ceil_div(job.columns, job.width)
    parallel_for(blocks, grain_for(job.height * job.width), transpose_blocks, call)
    return 0


@kernel(Permuting)
def permute(op, inputs, outputs):
    data, out = inputs[0], outputs[0]
    strides = contiguous_strides(data.shape)
    strides = [strides[axis] for axis in op.order(data.ndim)]
    cdef Walk walk = walk_of(out.shape, strides, 0)
    lengths, steps = [walk.shape[at] for at in range(walk.ndim)], [walk.strides[at] for at in range(walk.ndim)]
    *others, (rows, in_step, _) = zip(lengths, steps, contiguous_strides(lengths))
    columns, _, out_step = next((axis for axis in others if axis[1] == 1), (0, 0, 0))
    if rows * columns < 2 * TILE or not out.size:
        return strided_copy(data, out, out.shape, strides)
    # A block is a strip along the longer axis. So the rows that are far apart are few, and each is followed for long.
    height, width = (TILE, STRIP) if rows < columns else (STRIP, TILE)
    params = [rows, columns, in_step, out_step, min(rows, height), min(columns, width), len(others) - 1]
    params += [number for axis in reversed(others) if axis[1] != 1 for number in axis]
    return native(run_transpose, params, out.size * 0.6)


@kernel(Reverse)
def reverse(op, inputs, outputs):
    data = inputs[0]
    strides, start = contiguous_strides(data.shape), 0
    for axis in distinct_axes(op.axis, data.ndim):
        start += (data.shape[axis] - 1) * strides[axis]
        strides[axis] *= -1
    return strided_copy(data, outputs[0], data.shape, strides, start)


@kernel(Repeating)
def repeat(op, inputs, outputs):
    before, after = op.broadcast(inputs[0].shape, outputs[0].shape)
    strides = [0 if length == 1 else stride for length, stride in zip(before, contiguous_strides(before))]
    return strided_copy(inputs[0], outputs[0], after, strides)
