"""The loops of a hash table from 64-bit ids to rows. `_id_map.IdMap` owns the memory, and keeps it under half full."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from mxcy._core.platform cimport Index, prefetch

cdef enum:
    # How many ids ahead a slot is asked for.
    AHEAD = 24

# `state` is 0 in a free slot, the row plus one for an admitted id, and minus the count of its sightings for any other.
cdef struct Slot:
    int64_t id
    int32_t state
    uint32_t seen

cdef struct Table:
    Slot* slots
    uint64_t mask
    uint64_t salt


cdef Table table_of(int64_t[:, ::1] slots, uint64_t salt) noexcept:
    return Table(<Slot*>&slots[0, 0], slots.shape[0] - 1, salt)


cdef inline uint64_t home(const Table* table, int64_t key) noexcept nogil:
    cdef uint64_t mixed = (<uint64_t>key ^ table.salt) * 0x9E3779B97F4A7C15ULL
    mixed = (mixed ^ mixed >> 32) * 0xBF58476D1CE4E5B9ULL
    return (mixed ^ mixed >> 32) & table.mask


cdef inline Slot* slot_of(const Table* table, const int64_t* ids, Index at, Index count) noexcept nogil:
    """Return the slot that holds `ids[at]`, or the free one where it belongs."""
    prefetch(table.slots + home(table, ids[min(at + AHEAD, count - 1)]))
    cdef uint64_t position = home(table, ids[at])
    while table.slots[position].state and table.slots[position].id != ids[at]:
        position = (position + 1) & table.mask
    return table.slots + position


def find(int64_t[:, ::1] slots, uint64_t salt, const int64_t[::1] ids, int64_t[::1] rows, bint touch, uint32_t now):
    """Write each id's row, or -1, and return how many have none. With `touch`, the others are noted as seen `now`."""
    cdef Table table = table_of(slots, salt)
    cdef Slot* slot
    cdef Index i, missing = 0
    for i in range(ids.shape[0]):
        slot = slot_of(&table, &ids[0], i, ids.shape[0])
        rows[i] = max(slot.state, 0) - 1
        missing += slot.state <= 0
        if touch and slot.state > 0:
            slot.seen = now
    return missing


def tally(int64_t[:, ::1] slots, uint64_t salt, const int64_t[::1] ids, int64_t[::1] due, int32_t needed, uint32_t now):
    """Count sightings of ids without rows, and write those with the `needed` number to `due`, once each.

    Return how many those are, and how many slots were taken.
    """
    cdef Table table = table_of(slots, salt)
    cdef Slot* slot
    cdef Index i, due_count = 0, taken = 0
    for i in range(ids.shape[0]):
        slot = slot_of(&table, &ids[0], i, ids.shape[0])
        if slot.state <= -needed and slot.seen == now:
            continue
        taken += slot.state == 0
        slot[0] = Slot(ids[i], max(slot.state - 1, -needed), now)
        due[due_count] = ids[i]
        due_count += slot.state == -needed
    return due_count, taken


def put(int64_t[:, ::1] slots, uint64_t salt, const int64_t[::1] ids, const int32_t[::1] states,
        const uint32_t[::1] seen):
    """Store the entries, and return how many slots were taken."""
    cdef Table table = table_of(slots, salt)
    cdef Slot* slot
    cdef Index i, taken = 0
    for i in range(ids.shape[0]):
        slot = slot_of(&table, &ids[0], i, ids.shape[0])
        taken += slot.state == 0
        slot[0] = Slot(ids[i], states[i], seen[i])
    return taken
