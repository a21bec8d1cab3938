import copy
import pickle

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from mxcy import MXNetError, autograd, nd
from mxcy.ndarray.sparse import csr_matrix, row_sparse_array

VALUES = np.array([[0, 1, 0], [0, 0, 0], [2, 0, 3]], np.float32)


@pytest.fixture(params=["csr", "row_sparse"])
def stype(request):
    return request.param


def parts(array):
    names = ("data", "indices", "indptr") if array.stype == "csr" else ("data", "indices")
    return [getattr(array, name).asnumpy().tolist() for name in names]


def test_every_form_makes_the_same_array():
    for source in (VALUES, VALUES.tolist(), nd.array(VALUES), row_sparse_array(VALUES), csr_matrix(VALUES)):
        assert parts(csr_matrix(source)) == [[1, 2, 3], [1, 0, 2], [0, 1, 1, 3]]
        assert parts(row_sparse_array(source)) == [[[0, 1, 0], [2, 0, 3]], [0, 2]]
    for made in (
        csr_matrix(([1, 2, 3], [1, 0, 2], [0, 1, 1, 3])),
        csr_matrix((nd.array([1, 2, 3]), nd.array([1, 0, 2]), nd.array([0, 1, 1, 3]))),
        csr_matrix(([3, 1, 2], ([2, 0, 2], [2, 1, 0]))),
        row_sparse_array((VALUES[::2], [0, 2])),
    ):
        np.testing.assert_array_equal(made.asnumpy(), VALUES)
        assert made.indices.dtype == np.int64


def test_the_data_type_is_that_of_the_values_or_else_float32():
    assert (
        csr_matrix(([1], [0], [0, 1])).dtype == row_sparse_array([[1]]).dtype == csr_matrix((2, 2)).dtype == np.float32
    )
    assert csr_matrix((np.ones(1, np.int8), [0], [0, 1])).dtype == np.int8
    assert row_sparse_array(np.eye(2)).dtype == np.float64
    assert nd.sparse.array(csr_matrix(np.eye(2)), dtype="float16").dtype == np.float16
    with pytest.raises(MXNetError, match="16777217"):
        csr_matrix(([2**24 + 1], [0], [0, 1]))


def test_empty_arrays_store_nothing(stype):
    make = csr_matrix if stype == "csr" else row_sparse_array
    for shape in ((2, 3), (0, 3), (2, 0)):
        for array in (nd.sparse.zeros(stype, shape), nd.sparse.empty(stype, shape), make(shape), make(np.zeros(shape))):
            assert (array.stype, array.nnz) == (stype, 0)
            np.testing.assert_array_equal((array * array + array).asnumpy(), np.zeros(shape))
            for axis in (0, 1):
                np.testing.assert_array_equal(array.sum(axis).asnumpy(), np.zeros(shape).sum(axis))
    assert row_sparse_array(([], []), shape=(4, 2)).data.shape == (0, 2)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: csr_matrix(VALUES, shape=(3, 4)), ValueError, "was asked for"),
        (lambda: csr_matrix(([], [], [0])), ValueError, "Give shape="),
        (lambda: csr_matrix(([1], [0.5], [0, 1])), MXNetError, "whole numbers"),
        (lambda: csr_matrix(([1], ([2], [0])), shape=(2, 2)), MXNetError, r"row 2 is outside \[0, 2\)"),
        (lambda: csr_matrix(([1], ([0, 1], [0]))), MXNetError, "one length"),
        (lambda: csr_matrix(np.ones(3)), MXNetError, "cannot have the shape"),
        (lambda: csr_matrix(([1],)), ValueError, "A tuple must be"),
        (lambda: nd.sparse.array(VALUES), ValueError, "csr_matrix or row_sparse_array"),
        (lambda: nd.sparse.zeros("coo", (2, 2)), MXNetError, "Unknown storage type"),
    ],
)
def test_what_cannot_be_an_array_is_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    ("given", "shape", "message", "fits"),
    [
        (([5, 7], [1, 2], [0, 2]), (300, 4), r"indptr has the shape \(2,\), where \(301,\)", False),
        (([5, 7], [1], [0, 1]), (1, 4), "data has the shape", False),
        (([1], [4], [0, 1]), (1, 4), r"column 4 at position 0 of indices is outside \[0, 4\)", True),
        (([1], [-1], [0, 1]), (1, 4), "column -1", True),
        (([1, 2], [0, 1], [0, 1]), (1, 4), "from 0 to the 2 entries", True),
        (([1, 2], [0, 1], [0, 9, 2]), (2, 4), "falls after position 1", True),
        (([[1]], [900_000_000]), (4, 1), "row 900000000", True),
        (([[1, 2]], [0]), (4, 1), "data has the shape", False),
    ],
)
def test_malformed_parts_are_kept_and_never_computed_with(given, shape, message, fits):
    array = (csr_matrix if len(given) == 3 else row_sparse_array)(given, shape=shape)
    assert parts(array) == list(given)
    for use in (array.check_format, array.asnumpy, lambda: array @ nd.ones((shape[1], 1)), lambda: array.nnz):
        with pytest.raises(MXNetError, match=message):
            use()
    if fits:
        array.check_format(full_check=False)
    else:
        with pytest.raises(MXNetError, match=message):
            array.check_format(full_check=False)


def test_the_first_use_sorts_and_adds_up():
    matrix = csr_matrix(([1, 4, 2, 8], [1, 1, 0, 0], [0, 3, 4]), shape=(2, 2))
    table = row_sparse_array(([[1], [2], [4]], [3, 0, 3]), shape=(4, 1))
    for array in (matrix, table):
        with pytest.raises(MXNetError, match="must ascend"):
            array.check_format()
    assert nd.square(matrix).sum(axis=1).asnumpy().tolist() == [29, 64]
    assert parts(matrix) == [[2, 5, 8], [0, 1, 0], [0, 2, 3]]
    weight = nd.zeros((4, 1))
    nd.sgd_update(weight, table, lr=-1, out=weight)
    assert weight.asnumpy().tolist() == [[2], [0], [0], [5]]


def test_a_sum_of_csr_arrays_is_in_order():
    total = csr_matrix([[1, 2, 0]]) + csr_matrix([[0, 1, 1]])
    assert parts(total) == [[1, 3, 1], [0, 1, 2], [0, 3]]


def test_parts_are_copied_in_and_out():
    data, indices = np.array([[1], [2]], np.float32), np.array([1, 0])
    array = row_sparse_array((data, indices))
    data[:], indices[:] = 9, 9
    assert array.asnumpy().tolist() == [[2], [1]]
    array.data[:] = 7
    assert parts(array) == [[[2], [1]], [0, 1]]


def test_casting_drops_zeros_of_either_sign_and_keeps_nan(stype):
    for dtype in ("float16", "float32", "float64"):
        array = nd.array([[-0.0], [np.nan], [0]], dtype=dtype).tostype(stype)
        assert array.nnz == 1
        assert np.isnan(array.asnumpy()[1, 0])
    assert nd.array([[-128]], dtype="int8").tostype(stype).nnz == 1


def test_copies_are_independent(stype):
    array = nd.array(VALUES, mx.cpu(1)).tostype(stype)
    copies = [array.copy(), copy.deepcopy(array), pickle.loads(pickle.dumps(array)), array.copyto(mx.cpu(1))]
    array *= 0
    for each in copies:
        assert (type(each), each.context, each.dtype) == (type(array), mx.cpu(1), np.float32)
        np.testing.assert_array_equal(each.asnumpy(), VALUES)


def test_assignment_keeps_the_storage_and_data_type(stype, lane):
    target = nd.ones((3, 3), dtype="float64").tostype(stype)
    sources = [VALUES, nd.array(VALUES), csr_matrix(VALUES), row_sparse_array(VALUES), scipy.sparse.coo_array(VALUES)]
    for source in sources:
        target[:] = 2
        assert target.asnumpy().tolist() == [[2] * 3] * 3
        target[:] = source
        assert (target.stype, target.dtype) == (stype, np.float64)
        np.testing.assert_array_equal(target.asnumpy(), VALUES)
    np.testing.assert_array_equal(target.copyto(nd.ones((3, 3))).asnumpy(), VALUES)
    target[:] = 0
    assert target.nnz == 0
    with pytest.raises(MXNetError, match="as a whole"):
        target[0] = 1
    with pytest.raises(MXNetError, match="shape"):
        target[:] = nd.ones((2, 3))


def test_arithmetic_in_place(stype, lane):
    array, total = nd.array(VALUES).tostype(stype), nd.ones((3, 3))
    alias = array
    array *= 2
    array += array
    array -= nd.array(VALUES.T).tostype(stype)
    array += 1
    array /= nd.full((3, 3), 2)
    total -= array
    assert array is alias
    assert array.stype == stype
    np.testing.assert_array_equal(total.asnumpy(), 1 - (4 * VALUES - VALUES.T + 1) / 2)


def test_integers_divide_by_stored_values_but_not_by_missing_ones(stype):
    assert (6 / nd.array([[2, 3]], dtype="int32").tostype(stype)).asnumpy().tolist() == [[3, 2]]
    with pytest.raises(MXNetError, match="divided by zero"):
        (6 / nd.sparse.zeros(stype, (1, 2), dtype="int32")).wait_to_read()


@pytest.mark.parametrize("key", [2, -3, np.s_[::-1], [[2, 0], [1, 2]], np.s_[:, 2], np.s_[1:, [2, 0]], (2, 0)], ids=str)
def test_indexing_a_row_sparse_array_gives_dense_values(key):
    picked = row_sparse_array(VALUES)[key]
    np.testing.assert_array_equal(picked.asnumpy(), np.atleast_1d(VALUES[key]), strict=True)
    assert picked.stype == "default"


def test_retain_stores_each_id_once_in_order():
    table = row_sparse_array(([[1], [2]], [3, 0]), shape=(4, 1))
    assert parts(table.retain(nd.array([3, 1, 3]))) == [[[0], [1]], [1, 3]]
    assert parts(table.retain(nd.array([]))) == [[], []]


@pytest.mark.parametrize(
    ("bad", "dtype"), [(4, "int64"), (-1, "int8"), (4, "float32"), (0.5, "float16"), (np.nan, None)]
)
def test_retain_refuses_a_bad_id(bad, dtype, lane):
    with pytest.raises(MXNetError, match=r"at position 1 is .* \[0, 4\)"):
        nd.sparse.zeros("row_sparse", (4, 1)).retain(nd.array([0, bad], dtype=dtype)).asnumpy()


def test_the_gradient_of_a_factorization_machine_has_the_rows_of_the_batch():
    table, batch = row_sparse_array(np.arange(1, 11, dtype="f").reshape(5, 2)), csr_matrix([[0, 2, 0, 0, 1]])
    table.attach_grad()
    with autograd.record():
        score = nd.dot(batch, nd._internal._square_sum(table, axis=1, keepdims=True)) + nd.dot(batch, table).sum()
    score.backward()
    assert parts(table.grad) == [[[14, 18], [19, 21]], [1, 4]]


def test_the_row_sparse_gradient_of_a_product_adds_up_over_batches():
    table = nd.ones((4, 1))
    table.attach_grad("add", stype="row_sparse")
    for batch in ([[1, 0, 0, 2]], [[0, 3, 0, 4]]):
        with autograd.record():
            score = nd.dot(csr_matrix(batch), table)
        score.backward()
    assert parts(table.grad) == [[[1], [3], [6]], [0, 1, 3]]


@pytest.mark.parametrize("convert", [csr_matrix, row_sparse_array, lambda x: nd.sparse.array(x.tostype("csr"))])
def test_gradients_flow_through_a_constructor_that_converts(convert):
    x = nd.array(VALUES)
    x.attach_grad()
    with autograd.record():
        total = nd.square(convert(x)).tostype("default") + x
    total.backward()
    np.testing.assert_array_equal(x.grad.asnumpy(), 2 * VALUES + 1)


@pytest.mark.parametrize(
    "build",
    [
        lambda data: csr_matrix((data, [0, 1], [0, 2])),
        lambda data: csr_matrix((data, ([0, 0], [0, 1]))),
        lambda data: row_sparse_array((data.reshape(1, 2), [0])),
    ],
)
def test_parts_that_need_a_gradient_are_refused_while_recording(build):
    data = nd.array([2, 3])
    data.attach_grad()
    with autograd.record():
        with pytest.raises(MXNetError, match="No gradient flows"):
            build(data)
        assert build(data.detach()).asnumpy().tolist() == [[2, 3]]
    assert build(data).asnumpy().tolist() == [[2, 3]]
