"""Selecting the best values of each row, from an array or from a product that is made tile by tile.

Each row keeps its best `k` so far in a heap. Once that is full, almost every value loses to the heap's worst, and a
vector comparison discards whole blocks. Where much of a float32 row is kept, the row is sorted instead.
"""

import math

import numpy as np

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair

from mxcy._core.blas cimport held_gemm, hold_blas, load_blas, release_blas
from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set, ceil_div, hot_void, number
from mxcy._core.storage cimport FLOAT32, FLOAT64, INT64, Call, Tensor, fail, scratch
from mxcy._core.threads cimport grain_for, parallel_for, thread_count
from mxcy.dense.kernels.convert cimport convert
from mxcy.dense.kernels.functions cimport real_of, word_of
from mxcy.dense.kernels.halves cimport float_to_bits
from mxcy.dense.kernels.lines cimport extreme_of

from mxcy._core.kernel import Expansion, kernel
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import as_type, computing_type, numpy_kernel
from mxcy.ops.elementwise import full_like
from mxcy.ops.ordering import AddAlong, ArgExtreme, ArgMin, ExactIndices, Ranking, TakeAlong, TopK, TopKOfDot

cdef extern from "numpy/ndarrayobject.h":
    ctypedef struct PyArray_ArrFuncs:
        int (*sort[1])(void* values, cnp.npy_intp count, void* unused) noexcept nogil
    PyArray_ArrFuncs* PyDataType_GetArrFuncs(cnp.dtype descriptor)

cnp.import_array()
# NumPy's quicksort, which is vectorised for the processor at hand.
cdef PyArray_ArrFuncs* of_words = PyDataType_GetArrFuncs(np.dtype(np.uint64))

cdef enum:
    SCAN_BLOCK = 64
    CHECK_BLOCK = 512
    # A tile of scores stays in the second-level cache, beside the operands that BLAS packs for it.
    TILE_BYTES = 512 * 1024
    TILE_ROWS = 256
    TILE_COLUMNS = 4096
    MOST_KEPT = 1 << 18  # In the heaps of one tile's rows.

# (rank, index), so that the better of two compares as smaller.
ctypedef pair[int64_t, int64_t] Candidate

# The kernel's parameters. An array is seen as (outer, length, inner), with outer x inner rows.
cdef struct Problem:
    Index rows
    Index length
    Index k
    Index ascending
    Index row_tile
    Index column_tile
    Index inner
    Index depth
    Index transpose_b

cdef struct Job:
    const Call* call
    const Problem* problem
    Index parts  # Each row is cut into this many, whose winners meet in `finalists`.
    Candidate* finalists
    Index out_of_memory


cdef inline int64_t rank_of(number value, bint ascending) noexcept nogil:
    """Map values to integers in the wanted order, with one place for NaN, and one for both zeros."""
    cdef int64_t key
    if number is int64_t:
        key = value
    else:
        key = INT64_MAX if value != value else word_of(value + 0.0)
        key = key ^ INT64_MAX if key < 0 else key
    return key if ascending else ~key


cdef inline void restore(number* value, int64_t rank, bint ascending) noexcept nogil:
    cdef int64_t key = rank if ascending else ~rank
    if number is int64_t:
        value[0] = key
    else:
        value[0] = <number>real_of(key ^ INT64_MAX if key < 0 else key)


cdef inline void sink(Candidate* heap, Index size, Index at, Candidate moving) noexcept nogil:
    """Put `moving` at or below `at`, in a heap that has its worst candidate on top."""
    cdef Index child = 2 * at + 1
    while child < size:
        child += child + 1 < size and heap[child] < heap[child + 1]
        if heap[child] < moving:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = moving


cdef inline bint may_beat(number value, number worst, bint ascending) noexcept nogil:
    # Negated, so that NaN on either side is left to the ranks.
    return not value >= worst if ascending else not value <= worst


cdef inline void scan(Candidate* heap, Index k, const number* values, Index count, Index first,
                      bint ascending) noexcept nogil:
    cdef number worst = 0
    cdef Index block, begin, i
    cdef int64_t rank
    cdef int hits
    restore(&worst, heap[0].first, ascending)
    for block in range(ceil_div(count, SCAN_BLOCK)):
        begin = block * SCAN_BLOCK
        if begin + SCAN_BLOCK <= count:
            hits = 0
            for i in range(SCAN_BLOCK):
                hits += may_beat(values[begin + i], worst, ascending)
            if not hits:
                continue
        for i in range(begin, min(count, begin + SCAN_BLOCK)):
            if may_beat(values[i], worst, ascending):
                rank = rank_of(values[i], ascending)
                if rank < heap[0].first:
                    sink(heap, k, 0, Candidate(rank, first + i))
                    restore(&worst, heap[0].first, ascending)


cdef hot_void offer(const Problem* problem, Candidate* heap, Index seen, const number* values, Index count,
                    Index first) noexcept nogil:
    """Show a heap that has `seen` earlier values those from the index `first` on."""
    cdef Index k = problem.k, taken = min(count, max(0, k - seen)), i
    for i in range(taken):
        heap[seen + i] = Candidate(rank_of(values[i], problem.ascending), first + i)
    if seen + taken < k or k == problem.length:
        return
    if taken:
        for i in range(k // 2 - 1, -1, -1):
            sink(heap, k, i, heap[i])
    if problem.ascending:
        scan(heap, k, values + taken, count - taken, first + taken, True)
    else:
        scan(heap, k, values + taken, count - taken, first + taken, False)


cdef void write_row(const Job* job, number* out, Index row, Candidate* candidates, Index count) noexcept nogil:
    cdef Index k = job.problem.k, inner = job.problem.inner, at = row // inner * k * inner + row % inner, i
    sort(candidates, candidates + count)
    for i in range(k):
        restore(out + at + i * inner, candidates[i].first, job.problem.ascending)
        (<int64_t*>job.call.outputs[1].data)[at + i * inner] = candidates[i].second


cdef inline number* values_of(const Job* job, number* spare, Index row, Index column, Index count) noexcept nogil:
    """Return part of a row of the input array, copied to `spare` if it is not contiguous."""
    cdef Index inner = job.problem.inner, i
    cdef number* values = <number*>job.call.inputs[0].data
    values += (row // inner * job.problem.length + column) * inner + row % inner
    if inner == 1:
        return values
    for i in range(count):
        spare[i] = values[i * inner]
    return spare


cdef inline void multiply(const Job* job, number* tile, Index row, Index rows, Index column,
                          Index columns) noexcept nogil:
    cdef Index depth = job.problem.depth
    cdef bint transposed = job.problem.transpose_b
    cdef const number* lhs = <number*>job.call.inputs[0].data + row * depth
    cdef const number* rhs = <number*>job.call.inputs[1].data + column * (depth if transposed else 1)
    if number is not int64_t:
        held_gemm(
            False, transposed, rows, columns, depth, lhs, depth, rhs, depth if transposed else job.problem.length,
            <number>0, tile, columns,
        )


cdef void select_part(Job* job, number* out, Index task) noexcept nogil:
    """A task is one part of the rows of one tile."""
    cdef const Problem* problem = job.problem
    cdef bint is_product = job.call.input_count == 2
    cdef Index k = problem.k, width = problem.column_tile, part = task % job.parts
    cdef Index top = task // job.parts * problem.row_tile, rows = min(problem.row_tile, problem.rows - top)
    cdef Index tiles = ceil_div(problem.length, width), begin = tiles * part // job.parts * width
    cdef Index end = min(problem.length, tiles * (part + 1) // job.parts * width), column = begin, count, row
    cdef Candidate* heaps = <Candidate*>allocate(rows * k * sizeof(Candidate))
    cdef number* tile = <number*>allocate((rows if is_product else 1) * width * sizeof(number))
    cdef const number* values
    if heaps and tile:
        while column < end:
            count = min(width, end - column)
            if is_product:
                multiply(job, tile, top, rows, column, count)
            for row in range(rows):
                values = tile + row * count if is_product else values_of(job, tile, top + row, column, count)
                offer(problem, heaps + row * k, column - begin, values, count, column)
            column += count
        for row in range(rows):
            if job.parts == 1:
                write_row(job, out, top + row, heaps + row * k, k)
            else:
                memcpy(<void*>(job.finalists + ((top + row) * job.parts + part) * k), heaps + row * k,
                       k * sizeof(Candidate))
    else:
        atomic_set(&job.out_of_memory, True)
    release(heaps)
    release(tile)


cdef void select_chunk(void* context, Index task, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Tensor* out = job.call.outputs
    if out.layout.dtype == FLOAT32:
        select_part(job, <float*>out.data, task)
    elif out.layout.dtype == FLOAT64:
        select_part(job, <double*>out.data, task)
    else:
        select_part(job, <int64_t*>out.data, task)


cdef void merge_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef const Tensor* out = job.call.outputs
    cdef Index count = job.parts * job.problem.k, row
    for row in range(begin, end):
        if out.layout.dtype == FLOAT32:
            write_row(job, <float*>out.data, row, job.finalists + row * count, count)
        elif out.layout.dtype == FLOAT64:
            write_row(job, <double*>out.data, row, job.finalists + row * count, count)
        else:
            write_row(job, <int64_t*>out.data, row, job.finalists + row * count, count)


cdef Index count_parts(const Problem* problem, Index blocks) noexcept nogil:
    """Each part has to fill heaps of its own, so take the fewest that give all threads the same work.

    The tiles stay the same and the order of candidates is total, so results do not depend on this.
    """
    cdef Index threads = thread_count(), parts = 1
    cdef Index most = problem.length // (4 * max(problem.k, problem.column_tile))
    while parts < most and blocks * parts % threads and blocks * parts < 8 * threads:
        parts += 1
    return parts


cdef int run_selection(Call* call) noexcept nogil:
    if not call.outputs[0].layout.size:
        return 0
    cdef const Problem* problem = <const Problem*>call.params
    cdef Index blocks = ceil_div(problem.rows, problem.row_tile)
    cdef Job job = Job(call, problem, count_parts(problem, blocks), NULL, False)
    if job.parts > 1:
        job.finalists = <Candidate*>scratch(call, problem.rows * job.parts * problem.k * sizeof(Candidate))
        if not job.finalists:
            return -1
    if call.input_count == 2:
        hold_blas()
    parallel_for(blocks * job.parts, 1, select_chunk, &job)
    if call.input_count == 2:
        release_blas()
    if job.parts > 1 and not job.out_of_memory:
        parallel_for(problem.rows, grain_for(32 * job.parts * problem.k), merge_chunk, &job)
    release(job.finalists)
    return fail(call, "out of memory.") if job.out_of_memory else 0


cdef hot_void pack_row(uint64_t* words, const float* values, Index count, bint ascending) noexcept nogil:
    """Put what `rank_of` gives, for 32 bits, above each value's index."""
    cdef uint32_t key, flip = 0 if ascending else 0xFFFFFFFFU
    cdef Index i
    for i in range(count):
        key = float_to_bits(values[i] + <float>0)
        key = 0xFFFFFFFFU if values[i] != values[i] else ~key if key >> 31 else key | 0x80000000U
        words[i] = <uint64_t>(key ^ flip) << 32 | <uint64_t>i


cdef void sort_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index length = job.problem.length, k = job.problem.k, inner = job.problem.inner, row, at, i
    cdef uint64_t* words = <uint64_t*>allocate(length * (sizeof(uint64_t) + sizeof(float)))
    cdef const float* values
    if not words:
        atomic_set(&job.out_of_memory, True)
        return
    for row in range(begin, end):
        values, at = values_of(job, <float*>(words + length), row, 0, length), row // inner * k * inner + row % inner
        pack_row(words, values, length, job.problem.ascending)
        of_words.sort[0](words, length, NULL)
        for i in range(k):
            (<float*>job.call.outputs[0].data)[at + i * inner] = values[<uint32_t>words[i]] + <float>0
            (<int64_t*>job.call.outputs[1].data)[at + i * inner] = <uint32_t>words[i]
    release(words)


cdef int run_sorting(Call* call) noexcept nogil:
    cdef Job job = Job(call, <const Problem*>call.params, 1, NULL, False)
    parallel_for(job.problem.rows, grain_for(4 * job.problem.length), sort_rows, &job)
    return fail(call, "out of memory.") if job.out_of_memory else 0


cdef hot_void pick_first(const Job* job, number* out, Index begin, Index end) noexcept nogil:
    """The best value of each contiguous row is found first, and then where it is."""
    cdef Index length = job.problem.length, row, at, i
    cdef const number* values
    cdef number best
    cdef int hits
    for row in range(begin, end):
        values, at = <const number*>job.call.inputs[0].data + row * length, 0
        best = extreme_of(values, length, True)
        while best == best and at + 16 < length:
            hits = 0
            for i in range(16):
                hits |= values[at + i] == best
            if hits:
                break
            at += 16
        while not (values[at] == best or values[at] != values[at]):
            at += 1
        out[row], (<int64_t*>job.call.outputs[1].data)[row] = best + 0, at


cdef void first_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    if job.call.outputs[0].layout.dtype == FLOAT32:
        pick_first(job, <float*>job.call.outputs[0].data, begin, end)
    elif job.call.outputs[0].layout.dtype == FLOAT64:
        pick_first(job, <double*>job.call.outputs[0].data, begin, end)
    else:
        pick_first(job, <int64_t*>job.call.outputs[0].data, begin, end)


cdef int run_first(Call* call) noexcept nogil:
    cdef Job job = Job(call, <const Problem*>call.params, 1, NULL, False)
    parallel_for(job.problem.rows, grain_for(job.problem.length), first_chunk, &job)
    return 0


cdef object from_array(op, data, Index k):
    shape, axis = op.ranked_shape(data.shape)
    length, inner = shape[axis], math.prod(shape[axis + 1:])
    rows = math.prod(shape[:axis]) * inner
    # Neighbouring rows of an inner axis share their cache lines.
    row_tile = max(grain_for(length + 32 * k), 1 if inner == 1 else min(16, MOST_KEPT // max(1, k)))
    params = [rows, length, k, op.is_ascend, row_tile, TILE_COLUMNS if inner == 1 else 512, inner, 0, 0]
    if k == inner == 1 and not op.is_ascend and length <= TILE_COLUMNS:
        return native(run_first, params, data.size * 0.2 + rows * 10)
    if data.dtype == np.float32 and 0 < length <= min(48 * k - 48, 2 ** 32) and of_words.sort[0] != NULL:
        return native(run_sorting, params, data.size * 3)
    return native(run_selection, params, data.size * 0.5 + rows * k * 100)


cdef object from_product(op, lhs, rhs, Index k):
    (rows, depth), length = lhs.shape, rhs.shape[0 if op.transpose_b else 1]
    if max(depth, rhs.shape[1]) >= 2 ** 31:
        raise MXNetError(f"{op.name}: a matrix cannot have 2**31 columns or more.")
    load_blas()
    cdef Index most_rows = max(1, min(<Index>TILE_ROWS, MOST_KEPT // max(1, k)))
    cdef Index row_tile = max(1, ceil_div(rows, max(1, ceil_div(rows, most_rows))))
    cdef Index blocks = TILE_BYTES // (row_tile * lhs.dtype.itemsize * SCAN_BLOCK)
    params = [rows, length, k, op.is_ascend, row_tile, min(blocks * SCAN_BLOCK, TILE_COLUMNS), 1, depth, op.transpose_b]
    return native(run_selection, params, rows * (length * (0.5 + depth / 30.0) + k * 100))


def exactly(positions, dtype):
    return positions if dtype == np.int64 else ExactIndices(dtype)(positions)


def select_and_convert(op, *inputs):
    """Run the form that is native, which gives values of a computing type with int64 positions."""
    top, data = op.selection, inputs[0]
    native_form = (op if isinstance(op, TopKOfDot) else top).replace(ret_typ="both", dtype="int64")
    values, positions = native_form(*[as_type(each, computing_type(np.dtype(data.dtype))) for each in inputs])
    if top.ret_typ == "mask":
        shape, axis = top.ranked_shape(data.shape)
        return as_type(AddAlong(axis, shape)(full_like(values, 1), positions), data.dtype).reshape(data.shape)
    if top.ret_typ == "indices":
        return exactly(positions, top.dtype)
    return as_type(values, data.dtype), positions if top.ret_typ == "value" else exactly(positions, top.dtype)


@kernel(Ranking)
def ranking(op, inputs, outputs):
    data = inputs[0]
    if len(outputs) == 1 or outputs[1].dtype != np.int64 or computing_type(data.dtype) != data.dtype:
        return Expansion(select_and_convert)
    if isinstance(op, TopKOfDot):
        return from_product(op, data, inputs[1], outputs[0].shape[1])
    return from_array(op.selection, data, outputs[0].shape[op.selection.ranked_shape(data.shape)[1]])


@kernel(ArgExtreme)
def arg_extreme(op, inputs, outputs):
    shape, dtype = outputs[0].shape, outputs[0].dtype

    def expand(op, data):
        # The smallest of floats is found as the largest negative, where NaN wins too.
        smallest, is_float = isinstance(op, ArgMin), np.dtype(data.dtype).kind == "f"
        top = TopK(op.axis, 1, "indices", smallest and not is_float, dtype)
        return top(-data if smallest and is_float else data).reshape(shape)

    return Expansion(expand)


cdef int run_exact(Call* call) noexcept nogil:
    cdef int64_t returned[CHECK_BLOCK]
    cdef const Tensor* out = call.outputs
    cdef const int64_t* indices
    cdef char* converted
    cdef Index block, count, i = 0
    for block in range(ceil_div(out.layout.size, CHECK_BLOCK)):
        count = min(<Index>CHECK_BLOCK, out.layout.size - block * CHECK_BLOCK)
        indices = <int64_t*>call.inputs[0].data + block * CHECK_BLOCK
        converted = out.data + block * CHECK_BLOCK * out.layout.itemsize
        convert(converted, out.layout.dtype, indices, INT64, count)
        convert(&returned[0], INT64, converted, out.layout.dtype, count)
        if memcmp(&returned[0], indices, count * sizeof(int64_t)):
            while returned[i] == indices[i]:
                i += 1
            return fail(
                call, "the result's data type cannot hold the index %lld exactly. Use topk or argsort with "
                "dtype='int64'.", <long long>indices[i],
            )
    return 0


@kernel(ExactIndices)
def exact_indices(op, inputs, outputs):
    return native(run_exact, [], outputs[0].size * 2)


cdef inline void add_lines(const Call* call, number* out, Index begin, Index end) noexcept nogil:
    """The parameters are the length of the axis in the data and in the result, and the values behind that axis."""
    cdef Index count = call.params[0], length = call.params[1], inner = call.params[2], outer, i, j, at
    cdef const int64_t* positions = <const int64_t*>call.inputs[1].data
    cdef const number* data = <const number*>call.inputs[0].data
    memset(out + begin * length * inner, 0, (end - begin) * length * inner * sizeof(number))
    for outer in range(begin, end):
        for i in range(count):
            at = (outer * count + i) * inner
            for j in range(inner):
                if <uint64_t>positions[at + j] < <uint64_t>length:
                    out[(outer * length + positions[at + j]) * inner + j] += data[at + j]


cdef void add_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    if call.outputs[0].layout.dtype == FLOAT32:
        add_lines(call, <float*>call.outputs[0].data, begin, end)
    elif call.outputs[0].layout.dtype == FLOAT64:
        add_lines(call, <double*>call.outputs[0].data, begin, end)
    else:
        add_lines(call, <int64_t*>call.outputs[0].data, begin, end)


cdef int run_adding(Call* call) noexcept nogil:
    cdef Index size = call.params[1] * call.params[2]
    parallel_for(call.outputs[0].layout.size // size, grain_for(size), add_chunk, call)
    return 0


@kernel(AddAlong)
def add_at_positions(op, inputs, outputs):
    (data, positions), out = inputs, outputs[0]
    is_typed = data.dtype == computing_type(data.dtype) and positions.dtype == np.int64
    if not (is_typed and out.size) or out.ctx.device_type == "gpu":
        return None
    axis = op.axis % out.ndim
    params = [data.shape[axis], out.shape[axis], math.prod(out.shape[axis + 1:])]
    return native(run_adding, params, data.size + out.size * 0.1)


@numpy_kernel(AddAlong)
def add_along(op, data, positions):
    places = list(np.indices(data.shape, sparse=True))
    places[op.axis] = positions.astype(np.int64)
    out = np.zeros(op.shape, data.dtype)
    np.add.at(out, tuple(places), data)
    return out


@numpy_kernel(TakeAlong)
def take_along(op, data, positions):
    return np.take_along_axis(data, positions.astype(np.int64), op.axis)
