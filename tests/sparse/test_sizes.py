"""Arrays large enough to be split among threads, and shapes far too large to be dense."""

import numpy as np
import pytest
import scipy.sparse

from mxcy import nd
from mxcy._core.dispatch import invoke
from mxcy.ops.reduce import Scale
from mxcy.ops.sparse import TransposeCsr

HUGE = 2**40


def assert_holds(array, expected):
    """SciPy and NumPy say what the canonical parts are, once stored zeros are dropped."""
    np.testing.assert_allclose(array.asnumpy(), expected, rtol=1e-9, atol=1e-9)
    if array.stype == "csr":
        assert array.asscipy().has_canonical_format
    elif array.stype == "row_sparse":
        assert (np.diff(array.indices.asnumpy()) > 0).all()


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_threaded_kernels_agree_with_numpy_and_overwrite_their_output(stype, rng):
    shape = (9000, 24)
    x, y = (rng.normal(size=shape) * (rng.random(shape if stype == "csr" else (9000, 1)) < p) for p in (0.6, 0.3))
    column, rows = rng.normal(size=(9000, 1)), rng.integers(0, 9000, 9000)
    a, b, dense, factors = (nd.array(each, dtype="float64") for each in (x, y, y, column))
    a, b = a.tostype(stype), b.tostype(stype)
    out = nd.ones(shape, dtype="float64").tostype(stype)
    assert_holds(nd.elemwise_sub(a, b, out=out), x - y)
    assert_holds(nd.elemwise_mul(a, b, out=out), x * y)
    assert_holds(nd.elemwise_add(a, a, out=out), x + x)
    assert_holds(nd.zeros_like(a, out=out), 0 * x)
    assert_holds(nd.elemwise_mul(dense, a, out=out), x * y)
    assert_holds(invoke(Scale(), (a, factors), out), x * column)
    assert_holds(invoke(Scale(), (a, factors[:24].T), out), x * column[:24].T)
    assert_holds(nd.take(a, nd.array(rows), out=out), x[rows])
    assert_holds(b.copyto(out), y)
    assert_holds(a.tostype("csr" if stype == "row_sparse" else "row_sparse").copyto(out), x)
    assert_holds(a - dense, x - y)
    assert_holds(2 - a, 2 - x)
    for axis in (None, 0, 1):
        assert_holds(a.sum(axis), x.sum(axis))
    if stype == "csr":
        assert_holds(TransposeCsr()(a), x.T)
        assert_holds(a[::-1, 20:2:-3], x[::-1, 20:2:-3])
        assert_holds(a[:, rows[:30] % 24], x[:, rows[:30] % 24])
        assert_holds(nd.where(a, dense, -dense), np.where(x, y, -y))
    else:
        assert_holds(nd.sparse.retain(a, nd.array(rows), out=out), x * np.isin(np.arange(9000), rows)[:, None])


def test_a_sum_of_float32_values_does_not_stall():
    values = np.ones((4097, 1), np.float32)
    values[0] = 2**24
    assert nd.sparse.csr_matrix(values).sum(axis=0).asscalar() == 2**24 + 4096
    assert nd.sparse.csr_matrix(values.T).sum(axis=1).asscalar() == 2**24 + 4096


def test_a_table_of_a_trillion_rows():
    def table(values, rows):
        return nd.sparse.row_sparse_array((values, rows), shape=(HUGE, len(values[0])))

    def contents(array):
        return dict(zip(array.indices.asnumpy().tolist(), array.data.asnumpy().tolist()))

    last = HUGE - 1
    a, b = table([[1, 2], [3, 4]], [last, 7]), table([[10, 20], [30, 40]], [2**33, last])
    ids = nd.array([last, 5, last], dtype="int64")
    assert contents(nd.add_n(a, b, -a * 2)) == {7: [-3, -4], 2**33: [10, 20], last: [29, 38]}
    assert contents(a * b) == {last: [30, 80]}
    assert contents(Scale()(a, table([[5]], [7]))) == {7: [15, 20]}
    assert contents(a.retain(ids)) == {5: [0, 0], last: [1, 2]}
    assert contents(nd._internal._square_sum(a, axis=1, keepdims=True)) == {7: [25], last: [5]}
    assert contents(nd.load_frombuffer(nd.serialization.to_bytes(a))[0]) == contents(a)
    assert a[ids].asnumpy().tolist() == [[1, 2], [0, 0], [1, 2]]
    assert a.sum(axis=0).asnumpy().tolist() == [4, 6]
    assert a.norm().asscalar() == pytest.approx(30**0.5)
    assert a.mean().asscalar() == pytest.approx(5 / HUGE)


def test_a_matrix_of_a_trillion_columns():
    x = scipy.sparse.csr_array(([1.0, -2.0, 3.0], [5, HUGE - 1, 2**33], [0, 2, 3]), shape=(2, HUGE))
    a = nd.array(x)
    result = nd.concat(nd.relu(a + a[::-1]), a * a * nd.array([[1], [2]], dtype="float64"), dim=0)
    assert result.indptr.asnumpy().tolist() == [0, 3, 6, 8, 9]
    assert result.indices.asnumpy().tolist() == [5, 2**33, HUGE - 1] * 2 + [5, HUGE - 1, 2**33]
    assert result.data.asnumpy().tolist() == [1, 3, 0, 1, 3, 0, 1, 4, 18]
    assert a.sum(axis=1).asnumpy().tolist() == [-1, 3]
    assert a.norm(ord=1).asscalar() == 6
