"""Alternating least squares by conjugate gradients.

A row's system is (G + ridge + Σ value y yᵀ) x = Σ (1 + value) y, over the factors y of its stored columns, where G is
the Gram matrix of all factors. It is never formed. A tile of rows steps together, so that G is applied by one GEMM.
"""

from mxcy._core.blas cimport hold_blas, load_blas, release_blas
from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set, hot_void, prefetch, real
from mxcy._core.storage cimport FLOAT32, Call, Storage, fail
from mxcy._core.threads cimport parallel_for
from mxcy.dense.kernels.lines cimport four_inner, inner
from mxcy.dense.kernels.matrix cimport multiply_here

from mxcy._core.kernel import Expansion, kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.ops.factorization import AlsSolve, SolveRows
from mxcy.ops.matrix import Dot

cdef enum:
    TILE = 24  # A multiple of the rows that the product takes at a time.
    AHEAD = 12
    SIDE_BY_SIDE = 4  # Columns whose products do not wait for each other.

cdef enum:
    DATA, FACTORS, START, RIDGE, GRAM

cdef struct Job:
    Call* call
    Index out_of_memory


cdef inline void add_scaled(real* out, real scale, const real* values, Index width) noexcept nogil:
    cdef Index j
    for j in range(width):
        out[j] += scale * values[j]


cdef hot_void add_stored(const Call* call, Index row, const real* x, real target, real* out,
                         double* loss) noexcept nogil:
    """Add the stored columns' part of `A x - target * b` to `out`, and with a target their part of the loss."""
    cdef const Storage* csr = call.inputs[DATA].storage
    cdef const real* values = <const real*>call.inputs[DATA].data
    cdef const real* factors = <const real*>call.inputs[FACTORS].data
    cdef const real* y[SIDE_BY_SIDE]
    cdef const char* later
    cdef real[SIDE_BY_SIDE] scores, scales
    cdef Index width = call.inputs[FACTORS].layout.width, entry = csr.indptr[row], end = csr.indptr[row + 1], at, j
    cdef real value, error, total = 0, one = 1
    while entry < end:
        # The last column fills up the last group, and adds nothing there.
        for at in range(SIDE_BY_SIDE):
            y[at] = factors + csr.indices[min(entry + at, end - 1)] * width
        four_inner(&scores[0], x, y, width)
        for at in range(SIDE_BY_SIDE):
            value = values[min(entry + at, end - 1)]
            scales[at] = value * scores[at] - target * (one + value) if entry + at < end else 0
        for j in range(width):
            out[j] += (scales[0] * y[0][j] + scales[1] * y[1][j]) + (scales[2] * y[2][j] + scales[3] * y[3][j])
        if target:
            total = 0
            for at in range(min(<Index>SIDE_BY_SIDE, end - entry)):
                error = one - scores[at]
                total += (one + values[entry + at]) * error * error - scores[at] * scores[at]
                later = <const char*>(factors + csr.indices[min(entry + at + AHEAD, csr.count - 1)] * width)
                for j in range(width * <Index>sizeof(real) // 64):
                    prefetch(later + 64 * j)
            loss[0] += total
        entry += SIDE_BY_SIDE


cdef hot_void descend(real* x, real* residual, real* direction, const real* product, Index width, real* norm,
                      double* loss) noexcept nogil:
    """Take one step, given `product = A direction` and the squared norm of `residual = A x - b`."""
    cdef real curvature = inner(<const real*>direction, product, width), length, previous = norm[0], kept
    cdef Index j
    if not curvature > 0:
        norm[0] = 0
        return
    length = previous / curvature
    add_scaled(x, -length, direction, width)
    add_scaled(residual, -length, product, width)
    norm[0] = inner(residual, residual, width)
    loss[0] -= length * previous
    kept = norm[0] / previous
    for j in range(width):
        direction[j] = residual[j] + kept * direction[j]


cdef hot_void solve_tile(const Call* call, Index first, Index count, real* work) noexcept nogil:
    cdef Index width = call.inputs[FACTORS].layout.width, size = count * width, row, at, j, _
    cdef const real* gram = <const real*>call.inputs[GRAM].data
    cdef const real* ridge = <const real*>call.inputs[RIDGE].data + first
    cdef const real* start = <const real*>call.inputs[START].data + first * width
    cdef real* x = <real*>call.outputs[0].data + first * width
    cdef real* residual = work
    cdef real* direction = work + size
    cdef real* product = work + 2 * size
    cdef real[TILE] norms, floors
    cdef double[TILE] losses
    cdef double unused = 0
    # Steps on a residual that is only rounding error would lead away from the solution.
    cdef real zero = 0, one = 1, precision = 1e-12 if real is float else 1e-28
    cdef bint moving = True
    multiply_here(False, False, count, width, width, start, width, gram, width, False, residual, width)
    for row in range(count):
        at = row * width
        add_scaled(residual + at, ridge[row], start + at, width)
        losses[row] = inner(start + at, <const real*>residual + at, width)
        add_stored(call, first + row, start + at, one, residual + at, &losses[row])
        norms[row] = inner(residual + at, residual + at, width)
        floors[row] = precision * norms[row]
    for j in range(size):
        x[j], direction[j] = start[j], residual[j]
    for _ in range(call.params[0]):
        if not moving:
            break
        moving = False
        multiply_here(
            False, False, count, width, width, <const real*>direction, width, gram, width, False, product, width
        )
        for row in range(count):
            if norms[row] > floors[row]:
                at, moving = row * width, True
                add_scaled(product + at, ridge[row], direction + at, width)
                add_stored(call, first + row, direction + at, zero, product + at, &unused)
                descend(x + at, residual + at, direction + at, product + at, width, &norms[row], &losses[row])
    for row in range(count):
        # A row whose numbers overflowed, or were NaN, must not pass for solved.
        if norms[row] - norms[row] != 0:
            for j in range(width):
                x[row * width + j] = norms[row] - norms[row]
        (<real*>call.outputs[1].data)[first + row] = <real>losses[row]


cdef void solve_tiles(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index width = job.call.inputs[FACTORS].layout.width, count
    cdef void* work = allocate(3 * TILE * max(1, width) * sizeof(double))
    if not work:
        atomic_set(&job.out_of_memory, 1)
        return
    while begin < end:
        count = min(<Index>TILE, end - begin)
        if job.call.inputs[DATA].layout.dtype == FLOAT32:
            solve_tile(job.call, begin, count, <float*>work)
        else:
            solve_tile(job.call, begin, count, <double*>work)
        begin += count
    release(work)


cdef bint has_negative(const real* values, Index count) noexcept nogil:
    cdef Index i, found = 0
    for i in range(count):
        found += values[i] < 0
    return found > 0


cdef bint is_negative(const Call* call, int position, Index count) noexcept nogil:
    if call.inputs[position].layout.dtype == FLOAT32:
        return has_negative(<const float*>call.inputs[position].data, count)
    return has_negative(<const double*>call.inputs[position].data, count)


cdef int solve_rows(Call* call) noexcept nogil:
    cdef Job job = Job(call, 0)
    cdef Index rows = call.inputs[DATA].layout.shape[0]
    if is_negative(call, DATA, call.inputs[DATA].storage.count) or is_negative(call, RIDGE, rows):
        return fail(call, "the values of data and of ridge must not be negative.")
    hold_blas()
    parallel_for(rows, TILE, solve_tiles, &job)
    release_blas()
    return fail(call, "out of memory.") if job.out_of_memory else 0


@kernel(AlsSolve, "csr", "default", "default", "default")
def with_gram(op, inputs, outputs):
    def solve(op, data, factors, start, ridge):
        return SolveRows(op.steps).all_outputs(data, factors, start, ridge, Dot(True)(factors, factors))

    return in_floats(outputs) or Expansion(solve)


@kernel(SolveRows, "csr", "default", "default", "default", "default")
def by_tiles(op, inputs, outputs):
    load_blas()
    width, passes = outputs[0].shape[1], op.steps + 1
    return native(solve_rows, [op.steps], passes * outputs[0].size * width * 0.06, passes * (8 + width / 4))
