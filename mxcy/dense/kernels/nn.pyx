"""Softmax along contiguous rows, and dropout's mask. The rest is made of other operators."""

import math

import numpy as np

from libc.math cimport log as log_of

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.functions cimport Function, apply_function, find_function, real_of, word_of
from mxcy.dense.kernels.lines cimport largest, total_of
from mxcy.dense.kernels.random cimport fill_unit

from mxcy._core.kernel import Expansion, expansion, kernel
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import as_type, computing_type, numpy_kernel, widened
from mxcy.ops import nn
from mxcy.ops.elementwise import Where, full_like
from mxcy.ops.operator import OPERATORS
from mxcy.ops.random import UNIFORM
from mxcy.ops.reduce import Max
from mxcy.ops.unary import exp, log, normal_cdf

cdef enum:
    MOST_ROWS = 256

cdef Function EXP = find_function("exp")


cdef hot_void softmax_rows(bint logarithmic, real* out, const real* data, Index rows, Index length) noexcept nogil:
    cdef real peaks[MOST_ROWS]
    cdef real peak, factor
    cdef Index row, i
    for row in range(rows):
        peak = peaks[row] = largest(data + row * length, length)
        for i in range(row * length, (row + 1) * length):
            out[i] = data[i] - peak
    # One call for all rows, so that short ones are vectorised too.
    apply_function(&EXP, out, out, rows * length)
    for row in range(rows):
        if logarithmic:
            peak, factor = peaks[row], <real>log_of(total_of(out + row * length, length))
            for i in range(row * length, (row + 1) * length):
                out[i] = (data[i] - peak) - factor
        else:
            factor = <real>(1 / total_of(out + row * length, length))
            for i in range(row * length, (row + 1) * length):
                out[i] *= factor


cdef hot_void gradient_rows(bint logarithmic, real* out, const real* grad, const real* result, Index rows,
                            Index length) noexcept nogil:
    cdef real total
    cdef Index row, i
    if logarithmic:
        apply_function(&EXP, out, <real*>result, rows * length)
    else:
        for i in range(rows * length):
            out[i] = grad[i] * result[i]
    for row in range(rows):
        if logarithmic:
            total = <real>total_of(grad + row * length, length)
            for i in range(row * length, (row + 1) * length):
                out[i] = grad[i] - out[i] * total
        else:
            total = <real>total_of(out + row * length, length)
            for i in range(row * length, (row + 1) * length):
                out[i] = result[i] * (grad[i] - total)


cdef void typed_rows(const Call* call, real* out, Index begin, Index end) noexcept nogil:
    cdef Index length = call.params[2], at = begin * length
    cdef const real* first = <real*>call.inputs[0].data + at
    if call.input_count == 1:
        softmax_rows(call.params[0], out + at, first, end - begin, length)
    else:
        gradient_rows(call.params[0], out + at, first, <real*>call.inputs[1].data + at, end - begin, length)


cdef void rows_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    if call.outputs[0].layout.dtype == FLOAT32:
        typed_rows(call, <float*>call.outputs[0].data, begin, end)
    else:
        typed_rows(call, <double*>call.outputs[0].data, begin, end)


cdef int run_rows(Call* call) noexcept nogil:
    parallel_for(call.params[1], min(<Index>MOST_ROWS, grain_for(2 * call.params[2])), rows_chunk, call)
    return 0


cdef object along_rows(op, tuple outputs, across):
    """Return the native kernel, or the expansion `across` where values along the axis are not neighbours."""
    out = outputs[0]
    axis = op.axis if op.axis >= 0 else op.axis + out.ndim
    if computing_type(out.dtype) != out.dtype:
        return widened(outputs)
    if not out.size:
        return native(run_rows, [0, 0, 0], 0)
    if math.prod(out.shape[axis + 1:]) != 1:
        return Expansion(across)
    return native(run_rows, [op.logarithmic, out.size // out.shape[axis], out.shape[axis]], out.size * 3)


def softmax_across(op, data):
    shifted = data - Max(op.axis, True)(data)
    powers = exp(shifted)
    return shifted - log(powers.sum(op.axis, True)) if op.logarithmic else powers / powers.sum(op.axis, True)


def softmax_with_options(op, data, *length):
    dtype = np.dtype(op.dtype or data.dtype)
    data, plain = as_type(data, computing_type(np.promote_types(dtype, data.dtype))), type(op)(op.axis)
    if op.temperature is not None:
        data = data / op.temperature
    if not length:
        return as_type(plain(data), dtype)
    within = nn.WithinLength(data.shape, op.axis)(*length)
    result = plain(Where()(within, data, full_like(data, -math.inf)))
    return as_type(Where()(within, result, full_like(data, 0)), dtype)


@kernel(nn.Normalizing)
def softmax(op, inputs, outputs):
    if op.temperature is not None or op.dtype is not None or op.use_length:
        return Expansion(softmax_with_options)
    return along_rows(op, outputs, softmax_across)


def gradient_across(op, grad, result):
    if op.logarithmic:
        return grad - exp(result) * grad.sum(op.axis, True)
    return result * (grad - (grad * result).sum(op.axis, True))


@kernel(nn.SoftmaxGradient)
def softmax_gradient(op, inputs, outputs):
    return along_rows(op, outputs, gradient_across)


@numpy_kernel(nn.WithinLength)
def within_length(op, length):
    others = list(op.shape)
    most = others.pop(op.axis)
    if (outside := length[~((length >= 0) & (length <= most))]).size:
        raise MXNetError(f"the length {outside[0]} is outside [0, {most}].")
    return np.moveaxis(np.arange(most) < length.reshape((*others, 1)), -1, op.axis)


@expansion(nn.LeakyReLU)
def leaky_relu(op, data, gamma=None):
    if op.act_type == "gelu":
        return data * normal_cdf(data)
    if op.act_type == "elu":
        return Where()(data > 0, data, OPERATORS["expm1"]()(data) * op.slope)
    if op.act_type == "selu":
        return op.replace(act_type="elu", slope=nn.SELU_SLOPE)(data) * nn.SELU_SCALE
    if op.act_type != "rrelu":
        return Where()(data > 0, data, data * (op.slope if gamma is None else op.aligned(gamma, data)))
    if op._training:
        slopes = data._apply(UNIFORM.draw(op.lower_bound, op.upper_bound, data.shape, data._spec.ctx, data.dtype), ())
    else:
        slopes = full_like(data, (op.lower_bound + op.upper_bound) / 2)
    return Where()(data > 0, data, data * slopes), slopes


@expansion(nn.Dropout)
def dropout(op, data):
    if not op.drops:
        return data
    draw = nn.DropoutMask(op.p, op.mask_shape(data.shape), data._spec.ctx, computing_type(np.dtype(data.dtype)))
    mask = as_type(data._apply(draw, ()), data.dtype)
    return data * mask, mask


cdef hot_void fill_mask(const Call* call, real* out, Index begin, Index end) noexcept nogil:
    cdef real p = <real>real_of(call.params[0]), kept = <real>(1 / (1 - real_of(call.params[0])))
    cdef Index i
    fill_unit(out + begin, call.seed, begin, end - begin)
    for i in range(begin, end):
        out[i] = kept if out[i] > p else 0


cdef void mask_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Call* call = <Call*>context
    if call.outputs[0].layout.dtype == FLOAT32:
        fill_mask(call, <float*>call.outputs[0].data, begin, end)
    else:
        fill_mask(call, <double*>call.outputs[0].data, begin, end)


cdef int run_mask(Call* call) noexcept nogil:
    parallel_for(call.outputs[0].layout.size, grain_for(1), mask_chunk, call)
    return 0


@kernel(nn.DropoutMask)
def dropout_mask(op, inputs, outputs):
    return native(run_mask, [word_of(op.p)], outputs[0].size * 1.5)
