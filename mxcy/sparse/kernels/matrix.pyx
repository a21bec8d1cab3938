"""Products with a CSR matrix. Two forms have kernels, and the others come down to them by transposing."""

from libcpp.algorithm cimport sort
from libcpp.pair cimport pair

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call, Storage, Tensor, reserve, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.rows cimport Pooling, pool_range
from mxcy.sparse.kernels.stored_rows cimport pool_from

from mxcy._core.kernel import Expansion, expansion, kernel
from mxcy.base import CSR, DENSE
from mxcy.dense.kernels.adapters import in_floats
from mxcy.ops.elementwise import stored_as
from mxcy.ops.embedding import SumGroups, group_columns
from mxcy.ops.matrix import Dot, FullyConnected
from mxcy.ops.shape import Transpose
from mxcy.ops.sparse import CsrProductPlus, TransposeCsr, TransposedWeight
from mxcy.sparse.kernels.wide_integers import CHECKED_PRODUCT


cdef int csr_times_rows(Call* call) noexcept nogil:
    cdef Tensor* lhs = &call.inputs[0]
    cdef Index width = call.inputs[1].layout.width
    cdef Pooling pooling = Pooling(
        lhs.layout.dtype, width, lhs.storage.indptr, 0, lhs.storage.indices, lhs.data, NULL, 0, call.outputs[0].data,
        width,
    )
    return pool_from(call, &pooling, lhs.layout.shape[0], lhs.storage.count, &call.inputs[1])


cdef hot_void add_values(real* out, const real* values, Index begin, Index end) noexcept nogil:
    cdef Index i
    for i in range(begin, end):
        out[i] += values[i]


cdef void multiply_and_add(void* context, Index begin, Index end) noexcept nogil:
    """The rows are added to while they are in the cache."""
    cdef const Call* call = <Call*>context
    cdef const Tensor* lhs = &call.inputs[0]
    cdef Index width = call.inputs[1].layout.width
    cdef char* out = call.outputs[0].data
    cdef Pooling pooling = Pooling(
        lhs.layout.dtype, width, lhs.storage.indptr, 0, lhs.storage.indices, lhs.data, call.inputs[1].data, width, out,
        width,
    )
    pool_range(&pooling, begin, end)
    if lhs.layout.dtype == FLOAT32:
        add_values(<float*>out, <const float*>call.inputs[2].data, begin * width, end * width)
    else:
        add_values(<double*>out, <const double*>call.inputs[2].data, begin * width, end * width)


cdef int csr_product_plus(Call* call) noexcept nogil:
    cdef Index rows = call.outputs[0].layout.shape[0], entries_per_row = call.inputs[0].storage.count // max(1, rows)
    parallel_for(rows, grain_for((1 + entries_per_row // 4) * call.inputs[1].layout.width), multiply_and_add, call)
    return 0


@kernel(CsrProductPlus, "csr", "default", "default")
def product_plus(op, inputs, outputs):
    return native(csr_product_plus, [], outputs[0].size * 0.4, 3 + inputs[1].size / max(1, inputs[1].shape[0]) / 2)


# CSR times CSR. A row's products are listed, sorted by column and merged, so nothing depends on the number of columns.

ctypedef pair[Index, double] Term

cdef struct Terms:
    const Tensor* lhs
    const Tensor* rhs
    Index* starts
    Index* counts
    Term* terms


cdef void merge_row(const Terms* job, const real* left, const real* right, Index row) noexcept nogil:
    cdef const Storage* a = job.lhs.storage
    cdef const Storage* b = job.rhs.storage
    cdef Term* terms = job.terms + job.starts[row]
    cdef Index count = 0, kept = 0, i, j
    for i in range(a.indptr[row], a.indptr[row + 1]):
        for j in range(b.indptr[a.indices[i]], b.indptr[a.indices[i] + 1]):
            terms[count].first, terms[count].second = b.indices[j], <double>left[i] * right[j]
            count += 1
    sort(terms, terms + count, has_lower_column)
    for i in range(count):
        if kept and terms[kept - 1].first == terms[i].first:
            terms[kept - 1].second += terms[i].second
        else:
            terms[kept] = terms[i]
            kept += 1
    job.counts[row] = kept


cdef inline bint has_lower_column(const Term& one, const Term& other) noexcept nogil:
    return one.first < other.first


cdef void merge_rows(void* context, Index begin, Index end) noexcept nogil:
    cdef Terms* job = <Terms*>context
    cdef Index row
    for row in range(begin, end):
        if job.lhs.layout.dtype == FLOAT32:
            merge_row(job, <const float*>job.lhs.data, <const float*>job.rhs.data, row)
        else:
            merge_row(job, <const double*>job.lhs.data, <const double*>job.rhs.data, row)


cdef void write_terms(const Terms* job, Storage* out, real* values, Index rows) noexcept nogil:
    cdef Index row, i, at = 0
    for row in range(rows):
        for i in range(job.starts[row], job.starts[row] + job.counts[row]):
            out.indices[at], values[at] = job.terms[i].first, <real>job.terms[i].second
            at += 1
        out.indptr[row + 1] = at


cdef int csr_times_csr(Call* call) noexcept nogil:
    cdef const Storage* a = call.inputs[0].storage
    cdef const Storage* b = call.inputs[1].storage
    cdef Tensor* out = &call.outputs[0]
    cdef Index rows = out.layout.shape[0], total = 0, row, i
    cdef Terms job = Terms(&call.inputs[0], &call.inputs[1], NULL, NULL, NULL)
    job.starts = <Index*>scratch(call, 2 * rows * sizeof(Index))
    if not job.starts:
        return -1
    job.counts = job.starts + rows
    for row in range(rows):
        job.starts[row] = total
        for i in range(a.indptr[row], a.indptr[row + 1]):
            total += b.indptr[a.indices[i] + 1] - b.indptr[a.indices[i]]
    job.terms = <Term*>scratch(call, total * sizeof(Term))
    cdef int status = -1
    if job.terms:
        parallel_for(rows, grain_for(16 * total // max(1, rows)), merge_rows, &job)
        total = 0
        for row in range(rows):
            total += job.counts[row]
        status = reserve(call, out, total)
    if status == 0 and out.layout.dtype == FLOAT32:
        write_terms(&job, out.storage, <float*>out.data, rows)
    elif status == 0:
        write_terms(&job, out.storage, <double*>out.data, rows)
    release(job.terms)
    release(job.starts)
    return status


def transposed(value):
    if value.stype == CSR:
        return TransposeCsr()(value)
    return Transpose()(value) if value.ndim > 1 else value


@kernel(Dot, "csr", "default")
@kernel(Dot, "csr", "row_sparse")
def with_rows(op, inputs, outputs):
    rhs, out = inputs[1], outputs[0]
    if out.dtype == "int64":
        return CHECKED_PRODUCT
    if op.transpose_b and rhs.ndim > 1:
        if (rhs.stype, rhs.ndim) != (DENSE, 2):
            return None
        return Expansion(lambda op, a, b: stored_as(Dot(op.transpose_a)(a, transposed(b)), out.stype))
    width = op.sizes(inputs[0].shape, rhs.shape)[1]
    if op.transpose_a:
        return Expansion(
            lambda op, a, b: stored_as(SumGroups(out.shape, width)(group_columns(a), b, a), out.stype)
        )
    if out.stype != DENSE:
        return Expansion(lambda op, a, b: stored_as(Dot()(a, b), out.stype))
    return native(csr_times_rows, [], out.size * 0.2, 3 + width / 2) if out.dtype.kind == "f" else in_floats(outputs)


@kernel(Dot, "default", "csr")
def with_dense_lhs(op, inputs, outputs):
    def swapped(op, a, b):
        product = Dot(not op.transpose_b)(b, a if op.transpose_a else transposed(a))
        return stored_as(transposed(stored_as(product, CSR if stype == CSR else DENSE)), stype)

    stype = outputs[0].stype
    return Expansion(swapped) if inputs[0].ndim <= 2 else None


@kernel(Dot, "csr", "csr")
def with_csr(op, inputs, outputs):
    def plain(op, a, b):
        a, b = transposed(a) if op.transpose_a else a, transposed(b) if op.transpose_b else b
        return stored_as(Dot(forward_stype=CSR)(a, b), outputs[0].stype)

    if outputs[0].dtype == "int64":
        return CHECKED_PRODUCT
    if op.transpose_a or op.transpose_b or outputs[0].stype != CSR:
        return Expansion(plain)
    return in_floats(outputs) or native(csr_times_csr, [], 0, 100)


@expansion(FullyConnected, "csr", "default", ...)
def fully_connected(op, data, weight, *bias):
    product = Dot()(data, TransposedWeight().kept(weight))
    return product + bias[0].reshape((1, op.num_hidden)) if bias else product
