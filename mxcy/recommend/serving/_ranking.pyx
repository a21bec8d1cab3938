"""The best items of each query, exactly: from dense scores, or by a scan of the items' vectors."""

import numpy as np

from libc.math cimport INFINITY, fabsf, rintf, sqrt
from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t
from libc.string cimport memset
from numpy cimport PyArray_DATA

from mxcy._core.platform cimport Index, atomic_get, atomic_set, cpu_relax, hot_void, now_ns, prefetch
from mxcy._core.threads cimport Body, parallel_for
from mxcy.dense.kernels.lines cimport inner
from mxcy.recommend.data._products cimport Csr, Heap, SparseRows, entry_score, is_worse, offer, sort_best_first

cdef extern from "byte_products.h" nogil:
    int best_instructions()
    int trailing_zeros "__builtin_ctzll"(uint64_t bits)
    void byte_products(int instructions, int count, const uint8_t* block, const int8_t* queries, Index quads,
                       int32_t* sums)

cpdef enum:
    BLOCK = 64

cdef enum:
    GROUP = 4  # This many queries share each pass over the items.
    LANES = 16
    AHEAD = 8  # A candidate's vector is fetched this many places before its turn.
    PYTHON_NS = 30_000  # The Python between two requests of a thread takes less than this.

# Of the instruction sets in byte_products.h, the last that this processor has.
INSTRUCTIONS = best_instructions()
# When a thread last came back from ranking to Python, or 0 if one has left it since.
cdef Index in_python_since = 0

# `seen` has what the user of each query has met, in the query's row of `rows`.
cdef struct Job:
    const Csr* seen
    const int32_t* rows
    const uint8_t* allowed
    bint only_seen
    const int32_t* ties
    int32_t* codes
    float* scores
    Index k, items, dim
    const float* inputs
    # If there are `candidates`, each query has `listed` of them, which start `stride` after those of the one before.
    const int32_t* candidates
    Index listed, stride
    # For a scan. By code: `vectors`, `biases`, `weights`. By place: `order`, `bytes`, and in each block's `facts`
    # the scales, the errors and the biases. `bounds` has the largest norm and bias from each block on.
    const float* vectors
    const float* biases
    const float* weights
    const int32_t* order
    const uint8_t* bytes
    const float* facts
    const float* bounds
    int8_t* query_bytes
    Index quads
    int instructions

# A query is its bytes times `scale`, give or take a vector of the length `error`. The items' bytes are 128 too high,
# which adds `excess` to each product.
cdef struct Rounded:
    float norm, scale, error
    int32_t excess


cdef inline bint is_allowed(const Job* job, Index query, int32_t code) noexcept nogil:
    if job.allowed and not job.allowed[code]:
        return False
    if not job.seen:
        return True
    cdef Index low = job.seen.indptr[job.rows[query]], end = job.seen.indptr[job.rows[query] + 1], high = end, middle
    while low < high:
        middle = (low + high) // 2
        if job.seen.indices[middle] < code:
            low = middle + 1
        else:
            high = middle
    return (low < end and job.seen.indices[low] == code) == job.only_seen


cdef inline Heap heap_of(const Job* job, Index query) noexcept nogil:
    return Heap(job.codes + query * job.k, job.scores + query * job.k, job.ties, 0, job.k)


cdef inline bint any_reach(const float* values, float lowest) noexcept nogil:
    cdef int32_t found = 0, lane
    for lane in range(BLOCK):
        found |= values[lane] >= lowest
    return found


cdef inline uint64_t which_reach(const float* values, float lowest) noexcept nogil:
    cdef uint64_t bits = 0, lane
    for lane in range(<uint64_t>BLOCK):
        bits |= <uint64_t>(values[lane] >= lowest) << lane
    return bits


cdef inline bint any_gets_in(const Heap* heap, const float* values, Index first) noexcept nogil:
    """Of a block of later items than the heap's. Most scores of a sparse model tie, so ties are settled here too."""
    cdef float lowest = entry_score(heap)
    cdef int32_t found = 0, lane
    if heap.size < heap.capacity or not any_reach(values, lowest):
        return heap.size < heap.capacity
    cdef int32_t last = heap.ties[heap.codes[0]] if heap.ties else 0
    for lane in range(BLOCK):
        found |= values[lane] > lowest
    for lane in range(BLOCK if heap.ties else 0):
        found |= (values[lane] == lowest) & (heap.ties[first + lane] < last)
    return found


cdef inline void offer_allowed(const Job* job, Heap* heap, Index query, float score, int32_t code) noexcept nogil:
    if score > -INFINITY and (heap.size < heap.capacity or is_worse(heap, heap.scores[0], heap.codes[0], score, code)):
        if is_allowed(job, query, code):
            offer(heap, score, code)


cdef hot_void select_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef const float* row
    cdef Index query, block, first, code
    cdef uint64_t reaching
    cdef Heap heap
    for query in range(begin, end):
        heap, row = heap_of(job, query), job.inputs + query * job.items
        for block in range(job.items // BLOCK):
            first = block * BLOCK
            reaching = which_reach(row + first, entry_score(&heap)) if any_gets_in(&heap, row + first, first) else 0
            while reaching:
                code = first + trailing_zeros(reaching)
                reaching &= reaching - 1
                offer_allowed(job, &heap, query, row[code], code)
        for code in range(job.items - job.items % BLOCK, job.items):
            offer_allowed(job, &heap, query, row[code], code)
        sort_best_first(&heap)


cdef void narrow_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Index query, at, place
    for query in range(begin, end):
        place = query * job.k
        for at in range(query * job.listed, (query + 1) * job.listed):
            if place < (query + 1) * job.k and job.candidates[at] >= 0 and is_allowed(job, query, job.candidates[at]):
                job.codes[place], job.scores[place] = job.candidates[at], job.inputs[at]
                place += 1
        for at in range(place, (query + 1) * job.k):
            job.codes[at], job.scores[at] = -1, -INFINITY


cdef inline float exact_score(const Job* job, Index query, Index code) noexcept nogil:
    cdef float score = inner[float](job.inputs + query * job.dim, job.vectors + code * job.dim, job.dim)
    return (score * job.weights[code] if job.weights else score) + (job.biases[code] if job.biases else 0)


cdef inline void offer_exactly(const Job* job, Heap* heap, Index query, int32_t code) noexcept nogil:
    offer_allowed(job, heap, query, exact_score(job, query, code), code)


cdef hot_void score_pairs(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Index i
    for i in range(begin, end):
        job.scores[i] = exact_score(job, job.rows[i], job.codes[i])


cdef hot_void score_candidates(void* context, Index begin, Index end) noexcept nogil:
    """Score only the candidates, or without those what each user has seen."""
    cdef const Job* job = <Job*>context
    cdef const int32_t* codes
    cdef Index query, count, at, j
    cdef Heap heap
    for query in range(begin, end):
        heap = heap_of(job, query)
        if job.candidates:
            codes, count = job.candidates + query * job.stride, job.listed
        else:
            codes = job.seen.indices + job.seen.indptr[job.rows[query]]
            count = job.seen.indptr[job.rows[query] + 1] - job.seen.indptr[job.rows[query]]
        for at in range(count):
            for j in range((job.dim + LANES - 1) // LANES):
                prefetch(job.vectors + codes[min(at + AHEAD, count - 1)] * job.dim + j * LANES)
            if 0 <= codes[at] < job.items:
                offer_exactly(job, &heap, query, codes[at])
        sort_best_first(&heap)


cdef inline Rounded rounded(const Job* job, Index query) noexcept nogil:
    cdef const float* values = job.inputs + query * job.dim
    cdef int8_t* bytes = job.query_bytes + query * job.quads * 4
    cdef float largest = 1e-30, scale, level
    cdef double squares = 0, errors = 0
    cdef int32_t total = 0
    cdef Index j
    for j in range(job.dim):
        largest = max(largest, fabsf(values[j]))
    scale = largest / (63 if job.instructions == 1 else 127)
    for j in range(job.dim):
        level = rintf(values[j] / scale)
        bytes[j] = <int8_t>level if level == level else 0
        total += bytes[j]
        squares += <double>values[j] * values[j]
        errors += (<double>values[j] - level * scale) * (<double>values[j] - level * scale)
    return Rounded(sqrt(squares), scale, sqrt(errors), 128 * total)


cdef inline void scan_group(const Job* job, Index first, const Index count) noexcept nogil:
    """Bound each score from above by the int8 copies, and compute only those exactly that may get in."""
    cdef Heap[GROUP] heaps
    cdef Rounded[GROUP] queries
    cdef int32_t[GROUP][BLOCK] sums
    cdef float[BLOCK] upper
    cdef const float* facts
    cdef const float* bound
    cdef Rounded own
    cdef Index q, block, lane
    cdef uint64_t reaching
    cdef bint may_gain
    for q in range(count):
        heaps[q], queries[q] = heap_of(job, first + q), rounded(job, first + q)
    for block in range((job.items + BLOCK - 1) // BLOCK):
        facts, bound, may_gain = job.facts + block * 3 * BLOCK, job.bounds + 2 * block, False
        for q in range(count):
            may_gain |= queries[q].norm * bound[0] + bound[1] >= entry_score(&heaps[q])
        if not may_gain:
            break
        byte_products(job.instructions, count, job.bytes + block * BLOCK * job.quads * 4,
                      job.query_bytes + first * job.quads * 4, job.quads, &sums[0][0])
        for q in range(count):
            own = queries[q]
            for lane in range(BLOCK):
                upper[lane] = (<float>(sums[q][lane] - own.excess) * own.scale * facts[lane] + own.error * bound[0]
                               + (own.norm + own.error) * facts[BLOCK + lane] + facts[2 * BLOCK + lane])
            if not any_reach(upper, entry_score(&heaps[q])):
                continue
            reaching = which_reach(upper, entry_score(&heaps[q]))
            while reaching:
                lane = trailing_zeros(reaching)
                reaching &= reaching - 1
                if block * BLOCK + lane < job.items and upper[lane] >= entry_score(&heaps[q]):
                    if not job.allowed or job.allowed[job.order[block * BLOCK + lane]]:
                        offer_exactly(job, &heaps[q], first + q, job.order[block * BLOCK + lane])
    for q in range(count):
        sort_best_first(&heaps[q])


cdef hot_void scan_rows(void* context, Index begin, Index end) noexcept nogil:
    while end - begin >= GROUP:
        scan_group(<Job*>context, begin, GROUP)
        begin += GROUP
    while begin < end:
        scan_group(<Job*>context, begin, 1)
        begin += 1


cdef inline void await_python() noexcept nogil:
    """Spin while another request runs its few microseconds of Python. To sleep on the GIL would take far longer."""
    while now_ns() - atomic_get(&in_python_since) < PYTHON_NS:
        cpu_relax()
    atomic_set(&in_python_since, now_ns())


cdef tuple ranked(Job* job, Body body, Index queries, Index k, mask):
    cdef SparseRows seen = mask.seen
    cdef const int32_t[::1] rows = mask.rows
    cdef const uint8_t[::1] allowed
    if mask.allowed is not None:
        allowed = mask.allowed.view(np.uint8)
        job.allowed = &allowed[0]
    if k < 1 or rows.shape[0] != queries or (job.allowed and allowed.shape[0] != job.items):
        raise ValueError("The mask does not fit the queries or the items.")
    job.k = min(k, job.items)
    codes, scores = np.empty((queries, job.k), np.int32), np.empty((queries, job.k), np.float32)
    job.seen, job.rows, job.only_seen = <Csr*>NULL if seen is None else &seen.csr, &rows[0], mask.only_seen
    job.codes, job.scores = <int32_t*>PyArray_DATA(codes), <float*>PyArray_DATA(scores)
    with nogil:
        atomic_set(&in_python_since, 0)
        parallel_for(queries, 2 * GROUP, body, job)
        await_python()
    return codes, scores


def select(const float[:, ::1] scores not None, Index k, mask, const int32_t[::1] ties=None):
    """Return the codes and the scores of the best `k` of each row. Codes are -1 where too few are allowed."""
    cdef Job job
    memset(&job, 0, sizeof(job))
    if ties is not None and ties.shape[0] != scores.shape[1]:
        raise ValueError("Each item needs a rank for ties.")
    job.inputs, job.items, job.ties = &scores[0, 0], scores.shape[1], <const int32_t*>NULL if ties is None else &ties[0]
    return ranked(&job, select_rows, scores.shape[0], k, mask)


def narrowed(const int32_t[:, ::1] codes not None, const float[:, ::1] scores not None, Index k, mask, Index items):
    """Return the first `k` of each ranking that the mask allows, as `select` would."""
    cdef Job job
    memset(&job, 0, sizeof(job))
    job.candidates, job.inputs, job.listed, job.items = &codes[0, 0], &scores[0, 0], codes.shape[1], items
    return ranked(&job, narrow_rows, codes.shape[0], k, mask)


cdef class Scan:
    """The arrays that `Catalogue` prepares, as `Job` describes them."""

    cdef Job job
    cdef tuple arrays

    def __cinit__(self, const float[:, ::1] vectors not None, const float[::1] biases, const float[::1] weights,
                  const int32_t[::1] order not None, const uint8_t[:, :, :, ::1] bytes not None,
                  const float[:, :, ::1] facts not None, const float[:, ::1] bounds not None, int instructions):
        self.arrays = vectors, biases, weights, order, bytes, facts, bounds
        self.job.items, self.job.dim, self.job.vectors = vectors.shape[0], vectors.shape[1], &vectors[0, 0]
        self.job.biases = <const float*>NULL if biases is None else &biases[0]
        self.job.weights = <const float*>NULL if weights is None else &weights[0]
        self.job.order, self.job.bytes, self.job.quads = &order[0], &bytes[0, 0, 0, 0], bytes.shape[1]
        self.job.instructions = instructions
        self.job.facts, self.job.bounds = &facts[0, 0, 0], &bounds[0, 0]

    cdef Job job_for(self, const float[:, ::1] queries) except *:
        if queries.shape[1] != self.job.dim:
            raise ValueError(f"Queries have {queries.shape[1]} values, and items {self.job.dim}.")
        cdef Job job = self.job
        job.inputs = &queries[0, 0]
        return job

    def best(self, const float[:, ::1] queries not None, Index k, mask, const int32_t[:, ::1] candidates=None):
        """Like `select`, for the scores of the queries. `candidates` has distinct codes, for all or for each."""
        cdef Job job = self.job_for(queries)
        if candidates is not None:
            if candidates.shape[0] not in (1, queries.shape[0]) or not candidates.shape[1]:
                raise ValueError("The candidates do not fit the queries.")
            job.candidates, job.listed = &candidates[0, 0], candidates.shape[1]
            job.stride = job.listed if candidates.shape[0] > 1 else 0
        if candidates is not None or (mask.only_seen and mask.seen is not None):
            return ranked(&job, score_candidates, queries.shape[0], k, mask)
        room = bytearray(queries.shape[0] * job.quads * 4)
        job.query_bytes = <int8_t*><char*>room
        return ranked(&job, scan_rows, queries.shape[0], k, mask)

    def scores_at(self, const float[:, ::1] queries not None, const int32_t[::1] rows not None,
                  const int32_t[::1] codes not None):
        """Return the score of each pair of a query and an item."""
        cdef Job job = self.job_for(queries)
        cdef float[::1] scores = np.empty(rows.shape[0], np.float32)
        if len(rows) != len(codes) or (len(rows) and not (
            0 <= np.min(rows) <= np.max(rows) < len(queries) and 0 <= np.min(codes) <= np.max(codes) < job.items
        )):
            raise IndexError("A pair is outside the queries or the items.")
        job.rows, job.codes, job.scores = &rows[0], <int32_t*>&codes[0], &scores[0]
        with nogil:
            parallel_for(rows.shape[0], 4096, score_pairs, &job)
        return np.asarray(scores)


def named(const int32_t[:, ::1] codes not None, const float[:, ::1] scores not None, names):
    """Return each row as a list of pairs of a name and a score."""
    cdef Index row, at
    return [
        [(names[codes[row, at]], scores[row, at]) for at in range(codes.shape[1]) if codes[row, at] >= 0]
        for row in range(codes.shape[0])
    ]
