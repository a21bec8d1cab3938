"""Running sums of an array seen as (outer, length, inner), along its middle axis, and in that order."""

import math

from libc.stdint cimport int64_t

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, ceil_div, hot_void, number
from mxcy._core.storage cimport FLOAT32, FLOAT64, Call
from mxcy._core.threads cimport grain_for, parallel_for

from mxcy._core.kernel import Expansion, kernel
from mxcy.dense.kernels.adapters import as_type, computing_type
from mxcy.ops.statistics import CumSum

cdef enum:
    # Each addition waits for the one before it, so this many rows take turns.
    ROWS = 4
    COLUMN_TILE = 1024

cdef struct Problem:
    Index outer
    Index length
    Index inner
    Index backwards


cdef inline void sum_rows(Index rows, number* out, const number* data, Index length, Index step) noexcept nogil:
    cdef number totals[ROWS]
    cdef Index i, row
    for row in range(rows):
        totals[row] = out[row * length] = data[row * length]
    for i in range(1, length):
        for row in range(rows):
            totals[row] += data[row * length + i * step]
            out[row * length + i * step] = totals[row]


cdef hot_void sum_items(const Problem* p, number* out, const number* data, Index begin, Index end) noexcept nogil:
    """An item is a row, or else a tile of the columns of one matrix."""
    cdef Index length = p.length, inner = p.inner, tiles = ceil_div(inner, COLUMN_TILE), item, at, width, _, j
    cdef Index step = -inner if p.backwards else inner, first = (length - 1) * inner if p.backwards else 0
    while inner == 1 and begin + ROWS <= end:
        sum_rows(ROWS, out + begin * length + first, data + begin * length + first, length, step)
        begin += ROWS
    for item in range(begin, end):
        at = item // tiles * length * inner + item % tiles * COLUMN_TILE + first
        if inner == 1:
            sum_rows(1, out + at, data + at, length, step)
            continue
        width = min(<Index>COLUMN_TILE, inner - item % tiles * COLUMN_TILE)
        for j in range(width):
            out[at + j] = data[at + j]
        for _ in range(1, length):
            at += step
            for j in range(width):
                out[at + j] = out[at - step + j] + data[at + j]


cdef void sum_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    cdef const Problem* p = <const Problem*>call.params
    if call.outputs[0].layout.dtype == FLOAT32:
        sum_items(p, <float*>call.outputs[0].data, <const float*>call.inputs[0].data, begin, end)
    elif call.outputs[0].layout.dtype == FLOAT64:
        sum_items(p, <double*>call.outputs[0].data, <const double*>call.inputs[0].data, begin, end)
    else:
        sum_items(p, <int64_t*>call.outputs[0].data, <const int64_t*>call.inputs[0].data, begin, end)


cdef int run_sums(Call* call) noexcept nogil:
    cdef const Problem* p = <const Problem*>call.params
    cdef Index grain = ROWS * grain_for(ROWS * p.length) if p.inner == 1 else grain_for(p.length * p.inner)
    if call.outputs[0].layout.size:
        parallel_for(p.outer * ceil_div(p.inner, COLUMN_TILE), grain, sum_chunk, call)
    return 0


@kernel(CumSum, first=True)
def cumsum(op, inputs, outputs):
    data, out = inputs[0], outputs[0]
    wide = computing_type(out.dtype)
    if data.ctx.device_type == "gpu":
        return None
    if data.dtype != wide or out.dtype != wide:
        return Expansion(lambda op, data: as_type(op.replace(dtype=wide)(as_type(data, wide)), out.dtype))
    axis = (op.axis or 0) % out.ndim
    sizes = [math.prod(out.shape[:axis]), out.shape[axis], math.prod(out.shape[axis + 1:])]
    return native(run_sums, [*sizes, op._backwards], out.size * 0.6)
