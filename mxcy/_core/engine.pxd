from mxcy._core.platform cimport Index
from mxcy._core.storage cimport Call, KernelFunction, Storage

# One piece of work, with all that the engine has to know about it.
cdef struct Work:
    KernelFunction function
    double cost  # Nanoseconds, roughly.
    double entry_cost  # More nanoseconds, for each stored entry or row of a sparse input.
    Index name  # For the trace.
    const char* label  # What errors start with, or NULL.
    int category

# Run `work` on the call's tensors once earlier work on them is done. `owners` keep the call's pointers alive.
cdef int submit(const Work* work, Call* call, object owner, object other_owner) except -1

# Wait for the call's tensors, and run `action()` on this thread while they are held.
cdef object run_here(Call* call, object action, str deferring_as)

cdef bint is_readable(Storage* storage) noexcept
cdef int wait_for(Storage* storage) except -1
