"""Sums and differences with a sparse operand, products of two CSR arrays, and `where` with a CSR condition."""

import functools

from libc.stdint cimport int64_t, uint64_t

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, hot_void, number
from mxcy._core.storage cimport CSR, DENSE, FLOAT32, FLOAT64, Call, Storage, Tensor, reserve, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.elementwise cimport encode_flat, run_program
from mxcy.dense.kernels.shape cimport copy_entry
from mxcy.sparse.kernels.parts cimport (
    copy_bytes, copy_pattern, entry_nanoseconds, entry_width, magnitude_mask, reserve_rows, row_grain, same_pattern,
    value_count,
)

from mxcy import base
from mxcy._core.kernel import Expansion, expansion, kernel
from mxcy.dense.kernels.adapters import computing_type, widened
from mxcy.ops import binary, unary
from mxcy.ops.elementwise import AddN, CastStorage, Where

# The first parameter of a merge or a scatter. An elementwise program follows it.
cdef enum Function:
    ADD, SUBTRACT, MULTIPLY

cdef dict FUNCTIONS = {binary.ADD: ADD, binary.SUBTRACT: SUBTRACT, binary.MULTIPLY: MULTIPLY}

cdef struct Merge:
    Function function
    const Tensor* lhs
    const Tensor* rhs
    Tensor* out
    Index* sources  # For each entry of the output, its position in lhs and in rhs, or -1. NULL while counting.


# Two sparse operands

cdef inline Index merge_run(const Merge* merge, Index i, Index i_end, Index j, Index j_end, Index at) noexcept nogil:
    """Merge two ascending runs of indices into the output from `at` on. Return where they end there."""
    cdef const Index* left = merge.lhs.storage.indices
    cdef const Index* right = merge.rhs.storage.indices
    cdef Index* indices = merge.out.storage.indices
    cdef Index* sources = merge.sources
    cdef bint shared_only = merge.function == MULTIPLY
    cdef Index a, b, in_left, in_right, beyond = <Index>1 << 62
    while (i < i_end) | (j < j_end):
        a = left[i] if i < i_end else beyond
        b = right[j] if j < j_end else beyond
        # Which side comes next is a coin toss, so arithmetic stands in for branches.
        in_left, in_right = a <= b, b <= a
        if not shared_only or a == b:
            if sources:
                indices[at], sources[2 * at], sources[2 * at + 1] = min(a, b), i | in_left - 1, j | in_right - 1
            at += 1
        i += in_left
        j += in_right
    return at


cdef void merge_csr_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef const Merge* merge = <const Merge*>context
    cdef const Index* left = merge.lhs.storage.indptr
    cdef const Index* right = merge.rhs.storage.indptr
    cdef Index* indptr = merge.out.storage.indptr
    cdef Index row
    for row in range(begin, end):
        if merge.sources:
            merge_run(merge, left[row], left[row + 1], right[row], right[row + 1], indptr[row])
        else:
            indptr[row + 1] = merge_run(merge, left[row], left[row + 1], right[row], right[row + 1], 0)


cdef hot_void combine_typed(const Merge* merge, number* out, Index begin, Index end) noexcept nogil:
    cdef Index width = entry_width(merge.out), at, i, j, k
    cdef number sign = -1 if merge.function == SUBTRACT else 1
    cdef const number* lhs = <const number*>merge.lhs.data
    cdef const number* rhs = <const number*>merge.rhs.data
    for at in range(begin, end):
        i, j = merge.sources[2 * at], merge.sources[2 * at + 1]
        if merge.function == MULTIPLY:
            out[at] = lhs[i] * rhs[j]
        elif j < 0:
            for k in range(width):
                out[at * width + k] = lhs[i * width + k]
        elif i < 0:
            for k in range(width):
                out[at * width + k] = sign * rhs[j * width + k]
        else:
            for k in range(width):
                out[at * width + k] = lhs[i * width + k] + sign * rhs[j * width + k]


cdef void combine_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Merge* merge = <const Merge*>context
    if merge.out.layout.dtype == FLOAT32:
        combine_typed(merge, <float*>merge.out.data, begin, end)
    elif merge.out.layout.dtype == FLOAT64:
        combine_typed(merge, <double*>merge.out.data, begin, end)
    else:
        combine_typed(merge, <int64_t*>merge.out.data, begin, end)


cdef int merge_patterns(Call* call, Merge* merge, Index* sources) noexcept nogil:
    cdef Index rows = merge.out.layout.shape[0], left = merge.lhs.storage.count, right = merge.rhs.storage.count
    cdef Index grain = min(row_grain(merge.lhs), row_grain(merge.rhs))
    if merge.out.layout.stype == CSR:
        parallel_for(rows, grain, merge_csr_rows, merge)
        if reserve_rows(call, merge.out):
            return -1
        merge.sources = sources
        parallel_for(rows, grain, merge_csr_rows, merge)
        return 0
    if reserve(call, merge.out, min(rows, left + right)):
        return -1
    merge.sources = sources
    merge.out.storage.count = merge_run(merge, 0, left, 0, right, 0)
    return 0


cdef int run_merge(Call* call) noexcept nogil:
    cdef Merge merge = Merge(<Function>call.params[0], &call.inputs[0], &call.inputs[1], call.outputs, NULL)
    cdef char* operands[2]
    if same_pattern(merge.lhs, merge.rhs):
        if copy_pattern(call, merge.out, merge.lhs):
            return -1
        operands[0], operands[1] = merge.lhs.data, merge.rhs.data
        return run_program(call, call.params + 1, operands, &merge.out.data, value_count(merge.out))
    cdef Index* sources = <Index*>scratch(call, 2 * (merge.lhs.storage.count + merge.rhs.storage.count) * sizeof(Index))
    cdef int status = merge_patterns(call, &merge, sources) if sources else -1
    if not status:
        parallel_for(merge.out.storage.count, grain_for(2 + entry_width(merge.out)), combine_chunk, &merge)
    release(sources)
    return status


# A dense and a sparse operand

cdef struct Addition:
    char* out
    const Tensor* sparse
    bint subtracts


cdef hot_void add_typed(const Addition* addition, number* out, Index begin, Index end) noexcept nogil:
    cdef const Storage* storage = addition.sparse.storage
    cdef const number* values = <const number*>storage.data
    cdef number sign = -1 if addition.subtracts else 1
    cdef Index width = addition.sparse.layout.width, row, i, k
    for i in range(begin, end):
        if addition.sparse.layout.stype == CSR:
            for k in range(storage.indptr[i], storage.indptr[i + 1]):
                out[i * width + storage.indices[k]] += sign * values[k]
        else:
            row = storage.indices[i]
            for k in range(width):
                out[row * width + k] += sign * values[i * width + k]


cdef void add_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Addition* addition = <const Addition*>context
    if addition.sparse.layout.dtype == FLOAT32:
        add_typed(addition, <float*>addition.out, begin, end)
    elif addition.sparse.layout.dtype == FLOAT64:
        add_typed(addition, <double*>addition.out, begin, end)
    else:
        add_typed(addition, <int64_t*>addition.out, begin, end)


cdef int run_addition(Call* call) noexcept nogil:
    """In place, as in `weight -= gradient`, this touches the stored entries alone."""
    cdef bint sparse_first = call.inputs[0].layout.stype != DENSE, subtracts = call.params[0] == SUBTRACT
    cdef Tensor* dense = &call.inputs[sparse_first]
    cdef const Tensor* sparse = &call.inputs[not sparse_first]
    cdef Addition addition = Addition(call.outputs.data, sparse, subtracts and not sparse_first)
    if not (subtracts and sparse_first):
        copy_bytes(addition.out, dense.data, dense.layout.size * dense.layout.itemsize)
    elif run_program(call, call.params + 1, &dense.data, &addition.out, dense.layout.size):
        return -1
    if sparse.layout.stype == CSR:
        parallel_for(sparse.layout.shape[0], row_grain(sparse), add_chunk, &addition)
    else:
        parallel_for(sparse.storage.count, grain_for(4 + sparse.layout.width), add_chunk, &addition)
    return 0


def as_dense(value):
    return value if value.stype == base.DENSE else CastStorage(base.DENSE)(value)


def typed_kernel(op, inputs, outputs):
    lhs, rhs = inputs
    out = outputs[0]
    if computing_type(out.dtype) != out.dtype:
        return widened(outputs)
    params, per_entry = [FUNCTIONS[op.function]], entry_nanoseconds(rhs if lhs.stype == base.DENSE else lhs, 0.5)
    if out.stype == base.DENSE:
        params += encode_flat(unary.negative, [out.dtype], [out.dtype])
        return native(run_addition, params, out.nbytes / 16, per_entry, True)
    params += encode_flat(op, [out.dtype] * 2, [out.dtype])
    return native(run_merge, params, 4 * out.shape[0] * (out.stype == base.CSR), 4 + per_entry)


@kernel(binary.Binary, None, None)
def arithmetic(op, inputs, outputs):
    lhs, rhs = inputs
    out, stypes = outputs[0], {lhs.stype, rhs.stype}
    adds = op.function in (binary.ADD, binary.SUBTRACT)
    if out.stype != base.DENSE:
        # Other products follow the pattern of one operand: see scale.pyx.
        return typed_kernel(op, inputs, outputs) if adds or stypes == {base.CSR} else None
    if stypes == {base.DENSE} or not (adds or op.function in (binary.MULTIPLY, binary.DIVIDE)):
        return None
    if adds and base.DENSE in stypes and lhs.shape == rhs.shape:
        return typed_kernel(op, inputs, outputs)
    # A dense copy calls for no warning beside a dense operand of its size, nor where the zeros are bound to fill in.
    beside_dense = any([spec.stype == base.DENSE and spec.size == out.size for spec in inputs])
    divides = type(op) is type(binary.DIVIDE.same_shape)
    fills_in = stypes == {base.CSR, base.DENSE} if adds else divides and base.CSR not in stypes
    return Expansion(lambda op, x, y: op(as_dense(x), as_dense(y))) if beside_dense or fills_in else None


def sum_in_pairs(terms):
    """Each entry takes part in a logarithmic number of merges, where a running total would make that linear."""
    half = len(terms) // 2
    return binary.ADD.same_shape(sum_in_pairs(terms[:half]), sum_in_pairs(terms[half:])) if half else terms[0]


@expansion(AddN, None, ...)
def add_n(op, *terms):
    if all([term.stype == base.ROW_SPARSE for term in terms]):
        return sum_in_pairs(terms)
    return functools.reduce(binary.ADD.same_shape, terms[1:], as_dense(terms[0]))


cdef void choose_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Tensor* condition = (<Call*>context).inputs
    cdef const Tensor* x = condition + 1
    cdef char* out = (<Call*>context).outputs.data
    cdef uint64_t mask = magnitude_mask(condition.layout), bits = 0
    cdef Index row, at, offset
    for row in range(begin, end):
        for at in range(condition.storage.indptr[row], condition.storage.indptr[row + 1]):
            copy_entry(<char*>&bits, condition.data + at * condition.layout.itemsize, condition.layout.itemsize)
            if bits & mask:
                offset = (row * x.layout.width + condition.storage.indices[at]) * x.layout.itemsize
                copy_entry(out + offset, x.data + offset, x.layout.itemsize)


cdef int run_where(Call* call) noexcept nogil:
    copy_bytes(call.outputs.data, call.inputs[2].data, call.outputs.layout.size * call.outputs.layout.itemsize)
    parallel_for(call.inputs.layout.shape[0], row_grain(call.inputs), choose_chunk, call)
    return 0


@kernel(Where, base.CSR, base.DENSE, base.DENSE)
def where(op, inputs, outputs):
    return native(run_where, [], outputs[0].nbytes / 16, 4)
