"""Operators on symbols. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mxcy.ops.operator import OPERATORS
from mxcy.symbol.symbol import Symbol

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


def det(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the determinant of each square matrix."""
    return Symbol._create(OPERATORS["_linalg_det"](), (A,), "det", name, attr, out, kwargs)


def extractdiag(
    A: Symbol | None = None,
    offset: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the diagonal of each square matrix that lies `offset` places above the main one."""
    return Symbol._create(OPERATORS["_linalg_extractdiag"](offset=offset), (A,), "extractdiag", name, attr, out, kwargs)


def extracttrian(
    A: Symbol | None = None,
    offset: int = 0,
    lower: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a triangle of each square matrix as a vector: a lower one row by row, an upper one column by column.

    It starts at the diagonal `offset` and leads away from the main one. For `offset=0`, `lower` picks the side.
    """
    return Symbol._create(
        OPERATORS["_linalg_extracttrian"](offset=offset, lower=lower), (A,), "extracttrian", name, attr, out, kwargs
    )


def gelqf(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return Q with orthonormal rows and the lower triangular L with `L @ Q = A`. `A` has no more rows than columns."""
    return Symbol._create(OPERATORS["_linalg_gelqf"](), (A,), "gelqf", name, attr, out, kwargs)


def gemm(
    A: Symbol | None = None,
    B: Symbol | None = None,
    C: Symbol | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `alpha * A @ B + beta * C`, with the factors transposed as asked. The matrices' rows lie along `axis`."""
    return Symbol._create(
        OPERATORS["_linalg_gemm"](transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, beta=beta, axis=axis),
        (A, B, C),
        "gemm",
        name,
        attr,
        out,
        kwargs,
    )


def gemm2(
    A: Symbol | None = None,
    B: Symbol | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    axis: int = -2,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `alpha * A @ B`, with the factors transposed as asked. The matrices' rows lie along `axis`."""
    return Symbol._create(
        OPERATORS["_linalg_gemm2"](transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis),
        (A, B),
        "gemm2",
        name,
        attr,
        out,
        kwargs,
    )


def inverse(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse of each square matrix. A singular one is an error."""
    return Symbol._create(OPERATORS["_linalg_inverse"](), (A,), "inverse", name, attr, out, kwargs)


def makediag(
    A: Symbol | None = None,
    offset: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return square matrices of zeros, with the vectors of `A` on the diagonal `offset` places above the main one."""
    return Symbol._create(OPERATORS["_linalg_makediag"](offset=offset), (A,), "makediag", name, attr, out, kwargs)


def maketrian(
    A: Symbol | None = None,
    offset: int = 0,
    lower: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return square matrices of zeros, with the vectors of `A` where `extracttrian` would read them."""
    return Symbol._create(
        OPERATORS["_linalg_maketrian"](offset=offset, lower=lower), (A,), "maketrian", name, attr, out, kwargs
    )


def potrf(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    lower: bool = True,
    **kwargs: Any,
) -> Any:
    """Return the lower triangular L with `L @ L.T = A`, for a positive definite `A`. Without `lower`, return `L.T`.

    Only that triangle of `A` is read. The gradient is symmetric, like `A`.
    """
    return Symbol._create(OPERATORS["_linalg_potrf"](lower=lower), (A,), "potrf", name, attr, out, kwargs)


def potri(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    lower: bool = True,
    **kwargs: Any,
) -> Any:
    """Return the inverse of the matrix whose `potrf` is `A`."""
    return Symbol._create(OPERATORS["_linalg_potri"](lower=lower), (A,), "potri", name, attr, out, kwargs)


def slogdet(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sign of each square matrix's determinant, and the logarithm of its absolute value."""
    return Symbol._create(OPERATORS["_linalg_slogdet"](), (A,), "slogdet", name, attr, out, kwargs)


def sumlogdiag(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sum of the logarithms of each square matrix's diagonal."""
    return Symbol._create(OPERATORS["_linalg_sumlogdiag"](), (A,), "sumlogdiag", name, attr, out, kwargs)


def syevd(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the eigenvectors of a symmetric matrix as rows, and its eigenvalues, in rising order of these.

    Only the lower triangle is read. The entry of each vector that is largest in size is positive.
    """
    return Symbol._create(OPERATORS["_linalg_syevd"](), (A,), "syevd", name, attr, out, kwargs)


def syrk(
    A: Symbol | None = None,
    transpose: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `alpha * A @ A.T`, or with `transpose` `alpha * A.T @ A`."""
    return Symbol._create(
        OPERATORS["_linalg_syrk"](transpose=transpose, alpha=alpha), (A,), "syrk", name, attr, out, kwargs
    )


def trmm(
    A: Symbol | None = None,
    B: Symbol | None = None,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `alpha * A @ B`, or with `rightside` `alpha * B @ A`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """
    return Symbol._create(
        OPERATORS["_linalg_trmm"](transpose=transpose, rightside=rightside, lower=lower, alpha=alpha),
        (A, B),
        "trmm",
        name,
        attr,
        out,
        kwargs,
    )


def trsm(
    A: Symbol | None = None,
    B: Symbol | None = None,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Solve `A @ X = alpha * B`, or with `rightside` `X @ A = alpha * B`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """
    return Symbol._create(
        OPERATORS["_linalg_trsm"](transpose=transpose, rightside=rightside, lower=lower, alpha=alpha),
        (A, B),
        "trsm",
        name,
        attr,
        out,
        kwargs,
    )
