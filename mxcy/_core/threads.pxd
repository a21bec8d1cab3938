from mxcy._core.platform cimport Index

ctypedef void (*Body)(void* context, Index begin, Index end) noexcept nogil
ctypedef bint (*Condition)(void* context) noexcept nogil

cdef struct Runnable:
    void (*run)(Runnable* runnable) noexcept nogil
    Runnable* next

# Call `body` on [0, count) in chunks of `grain`, on any idle threads, and return when all are done.
# The chunks never depend on the number of threads, so neither do results. Loops may nest.
cdef void parallel_for(Index count, Index grain, Body body, void* context) noexcept nogil

cdef void post(Runnable* runnable) noexcept nogil
cdef bint help_until(Condition done, void* context, Index patience) noexcept nogil
cdef void wake_waiters() noexcept nogil
cdef bint is_idle(void* unused) noexcept nogil
cpdef int thread_count() noexcept nogil


cdef inline Index grain_for(Index values_per_item) noexcept nogil:
    """Return how many items make a chunk that is worth handing to another thread: about 16,000 values."""
    return max(1, 16384 // max(1, values_per_item))
