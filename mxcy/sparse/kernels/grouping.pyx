"""Sorting a batch by id, with work that follows the batch and never the vocabulary.

The range of ids is cut into parts, one for each thread. A part picks out its occurrences, packs each into one word as
id and tag, and radix-sorts them. The sort is stable, so the result is the same however many parts there are.

The data of the result holds the batch row of each occurrence and then, for a CSR matrix, its position there.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, bit_length, ceil_div, hot_void
from mxcy._core.storage cimport CSR, Call, Storage, Tensor, fail, grow, scratch
from mxcy._core.threads cimport parallel_for, thread_count
from mxcy.dense.kernels.rows cimport fail_on_id, read_ids

from mxcy._core.array import set_array_class
from mxcy._core.kernel import kernel
from mxcy.base import GROUPED
from mxcy.dense import NDArray
from mxcy.ops.embedding import Group

cdef enum:
    MOST_PARTS = 8
    SMALLEST_PART = 8192
    WIDEST_DIGIT = 11

cdef struct Part:
    uint64_t* words
    Index count
    Index distinct
    Index first_occurrence
    Index first_group

cdef struct Job:
    const Index* ids
    Index count
    Index part_count
    Index part_range
    int id_bits  # Of an id within its part's range.
    int position_bits
    const uint32_t* row_of  # The row of each position, or NULL if that is the position itself.
    bint keeps_positions
    uint64_t* buffers
    Storage* out
    Part parts[MOST_PARTS]


cdef inline bint ids_fit(const Job* job) noexcept nogil:
    return job.id_bits + job.position_bits <= 64


cdef inline Index id_of(const Job* job, Index low, uint64_t word) noexcept nogil:
    return low + (word >> job.position_bits) if ids_fit(job) else job.ids[word & ((1ULL << job.position_bits) - 1)]


cdef inline uint64_t* radix_sort(uint64_t* words, uint64_t* spare, Index count, int shift, int bits) noexcept nogil:
    """Sort by the `bits` bits from `shift` up. Return whichever buffer ends up with the result."""
    cdef uint32_t tallies[2][1 << WIDEST_DIGIT]
    cdef uint32_t* cursors
    cdef int passes = ceil_div(bits, max(5, min(WIDEST_DIGIT, bit_length(count)))), done
    cdef int digit_bits = ceil_div(bits, max(1, passes)), next_shift
    cdef uint64_t mask = (1 << digit_bits) - 1, word
    cdef uint32_t total, size
    cdef Index i
    for done in range(passes):
        cursors, next_shift = tallies[done % 2], min(63, shift + digit_bits)
        if done % 2 == 0:
            # Two digits are counted in one reading.
            memset(tallies[0], 0, sizeof(uint32_t) << digit_bits)
            memset(tallies[1], 0, sizeof(uint32_t) << digit_bits)
            for i in range(count):
                tallies[0][words[i] >> shift & mask] += 1
                tallies[1][words[i] >> next_shift & mask] += 1
        total = 0
        for i in range(1 << digit_bits):
            size = cursors[i]
            cursors[i] = total
            total += size
        for i in range(count):
            word = words[i]
            size = cursors[word >> shift & mask]
            cursors[word >> shift & mask] = size + 1
            spare[size] = word
        words, spare, shift = spare, words, next_shift
    return words


cdef hot_void sort_part(Job* shared, Index number) noexcept nogil:
    cdef Job job = shared[0]
    cdef uint64_t* words = job.buffers + 2 * number * (job.count + 1)
    cdef uint64_t* spare = words + job.count + 1
    cdef uint64_t offset, positions = (1ULL << job.position_bits) - 1
    cdef Index low = number * job.part_range, count = 0, distinct = 0, i
    if job.part_count == 1:
        count = job.count
        for i in range(count):
            words[i] = <uint64_t>job.ids[i] << job.position_bits | i
    else:
        for i in range(job.count):
            offset = job.ids[i] - low
            words[count] = offset << job.position_bits | i
            count += offset < <uint64_t>job.part_range

    # Ids too wide for one word are sorted in rounds, from their low bits up.
    cdef int done = 0, room = 64 - job.position_bits
    while done < job.id_bits:
        for i in range(count if done else 0):
            offset = job.ids[words[i] & positions] - low
            words[i] = offset >> done << job.position_bits | words[i] & positions
        if radix_sort(words, spare, count, job.position_bits, min(room, job.id_bits - done)) != words:
            words, spare = spare, words
        done += room

    for i in range(1, count):
        distinct += id_of(&job, low, words[i]) != id_of(&job, low, words[i - 1])
    shared.parts[number] = Part(words, count, distinct + (count > 0), 0, 0)


cdef hot_void write_part(const Job* shared, Index number) noexcept nogil:
    cdef Job job = shared[0]
    cdef Part part = job.parts[number]
    cdef Index* rows = <Index*>job.out.data + part.first_occurrence
    cdef Index* ids = job.out.indices + part.first_group
    cdef Index* starts = job.out.indptr + part.first_group
    cdef Index low = number * job.part_range, group = part.distinct - 1, i, position, current
    cdef uint64_t positions = (1ULL << job.position_bits) - 1
    # Backwards and without a branch: each occurrence overwrites its group's start, and the first one does so last.
    cdef Index previous = id_of(&job, low, part.words[part.count - 1]) if part.count else 0
    for i in range(part.count - 1, -1, -1):
        current = id_of(&job, low, part.words[i])
        group -= current != previous
        ids[group], starts[group], previous = current, part.first_occurrence + i, current
        position = part.words[i] & positions
        rows[i] = job.row_of[position] if job.row_of else position
        if job.keeps_positions:
            rows[job.count + i] = position


cdef void sort_parts(void* job, Index begin, Index end) noexcept nogil:
    sort_part(<Job*>job, begin)


cdef void write_parts(void* job, Index begin, Index end) noexcept nogil:
    write_part(<Job*>job, begin)


cdef int group_ids(Call* call, Job* job, Index limit) noexcept nogil:
    cdef Index parts = max(1, min(thread_count(), MOST_PARTS, job.count // SMALLEST_PART)), i
    cdef Index occurrences = 0, groups = 0
    job.part_count, job.part_range = parts, ceil_div(limit, parts)
    job.id_bits, job.position_bits = bit_length(max(0, job.part_range - 1)), bit_length(job.count)
    job.buffers = <uint64_t*>scratch(call, 2 * parts * (job.count + 1) * sizeof(uint64_t))
    if not job.buffers:
        return -1
    parallel_for(parts, 1, sort_parts, job)
    for i in range(parts):
        job.parts[i].first_occurrence, job.parts[i].first_group = occurrences, groups
        occurrences += job.parts[i].count
        groups += job.parts[i].distinct
    cdef bint failed = (
        grow(call, <void**>&job.out.data, (1 + job.keeps_positions) * job.count * sizeof(Index))
        or grow(call, <void**>&job.out.indices, groups * sizeof(Index))
        or grow(call, <void**>&job.out.indptr, (groups + 1) * sizeof(Index))
    )
    if not failed:
        parallel_for(parts, 1, write_parts, job)
        job.out.indptr[groups], job.out.count = occurrences, groups
    release(job.buffers)
    return -failed


cdef hot_void number_rows(uint32_t* row_of, const Index* starts, Index bag, Index rows) noexcept nogil:
    cdef Index row, i
    for row in range(rows):
        for i in range(starts[row] if starts else row * bag, starts[row + 1] if starts else (row + 1) * bag):
            row_of[i] = row


cdef int group(Call* call) noexcept nogil:
    cdef const Tensor* batch = &call.inputs[0]
    cdef Index limit = call.params[0], bag = call.params[1]
    cdef bint is_csr = batch.layout.stype == CSR
    cdef Job job
    job.count = batch.storage.count if is_csr else batch.layout.size
    job.keeps_positions, job.out = is_csr, call.outputs[0].storage
    cdef Index rows = batch.layout.shape[0] if is_csr else job.count // max(1, bag)
    if max(job.count, rows) >> 32:
        return fail(call, "a batch has fewer than 2**32 rows and ids, and this one has %lld.", <long long>job.count)
    cdef char* memory = <char*>scratch(call, job.count * (sizeof(uint32_t) + (0 if is_csr else sizeof(Index))))
    if not memory:
        return -1
    job.ids = batch.storage.indices if is_csr else <Index*>memory
    job.row_of = NULL
    if is_csr or bag != 1:
        job.row_of = <uint32_t*>(memory + (0 if is_csr else job.count * sizeof(Index)))
        number_rows(<uint32_t*>job.row_of, batch.storage.indptr if is_csr else NULL, bag, rows)
    cdef int status
    if is_csr or read_ids(<Index*>memory, batch, 0, job.count, limit):
        status = group_ids(call, &job, limit)
    else:
        status = fail_on_id(call, batch, limit)
    release(memory)
    return status


@kernel(Group, "default")
@kernel(Group, "csr")
def build(op, inputs, outputs):
    return native(group, [op.limit, op.bag], 1000 + (inputs[0].size * 15 if inputs[0].stype == "default" else 0), 15)


# Users never see such an array, and operators need nothing of it but to be applied.
set_array_class(GROUPED, NDArray)
