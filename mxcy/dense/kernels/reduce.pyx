"""Reductions of an array seen as (outer, length, inner), over its middle axis.

A long axis is cut into runs, whose results are reduced again. That spreads it over threads, and keeps the rounding
error of a sum near that of pairwise summation.
"""

import math

import numpy as np

from libc.stdint cimport int64_t

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, ceil_div, hot_void, number
from mxcy._core.storage cimport FLOAT32, FLOAT64, Call, DataType, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.lines cimport extreme_of

from mxcy._core.kernel import Expansion, expansion, kernel
from mxcy.dense.kernels.adapters import as_type, computing_type, widened
from mxcy.ops.reduce import InnerProduct, Max, Mean, Min, Norm, Prod, Scale, SquareSum, Sum
from mxcy.ops.unary import absolute, sqrt, square

cdef enum:
    LANES = 16
    ROW_RUN = 4096
    COLUMN_RUN = 256
    COLUMN_TILE = 1024

cdef struct Job:
    Mode mode
    DataType dtype
    const char* data
    const char* factors  # What PRODUCTS multiplies the values by before it sums them.
    char* out
    Index length
    Index inner
    Index run
    Index runs
    Index tiles


cdef inline number combine(Mode mode, number total, number value) noexcept nogil:
    if mode == MAX:
        return value if (value > total) | (value != value) else total
    if mode == MIN:
        return value if (value < total) | (value != value) else total
    return total * value if mode == PROD else total + value


cdef inline number term(Mode mode, const number* data, const number* factors, Index at) noexcept nogil:
    return data[at] * factors[at] if mode == PRODUCTS else data[at]


cdef inline number reduce_row(Mode mode, const number* data, const number* factors, Index count) noexcept nogil:
    cdef number lanes[LANES]
    cdef number total = mode == PROD
    cdef Index whole = count - count % LANES, i, j
    if mode == MAX or mode == MIN:
        return extreme_of(data, count, mode == MAX)
    if whole:
        for j in range(LANES):
            lanes[j] = total
        for i in range(whole // LANES):
            for j in range(LANES):
                lanes[j] = combine(mode, lanes[j], term(mode, data, factors, i * LANES + j))
        for j in range(8):
            lanes[j] = combine(mode, lanes[j], lanes[j + 8])
        for j in range(4):
            lanes[j] = combine(mode, lanes[j], lanes[j + 4])
        total = combine(mode, combine(mode, lanes[0], lanes[2]), combine(mode, lanes[1], lanes[3]))
    for i in range(whole, count):
        total = combine(mode, total, term(mode, data, factors, i))
    return total


cdef inline void reduce_items(Mode mode, const Job* job, number* out, Index begin, Index end) noexcept nogil:
    """An item is one tile of columns, of one run, of one outer position."""
    cdef const number* data = <const number*>job.data
    cdef const number* factors = <const number*>job.factors
    cdef Index inner = job.inner, item, row, first, count, column, width, at, i, j
    cdef number* totals
    if inner == 1 and job.runs == 1:
        for item in range(begin, end):
            out[item] = reduce_row(mode, data + item * job.length, factors + item * job.length, job.length)
        return
    for item in range(begin, end):
        row, column = item // job.tiles, item % job.tiles * COLUMN_TILE
        first = row % job.runs * job.run
        count = min(job.run, job.length - first)
        at = (row // job.runs * job.length + first) * inner + column
        if inner == 1:
            out[row] = reduce_row(mode, data + at, factors + at, count)
            continue
        totals, width = out + row * inner + column, min(COLUMN_TILE, inner - column)
        for j in range(width):
            totals[j] = term(mode, data, factors, at + j) if count else mode == PROD
        for i in range(1, count):
            for j in range(width):
                totals[j] = combine(mode, totals[j], term(mode, data, factors, at + i * inner + j))


cdef hot_void reduce_typed(const Job* job, number* out, Index begin, Index end) noexcept nogil:
    # A constant mode in each call lets the compiler make a vector loop of each.
    if job.mode == SUM:
        reduce_items(SUM, job, out, begin, end)
    elif job.mode == PRODUCTS:
        reduce_items(PRODUCTS, job, out, begin, end)
    elif job.mode == MAX:
        reduce_items(MAX, job, out, begin, end)
    elif job.mode == MIN:
        reduce_items(MIN, job, out, begin, end)
    else:
        reduce_items(PROD, job, out, begin, end)


cdef void reduce_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.dtype == FLOAT32:
        reduce_typed(job, <float*>job.out, begin, end)
    elif job.dtype == FLOAT64:
        reduce_typed(job, <double*>job.out, begin, end)
    else:
        reduce_typed(job, <int64_t*>job.out, begin, end)


cdef int reduce_axis(Call* call, Mode mode, char* out, const char* data, const char* factors, Index outer,
                     Index length, Index inner) noexcept nogil:
    cdef Index run = ROW_RUN if inner == 1 else COLUMN_RUN
    cdef Job job = Job(
        mode, call.outputs[0].layout.dtype, data, factors, out, length, inner, run,
        max(1, ceil_div(length, run)), ceil_div(inner, COLUMN_TILE),
    )
    if job.runs > 1:
        job.out = <char*>scratch(call, outer * job.runs * inner * call.outputs[0].layout.itemsize)
        if not job.out:
            return -1
    cdef Index grain = grain_for(min(run, length) * min(inner, COLUMN_TILE))
    parallel_for(outer * job.runs * job.tiles, grain, reduce_chunk, &job)
    if job.runs == 1:
        return 0
    mode = SUM if mode == PRODUCTS else mode
    cdef int status = reduce_axis(call, mode, out, job.out, job.out, outer, job.runs, inner)
    release(job.out)
    return status


cdef int run_reduction(Call* call) noexcept nogil:
    return reduce_axis(
        call, <Mode>call.params[0], call.outputs[0].data, call.inputs[0].data, call.inputs[call.input_count - 1].data,
        call.params[1], call.params[2], call.params[3],
    )


cdef object over_axes(Mode mode, data, tuple outputs, Index first, Index last):
    if computing_type(data.dtype) != data.dtype:
        return widened(outputs)
    shape = data.shape
    sizes = [math.prod(shape[:first]), math.prod(shape[first:last + 1]), math.prod(shape[last + 1:])]
    return native(run_reduction, [mode, *sizes], data.size * 0.3 + outputs[0].size * 2)


cdef dict MODES = {Sum: SUM, SquareSum: PRODUCTS, Prod: PROD, Max: MAX, Min: MIN}


@kernel(Sum)
@kernel(SquareSum)
@kernel(Prod)
@kernel(Max)
@kernel(Min)
def reduction(op, inputs, outputs):
    data, shape = inputs[0], outputs[0].shape
    axes = [axis for axis in op.axes(data.ndim) if data.shape[axis] != 1]
    if not axes:
        return Expansion(lambda op, x: (square(x) if isinstance(op, SquareSum) else x).reshape(shape))
    last = axes[len(axes) - 1]
    if all([axis in axes or data.shape[axis] == 1 for axis in range(axes[0], last)]):
        return over_axes(MODES[type(op)], data, outputs, axes[0], last)

    def last_axis_first(op, x):
        partial = type(op)(last, True)(as_type(x, computing_type(data.dtype)))
        return as_type((Sum(**op.attributes) if isinstance(op, SquareSum) else op)(partial), data.dtype)

    return Expansion(last_axis_first)


@kernel(InnerProduct)
def inner_product(op, inputs, outputs):
    return over_axes(PRODUCTS, inputs[0], outputs, inputs[0].ndim - 1, inputs[0].ndim - 1)


@expansion(Mean, None)
def mean(op, data):
    total, count = Sum(**op.attributes)(as_type(data, computing_type(np.dtype(data.dtype)))), op.count(data.shape)
    return as_type(total if count == 1 else total / count, data.dtype)


@expansion(Norm, None)
def norm(op, data):
    dtype = np.dtype(data.dtype) if op.out_dtype is None else op.out_dtype
    wide = as_type(data, computing_type(dtype) if dtype.kind == "f" else np.float64)
    if op.ord == 1:
        return as_type(Sum(op.axis, op.keepdims)(absolute(wide)), dtype)
    total = SquareSum(op.axis)(wide)
    return as_type(sqrt(total.reshape(op.kept_shape(data.shape)) if op.keepdims else total), dtype)


@expansion(Scale)
def scale(op, data, factors):
    return data * factors
