"""Cutting rankings down so that no category has more items than its cap."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from mxcy._core.platform cimport Index
from mxcy.recommend.data._products cimport Csr, SparseRows


cdef inline bint has_room(const Csr* categories, int32_t code, const int64_t* room) noexcept nogil:
    cdef Index at
    for at in range(categories.indptr[code], categories.indptr[code + 1]):
        if room[categories.indices[at]] < 1:
            return False
    return True


cdef inline void add_room(const Csr* categories, int32_t code, int64_t* room, int change) noexcept nogil:
    cdef Index at
    for at in range(categories.indptr[code], categories.indptr[code + 1]):
        room[categories.indices[at]] += change


def within_caps(const int32_t[:, :] codes not None, Index k, SparseRows categories not None, caps):
    """Return for each ranking the places of its first `k` items that fit, and then -1."""
    cdef int64_t[::1] room = np.array(caps, np.int64)
    cdef int64_t[:, ::1] places = np.full((codes.shape[0], k), -1, np.int64)
    cdef const Csr* own = &categories.csr
    cdef Index row, place, kept
    if room.shape[0] != own.width or np.max(codes, initial=-1) >= own.rows:
        raise ValueError("The categories do not fit the items or the caps.")
    with nogil:
        for row in range(codes.shape[0]):
            kept = 0
            for place in range(codes.shape[1]):
                if codes[row, place] < 0 or kept == k:
                    break
                if has_room(own, codes[row, place], &room[0]):
                    add_room(own, codes[row, place], &room[0], -1)
                    places[row, kept] = place
                    kept += 1
            for place in range(kept):
                add_room(own, codes[row, places[row, place]], &room[0], 1)
    return np.asarray(places)
