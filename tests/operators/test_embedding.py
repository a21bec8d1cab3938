import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from tests.cases import FLOATS, INTEGERS, Case, dense, ids, rsp, table


def lookup(name, positions, weight, **options):
    rows, width = weight.shape
    return Case(
        name, positions, weight, input_dim=rows, output_dim=width, expect=lambda i, w: w[i.astype(int)], **options
    )


test_embedding = table(
    *(lookup("Embedding", ids(2, 5, below=6, dtype=dtype), dense(6, 3)) for dtype in ("int64", "uint8", *FLOATS)),
    *(lookup("Embedding", ids(700, below=50), dense(50, width), sparse_grad=True) for width in (1, 10, 64, 127)),
    lookup("Embedding", ids(4, below=6), dense(6, 3), dtypes=INTEGERS),
    lookup("Embedding", ids(0, below=6), dense(6, 3), sparse_grad=True),
    lookup("Embedding", ids(9, below=8), rsp(8, 3), sparse_grad=True),
    lookup("contrib.SparseEmbedding", ids(2, 9, below=8), rsp(8, 3), deterministic=True),
)


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize(
    ("bad", "dtype", "message"),
    [
        (4, "int32", r"id 4 at position 1 is outside \[0, 4\)"),
        (-1, "int64", "id -1 at position 1 is outside"),
        (2**32 + 1, "int64", "id 4294967297 at position 1 is outside"),
        (1e30, "float32", "at position 1 is outside"),
        (1.5, "float32", "id 1.5 at position 1 is not a whole number"),
        (np.nan, "float64", "at position 1 is not a whole number"),
    ],
)
def test_a_bad_id_is_named(lane, stype, bad, dtype, message):
    found = nd.Embedding(nd.array([0, bad, 2], dtype=dtype), nd.ones((4, 2)).tostype(stype), 4, 2)
    with pytest.raises(mx.MXNetError, match=f"Embedding: .*{message}"):
        found.asnumpy()


def test_the_sparse_gradient_stores_each_id_once_in_order():
    weight = nd.zeros((1000, 2))
    weight.attach_grad(stype="row_sparse")
    with mx.autograd.record():
        found = nd.Embedding(nd.array([900, 3, 900, 17]), weight, 1000, 2, sparse_grad=True)
    found.backward(nd.array([[1, 2], [0, 0], [10, 20], [5, 6]]))
    assert weight.grad.indices.asnumpy().tolist() == [3, 17, 900]
    assert weight.grad.data.asnumpy().tolist() == [[0, 0], [5, 6], [11, 22]]


def test_a_bad_id_leaves_the_weights_alone(lane):
    weight = nd.ones((4, 2))
    weight.attach_grad(stype="row_sparse")
    with mx.autograd.record():
        found = nd.Embedding(nd.array([1, 9]), weight, 4, 2, sparse_grad=True)
    found.backward()
    nd.sgd_update(weight, weight.grad, lr=1, wd=0.5, out=weight)
    with pytest.raises(mx.MXNetError, match="id 9"):
        nd.waitall()
    np.testing.assert_array_equal(weight.asnumpy(), 1)


def test_a_bad_id_reaches_no_row_of_a_dense_gradient(lane):
    weight = nd.ones((4, 2))
    weight.attach_grad()
    with mx.autograd.record():
        found = nd.Embedding(nd.array([9]), weight, 4, 2)
    found.backward()
    for failed in (weight.grad, found):
        with pytest.raises(mx.MXNetError, match="id 9"):
            failed.asnumpy()


def test_the_second_derivative_counts_repeated_ids():
    weight = nd.array([[1.0], [2.0], [3.0]])
    weight.attach_grad()
    with mx.autograd.record():
        loss = nd.Embedding(nd.array([2, 0, 2]), weight, 3, 1) ** 3
        (slope,) = mx.autograd.grad(loss, weight, create_graph=True)
    slope.backward()
    np.testing.assert_allclose(weight.grad.asnumpy().ravel(), [6 * 1, 0, 2 * 6 * 3])


@pytest.mark.parametrize(("dtype", "value"), [("int64", 2**60 + 1), ("int8", -7), ("float16", 0.5)])
def test_lookups_in_row_sparse_tables_are_exact_in_every_type(dtype, value):
    rows = np.array([[0, 0], [value, 1], [0, 0], [2, value]], dtype)
    found = nd.Embedding(nd.array([3, 0, 1, 3, 2]), nd.array(rows, dtype=dtype).tostype("row_sparse"), 4, 2)
    assert found.asnumpy().tolist() == rows[[3, 0, 1, 3, 2]].tolist()
