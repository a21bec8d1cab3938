from libc.stdint cimport uint64_t

cdef extern from *:
    const uint64_t FNV_OFFSET "0xCBF29CE484222325ULL"
    const uint64_t FNV_PRIME "0x100000001B3ULL"


cdef inline uint64_t mix(uint64_t key) noexcept nogil:
    """SplitMix64's finaliser, which is one to one and spreads each bit over all."""
    key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9ULL
    key = (key ^ (key >> 27)) * 0x94D049BB133111EBULL
    return key ^ (key >> 31)


cdef inline uint64_t digest(const char* at, const char* end) noexcept nogil:
    """The 64-bit FNV-1a hash, mixed. Saved models depend on this definition."""
    cdef uint64_t state = FNV_OFFSET
    while at < end:
        state = (state ^ <unsigned char>at[0]) * FNV_PRIME
        at += 1
    return mix(state)


cdef inline uint64_t token_of(uint64_t digest) noexcept nogil:
    """The bits of a NaN that carries 51 bits of a digest."""
    return digest >> 13 | 0x7FF8000000000000ULL


cdef inline uint64_t text_token(const char* at, const char* end) noexcept nogil:
    return token_of(digest(at, end))
