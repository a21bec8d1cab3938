"""Slicing, taking and joining. None of it takes time or memory for the width of a CSR matrix."""

from libc.string cimport memcpy
from libcpp.algorithm cimport lower_bound, sort
from libcpp.utility cimport pair

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index
from mxcy._core.storage cimport CSR, Call, Storage, Tensor, reserve, scratch
from mxcy._core.threads cimport Body, parallel_for
from mxcy.dense.kernels.indexing cimport CLIP, RAISE, WRAP, as_integers, resolve
from mxcy.dense.kernels.shape cimport copy_entry
from mxcy.sparse.kernels.parts cimport copy_bytes, first_at_least, gather_rows, locate, reserve_rows, row_grain

from mxcy import base
from mxcy._core.kernel import Expansion, kernel
from mxcy.ops.elementwise import CastStorage
from mxcy.ops.indexing import Take
from mxcy.ops.slicing import Concat, Slice, SliceAxis
from mxcy.ops.sparse import SliceCsr, TakeColumns

cdef dict MODES = {"clip": CLIP, "wrap": WRAP, "raise": RAISE}

ctypedef pair[Index, Index] Pair

# Evenly spaced positions along one axis.
cdef struct Span:
    Index start
    Index step

cdef struct Selection:
    const Tensor* source
    Tensor* out
    bint counting  # The first pass finds the lengths of the output's rows, and the second fills them.
    const Span* spans  # Of the rows, and of the columns.
    const Index* ids  # The rows or columns to take, or NULL.
    Pair* places  # Each column to take with its place in the output, ascending.


cdef int in_two_passes(Call* call, Selection* selection, Body body) noexcept nogil:
    cdef Index rows = selection.out.layout.shape[0], grain = row_grain(selection.source)
    selection.counting = True
    parallel_for(rows, grain, body, selection)
    if reserve_rows(call, selection.out):
        return -1
    selection.counting = False
    parallel_for(rows, grain, body, selection)
    return 0


cdef inline Index slice_row(const Selection* selection, Index begin, Index end, Index place) noexcept nogil:
    """Copy those of the entries from `begin` to `end` that are in the span of columns. Return how many they are."""
    cdef const Index* columns = selection.source.storage.indices
    cdef Tensor* out = selection.out
    cdef Index start = selection.spans[1].start, step = selection.spans[1].step, itemsize = out.layout.itemsize
    cdef Index last = start + (out.layout.width - 1) * step, count = 0, at, i
    if not out.layout.width:
        return 0
    if out.layout.width < selection.source.layout.width:
        begin = first_at_least(columns, begin, end, min(start, last))
        end = first_at_least(columns, begin, end, max(start, last) + 1)
    if step == 1:
        if not selection.counting:
            for i in range(end - begin):
                out.storage.indices[place + i] = columns[begin + i] - start
            memcpy(out.data + place * itemsize, selection.source.data + begin * itemsize, (end - begin) * itemsize)
        return end - begin
    for i in range(end - begin):
        at = begin + i if step > 0 else end - 1 - i
        if (columns[at] - start) % step == 0:
            if not selection.counting:
                out.storage.indices[place + count] = (columns[at] - start) // step
                copy_entry(out.data + (place + count) * itemsize, selection.source.data + at * itemsize, itemsize)
            count += 1
    return count


cdef void slice_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef const Selection* selection = <const Selection*>context
    cdef const Index* offsets = selection.source.storage.indptr
    cdef Index* indptr = selection.out.storage.indptr
    cdef Index row, i
    for i in range(begin, end):
        row = selection.ids[i] if selection.ids else selection.spans[0].start + i * selection.spans[0].step
        if selection.counting:
            indptr[i + 1] = slice_row(selection, offsets[row], offsets[row + 1], 0)
        else:
            slice_row(selection, offsets[row], offsets[row + 1], indptr[i])


cdef int run_slice(Call* call) noexcept nogil:
    cdef Selection selection = Selection(call.inputs, call.outputs, True, <const Span*>call.params, NULL, NULL)
    return in_two_passes(call, &selection, slice_rows)


@kernel(Slice, base.CSR)
@kernel(SliceAxis, base.CSR)
def slice_csr(op, inputs, outputs):
    data, out = inputs[0], outputs[0]
    region = op.as_slice(data.shape, out.shape)
    if out.stype == base.DENSE:
        return Expansion(lambda op, x: CastStorage(base.DENSE)(SliceCsr(**region.attributes)(x)))
    params = []
    for positions in region.ranges(data.shape):
        params += [positions.start, positions.step if len(positions) > 1 else 1]
    return native(run_slice, params, 10 * out.shape[0], out.shape[0] / max(1, data.shape[0]))


cdef void take_from_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef const Selection* selection = <const Selection*>context
    cdef const Storage* source = selection.source.storage
    cdef Storage* out = selection.out.storage
    cdef Pair* beyond = selection.places + selection.out.layout.width
    cdef Pair* found
    cdef Index itemsize = selection.out.layout.itemsize, row, first, place, at
    for row in range(begin, end):
        first = place = 0 if selection.counting else out.indptr[row]
        found = selection.places
        for at in range(source.indptr[row], source.indptr[row + 1]):
            found = lower_bound(found, beyond, Pair(source.indices[at], 0))
            while found != beyond and found.first == source.indices[at]:
                if not selection.counting:
                    out.indices[place] = found.second
                place += 1
                found += 1
        if selection.counting:
            out.indptr[row + 1] = place
            continue
        sort(out.indices + first, out.indices + place)
        for place in range(first, out.indptr[row + 1]):
            at = first_at_least(
                source.indices, source.indptr[row], source.indptr[row + 1], selection.ids[out.indices[place]]
            )
            copy_entry(out.data + place * itemsize, source.data + at * itemsize, itemsize)


cdef int take_columns(Call* call, Selection* selection) noexcept nogil:
    cdef Index count = call.outputs.layout.width, i
    selection.places = <Pair*>scratch(call, count * sizeof(Pair))
    if not selection.places:
        return -1
    for i in range(count):
        selection.places[i] = Pair(selection.ids[i], i)
    sort(selection.places, selection.places + count)
    cdef int status = in_two_passes(call, selection, take_from_rows)
    release(selection.places)
    return status


cdef int take_ids(Call* call, Index* ids) noexcept nogil:
    """The parameters are two spans of everything, the axis and the mode."""
    cdef const Tensor* source = call.inputs
    cdef Index axis = call.params[4], count = call.inputs[1].layout.size
    cdef Selection selection = Selection(source, call.outputs, True, <const Span*>call.params, ids, NULL)
    if resolve(call, ids, count, source.layout.shape[axis], call.params[5]):
        return -1
    if source.layout.stype == CSR:
        return take_columns(call, &selection) if axis else in_two_passes(call, &selection, slice_rows)
    locate(ids, ids, count, source)
    gather_rows(call.outputs.data, source.data, ids, count, source.layout.width * source.layout.itemsize)
    return 0


cdef int run_take(Call* call) noexcept nogil:
    cdef Index* ids = as_integers(call, &call.inputs[1])
    cdef int status = take_ids(call, ids) if ids else -1
    release(ids)
    return status


def take_params(op, axis):
    return [0, 1, 0, 1, axis, MODES[op.mode]]


@kernel(Take, base.CSR, base.DENSE)
def take_csr(op, inputs, outputs):
    if outputs[0].stype != base.CSR:
        return None
    data, ids = inputs
    by_column = isinstance(op, TakeColumns)
    entry_cost = 20 if by_column else ids.size / max(1, data.shape[0])
    return native(run_take, take_params(op, by_column), 20 * ids.size + 4 * outputs[0].shape[0], entry_cost)


@kernel(Take, base.ROW_SPARSE, base.DENSE)
def take_row_sparse(op, inputs, outputs):
    if op.axis % inputs[0].ndim:
        return None
    return native(run_take, take_params(op, 0), 20 * inputs[1].size + outputs[0].size / 2)


cdef int run_concat(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs
    cdef const Storage* part
    cdef Index* indptr = out.storage.indptr
    cdef Index count = 0, itemsize = out.layout.itemsize, row, i
    for i in range(call.input_count):
        count += call.inputs[i].storage.count
    if reserve(call, out, count):
        return -1
    count = indptr[0] = 0
    for i in range(call.input_count):
        part = call.inputs[i].storage
        copy_bytes(out.data + count * itemsize, part.data, part.count * itemsize)
        copy_bytes(out.storage.indices + count, part.indices, part.count * sizeof(Index))
        for row in range(1, call.inputs[i].layout.shape[0] + 1):
            indptr[row] = count + part.indptr[row]
        indptr += call.inputs[i].layout.shape[0]
        count += part.count
    return 0


@kernel(Concat, base.CSR, ...)
def concat(op, inputs, outputs):
    return native(run_concat, [], outputs[0].shape[0], 1) if outputs[0].stype == base.CSR else None
