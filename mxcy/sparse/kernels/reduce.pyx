"""Sums, and sums of squares. Means and norms are made of these."""

import itertools
import math

from libc.stdint cimport int64_t

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, ceil_div, number
from mxcy._core.storage cimport DENSE, FLOAT32, FLOAT64, INT64, Call, Tensor, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.convert cimport convert
from mxcy.dense.kernels.reduce cimport PRODUCTS, SUM, Mode, reduce_axis
from mxcy.sparse.kernels.parts cimport clear_bytes, copy_pattern, entry_nanoseconds, row_grain, scatter_rows

from mxcy import base
from mxcy._core.kernel import Expansion, kernel
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.ops.elementwise import CastStorage
from mxcy.ops.reduce import SquareSum, Sum
from mxcy.ops.unary import square

cdef enum:
    MOST_SHARES = 8

# Float32 values are added up in float64: a sum of ones would otherwise stop growing at 2**24.
ctypedef fused wide:
    double
    int64_t


# The stored values as a dense block. Each run of adjacent axes is one stage, and the last run comes first.

cdef struct Stage:
    Index outer  # For each stored entry. 0 if the stage sums over the entries, and then `length` is for each.
    Index length
    Index inner


cdef int sum_stages(Call* call, char* out) noexcept nogil:
    """The parameters are the mode, the number of stages, and the stages."""
    cdef const Stage* stages = <const Stage*>(call.params + 2)
    cdef Index count = call.inputs.storage.count, last = call.params[1] - 1, outer, length, i
    cdef char* data = call.inputs.data
    cdef char* target
    cdef int status = 0
    for i in range(last + 1):
        outer = stages[i].outer * count if stages[i].outer else 1
        length = stages[i].length if stages[i].outer else stages[i].length * count
        target = out if i == last else <char*>scratch(call, outer * stages[i].inner * call.outputs.layout.itemsize)
        status = -1 if not target else reduce_axis(
            call, SUM if i else <Mode>call.params[0], target, data, data, outer, length, stages[i].inner
        )
        if i:
            release(data)
        data = target
        if status:
            break
    if data != out:
        release(data)
    return status


cdef int sum_over_entries(Call* call) noexcept nogil:
    return sum_stages(call, call.outputs.data)


cdef int sum_within_rows(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs
    if out.layout.stype != DENSE:
        return copy_pattern(call, out, call.inputs) or sum_stages(call, out.data)
    cdef Index count = call.inputs.storage.count, row_bytes = out.layout.width * out.layout.itemsize
    if count == out.layout.shape[0]:
        return sum_stages(call, out.data)
    cdef char* sums = <char*>scratch(call, count * row_bytes)
    cdef int status = sum_stages(call, sums) if sums else -1
    if not status:
        clear_bytes(out.data, out.layout.size * out.layout.itemsize)
        scatter_rows(out.data, sums, call.inputs.storage.indices, count, row_bytes)
    release(sums)
    return status


cdef int sum_nothing(Call* call) noexcept nogil:
    if call.outputs.layout.stype != DENSE:
        call.outputs.storage.count = 0
    else:
        clear_bytes(call.outputs.data, call.outputs.layout.size * call.outputs.layout.itemsize)
    return 0


def stages_of(shape, axes):
    runs = [list(run) for reduced, run in itertools.groupby(range(len(shape)), axes.__contains__) if reduced]
    stages = []
    for run in reversed(runs):
        first, beyond = run[0], run[0] + len(run)
        inner = math.prod([shape[axis] for axis in range(beyond, len(shape)) if axis not in axes])
        stages += [math.prod(shape[1:first]) if first else 0, math.prod(shape[max(1, first):beyond]), inner]
    return [len(runs), *stages]


# CSR, along one axis

cdef struct Columns:
    const Call* call
    char* totals  # One set of wide totals for each share of the entries.
    Index share


cdef inline void sum_rows_typed(const Call* call, const number* data, wide zero, Index begin, Index end) noexcept nogil:
    cdef const Index* indptr = call.inputs.storage.indptr
    cdef bint squares = call.params[0] == PRODUCTS
    cdef wide total
    cdef Index row, at
    for row in range(begin, end):
        total = zero
        for at in range(indptr[row], indptr[row + 1]):
            total += <wide>data[at] * <wide>data[at] if squares else <wide>data[at]
        (<number*>call.outputs.data)[row] = <number>total


cdef void sum_rows_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <const Call*>context
    if call.inputs.layout.dtype == FLOAT32:
        sum_rows_typed(call, <const float*>call.inputs.data, <double>0, begin, end)
    elif call.inputs.layout.dtype == FLOAT64:
        sum_rows_typed(call, <const double*>call.inputs.data, <double>0, begin, end)
    else:
        sum_rows_typed(call, <const int64_t*>call.inputs.data, <int64_t>0, begin, end)


cdef int sum_rows(Call* call) noexcept nogil:
    parallel_for(call.inputs.layout.shape[0], row_grain(call.inputs), sum_rows_chunk, call)
    return 0


cdef inline void tally_typed(const Call* call, const number* data, wide* totals, Index begin, Index end) noexcept nogil:
    cdef const Index* columns = call.inputs.storage.indices
    cdef bint squares = call.params[0] == PRODUCTS
    cdef Index at
    for at in range(begin, end):
        totals[columns[at]] += <wide>data[at] * <wide>data[at] if squares else <wide>data[at]


cdef void tally_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Columns* columns = <const Columns*>context
    cdef const Tensor* source = columns.call.inputs
    cdef char* totals = columns.totals + begin // columns.share * source.layout.width * 8
    if source.layout.dtype == FLOAT32:
        tally_typed(columns.call, <const float*>source.data, <double*>totals, begin, end)
    elif source.layout.dtype == FLOAT64:
        tally_typed(columns.call, <const double*>source.data, <double*>totals, begin, end)
    else:
        tally_typed(columns.call, <const int64_t*>source.data, <int64_t*>totals, begin, end)


cdef inline void fold(wide* totals, Index shares, Index width) noexcept nogil:
    cdef Index share, j
    for share in range(1, shares):
        for j in range(width):
            totals[j] += totals[share * width + j]


cdef int sum_columns(Call* call) noexcept nogil:
    cdef Index count = call.inputs.storage.count, width = call.inputs.layout.width
    cdef bint whole = call.outputs.layout.dtype == INT64
    # A share has totals of its own, which pays only if it has several entries for each column.
    cdef Index shares = max(1, min(<Index>MOST_SHARES, count // max(4 * width, grain_for(1))))
    cdef Columns columns = Columns(call, <char*>scratch(call, shares * width * 8), max(1, ceil_div(count, shares)))
    if not columns.totals:
        return -1
    clear_bytes(columns.totals, shares * width * 8)
    parallel_for(count, columns.share, tally_chunk, &columns)
    if whole:
        fold(<int64_t*>columns.totals, shares, width)
    else:
        fold(<double*>columns.totals, shares, width)
    convert(call.outputs.data, call.outputs.layout.dtype, columns.totals, INT64 if whole else FLOAT64, width)
    release(columns.totals)
    return 0


@kernel(Sum, base.CSR)
@kernel(Sum, base.ROW_SPARSE)
@kernel(SquareSum, base.CSR)
@kernel(SquareSum, base.ROW_SPARSE)
def summation(op, inputs, outputs):
    data, out = inputs[0], outputs[0]
    axes, mode = op.axes(data.ndim), PRODUCTS if isinstance(op, SquareSum) else SUM
    if not axes:
        return Expansion(lambda op, x: CastStorage(base.DENSE)(square(x) if isinstance(op, SquareSum) else x))
    if not data.size:
        return native(sum_nothing, [], out.nbytes / 16)
    if computing_type(data.dtype) != data.dtype:
        return widened(outputs)
    cost, per_entry = out.nbytes / 8, entry_nanoseconds(data, 0.3)
    if data.stype == base.ROW_SPARSE:
        params = [mode, *stages_of(data.shape, axes)]
        return native(sum_over_entries if 0 in axes else sum_within_rows, params, cost, per_entry)
    if len(axes) == 2:
        return native(sum_over_entries, [mode, *stages_of((1,), (0,))], cost, per_entry)
    return native(sum_columns if 0 in axes else sum_rows, [mode], 4 * cost, per_entry)
