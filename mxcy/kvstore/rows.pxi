# Copying rows into and out of arrays on the host, outside any kernel.

from libc.string cimport memcpy

from mxcy._core.array cimport Array, Spec, describe, unfilled
from mxcy._core.engine cimport wait_for
from mxcy._core.platform cimport MESSAGE_BYTES, Index
from mxcy._core.storage cimport Call, Storage, Tensor, materialize, reserve

from mxcy.base import MXNetError

# Into the second cache only, which can have more lines on their way at once than the first.
cdef extern from *:
    """
    #define prefetch_far(address) __builtin_prefetch(address, 0, 2)
    """
    void prefetch_far(const void* address) nogil

cdef enum:
    AHEAD = 12  # How many rows ahead a shard is prefetched.
    BYTES_AHEAD = 4096  # The same for rows in a run. The processor's own prefetching stops at the end of a page.


cdef inline void prefetch_row(const char* row, Index size) noexcept nogil:
    cdef Index line
    for line in range(min(8, (size + 63) // 64)):
        prefetch_far(row + 64 * line)


cdef inline void copy_row(char* out, const char* row, Index size, bint in_a_run) noexcept nogil:
    """Copies of a constant size need no call, which would cost as much as a short row."""
    cdef Index line
    if size % 64 or size > 512:
        memcpy(out, row, size)
        return
    for line in range(size // 64):
        prefetch_far(out + 64 * line + BYTES_AHEAD)
        prefetch_far(row + 64 * line + BYTES_AHEAD * in_a_run)
        memcpy(out + 64 * line, row + 64 * line, 64)


cdef Storage* finished(Array array) except NULL:
    """Return the storage of an array on the host, once it is computed. Nobody may write it while it is read."""
    cdef Tensor tensor
    describe(&tensor, array, False)
    wait_for(array.storage)
    if not array.storage.filled:
        raise MXNetError("An array has no values, because computing it failed.")
    return array.storage


cdef Array with_room(Spec spec, Index count):
    cdef char message[MESSAGE_BYTES]
    cdef Array array = unfilled(spec)
    cdef Tensor tensor = Tensor(NULL, &spec.layout, array.storage, 0, True)
    cdef Call call = Call(&tensor, &tensor, 0, 1, NULL, NULL, 0, &message[0])
    if materialize(&call, &tensor) or reserve(&call, &tensor, count):
        raise MXNetError(message.decode().capitalize())
    array.storage.filled = True
    return array
