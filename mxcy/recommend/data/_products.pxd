from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from mxcy._core.platform cimport Index

cdef struct Csr:
    const int64_t* indptr
    const int32_t* indices
    const float* data
    Index rows, width

# The best `capacity` items so far, with the worst of them first. Of two equal scores, the lower of `ties` wins, or
# without those the lower code.
cdef struct Heap:
    int32_t* codes
    float* scores
    const int32_t* ties
    Index size, capacity


cdef class SparseRows:
    cdef Csr csr
    cdef tuple arrays


cdef inline bint is_worse(const Heap* heap, float score, int32_t code, float other, int32_t other_code) noexcept nogil:
    if score != other:
        return score < other
    return heap.ties[code] > heap.ties[other_code] if heap.ties else code > other_code


cdef inline float entry_score(const Heap* heap) noexcept nogil:
    """Return the score below which no item can get in."""
    return heap.scores[0] if heap.size == heap.capacity else -INFINITY


cdef inline void replace_worst(Heap* heap, float score, int32_t code) noexcept nogil:
    cdef Index at = 0, child = 1
    while child < heap.size:
        child += child + 1 < heap.size and is_worse(
            heap, heap.scores[child + 1], heap.codes[child + 1], heap.scores[child], heap.codes[child]
        )
        if not is_worse(heap, heap.scores[child], heap.codes[child], score, code):
            break
        heap.scores[at], heap.codes[at] = heap.scores[child], heap.codes[child]
        at, child = child, 2 * child + 1
    heap.scores[at], heap.codes[at] = score, code


cdef inline void offer(Heap* heap, float score, int32_t code) noexcept nogil:
    cdef Index at = heap.size, parent
    if at == heap.capacity:
        if is_worse(heap, heap.scores[0], heap.codes[0], score, code):
            replace_worst(heap, score, code)
        return
    heap.size += 1
    while at:
        parent = (at - 1) // 2
        if not is_worse(heap, score, code, heap.scores[parent], heap.codes[parent]):
            break
        heap.scores[at], heap.codes[at] = heap.scores[parent], heap.codes[parent]
        at = parent
    heap.scores[at], heap.codes[at] = score, code


cdef inline void sort_best_first(Heap* heap) noexcept nogil:
    """Empty the heap into a ranking. Places that are left over get the code -1."""
    cdef Index at
    cdef float score
    cdef int32_t code
    for at in range(heap.size, heap.capacity):
        heap.scores[at], heap.codes[at] = -INFINITY, -1
    while heap.size > 1:
        heap.size -= 1
        score, code = heap.scores[heap.size], heap.codes[heap.size]
        heap.scores[heap.size], heap.codes[heap.size] = heap.scores[0], heap.codes[0]
        replace_worst(heap, score, code)
