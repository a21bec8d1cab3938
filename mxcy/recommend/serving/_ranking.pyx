"""The best items of each query, exactly: from dense scores, or by a scan of the items' vectors."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.string cimport memset
from numpy cimport PyArray_DATA

from mxcy._core.platform cimport Index, hot_void
from mxcy._core.threads cimport Body, parallel_for
from mxcy.recommend.data._products cimport Csr, Heap, SparseRows, entry_score, is_worse, offer, sort_best_first

cpdef enum:
    BLOCK = 64

cdef enum:
    GROUP = 4  # This many queries share each pass over the items.
    LANES = 16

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
    # For a scan. By code: `vectors`, `biases`, `weights`. By place: `order`, `bytes`, and in each block's `facts`
    # the scales, the errors and the biases. `bounds` has the largest norm and bias from each block on.
    const float* vectors
    const float* biases
    const float* weights
    const int32_t* order
    const int8_t* bytes
    const float* facts
    const float* bounds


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


cdef hot_void select_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef const float* row
    cdef Index query, block, first, code
    cdef Heap heap
    for query in range(begin, end):
        heap, row = heap_of(job, query), job.inputs + query * job.items
        for block in range((job.items + BLOCK - 1) // BLOCK):
            first = block * BLOCK
            if first + BLOCK > job.items or any_reach(row + first, entry_score(&heap)):
                for code in range(first, min(first + BLOCK, job.items)):
                    if row[code] >= entry_score(&heap) and row[code] > -INFINITY:
                        if heap.size < heap.capacity or is_worse(&heap, heap.scores[0], heap.codes[0], row[code], code):
                            if is_allowed(job, query, code):
                                offer(&heap, row[code], code)
        sort_best_first(&heap)


cdef inline float inner(const float* a, const float* b, Index dim) noexcept nogil:
    # Separate sums let the compiler use vectors without reordering any addition.
    cdef float[LANES] sums
    cdef float total = 0
    cdef Index part, lane
    for lane in range(LANES):
        sums[lane] = 0
    for part in range(dim // LANES):
        for lane in range(LANES):
            sums[lane] += a[part * LANES + lane] * b[part * LANES + lane]
    for lane in range(8):
        sums[lane] += sums[lane + 8]
    for lane in range(4):
        sums[lane] += sums[lane + 4]
    for lane in range(dim - dim % LANES, dim):
        total += a[lane] * b[lane]
    return total + ((sums[0] + sums[2]) + (sums[1] + sums[3]))


cdef inline float exact_score(const Job* job, Index query, Index code) noexcept nogil:
    cdef float score = inner(job.inputs + query * job.dim, job.vectors + code * job.dim, job.dim)
    return (score * job.weights[code] if job.weights else score) + (job.biases[code] if job.biases else 0)


cdef inline void scan_group(const Job* job, Index first, const Index count) noexcept nogil:
    """Bound each score from above by the int8 copy, and compute only those exactly that may get in."""
    cdef Heap[GROUP] heaps
    cdef float[GROUP] norms
    cdef float[GROUP][BLOCK] sums
    cdef float[BLOCK] upper
    cdef const float* queries = job.inputs + first * job.dim
    cdef const float* facts
    cdef const int8_t* bytes
    cdef Index q, block, j, lane
    cdef int32_t code
    cdef bint may_gain
    cdef float score
    for q in range(count):
        heaps[q] = heap_of(job, first + q)
        norms[q] = sqrt(inner(queries + q * job.dim, queries + q * job.dim, job.dim))
    for block in range((job.items + BLOCK - 1) // BLOCK):
        may_gain = False
        for q in range(count):
            may_gain |= norms[q] * job.bounds[2 * block] + job.bounds[2 * block + 1] >= entry_score(&heaps[q])
        if not may_gain:
            break
        bytes, facts = job.bytes + block * BLOCK * job.dim, job.facts + block * 3 * BLOCK
        for q in range(count):
            for lane in range(BLOCK):
                sums[q][lane] = 0
        for j in range(job.dim):
            for lane in range(BLOCK):
                for q in range(count):
                    sums[q][lane] += queries[q * job.dim + j] * <float>bytes[j * BLOCK + lane]
        for q in range(count):
            for lane in range(BLOCK):
                upper[lane] = sums[q][lane] * facts[lane] + norms[q] * facts[BLOCK + lane] + facts[2 * BLOCK + lane]
            if any_reach(upper, entry_score(&heaps[q])):
                for lane in range(min(<Index>BLOCK, job.items - block * BLOCK)):
                    code = job.order[block * BLOCK + lane]
                    if upper[lane] >= entry_score(&heaps[q]) and is_allowed(job, first + q, code):
                        score = exact_score(job, first + q, code)
                        if score > -INFINITY:
                            offer(&heaps[q], score, code)
    for q in range(count):
        sort_best_first(&heaps[q])


cdef hot_void scan_rows(void* context, Index begin, Index end) noexcept nogil:
    while end - begin >= GROUP:
        scan_group(<Job*>context, begin, GROUP)
        begin += GROUP
    while begin < end:
        scan_group(<Job*>context, begin, 1)
        begin += 1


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
        parallel_for(queries, 2 * GROUP, body, job)
    return codes, scores


def select(const float[:, ::1] scores not None, Index k, mask, const int32_t[::1] ties=None):
    """Return the codes and the scores of the best `k` of each row. Codes are -1 where too few are allowed."""
    cdef Job job
    memset(&job, 0, sizeof(job))
    if ties is not None and ties.shape[0] != scores.shape[1]:
        raise ValueError("Each item needs a rank for ties.")
    job.inputs, job.items, job.ties = &scores[0, 0], scores.shape[1], <const int32_t*>NULL if ties is None else &ties[0]
    return ranked(&job, select_rows, scores.shape[0], k, mask)


cdef class Scan:
    """The arrays that `Catalogue` prepares, as `Job` describes them."""

    cdef Job job
    cdef tuple arrays

    def __cinit__(self, const float[:, ::1] vectors not None, const float[::1] biases, const float[::1] weights,
                  const int32_t[::1] order not None, const int8_t[:, :, ::1] bytes not None,
                  const float[:, :, ::1] facts not None, const float[:, ::1] bounds not None):
        self.arrays = vectors, biases, weights, order, bytes, facts, bounds
        self.job.items, self.job.dim, self.job.vectors = vectors.shape[0], vectors.shape[1], &vectors[0, 0]
        self.job.biases = <const float*>NULL if biases is None else &biases[0]
        self.job.weights = <const float*>NULL if weights is None else &weights[0]
        self.job.order, self.job.bytes = &order[0], &bytes[0, 0, 0]
        self.job.facts, self.job.bounds = &facts[0, 0, 0], &bounds[0, 0]

    cdef Job job_for(self, const float[:, ::1] queries) except *:
        if queries.shape[1] != self.job.dim:
            raise ValueError(f"Queries have {queries.shape[1]} values, and items {self.job.dim}.")
        cdef Job job = self.job
        job.inputs = &queries[0, 0]
        return job

    def best(self, const float[:, ::1] queries not None, Index k, mask):
        """Like `select`, for the scores of the queries."""
        cdef Job job = self.job_for(queries)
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


cdef hot_void score_pairs(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Index i
    for i in range(begin, end):
        job.scores[i] = exact_score(job, job.rows[i], job.codes[i])


def named(const int32_t[:, ::1] codes not None, const float[:, ::1] scores not None, names):
    """Return each row as a list of pairs of a name and a score."""
    cdef Index row, at
    return [
        [(names[codes[row, at]], scores[row, at]) for at in range(codes.shape[1]) if codes[row, at] >= 0]
        for row in range(codes.shape[0])
    ]
