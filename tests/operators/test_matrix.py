import itertools

import numpy as np
import pytest

import mxcy as mx
from tests.cases import FLOATS, Case, dense, table

FLAGS = list(itertools.product([False, True], repeat=2))


def product(name, make_lhs, make_rhs, m, k, n, a=False, b=False, leading=(), **options):
    lhs, rhs = make_lhs(*leading, *((k, m) if a else (m, k))), make_rhs(*leading, *((n, k) if b else (k, n)))

    def expect(x, y):
        return (x.mT if a else x) @ (y.mT if b else y)

    return Case(name, lhs, rhs, transpose_a=a, transpose_b=b, expect=expect, **options)


test_dense_products = table(
    *(product("dot", dense, dense, 3, 4, 5, a, b, dtypes=(*FLOATS, "int32")) for a, b in FLAGS),
    *(product("dot", dense, dense, *sizes, a, b) for a, b in FLAGS for sizes in [(1, 4, 5), (3, 4, 1), (3, 1, 5)]),
    *(product("dot", dense, dense, 210, 150, 300, a, b, dtypes=["float64"]) for a, b in FLAGS),
    *(product("dot", dense, dense, *sizes) for sizes in [(0, 4, 5), (3, 0, 5), (3, 4, 0)]),
    *(product("batch_dot", dense, dense, 3, 4, 5, a, b, (2, 3), dtypes=(*FLOATS, "int32")) for a, b in FLAGS),
    *(product("batch_dot", dense, dense, 27, 33, 21, a, b, (70,)) for a, b in FLAGS),
    Case("dot", dense(4), dense(4), expect=np.dot),
    Case("dot", dense(3, 4), dense(4), expect=np.dot),
    Case("dot", dense(2, 3, 4), dense(4, 5, 2), expect=lambda x, y: np.tensordot(x, y, 1)),
    Case(
        "dot",
        dense(4, 2, 3),
        dense(5, 2, 4),
        transpose_a=True,
        transpose_b=True,
        expect=lambda x, y: np.tensordot(x, y, (0, 2)),
    ),
)

test_fully_connected = table(
    Case(
        "FullyConnected",
        dense(3, 2, 2),
        dense(5, 4),
        dense(5),
        num_hidden=5,
        expect=lambda x, w, b: x.reshape(3, 4) @ w.T + b,
    ),
    Case(
        "FullyConnected",
        dense(3, 2, 4),
        dense(5, 4),
        dense(5),
        num_hidden=5,
        flatten=False,
        expect=lambda x, w, b: x @ w.T + b,
    ),
    Case("FullyConnected", dense(3, 4), dense(1, 4), num_hidden=1, no_bias=True, expect=lambda x, w: x @ w.T),
    Case(
        "FullyConnected",
        dense(400, 60),
        dense(300, 60),
        dense(300),
        num_hidden=300,
        dtypes=["float64"],
        expect=lambda x, w, b: x @ w.T + b,
    ),
)


def test_lengths_that_do_not_meet_are_named():
    with pytest.raises(mx.MXNetError, match="3 values against 4"):
        mx.nd.dot(mx.nd.ones((2, 3)), mx.nd.ones((4, 5)))
    with pytest.raises(mx.MXNetError, match=r"weight has the shape \(5, 4\), where \(5, 3\) is needed"):
        mx.nd.FullyConnected(mx.nd.ones((2, 3)), mx.nd.ones((5, 4)), num_hidden=5, no_bias=True)
