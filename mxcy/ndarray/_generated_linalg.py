"""Operators on arrays. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from typing import Any

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray
from mxcy.ops.operator import OPERATORS

__all__ = [  # noqa: RUF022
    "extractdiag",
    "makediag",
    "extracttrian",
    "maketrian",
    "gemm",
    "gemm2",
    "syrk",
    "trmm",
    "trsm",
    "potrf",
    "potri",
    "inverse",
    "sumlogdiag",
    "det",
    "slogdet",
    "gelqf",
    "syevd",
]


def det(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the determinant of each square matrix."""
    return invoke(OPERATORS["_linalg_det"](), (A,), out)


def extractdiag(A: NDArray, offset: int = 0, out: Any = None, name: str | None = None) -> Any:
    """Return the diagonal of each square matrix that lies `offset` places above the main one."""
    return invoke(OPERATORS["_linalg_extractdiag"](offset=offset), (A,), out)


def extracttrian(A: NDArray, offset: int = 0, lower: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return a triangle of each square matrix as a vector: a lower one row by row, an upper one column by column.

    It starts at the diagonal `offset` and leads away from the main one. For `offset=0`, `lower` picks the side.
    """
    return invoke(OPERATORS["_linalg_extracttrian"](offset=offset, lower=lower), (A,), out)


def gelqf(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return Q with orthonormal rows and the lower triangular L with `L @ Q = A`. `A` has no more rows than columns."""
    return invoke(OPERATORS["_linalg_gelqf"](), (A,), out)


def gemm(
    A: NDArray,
    B: NDArray,
    C: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `alpha * A @ B + beta * C`, with the factors transposed as asked. The matrices' rows lie along `axis`."""
    return invoke(
        OPERATORS["_linalg_gemm"](transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, beta=beta, axis=axis),
        (A, B, C),
        out,
    )


def gemm2(
    A: NDArray,
    B: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    axis: int = -2,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `alpha * A @ B`, with the factors transposed as asked. The matrices' rows lie along `axis`."""
    return invoke(
        OPERATORS["_linalg_gemm2"](transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis),
        (A, B),
        out,
    )


def inverse(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse of each square matrix. A singular one is an error."""
    return invoke(OPERATORS["_linalg_inverse"](), (A,), out)


def makediag(A: NDArray, offset: int = 0, out: Any = None, name: str | None = None) -> Any:
    """Return square matrices of zeros, with the vectors of `A` on the diagonal `offset` places above the main one."""
    return invoke(OPERATORS["_linalg_makediag"](offset=offset), (A,), out)


def maketrian(A: NDArray, offset: int = 0, lower: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return square matrices of zeros, with the vectors of `A` where `extracttrian` would read them."""
    return invoke(OPERATORS["_linalg_maketrian"](offset=offset, lower=lower), (A,), out)


def potrf(A: NDArray, out: Any = None, name: str | None = None, lower: bool = True) -> Any:
    """Return the lower triangular L with `L @ L.T = A`, for a positive definite `A`. Without `lower`, return `L.T`.

    Only that triangle of `A` is read. The gradient is symmetric, like `A`.
    """
    return invoke(OPERATORS["_linalg_potrf"](lower=lower), (A,), out)


def potri(A: NDArray, out: Any = None, name: str | None = None, lower: bool = True) -> Any:
    """Return the inverse of the matrix whose `potrf` is `A`."""
    return invoke(OPERATORS["_linalg_potri"](lower=lower), (A,), out)


def slogdet(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the sign of each square matrix's determinant, and the logarithm of its absolute value."""
    return invoke(OPERATORS["_linalg_slogdet"](), (A,), out)


def sumlogdiag(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the sum of the logarithms of each square matrix's diagonal."""
    return invoke(OPERATORS["_linalg_sumlogdiag"](), (A,), out)


def syevd(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the eigenvectors of a symmetric matrix as rows, and its eigenvalues, in rising order of these.

    Only the lower triangle is read. The entry of each vector that is largest in size is positive.
    """
    return invoke(OPERATORS["_linalg_syevd"](), (A,), out)


def syrk(A: NDArray, transpose: bool = False, alpha: float = 1.0, out: Any = None, name: str | None = None) -> Any:
    """Return `alpha * A @ A.T`, or with `transpose` `alpha * A.T @ A`."""
    return invoke(OPERATORS["_linalg_syrk"](transpose=transpose, alpha=alpha), (A,), out)


def trmm(
    A: NDArray,
    B: NDArray,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `alpha * A @ B`, or with `rightside` `alpha * B @ A`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """
    return invoke(
        OPERATORS["_linalg_trmm"](transpose=transpose, rightside=rightside, lower=lower, alpha=alpha), (A, B), out
    )


def trsm(
    A: NDArray,
    B: NDArray,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Solve `A @ X = alpha * B`, or with `rightside` `X @ A = alpha * B`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """
    return invoke(
        OPERATORS["_linalg_trsm"](transpose=transpose, rightside=rightside, lower=lower, alpha=alpha), (A, B), out
    )
