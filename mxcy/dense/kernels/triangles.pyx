"""Cholesky factors and triangular systems of small matrices, where a call of LAPACK would cost more than its work."""

import numpy as np

from libc.string cimport memset
from libcpp.cmath cimport sqrt

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, atomic_set, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call, fail
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.functions cimport real_of, word_of

from mxcy._core.kernel import Expansion, kernel
from mxcy.ops.linalg import Potrf, Trsm
from mxcy.ops.shape import SwapAxis

cdef enum:
    LARGEST_SIDE = 64

cdef struct Job:
    const Call* call
    Index failed

# The parameters of a system. The triangle's value (i, j) lies at i * row_step + j * column_step.
cdef struct System:
    Index side
    Index columns
    Index row_step
    Index column_step
    Index lower
    Index alpha


cdef hot_void factor(Job* job, real* out, const real* matrix, Index side, bint lower) noexcept nogil:
    """Rows of the upper factor are found in turn, in double precision, and each is taken off those below it."""
    cdef double upper[LARGEST_SIDE][LARGEST_SIDE]
    cdef double inverse, share
    cdef Index i, j, k, across = side if lower else 1, down = 1 if lower else side
    for i in range(side):
        for j in range(i, side):
            upper[i][j] = matrix[i * down + j * across]
    memset(out, 0, side * side * sizeof(real))
    for k in range(side):
        if upper[k][k] <= 0:
            atomic_set(&job.failed, True)
        inverse = 1 / upper[k][k]
        for i in range(k + 1, side):
            share = upper[k][i] * inverse
            for j in range(i, side):
                upper[i][j] -= share * upper[k][j]
        inverse = sqrt(upper[k][k])
        for j in range(k, side):
            out[k * down + j * across] = <real>(upper[k][j] / inverse if j > k else inverse)


cdef void factor_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index side = job.call.params[0], item
    cdef char* out = job.call.outputs[0].data
    cdef const char* data = job.call.inputs[0].data
    for item in range(begin, end):
        if job.call.outputs[0].layout.dtype == FLOAT32:
            factor(job, <float*>out + item * side * side, <float*>data + item * side * side, side, job.call.params[1])
        else:
            factor(job, <double*>out + item * side * side, <double*>data + item * side * side, side, job.call.params[1])


cdef int run_factors(Call* call) noexcept nogil:
    cdef Job job = Job(call, False)
    cdef Index size = call.params[0] * call.params[0]
    parallel_for(call.outputs[0].layout.size // size, grain_for(8 * size), factor_chunk, &job)
    return fail(call, "a matrix is not positive definite.") if job.failed else 0


cdef hot_void solve(Job* job, real* results, Index item) noexcept nogil:
    cdef System s = (<const System*>job.call.params)[0]
    cdef const real* triangle = <const real*>job.call.inputs[0].data + item * s.side * s.side
    cdef const real* targets = <const real*>job.call.inputs[1].data + item * s.side * s.columns
    cdef real* out = results + item * s.side * s.columns
    cdef real alpha = <real>real_of(s.alpha), share
    cdef Index done, i, j, k
    for done in range(s.side):
        i = done if s.lower else s.side - 1 - done
        for j in range(s.columns):
            out[i * s.columns + j] = alpha * targets[i * s.columns + j]
        for k in range(0 if s.lower else i + 1, i if s.lower else s.side):
            share = triangle[i * s.row_step + k * s.column_step]
            for j in range(s.columns):
                out[i * s.columns + j] -= share * out[k * s.columns + j]
        share = triangle[i * (s.side + 1)]
        if share == 0:
            atomic_set(&job.failed, True)
        for j in range(s.columns):
            out[i * s.columns + j] /= share


cdef void solve_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index item
    for item in range(begin, end):
        if job.call.outputs[0].layout.dtype == FLOAT32:
            solve(job, <float*>job.call.outputs[0].data, item)
        else:
            solve(job, <double*>job.call.outputs[0].data, item)


cdef int run_systems(Call* call) noexcept nogil:
    cdef Job job = Job(call, False)
    cdef Index size = call.params[0] * call.params[1]
    parallel_for(call.outputs[0].layout.size // size, grain_for(8 * size), solve_chunk, &job)
    return fail(call, "a triangle has a zero on its diagonal, and so is singular.") if job.failed else 0


def is_small(inputs):
    matrices = inputs[0]
    is_typed = matrices.dtype in (np.float32, np.float64) and matrices.ctx.device_type != "gpu"
    return is_typed and all([spec.size for spec in inputs]) and matrices.shape[matrices.ndim - 1] <= LARGEST_SIDE


@kernel(Potrf, first=True)
def potrf(op, inputs, outputs):
    side = inputs[0].shape[inputs[0].ndim - 1]
    return native(run_factors, [side, op.lower], inputs[0].size * (2 + side * 0.1)) if is_small(inputs) else None


def from_the_left(op, triangles, other):
    turn = SwapAxis(-1, -2)
    return turn(op.replace(rightside=False, transpose=not op.transpose)(triangles, turn(other)))


@kernel(Trsm, first=True)
def trsm(op, inputs, outputs):
    if not is_small(inputs):
        return None
    if op.rightside:
        return Expansion(from_the_left)
    *_, side, columns = outputs[0].shape
    steps = (1, side) if op.transpose else (side, 1)
    params = [side, columns, *steps, op.lower != op.transpose, word_of(op.alpha)]
    return native(run_systems, params, outputs[0].size * (1 + side * 0.1))
