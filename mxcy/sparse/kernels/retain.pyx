"""`retain`. Its work follows the number of ids, and not the size of the table."""

from libc.stdint cimport uint64_t
from libcpp.algorithm cimport sort, unique

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, bit_length, ceil_div
from mxcy._core.storage cimport DENSE, Call, Tensor, reserve, scratch
from mxcy.dense.kernels.rows cimport fail_on_id, read_ids
from mxcy.sparse.kernels.parts cimport clear_bytes, copy_bytes, entry_nanoseconds, gather_rows, locate

from mxcy import base
from mxcy._core.kernel import kernel
from mxcy.ops.sparse import Retain


cdef Index sort_distinct(Call* call, Index* ids, Index count, Index limit) noexcept nogil:
    """Return how many ids are left, or -1."""
    cdef Index words = ceil_div(limit, 64), i
    cdef bint ascending = True
    for i in range(1, count):
        ascending &= ids[i - 1] < ids[i]
    if ascending:
        return count
    # Passing over a word of a bitmap takes about a 32nd of the time that sorting takes for one id.
    if words > 32 * count:
        sort(ids, ids + count)
        return unique(ids, ids + count) - ids
    cdef uint64_t* seen = <uint64_t*>scratch(call, words * sizeof(uint64_t))
    cdef uint64_t bits
    if not seen:
        return -1
    clear_bytes(seen, words * sizeof(uint64_t))
    for i in range(count):
        seen[ids[i] >> 6] |= <uint64_t>1 << (ids[i] & 63)
    count = 0
    for i in range(words):
        bits = seen[i]
        while bits:
            ids[count] = i * 64 + bit_length(bits & -bits) - 1
            count += 1
            bits &= bits - 1
    release(seen)
    return count


cdef int retain_ids(Call* call, Index* ids) noexcept nogil:
    cdef const Tensor* data = &call.inputs[0]
    cdef Tensor* out = call.outputs
    if not read_ids(ids, &call.inputs[1], 0, call.inputs[1].layout.size, data.layout.shape[0]):
        return fail_on_id(call, &call.inputs[1], data.layout.shape[0])
    cdef Index count = sort_distinct(call, ids, call.inputs[1].layout.size, data.layout.shape[0])
    if count < 0 or reserve(call, out, count):
        return -1
    copy_bytes(out.storage.indices, ids, count * sizeof(Index))
    if data.layout.stype != DENSE:
        locate(ids, ids, count, data)
    gather_rows(out.data, data.data, ids, count, data.layout.width * data.layout.itemsize)
    return 0


cdef int run_retain(Call* call) noexcept nogil:
    cdef Index* ids = <Index*>scratch(call, call.inputs[1].layout.size * sizeof(Index))
    cdef int status = retain_ids(call, ids) if ids else -1
    release(ids)
    return status


@kernel(Retain, base.ROW_SPARSE, base.DENSE)
@kernel(Retain, base.DENSE, base.DENSE)
def retain(op, inputs, outputs):
    return native(run_retain, [], inputs[1].size * (10 + entry_nanoseconds(outputs[0], 0.5)))
