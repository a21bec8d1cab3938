"""The softmax cross-entropy of contiguous lines, and of a product.

A product is taken for a panel of examples at a time, in tiles that have a row for each of their classes. A first pass
gives each tile's peaks and totals. A second turns the tiles into errors, and multiplies those into the gradients.
"""

import numpy as np

from libc.math cimport INFINITY, floor, log
from libc.stdio cimport snprintf
from libc.string cimport memcpy, memset

from mxcy._core.blas cimport hold_blas, load_blas, release_blas
from mxcy._core.kernel cimport native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport MESSAGE_BYTES, Index, ceil_div, hot_void, real
from mxcy._core.storage cimport FLOAT32, FLOAT64, Call, Tensor, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.convert cimport convert
from mxcy.dense.kernels.functions cimport real_of, word_of
from mxcy.dense.kernels.lines cimport STRIP, exponentiate_strip, largest, softmax_exp, total_of
from mxcy.dense.kernels.matrix cimport multiply_here

from mxcy._core.kernel import expansion, kernel
from mxcy.ops.checked import CheckedIntegers
from mxcy.ops.composite import shaped
from mxcy.ops.cross_entropy import LinearCrossEntropy, LineLosses, TiledLosses, TiledLossGradients, output_shapes
from mxcy.ops.elementwise import Zeros

cdef enum:
    RUN = 1024
    PANEL = 3 * STRIP
    TILE = 120
    # Threads share out groups of tiles. Each group has its own part of the examples' gradient.
    MOST_GROUPS = 48
    # A panel's tiles are kept between the passes if they fit into this many bytes, and are else made twice.
    MOST_HELD = 64 << 20


cdef int check_integers(Call* call) noexcept nogil:
    """The parameters are the limit, whether there is padding, and the text of the error."""
    cdef Index* out = <Index*>call.outputs[0].data
    cdef double value
    cdef Index at
    convert(out, FLOAT64, call.inputs[0].data, call.inputs[0].layout.dtype, call.inputs[0].layout.size)
    for at in range(call.inputs[0].layout.size):
        value = real_of(out[at])
        if value < 0 and call.params[1]:
            out[at] = -1
        elif 0 <= value < call.params[0] and value == floor(value):
            out[at] = <Index>value
        else:
            snprintf(call.message, MESSAGE_BYTES, <const char*>(call.params + 2), value, <long>at)
            return -1
    return 0


@kernel(CheckedIntegers)
def checked_integers(op, inputs, outputs):
    text = np.frombuffer(op.complaint.encode().ljust(MESSAGE_BYTES, b"\0"), np.int64).tolist()
    return native(check_integers, [op.limit, op.padding, *text], outputs[0].size * 2)


# Lines

cdef hot_void line_losses(const Call* call, real* out, Index begin, Index end) noexcept nogil:
    cdef Index classes = call.params[0], line, label, run, first, count, i
    cdef double smoothing = real_of(call.params[1]), total
    cdef real powers[RUN]
    cdef const real* scores
    cdef real peak
    for line in range(begin, end):
        scores, label = <const real*>call.inputs[0].data + line * classes, (<const Index*>call.inputs[1].data)[line]
        out[line] = 0
        if label < 0:
            continue
        peak, total = largest(scores, classes), 0
        for run in range(ceil_div(classes, RUN)):
            first, count = run * RUN, min(<Index>RUN, classes - run * RUN)
            for i in range(count):
                powers[i] = softmax_exp(<real>(scores[first + i] - peak))
            total += total_of(<const real*>powers, count)
        total = log(total) + (peak - <double>scores[label])
        out[line] = total + smoothing * (scores[label] - total_of(scores, classes) / classes) if smoothing else total


cdef hot_void line_errors(const Call* call, real* errors, Index begin, Index end) noexcept nogil:
    cdef Index classes = call.params[0], line, label, i
    cdef double smoothing = real_of(call.params[1])
    cdef const real* scores
    cdef real* out
    cdef real peak, grad, factor, spread
    for line in range(begin, end):
        scores, label = <const real*>call.inputs[0].data + line * classes, (<const Index*>call.inputs[1].data)[line]
        out, grad = errors + line * classes, (<const real*>call.inputs[2].data)[line]
        if label < 0:
            memset(out, 0, classes * sizeof(real))
            continue
        peak = largest(scores, classes)
        for i in range(classes):
            out[i] = softmax_exp(<real>(scores[i] - peak))
        factor, spread = grad / total_of(<const real*>out, classes), grad * smoothing / classes
        for i in range(classes):
            out[i] = out[i] * factor - spread
        out[label] -= grad * (1 - smoothing)


cdef void lines_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    cdef char* out = call.outputs[0].data
    if call.input_count == 2 and call.outputs[0].layout.dtype == FLOAT32:
        line_losses(call, <float*>out, begin, end)
    elif call.input_count == 2:
        line_losses(call, <double*>out, begin, end)
    elif call.outputs[0].layout.dtype == FLOAT32:
        line_errors(call, <float*>out, begin, end)
    else:
        line_errors(call, <double*>out, begin, end)


cdef int run_lines(Call* call) noexcept nogil:
    parallel_for(call.inputs[1].layout.size, grain_for(call.params[0]), lines_chunk, call)
    return 0


@kernel(LineLosses)
def lines(op, inputs, outputs):
    data = inputs[0]
    if op.normalized or op.axis != data.ndim - 1 or data.ctx.device_type == "gpu":
        return None
    return native(run_lines, [data.shape[op.axis], word_of(op.smoothing)], data.size + inputs[1].size * 20)


# Products. The arrays of this structure hold the operator's type, unless they say otherwise.

cdef struct Sweep:
    bint is_single
    Index classes
    Index width
    Index tiles
    Index group_size
    double smoothing
    const char* weight
    const char* bias
    char* weight_grad  # Or NULL, and then there is no second pass.
    char* bias_grad
    bint wants_data_grad
    bint holds
    # The panel: its examples, their labels and their features.
    Index count
    Index rows[PANEL]
    Index labels[PANEL]
    char* data
    # `TILE` x `PANEL` scores for each tile, or without `holds` for each group.
    char* scores
    # `PANEL` values for each tile. Between the passes, the peaks become the factors that give the errors.
    char* peaks
    char* totals
    char* sums
    # `PANEL` values: each label's score, and each loss's gradient.
    char* picked
    char* grads
    # `PANEL` x `width` for each group.
    char* data_grads


cdef hot_void exponentiate_tile(const Sweep* sweep, Index tile, real* scores, bint records) noexcept nogil:
    cdef Index first = tile * TILE, classes = min(<Index>TILE, sweep.classes - first), i, j
    cdef real unused[2 * PANEL]
    cdef real* peaks = <real*>sweep.peaks + tile * PANEL if records else unused
    cdef real* totals = <real*>sweep.totals + tile * PANEL if records else unused + <Index>PANEL
    cdef real* sums = <real*>sweep.sums + tile * PANEL
    cdef real bias
    for i in range(classes if sweep.bias else 0):
        bias = (<const real*>sweep.bias)[first + i]
        for j in range(PANEL):
            scores[i * PANEL + j] += bias
    for j in range(sweep.count if records else 0):
        if <size_t>(sweep.labels[j] - first) < <size_t>classes:
            (<real*>sweep.picked)[j] = scores[(sweep.labels[j] - first) * PANEL + j]
    if records and sweep.smoothing:
        memset(sums, 0, PANEL * sizeof(real))
        for i in range(classes):
            for j in range(PANEL):
                sums[j] += scores[i * PANEL + j]
    for j in range(ceil_div(sweep.count, STRIP)):
        exponentiate_strip(scores + j * STRIP, classes, PANEL, peaks + j * STRIP, totals + j * STRIP)


cdef hot_void make_errors(const Sweep* sweep, Index tile, real* scores) noexcept nogil:
    cdef Index first = tile * TILE, classes = min(<Index>TILE, sweep.classes - first), i, j
    cdef const real* grads = <const real*>sweep.grads
    cdef real factors[PANEL]
    cdef real spread[PANEL]
    memcpy(factors, <real*>sweep.peaks + tile * PANEL, sizeof(factors))
    for j in range(PANEL):
        spread[j] = grads[j] * <real>(sweep.smoothing / sweep.classes)
    for i in range(classes):
        for j in range(PANEL):
            scores[i * PANEL + j] = scores[i * PANEL + j] * factors[j] - spread[j]
    for j in range(sweep.count):
        if <size_t>(sweep.labels[j] - first) < <size_t>classes:
            scores[(sweep.labels[j] - first) * PANEL + j] -= grads[j] * <real>(1 - sweep.smoothing)
    for i in range(classes if sweep.bias else 0):
        (<real*>sweep.bias_grad)[first + i] += total_of(<const real*>scores + i * PANEL, sweep.count)


cdef void pass_group(const Sweep* sweep, Index group, bint is_second, real* room) noexcept nogil:
    cdef Index width = sweep.width, tile, classes
    cdef const real* data = <const real*>sweep.data
    cdef const real* weight
    cdef real* scores
    for tile in range(group * sweep.group_size, min((group + 1) * sweep.group_size, sweep.tiles)):
        classes, weight = min(<Index>TILE, sweep.classes - tile * TILE), <const real*>sweep.weight + tile * TILE * width
        scores = room + (tile if sweep.holds else group) * TILE * PANEL
        if not (is_second and sweep.holds):
            # The turned features have zeros past the last example, so no stale value is left in the tile.
            multiply_here(
                False, False, classes, ceil_div(sweep.count, STRIP) * STRIP, width, weight, width,
                data + PANEL * width, PANEL, False, scores, PANEL,
            )
            exponentiate_tile(sweep, tile, scores, not is_second)
        if not is_second:
            continue
        make_errors(sweep, tile, scores)
        multiply_here(
            False, False, classes, width, sweep.count, scores, PANEL, data, width, True,
            <real*>sweep.weight_grad + tile * TILE * width, width,
        )
        if sweep.wants_data_grad:
            multiply_here(
                True, False, sweep.count, width, classes, scores, PANEL, weight, width, tile % sweep.group_size > 0,
                <real*>sweep.data_grads + group * PANEL * width, width,
            )


cdef void pass_any_group(const Sweep* sweep, Index group, bint is_second) noexcept nogil:
    if sweep.is_single:
        pass_group(sweep, group, is_second, <float*>sweep.scores)
    else:
        pass_group(sweep, group, is_second, <double*>sweep.scores)


cdef void first_pass(void* sweep, Index group, Index end) noexcept nogil:
    pass_any_group(<Sweep*>sweep, group, False)


cdef void second_pass(void* sweep, Index group, Index end) noexcept nogil:
    pass_any_group(<Sweep*>sweep, group, True)


cdef hot_void join_tiles(const Sweep* sweep, real* losses) noexcept nogil:
    """Write the panel's losses, unless they are NULL, and turn the tiles' peaks into their factors."""
    cdef real* factors = <real*>sweep.peaks
    cdef real peak[PANEL]
    cdef real share[PANEL]
    cdef double total[PANEL]
    cdef double mean, picked
    cdef Index tile, j
    for j in range(PANEL):
        peak[j], total[j] = -INFINITY, 0
    for tile in range(sweep.tiles):
        for j in range(PANEL):
            peak[j] = max(peak[j], factors[tile * PANEL + j])
    for tile in range(sweep.tiles):
        for j in range(PANEL):
            factors[tile * PANEL + j] = softmax_exp(<real>(factors[tile * PANEL + j] - peak[j]))
            total[j] += factors[tile * PANEL + j] * (<real*>sweep.totals)[tile * PANEL + j]
    for j in range(PANEL):
        share[j] = (<real*>sweep.grads)[j] / total[j] if j < sweep.count else 0
    for tile in range(sweep.tiles):
        for j in range(PANEL):
            factors[tile * PANEL + j] *= share[j]
    for j in range(sweep.count if losses else 0):
        picked, mean = (<real*>sweep.picked)[j], 0
        for tile in range(sweep.tiles if sweep.smoothing else 0):
            mean += (<real*>sweep.sums)[tile * PANEL + j] / sweep.classes
        total[j] = log(total[j]) + (peak[j] - picked)
        losses[sweep.rows[j]] = total[j] + sweep.smoothing * (picked - mean) if sweep.smoothing else total[j]


cdef void fill_panel(Sweep* sweep, const real* data, const real* grad) noexcept nogil:
    """The features are kept twice: as rows, and then as columns."""
    cdef Index width = sweep.width, i, j
    cdef real* rows = <real*>sweep.data
    for j in range(PANEL):
        (<real*>sweep.grads)[j] = 0 if j >= sweep.count else grad[sweep.rows[j]] if grad else 1
    for j in range(sweep.count):
        memcpy(rows + j * width, data + sweep.rows[j] * width, width * sizeof(real))
    for i in range(width):
        for j in range(PANEL):
            rows[(width + i) * PANEL + j] = rows[j * width + i] if j < sweep.count else 0


cdef hot_void add_groups(const Sweep* sweep, Index groups, real* data_grad) noexcept nogil:
    cdef Index width = sweep.width, group, i, j
    cdef const real* part
    cdef real* out
    for group in range(groups):
        for j in range(sweep.count):
            part, out = <real*>sweep.data_grads + (group * PANEL + j) * width, data_grad + sweep.rows[j] * width
            for i in range(width):
                out[i] += part[i]


cdef inline char* take_room(char** room, Index size) noexcept nogil:
    room[0] += size
    return room[0] - size


cdef inline void clear(Tensor* tensor) noexcept nogil:
    memset(tensor.data, 0, tensor.layout.size * tensor.layout.itemsize)


cdef int sweep_panels(Call* call, const real* grad, real* losses, Tensor* grads, bint wants_data_grad) noexcept nogil:
    """`grads` are the three gradients, or NULL. A `grad` of NULL stands for ones."""
    cdef const Index* labels = <const Index*>call.inputs[2].data
    cdef Sweep sweep
    sweep.is_single, sweep.smoothing = real is float, real_of(call.params[0])
    sweep.classes, sweep.width = call.inputs[1].layout.shape[0], call.inputs[1].layout.shape[1]
    sweep.tiles = ceil_div(sweep.classes, TILE)
    sweep.group_size = ceil_div(sweep.tiles, MOST_GROUPS)
    sweep.weight, sweep.bias = call.inputs[1].data, call.inputs[3].data if call.params[1] else NULL
    sweep.weight_grad, sweep.bias_grad = grads[1].data if grads else NULL, grads[2].data if grads else NULL
    sweep.wants_data_grad = wants_data_grad
    cdef Index groups = ceil_div(sweep.tiles, sweep.group_size), line = PANEL * sizeof(real), row = 0, at
    sweep.holds = grads != NULL and sweep.tiles * TILE * line <= MOST_HELD
    cdef Index lines_of_scores = (sweep.tiles if sweep.holds else groups) * TILE
    cdef Index small = (3 * sweep.tiles + 2) * line, parts = groups * sweep.width * line if wants_data_grad else 0
    cdef char* block = <char*>scratch(call, small + (lines_of_scores + 2 * sweep.width) * line + parts)
    cdef char* room = block
    if not block:
        return -1
    memset(block, 0, small)
    sweep.peaks, sweep.totals = take_room(&room, sweep.tiles * line), take_room(&room, sweep.tiles * line)
    sweep.sums, sweep.picked = take_room(&room, sweep.tiles * line), take_room(&room, line)
    sweep.grads, sweep.data = take_room(&room, line), take_room(&room, 2 * sweep.width * line)
    sweep.scores, sweep.data_grads = take_room(&room, lines_of_scores * line), take_room(&room, parts)
    for at in range(not wants_data_grad, 3 if grads else 0):
        clear(&grads[at])
    hold_blas()
    while row < call.inputs[2].layout.size:
        sweep.count = 0
        while row < call.inputs[2].layout.size and sweep.count < PANEL:
            sweep.rows[sweep.count], sweep.labels[sweep.count] = row, labels[row]
            sweep.count += labels[row] >= 0
            row += 1
        if not sweep.count:
            break
        fill_panel(&sweep, <const real*>call.inputs[0].data, grad)
        parallel_for(groups, 1, first_pass, &sweep)
        join_tiles(&sweep, losses)
        if grads:
            parallel_for(groups, 1, second_pass, &sweep)
        if wants_data_grad:
            add_groups(&sweep, groups, <real*>grads[0].data)
    release_blas()
    release(block)
    return 0


cdef int run_losses(Call* call) noexcept nogil:
    cdef Tensor* grads = &call.outputs[1] if call.output_count > 1 else NULL
    clear(call.outputs)
    if call.outputs[0].layout.dtype == FLOAT32:
        return sweep_panels(call, <float*>NULL, <float*>call.outputs[0].data, grads, grads != NULL)
    return sweep_panels(call, <double*>NULL, <double*>call.outputs[0].data, grads, grads != NULL)


cdef hot_void scale_into(real* out, const real* values, real factor, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        out[i] = values[i] * factor


cdef int find_gradients(Call* call, const real* grad) noexcept nogil:
    cdef const Index* labels = <const Index*>call.inputs[2].data
    cdef const Tensor* sums = &call.inputs[call.input_count - 3]
    cdef Index width = call.inputs[1].layout.shape[1], first = -1, row, at
    cdef bint is_uniform = True
    if not call.params[2]:
        return sweep_panels(call, grad, <real*>NULL, call.outputs, True)
    for row in range(call.inputs[2].layout.size):
        scale_into(
            <real*>call.outputs[0].data + row * width, <const real*>sums[0].data + row * width,
            <real>(grad[row] if labels[row] >= 0 else 0), width,
        )
        if labels[row] >= 0:
            first = row if first < 0 else first
            is_uniform &= grad[row] == grad[first]
    if not is_uniform:
        return sweep_panels(call, grad, <real*>NULL, call.outputs, False)
    for at in range(1, 3):
        scale_into(
            <real*>call.outputs[at].data, <const real*>sums[at].data, <real>(grad[first] if first >= 0 else 0),
            sums[at].layout.size,
        )
    return 0


cdef int run_gradients(Call* call) noexcept nogil:
    cdef const char* grad = call.inputs[3 + call.params[1]].data
    if call.outputs[0].layout.dtype == FLOAT32:
        return find_gradients(call, <const float*>grad)
    return find_gradients(call, <const double*>grad)


@kernel(TiledLosses)
def tiled_losses(op, inputs, outputs):
    load_blas()
    params = [word_of(op.smoothing), op.use_bias, bool(op.early)]
    cost = 1000 + max(inputs[0].shape[0], STRIP) * (inputs[1].size * 0.03 + inputs[1].shape[0]) * len(outputs)
    if isinstance(op, TiledLossGradients):
        return native(run_gradients, params, cost)
    return native(run_losses, params, cost)


@expansion(LinearCrossEntropy)
def linear_cross_entropy(op, data, weight, label, *bias):
    tiled = TiledLosses(op.label_smoothing, not op.no_bias, op.early(data))
    found = dict(zip(tiled.outputs, tiled.all_outputs(*op.settled((data, weight, label, *bias)))))
    shapes, ctx = output_shapes(data.shape, weight.shape, label.shape), data._spec.ctx
    return [
        shaped(found[name], shapes[name]) if name in found else data._apply(Zeros(shapes[name], ctx, data.dtype), ())
        for name in op.outputs
    ]
