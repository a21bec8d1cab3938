"""Carrying rows between sharded tables and batches, in one pass over all the tables for each hop.

Of `ranks` ranks, rank `id % ranks` keeps a row, at the place `id // ranks` of its shard. A parcel for one rank holds
a count for each table, then all the places, ascending within a table, and then, if it has them, all the rows.
"""

cimport numpy as cnp
from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from mxcy._core.array cimport Array, Spec
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, bit_length, float_to_half, half_to_float, real
from mxcy._core.storage cimport FLOAT16, FLOAT32, FLOAT64, ROW_SPARSE, Layout, Storage

from mxcy.base import MXNetError

include "../rows.pxi"

cnp.import_array()

# A row that has come for a place in a shard.
cdef struct Arrival:
    Index place
    const char* row

# Where reading or writing a parcel has got to.
cdef struct Cursor:
    Index* counts
    Index* places
    char* rows


cdef class Block:
    cdef void* data

    def __dealloc__(self):
        release(self.data)


cpdef cnp.ndarray new_bytes(Index size):
    """Return bytes of any values from the pool, whose pages, unlike NumPy's, stay mapped from step to step."""
    cdef Block block = Block()
    cdef cnp.npy_intp length = size
    block.data = allocate(max(size, 1)) if size >= 0 else NULL
    if not block.data:
        raise MXNetError(f"Out of memory for a message of {size} bytes.")
    cdef cnp.ndarray view = cnp.PyArray_SimpleNewFromData(1, &length, cnp.NPY_UINT8, block.data)
    cnp.set_array_base(view, block)
    return view


cdef inline Index place_of(Index row, Index ranks) noexcept nogil:
    return <Index>(<uint64_t>row // <uint64_t>ranks) if ranks & (ranks - 1) else row >> (bit_length(ranks) - 1)


cdef inline Index owner_of(Index row, Index ranks) noexcept nogil:
    return row - place_of(row, ranks) * ranks


cdef inline Index row_bytes(Spec spec) noexcept:
    return spec.layout.width * spec.layout.itemsize


cdef Cursor opened(cnp.ndarray parcel, list shards, bint with_rows) except *:
    """Return the start of a parcel, once it is certain that reading it stays inside it and inside the shards."""
    cdef Index* counts = <Index*>cnp.PyArray_DATA(parcel)
    cdef Index tables = len(shards), left = cnp.PyArray_NBYTES(parcel) - 8 * tables, table, each, i, previous
    cdef Index* places = counts + tables
    cdef bint sound = left >= 0
    cdef Spec spec
    for table in range(tables if sound else 0):
        spec, previous = (<Array?>shards[table])._spec, -1
        each = 8 + with_rows * row_bytes(spec)
        sound = 0 <= counts[table] <= left // each
        for i in range(counts[table] if sound else 0):
            sound &= previous < places[i] < spec.layout.shape[0]
            previous = places[i]
        if not sound:
            break
        places += counts[table]
        left -= counts[table] * each
    if not sound or left:
        raise MXNetError("A message from another rank does not fit the tables.")
    return Cursor(counts, counts + tables, <char*>places)


def split(list arrays, Index ranks):
    """Return a parcel for each rank, from a row_sparse array or grouped ids for each table. None has no rows."""
    cdef Index tables = len(arrays), table, rank, i, row, size
    cdef vector[Index] counts = vector[Index](ranks * tables), sizes = vector[Index](tables)
    cdef vector[Cursor] cursors = vector[Cursor](ranks)
    cdef vector[Storage*] sources
    cdef Storage* source
    cdef Cursor* cursor
    cdef Array array
    sources.resize(tables)
    for table in range(tables):
        array = arrays[table]
        if array is not None:
            source = sources[table] = finished(array)
            sizes[table] = row_bytes(array._spec) if array._spec.layout.stype == ROW_SPARSE else 0
            for i in range(source.count):
                counts[owner_of(source.indices[i], ranks) * tables + table] += 1
    parcels = []
    for rank in range(ranks):
        row, size = tables, 0
        for table in range(tables):
            row += counts[rank * tables + table]
            size += counts[rank * tables + table] * sizes[table]
        parcels.append(new_bytes(8 * row + size))
        cursor = &cursors[rank]
        cursor.counts = <Index*>memcpy(cnp.PyArray_DATA(parcels[rank]), counts.data() + rank * tables, 8 * tables)
        cursor.places, cursor.rows = cursor.counts + tables, <char*>(cursor.counts + row)
    with nogil:
        for table in range(tables):
            source, size = sources[table], sizes[table]
            for i in range(source.count if source else 0):
                row = source.indices[i]
                cursor = &cursors[owner_of(row, ranks)]
                cursor.places[0] = place_of(row, ranks)
                cursor.places += 1
                if size:
                    copy_row(cursor.rows, source.data + i * size, size, True)
                    cursor.rows += size
    return parcels


def rows_for(cnp.ndarray request not None, list shards):
    """Return the rows of the shards that a parcel of places asks for, one after another."""
    cdef Cursor cursor = opened(request, shards, False)
    cdef Index table, i, size = 0, count
    cdef const char* data
    cdef Array shard
    for table, shard in enumerate(shards):
        size += cursor.counts[table] * row_bytes(shard._spec)
    reply = new_bytes(size)
    cdef char* out = <char*>cnp.PyArray_DATA(reply)
    for table, shard in enumerate(shards):
        data, size, count = finished(shard).data + shard.offset, row_bytes(shard._spec), cursor.counts[table]
        with nogil:
            for i in range(count):
                prefetch_row(data + cursor.places[min(i + AHEAD, count - 1)] * size, size)
                copy_row(out + i * size, data + cursor.places[i] * size, size, False)
        cursor.places += count
        out += count * size
    return reply


def assemble(list groups, list specs, list replies, list shards):
    """Return a row_sparse array for each table's grouped ids, from each rank's `rows_for`.

    This rank's own reply is None: its rows come straight from `shards`.
    """
    cdef Index ranks = len(replies), own = 0, rank, i, size, row
    cdef vector[const char*] cursors, ends
    cdef Storage* ids
    cdef const char* data
    cdef char* out
    cdef bint sound = True
    cdef Array group, shard, result
    cdef Spec spec
    cursors.resize(ranks)
    ends.resize(ranks)
    for rank in range(ranks):
        if replies[rank] is None:
            own = rank
        else:
            cursors[rank] = <const char*>cnp.PyArray_DATA(<cnp.ndarray?>replies[rank])
            ends[rank] = cursors[rank] + cnp.PyArray_NBYTES(replies[rank])
    results = []
    for group, spec, shard in zip(groups, specs, shards):
        ids, data, size = finished(group), finished(shard).data + shard.offset, row_bytes(spec)
        result = with_room(spec, ids.count)
        results.append(result)
        memcpy(result.storage.indices, ids.indices, 8 * ids.count)
        out = result.storage.data
        with nogil:
            for i in range(ids.count):
                row = ids.indices[min(i + 2 * AHEAD, ids.count - 1)]
                # Owners come in no order that the processor could foresee, so nothing branches on them.
                prefetch_row(data + place_of(row, ranks) * size * (owner_of(row, ranks) == own), size)
                cursors[own] = data + place_of(ids.indices[i], ranks) * size
                ends[own] = cursors[own] + size
                rank = owner_of(ids.indices[i], ranks)
                if ends[rank] - cursors[rank] < size:
                    sound = False
                    break
                copy_row(out + i * size, cursors[rank], size, rank != own)
                cursors[rank] += size
    if not sound:
        raise MXNetError("Another rank sent fewer rows than it was asked for.")
    return results


cdef inline void add_row(real* total, const char* row, Index width) noexcept nogil:
    # A row that follows those of a float16 table need not be aligned.
    cdef Index j
    cdef real value
    for j in range(width):
        memcpy(&value, row + j * sizeof(real), sizeof(real))
        total[j] += value


cdef void sum_halves(uint16_t* out, const Arrival* first, const Arrival* last, Index width) noexcept nogil:
    """Sum in float32, and round once."""
    cdef Index j, i
    cdef float total
    for j in range(width):
        total = 0
        for i in range(last - first):
            total += half_to_float((<const uint16_t*>first[i].row)[j])
        out[j] = float_to_half(total)


cdef Index sum_runs(Storage* out, const Layout* layout, const Arrival* first, const Arrival* end) noexcept nogil:
    cdef Index size = layout.width * layout.itemsize, count = 0
    cdef const Arrival* last
    cdef char* total
    while first < end:
        last, total = first + 1, out.data + count * size
        copy_row(total, first.row, size, True)
        while last < end and last.place == first.place:
            if layout.dtype == FLOAT32:
                add_row(<float*>total, last.row, layout.width)
            elif layout.dtype == FLOAT64:
                add_row(<double*>total, last.row, layout.width)
            last += 1
        if layout.dtype == FLOAT16 and last - first > 1:
            sum_halves(<uint16_t*>total, first, last, layout.width)
        out.indices[count] = first.place
        first, count = last, count + 1
    return count


cdef void merge(Arrival* out, const Arrival* arrivals, Index begin, Index middle, Index end) noexcept nogil:
    """A stable merge with no branch on the places, which no processor could foresee."""
    cdef Index left = begin, right = middle, takes_right
    while left < middle and right < end:
        takes_right = arrivals[right].place < arrivals[left].place
        out[left + right - middle] = arrivals[left + ((right - left) & -takes_right)]
        left, right = left + 1 - takes_right, right + takes_right
    memcpy(out + left + right - middle, arrivals + left, (middle - left) * sizeof(Arrival))
    memcpy(out + right, arrivals + right, (end - right) * sizeof(Arrival))


def summed(list parcels, list shards, list specs):
    """Return each shard's gradient, of a row_sparse spec: the sum of the parcels' rows, in the parcels' order."""
    cdef vector[Cursor] cursors
    cdef vector[Arrival] arrivals, spare
    cdef vector[Index] starts
    cdef Index senders = len(parcels), table, sender, i, size, span, count
    cdef Cursor* cursor
    cdef Array result
    cdef Spec spec
    for parcel in parcels:
        cursors.push_back(opened(parcel, shards, True))
    starts.resize(senders + 1)
    results = []
    for table, spec in enumerate(specs):
        for sender in range(senders):
            starts[sender + 1] = starts[sender] + cursors[sender].counts[table]
        # One more, so that the memory of an empty table is no null pointer.
        arrivals.resize(starts[senders] + 1)
        spare.resize(starts[senders] + 1)
        result = with_room(spec, starts[senders])
        results.append(result)
        size = row_bytes(spec)
        with nogil:
            for sender in range(senders):
                cursor = &cursors[sender]
                count = cursor.counts[table]
                for i in range(count):
                    arrivals[starts[sender] + i] = Arrival(cursor.places[i], cursor.rows + i * size)
                cursor.places += count
                cursor.rows += count * size
            span = 1
            while span < senders:
                sender = 0
                while sender < senders:
                    merge(
                        spare.data(), arrivals.data(), starts[sender], starts[min(sender + span, senders)],
                        starts[min(sender + 2 * span, senders)],
                    )
                    sender += 2 * span
                arrivals.swap(spare)
                span *= 2
            result.storage.count = sum_runs(
                result.storage, &spec.layout, arrivals.data(), arrivals.data() + starts[senders]
            )
    return results
