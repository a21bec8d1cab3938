"""Linear algebra on the matrices in the last two axes. All axes before them are a batch."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxcy.base import MXNetError, one_of
from mxcy.numpy import _reductions as reductions
from mxcy.numpy._creation import eye
from mxcy.numpy._handles import apply
from mxcy.numpy._host import hosted, on_host
from mxcy.numpy._operands import Array, ArrayLike, Axes, as_array, as_real, converted, promoted, shaped, stretched
from mxcy.numpy._products import dot
from mxcy.numpy._shapes import moveaxis, swapaxes
from mxcy.numpy._ufuncs import select_where
from mxcy.ops.linalg import Det, Gelqf, Inverse, Potrf, SLogDet, Syevd
from mxcy.ops.reduce import Norm
from mxcy.ops.systems import Solve, Svd

__all__ = [
    "cholesky",
    "cond",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matrix_power",
    "matrix_rank",
    "multi_dot",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "tensorinv",
    "tensorsolve",
]

cond, lstsq, matrix_rank = hosted(np.linalg.cond), hosted(np.linalg.lstsq), hosted(np.linalg.matrix_rank)


def _transposed(matrices: Array) -> Array:
    return swapaxes(matrices, -1, -2)


def _vector_norm(x: Array, ord: Any, axes: tuple[int, ...]) -> Array:
    if isinstance(ord, str):
        raise ValueError(f"Vectors have no norm {ord!r}.")
    if ord in (None, 1, 2):
        return apply(Norm(int(ord or 2), axes, None, True), x) if axes else abs(x)
    if math.isinf(ord):
        return (reductions.max if ord > 0 else reductions.min)(abs(x), axes, True)
    if ord == 0:
        return (x != 0).sum(axes, x.dtype, keepdims=True)
    return (abs(x) ** ord).sum(axes, keepdims=True) ** (1 / ord)


def _matrix_norm(x: Array, ord: Any, axes: tuple[int, ...]) -> Array:
    if ord in (None, "fro"):
        return _vector_norm(x, 2, axes)
    if ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f"Matrices have no norm {ord!r}.")
    reduce = reductions.sum if ord == "nuc" else reductions.max if ord > 0 else reductions.min
    if ord in ("nuc", 2, -2):
        return reduce(svd(moveaxis(x, axes, (-2, -1)))[1], -1)
    summed, other = axes[::-1] if math.isinf(ord) else axes
    return reduce(abs(x).sum(summed, keepdims=True), other)


def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """Return the norm of the vectors along one `axis`, or of the matrices along two. `ord` is as in NumPy."""
    x = as_real(x)
    axes = reductions.axes_of(x, axis)
    if len(axes) > 2 and (ord is not None or axis is not None):
        raise ValueError(f"A norm is taken along one axis or two, and not along {len(axes)}.")
    found = (_matrix_norm if len(axes) == 2 else _vector_norm)(x, ord, axes)
    return shaped(found, reductions.reduced_shape(x.shape, axes, keepdims))


def cholesky(a: ArrayLike) -> Array:
    """Return the lower triangular L with `L @ L.T = a`, for a positive definite `a`."""
    return apply(Potrf(), as_real(a))


def det(a: ArrayLike) -> Array:
    """Return the determinants."""
    a = as_real(a)
    return shaped(apply(Det(), a), a.shape[:-2])


def slogdet(a: ArrayLike) -> tuple[Array, ...]:
    """Return the signs of the determinants, and the logarithms of their absolute values."""
    a = as_real(a)
    return tuple([shaped(each, a.shape[:-2]) for each in apply(SLogDet(), a)])


def inv(a: ArrayLike) -> Array:
    """Return the inverses. A singular matrix is an error."""
    return apply(Inverse(), as_real(a))


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the x with `a @ x = b`. With one axis fewer than `a`, or only one, `b` holds vectors."""
    a, b = promoted(a, b, real=True)
    if b.ndim in (1, a.ndim - 1) and b.shape[-1:] == a.shape[-1:] and b.shape[:-1] in ((), a.shape[:-2]):
        return solve(a, stretched(b, a.shape[:-1])[..., None])[..., 0]
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return apply(Solve(), *(stretched(x, batch + x.shape[-2:]) for x in (a, b)))


def svd(a: ArrayLike, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """Return u, the falling singular values s, and v with `a = u * s @ v`, or without `compute_uv` only s.

    As in MXNet, and unlike in NumPy, u and v are square only with `full_matrices`, and then have no gradient.
    """
    if full_matrices and compute_uv:
        return on_host(np.linalg.svd, as_real(a))
    factors = apply(Svd(), as_real(a))
    return tuple(factors) if compute_uv else factors[1]


def pinv(a: ArrayLike, rcond: ArrayLike = 1e-15, hermitian: bool = False) -> Array:
    """Return the pseudo-inverses. Singular values up to `rcond` times the largest count as zero.

    `hermitian` only promises that `a` is symmetric.
    """
    u, s, v = svd(a)
    kept = s > s[..., :1] * converted(as_array(rcond, s.ctx), s.dtype)[..., None]
    return _transposed(u * (kept / select_where(kept, s, 1))[..., None, :] @ v)


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """Return q with orthonormal columns and the upper triangular r with `q @ r = a`. `mode` is as in NumPy."""
    a = as_real(a)
    if mode != "reduced" or a.ndim < 2 or a.shape[-2] < a.shape[-1]:
        return on_host(np.linalg.qr, a, mode)
    return tuple(map(_transposed, apply(Gelqf(), _transposed(a))))


def eigh(a: ArrayLike, UPLO: str = "L") -> tuple[Array, Array]:
    """Return a symmetric matrix's rising eigenvalues, and its eigenvectors as columns. One triangle is read."""
    a = as_real(a)
    rows, values = apply(Syevd(), a if one_of("UPLO", UPLO, ("L", "U")) == "L" else _transposed(a))
    return values, _transposed(rows)


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Array:
    """Return the eigenvalues that `eigh` does."""
    return eigh(a, UPLO)[0]


def eig(a: ArrayLike) -> tuple[Array, Array]:
    """Return the eigenvalues, and the eigenvectors as columns. They must be real, and have no gradient."""

    def eig(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Later versions of NumPy give real eigenvalues a complex type too.
        values, vectors = np.linalg.eig(matrices)
        if values.imag.any():
            raise MXNetError("Some eigenvalues are complex, which arrays cannot hold. Use numpy.linalg on x.asnumpy().")
        return values.real, vectors.real

    values, vectors = on_host(eig, as_real(a))
    return values, vectors


def eigvals(a: ArrayLike) -> Array:
    """Return the eigenvalues that `eig` does."""
    return eig(a)[0]


def matrix_power(a: ArrayLike, n: int) -> Array:
    """Return the product of `n` copies of each square matrix, or for a negative `n` of its inverse."""
    a = inv(a) if n < 0 else as_array(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"Only square matrices have powers, and the shape is {a.shape}.")
    result = stretched(eye(a.shape[-1], dtype=a.dtype, ctx=a.ctx), a.shape)
    for digit in f"{abs(n):b}":
        result = result @ result @ a if digit == "1" else result @ result
    return result


def multi_dot(arrays: Sequence[ArrayLike]) -> Array:
    """Return the product of several matrices."""
    return functools.reduce(dot, arrays)


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """Return the inverse for `tensordot` over the first `ind` axes."""
    a = as_real(a)
    return inv(a.reshape(math.prod(a.shape[:ind]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Return the x with `tensordot(a, x, x.ndim) = b`, after moving the `axes` of `a` to the end."""
    a, b = promoted(a, b, real=True)
    if axes is not None:
        a = moveaxis(a, axes, range(-len(axes), 0))
    return solve(a.reshape(b.size, -1), b.ravel()).reshape(a.shape[b.ndim :])
