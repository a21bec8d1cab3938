import copy
import gc
import pickle
import threading

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from mxcy import nd
from mxcy.base import DTYPES


def assert_same(array, expected):
    np.testing.assert_array_equal(array.asnumpy(), expected, strict=True)


# Creation


@pytest.mark.parametrize("source", [[1, 2], (1.0, 2.0), range(1, 3), np.array([1, 2]), np.array([1.0, 2.0])], ids=str)
def test_the_default_data_type_is_float32(source):
    assert_same(nd.array(source), np.float32([1, 2]))


def test_arrays_keep_their_data_type_and_storage_type():
    source = nd.array([[0, 2**40 + 1]], dtype="int64")
    copied = nd.array(source)
    source[:] = 0
    assert_same(copied, np.int64([[0, 2**40 + 1]]))
    assert nd.array(copied.tostype("row_sparse")).stype == "row_sparse"
    matrix = nd.array(scipy.sparse.coo_matrix(np.eye(2)))
    assert matrix.stype == "csr"
    assert_same(matrix, np.eye(2))


@pytest.mark.parametrize("number", [2**24 + 1, -(2**24) - 1, 2**63 - 1, 2**64 - 1])
def test_the_default_does_not_change_an_integer(number):
    with pytest.raises(mx.MXNetError, match=f"{number}.*dtype="):
        nd.array([number])
    assert_same(nd.array([number], dtype="float32"), np.float32([number]))
    assert_same(nd.array([2**24, 2**40]), np.float32([2**24, 2**40]))


@pytest.mark.parametrize("source", [None, ["one"], [1j], [2**70], {1: 2}], ids=str)
def test_only_real_numbers_make_an_array(source):
    with pytest.raises(TypeError, match="real numbers"):
        nd.array(source)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [3, (2, 3), [0, 3], ()], ids=str)
def test_constants_have_every_type_and_shape(shape, dtype):
    assert_same(nd.zeros(shape, dtype=dtype), np.zeros(shape, dtype))
    assert_same(nd.ones(shape, dtype=dtype), np.ones(shape, dtype))
    assert_same(nd.full(shape, 3, dtype=dtype), np.full(shape, 3, dtype))
    assert_same(nd.array(np.ones(shape), dtype=dtype), np.ones(shape, dtype))
    made = nd.empty(shape, dtype=dtype)
    made[:] = 1
    assert_same(made, np.ones(shape, dtype))


def test_constants_can_be_sparse_or_fill_an_array():
    assert [nd.zeros((2, 3), stype="csr").stype, nd.empty(2, stype="row_sparse").stype] == ["csr", "row_sparse"]
    out = nd.zeros(2, dtype="int64")
    assert nd.full(2, 2**60 + 1, out=out) is out
    assert_same(out, np.full(2, 2**60 + 1))
    assert_same(nd.full((2, 2), [1, 2]), np.float32([[1, 2], [1, 2]]))


@pytest.mark.parametrize("bounds", [(4,), (0,), (2, 9, 3), (5, 0, -2), (3, 1), (0.5, 2, 0.25), (0, 1, 0.1)], ids=str)
def test_arange_counts_as_numpy_does(bounds):
    assert_same(nd.arange(*bounds), np.arange(*bounds).astype("float32"))
    assert_same(nd.arange(*bounds, repeat=2), np.arange(*bounds).astype("float32").repeat(2))


def test_ranges_and_identity_matrices():
    assert_same(nd.arange(2**60, 2**60 + 5, 2, dtype="int64"), np.arange(2**60, 2**60 + 5, 2))
    assert_same(nd.linspace(-1, 2, 5), np.linspace(-1, 2, 5, dtype="float32"))
    assert_same(nd.linspace(0, 1, 4, endpoint=False, dtype="float64"), np.linspace(0, 1, 4, endpoint=False))
    assert_same(nd.eye(2), np.eye(2, dtype="float32"))
    assert_same(nd.eye(2, 4, -1, dtype="int8"), np.eye(2, 4, -1, "int8"))
    with pytest.raises(mx.MXNetError, match="step"):
        nd.arange(0, 1, 0)


# Shapes


def test_reshape_takes_its_shape_in_any_form_and_is_a_view():
    x = nd.zeros((2, 3, 4))
    views = [x.reshape(6, 4), x.reshape((6, -1)), x.reshape([-3, 0]), x.reshape(shape=np.array([6, 4]))]
    for view in [*views, x.reshape(-1, 0, reverse=True), x.reshape(-1).reshape(-4, 6, -1)]:
        assert view.shape == (6, 4)
        view += 1
    assert_same(x, np.full((2, 3, 4), 6, "float32"))
    assert [x[:0].reshape(5, 0, 2, 0).shape, x[0, 0, 0].reshape(()).shape] == [(5, 0, 2, 0), ()]


@pytest.mark.parametrize("shape", [(2, 2), (4, -1), (-1, -1), ()], ids=str)
def test_reshape_keeps_the_number_of_values(shape):
    with pytest.raises(ValueError, match="shape"):
        nd.zeros((2, 3)).reshape(shape)


@pytest.mark.parametrize("inplace", [False, True])
def test_inplace_makes_a_view(inplace):
    x = nd.zeros((2, 1, 3))
    results = [x.flatten(inplace), x.expand_dims(-1, inplace), x.squeeze(1, inplace)]
    assert [result.shape for result in results] == [(2, 3), (2, 1, 3, 1), (2, 3)]
    for result in results:
        result += 1
    assert_same(x, np.full((2, 1, 3), 3 * inplace, "float32"))


def test_axes_are_moved_and_joined_as_in_numpy():
    values = np.arange(24, dtype="float32").reshape(2, 3, 4)
    x = nd.array(values)
    for result in (x.transpose(1, 2, 0), x.transpose((1, 2, 0)), x.transpose(axes=[1, 2, 0]), nd.moveaxis(x, 0, -1)):
        assert_same(result, values.transpose(1, 2, 0))
    assert_same(x.T, values.T)
    assert_same(nd.moveaxis(x, [0, 1], [-1, 0]), np.moveaxis(values, [0, 1], [-1, 0]))
    assert_same(nd.concatenate([x, x[:1]]), np.concatenate([values, values[:1]]))
    assert nd.concatenate([x], always_copy=False) is x


# Arithmetic and conversion

NUMPY_NAMES = {"modulo": "mod", "lesser": "less", "lesser_equal": "less_equal"}


@pytest.mark.parametrize(
    "name", sorted(set(nd.functions.__all__) - {"concatenate", "histogram", "moveaxis", "onehot_encode", "split_v2"})
)
def test_functions_take_arrays_and_numbers(name):
    function, expect = getattr(nd, name), getattr(np, NUMPY_NAMES.get(name, name))
    lhs, rhs = np.float32([[0], [2], [5]]), np.float32([2, 3])
    for pair in [(lhs, rhs), (lhs, 2), (3, rhs)]:
        result = function(*(operand if np.isscalar(operand) else nd.array(operand) for operand in pair))
        np.testing.assert_allclose(result.asnumpy(), expect(*pair), 1e-6)
    assert function(3, 2) == expect(3, 2)
    with pytest.raises(TypeError, match="NDArray or a number"):
        function(nd.array(lhs), [1])


@pytest.mark.parametrize("lhs", [(3,), (2, 3), (4, 2, 3), (5, 1, 2, 3)], ids=str)
@pytest.mark.parametrize("rhs", [(3,), (3, 2), (4, 3, 2)], ids=str)
def test_matmul_follows_numpy(lhs, rhs, rng):
    lhs, rhs = rng.normal(size=lhs), rng.normal(size=rhs)
    product = nd.array(lhs, dtype="float64") @ nd.array(rhs, dtype="float64")
    np.testing.assert_allclose(product.asnumpy(), np.atleast_1d(lhs @ rhs), strict=True)


def test_arrays_convert_to_python_and_numpy():
    x = nd.array([[1, 2], [3, 0]])
    assert (len(x), float(x[0, 1]), int(x[1][0]), bool(x[1, 1]), bool(x[:0])) == (2, 2.0, 3, False, False)
    assert [row.asnumpy().tolist() for row in x] == np.asarray(x).tolist() == [[1, 2], [3, 0]]
    assert np.array(x, dtype="int8").dtype == np.int8
    assert repr(x[0]) == "\n[1. 2.]\n<NDArray 2 @cpu(0)>"
    for convert in (bool, float):
        with pytest.raises(ValueError, match="shape"):
            convert(x)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_duplicates_are_independent(duplicate, dtype):
    view = nd.ones((3, 2), mx.cpu(1), dtype)[1:]
    other = duplicate(view)
    view[:] = 0
    assert_same(other, np.ones((2, 2), dtype))
    assert (other.context, duplicate(view[:0]).shape) == (mx.cpu(1), (0, 2))


def test_empty_arrays_pass_through_operators():
    x = nd.array(np.zeros((0, 3)))
    results = [x + 1, x * nd.ones(3), x.astype("int8"), x.copy(), x[:], x[::-1], x[[]], x.T.T, x.reshape(-1, 3)]
    assert {result.asnumpy().shape for result in results} == {(0, 3)}
    assert (list(x), nd.array([]).shape) == ([], (0,))
    assert nd.concat(x, nd.ones((1, 3)), x, dim=0).asnumpy().tolist() == [[1, 1, 1]]


# Sharing memory


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_dlpack_shares_memory_both_ways(dtype, lane):
    x = nd.zeros((3, 2), dtype=dtype)
    x[2] = 1
    exported = np.from_dlpack(x[1:])
    assert exported.tolist() == [[0, 0], [1, 1]]
    exported[0, 0] = 1
    assert x[1, 0].asscalar() == 1

    for wrap in (lambda values: values, np.ndarray.__dlpack__):
        values = np.zeros(3, dtype)
        imported = nd.from_dlpack(wrap(values))
        imported[1] = 1
        imported.wait_to_read()
        assert (imported.dtype, values.tolist()) == (dtype, [0, 1, 0])


@pytest.mark.parametrize("export", [nd.to_dlpack_for_read, nd.to_dlpack_for_write, lambda x: x])
@pytest.mark.parametrize("length", [0, 1000])
def test_a_capsule_keeps_its_memory_alive(export, length, lane):
    capsule = export(nd.arange(length) + 1)
    gc.collect()
    nd.zeros(length).wait_to_read()
    assert_same(nd.from_dlpack(capsule), np.arange(length, dtype="float32") + 1)


def test_memory_that_cannot_be_shared_is_refused():
    capsule = nd.ones(2).to_dlpack_for_read()
    nd.from_dlpack(capsule)
    frozen = np.frombuffer(bytes(8))
    for source in (capsule, np.ones(4)[::2], frozen, frozen.__dlpack__(max_version=(1, 0))):
        with pytest.raises((ValueError, BufferError)):
            nd.from_dlpack(source)
    with pytest.raises(TypeError, match="capsule"):
        nd.from_dlpack([1])
    with pytest.raises(BufferError, match="csr"):
        np.from_dlpack(nd.eye(2).tostype("csr"))


@pytest.mark.parametrize("zero_copy", [True, False])
def test_from_numpy_takes_over_or_copies(zero_copy):
    values = np.arange(3)
    x = nd.from_numpy(values, zero_copy)
    x += 1
    assert_same(x, np.arange(3) + 1)
    assert (values[0], values.flags.writeable) == (zero_copy, not zero_copy)


# Contexts


def test_contexts_are_values():
    assert mx.cpu(1) == mx.Context("cpu", 1) == mx.Context(mx.cpu(1)) == pickle.loads(pickle.dumps(mx.cpu(1)))
    assert len({mx.cpu(), mx.cpu(0), mx.cpu(1), mx.gpu(), mx.cpu_pinned()}) == 4
    assert (str(mx.gpu(2)), mx.gpu(2).device_type, mx.gpu(2).device_id) == ("gpu(2)", "gpu", 2)
    with pytest.raises(ValueError, match="tpu"):
        mx.Context("tpu")
    with pytest.raises(mx.MXNetError, match="GPU"):
        nd.zeros(1, mx.gpu())


def test_a_context_block_holds_for_its_own_thread():
    elsewhere = []
    with mx.cpu(1):
        with mx.cpu(2):
            assert mx.current_context() == mx.cpu(2)
        made = [nd.zeros(1), nd.array([1]), nd.arange(2), nd.eye(1), nd.full(1, 2), nd.zeros(1, stype="row_sparse")]
        thread = threading.Thread(target=lambda: elsewhere.append(nd.zeros(1).context))
        thread.start()
        thread.join()
    assert {x.context for x in made} == {mx.cpu(1)}
    assert elsewhere == [mx.cpu()] == [nd.zeros(1).context]


def test_arrays_move_between_contexts():
    x = nd.arange(3)
    moved = x.as_in_context(mx.cpu(1))
    assert x.as_in_context(mx.cpu()) is x
    x[:] = 0
    assert ((moved + 1).context, moved[[0]].context) == (mx.cpu(1), mx.cpu(1))
    assert_same(moved.copyto(x), np.float32([0, 1, 2]))


def test_astype_copies_unless_it_may_return_the_array_itself():
    x = nd.ones(2)
    assert x.astype("float32", copy=False) is x
    for converted in (x.astype("float32"), x.astype("int32", copy=False)):
        converted[:] = 5
    assert x.asnumpy().tolist() == [1, 1]


def test_a_scalar_of_minus_zero_does_not_change_later_calls_with_zero():
    nd.full((3, 7, 11), -0.0)
    assert not np.signbit(nd.full((3, 7, 11), 0.0).asnumpy()).any()
