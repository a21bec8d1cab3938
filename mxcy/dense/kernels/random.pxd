from libc.stdint cimport int32_t, int64_t, uint64_t

from mxcy._core.platform cimport Index, real

# Write standard normal values, made from up to `count + 1` values of the sequence that `fill_unit` gives.
cdef void fill_normal(real* out, uint64_t seed, Index first, Index count) noexcept nogil


cdef inline void fill_unit(real* out, uint64_t seed, Index first, Index count) noexcept nogil:
    """Write uniform values in (0, 1]: those from position `first` on of the SplitMix64 sequence that `seed` starts.

    A value depends on its position alone, so any thread can make any part of an array.
    """
    cdef Index i
    cdef uint64_t bits
    for i in range(count):
        bits = seed + <uint64_t>(first + i) * 0x9E3779B97F4A7C15ULL
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
        if real is float:
            out[i] = (<float><int32_t>(bits >> 33) + <float>0.5) * <float>(1.0 / 2147483648.0)
        else:
            out[i] = (<double><int64_t>((bits ^ bits >> 31) >> 11) + 0.5) * (1.0 / 9007199254740992.0)
