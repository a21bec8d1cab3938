from mxcy._core.platform cimport Index, now_ns

# What an event describes. The categories being recorded are the set bits of `active`.
cdef enum Category:
    IMPERATIVE = 1
    SYMBOLIC = 2
    MEMORY = 4
    API = 8

cdef int active

cdef void record(Category category, Index subject, Index start) noexcept nogil
cpdef Index name_id(str name) except -1


cdef inline Index start_of(Category category) noexcept nogil:
    """Return the time to pass to `record`, or 0 if the category is off."""
    return now_ns() if active & category else 0
