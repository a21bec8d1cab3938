# distutils: depends = mxcy/dense/kernels/lines.h mxcy/dense/kernels/update_math.h mxcy/dense/kernels/_generated_rules.h
"""An optimizer's step on some rows. Dense, lazy and many-table updates of every rule come down to this."""

from libc.stdint cimport uint16_t, uint64_t

from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, hot_void, real
from mxcy._core.storage cimport FLOAT16, FLOAT32, FLOAT64
from mxcy.dense.kernels.halves cimport narrow_floats, widen_halves
from mxcy.dense.kernels.random cimport fill_normal

cdef extern from "update_loops.h" nogil:
    cdef cppclass UpdateRows[T]:
        T* arrays[4]
        const T* grad
        const T* noise
        const T* ready
        const Index* ids
        Index count, width
    void prefetch_row(const void* row, Index size)
    void prepare_rule(int number, const double* given, const double* norms, double* ready)
    void apply_rule[T](int number, const UpdateRows[T]& rows, double* squares)
    float stored_square "rules::stored_square"(float square)
    float restored_square "rules::restored_square"(float stored)
    float rounded_at_random "rules::rounded_at_random"(float value, uint64_t seed, int array, unsigned position)

cdef enum:
    # About this many values are converted or drawn at a time, in the first-level cache.
    BLOCK = 512


cdef void prepare_step(Step* step, const double* hyperparameters, const double* norms) noexcept nogil:
    cdef int i
    prepare_rule(step.rule.number, hyperparameters, norms, step.ready)
    for i in range(MOST_READY):
        step.ready_single[i] = <float>step.ready[i]


cdef inline Index width_of(const Step* step, const Rows* rows, Index array) noexcept nogil:
    return 1 if array and step.rule.per_row else rows.width


cdef Rows rows_from(const Step* step, const Rows* rows, Index first) noexcept nogil:
    cdef Rows rest = rows[0]
    cdef Index k
    rest.grad += first * rows.width * rows.grad_itemsize
    if rows.ids:
        rest.ids += first
        return rest
    for k in range(step.rule.array_count):
        rest.arrays[k] += first * width_of(step, rows, k) * rows.itemsize
    if rows.copy:
        rest.copy += first * rows.width * sizeof(uint16_t)
    return rest


cdef hot_void visit_typed(const Step* step, const Rows* rows, Index count, const real* ready, const real* noise,
                          double* squares) noexcept nogil:
    cdef UpdateRows[real] typed
    cdef int k
    for k in range(MOST_ARRAYS):
        typed.arrays[k] = <real*>rows.arrays[k]
    typed.grad, typed.noise, typed.ready, typed.ids = <const real*>rows.grad, noise, ready, rows.ids
    typed.count, typed.width = count, rows.width
    if not (rows.ids or step.rule.per_row):
        # Where a rule treats every value alike, neighbouring rows are one long row.
        typed.count, typed.width = 1, count * rows.width
    apply_rule(step.rule.number, typed, squares)


cdef void visit_reals(const Step* step, const Rows* rows, Index count, const void* noise,
                      double* squares) noexcept nogil:
    if rows.dtype == FLOAT32:
        visit_typed(step, rows, count, <const float*>step.ready_single, <const float*>noise, squares)
    else:
        visit_typed(step, rows, count, <const double*>step.ready, <const double*>noise, squares)


cdef hot_void restore_squares(float* values, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        values[i] = restored_square(values[i])


cdef hot_void round_at_random(const Step* step, float* values, Index count, int array, Index first) noexcept nogil:
    cdef uint64_t seed = step.seed
    cdef Index i
    for i in range(count if step.rule.square_bits >> array & 1 else 0):
        values[i] = stored_square(values[i])
    for i in range(count):
        values[i] = rounded_at_random(values[i], seed, array, <unsigned>first + <unsigned>i)


cdef void widen_rows(float* out, const uint16_t* table, Index width, const Index* ids, Index count,
                     Index horizon) noexcept nogil:
    """Also ask for the rows of the next block, below `horizon`."""
    cdef Index i
    if not ids:
        widen_halves(out, table, count * width)
    for i in range(count if ids else 0):
        prefetch_row(table + ids[min(i + count, horizon - 1)] * width, width * sizeof(uint16_t))
        widen_halves(out + i * width, table + ids[i] * width, width)


cdef void narrow_rows(uint16_t* table, const float* values, Index width, const Index* ids, Index count,
                      bint is_packed) noexcept nogil:
    """`values` holds the rows one after the other if it `is_packed`, and else where `table` has them."""
    cdef Index i
    if not ids:
        narrow_floats(table, values, count * width)
    for i in range(count if ids else 0):
        narrow_floats(table + ids[i] * width, values + (i if is_packed else ids[i]) * width, width)


cdef void visit_halves(const Step* step, const Rows* rows, Index count, Index horizon, Index first, float* wide,
                       const void* noise, double* squares) noexcept nogil:
    """The gradient has been widened. `wide` has room for the other arrays."""
    cdef Rows copies = rows[0]
    cdef Index width
    cdef int k
    copies.dtype = FLOAT32
    copies.ids = NULL
    for k in range(step.rule.array_count):
        copies.arrays[k], width = <char*>(wide + k * count * rows.width), width_of(step, rows, k)
        widen_rows(<float*>copies.arrays[k], <const uint16_t*>rows.arrays[k], width, rows.ids, count, horizon)
        if step.rule.square_bits >> k & 1:
            restore_squares(<float*>copies.arrays[k], count * width)
    visit_reals(step, &copies, count, noise, squares)
    for k in range(0 if squares else step.rule.array_count):
        width = width_of(step, rows, k)
        if step.stochastic:
            round_at_random(step, <float*>copies.arrays[k], count * width, k, first * width)
        narrow_rows(<uint16_t*>rows.arrays[k], <const float*>copies.arrays[k], width, rows.ids, count, True)


cdef bint visit_rows(const Step* step, const Rows* rows, Index count, Index first, double* squares) noexcept nogil:
    if rows.dtype != FLOAT16 and not rows.copy and not step.rule.has_noise:
        visit_reals(step, rows, count, rows.grad, squares)
        return True
    cdef Index most = min(count, max(1, BLOCK // rows.width)), room = most * rows.width, done = 0, size
    # For the noise, in either precision, then the gradient, and then the other arrays.
    cdef float* noise = <float*>allocate((3 + step.rule.array_count) * room * sizeof(float))
    if not noise:
        return False
    cdef Rows block
    while done < count:
        block, size = rows_from(step, rows, done), min(most, count - done)
        if step.rule.has_noise and rows.dtype == FLOAT64:
            fill_normal(<double*>noise, ~step.seed, 2 * (first + done) * rows.width, size * rows.width)
        elif step.rule.has_noise:
            fill_normal(noise, ~step.seed, 2 * (first + done) * rows.width, size * rows.width)
        if rows.grad_itemsize == sizeof(uint16_t):
            widen_halves(noise + 2 * room, <const uint16_t*>block.grad, size * rows.width)
            block.grad = <char*>(noise + 2 * room)
        if rows.dtype == FLOAT16:
            visit_halves(step, &block, size, count - done, first + done, noise + 3 * room, noise, squares)
        else:
            visit_reals(step, &block, size, noise, squares)
        if rows.copy and not squares:
            narrow_rows(<uint16_t*>block.copy, <const float*>block.arrays[0], rows.width, block.ids, size, False)
        done += size
    release(noise)
    return True
