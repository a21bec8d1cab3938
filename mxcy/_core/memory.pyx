"""The memory pool: size classes, each with a list of free blocks."""

from libc.stdlib cimport free
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap
from posix.stdlib cimport posix_memalign

from mxcy._core cimport trace
from mxcy._core.platform cimport Index, atomic_add, bit_length, now_ns, pthread_atfork, spin_lock, spin_unlock

cdef extern from *:
    """
    #include <sys/mman.h>
    #ifdef MADV_HUGEPAGE
    #define advise_huge_pages(start, size) madvise(start, size, MADV_HUGEPAGE)
    #else
    #define advise_huge_pages(start, size) ((void)0)
    #endif
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #define POOLED 0
    #else
    #define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
    #define POOLED 1
    #endif
    """
    void advise_huge_pages(void* start, size_t size) nogil
    void poison "ASAN_POISON_MEMORY_REGION"(void* start, size_t size) nogil
    # Rounded and reused blocks would hide overruns from AddressSanitizer, so there each is exact, and the system's own.
    const bint POOLED

cdef enum:
    ALIGNMENT = 64
    HUGE_PAGE = 2 << 20
    SMALLEST_IN_SLAB = 64 << 10
    SLAB_SIZE = 4 << 20
    CLASSES = 192
    # Some Intel processors hold a load back behind a store to nearly the same place in another megabyte. So blocks on
    # huge pages start at different offsets, or a loop over a weight and its states would run at half its speed.
    STAGGER = 1280
    OFFSETS = 61
    SLACK = HUGE_PAGE + OFFSETS * STAGGER

cdef Index LARGEST = (<Index>1) << 48

# Sits just before its block.
cdef struct Header:
    Index size
    void* origin
    Header* next_free

# Huge pages that blocks of middle size share. They go back to the system with the last of those blocks.
cdef struct Slab:
    void* origin
    Index users  # Its blocks, and one more while it is the open slab.
    Index used  # Where its next block starts, after room for the header.

cdef Index lock = 0
cdef Slab* open_slab = NULL
cdef Header* free_lists[CLASSES]
cdef Index used = 0, peak = 0, cached = 0, requests = 0, reused = 0, staggered = 0
cdef Index cache_limit = 512 << 20


cdef inline Header* header_of(const void* block) noexcept nogil:
    return <Header*>(<char*>block - ALIGNMENT)


cdef inline int size_class(Index* size) noexcept nogil:
    """Round `size` up to one of four steps between powers of two, and return the step's number."""
    cdef Index last = max(size[0], ALIGNMENT) - 1
    cdef int shift = bit_length(last) - 3
    if POOLED:
        size[0] = ((last >> shift) + 1) << shift
    return 4 * shift + (last >> shift & 3)


cdef char* map_huge_pages(Index size, void** origin) noexcept nogil:
    """Return `size` bytes that start on a huge page, with room for a header before them and any offset after."""
    origin[0] = mmap(NULL, size + SLACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    if origin[0] == MAP_FAILED:
        return NULL
    cdef char* start = <char*>((<size_t>origin[0] // HUGE_PAGE + 1) * HUGE_PAGE)
    advise_huge_pages(start, size)
    return start


cdef inline Index next_offset() noexcept nogil:
    return (atomic_add(&staggered, 1) % OFFSETS + 1) * STAGGER


cdef void leave_slab(Slab* slab) noexcept nogil:
    if slab and atomic_add(&slab.users, -1) == 0:
        munmap(slab.origin, SLAB_SIZE + SLACK)


cdef Slab* replace_open_slab(Slab* slab) noexcept nogil:
    global open_slab
    spin_lock(&lock)
    slab, open_slab = open_slab, slab
    spin_unlock(&lock)
    return slab


cdef char* cut_from_slab(Index size, void** origin) noexcept nogil:
    # Taken out while in use, so that no other thread cuts from it.
    cdef Slab* slab = replace_open_slab(NULL)
    cdef void* mapping = NULL
    cdef Index offset = next_offset()
    if not slab or slab.used + size > SLAB_SIZE:
        leave_slab(slab)
        slab = <Slab*>map_huge_pages(SLAB_SIZE, &mapping)
        if not slab:
            return NULL
        slab[0] = Slab(mapping, 1, offset)
    cdef char* block = <char*>slab + slab.used
    slab.used += size + STAGGER
    atomic_add(&slab.users, 1)
    origin[0] = slab
    leave_slab(replace_open_slab(slab))
    return block


cdef Header* from_system(Index size) noexcept nogil:
    # Tables are read at random, and so are a batch's own arrays. On small pages most such reads would miss the TLB.
    cdef void* origin = NULL
    cdef char* block = NULL
    if POOLED and size >= HUGE_PAGE:
        block = map_huge_pages(size, &origin)
        block += next_offset() if block else 0
    elif POOLED and size >= SMALLEST_IN_SLAB:
        block = cut_from_slab(size, &origin)
    elif posix_memalign(&origin, ALIGNMENT, size + ALIGNMENT) == 0:
        block = <char*>origin + ALIGNMENT
    if not block:
        return NULL
    header_of(block)[0] = Header(size, origin, NULL)
    poison(header_of(block) + 1, ALIGNMENT - sizeof(Header))
    return header_of(block)


cdef void to_system(Header* header) noexcept nogil:
    if POOLED and header.size >= HUGE_PAGE:
        munmap(header.origin, header.size + SLACK)
    elif POOLED and header.size >= SMALLEST_IN_SLAB:
        leave_slab(<Slab*>header.origin)
    else:
        free(header.origin)


cdef void empty_free_lists() noexcept nogil:
    global cached
    cdef Header* header
    cdef int index
    leave_slab(replace_open_slab(NULL))
    for index in range(CLASSES):
        while True:
            spin_lock(&lock)
            header = free_lists[index]
            if header:
                free_lists[index] = header.next_free
                cached -= header.size
            spin_unlock(&lock)
            if not header:
                break
            to_system(header)


cdef inline void unlock_and_trace() noexcept nogil:
    cdef Index in_use = used
    spin_unlock(&lock)
    if trace.active & trace.MEMORY:
        trace.record(trace.MEMORY, in_use, now_ns())


cdef void* allocate(Index size) noexcept nogil:
    global used, peak, cached, requests, reused
    if size < 0 or size > LARGEST:
        return NULL
    cdef int index = size_class(&size)
    spin_lock(&lock)
    cdef Header* header = free_lists[index]
    if header:
        free_lists[index] = header.next_free
        cached -= size
        reused += 1
    else:
        spin_unlock(&lock)
        header = from_system(size)
        if not header:
            empty_free_lists()
            header = from_system(size)
        if not header:
            return NULL
        spin_lock(&lock)
    requests += 1
    used += size
    peak = max(peak, used)
    unlock_and_trace()
    return <char*>header + ALIGNMENT


cdef void release(void* block) noexcept nogil:
    global used, cached
    if not block:
        return
    cdef Header* header = header_of(block)
    cdef Index size = header.size
    cdef int index = size_class(&size)
    cdef bint fits = POOLED and size <= cache_limit
    spin_lock(&lock)
    if fits and cached + size > cache_limit:
        # Starting afresh keeps sizes that are no longer asked for from holding the cache for good.
        spin_unlock(&lock)
        empty_free_lists()
        spin_lock(&lock)
    used -= size
    if fits:
        header.next_free = free_lists[index]
        free_lists[index] = header
        cached += size
    unlock_and_trace()
    if not fits:
        to_system(header)


cdef Index capacity(const void* block) noexcept nogil:
    return header_of(block).size if block else 0


def statistics(bint reset_peak=False):
    """Return the pool's counters. With `reset_peak`, the next peak is measured from the present use."""
    global peak
    spin_lock(&lock)
    cdef (Index, Index, Index, Index, Index) counters = (used, peak, cached, requests, reused)
    if reset_peak:
        peak = used
    spin_unlock(&lock)
    return counters


def release_cached():
    """Return every free block to the operating system."""
    with nogil:
        empty_free_lists()


def set_cache_limit(Index limit):
    """Keep at most `limit` bytes of free blocks. Return the previous limit."""
    global cache_limit
    previous, cache_limit = cache_limit, limit
    release_cached()
    return previous


cdef void before_fork() noexcept nogil:
    spin_lock(&lock)


cdef void after_fork() noexcept nogil:
    spin_unlock(&lock)


pthread_atfork(before_fork, after_fork, after_fork)
