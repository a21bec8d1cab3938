"""The rows of one table: some in the slots of a cache, and the others in a log-structured file.

A row has several columns, its weights and each of their optimizer states, and is in one place only. An evicted row is
appended to the open segment of the file, so all writes are long, and a miss is one read. A thread writes a full segment
while the next one fills. When a third of the file is stale, the segment with the fewest live rows is compacted and
filled again.

An error from the file leaves every row readable. The caller admits one thread at a time.
"""

cimport numpy as cnp
from libc.errno cimport EIO, errno
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memmove, memset
from libcpp.vector cimport vector
from posix.uio cimport iovec
from posix.unistd cimport getpid, pread, pwrite

from mxcy._core.array cimport Array, Spec
from mxcy._core.platform cimport Index, atomic_set, prefetch
from mxcy._core.storage cimport Storage
from mxcy._core.threads cimport parallel_for

import os

import numpy as np

include "../rows.pxi"

cnp.import_array()

cdef extern from *:
    """
    #include <fcntl.h>
    #include <sys/uio.h>
    #ifdef RWF_NOWAIT
    #define read_if_cached(file, parts, count, offset) preadv2(file, parts, count, offset, RWF_NOWAIT)
    #define start_reading(file, offset, size) posix_fadvise(file, offset, size, POSIX_FADV_WILLNEED)
    #define forgo_read_ahead(file) posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM)
    #else
    #define read_if_cached preadv
    #define start_reading(file, offset, size) ((void)0)
    #define forgo_read_ahead(file) ((void)0)
    #endif
    """
    Index preadv(int file, const iovec* parts, int count, Index offset) nogil
    Index read_if_cached(int file, const iovec* parts, int count, Index offset) nogil
    void start_reading(int file, Index offset, Index size) nogil
    void forgo_read_ahead(int file) nogil

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    int pthread_create(pthread_t* thread, const void* attributes, void* (*run)(void*) noexcept nogil, void* argument)
    int pthread_join(pthread_t thread, void** result)

cdef enum:
    MOST_COLUMNS = 8
    SEGMENT_BYTES = 1 << 20
    READS_IN_A_CHUNK = 128
    COPIES_IN_A_CHUNK = 512
    ID_BYTES = 4  # A record is a row's id, and then its columns.
    MOST_CREDIT = 3  # How many turns of the clock a row can earn by being used.
    PINNED = 128

# A record in the file, and the row of the targets that it goes to.
cdef struct Miss:
    Index position
    Index row

cdef struct Reading:
    int file
    const Miss* misses
    Index record_bytes
    Index skipped_bytes
    Index column_count
    const Index* widths
    char** targets
    Index error

# A full segment on its way to the file. Until it is known to be there, its rows are read from `records`.
cdef struct Writing:
    int file
    Index segment  # Or -1.
    char* records
    Index size
    int error
    int process  # The one in which `thread` runs, or 0.
    pthread_t thread

cdef struct Gathering:
    char* out
    const char* source
    const Index* rows
    Index width


cdef void* write_segment(void* context) noexcept nogil:
    cdef Writing* writing = <Writing*>context
    cdef Index done = 0, count
    writing.error = 0
    while done < writing.size and not writing.error:
        count = pwrite(writing.file, writing.records + done, writing.size - done, writing.segment * writing.size + done)
        writing.error = errno if count < 0 else 0
        done += count
    return NULL


cdef int finish_writing(Writing* writing) noexcept nogil:
    """Return 0 or an errno. What the thread could not write is tried again here."""
    if writing.process:
        pthread_join(writing.thread, NULL)
    if writing.segment >= 0 and (writing.error or not writing.process):
        write_segment(writing)
    writing.process, writing.segment = 0, writing.segment if writing.error else -1
    return writing.error


cdef void read_misses(void* context, Index begin, Index end) noexcept nogil:
    """What the system has not cached is asked for all at once, and only then waited for."""
    cdef Reading* reading = <Reading*>context
    cdef iovec parts[MOST_COLUMNS]
    cdef bint is_read[READS_IN_A_CHUNK]
    cdef Index waits, i, column, size, offset, count
    memset(is_read, 0, sizeof(is_read))
    for waits in range(2):
        for i in range(begin, end):
            if is_read[i - begin]:
                continue
            size, offset = 0, reading.misses[i].position * reading.record_bytes + reading.skipped_bytes
            for column in range(reading.column_count):
                parts[column].iov_base = reading.targets[column] + reading.misses[i].row * reading.widths[column]
                parts[column].iov_len = reading.widths[column]
                size += reading.widths[column]
            if waits:
                if (count := preadv(reading.file, parts, reading.column_count, offset)) != size:
                    atomic_set(&reading.error, errno if count < 0 else EIO)
            elif read_if_cached(reading.file, parts, reading.column_count, offset) == size:
                is_read[i - begin] = True
            else:
                start_reading(reading.file, offset, size)


cdef void gather_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef Gathering job = (<Gathering*>context)[0]
    cdef Index i
    for i in range(begin, end):
        prefetch_row(job.source + job.rows[min(i + AHEAD, end - 1)] * job.width, job.width)
        copy_row(job.out + i * job.width, job.source + job.rows[i] * job.width, job.width, False)


cdef inline char* bytes_of(cnp.ndarray values, Index size) except NULL:
    if not cnp.PyArray_ISCARRAY_RO(values) or cnp.PyArray_NBYTES(values) != size:
        raise ValueError(f"Expected {size} contiguous bytes.")
    return <char*>cnp.PyArray_DATA(values)


cdef int fail_with(int error) except -1:
    raise OSError(error, os.strerror(error))


def stored_ids(Array array not None):
    """Return the ids of a row_sparse or grouped array on the host, once it is computed."""
    cdef Storage* storage = finished(array)
    ids = np.empty(storage.count, np.int64)
    if storage.count:
        memcpy(cnp.PyArray_DATA(ids), storage.indices, 8 * storage.count)
    return ids


def gathered(Array source not None, const Index[::1] rows, Spec spec not None, const Index[::1] ids):
    """Return a row_sparse array with the ascending `ids`, whose values are the stored `rows` of `source`."""
    cdef Array result = with_room(spec, ids.shape[0])
    cdef Index width = spec.layout.width * spec.layout.itemsize
    cdef Gathering job = Gathering(result.storage.data, finished(source).data + source.offset, NULL, width)
    if ids.shape[0]:
        job.rows = &rows[0]
        with nogil:
            memcpy(result.storage.indices, &ids[0], 8 * ids.shape[0])
            parallel_for(ids.shape[0], COPIES_IN_A_CHUNK, gather_rows, &job)
    return result


cdef class RowCache:
    """`columns` are NumPy arrays with one row for each slot. All ids are distinct, and below `length`.

    The cache owns `file`, which is empty.
    """

    cdef object opened
    cdef int file
    cdef list columns
    cdef vector[char*] starts
    cdef vector[Index] widths
    cdef Index slot_count, record_bytes, segment_length
    # For each row: 0 if it was never stored, else 1 + its slot, or 1 + `slot_count` + its position in the file.
    cdef uint32_t[::1] places
    cdef uint32_t[::1] owners
    cdef uint8_t[::1] credits
    cdef vector[Index] free_slots, live_counts
    cdef vector[char] open_records, full_records
    cdef Writing writing
    cdef Index used_slots, hand, open_segment, open_count, filed_rows

    def __init__(self, file, Index length, list columns not None):
        if not 0 < len(columns) <= MOST_COLUMNS:
            raise ValueError(f"A row has from 1 to {MOST_COLUMNS} columns.")
        self.opened, self.file = file, file.fileno()
        self.columns, self.slot_count, self.record_bytes = columns, len(columns[0]), ID_BYTES
        for column in columns:
            self.widths.push_back(column.nbytes // self.slot_count)
            self.starts.push_back(bytes_of(column, self.slot_count * self.widths.back()))
            self.record_bytes += self.widths.back()
        self.places = np.zeros(length, np.uint32)
        self.owners, self.credits = np.zeros(self.slot_count, np.uint32), np.zeros(self.slot_count, np.uint8)
        self.segment_length = max(1, min(SEGMENT_BYTES // self.record_bytes, self.slot_count // 4))
        self.open_records.resize(self.segment_length * self.record_bytes)
        self.open_segment, self.open_count = -1, self.segment_length
        self.full_records.resize(self.open_records.size())
        self.writing.file, self.writing.segment, self.writing.size = self.file, -1, self.open_records.size()
        forgo_read_ahead(self.file)

    def __del__(self):
        if self.writing.process == getpid():
            with nogil:
                pthread_join(self.writing.thread, NULL)
        self.writing.process = 0
        if self.opened is not None:
            self.opened.close()

    # The file

    cdef inline Index position_of(self, Index row) noexcept nogil:
        """The result is negative for a row that is not in the file."""
        return self.places[row] - 1 - self.slot_count

    cdef int write_open_segment(self) noexcept nogil:
        cdef int error
        if self.open_segment < 0:
            return 0
        if error := finish_writing(&self.writing):
            return error
        self.open_records.swap(self.full_records)
        self.writing.segment, self.writing.records = self.open_segment, self.full_records.data()
        if not pthread_create(&self.writing.thread, NULL, write_segment, &self.writing):
            self.writing.process = getpid()
        self.open_segment = -1
        return 0

    cdef int open_emptiest_segment(self) noexcept nogil:
        cdef Index size = self.open_records.size(), segment = self.writing.segment == 0, i, first
        cdef uint32_t row
        cdef char* records = self.open_records.data()
        for i in range(<Index>self.live_counts.size()):
            if self.live_counts[i] < self.live_counts[segment] and i != self.writing.segment:
                segment = i
        if self.live_counts[segment] and (i := pread(self.file, records, size, segment * size)) != size:
            return errno if i < 0 else EIO
        self.open_segment, self.open_count, first = segment, 0, segment * self.segment_length
        for i in range(self.segment_length if self.live_counts[segment] else 0):
            memcpy(&row, records + min(i + AHEAD, self.segment_length - 1) * self.record_bytes, ID_BYTES)
            prefetch(&self.places[0] + row)
            memcpy(&row, records + i * self.record_bytes, ID_BYTES)
            if row < self.places.shape[0] and self.position_of(row) == first + i:
                memmove(records + self.open_count * self.record_bytes, records + i * self.record_bytes,
                        self.record_bytes)
                self.places[row] -= i - self.open_count
                self.open_count += 1
        return 0

    cdef int append(self, uint32_t row, char** sources, Index source_row) noexcept nogil:
        """Move a row into the file, and return 0 or an errno."""
        cdef Index column
        cdef int error
        if self.open_count == self.segment_length:
            if error := self.write_open_segment():
                return error
            if 2 * (<Index>self.live_counts.size() - 1) * self.segment_length <= 3 * self.filed_rows:
                self.open_segment, self.open_count = self.live_counts.size(), 0
                self.live_counts.push_back(0)
            elif error := self.open_emptiest_segment():
                return error
        cdef char* out = self.open_records.data() + self.open_count * self.record_bytes
        memcpy(out, &row, ID_BYTES)
        out += ID_BYTES
        for column in range(<Index>self.widths.size()):
            memcpy(out, sources[column] + source_row * self.widths[column], self.widths[column])
            out += self.widths[column]
        self.places[row] = 1 + self.slot_count + self.open_segment * self.segment_length + self.open_count
        self.open_count += 1
        self.live_counts[self.open_segment] += 1
        self.filed_rows += 1
        return 0

    cdef int read_records(self, vector[Miss]& misses, Index first, Index count, char** targets) noexcept nogil:
        """Read `count` columns from `first` on, and return 0 or an errno."""
        cdef Reading reading = Reading(self.file, NULL, self.record_bytes, ID_BYTES, count, &self.widths[first],
                                       targets, 0)
        cdef vector[Miss] on_disk
        cdef const char* record
        cdef Index column, segment
        cdef Miss miss
        for column in range(first):
            reading.skipped_bytes += self.widths[column]
        for miss in misses:
            segment = miss.position // self.segment_length
            if segment != self.open_segment and segment != self.writing.segment:
                on_disk.push_back(miss)
                continue
            record = self.open_records.data() if segment == self.open_segment else self.writing.records
            record += miss.position % self.segment_length * self.record_bytes + reading.skipped_bytes
            for column in range(count):
                memcpy(targets[column] + miss.row * reading.widths[column], record, reading.widths[column])
                record += reading.widths[column]
        reading.misses = on_disk.data()
        parallel_for(on_disk.size(), READS_IN_A_CHUNK, read_misses, &reading)
        return reading.error

    def store(self, const Index[::1] ids, list columns not None):
        """Write rows that were never stored straight to the file."""
        cdef vector[char*] sources
        cdef Index i
        cdef int error = 0
        for i in range(<Index>self.widths.size()):
            sources.push_back(bytes_of(columns[i], ids.shape[0] * self.widths[i]))
        with nogil:
            for i in range(ids.shape[0]):
                if error := self.append(ids[i], sources.data(), i):
                    break
        if error:
            fail_with(error)

    def unseen(self, const Index[::1] ids):
        """Return the positions of those ids that were never stored."""
        found = np.empty(ids.shape[0], np.int64)
        cdef Index[::1] positions = found
        cdef Index count = 0, i
        for i in range(ids.shape[0]):
            if not 0 <= ids[i] < self.places.shape[0]:
                raise IndexError(f"There is no row {ids[i]}.")
            prefetch(&self.places[0] + ids[min(i + 2 * AHEAD, ids.shape[0] - 1)])
            positions[count] = i
            count += self.places[ids[i]] == 0
        return found[:count]

    def read(self, const Index[::1] ids, Index column, cnp.ndarray out not None):
        """Copy one column of the rows that are stored into `out`, and leave the cache as it is."""
        cdef Index width = self.widths.at(column), i, place
        cdef char* target = bytes_of(out, ids.shape[0] * width)
        cdef vector[Miss] misses
        cdef int error
        with nogil:
            for i in range(ids.shape[0]):
                place = self.places[ids[i]]
                if place > self.slot_count:
                    misses.push_back(Miss(self.position_of(ids[i]), i))
                elif place:
                    copy_row(target + i * width, self.starts[column] + (place - 1) * width, width, False)
            error = self.read_records(misses, column, 1, &target)
        if error:
            fail_with(error)

    # The cache

    cdef int free(self, Index count) noexcept nogil:
        """Make `count` slots free, by a clock that spares rows with credit. Return 0 or an errno."""
        cdef Index slot
        cdef int error
        while <Index>self.free_slots.size() < count and self.used_slots < self.slot_count:
            self.free_slots.push_back(self.used_slots)
            self.used_slots += 1
        while <Index>self.free_slots.size() < count:
            slot, self.hand = self.hand, self.hand + 1 if self.hand + 1 < self.slot_count else 0
            prefetch(&self.places[self.owners[min(slot + 2 * AHEAD, self.slot_count - 1)]])
            if self.credits[slot]:
                self.credits[slot] -= self.credits[slot] < PINNED
            elif self.places[self.owners[slot]] == 1 + slot:
                if error := self.append(self.owners[slot], self.starts.data(), slot):
                    return error
                self.free_slots.push_back(slot)
        return 0

    def admit(self, const Index[::1] ids, list first_values not None, bint earns_credit):
        """Bring rows into the cache, and return their slots. There must be enough.

        `first_values` has each column of the `unseen` rows, or None for zeros.
        """
        if ids.shape[0] > self.slot_count:
            raise ValueError(f"{ids.shape[0]} rows do not fit into {self.slot_count} slots.")
        found = np.empty(ids.shape[0], np.int64)
        cdef Index[::1] slots = found
        cdef vector[Index] absent
        cdef Index unseen = 0, i, place
        cdef int error
        with nogil:
            for i in range(ids.shape[0]):
                place = self.places[ids[i]]
                slots[i] = place - 1 if place <= self.slot_count else -1
                unseen += place == 0
                if slots[i] < 0:
                    absent.push_back(i)
        if absent.empty() and not earns_credit:
            return found
        cdef vector[char*] sources
        sources.resize(self.widths.size())
        for i, values in enumerate(first_values if unseen else ()):
            if values is not None:
                sources[i] = bytes_of(values, unseen * self.widths.at(i))
        with nogil:
            for i in range(ids.shape[0]):
                if slots[i] >= 0:
                    self.credits[slots[i]] = PINNED + min(self.credits[slots[i]] + earns_credit, MOST_CREDIT)
            error = self.free(absent.size())
            for i in range(ids.shape[0]):
                if slots[i] >= 0:
                    self.credits[slots[i]] -= PINNED
            if not error and not absent.empty():
                error = self.fill(&ids[0], &slots[0], absent, sources.data())
        if error:
            fail_with(error)
        return found

    cdef int fill(self, const Index* ids, Index* slots, vector[Index]& absent, char** sources) noexcept nogil:
        """Put the absent rows into free slots. They leave the file only once all of them are read."""
        cdef Index left = self.free_slots.size() - absent.size(), taken = left, unseen = 0, i, column, width
        cdef vector[Miss] misses
        cdef int error
        for i in absent:
            slots[i] = self.free_slots[taken]
            taken += 1
            if self.places[ids[i]]:
                misses.push_back(Miss(self.position_of(ids[i]), slots[i]))
                continue
            for column in range(<Index>self.widths.size()):
                width = self.widths[column]
                if sources[column]:
                    memcpy(self.starts[column] + slots[i] * width, sources[column] + unseen * width, width)
                else:
                    memset(self.starts[column] + slots[i] * width, 0, width)
            unseen += 1
        if error := self.read_records(misses, 0, self.widths.size(), self.starts.data()):
            return error
        for i in absent:
            if self.places[ids[i]]:
                self.live_counts[self.position_of(ids[i]) // self.segment_length] -= 1
                self.filed_rows -= 1
            self.places[ids[i]], self.owners[slots[i]] = 1 + slots[i], ids[i]
        self.free_slots.resize(left)
        return 0
