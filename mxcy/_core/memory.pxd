from mxcy._core.platform cimport Index

# Safe on any thread, without the GIL. Blocks are aligned to 64 bytes, and are not cleared.
cdef void* allocate(Index size) noexcept nogil  # NULL when memory has run out.
cdef void release(void* block) noexcept nogil  # Accepts NULL.
cdef Index capacity(const void* block) noexcept nogil  # 0 for NULL.
