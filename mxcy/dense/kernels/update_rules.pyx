"""One rule for each optimizer, on one row. Dense, lazy and many-table updates all come down to these."""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t
from libcpp.cmath cimport copysign, fabs, floor, sqrt

from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, hot_void, prefetch, real
from mxcy._core.storage cimport FLOAT32
from mxcy.dense.kernels.halves cimport bits_to_float, float_to_bits, narrow_floats, widen_halves

cdef enum:
    # Rows are asked for this many cache lines ahead.
    LINES_AHEAD = 32
    # About this many float16 values are updated at a time, as float32 in the first-level cache.
    HALF_BLOCK = 512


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


# float16. See `sparse.updating.StepRows` for how it is stored.

cdef hot_void square_roots(float* values, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        values[i] = values[i] * values[i] if values[i] < 0 else values[i]


cdef hot_void round_at_random(float* values, Index count, bint squares, uint64_t seed, Index first) noexcept nogil:
    """Move each value to the float16 value below or above it, with odds that leave its mean as it is."""
    cdef uint32_t start = <uint32_t>seed + <uint32_t>first * 0x9E3779B9U, key = seed >> 32, bits, exponent
    cdef float scaled, below, noise
    cdef Index i
    for i in range(count if squares else 0):
        values[i] = -sqrt(values[i])
    for i in range(count):
        bits = start + <uint32_t>i * 0x9E3779B9U
        bits = (bits ^ bits >> 16 ^ key) * 0x85EBCA6BU
        bits = (bits ^ bits >> 13) * 0xC2B2AE35U
        noise = <float><int32_t>(bits >> 8) * <float>(1.0 / 16777216)
        # That of the spacing between float16 values, in float32's bias.
        exponent = max(float_to_bits(values[i]) >> 23 & 0xFFU, 113U) - 10U
        scaled = values[i] * bits_to_float((254U - exponent) << 23)
        below = floor(scaled)
        values[i] = (below + <float>(scaled - below > noise)) * bits_to_float(exponent << 23)


cdef void widen_rows(float* out, const uint16_t* table, Index width, const Index* ids, Index begin, Index end,
                     Index horizon) noexcept nogil:
    """Also ask for the rows of the next block, up to `horizon`."""
    cdef const uint16_t* coming
    cdef Index i, line
    if not ids:
        widen_halves(out, table + begin * width, (end - begin) * width)
    for i in range(begin, end if ids else begin):
        coming = table + ids[min(i + end - begin, horizon)] * width
        for line in range(min(LINES_AHEAD, (width + 31) // 32)):
            prefetch(coming + 32 * line)
        prefetch(coming + width - 1)
        widen_halves(out + (i - begin) * width, table + ids[i] * width, width)


cdef void narrow_rows(uint16_t* table, const float* values, Index width, const Index* ids, Index begin,
                      Index end) noexcept nogil:
    cdef Index i
    if not ids:
        narrow_floats(table + begin * width, values, (end - begin) * width)
    for i in range(begin, end if ids else begin):
        narrow_floats(table + ids[i] * width, values + (i - begin) * width, width)


cdef bint update_half_rows(const Step* step, const Rows* rows, Index begin, Index end, Index first) noexcept nogil:
    cdef Index width = rows.width, block = min(end - begin, max(1, HALF_BLOCK // width)), room = block * width, stop, k
    cdef float* wide = <float*>allocate(4 * room * sizeof(float))
    if not wide:
        return False
    # The weight and then the states, of which the adaptive rules keep their squares last.
    cdef Index count = 1 if step.rule == SGD else 3 if step.rule == ADAM or step.rule == FTRL else 2
    cdef Index squares = count - 1 if step.rule != SGD and step.rule != MOMENTUM else -1
    cdef uint16_t* tables[3]
    cdef Index widths[3]
    tables[:] = [<uint16_t*>rows.weight, <uint16_t*>rows.states[0], <uint16_t*>rows.states[1]]
    widths[:] = [width, 1 if step.rule == GROUP_ADAGRAD else width, width]
    cdef Rows copies = rows[0]
    copies.dtype, copies.grad, copies.weight = FLOAT32, <char*>(wide + 3 * room), <char*>wide
    copies.states[0], copies.states[1] = <char*>(wide + room), <char*>(wide + 2 * room)
    copies.ids = NULL
    while begin < end:
        stop = min(end, begin + block)
        widen_rows(wide + 3 * room, <const uint16_t*>rows.grad, width, NULL, begin, stop, 0)
        for k in range(count):
            widen_rows(wide + k * room, tables[k], widths[k], rows.ids, begin, stop, end - 1)
            if k == squares:
                square_roots(wide + k * room, (stop - begin) * widths[k])
        update_rows(step, &copies, 0, stop - begin)
        for k in range(count):
            if step.stochastic:
                round_at_random(
                    wide + k * room, (stop - begin) * widths[k], k == squares,
                    (step.seed + k) * 0xBF58476D1CE4E5B9ULL, (first + begin) * widths[k],
                )
            narrow_rows(tables[k], wide + k * room, widths[k], rows.ids, begin, stop)
        begin = stop
    release(wide)
    return True
