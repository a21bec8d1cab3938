"""Sampling. Uniform and normal values fill large tables, and so are made in place, on all threads."""

import math

import numpy as np

from libc.math cimport M_PI
from libc.stdint cimport uint16_t, uint64_t
from libcpp.cmath cimport sqrt

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, float_to_half, hot_void, real
from mxcy._core.storage cimport FLOAT16, FLOAT32, Call
from mxcy._core.threads cimport parallel_for
from mxcy.dense.kernels.functions cimport Function, apply_function, find_function

from mxcy._core.kernel import expansion, kernel
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops import random
from mxcy.ops.random import Draw, DrawEach, DrawLike, Multinomial, RandInt, Shuffle
from mxcy.ops.view import View

cdef enum:
    PAIRS = 512
    BLOCK = 2 * PAIRS

cdef Function LOG = find_function("log"), SIN = find_function("sin"), COS = find_function("cos")


cdef hot_void uniform_block(const Call* call, real* out, Index first, Index count) noexcept nogil:
    cdef real low = <real>call.scalars[0].real, high = <real>call.scalars[1].real, value
    cdef Index i
    fill_unit(out, call.seed, first, count)
    for i in range(count):
        # What rounds up to `high` goes to `low`, which rounding reaches from one side only.
        value = (low - low * out[i]) + high * out[i]
        out[i] = value if (low <= value) & (value < high) else low


cdef hot_void normal_block(real* out, uint64_t seed, Index first, Index count, real loc, real scale) noexcept nogil:
    """The Box-Muller transform: a radius and an angle give two values."""
    cdef real radii[PAIRS]
    cdef real angles[PAIRS]
    cdef Index pairs = (count + 1) // 2, i
    fill_unit(&radii[0], seed, first, pairs)
    fill_unit(&angles[0], seed, first + pairs, pairs)
    apply_function(&LOG, &radii[0], &radii[0], pairs)
    for i in range(pairs):
        radii[i] = scale * sqrt(<real>-2 * radii[i])
        angles[i] *= <real>(2 * M_PI)
    apply_function(&COS, out, &angles[0], pairs)
    apply_function(&SIN, out + pairs, &angles[0], count - pairs)
    for i in range(pairs):
        out[i] = loc + radii[i] * out[i]
    for i in range(count - pairs):
        out[pairs + i] = loc + radii[i] * out[pairs + i]


cdef void fill_normal(real* out, uint64_t seed, Index first, Index count) noexcept nogil:
    cdef Index done = 0
    while done < count:
        normal_block(out + done, seed, first + done, min(<Index>BLOCK, count - done), <real>0, <real>1)
        done += BLOCK


cdef void draw_block(const Call* call, real* out, Index first, Index count) noexcept nogil:
    if call.params[0]:
        uniform_block(call, out, first, count)
    else:
        normal_block(out, call.seed, first, count, <real>call.scalars[0].real, <real>call.scalars[1].real)


cdef void draw_halves(const Call* call, uint16_t* out, Index first, Index count) noexcept nogil:
    cdef float values[BLOCK]
    cdef uint16_t low = float_to_half(call.scalars[0].real), high = float_to_half(call.scalars[1].real)
    cdef Index i
    draw_block(call, &values[0], first, count)
    for i in range(count):
        out[i] = float_to_half(values[i])
        if call.params[0] and out[i] == high:
            out[i] = low


cdef void draw_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    cdef char* out = call.outputs[0].data
    cdef Index count
    while begin < end:
        count = min(<Index>BLOCK, end - begin)
        if call.outputs[0].layout.dtype == FLOAT16:
            draw_halves(call, <uint16_t*>out + begin, begin, count)
        elif call.outputs[0].layout.dtype == FLOAT32:
            draw_block(call, <float*>out + begin, begin, count)
        else:
            draw_block(call, <double*>out + begin, begin, count)
        begin += count


cdef int run_draw(Call* call) noexcept nogil:
    parallel_for(call.outputs[0].layout.size, 16 * BLOCK, draw_chunk, call)
    return 0


@kernel(random.UNIFORM.draw)
@kernel(random.NORMAL.draw)
def draw_in_place(op, inputs, outputs):
    return native(run_draw, [op.distribution is random.UNIFORM], outputs[0].size * 3)


def overdispersed_counts(rng, mu, alpha, size):
    """A Poisson count whose mean is itself gamma distributed. With `alpha` 0 that mean is just `mu`."""
    spread = np.where(alpha > 0, alpha, 1)
    return rng.poisson(mu * np.where(alpha > 0, rng.gamma(1 / spread, spread, size), 1), size)


SAMPLERS = {
    random.UNIFORM: lambda rng, low, high, size: rng.uniform(low, high, size),
    random.NORMAL: lambda rng, loc, scale, size: rng.normal(loc, scale, size),
    random.GAMMA: lambda rng, alpha, beta, size: rng.gamma(alpha, beta, size),
    random.EXPONENTIAL: lambda rng, lam, size: rng.exponential(1 / lam, size),
    random.POISSON: lambda rng, lam, size: rng.poisson(lam, size),
    random.NEGATIVE_BINOMIAL: lambda rng, k, p, size: rng.negative_binomial(k, p, size),
    random.GENERALIZED_NEGATIVE_BINOMIAL: overdispersed_counts,
}


@numpy_kernel(Draw)
def draw(op, rng):
    return SAMPLERS[op.distribution](rng, *op.scalars, op.shape)


@expansion(DrawLike, None)
def draw_like(op, data):
    drawn = data._apply(op.distribution.draw(*op.scalars, data.shape, data._spec.ctx, data.dtype), ())
    return drawn if data.ndim else View(())(drawn)


@numpy_kernel(DrawEach)
def draw_each(op, *parameters, rng):
    op.distribution.check(*parameters)
    shape, each = parameters[0].shape, op.shape or ()
    aligned = [values.astype(np.float64).reshape(shape + (1,) * len(each)) for values in parameters]
    drawn = np.asarray(SAMPLERS[op.distribution](rng, *aligned, shape + each), op.dtype or np.float32)
    if op.distribution is random.UNIFORM:
        return np.where(drawn < aligned[1].astype(drawn.dtype), drawn, aligned[0])
    return drawn


@numpy_kernel(RandInt)
def randint(op, rng):
    return rng.integers(op.low, op.high, op.shape, op.dtype or np.int32)


def count_at_most(ascending, values):
    """`np.searchsorted(side="right")` for each row, as one binary search over all rows."""
    length = ascending.shape[1]
    counts = np.zeros(values.shape, np.int64)
    for bit in reversed(range(length.bit_length())):
        probes = np.minimum(counts + 2 ** bit, length)
        counts = np.where(np.take_along_axis(ascending, probes - 1, 1) <= values, probes, counts)
    return counts


@numpy_kernel(Multinomial)
def multinomial(op, data, rng):
    *batch, classes = data.shape
    weights = data.reshape(-1, classes)
    bounds = np.cumsum(weights, 1, np.float64)
    totals = bounds[:, classes - 1:]
    valid = ((weights >= 0) & (totals > 0) & np.isfinite(totals)).all(1)
    if not valid.all():
        raise MXNetError(f"the probabilities in row {valid.argmin()} must be finite, not negative, and not all zero.")
    drawn = count_at_most(bounds / totals, rng.random((len(weights), math.prod(op.shape or ()))))
    if (inexact := drawn[drawn.astype(op.dtype) != drawn]).size:
        raise MXNetError(f"{op.dtype} cannot hold the position {inexact[0]}. Use dtype='int64'.")
    shape = (*batch, *(op.shape or ())) or (1,)
    if op.get_prob:
        return drawn.reshape(shape), np.log(np.take_along_axis(weights, drawn, 1)).reshape(shape)
    return drawn.reshape(shape)


@numpy_kernel(Shuffle)
def shuffle(op, data, rng):
    return data[rng.permutation(len(data))] if data.ndim else data
