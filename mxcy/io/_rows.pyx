"""The buffer between a parser and the batches: labelled sparse rows, each with ascending columns."""

import numpy as np

from libc.string cimport memcpy

from mxcy._core.array cimport Array, Spec, unfilled
from mxcy._core.memory cimport allocate, capacity, release
from mxcy._core.platform cimport MESSAGE_BYTES, Index
from mxcy._core.storage cimport CSR, Call, Tensor, materialize, reserve
from mxcy._core.threads cimport grain_for, parallel_for

cdef struct Gather:
    const Row* rows
    const Index* source_columns
    const char* source_values
    Index itemsize
    const Index* order
    const Index* indptr
    Index* columns
    char* values


cdef void gather_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Gather* job = <const Gather*>context
    cdef Index source, target, count, i = begin
    while i < end:
        source, target = job.rows[job.order[i]].first, job.indptr[i]
        # Rows that follow each other in memory go in one copy.
        i += 1
        while i < end and job.rows[job.order[i]].first - source == job.indptr[i] - target:
            i += 1
        count = job.indptr[i] - target
        memcpy(job.columns + target, job.source_columns + source, count * sizeof(Index))
        memcpy(job.values + target * job.itemsize, job.source_values + source * job.itemsize, count * job.itemsize)


cdef void gather(Rows source, const Index[::1] order, const Index[::1] indptr, Index* columns, char* values) noexcept:
    cdef Index count = order.shape[0]
    if not indptr[count]:
        return
    cdef Gather job = Gather(
        source.rows, source.columns, source.values, source.itemsize, &order[0], &indptr[0], columns, values
    )
    cdef Index grain = grain_for(indptr[count] // count)
    with nogil:
        parallel_for(count, grain, gather_chunk, &job)


cdef Index[::1] offsets(Rows source, const Index[::1] order):
    """Return the `indptr` of the rows `order`, which are checked."""
    cdef Index[::1] indptr = np.zeros(order.shape[0] + 1, np.int64)
    cdef Index i
    for i in range(order.shape[0]):
        if not 0 <= order[i] < source.row_count:
            raise IndexError(f"There is no row {order[i]} among {source.row_count}.")
        indptr[i + 1] = indptr[i] + source.rows[order[i]].count
    return indptr


cdef int enlarge(void** block, Index used, Index needed) except -1:
    if needed <= capacity(block[0]):
        return 0
    cdef void* larger = allocate(max(needed, 2 * used))
    if not larger:
        raise MemoryError(f"Could not allocate {needed} bytes for the rows of a file.")
    if used:
        memcpy(larger, block[0], used)
    release(block[0])
    block[0] = larger
    return 0


cdef class Rows:
    """Rows of float32 or float64 values, in memory from the pool. For one thread at a time."""

    def __cinit__(self, dtype):
        self.dtype = np.dtype(dtype)
        if self.dtype not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, not {self.dtype}.")
        self.itemsize = self.dtype.itemsize

    def __dealloc__(self):
        release(self.rows)
        release(self.columns)
        release(self.values)

    def __len__(self):
        return self.row_count

    cdef int make_room(self, Index rows, Index entries) except -1:
        """Make room for that many more rows and entries."""
        rows += self.row_count
        entries += self.entry_count
        enlarge(<void**>&self.rows, self.row_count * sizeof(Row), rows * sizeof(Row))
        enlarge(<void**>&self.columns, self.entry_count * sizeof(Index), entries * sizeof(Index))
        enlarge(<void**>&self.values, self.entry_count * self.itemsize, entries * self.itemsize)
        return 0

    def extend(self, Rows source not None, const Index[::1] order not None):
        """Append the rows `order` of `source`."""
        if source.itemsize != self.itemsize:
            raise ValueError(f"Rows of {self.dtype} cannot take rows of {source.dtype}.")
        cdef Index[::1] indptr = offsets(source, order)
        cdef Index i, count = order.shape[0], first = self.entry_count
        self.make_room(count, indptr[count])
        gather(source, order, indptr, self.columns + first, self.values + first * self.itemsize)
        for i in range(count):
            self.rows[self.row_count + i] = source.rows[order[i]]
            self.rows[self.row_count + i].first = first + indptr[i]
        self.row_count += count
        self.entry_count += indptr[count]

    def labels(self, const Index[::1] order not None, Index length):
        """Return the labels of the rows `order`, followed by zeros up to `length`."""
        offsets(self, order)
        cdef double[::1] labels = np.zeros(max(length, order.shape[0]))
        cdef Index i
        for i in range(order.shape[0]):
            labels[i] = self.rows[order[i]].label
        return np.asarray(labels, self.dtype)

    def matrix(self, const Index[::1] order not None, Spec spec not None):
        """Return a CSR array of the rows `order`, followed by empty rows. `spec` is as wide as the parser was told."""
        cdef Index i, count = order.shape[0]
        if spec.layout.stype != CSR or spec.dtype != self.dtype or spec.layout.shape[0] < count:
            raise ValueError(f"{count} rows of {self.dtype} do not fit into {spec}.")
        cdef Index[::1] indptr = offsets(self, order)
        cdef char message[MESSAGE_BYTES]
        cdef Array array = unfilled(spec)
        cdef Tensor tensor = Tensor(NULL, &spec.layout, array.storage, 0, True)
        cdef Call call = Call(&tensor, &tensor, 0, 1, NULL, NULL, 0, &message[0])
        if materialize(&call, &tensor) or reserve(&call, &tensor, indptr[count]):
            raise MemoryError(message.decode())
        for i in range(spec.layout.shape[0] + 1):
            array.storage.indptr[i] = indptr[min(i, count)]
        gather(self, order, indptr, array.storage.indices, array.storage.data)
        array.storage.filled = True
        return array
