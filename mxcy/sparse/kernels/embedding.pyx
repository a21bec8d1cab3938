"""The row_sparse gradient of lookups, and lookups in row_sparse tables."""

import math

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, real
from mxcy._core.storage cimport DENSE, FLOAT16, FLOAT32, Call, Storage, Tensor, reserve, scratch
from mxcy._core.threads cimport parallel_for
from mxcy.dense.kernels.rows cimport Pooling, fail_on_id, pool_rows, read_ids
from mxcy.sparse.kernels.parts cimport copy_bytes, gather_rows, locate
from mxcy.sparse.kernels.stored_rows cimport pool_from

from mxcy._core.kernel import expansion, kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.ops.embedding import (
    Embedding, Group, Lookups, ScatterRows, SparseEmbedding, SumGroups, TakeGroups, TouchedRows, group_columns,
)


cdef Pooling into(Tensor* out, Index width, const Index* sources) noexcept nogil:
    return Pooling(out.layout.dtype, width, NULL, 1, sources, NULL, NULL, 0, out.data, width)


cdef int look_up(Call* call) noexcept nogil:
    cdef Tensor* table = &call.inputs[1]
    cdef Index count = call.inputs[0].layout.size
    cdef Index* ids = <Index*>scratch(call, count * sizeof(Index))
    if not ids:
        return -1
    cdef Pooling pooling = into(&call.outputs[0], table.layout.width, ids)
    cdef int status = 0
    if not read_ids(ids, &call.inputs[0], 0, count, table.layout.shape[0]):
        status = fail_on_id(call, &call.inputs[0], table.layout.shape[0])
    elif pooling.dtype <= FLOAT16:
        status = pool_from(call, &pooling, count, count, table)
    else:
        locate(ids, ids, count, table)
        gather_rows(pooling.out, table.data, ids, count, pooling.width * table.layout.itemsize)
    release(ids)
    return status


@kernel(Embedding, "default", "row_sparse")
@kernel(SparseEmbedding, "default", "row_sparse")
def embedding(op, inputs, outputs):
    return native(look_up, [], outputs[0].size * 0.5 + inputs[0].size * 20)


cdef int fill_part(Call* call, const Tensor* ids, const Tensor* source, Index column) noexcept nogil:
    """Fill the result from `column` on with the sums of bags of `ids`, or without them with the rows of `source`."""
    cdef Tensor* out = &call.outputs[0]
    cdef Index rows = out.layout.shape[0], count = ids.layout.size if ids else rows, i
    cdef Index* sources = <Index*>scratch(call, count * sizeof(Index))
    if not sources:
        return -1
    cdef Pooling pooling = into(out, source.layout.width, sources)
    pooling.bag, pooling.out_stride = ids.layout.width if ids else 1, out.layout.width
    pooling.out += column * out.layout.itemsize
    for i in range(0 if ids else rows):
        sources[i] = i
    cdef int status
    if ids and not read_ids(sources, ids, 0, count, source.layout.shape[0]):
        status = fail_on_id(call, ids, source.layout.shape[0])
    else:
        status = pool_from(call, &pooling, rows, count, source)
    release(sources)
    return status


cdef int fill_parts(Call* call) noexcept nogil:
    """The parameters say of each input whether it holds the ids for the next."""
    cdef Index column = 0, at
    for at in range(call.input_count):
        if not call.params[at]:
            if fill_part(call, &call.inputs[at - 1] if at and call.params[at - 1] else NULL, &call.inputs[at], column):
                return -1
            column += call.inputs[at].layout.width
    return 0


@kernel(Lookups, None, ...)
def joined_lookups(op, inputs, outputs):
    if all([spec.stype == "default" for spec in inputs]):
        return None
    ids = {ids for _, ids, _ in op.parts(range(len(inputs)))} - {None}
    cost = outputs[0].size + sum([inputs[at].size * (20 + inputs[at + 1].shape[1]) for at in ids])
    return native(fill_parts, [at in ids for at in range(len(inputs))], cost)


cdef int start_from_groups(Call* call) noexcept nogil:
    """Give the output one row for each group."""
    cdef Storage* groups = call.inputs[0].storage
    if reserve(call, &call.outputs[0], groups.count):
        return -1
    copy_bytes(call.outputs[0].storage.indices, groups.indices, groups.count * sizeof(Index))
    return 0


cdef int take_groups(Call* call) noexcept nogil:
    cdef Storage* groups = call.inputs[0].storage
    if start_from_groups(call):
        return -1
    cdef Pooling pooling = into(&call.outputs[0], call.outputs[0].layout.width, groups.indices)
    return pool_from(call, &pooling, groups.count, groups.count, &call.inputs[1])


@kernel(TakeGroups, "grouped", "default")
@kernel(TakeGroups, "grouped", "row_sparse")
def take(op, inputs, outputs):
    if outputs[0].dtype.kind != "f":
        return in_floats(outputs, keep=(0,))
    return native(take_groups, [], 0, 10 + math.prod(outputs[0].shape[1:]))


@expansion(TouchedRows, "csr", None)
def touched_rows(op, batch, table):
    return TakeGroups()(group_columns(batch), table)


cdef struct Weighting:
    const Storage* groups
    const Tensor* weights
    Pooling* pooling


cdef inline const Index* positions_of(const Weighting* job) noexcept nogil:
    """Return where each occurrence has its weight."""
    cdef const Index* rows = <const Index*>job.groups.data
    return rows if job.weights.layout.stype == DENSE else rows + job.groups.indptr[job.groups.count]


cdef inline void reorder(const Weighting* job, real* out, Index begin, Index end) noexcept nogil:
    cdef const Index* positions = positions_of(job)
    cdef const real* values = <const real*>job.weights.data
    cdef Index i
    for i in range(begin, end):
        out[i] = values[positions[i]]


cdef void reorder_weights(void* context, Index begin, Index end) noexcept nogil:
    cdef Weighting* job = <Weighting*>context
    if job.pooling.dtype == FLOAT32:
        reorder(job, <float*>job.pooling.weights, begin, end)
    else:
        reorder(job, <double*>job.pooling.weights, begin, end)


cdef inline void sum_singles(const Weighting* job, real* out, Index begin, Index end) noexcept nogil:
    """Rows of one value. Most groups are short, and a loop for each would spend its time on mispredicted branches."""
    cdef const Index* starts = job.groups.indptr
    cdef const Index* rows = <const Index*>job.groups.data
    cdef const Index* positions = positions_of(job)
    cdef const real* weights = <const real*>job.weights.data
    cdef const real* column = <const real*>job.pooling.table
    cdef Index group = begin, i
    for i in range(begin, end):
        out[i] = 0
    for i in range(starts[begin], starts[end]):
        out[group] += weights[positions[i]] * column[rows[i]]
        group += i + 1 == starts[group + 1]


cdef void sum_single_values(void* context, Index begin, Index end) noexcept nogil:
    cdef Weighting* job = <Weighting*>context
    if job.pooling.dtype == FLOAT32:
        sum_singles(job, <float*>job.pooling.out, begin, end)
    else:
        sum_singles(job, <double*>job.pooling.out, begin, end)


cdef int sum_groups(Call* call) noexcept nogil:
    cdef Storage* groups = call.inputs[0].storage
    cdef Tensor* data = &call.inputs[1]
    cdef Index count = groups.indptr[groups.count]
    if start_from_groups(call):
        return -1
    cdef Pooling pooling = into(&call.outputs[0], call.outputs[0].layout.width, <const Index*>groups.data)
    cdef Weighting job = Weighting(groups, &call.inputs[2], &pooling)
    pooling.starts = groups.indptr
    pooling.table, pooling.table_stride = data.data + call.params[1] * data.layout.itemsize, call.params[0]
    if call.input_count == 3 and data.layout.stype == DENSE and pooling.table_stride == pooling.width == 1:
        parallel_for(groups.count, 2048, sum_single_values, &job)
        return 0
    if call.input_count == 3:
        pooling.weights = <char*>scratch(call, count * data.layout.itemsize)
        if not pooling.weights:
            return -1
        parallel_for(count, 16384, reorder_weights, &job)
    cdef int status = 0
    if data.layout.stype == DENSE:
        pool_rows(&pooling, groups.count)
    else:
        status = pool_from(call, &pooling, groups.count, count, data)
    release(<void*>pooling.weights)
    return status


@kernel(SumGroups, "grouped", "default")
@kernel(SumGroups, "grouped", "default", "default")
@kernel(SumGroups, "grouped", "default", "csr")
@kernel(SumGroups, "grouped", "row_sparse", "csr")
def sum_of_groups(op, inputs, outputs):
    costs = inputs[1].size * 0.2, 5 + math.prod(op.shape[1:]) / 2
    # Only the weights' loops lack float16.
    wide = in_floats(outputs, keep=(0,)) if len(inputs) == 3 or outputs[0].dtype.kind != "f" else None
    return wide or native(sum_groups, [op.stride, op.column], costs[0], costs[1])


@expansion(ScatterRows, "default", ...)
def scatter_rows(op, ids, grad, *scales):
    return SumGroups(op.shape, grad.shape[grad.ndim - 1], op.column)(Group(op.shape[0], op.bag)(ids), grad, *scales)
