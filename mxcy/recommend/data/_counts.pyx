"""Counting 64-bit keys on several threads."""

import numpy as np

from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, bit_length, ceil_div, prefetch
from mxcy._core.threads cimport parallel_for, thread_count

cdef enum:
    MOST_SHARDS = 8
    AHEAD = 24
    RUN = 2048
    HISTOGRAM = 1024
    # Bits of float32 numbers.
    MAGNITUDE = 0x7FFFFFFF
    ONE = 0x3F800000

cdef struct Tally:
    uint64_t key
    uint32_t count  # 0 in a free slot. It stops at its largest value.
    uint32_t largest  # The bits of a float, which are in the same order as long as it is not negative.

# Open addressing, in 2**bits slots.
cdef struct Shard:
    Tally* slots
    Index size
    int bits
    bint is_out_of_memory

# Each shard takes its own keys from either `tallies`, or `keys` with or without `values`.
cdef struct Job:
    Shard* shards
    uint64_t last_shard
    Index count
    const uint64_t* keys
    const uint32_t* values
    const Tally* tallies

TALLY = np.dtype([("key", np.uint64), ("count", np.uint32), ("largest", np.float32)])


cdef inline uint64_t hashed(uint64_t key) noexcept nogil:
    return (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL


cdef inline Tally* slot_of(Tally* slots, int bits, uint64_t key) noexcept nogil:
    # The top bits keep the order of the slots when the table grows, so moving them reads and writes in sequence.
    cdef uint64_t at = hashed(key) >> (64 - bits)
    while (slots[at].count != 0) & (slots[at].key != key):
        at = (at + 1) & ((1ULL << bits) - 1)
    return slots + at


cdef bint reserve(Shard* shard, Index count) noexcept nogil:
    if shard.slots and 4 * count <= 3LL << shard.bits:
        return True
    # Small tables grow fourfold, since to move a key costs more than to clear its room.
    cdef int bits = bit_length(2 * count) + (count < 1 << 18)
    cdef Tally* slots = <Tally*>allocate(sizeof(Tally) << bits)
    if not slots:
        return False
    memset(slots, 0, sizeof(Tally) << bits)
    cdef Index i
    for i in range(compact(shard, shard.slots, 1)):
        slot_of(slots, bits, shard.slots[i].key)[0] = shard.slots[i]
    release(shard.slots)
    shard.slots, shard.bits = slots, bits
    return True


cdef Index compact(const Shard* shard, Tally* out, Index least) noexcept nogil:
    """Copy the tallies whose count is at least `least`. It may write one more."""
    cdef Index found = 0, i
    cdef Tally tally
    for i in range(1LL << shard.bits if shard.slots else 0):
        tally = shard.slots[i]
        out[found] = tally
        found += tally.count >= least
    return found


cdef void count_run(Shard* shard, Tally* run, Index count) noexcept nogil:
    """Each round probes once for each key, and keeps those that met another, so that no branch is mispredicted."""
    cdef Tally* slots = shard.slots
    cdef Tally* slot
    cdef Tally own
    cdef int shift = 64 - shard.bits
    cdef uint64_t mask = (1ULL << shard.bits) - 1, probe = 0, fits
    cdef Index i, left, added = 0
    while count:
        left = 0
        for i in range(count):
            prefetch(slots + ((hashed(run[i + AHEAD].key) >> shift) + probe & mask))
            own = run[i]
            slot = slots + ((hashed(own.key) >> shift) + probe & mask)
            added += slot.count == 0
            slot.key |= own.key & -<uint64_t>(slot.count == 0)
            fits = -<uint64_t>(slot.key == own.key)
            slot.count = min(slot.count + (own.count & fits), <uint64_t>UINT32_MAX)
            slot.largest = max(slot.largest, <uint32_t>(own.largest & fits))
            run[left] = own
            left += fits + 1
        count, probe = left, probe + 1
    shard.size += added


cdef void count_shards(void* context, Index begin, Index end) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Tally run[RUN + AHEAD]
    cdef Tally tally
    cdef Index own, part, i, filled
    memset(run, 0, sizeof(run))
    for own in range(begin, end):
        for part in range(ceil_div(job.count, RUN)):
            filled = 0
            for i in range(part * RUN, min((part + 1) * RUN, job.count)):
                if job.tallies:
                    tally = job.tallies[i]
                else:
                    tally = Tally(job.keys[i], 1, job.values[i] & MAGNITUDE if job.values else ONE)
                run[filled] = tally
                filled += (hashed(tally.key) >> 28 & job.last_shard) == <uint64_t>own
            if not reserve(&job.shards[own], job.shards[own].size + filled + 1):
                job.shards[own].is_out_of_memory = True
                break
            count_run(&job.shards[own], run, filled)


cdef class Counter:
    """Counts keys, and notes the largest magnitude of each one's values. A thread has a shard of the keys to itself."""

    cdef Shard shards[MOST_SHARDS]
    cdef Index count

    def __cinit__(self):
        self.count = min(1 << (bit_length(thread_count()) - 1), <Index>MOST_SHARDS)

    def __dealloc__(self):
        for at in range(self.count):
            release(self.shards[at].slots)

    def __len__(self):
        return sum([self.shards[at].size for at in range(self.count)])

    def add(self, const uint64_t[::1] keys not None, const float[::1] values):
        """Without `values`, all are 1."""
        cdef Job job = Job(&self.shards[0], self.count - 1, keys.shape[0], &keys[0], NULL, NULL)
        if values is not None:
            if values.shape[0] != keys.shape[0]:
                raise ValueError("Each key needs a value.")
            job.values = <const uint32_t*>&values[0]
        self.run(&job)

    def merge(self, tallies):
        """Add records of the type `TALLY`."""
        cdef const uint64_t[::1] words = np.require(tallies, TALLY, "C").view(np.uint64)
        cdef Job job = Job(&self.shards[0], self.count - 1, len(tallies), NULL, NULL, <const Tally*>&words[0])
        self.run(&job)

    def histogram(self):
        """Return how many keys have each count. The last also stands for those above it."""
        cdef int64_t[::1] sizes = np.zeros(HISTOGRAM, np.int64)
        cdef Index at, i
        with nogil:
            for at in range(self.count):
                for i in range(1LL << self.shards[at].bits if self.shards[at].slots else 0):
                    sizes[min(self.shards[at].slots[i].count, <uint32_t>HISTOGRAM - 1)] += 1
        sizes[0] = 0
        return np.asarray(sizes)

    def tallies(self, Index least=1):
        """Return a record of the type `TALLY` for each key that has `least` counts, in no certain order."""
        least = max(least, 1)
        result = np.empty(len(self) + 1, TALLY)
        cdef uint64_t[::1] words = result.view(np.uint64)
        cdef Index found = 0, at
        with nogil:
            for at in range(self.count):
                found += compact(&self.shards[at], <Tally*>&words[0] + found, least)
        return result[:found]

    cdef run(self, Job* job):
        cdef Index at
        with nogil:
            parallel_for(self.count, 1, count_shards, job)
        for at in range(self.count):
            if self.shards[at].is_out_of_memory:
                raise MemoryError("The features do not fit in memory.")
