"""Products of sparse matrices whose results are dense, or would be too large to hold."""

import numpy as np

from libc.stdlib cimport calloc, free
from libc.string cimport memset
from libcpp.algorithm cimport nth_element

from mxcy._core.platform cimport atomic_set, prefetch
from mxcy._core.threads cimport parallel_for

cdef extern from "platform.h" nogil:
    int32_t float_to_bits(float value)

cdef struct Candidate:
    float score
    int32_t code

cdef struct Job:
    Csr left, right
    float* values
    int32_t* columns
    const float* row_scales
    const float* column_scales
    float shrink
    Index count, out_of_memory


cdef class SparseRows:
    """A valid SciPy CSR array in the types that the kernels take. It copies only the parts that have others."""

    def __cinit__(self, matrix):
        cdef const int64_t[::1] indptr = np.ascontiguousarray(matrix.indptr, np.int64)
        cdef const int32_t[::1] indices = np.ascontiguousarray(matrix.indices, np.int32)
        cdef const float[::1] data = np.ascontiguousarray(matrix.data, np.float32)
        self.arrays = indptr, indices, data
        self.csr = Csr(&indptr[0], &indices[0], &data[0], matrix.shape[0], matrix.shape[1])


cdef Job job_of(SparseRows left, SparseRows right) except *:
    if left.csr.width != right.csr.rows:
        raise ValueError("The shapes of the matrices do not match.")
    return Job(left.csr, right.csr, NULL, NULL, NULL, NULL, 0, 0, 0)


cdef inline void add_row(float* out, float value, Csr matrix, Index row) noexcept nogil:
    cdef Index entry
    for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
        out[matrix.indices[entry]] += value * matrix.data[entry]


cdef void multiply_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Index row, entry
    cdef float* out
    for row in range(begin, end):
        out = job.values + row * job.right.width
        memset(out, 0, job.right.width * sizeof(float))
        for entry in range(job.left.indptr[row], job.left.indptr[row + 1]):
            add_row(out, job.left.data[entry], job.right, job.left.indices[entry])


def dense_product(SparseRows left not None, SparseRows right not None):
    cdef Job job = job_of(left, right)
    cdef float[:, ::1] out = np.empty((job.left.rows, job.right.width), np.float32)
    job.values = &out[0, 0]
    with nogil:
        parallel_for(job.left.rows, 8, multiply_rows, &job)
    return np.asarray(out)


def spread(const float[:, ::1] left not None, SparseRows right not None):
    """Return the product with a few dense rows. It reads only those rows of `right` that meet no zero."""
    if left.shape[1] != right.csr.rows:
        raise ValueError("The shapes of the matrices do not match.")
    cdef float[:, ::1] out = np.zeros((left.shape[0], right.csr.width), np.float32)
    cdef int32_t[::1] met = np.empty(left.shape[1] + 1, np.int32)
    cdef Index row, at, count, later
    with nogil:
        for row in range(left.shape[0]):
            count = 0
            for at in range(left.shape[1]):
                met[count] = at
                count += left[row, at] != 0
            for at in range(count):
                later = right.csr.indptr[met[min(at + 8, count - 1)]]
                prefetch(right.csr.indices + later)
                prefetch(right.csr.data + later)
                add_row(&out[row, 0], left[row, met[at]], right.csr, met[at])
    return np.asarray(out)


cdef inline bint is_stronger(const Candidate& a, const Candidate& b) noexcept nogil:
    return (a.score > b.score) | ((a.score == b.score) & (a.code < b.code))


cdef Index gather_row(const Job* job, Index row, float* sums, char* met, Candidate* found) noexcept nogil:
    """Sum one row of the product, list its columns in `found`, and return their number."""
    cdef const int32_t* indices = job.right.indices
    cdef const float* data = job.right.data
    cdef Index entry, other, middle, size = 0, last = job.left.indptr[row + 1] - 1
    cdef int32_t column
    cdef float value
    for entry in range(job.left.indptr[row], last + 1):
        other = job.right.indptr[job.left.indices[min(entry + 2, last)]]
        prefetch(indices + other)
        prefetch(data + other)
        middle, value = job.left.indices[entry], job.left.data[entry]
        for other in range(job.right.indptr[middle], job.right.indptr[middle + 1]):
            column = indices[other]
            sums[column] += value * data[other]
            found[size].code = column
            size += 1 - met[column]
            met[column] = 1
    return size


cdef Index keep_strongest(Candidate* found, Index size, Index count) noexcept nogil:
    """Move the `count` strongest to the front, in any order. All scores are positive."""
    # A float's top bits are in its order. Counting them places the cut without the branches of a quickselect.
    cdef int32_t[256] counts
    cdef Index i, kept = 0, above = 0
    cdef int32_t top = 0, cut = 0
    if size <= count:
        return size
    memset(counts, 0, sizeof(counts))
    for i in range(size):
        top = max(top, <int32_t>float_to_bits(found[i].score))
    for i in range(size):
        counts[min(255, (top - <int32_t>float_to_bits(found[i].score)) >> 18)] += 1
    while above + counts[cut] < count:
        above += counts[cut]
        cut += 1
    for i in range(size):
        found[kept] = found[i]
        kept += min(255, (top - <int32_t>float_to_bits(found[kept].score)) >> 18) <= cut
    nth_element(found, found + count - 1, found + kept, is_stronger)
    return count


cdef void strongest_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index width = job.right.width, row, i, size, kept
    cdef char* work = <char*>calloc(width + 1, sizeof(Candidate) + sizeof(float) + 1)
    if not work:
        atomic_set(&job.out_of_memory, 1)
        return
    cdef Candidate* found = <Candidate*>work
    cdef float* sums = <float*>(found + width + 1)
    cdef char* met = <char*>(sums + width + 1)
    cdef int32_t column
    cdef float score
    for row in range(begin, end):
        size, kept = gather_row(job, row, sums, met, found), 0
        for i in range(size):
            column = found[i].code
            score = sums[column] / (job.row_scales[row] * job.column_scales[column] + job.shrink)
            found[kept] = Candidate(score, column)
            kept += (score > 0) & (column != row)
            sums[column], met[column] = 0, 0
        kept = keep_strongest(found, kept, job.count)
        for i in range(job.count):
            job.columns[row * job.count + i] = found[i].code if i < kept else -1
            job.values[row * job.count + i] = found[i].score if i < kept else 0
    free(work)


def strongest(SparseRows left not None, SparseRows right not None, Index count, const float[::1] row_scales not None,
              const float[::1] column_scales not None, float shrink):
    cdef Job job = job_of(left, right)
    if count < 1 or (row_scales.shape[0], column_scales.shape[0]) != (job.left.rows, job.right.width):
        raise ValueError("Each row and each column needs a scale, and count must be positive.")
    cdef int32_t[:, ::1] columns = np.empty((job.left.rows, count), np.int32)
    cdef float[:, ::1] values = np.empty((job.left.rows, count), np.float32)
    job.columns, job.values, job.count, job.shrink = &columns[0, 0], &values[0, 0], count, shrink
    job.row_scales, job.column_scales = &row_scales[0], &column_scales[0]
    with nogil:
        parallel_for(job.left.rows, max(64, job.left.rows // 256), strongest_rows, &job)
    if job.out_of_memory:
        raise MemoryError
    return np.asarray(columns), np.asarray(values)
