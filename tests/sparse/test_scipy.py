"""What works on SciPy's sparse arrays works on `CSRNDArray`. Tests that take `make` run on both."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

from mxcy import MXNetError, autograd, nd

WIDE = 2**40


@pytest.fixture(params=[scipy.sparse.csr_array, nd.sparse.csr_matrix], ids=["scipy", "mxcy"])
def make(request):
    return request.param


@pytest.fixture
def values(rng):
    return rng.normal(size=(7, 5)) * (rng.random((7, 5)) < 0.5)


def assert_sparse(matrix, expected):
    assert matrix.shape == expected.shape
    np.testing.assert_allclose(matrix.tocsr().toarray(), expected, atol=1e-12)


def test_a_matrix_describes_itself(make, values):
    matrix = make(values)
    assert (matrix.format, matrix.nnz, matrix.ndim, matrix.dtype) == ("csr", np.count_nonzero(values), 2, np.float64)
    assert matrix.tocsr() is matrix
    assert matrix.tocsr(copy=True) is not matrix
    np.testing.assert_array_equal(np.asarray(matrix.data), values[values != 0])
    np.testing.assert_array_equal(np.asarray(matrix.indices), values.nonzero()[1])


def test_repeated_coordinates_add_up(make):
    assert_sparse(
        make(([1.0, 2.0, 4.0], ([1, 0, 1], [2, 1, 2])), shape=(3, 3)), np.array([[0, 2, 0], [0, 0, 5], [0] * 3])
    )


def test_arithmetic_stays_sparse(make, values):
    a, b = make(values), make(values[::-1])
    assert_sparse(abs(-a * 2 + b / 4 - a * b), abs(-values * 2 + values[::-1] / 4 - values * values[::-1]))


def test_transposition(make, values):
    matrix = make(values)
    for transposed in (matrix.T, matrix.transpose(), matrix.transpose(axes=(1, 0))):
        assert_sparse(transposed, values.T)
    assert_sparse(matrix.T.T, values)


@pytest.mark.parametrize("shape", [(), (3,)])
def test_products_with_numpy_give_numpy(make, values, rng, shape):
    matrix, right, left = make(values), rng.normal(size=(5, *shape)), rng.normal(size=(*shape, 7))
    for found, expected in (
        (matrix @ right, values @ right),
        (left @ matrix, left @ values),
        (matrix.T @ left.T, values.T @ left.T),
        (right.T @ matrix.T, right.T @ values.T),
    ):
        assert type(found) is np.ndarray
        np.testing.assert_allclose(found, expected, atol=1e-12, strict=True)


def test_products_promote_data_types(make):
    product = make(np.array([[0, 3]], np.int32)) @ np.array([1, 0.5], np.float32)
    np.testing.assert_array_equal(product, np.array([1.5]), strict=True)


@pytest.mark.parametrize("other", [scipy.sparse.csc_array, scipy.sparse.csr_matrix, nd.sparse.csr_matrix])
def test_products_of_sparse_matrices_are_sparse(make, values, other):
    assert_sparse(make(values) @ other(values.T), values @ values.T)
    assert_sparse(other(values.T) @ make(values), values.T @ values)
    assert_sparse(make(values).T @ other(values), values.T @ values)


def test_shapes_that_do_not_meet_are_refused(make, values):
    with pytest.raises(ValueError):
        make(values) @ np.ones(7)


KEYS = np.s_[
    1:4, ::-2, 3:3, [4, -1, 4], np.arange(7) % 3 == 0, (slice(None), slice(1, 4)), (slice(5, 1, -1), slice(0, 5, 2)),
    (slice(None), [3, 0, 3]), ([6, 2], slice(1, None)), (slice(2, 5), np.arange(5) > 1), np.ix_([5, 0], [4, 1, 1]),
]  # fmt: skip


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_rows_and_columns_are_selected_sparsely(make, values, key):
    assert_sparse(make(values)[key], values[key])


def test_pairs_select_single_values(make, values):
    matrix, rows, columns = make(values), [0, 6, 3, -1], [1, 4, 2, 0]
    np.testing.assert_array_equal(np.asarray(matrix[rows, columns]), values[rows, columns])
    assert [float(matrix[row, 2]) for row in range(7)] == values[:, 2].tolist()


@pytest.mark.parametrize("key", [7, -8, [0, 7], (0, 5), (slice(None), [5]), (0, 0, 0)], ids=str)
def test_an_index_outside_is_refused(make, values, key):
    with pytest.raises(IndexError):
        make(values)[key]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_solvers_take_the_matrix(make, values, rng, dtype):
    matrix, target = make(values.astype(dtype)), rng.normal(size=7)
    singular = scipy.sparse.linalg.svds(matrix, k=2, v0=np.ones(5))[1]
    np.testing.assert_allclose(singular, np.linalg.svd(values)[1][1::-1], rtol=1e-4)
    solution = scipy.sparse.linalg.lsqr(matrix, target, atol=1e-10, btol=1e-10)[0]
    np.testing.assert_allclose(solution, np.linalg.lstsq(values, target)[0], rtol=1e-4)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_format_comes_in_and_goes_out(values, name, kind):
    source = getattr(scipy.sparse, f"{name}_{kind}")(values)
    for matrix in (nd.array(source), nd.sparse.array(source), nd.sparse.csr_matrix(source)):
        assert (matrix.stype, matrix.dtype) == ("csr", np.float64)
        assert_sparse(matrix.asscipy(), values)
    assert_sparse(nd.sparse.row_sparse_array(source).asscipy(), values)


def test_an_untidy_scipy_matrix_is_put_in_order_and_left_alone():
    source = scipy.sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    matrix = nd.sparse.array(source)
    matrix.check_format()
    assert matrix.data.asnumpy().tolist() == [2, 5]
    assert source.indices.tolist() == [2, 0, 2]


def test_asscipy_is_a_copy(values):
    matrix = nd.sparse.csr_matrix(values)
    matrix.asscipy().data[:] = 0
    assert_sparse(matrix, values)


def test_an_integer_leaves_an_axis(values):
    matrix = nd.sparse.csr_matrix(values)
    assert_sparse(matrix[-2], values[5:6])
    assert_sparse(matrix[:, 3], values[:, 3:4])
    assert_sparse(matrix[nd.array([2, 0])], values[[2, 0]])
    assert [row.shape for row in matrix] == [(1, 5)] * 7


def test_storage_types_of_products_with_ndarrays(values):
    def stored(values, stype):
        return nd.array(values, dtype="float64").tostype(stype)

    for lhs, rhs, result in (
        ("csr", "default", "default"),
        ("csr", "row_sparse", "default"),
        ("default", "csr", "default"),
        ("default", "row_sparse", "default"),
        ("row_sparse", "default", "default"),
        ("row_sparse", "csr", "csr"),
        ("row_sparse", "row_sparse", "default"),
    ):
        product = stored(values, lhs) @ stored(values.T, rhs)
        assert product.stype == result
        np.testing.assert_allclose(product.asnumpy(), values @ values.T, atol=1e-12)


def test_a_transpose_times_dense_is_row_sparse_until_it_is_overwritten(values):
    matrix, other = nd.sparse.csr_matrix(values), nd.ones((7, 2), dtype="float64")
    transposed = matrix.T
    matrix *= 0
    for _ in range(2):
        product = transposed @ other
        assert product.stype == "row_sparse"
        assert_sparse(product, values.T @ np.ones((7, 2)))
        assert transposed.nnz == np.count_nonzero(values)
    transposed *= 2
    np.testing.assert_allclose((transposed @ other).asnumpy(), 2 * values.T @ np.ones((7, 2)))
    assert_sparse(transposed.T, 2 * values)


@pytest.mark.filterwarnings("ignore::mxcy.base.StorageFallbackWarning")
def test_gradients_flow_through_a_transpose(values):
    matrix, other = nd.sparse.csr_matrix(values), nd.ones((7, 2), dtype="float64")
    other.attach_grad()
    for tracked in (False, True):
        if tracked:
            matrix.attach_grad(stype="default")
        with autograd.record():
            product = matrix.T @ other
        product.backward()
        assert product.stype == "row_sparse"
        np.testing.assert_allclose(other.grad.asnumpy(), values @ np.ones((5, 2)))
    np.testing.assert_allclose(matrix.grad.asnumpy(), np.full((7, 5), 2))


def test_nothing_takes_memory_for_the_width():
    source = scipy.sparse.csr_array(([1.0, 2.0, 3.0], [5, WIDE - 1, 5], [0, 2, 3]), shape=(2, WIDE))
    matrix = nd.array(source)
    assert_sparse(matrix[:, [WIDE - 1, 5, 6]], np.array([[2, 1, 0], [0, 3, 0]]))
    assert_sparse(matrix[::-1, -2:], np.array([[0, 0], [0, 2]]))
    assert matrix[[1]].asscipy().indices.tolist() == [5]
    assert matrix[0, -1].asscalar() == 2
    assert matrix.T.T.nnz == 3
    product = matrix.T @ nd.ones((2, 1), dtype="float64")
    assert (product.indices.asnumpy().tolist(), product.data.asnumpy().tolist()) == ([5, WIDE - 1], [[4], [2]])
    assert (scipy.sparse.csr_array(np.ones((1, 2))) @ matrix).data.asnumpy().tolist() == [4, 2]
    assert (source @ product).asnumpy().tolist() == [[8], [12]]


@pytest.mark.parametrize("stypes", [("csr", "default"), ("csr", "csr"), ("default", "csr"), ("csr", "row_sparse")])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_product_of_integers_is_exact_or_an_error(stypes, transposed):
    def product(left, right):
        a, b = (nd.array(each, dtype="int64").tostype(stype) for each, stype in zip((left, right), stypes))
        return nd.dot(a, b, transpose_a=transposed).asnumpy().tolist()

    left, right = np.array([[2**52 + 1, 3], [3, 0]]), np.array([[1], [-1]])
    assert product(left, right) == (left @ right).tolist()
    # The second sum is small, but its terms are not.
    for factors in [([[2**53 + 1, 0], [0, 0]], right), ([[2**30 + 1, 2**30]] * 2, [[2**30 + 1], [-(2**30) - 2]])]:
        with pytest.raises(MXNetError, match=r"2\*\*53"):
            product(*factors)
