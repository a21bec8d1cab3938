"""Each checker passes what is right, and fails what is wrong."""

import bz2
import os

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy import test_utils as tu
from tests.servers import serving

X, VALUES = mx.sym.var("x"), np.array([[1.0, 2.0], [3.0, -1.0]])
BINDINGS = [{"ctx": mx.cpu(), "x": (2, 2), "type_dict": {"x": dtype}} for dtype in ("float32", "float64", "float16")]
BUCKETS = tu.gen_buckets_probs_with_ppf(lambda share: share, 4)


def square(error):
    """x * x, with a gradient that is off by `error`."""
    return X * X + error * (X - mx.sym.stop_gradient(X))


def holds(truth):
    assert truth


def hybrid(error):
    return mx.gluon.nn.HybridLambda(lambda F, x: x + (error * (x - F.stop_gradient(x)) if F is mx.sym else 0))


def sgd(rate):
    return mx.optimizer.SGD(learning_rate=rate, momentum=0.5)


CHECKS = {
    "same": lambda e: holds(tu.same(nd.array(VALUES), VALUES + e)),
    "almost_equal": lambda e: holds(tu.almost_equal(VALUES + 1e-6 + e, nd.array(VALUES))),
    "large integers": lambda e: tu.assert_almost_equal(np.int64(2**60 + e), np.int64(2**60)),
    "shapes": lambda e: tu.assert_almost_equal(np.ones((2, 2 - e)), np.ones((2, 2)), use_broadcast=False),
    "nan": lambda e: tu.assert_almost_equal([np.nan], [np.nan], equal_nan=not e),
    "ignore_nan": lambda e: tu.assert_almost_equal_ignore_nan([np.nan, 1], [5, 1.0 + e]),
    "with_err": lambda e: tu.assert_almost_equal_with_err([0, 1, 1, 1 + e], [1, 1, 1, 1], etol=0.3),
    "allclose": lambda e: tu.assert_allclose(VALUES, VALUES + e * 1e-5),
    "same_array": lambda e: holds(tu.same_array((a := nd.ones((2, 2)))[0], a[e])),
    "structure": lambda e: holds(tu.same_symbol_structure(X * 2, X + 3 if e else mx.sym.var("y") * 3)),
    "exception": lambda e: tu.assert_exception(lambda x: 1 / x, ZeroDivisionError, e),
    "forward": lambda e: tu.check_symbolic_forward(X * X, [VALUES], [VALUES**2 + e]),
    "backward": lambda e: tu.check_symbolic_backward(square(e), {"x": VALUES}, [VALUES], [2 * VALUES**2]),
    "backward add": lambda e: tu.check_symbolic_backward(
        square(e), [VALUES], [VALUES], [2 * VALUES**2], grad_req="add"
    ),
    "numeric": lambda e: tu.check_numeric_gradient(square(e / 10), [VALUES], rtol=1e-2),
    "consistency": lambda e: tu.check_consistency([square(e), square(0), square(0)], BINDINGS),
    "hybridize": lambda e: tu.check_gluon_hybridize_consistency(lambda: hybrid(e), [nd.ones(2)], np.copy),
    "optimizer": lambda e: tu.compare_optimizer(sgd(0.1), sgd(0.1 + e), (9, 2), "float32", "row_sparse", "row_sparse"),
    "optimizer lists": lambda e: tu.compare_optimizer(sgd(0.1), sgd(0.1 + e), [(2,), (3, 2)], "float64"),
    "mean": lambda e: holds(tu.mean_check(lambda n: np.random.normal(e, 1, n), 0, 1, 999)),
    "variance": lambda e: holds(tu.var_check(lambda n: np.random.normal(0, 1 + e, n), 1, 999)),
    "generator": lambda e: tu.verify_generator(lambda n: np.random.random(n) ** (1 + e), *BUCKETS, 999),
    "discrete": lambda e: tu.verify_generator(lambda n: np.random.randint(0, 2 + e, n), [0, 1], [0.5, 0.5], 999),
    "retry": lambda e: tu.retry(3 - e)(lambda tries: holds(next(tries)))(iter([0, 0, 1])),
}


@pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)
def test_a_checker_tells_right_from_wrong(check):
    check(0)
    with pytest.raises(AssertionError):
        check(1)


def test_sparse_arrays_are_as_asked():
    for distribution in ("uniform", "powerlaw"):
        matrix = tu.rand_ndarray((4, 20), "csr", 0.25, "float64", None, True, distribution)
        assert (np.count_nonzero(matrix.asnumpy()), matrix.dtype) == (20, np.float64)
    rows = tu.create_sparse_array((3, 1), "row_sparse", 2, [2, 0], modifier_func=lambda x: x + 1)
    assert rows.asnumpy().tolist() == [[3], [0], [3]]
    assert tu.create_sparse_array_zd((3, 1), "row_sparse", 0, rsp_indices=[1]).indices.size == 0


def test_makers_and_references():
    assert (tu.rand_shape_3d(1, 1, 1), tu.random_arrays(()).shape) == ((1, 1, 1), ())
    assert tu.create_2d_tensor(2, 2).asnumpy().tolist() == [[0, 0], [1, 1]]
    assert np.isreal(np.linalg.eigvals(tu.new_matrix_with_real_eigvals_nd((2, 4, 4)))).all()
    assert tu.np_reduce(VALUES, (0, -1), True, np.max).tolist() == [[3]]
    assert tu.collapse_sum_like(VALUES, (2,)).tolist() == [4, 1]
    assert tu.same(tu.simple_forward(X * 2, x=VALUES), VALUES * 2)
    slopes = tu.numeric_grad((X * X).simple_bind(mx.cpu(), x=(2, 2)), {"x": VALUES}, eps=0.01)
    np.testing.assert_allclose(slopes["x"], 2 * VALUES, 1e-3)
    assert tu.check_speed(X * X, N=1, x=(2, 2)) > 0


def test_surroundings_are_put_back(capfd):
    with pytest.raises(KeyError), tu.environment({"MXCY_TEST": "1", "PATH": None}), tu.discard_stderr(), mx.cpu():
        os.write(2, b"noise")
        tu.set_default_context(mx.cpu(3))
        assert (os.environ["MXCY_TEST"], nd.ones(1).context) == ("1", mx.cpu(3))
        os.environ["PATH"]
    assert "PATH" in os.environ and "MXCY_TEST" not in os.environ
    assert (capfd.readouterr().err, tu.default_context()) == ("", mx.cpu())


def test_packed_data_is_fetched(tmp_path):
    with serving({"a.bz2": bz2.compress(b"rows")}) as (address, _):
        tu.get_bz2_data(tmp_path, "a", f"{address}/a.bz2", "a.bz2")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"rows"]
