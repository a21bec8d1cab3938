import itertools

import numpy as np
import pytest
import scipy.linalg

import mxcy as mx
from tests.cases import Case, dense, given, table

REALS = {"dtypes": ("float32", "float64")}


def dominant(*shape):
    """Square matrices that are far from singular, as are their triangles."""
    return given(np.random.default_rng(3).uniform(-1, 1, shape) + shape[-1] * np.eye(shape[-1]))


def turned(x):
    return x.swapaxes(-1, -2)


def triangular(name, transpose, rightside, lower, side=3):
    def expect(a, b):
        a = np.tril(a) if lower else np.triu(a)
        a = turned(a) if transpose else a
        a = np.linalg.inv(a) if name == "trsm" else a
        return 2 * (b @ a if rightside else a @ b)

    other = dense(2, 4, side) if rightside else dense(2, side, 4)
    settings = {"transpose": transpose, "rightside": rightside, "lower": lower, "alpha": 2}
    return Case(f"linalg.{name}", dominant(2, side, side), other, expect=expect, dtypes=("float64",), **settings)


def cholesky(F, x):
    return F.linalg.potrf(F.linalg.syrk(x))


def upper_cholesky(F, x):
    return F.linalg.potrf(F.linalg.syrk(x), lower=False)


def eigen(F, x):
    return F.linalg.syevd(F.linalg.syrk(x))


def signed_eigen(x):
    values, columns = scipy.linalg.eigh(x @ x.T)
    return np.array([column * np.sign(max(column, key=abs)) for column in columns.T]), values


test_linalg = table(
    Case(
        "linalg.gemm",
        *(dense(2, 3, 4), dense(2, 3, 2), dense(2, 4, 2)),
        transpose_a=True,
        alpha=2,
        beta=-1,
        expect=lambda a, b, c: 2 * turned(a) @ b - c,
    ),
    Case("linalg_gemm2", dense(2, 3), dense(4, 3), transpose_b=True, expect=lambda a, b: a @ b.T),
    Case(
        "linalg.gemm2",
        dense(2, 5, 2, 3),
        dense(3, 5, 2, 4),
        axis=0,
        expect=lambda a, b: np.einsum("ixyk,kxyj->ixyj", a, b),
    ),
    Case("linalg.syrk", dense(2, 3, 4), alpha=0.5, expect=lambda a: 0.5 * a @ turned(a)),
    Case("linalg.syrk", dense(3, 4), transpose=True, expect=lambda a: a.T @ a),
    Case(
        "khatri_rao",
        *(dense(2, 3), dense(1, 3), dense(4, 3)),
        expect=lambda a, b, c: scipy.linalg.khatri_rao(scipy.linalg.khatri_rao(a, b), c),
    ),
    *(triangular("trsm", *flags) for flags in itertools.product((False, True), repeat=3)),
    triangular("trsm", True, True, True, side=33),
    triangular("trmm", True, False, True),
    triangular("trmm", False, True, False),
    Case(cholesky, dominant(2, 3, 3), expect=lambda x: np.linalg.cholesky(x @ turned(x))),
    Case(upper_cholesky, dominant(3, 3), expect=lambda x: scipy.linalg.cholesky(x @ x.T), **REALS),
    Case("linalg.potri", dominant(2, 3, 3), expect=lambda a: np.linalg.inv(np.tril(a) @ turned(np.tril(a))), **REALS),
    Case(
        "linalg.potri", dominant(3, 3), lower=False, expect=lambda a: np.linalg.inv(np.triu(a).T @ np.triu(a)), **REALS
    ),
    Case("linalg.inverse", dominant(2, 3, 3), expect=np.linalg.inv),
    Case("linalg.sumlogdiag", dominant(2, 3, 3), expect=lambda a: np.log(a.diagonal(0, 1, 2)).sum(1)),
    Case("linalg.det", dense(2, 3, 3), expect=np.linalg.det, **REALS),
    Case("linalg.det", given([[1, 2], [2, 4]]), expect=np.linalg.det, **REALS),
    Case("linalg.slogdet", dense(3, 3), expect=np.linalg.slogdet, **REALS),
    Case("linalg.gelqf", dense(2, 4), expect=lambda a: [x.T for x in scipy.linalg.qr(a.T, mode="economic")], **REALS),
    Case(eigen, dense(3, 3), expect=signed_eigen, dtypes=("float64",)),
)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mx.nd.linalg.potrf(-x), "not positive definite"),
        (mx.nd.linalg.inverse, "singular"),
        (lambda x: mx.nd.linalg.trsm(x * 0, x), "singular"),
        (lambda x: mx.nd.linalg.det(x.reshape(1, 4)), "shape"),
        (lambda x: mx.nd.linalg.gelqf(x.reshape(4, 1)), "more rows"),
        (lambda x: mx.nd.linalg.det(x.astype("int32")), "floating-point"),
    ],
)
def test_matrices_that_have_no_result_are_refused(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call(mx.nd.ones((2, 2))).asnumpy()
