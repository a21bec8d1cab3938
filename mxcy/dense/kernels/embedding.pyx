"""Lookups in dense tables, alone, summed over bags, and side by side."""

from libc.string cimport memcpy

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set, ceil_div
from mxcy._core.storage cimport FLOAT16, Call, Tensor, fail
from mxcy._core.threads cimport parallel_for
from mxcy.dense.kernels.rows cimport Pooling, fail_on_id, pool_range, read_ids

from mxcy._core.kernel import kernel
from mxcy.ops.embedding import Embedding, Lookups, SparseEmbedding

# The parameters are this, and then the parts.
cdef struct Joining:
    Index rows
    Index stride
    Index block_rows
    Index grain
    Index part_count

cdef struct Part:
    Index ids  # The position among the inputs, or -1 for a part that is copied.
    Index source
    Index bag
    Index column

cdef struct Job:
    Call* call
    Index part_with_bad_id
    Index out_of_memory


cdef void fill_block(Job* job, Index part_number, Index first) noexcept nogil:
    cdef const Joining* joining = <const Joining*>job.call.params
    cdef const Part* part = <const Part*>(joining + 1) + part_number
    cdef const Tensor* source = &job.call.inputs[part.source]
    cdef Index rows = min(joining.block_rows, joining.rows - first), width = source.layout.width, row
    cdef Index itemsize = source.layout.itemsize, size = width * itemsize
    cdef char* out = job.call.outputs[0].data + (first * joining.stride + part.column) * itemsize
    if part.ids < 0:
        for row in range(rows):
            memcpy(out + row * joining.stride * itemsize, source.data + (first + row) * size, size)
        return

    cdef Index* ids = <Index*>allocate(rows * part.bag * sizeof(Index))
    cdef Pooling pooling = Pooling(
        source.layout.dtype, width, NULL, part.bag, ids, NULL, source.data, width, out, joining.stride
    )
    if not ids:
        atomic_set(&job.out_of_memory, True)
    elif not read_ids(ids, &job.call.inputs[part.ids], first * part.bag, rows * part.bag, source.layout.shape[0]):
        atomic_set(&job.part_with_bad_id, part_number)
    elif pooling.dtype <= FLOAT16:
        pool_range(&pooling, 0, rows)
    else:
        # Other types are never summed.
        for row in range(rows):
            memcpy(out + row * joining.stride * itemsize, source.data + ids[row] * size, size)
    release(ids)


cdef void fill_blocks(void* context, Index begin, Index end) noexcept nogil:
    cdef const Joining* joining = <const Joining*>(<Job*>context).call.params
    cdef Index item
    for item in range(begin, end):
        fill_block(<Job*>context, item % joining.part_count, item // joining.part_count * joining.block_rows)


cdef int look_up(Call* call) noexcept nogil:
    cdef const Joining* joining = <const Joining*>call.params
    cdef Job job = Job(call, -1, False)
    parallel_for(ceil_div(joining.rows, joining.block_rows) * joining.part_count, joining.grain, fill_blocks, &job)
    if job.out_of_memory:
        return fail(call, "out of memory.")
    if job.part_with_bad_id < 0:
        return 0
    cdef const Part* part = <const Part*>(joining + 1) + job.part_with_bad_id
    return fail_on_id(call, &call.inputs[part.ids], call.inputs[part.source].layout.shape[0])


cdef object side_by_side(Index rows, parts, inputs):
    """`parts` holds (position of the ids or -1, position of the source, bag)."""
    params, column, work = [], 0, 0
    for ids, source, bag in parts:
        params += [ids, source, bag, column]
        column += inputs[source].shape[1]
        work += bag * (inputs[source].shape[1] + 8)
    # A block is long enough for prefetching to pay, since that starts anew in each.
    block_rows = max(1, 256 // max([bag or 1 for _, _, bag in parts]), 16384 * len(parts) // max(1, work))
    grain = 1 if rows * work > 16384 else len(parts)
    return native(look_up, [rows, column, block_rows, grain, len(parts), *params], rows * work)


@kernel(Embedding)
@kernel(SparseEmbedding)
def embedding(op, inputs, outputs):
    return side_by_side(inputs[0].size, [(0, 1, 1)], inputs)


@kernel(Lookups)
def lookups(op, inputs, outputs):
    parts = [
        (-1, source, 1) if ids is None else (ids, source, inputs[ids].shape[1])
        for _, ids, source in op.parts(range(len(inputs)))
    ]
    return side_by_side(outputs[0].shape[0], parts, inputs)
