"""One recurrent layer's loop over time in float32, forwards and backwards.

The recurrent weights are packed once. Each thread then takes some sequences through all steps, so that threads never
wait for each other. A sequence's arithmetic is the same whichever others share its thread.
"""

from libc.string cimport memcpy, memset

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport Index, ceil_div, hot_void
from mxcy._core.storage cimport Call, Tensor, scratch
from mxcy._core.threads cimport grain_for, parallel_for, thread_count

from mxcy.ops.rnn import GATES, kept_width

cdef extern from "recurrence.h" nogil:
    cdef struct StepProduct:
        Index rows, panels, depth, a_row_step, c_row_step, upcoming_bytes
        const float* a
        const float* b
        float* c
        bint descending
        const char* upcoming
    Index panel_width()
    void step_product(const StepProduct& product)

cdef extern from "exponential.h" nogil:
    float sigmoid "gate_sigmoid"(float x)
    float tanh "gate_tanh"(float x)

# In the order of `GATES`.
cdef enum:
    RELU, TANH, LSTM, GRU

cdef enum:
    LINE = 16  # Values in a cache line.
    MOST_ROWS = 48

# The parameters.
cdef struct Sizes:
    Index mode
    Index steps
    Index batch
    Index hidden
    Index sums  # Gates times hidden.
    Index kept
    Index descends  # Whether time runs down.
    Index backward
    Index keeps
    Index has_padding

cdef struct Pass:
    const Call* call
    const Sizes* sizes
    const Tensor* carried  # The first states, and then the weight.
    const float* active
    float* packed
    Index depth
    Index columns
    # A row for each sequence: the step's product, and then room for gates that are not kept.
    float* work
    Index work_step


cdef inline float* values(const Tensor* tensor, Index start) noexcept nogil:
    return <float*>tensor.data + start


cdef inline void copy(float* out, const float* source, Index count) noexcept nogil:
    memcpy(out, source, count * sizeof(float))


cdef inline void clear(float* out, Index count) noexcept nogil:
    memset(out, 0, count * sizeof(float))


cdef void pack_panels(void* context, Index begin, Index end) noexcept nogil:
    """Going forwards the product is with the weight's transpose."""
    cdef const Pass* p = <Pass*>context
    cdef const float* weight = values(p.carried + 1 + (p.sizes.mode == LSTM), 0)
    cdef Index width = panel_width(), depth = p.depth, panel, first, count, block, i, j
    cdef float* out
    for panel in range(begin, end):
        first, out = panel * width, p.packed + panel * width * depth
        count = min(width, p.columns - first)
        if count < width:
            clear(out, width * depth)
        if p.sizes.backward:
            for i in range(depth):
                copy(out + i * width, weight + i * p.columns + first, count)
            continue
        # Eight rows at a time stay in the first-level cache, whatever their distance.
        for block in range(0, count, 8):
            for i in range(depth):
                if block + 8 <= count:
                    for j in range(8):
                        out[i * width + block + j] = weight[(first + block + j) * depth + i]
                else:
                    for j in range(block, count):
                        out[i * width + j] = weight[(first + j) * depth + i]


# Each loop below touches few arrays, so that the compiler can check them for overlap and use vectors.

cdef hot_void advance(Index mode, Index n, const float* given, const float* recalled, const float* bias, float* state,
                      float* cell, float* kept) noexcept nogil:
    """Take one sequence a step further, from the two shares of its gates."""
    cdef Index j
    if mode == LSTM:
        for j in range(2 * n):
            kept[j] = sigmoid(given[j] + recalled[j] + bias[j])
        for j in range(2 * n, 3 * n):
            kept[j] = tanh(given[j] + recalled[j] + bias[j])
        for j in range(3 * n, 4 * n):
            kept[j] = sigmoid(given[j] + recalled[j] + bias[j])
        copy(kept + 4 * n, cell, n)
        for j in range(n):
            cell[j] = kept[n + j] * cell[j] + kept[j] * kept[2 * n + j]
        for j in range(n):
            state[j] = kept[3 * n + j] * tanh(cell[j])
    elif mode == GRU:
        for j in range(2 * n):
            kept[j] = sigmoid(given[j] + recalled[j] + bias[j])
        for j in range(n):
            kept[3 * n + j] = recalled[2 * n + j] + bias[2 * n + j]
        for j in range(n):
            kept[2 * n + j] = tanh(given[2 * n + j] + kept[j] * kept[3 * n + j])
        for j in range(n):
            state[j] = kept[2 * n + j] + kept[n + j] * (state[j] - kept[2 * n + j])
    else:
        for j in range(n):
            state[j] = given[j] + recalled[j] + bias[j]
        if mode == TANH:
            for j in range(n):
                state[j] = tanh(state[j])
        else:
            for j in range(n):
                state[j] = 0 if state[j] < 0 else state[j]
        copy(kept, state, n)


cdef hot_void retreat(Index mode, Index n, const float* grad, const float* previous, const float* kept, float* state,
                      float* cell, float* sums, float* recalled) noexcept nogil:
    """Take one sequence's gradients a step back. `state` is left with what does not pass through the weight."""
    cdef Index j
    cdef float one = 1
    for j in range(n):
        state[j] += grad[j]
    if mode == LSTM:
        # The place of the output gate's gradient first holds the squashed cell.
        for j in range(n):
            sums[3 * n + j] = tanh(kept[n + j] * kept[4 * n + j] + kept[j] * kept[2 * n + j])
        for j in range(n):
            cell[j] += state[j] * kept[3 * n + j] * (one - sums[3 * n + j] * sums[3 * n + j])
        for j in range(n):
            sums[3 * n + j] *= state[j] * kept[3 * n + j] * (one - kept[3 * n + j])
        for j in range(n):
            sums[j] = cell[j] * kept[2 * n + j] * kept[j] * (one - kept[j])
        for j in range(n):
            sums[2 * n + j] = cell[j] * kept[j] * (one - kept[2 * n + j] * kept[2 * n + j])
        for j in range(n):
            cell[j] *= kept[n + j]
            sums[n + j] = cell[j] * kept[4 * n + j] * (one - kept[n + j])
    elif mode == GRU:
        for j in range(n):
            sums[2 * n + j] = state[j] * (one - kept[n + j]) * (one - kept[2 * n + j] * kept[2 * n + j])
        for j in range(n):
            recalled[2 * n + j] = sums[2 * n + j] * kept[j]
        for j in range(n):
            sums[j] = recalled[2 * n + j] * kept[3 * n + j] * (one - kept[j])
        for j in range(n):
            state[j] *= kept[n + j]
        for j in range(n):
            sums[n + j] = state[j] * (previous[j] - kept[2 * n + j]) * (one - kept[n + j])
        copy(recalled, sums, 2 * n)
        return
    elif mode == TANH:
        for j in range(n):
            sums[j] = state[j] * (one - kept[j] * kept[j])
    else:
        for j in range(n):
            sums[j] = state[j] * <float>(kept[j] > 0)
    clear(state, n)


cdef hot_void add_to(float* total, const float* addend, Index n) noexcept nogil:
    cdef Index j
    for j in range(n):
        total[j] += addend[j]


cdef void step_forward(const Pass* p, StepProduct* product, Index at, Index first) noexcept nogil:
    """`at` counts the rows of all steps up to that of the sequence `first`."""
    cdef const Sizes* s = p.sizes
    cdef const Tensor* results = p.call.outputs
    cdef const Tensor* reserve = results + 2 + (s.mode == LSTM)
    cdef const float* given = values(p.call.inputs, at * s.sums)
    cdef Index n = s.hidden, i
    cdef float* state
    cdef float* kept
    product.a, product.a_row_step = values(results + 1, first * n), n
    product.upcoming, product.upcoming_bytes = <const char*>given, product.rows * s.sums * sizeof(float)
    step_product(product[0])
    for i in range(product.rows):
        state, kept = values(results + 1, (first + i) * n), product.c + p.work_step - s.kept
        if s.keeps:
            copy(values(reserve, (at + i) * n), state, n)
            kept = values(reserve + 1, (at + i) * s.kept)
        if p.active and not p.active[at + i]:
            clear(values(results, (at + i) * n), n)
            clear(kept, s.kept)
            continue
        advance(s.mode, n, given + i * s.sums, product.c + i * p.work_step, values(p.call.inputs + 1, 0), state,
                values(results + 1 + (s.mode == LSTM), (first + i) * n), kept)
        copy(values(results, (at + i) * n), state, n)


cdef void step_backward(const Pass* p, StepProduct* product, Index at, Index first, bint is_last) noexcept nogil:
    cdef const Sizes* s = p.sizes
    cdef const Tensor* given = p.call.inputs
    cdef const Tensor* results = p.call.outputs
    cdef float* sums = values(results, at * s.sums)
    cdef float* recalled = values(results + 2, at * s.sums) if s.mode == GRU else sums
    cdef Index n = s.hidden, following = at if is_last else at - s.batch if s.descends else at + s.batch, i
    for i in range(product.rows):
        if p.active and not p.active[at + i]:
            clear(sums + i * s.sums, s.sums)
            clear(recalled + i * s.sums, s.sums)
            continue
        retreat(s.mode, n, values(given, (at + i) * n), values(given + 1, (at + i) * n),
                values(given + 2, (at + i) * s.kept), values(results + 1, (first + i) * n),
                values(results + 1 + (s.mode == LSTM), (first + i) * n), sums + i * s.sums, recalled + i * s.sums)
    product.a, product.a_row_step = recalled, s.sums
    product.upcoming = <const char*>values(given + 2, following * s.kept)
    product.upcoming_bytes = product.rows * s.kept * sizeof(float)
    step_product(product[0])
    for i in range(product.rows):
        add_to(values(results + 1, (first + i) * n), product.c + i * p.work_step, n)


cdef void run_sequences(void* context, Index first, Index end) noexcept nogil:
    """The states change in the outputs that are to hold their last values."""
    cdef const Pass* p = <Pass*>context
    cdef const Sizes* s = p.sizes
    cdef Index done, at, start = first * s.hidden
    cdef StepProduct product
    product.rows, product.panels, product.depth = end - first, ceil_div(p.columns, panel_width()), p.depth
    product.b, product.c, product.c_row_step = p.packed, p.work + first * p.work_step, p.work_step
    for at in range(1 + (s.mode == LSTM)):
        copy(values(p.call.outputs + 1 + at, start), values(p.carried + at, start), product.rows * s.hidden)
    for done in range(s.steps):
        at, product.descending = (s.steps - 1 - done if s.descends else done) * s.batch + first, done % 2
        if s.backward:
            step_backward(p, &product, at, first, done + 1 == s.steps)
        else:
            step_forward(p, &product, at, first)


cdef int run_pass(Call* call) noexcept nogil:
    cdef const Sizes* s = <const Sizes*>call.params
    cdef Pass p
    if not s.batch:
        return 0
    p.call, p.sizes, p.carried = call, s, call.inputs + 2 + s.backward
    p.active = values(call.inputs + call.input_count - 1, 0) if s.has_padding else NULL
    p.depth, p.columns = s.sums if s.backward else s.hidden, s.hidden if s.backward else s.sums
    cdef Index panels = ceil_div(p.columns, panel_width()), padded = panels * panel_width()
    # An odd number of lines spreads the rows over the cache's sets.
    p.work_step = (ceil_div(padded + s.kept, LINE) | 1) * LINE
    p.packed = <float*>scratch(call, (padded * p.depth + LINE + s.batch * p.work_step) * sizeof(float))
    if not p.packed:
        return -1
    p.work = p.packed + ceil_div(padded * p.depth, LINE) * LINE
    parallel_for(panels, grain_for(panel_width() * p.depth), pack_panels, &p)
    # Every chunk reads all weights at every step, so there are as few as keep all threads equally busy.
    cdef Index chunks = thread_count() * ceil_div(s.batch, thread_count() * MOST_ROWS)
    cdef Index least = grain_for(s.steps * s.sums * (16 + s.hidden) // 32)
    parallel_for(s.batch, max(least, ceil_div(s.batch, chunks)), run_sequences, &p)
    release(p.packed)
    return 0


def native_pass(op, backward, shape):
    """Return the kernel of a `Recurrence`, or of its gradient, whose first output has `shape`."""
    mode, hidden = op.network.mode, op.network.state_size
    steps, batch, sums = shape[0], shape[1], GATES[mode] * hidden
    params = [list(GATES).index(mode), steps, batch, hidden, sums, kept_width(mode, hidden), op.reverse != backward]
    params += [backward, op.keeps, op.network.use_sequence_length]
    return native(run_pass, params, 500 + sums * (hidden + steps * batch * (2 + hidden * 0.03)))
