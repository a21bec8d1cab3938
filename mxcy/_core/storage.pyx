"""Counted buffers, and the structures through which kernels see them."""

from cpython.ref cimport Py_XDECREF
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from mxcy._core.memory cimport allocate, capacity, release
from mxcy._core.platform cimport Index, atomic_add, atomic_get, spin_lock, spin_unlock

# Storages whose last user had no GIL, and so could not let go of their Python owners.
cdef Storage* orphans = NULL
cdef Index orphan_count = 0
cdef Index orphan_lock = 0


cdef Storage* new_storage(Index size) except NULL:
    cdef Storage* storage = <Storage*>malloc(sizeof(Storage))
    if not storage:
        raise MemoryError()
    memset(storage, 0, sizeof(Storage))
    storage.size, storage.references = size, 1
    return storage


cdef void drop(Storage* storage) noexcept nogil:
    """Give up one reference."""
    global orphans
    if atomic_add(&storage.references, -1):
        return
    drop_failure(storage.variable.failure)
    if storage.owner:
        spin_lock(&orphan_lock)
        storage.next_orphan = orphans
        orphans = storage
        atomic_add(&orphan_count, 1)
        spin_unlock(&orphan_lock)
        return
    release(storage.data)
    release(storage.indices)
    release(storage.indptr)
    free(storage)


cdef void release_orphans() noexcept:
    global orphans
    cdef Storage* storage
    while atomic_get(&orphan_count):
        spin_lock(&orphan_lock)
        storage = orphans
        orphans = storage.next_orphan
        atomic_add(&orphan_count, -1)
        spin_unlock(&orphan_lock)
        Py_XDECREF(storage.owner)
        free(storage)


cdef void drop_failure(Failure* failure) noexcept nogil:
    if failure and atomic_add(&failure.references, -1) == 0:
        free(failure.message)
        free(failure)


cdef void* scratch(Call* call, Index size) noexcept nogil:
    cdef void* block = allocate(size)
    if not block:
        fail(call, "out of memory: could not allocate %lld bytes.", <long long>size)
    return block


cdef int grow(Call* call, void** block, Index size) noexcept nogil:
    if block[0] and 0 <= size <= capacity(block[0]):
        return 0
    cdef void* larger = scratch(call, size)
    if not larger:
        return -1
    release(block[0])
    block[0] = larger
    return 0


cdef int materialize(Call* call, Tensor* tensor) noexcept nogil:
    """Give memory to a storage that is about to be written for the first time. A sparse one starts empty."""
    cdef Storage* storage = tensor.storage
    cdef const Layout* layout = tensor.layout
    if layout.stype == DENSE:
        if grow(call, <void**>&storage.data, storage.size):
            return -1
        if layout.size * layout.itemsize < storage.size:
            memset(storage.data, 0, storage.size)
    elif layout.stype == CSR:
        if grow(call, <void**>&storage.indptr, (layout.shape[0] + 1) * sizeof(Index)):
            return -1
        memset(storage.indptr, 0, (layout.shape[0] + 1) * sizeof(Index))
    storage.count = 0
    return 0


cdef int reserve(Call* call, Tensor* tensor, Index count) noexcept nogil:
    cdef Storage* storage = tensor.storage
    cdef const Layout* layout = tensor.layout
    cdef Index entry_size = layout.itemsize * (layout.width if layout.stype == ROW_SPARSE else 1)
    cdef bint failed = (
        grow(call, <void**>&storage.data, count * entry_size)
        or grow(call, <void**>&storage.indices, count * sizeof(Index))
    )
    tensor.data = storage.data
    if failed:
        materialize(call, tensor)
        return -1
    storage.count = count
    return 0
