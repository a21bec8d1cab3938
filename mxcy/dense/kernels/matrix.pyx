"""Dense products, in tiles that are spread over the thread pool. Large ones go to BLAS, and thin ones to our own loop.

A small result of long sums, such as a layer's weight gradient, is cut along the sums instead, and the parts are added.
"""

import math

import numpy as np

from mxcy._core.blas cimport held_gemm, hold_blas, load_blas, release_blas
from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, ceil_div, hot_void, real
from mxcy._core.storage cimport FLOAT32, Call
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.elementwise cimport encode_flat, run_program

from mxcy._core.kernel import Expansion, kernel
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import widened, with_numpy
from mxcy.ops.matrix import BatchDot, Dot, FullyConnected, PartialDots
from mxcy.ops.operator import OPERATORS

# A product is thin if its right factor or its result has at most this many values.
cdef Index THIN = 1 << 18

cdef extern from "thin_product.h" nogil:
    cdef cppclass ThinProduct[T]:
        Index m, n, k, a_row_step, a_step, b_step, b_column_step, c_row_step
        const T* a
        const T* b
        const T* bias
        T* c
        bint accumulate, symmetrize, has_successor
    bint thin_product[T](const ThinProduct[T]& product)

# The parameters. The program of the activation follows, if there is one.
cdef struct Product:
    Index pairs
    Index m
    Index n
    Index k
    Index transpose_a
    Index transpose_b
    Index tile_rows
    Index tile_columns
    Index tile_depth
    Index is_thin
    Index symmetrize
    Index has_activation


cdef void multiply_here(bint transpose_a, bint transpose_b, Index m, Index n, Index k, const real* a, Index a_stride,
                        const real* b, Index b_stride, bint accumulate, real* c, Index c_stride) noexcept nogil:
    cdef ThinProduct[real] block
    block.m, block.n, block.k, block.a, block.b, block.c, block.c_row_step = m, n, k, a, b, c, c_stride
    block.a_row_step, block.a_step = 1 if transpose_a else a_stride, a_stride if transpose_a else 1
    block.b_step, block.b_column_step = 1 if transpose_b else b_stride, b_stride if transpose_b else 1
    block.accumulate, block.symmetrize, block.has_successor = accumulate, False, False
    block.bias = NULL
    if m and not thin_product(block):
        held_gemm(transpose_a, transpose_b, m, n, k, a, a_stride, b, b_stride, <real>accumulate, c, c_stride)


cdef hot_void repeat_row(real* out, Index stride, const real* row, Index rows, Index columns) noexcept nogil:
    cdef Index i, j
    for i in range(rows):
        for j in range(columns):
            out[i * stride + j] = row[j]


cdef void multiply_block(const Product* p, bint transpose_a, bint symmetrize, Index pair, Index row, Index column,
                         Index first, const Call* call, real* out, bint accumulate) noexcept nogil:
    cdef ThinProduct[real] block
    block.m, block.n = min(p.tile_rows, p.m - row), min(p.tile_columns, p.n - column)
    block.k = min(p.tile_depth, p.k - first)
    block.a_row_step, block.a_step = 1 if transpose_a else p.k, p.m if transpose_a else 1
    block.b_step, block.b_column_step = 1 if p.transpose_b else p.n, p.k if p.transpose_b else 1
    block.a = <const real*>call.inputs[0].data + pair * p.m * p.k + row * block.a_row_step + first * block.a_step
    block.b = <const real*>call.inputs[1].data + pair * p.k * p.n + first * block.b_step + column * block.b_column_step
    block.c, block.c_row_step, block.accumulate = out, p.n, accumulate
    block.has_successor = pair + 1 < p.pairs and not accumulate and max(p.m, p.n, p.k) <= 64
    block.symmetrize = symmetrize
    block.bias = <const real*>call.inputs[2].data + column if call.input_count == 3 else NULL
    if p.is_thin and (block.m == p.m or not symmetrize) and thin_product(block):
        return
    if block.bias:
        repeat_row(out, p.n, <const real*>block.bias, block.m, block.n)
        accumulate = True
    if symmetrize:
        multiply_block(p, False, False, pair, row, column, first, call, out, accumulate)
        multiply_block(p, True, False, pair, row, column, first, call, out, True)
        return
    held_gemm(
        transpose_a, p.transpose_b, block.m, block.n, block.k, <const real*>block.a, p.m if transpose_a else p.k,
        <const real*>block.b, p.k if p.transpose_b else p.n, <real>accumulate, out, p.n,
    )


cdef void multiply_tile(Call* call, Index layer, Index row, Index column, real* out) noexcept nogil:
    cdef const Product* p = <const Product*>call.params
    cdef Index rows = min(p.tile_rows, p.m - row), columns = min(p.tile_columns, p.n - column), i
    cdef Index pair = layer if p.pairs > 1 else 0, first = 0 if p.pairs > 1 else layer * p.tile_depth
    out += (layer * p.m + row) * p.n + column
    multiply_block(p, p.transpose_a, p.symmetrize, pair, row, column, first, call, out, False)
    if not p.has_activation:
        return
    if columns == p.n:
        rows, columns = 1, rows * columns
    cdef char* values
    for i in range(rows):
        values = <char*>(out + i * p.n)
        run_program(call, <const Index*>(p + 1), &values, &values, columns)


cdef void multiply_tiles(void* context, Index begin, Index end) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef const Product* p = <const Product*>call.params
    cdef Index across = ceil_div(p.n, p.tile_columns), tiles = across * ceil_div(p.m, p.tile_rows), item, row, column
    for item in range(begin, end):
        row, column = item % tiles // across * p.tile_rows, item % across * p.tile_columns
        if call.outputs[0].layout.dtype == FLOAT32:
            multiply_tile(call, item // tiles, row, column, <float*>call.outputs[0].data)
        else:
            multiply_tile(call, item // tiles, row, column, <double*>call.outputs[0].data)


cdef int multiply(Call* call) noexcept nogil:
    """The output has a layer for each pair of matrices, or for each part of one pair's sums."""
    cdef const Product* p = <const Product*>call.params
    cdef Index layers = p.pairs * max(1, ceil_div(p.k, p.tile_depth))
    cdef Index tiles = layers * ceil_div(p.m, p.tile_rows) * ceil_div(p.n, p.tile_columns)
    hold_blas()
    parallel_for(tiles, grain_for(p.tile_rows * p.tile_columns * p.tile_depth // 64), multiply_tiles, call)
    release_blas()
    return 0


def tile_shape(m, n, k, count):
    """Halve the longer side while tiles are worth a hand-off, and large enough to repay the packing of them."""
    rows, columns = max(1, m), max(1, n)
    while count < 64:
        # A thin product is bound by memory, as if it were eight values thick.
        work = max(rows, 8) * max(columns, 8) * max(k, 8)
        longer = max(rows, columns)
        if work < 2 ** 21 or longer < (64 if count < 2 else 192 if count < 8 else 1024):
            break
        half = (longer + 95) // 96 * 48
        rows, columns, count = (half, columns, count * 2) if rows >= columns else (rows, half, count * 2)
    return rows, columns


cdef object product(op, outputs, pairs, m, n, k, transpose_a, transpose_b, parts=1):
    dtype = outputs[0].dtype
    if dtype == np.float16:
        return widened(outputs)
    if max(m, n, k) >= 2 ** 31:
        raise MXNetError(f"A product of {m} x {k} and {k} x {n} is too large: each length must be below 2**31.")
    load_blas()
    depth = max(1, ceil_div(k, parts))
    activation = op.attributes.get("_activation")
    params = [pairs, m, n, k, transpose_a, transpose_b, *tile_shape(m, n, depth, pairs * parts), depth]
    params += [min(n * k, m * n) <= THIN, op.attributes.get("_symmetrize", False), activation is not None]
    if activation:
        params += encode_flat(OPERATORS[activation](), [dtype], [dtype])
    return native(multiply, params, pairs * (200 + m * n * k * 0.03 + (m * n + m * k + n * k) * 0.2))


def integer_dot(op, lhs, rhs):
    return np.tensordot(lhs, rhs, (0 if op.transpose_a else -1, -1 if op.transpose_b else 0))


def integer_batch_dot(op, lhs, rhs):
    return (lhs.mT if op.transpose_a else lhs) @ (rhs.mT if op.transpose_b else rhs)


@kernel(Dot)
def dot(op, inputs, outputs):
    if outputs[0].dtype.kind != "f":
        return with_numpy(integer_dot)
    m, n, k = op.sizes(inputs[0].shape, inputs[1].shape)
    if k == 1:
        return Expansion(lambda op, lhs, rhs: (lhs.reshape((m, 1)) * rhs.reshape((1, n))).reshape(outputs[0].shape))
    parts = min(8, k // 512, 2 * THIN // max(1, m * n))
    if parts > 1 and k >= 2 * max(m, n) and max(m, 8) * max(n, 8) * k >= 2 ** 22 and outputs[0].dtype.itemsize > 2:
        in_parts = PartialDots(op.transpose_a, op.transpose_b, parts=ceil_div(k, ceil_div(k, parts)))
        return Expansion(lambda op, lhs, rhs: in_parts(lhs, rhs).sum(0).reshape(outputs[0].shape))
    return product(op, outputs, 1, m, n, k, op.transpose_a, op.transpose_b)


@kernel(PartialDots)
def partial_dots(op, inputs, outputs):
    m, n, k = op.sizes(inputs[0].shape, inputs[1].shape)
    return product(op, outputs, 1, m, n, k, op.transpose_a, op.transpose_b, op.parts)


@kernel(BatchDot)
def batch_dot(op, inputs, outputs):
    if outputs[0].dtype.kind != "f":
        return with_numpy(integer_batch_dot)
    *leading, m, n = outputs[0].shape
    k = inputs[0].shape[len(leading) + (not op.transpose_a)]
    return product(op, outputs, math.prod(leading), m, n, k, op.transpose_a, op.transpose_b)


@kernel(FullyConnected)
def fully_connected(op, inputs, outputs):
    if outputs[0].dtype.kind != "f":
        raise MXNetError(f"FullyConnected: needs floating-point inputs, not {outputs[0].dtype}.")
    leading, features = op.split(inputs[0].shape)
    return product(op, outputs, 1, math.prod(leading), op.num_hidden, features, False, True)
