"""Weighted sums of scattered rows: the loop under lookups, their gradients, and products with CSR matrices."""

from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy, memset

from mxcy._core.platform cimport Index, half_to_float, hot_void, prefetch, real
from mxcy._core.storage cimport FLOAT16, FLOAT32, FLOAT64, INT64, Call, Tensor, fail
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.convert cimport convert
from mxcy.dense.kernels.halves cimport add_halves, narrow_floats

cdef enum:
    # How many entries ahead a row is asked for: about the memory's latency over the time for one entry.
    AHEAD = 16
    WIDEST_TILE = 64
    HALF_TILE = 256


cdef inline void sum_tile(Index width, bint weighted, bint leads, const Pooling* p, const real* table, real* out,
                          Index first, Index last, Index horizon) noexcept nogil:
    """`width` is a constant at each call, so the totals stay in registers. The tile that `leads` prefetches."""
    cdef real totals[WIDEST_TILE]
    cdef const real* row
    cdef real weight
    cdef Index entry, j, line
    for j in range(width):
        totals[j] = 0
    for entry in range(first, last):
        if leads:
            row = table + p.sources[min(entry + AHEAD, horizon)] * p.table_stride
            for line in range((width * <Index>sizeof(real) + 63) // 64):
                prefetch(<const char*>row + 64 * line)
            prefetch(row + p.width - 1)
        row = table + p.sources[entry] * p.table_stride
        weight = (<const real*>p.weights)[entry] if weighted else 1
        for j in range(width):
            totals[j] += weight * row[j]
    for j in range(width):
        out[j] = totals[j]


cdef inline Index sum_columns(Index width, bint weighted, const Pooling* p, real* out, Index column, Index first,
                              Index last, Index horizon) noexcept nogil:
    if p.width - column < width:
        return column
    cdef bint leads = width >= 16 or column == 0
    sum_tile(width, weighted, leads, p, <const real*>p.table + column, out + column, first, last, horizon)
    return column + width


cdef inline void sum_rows(Index width, bint weighted, const Pooling* p, real* out, Index begin,
                          Index end) noexcept nogil:
    """`width` is the rows' width as a constant, or 0 for any."""
    cdef Index first, last = p.starts[begin] if p.starts else begin * p.bag
    cdef Index horizon = (p.starts[end] if p.starts else end * p.bag) - 1, row, column
    cdef real* target
    for row in range(begin, end):
        first, last = last, p.starts[row + 1] if p.starts else last + p.bag
        target = out + row * p.out_stride
        if p.out_stride != p.width:
            # The processor does not foresee writes that skip so far.
            for column in range((p.width * <Index>sizeof(real) + 63) // 64):
                prefetch(<char*>(target + AHEAD // 2 * p.out_stride) + 64 * column)
        if width:
            sum_tile(width, weighted, True, p, <const real*>p.table, target, first, last, horizon)
            continue
        column = 0
        while p.width - column >= WIDEST_TILE:
            column = sum_columns(WIDEST_TILE, weighted, p, target, column, first, last, horizon)
        column = sum_columns(32, weighted, p, target, column, first, last, horizon)
        column = sum_columns(16, weighted, p, target, column, first, last, horizon)
        column = sum_columns(8, weighted, p, target, column, first, last, horizon)
        column = sum_columns(4, weighted, p, target, column, first, last, horizon)
        column = sum_columns(2, weighted, p, target, column, first, last, horizon)
        sum_columns(1, weighted, p, target, column, first, last, horizon)


cdef hot_void pool_typed(const Pooling* shared, real* out, Index begin, Index end) noexcept nogil:
    cdef Pooling p = shared[0]
    if p.width == 1 and p.weights:
        sum_rows(1, True, &p, out, begin, end)
    elif p.weights:
        sum_rows(0, True, &p, out, begin, end)
    else:
        sum_rows(0, False, &p, out, begin, end)


cdef void pool_halves(const Pooling* p, Index begin, Index end) noexcept nogil:
    """float16 rows are read as they lie, and summed in float32."""
    cdef float totals[HALF_TILE]
    cdef const uint16_t* table = <const uint16_t*>p.table
    cdef const uint16_t* coming
    cdef uint16_t* target
    cdef Index first, last = p.starts[begin] if p.starts else begin * p.bag
    cdef Index horizon = (p.starts[end] if p.starts else end * p.bag) - 1, row, column, width, entry, line
    cdef bint copies = not p.weights and not p.starts and p.bag == 1
    for row in range(begin, end):
        first, last = last, p.starts[row + 1] if p.starts else last + p.bag
        target, column = <uint16_t*>p.out + row * p.out_stride, 0
        while column < p.width:
            width = min(HALF_TILE, p.width - column)
            if not copies:
                memset(totals, 0, width * sizeof(float))
            for entry in range(first, last):
                coming = table + p.sources[min(entry + AHEAD, horizon)] * p.table_stride + column
                for line in range((width + 31) // 32):
                    prefetch(coming + 32 * line)
                prefetch(coming + width - 1)
                if copies:
                    memcpy(target + column, table + p.sources[entry] * p.table_stride + column, 2 * width)
                else:
                    add_halves(
                        totals, table + p.sources[entry] * p.table_stride + column,
                        half_to_float((<const uint16_t*>p.weights)[entry]) if p.weights else 1, width,
                    )
            if not copies:
                narrow_floats(target + column, totals, width)
            column += width


cdef void pool_range(void* pooling, Index begin, Index end) noexcept nogil:
    cdef Pooling* p = <Pooling*>pooling
    if p.dtype == FLOAT32:
        pool_typed(p, <float*>p.out, begin, end)
    elif p.dtype == FLOAT16:
        pool_halves(p, begin, end)
    else:
        pool_typed(p, <double*>p.out, begin, end)


cdef void pool_rows(Pooling* pooling, Index rows) noexcept nogil:
    cdef Index entries_per_row = pooling.starts[rows] // max(1, rows) + 1 if pooling.starts else pooling.bag
    cdef Index grain = grain_for(entries_per_row * (pooling.width + 8) // 2)
    # Each chunk begins with rows that nothing has prefetched, so a long loop takes longer ones.
    parallel_for(rows, max(grain, min(8 * grain, rows // 64)), pool_range, pooling)


cdef hot_void check_ids(Index* ids, bint as_doubles, Index count, Index limit, bint* valid) noexcept nogil:
    cdef Index i, bad = 0
    cdef double value
    for i in range(count if as_doubles else 0):
        memcpy(&value, ids + i, sizeof(double))
        ids[i] = <Index>value if 0 <= value < limit and value == <Index>value else -1
    for i in range(count):
        bad |= <uint64_t>ids[i] >= <uint64_t>limit
    valid[0] = not bad


cdef bint read_ids(Index* out, const Tensor* ids, Index first, Index count, Index limit) noexcept nogil:
    cdef bint as_doubles = ids.layout.dtype <= FLOAT16, valid = False
    convert(out, FLOAT64 if as_doubles else INT64, ids.data + first * ids.layout.itemsize, ids.layout.dtype, count)
    check_ids(out, as_doubles, count, limit, &valid)
    return valid


cdef int fail_on_id(Call* call, const Tensor* ids, Index limit) noexcept nogil:
    cdef Index position = 0, whole = 0
    cdef double value = 0
    while position < ids.layout.size - 1 and read_ids(&whole, ids, position, 1, limit):
        position += 1
    convert(&value, FLOAT64, ids.data + position * ids.layout.itemsize, ids.layout.dtype, 1)
    if value != value or 0 < value < limit:
        return fail(
            call, "id %.9g at position %lld is not a whole number in [0, %lld).", value, <long long>position,
            <long long>limit,
        )
    return fail(
        call, "id %.17g at position %lld is outside [0, %lld). Map the ids into that range, or give the table more "
        "rows (input_dim).", value, <long long>position, <long long>limit,
    )
