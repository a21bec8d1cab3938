from libc.stdint cimport int64_t, uint16_t

ctypedef int64_t Index

ctypedef fused real:
    float
    double

# What kernels compute in. Other data types are converted on the way in and out.
ctypedef fused number:
    float
    double
    int64_t

cdef extern from "platform.h" nogil:
    ctypedef void hot_void "HOT_VOID"
    enum: MESSAGE_BYTES

    Index atomic_get(const Index* place)
    void atomic_set(Index* place, Index value)
    Index atomic_add(Index* place, Index amount)  # Returns the new value.
    void spin_lock(Index* lock)
    void spin_unlock(Index* lock)
    void cpu_relax()
    int sched_yield()
    Index now_ns()
    float half_to_float(uint16_t half)
    uint16_t float_to_half(float value)
    void prefetch "__builtin_prefetch"(const void* address)
    int leading_zeros "__builtin_clzll"(unsigned long long value)

cdef extern from "<pthread.h>" nogil:
    int pthread_atfork(void (*before)() noexcept nogil, void (*in_parent)() noexcept nogil,
                       void (*in_child)() noexcept nogil)


cdef inline Index ceil_div(Index count, Index size) noexcept nogil:
    return (count + size - 1) // size


cdef inline int bit_length(Index value) noexcept nogil:
    return 64 - leading_zeros(value) if value else 0
