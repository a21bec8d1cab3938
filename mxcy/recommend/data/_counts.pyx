"""Counting 64-bit keys on several threads."""

import numpy as np

from libc.math cimport fabsf
from libc.stdint cimport UINT32_MAX, uint32_t, uint64_t
from libc.string cimport memset

from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, bit_length, prefetch
from mxcy._core.threads cimport parallel_for, thread_count

cdef enum:
    MOST_SHARDS = 8
    AHEAD = 24
    RUN = 2048

cdef packed struct Tally:
    uint64_t key
    uint32_t count  # 0 in a free slot. It stops at its largest value.
    float largest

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
    const float* values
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
    if shard.slots and 8 * count <= 5LL << shard.bits:
        return True
    # Small tables grow fourfold, since to move a key costs more than to clear its room.
    cdef int bits = bit_length(2 * count) + (count < 1 << 18)
    cdef Tally* slots = <Tally*>allocate(sizeof(Tally) << bits)
    if not slots:
        return False
    memset(slots, 0, sizeof(Tally) << bits)
    cdef Index i
    for i in range(compact(shard, shard.slots)):
        slot_of(slots, bits, shard.slots[i].key)[0] = shard.slots[i]
    release(shard.slots)
    shard.slots, shard.bits = slots, bits
    return True


cdef Index compact(const Shard* shard, Tally* out) noexcept nogil:
    """Copy the slots that are in use. It may write one more."""
    cdef Index found = 0, i
    for i in range(1LL << shard.bits if shard.slots else 0):
        out[found] = shard.slots[i]
        found += out[found].count != 0
    return found


cdef void count_run(Shard* shard, const Tally* run, Index count) noexcept nogil:
    cdef Tally* slots = shard.slots
    cdef Tally* slot
    cdef int bits = shard.bits
    cdef Index i, added = 0
    for i in range(count):
        prefetch(slots + (hashed(run[min(i + AHEAD, count - 1)].key) >> (64 - bits)))
        slot = slot_of(slots, bits, run[i].key)
        added += slot.count == 0
        slot.key, slot.largest = run[i].key, max(slot.largest, run[i].largest)
        slot.count = min(<uint64_t>slot.count + run[i].count, <uint64_t>UINT32_MAX)
    shard.size += added


cdef void count_shards(void* context, Index begin, Index end) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Tally run[RUN]
    cdef Index own, i, filled
    for own in range(begin, end):
        filled = 0
        for i in range(job.count):
            if job.tallies:
                run[filled] = job.tallies[i]
            else:
                run[filled] = Tally(job.keys[i], 1, fabsf(job.values[i]) if job.values else 1)
            filled += (hashed(run[filled].key) >> 28 & job.last_shard) == <uint64_t>own
            if filled == RUN or i + 1 == job.count:
                if not reserve(&job.shards[own], job.shards[own].size + filled + 1):
                    job.shards[own].is_out_of_memory = True
                    break
                count_run(&job.shards[own], run, filled)
                filled = 0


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
            job.values = &values[0]
        self.run(&job)

    def merge(self, const Tally[::1] tallies not None):
        cdef Job job = Job(&self.shards[0], self.count - 1, tallies.shape[0], NULL, NULL, &tallies[0])
        self.run(&job)

    def tallies(self):
        """Return a record of the type `TALLY` for each key, in no certain order."""
        result = np.empty(len(self) + 1, TALLY)
        cdef Tally[::1] out = result
        cdef Index found = 0, at
        with nogil:
            for at in range(self.count):
                found += compact(&self.shards[at], &out[found])
        return result[:found]

    cdef run(self, Job* job):
        cdef Index at
        with nogil:
            parallel_for(self.count, 1, count_shards, job)
        for at in range(self.count):
            if self.shards[at].is_out_of_memory:
                raise MemoryError("The features do not fit in memory.")
