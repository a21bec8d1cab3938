"""One rule for each optimizer, on one row. Dense, lazy and many-table updates all come down to these."""

from libcpp.cmath cimport copysign, fabs, sqrt

from mxcy._core.platform cimport Index, hot_void, prefetch, real
from mxcy._core.storage cimport FLOAT32

cdef enum:
    # Rows are asked for this many cache lines ahead.
    LINES_AHEAD = 32


cdef inline real clipped(real value, real limit) noexcept nogil:
    value = limit if value > limit else value
    return -limit if value < -limit else value


cdef inline void update_row(Rule rule, const Step* step, real* weight, real* first, real* second, const real* grad,
                            Index width) noexcept nogil:
    cdef real rescale = step.rescale, clip = step.clip, rate = step.rate, decay = step.decay
    cdef real a = step.constants[0], b = step.constants[1], c = step.constants[2]
    cdef real rest_of_a = 1 - step.constants[0], rest_of_b = 1 - step.constants[1]
    cdef real g, w, x, y, root
    cdef Index j
    if rule == GROUP_ADAGRAD:
        root = sqrt(<real>(add_mean_square(first, grad, width, rescale, clip) + a))
        for j in range(width):
            weight[j] -= rate * (clipped(grad[j] * rescale, clip) / root + decay * weight[j])
        return
    for j in range(width):
        w = weight[j]
        # Adam alone adds the decay before it clips.
        g = clipped(grad[j] * rescale + decay * w if rule == ADAM else grad[j] * rescale, clip)
        if rule == SGD:
            weight[j] = w - rate * (g + decay * w)
        elif rule == MOMENTUM:
            first[j] = x = a * first[j] - rate * (g + decay * w)
            weight[j] = w + x
        elif rule == ADAM:
            first[j] = x = a * first[j] + rest_of_a * g
            second[j] = y = b * second[j] + rest_of_b * g * g
            weight[j] = w - rate * x / (sqrt(y) + c)
        elif rule == ADAGRAD:
            # Epsilon sits under the root, as in MXNet; PyTorch adds it outside.
            first[j] = x = first[j] + g * g
            weight[j] = w - rate * (g / sqrt(<real>(x + a)) + decay * w)
        else:
            y = second[j] + g * g
            root = sqrt(y)
            first[j] = x = first[j] + g - (root - sqrt(second[j])) * w / rate
            second[j] = y
            weight[j] = (copysign(a, x) - x) / ((b + root) / rate + decay) if not fabs(x) <= a else 0


cdef inline real add_mean_square(real* history, const real* grad, Index width, real rescale, real clip) noexcept nogil:
    cdef real lanes[16]
    cdef real g, total = 0
    cdef Index i, j
    for j in range(16):
        lanes[j] = 0
    for i in range(width // 16):
        for j in range(16):
            g = clipped(grad[16 * i + j] * rescale, clip)
            lanes[j] += g * g
    for j in range(width - width % 16, width):
        g = clipped(grad[j] * rescale, clip)
        total += g * g
    for j in range(16):
        total += lanes[j]
    history[0] += total / max(1, width)
    return history[0]


cdef inline void prefetch_row(const real* row, Index width) noexcept nogil:
    cdef Index line
    for line in range(min(LINES_AHEAD, (width * <Index>sizeof(real) + 63) // 64)):
        prefetch(<const char*>row + 64 * line)
    prefetch(row + width - 1)


cdef inline void apply_rule(Rule rule, Index width, const Step* step, const Rows* rows, real* weight, Index begin,
                            Index end) noexcept nogil:
    cdef real* first = <real*>rows.states[0]
    cdef real* second = <real*>rows.states[1]
    cdef Index state_width = 1 if rule == GROUP_ADAGRAD else width, i, row
    cdef Index ahead = max(2, LINES_AHEAD * 64 // max(64, width * <Index>sizeof(real)))
    for i in range(begin, end):
        if rows.ids:
            row = rows.ids[min(i + ahead, end - 1)]
            prefetch_row(weight + row * width, width)
            if rule != SGD:
                prefetch_row(first + row * state_width, state_width)
            if rule == ADAM or rule == FTRL:
                prefetch_row(second + row * width, width)
        row = rows.ids[i] if rows.ids else i
        update_row(
            rule, step, weight + row * width, first + row * state_width, second + row * width,
            <const real*>rows.grad + i * width, width,
        )


cdef inline void apply_at_width(Index width, const Step* step, const Rows* rows, real* weight, Index begin,
                                Index end) noexcept nogil:
    # A constant rule in each call lets the compiler make a vector loop of each.
    if step.rule == SGD:
        apply_rule(SGD, width, step, rows, weight, begin, end)
    elif step.rule == MOMENTUM:
        apply_rule(MOMENTUM, width, step, rows, weight, begin, end)
    elif step.rule == ADAM:
        apply_rule(ADAM, width, step, rows, weight, begin, end)
    elif step.rule == ADAGRAD:
        apply_rule(ADAGRAD, width, step, rows, weight, begin, end)
    elif step.rule == GROUP_ADAGRAD:
        apply_rule(GROUP_ADAGRAD, width, step, rows, weight, begin, end)
    else:
        apply_rule(FTRL, width, step, rows, weight, begin, end)


cdef hot_void update_typed(const Step* shared_step, const Rows* shared_rows, real* weight, Index begin,
                           Index end) noexcept nogil:
    cdef Step step = shared_step[0]
    cdef Rows rows = shared_rows[0]
    if rows.width == 1:
        apply_at_width(1, &step, &rows, weight, begin, end)
    else:
        apply_at_width(rows.width, &step, &rows, weight, begin, end)


cdef void update_rows(const Step* step, const Rows* rows, Index begin, Index end) noexcept nogil:
    if rows.dtype == FLOAT32:
        update_typed(step, rows, <float*>rows.weight, begin, end)
    else:
        update_typed(step, rows, <double*>rows.weight, begin, end)
