"""Hashing and numbering 64-bit keys."""

import numpy as np

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from mxcy._core.platform cimport Index, ceil_div, prefetch

cdef packed struct Slot:
    uint64_t key
    int32_t successor  # The key's code plus one, so that zeroed memory is free.

cdef enum:
    AHEAD = 24
    RUN = 2048

SLOT = np.dtype([("key", np.uint64), ("successor", np.int32)])


def mixed(keys):
    """Return an array of keys through SplitMix64's finaliser."""
    result = np.array(keys, np.uint64, order="C")
    cdef uint64_t[::1] flat = result.reshape(-1)
    cdef Index i
    with nogil:
        for i in range(flat.shape[0]):
            flat[i] = mix(flat[i])
    return result


def text_tokens(words):
    """Return the bits that stand for each text in a click log."""
    cdef bytes word
    return np.array([text_token(word, <const char*>word + len(word)) for word in map(str.encode, words)], np.uint64)


def renumber(const int32_t[::1] codes not None, Index count):
    """Return codes below `count` as numbered in order of first appearance, and the old code of each new one."""
    cdef int32_t[::1] successors = np.zeros(count, np.int32), order = np.empty(count, np.int32)
    cdef int32_t[::1] renumbered = np.empty(codes.shape[0], np.int32)
    cdef Index found = 0, i
    for i in range(codes.shape[0]):
        if not 0 <= codes[i] < count:
            raise IndexError(f"The code {codes[i]} is outside [0, {count}).")
        if not successors[codes[i]]:
            order[found] = codes[i]
            found += 1
            successors[codes[i]] = found
        renumbered[i] = successors[codes[i]] - 1
    return np.asarray(renumbered), np.asarray(order)[:found]


cdef class KeyTable:
    """Numbers distinct keys in order of first appearance.

    Any number of threads may `find` at once, as long as none adds.
    """

    cdef Slot[::1] slots  # Open addressing, at most half full.
    cdef Index size
    cdef int shift

    def __cinit__(self, Index expected=0):
        self.reserve(expected)

    def __len__(self):
        return self.size

    cdef inline Index home(self, uint64_t key) noexcept nogil:
        # The top bits keep the order of the slots when the table grows, so moving them reads and writes in sequence.
        return (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL >> self.shift

    cdef inline Slot* slot_of(self, uint64_t key) noexcept nogil:
        cdef Index at = self.home(key), mask = self.slots.shape[0] - 1
        while (self.slots[at].successor != 0) & (self.slots[at].key != key):
            at = (at + 1) & mask
        return &self.slots[at]

    cdef void find_run(self, const uint64_t* keys, int32_t* codes, Index count) noexcept nogil:
        """Each round probes once for each key, and keeps those that met another, so that no branch is mispredicted."""
        cdef const Slot* slots = &self.slots[0]
        cdef const Slot* slot
        cdef int32_t rows[RUN]
        cdef uint32_t places[RUN + AHEAD]
        cdef Index mask = self.slots.shape[0] - 1, left, row, i
        for i in range(count):
            rows[i], places[i] = i, self.home(keys[i])
        memset(places + count, 0, AHEAD * sizeof(uint32_t))
        while count:
            left = 0
            for i in range(count):
                prefetch(slots + places[i + AHEAD])
                slot, row = slots + places[i], rows[i]
                codes[row], rows[left], places[left] = slot.successor - 1, row, places[i] + 1 & mask
                left += (slot.successor != 0) & (slot.key != keys[row])
            count = left

    cdef reserve(self, Index count):
        if count >= 1 << 31:
            raise MemoryError("There are more than 2**31 distinct values.")
        cdef Slot[::1] old = self.slots if self.size else None
        cdef int bits = int(2 * max(count, 1) - 1).bit_length()
        cdef Index i
        self.slots, self.shift = np.zeros(<Index>1 << bits, SLOT), 64 - bits
        if old is not None:
            with nogil:
                for i in range(old.shape[0]):
                    if old[i].successor:
                        self.slot_of(old[i].key)[0] = old[i]

    def add(self, const uint64_t[::1] keys not None):
        """Return each key's code. Those that are new get the next ones."""
        cdef Index count = keys.shape[0], first = 0, end, i
        cdef int32_t[::1] codes = np.empty(count, np.int32)
        cdef Slot* slot
        while first < count:
            end = min(count, first + RUN)
            if 2 * (self.size + end - first) > self.slots.shape[0]:
                self.reserve(self.size + end - first)
            with nogil:
                end = min(count, first + self.slots.shape[0] // 2 - self.size)
                for i in range(first, end):
                    if i + AHEAD < count:
                        prefetch(&self.slots[self.home(keys[i + AHEAD])])
                    slot = self.slot_of(keys[i])
                    if not slot.successor:
                        self.size += 1
                        slot.key, slot.successor = keys[i], self.size
                    codes[i] = slot.successor - 1
            first = end
        return np.asarray(codes)

    def find(self, const uint64_t[::1] keys not None):
        """Return each key's code, or -1."""
        cdef int32_t[::1] codes = np.empty(keys.shape[0], np.int32)
        cdef Index run
        with nogil:
            for run in range(ceil_div(keys.shape[0], RUN)):
                self.find_run(&keys[run * RUN], &codes[run * RUN], min(<Index>RUN, keys.shape[0] - run * RUN))
        return np.asarray(codes)

    def get(self, uint64_t key):
        """Return one key's code, or -1."""
        return self.slot_of(key).successor - 1

    def keys(self):
        """Return the keys, by code."""
        cdef uint64_t[::1] keys = np.empty(self.size + 1, np.uint64)
        cdef Slot slot
        cdef Index i
        with nogil:
            for i in range(self.slots.shape[0]):
                slot = self.slots[i]
                keys[slot.successor] = slot.key
        return np.asarray(keys)[1:]
