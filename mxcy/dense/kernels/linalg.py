"""Factorisations, which are LAPACK's, through NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy._core.blas import prepare_blas
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import computing_type, numpy_kernel
from mxcy.ops.linalg import Cofactors, Det, Gelqf, Inverse, Potrf, SLogDet, Syevd, Trsm
from mxcy.ops.operator import Operator
from mxcy.ops.systems import Solve, Svd

# Smaller systems are solved as one batch, which saves more than it costs to treat their triangles as full matrices.
_LARGE_SIDE = 32


def _lapack_kernel(operator_class: type[Operator], failure: str) -> Callable[[Callable[..., Any]], Any]:
    """Like `numpy_kernel`, with float16 widened, and with `failure` as the message when LAPACK gives up."""

    def register(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def run(op: Operator, *arrays: np.ndarray) -> Any:
            try:
                return function(op, *(array.astype(computing_type(array.dtype), copy=False) for array in arrays))
            except np.linalg.LinAlgError:
                raise MXNetError(failure) from None

        return numpy_kernel(operator_class)(run)

    return register


def _transposed(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)


@_lapack_kernel(Potrf, "a matrix is not positive definite.")
def potrf(op: Potrf, matrices: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(matrices) if op.lower else _transposed(np.linalg.cholesky(_transposed(matrices)))


@_lapack_kernel(Trsm, "a triangle has a zero on its diagonal, and so is singular.")
def trsm(op: Trsm, triangles: np.ndarray, other: np.ndarray) -> np.ndarray:
    lower = op.lower
    if op.transpose != op.rightside:
        triangles, lower = _transposed(triangles), not lower
    targets = (_transposed(other) if op.rightside else other) * op.alpha
    if isinstance(triangles, np.ndarray) and triangles.shape[-1] >= _LARGE_SIDE and targets.size:
        prepare_blas()
        from scipy.linalg import solve_triangular

        for at in np.ndindex(triangles.shape[:-2]):
            targets[at] = solve_triangular(triangles[at], targets[at], lower=lower, check_finite=False)
    elif lower:
        # Reversed, it is an upper triangle, in which pivoting moves no row.
        targets = np.linalg.solve(np.triu(triangles[..., ::-1, ::-1]), targets[..., ::-1, :])[..., ::-1, :]
    else:
        targets = np.linalg.solve(np.triu(triangles), targets)
    return _transposed(targets) if op.rightside else targets


@_lapack_kernel(Inverse, "a matrix is singular, and has no inverse.")
def inverse(op: Inverse, matrices: np.ndarray) -> np.ndarray:
    return np.linalg.inv(matrices)


@_lapack_kernel(Det, "the determinant could not be computed.")
def det(op: Det, matrices: np.ndarray) -> np.ndarray:
    return np.linalg.det(matrices)


@_lapack_kernel(SLogDet, "the determinant could not be computed.")
def slogdet(op: SLogDet, matrices: np.ndarray) -> Any:
    return np.linalg.slogdet(matrices)


@_lapack_kernel(Cofactors, "a singular matrix holds values that are not finite.")
def cofactors(op: Cofactors, matrices: np.ndarray) -> np.ndarray:
    determinants = np.linalg.det(matrices)[..., None, None]
    if (determinants != 0).all():
        return determinants * _transposed(np.linalg.inv(matrices))
    left, values, right = np.linalg.svd(matrices)
    numbers = np.arange(values.shape[-1], like=values)
    others = np.where(numbers[:, None] == numbers, 1, values[..., None, :]).prod(-1)
    return np.linalg.det(left @ right)[..., None, None] * (left * others[..., None, :]) @ right


@_lapack_kernel(Gelqf, "the factorisation failed.")
def gelqf(op: Gelqf, matrices: np.ndarray) -> Any:
    return [_transposed(factor) for factor in np.linalg.qr(_transposed(matrices))]


@_lapack_kernel(Syevd, "the eigenvalues did not converge. Are all values finite?")
def syevd(op: Syevd, matrices: np.ndarray) -> Any:
    values, columns = np.linalg.eigh(matrices)
    vectors = _transposed(columns)
    if vectors.size:
        vectors = vectors * np.sign(np.take_along_axis(vectors, np.abs(vectors).argmax(-1)[..., None], -1))
    return vectors, values


@_lapack_kernel(Solve, "a matrix is singular.")
def solve(op: Solve, matrices: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrices, targets)


@_lapack_kernel(Svd, "the singular values did not converge. Are all values finite?")
def svd(op: Svd, matrices: np.ndarray) -> Any:
    return np.linalg.svd(matrices, full_matrices=False)
