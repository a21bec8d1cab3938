"""Products of vectors, matrices and tensors. Each comes down to one `dot` or `batch_dot`."""

import math
from typing import Any

import numpy as np

from mxcy.numpy._einsum import einsum
from mxcy.numpy._handles import apply
from mxcy.numpy._operands import (
    Array,
    ArrayLike,
    converted,
    into,
    normalize_axis_tuple,
    promoted,
    shaped,
    stretched,
)
from mxcy.numpy._shapes import ravel, stack
from mxcy.ops.matrix import BatchDot, Dot

__all__ = ["cross", "dot", "inner", "kron", "matmul", "outer", "tensordot", "vdot"]

_DOT, _BATCH_DOT = Dot(), BatchDot()


def _product(op: Any, lhs: Array, rhs: Array) -> Array:
    if lhs._spec.dtype.kind == "b":
        return apply(op, converted(lhs, np.int64), converted(rhs, np.int64)) > 0
    return apply(op, lhs, rhs)


def dot(a: ArrayLike, b: ArrayLike, out: Array | None = None) -> Array:
    """Sum the products along the last axis of `a` and the last but one of `b`, or its only one."""
    a, b = promoted(a, b)
    ranks = a._spec.ndim, b._spec.ndim
    if 0 in ranks or ranks[1] > 2:
        return into(out, a * b if 0 in ranks else tensordot(a, b, (-1, -2)))
    result = _product(_DOT, a, b)
    return into(out, shaped(result, ()) if ranks == (1, 1) else result)


def matmul(a: ArrayLike, b: ArrayLike, out: Array | None = None) -> Array:
    """Return `a @ b`: products of the matrices in the last two axes. The axes before them broadcast."""
    a, b = promoted(a, b)
    left, right = a._spec.shape, b._spec.shape
    if not (left and right):
        raise ValueError("matmul takes no scalars. Use * for those.")
    if len(left) == 1:
        return dot(a, b, out)
    if len(right) > 2 and left[:-2] != right[:-2]:
        batch = np.broadcast_shapes(left[:-2], right[:-2])
        a, b = stretched(a, batch + left[-2:]), stretched(b, batch + right[-2:])
    return into(out, _product(_BATCH_DOT if len(right) > 2 else _DOT, a, b))


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Array:
    """Sum the products along pairs of axes: two lists of them, or the last `axes` of `a` and the first of `b`."""
    a, b = promoted(a, b)
    named = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed = [normalize_axis_tuple(each, x.ndim) for each, x in zip(named, (a, b), strict=True)]
    if [a.shape[at] for at in summed[0]] != [b.shape[at] for at in summed[1]]:
        raise ValueError(f"The shapes {a.shape} and {b.shape} differ along the axes {axes}.")
    left = list(range(a.ndim))
    right = [summed[0][summed[1].index(at)] if at in summed[1] else a.ndim + at for at in range(b.ndim)]
    return einsum(a, left, b, right, [label for label in left + right if label not in summed[0]])


def inner(a: ArrayLike, b: ArrayLike) -> Array:
    """Sum the products along the last axis of each."""
    a, b = promoted(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def outer(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the matrix of the products of each value of `a` with each of `b`."""
    a, b = promoted(a, b)
    return shaped(a, (a.size, 1)) * ravel(b)


def vdot(a: ArrayLike, b: ArrayLike) -> Array:
    """Return `dot` of the flattened arrays."""
    return dot(*map(ravel, promoted(a, b)))


def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the Kronecker product: a copy of `b` in the place of each value of `a`, times that value."""
    a, b = promoted(a, b)
    pairs = list(zip((1,) * (b.ndim - a.ndim) + a.shape, (1,) * (a.ndim - b.ndim) + b.shape))
    lhs = shaped(a, tuple([length for blocks, _ in pairs for length in (blocks, 1)]))
    rhs = shaped(b, tuple([length for _, within in pairs for length in (1, within)]))
    return shaped(lhs * rhs, tuple(map(math.prod, pairs)))


def cross(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the cross products of the vectors of three values along the last axes."""
    a, b = promoted(a, b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise ValueError(f"cross needs last axes of the length 3, and got the shapes {a.shape} and {b.shape}.")
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], -1)
