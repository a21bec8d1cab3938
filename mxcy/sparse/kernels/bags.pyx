"""Pooled lookups over bags of any sizes, in floating-point and quantized tables, and their row_sparse gradient."""

import math

from libc.stdint cimport uint8_t

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, hot_void
from mxcy._core.storage cimport Call, Storage, Tensor, fail, reserve, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.rows cimport Pooling, fail_on_id, pool_rows, read_ids
from mxcy.sparse.kernels.parts cimport copy_bytes, gather_rows
from mxcy.sparse.kernels.stored_rows cimport pool_from

from mxcy._core.kernel import kernel
from mxcy.ops.bags import BagLayout, EmbeddingBag, QuantizedEmbeddingBag, SumBags

cdef extern from "codes.h" nogil:
    cdef struct CodedBag:
        const uint8_t* table
        Index row_bytes, width, first, last, horizon
        const Index* ids
        const float* weights
        float* out
    void sum_coded_bag(Index bits, const CodedBag& bag)

# The parameters of a pooled lookup. `bits` is 0 for a table of floats.
cdef struct Setup:
    Index bags
    Index width
    Index ragged
    Index weighted
    Index bits

cdef struct Quantized:
    Pooling* pooling
    Index bits


cdef int read_starts(Call* call, Index* starts, const Tensor* offsets, Index count) noexcept nogil:
    """Copy the offsets of bags of `count` ids in all, and add the last bag's end."""
    cdef Index bags = offsets.layout.size, i
    cdef bint valid = read_ids(starts, offsets, 0, bags, count + 1)
    starts[bags] = count
    for i in range(bags):
        valid &= starts[i] <= starts[i + 1]
    if valid and starts[0] == 0:
        return 0
    return fail(
        call, "offsets must be whole numbers that start at 0, never fall, and do not pass the %lld ids.",
        <long long>count,
    )


cdef hot_void sum_quantized(const Quantized* job, Index begin, Index end) noexcept nogil:
    cdef const Pooling* p = job.pooling
    cdef Index row
    cdef CodedBag bag
    bag.table, bag.row_bytes, bag.width = <const uint8_t*>p.table, p.table_stride, p.width
    bag.ids, bag.weights = p.sources, <const float*>p.weights
    bag.last = p.starts[begin] if p.starts else begin * p.bag
    bag.horizon = (p.starts[end] if p.starts else end * p.bag) - 1
    for row in range(begin, end):
        bag.first, bag.last = bag.last, p.starts[row + 1] if p.starts else bag.last + p.bag
        bag.out = <float*>p.out + row * p.width
        sum_coded_bag(job.bits, bag)


cdef void sum_quantized_range(void* job, Index begin, Index end) noexcept nogil:
    sum_quantized(<Quantized*>job, begin, end)


cdef int pool_with(Call* call, Index* ids) noexcept nogil:
    """`ids` has room for the ids and then the bags' starts."""
    cdef const Setup* setup = <const Setup*>call.params
    cdef const Tensor* table = &call.inputs[1]
    cdef Index count = call.inputs[0].layout.size, bag = count // max(1, setup.bags)
    cdef Pooling pooling = Pooling(
        call.outputs[0].layout.dtype, setup.width, NULL, bag, ids, NULL, table.data, table.layout.width,
        call.outputs[0].data, setup.width,
    )
    if not read_ids(ids, &call.inputs[0], 0, count, table.layout.shape[0]):
        return fail_on_id(call, &call.inputs[0], table.layout.shape[0])
    if setup.ragged:
        pooling.starts = ids + count
        if read_starts(call, ids + count, &call.inputs[2], count):
            return -1
    if setup.weighted:
        pooling.weights = call.inputs[call.input_count - 1].data
    if not setup.bits:
        return pool_from(call, &pooling, setup.bags, count, table)
    cdef Quantized job = Quantized(&pooling, setup.bits)
    parallel_for(setup.bags, grain_for((bag + 1) * (setup.width + 8) // 2), sum_quantized_range, &job)
    return 0


cdef int pool_bags(Call* call) noexcept nogil:
    cdef Index* ids = <Index*>scratch(call, (call.inputs[0].layout.size + call.params[0] + 1) * sizeof(Index))
    cdef int status = pool_with(call, ids) if ids else -1
    release(ids)
    return status


@kernel(EmbeddingBag, "default", "row_sparse")
@kernel(EmbeddingBag, "default", "row_sparse", "default", ...)
@kernel(EmbeddingBag)
@kernel(QuantizedEmbeddingBag)
def pooled_lookup(op, inputs, outputs):
    if op.mode == "mean":
        return None
    bags, bits = math.prod(outputs[0].shape[:outputs[0].ndim - 1]), op.attributes.get("bits", 0)
    params = [bags, op.output_dim, op.use_offsets, op.use_id_weights, bits]
    return native(pool_bags, params, (inputs[0].size + bags) * (8 + op.output_dim / 2))


cdef int lay_out(Call* call) noexcept nogil:
    cdef Index count = call.inputs[0].layout.size, bags = call.outputs[1].layout.size, bag, i
    cdef Index* starts = <Index*>scratch(call, (bags + 1) * sizeof(Index))
    if not starts:
        return -1
    cdef int status = 0
    if call.input_count == 2:
        status = read_starts(call, starts, &call.inputs[1], count)
    else:
        for bag in range(bags + 1):
            starts[bag] = bag * (count // max(1, bags))
    for bag in range(0 if status else bags):
        (<Index*>call.outputs[1].data)[bag] = max(1, starts[bag + 1] - starts[bag])
        for i in range(starts[bag], starts[bag + 1]):
            (<Index*>call.outputs[0].data)[i] = bag
    release(starts)
    return status


@kernel(BagLayout)
def bag_layout(op, inputs, outputs):
    return native(lay_out, [], outputs[0].size + 5 * outputs[1].size)


cdef int sum_bags(Call* call) noexcept nogil:
    cdef const Storage* groups = call.inputs[0].storage
    cdef const Index* positions = <const Index*>groups.data
    cdef Tensor* out = call.outputs
    cdef Index count = groups.indptr[groups.count], width = out.layout.width
    if reserve(call, out, groups.count):
        return -1
    copy_bytes(out.storage.indices, groups.indices, groups.count * sizeof(Index))
    cdef Index* bags = <Index*>scratch(call, count * (sizeof(Index) + out.layout.itemsize))
    if not bags:
        return -1
    cdef Pooling pooling = Pooling(
        out.layout.dtype, width, groups.indptr, 1, bags, NULL, call.inputs[1].data, width, out.data, width
    )
    gather_rows(<char*>bags, call.inputs[2].data, positions, count, sizeof(Index))
    if call.input_count == 4:
        pooling.weights = <char*>(bags + count)
        gather_rows(<char*>(bags + count), call.inputs[3].data, positions, count, out.layout.itemsize)
    pool_rows(&pooling, groups.count)
    release(bags)
    return 0


@kernel(SumBags, "grouped", "default", ...)
def sum_of_bags(op, inputs, outputs):
    return native(sum_bags, [], inputs[2].size * (8 + op.shape[1] / 2))
