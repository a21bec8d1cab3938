import copy
import operator
import pickle

import numpy
import pytest

import mxcy as mx
from mxcy import nd, np, npx
from tests.np.checks import arrays_for, assert_alike, evaluate
from tests.np.expressions import OPERANDS

ASSIGNMENTS = [
    *(
        "m[1] = v",
        "m[:, 1:3] = c",
        "m[1, 2] = z",
        "m[...] = 3",
        "m[b] = 0",
        "m[b] = p[b]",
        "m[rows] = v",
        "m[rows] = 1",
        "z[()] = 2",
    ),
    *(
        "m[i[:2], k[:2]] = v[:2]",
        "m[:, k[1:]] = [1, 2]",
        "j[j < 0] = 2.5",
        "b[0] = True",
        "v[::-1] = w",
        "m[m > 9] = 1",
    ),
    *("m += v", "m -= 1", "m *= b", "m /= 2", "m //= 0.7", "p **= 2", "j %= 5", "j += i", "b &= m > 0", "j |= 6"),
    *("m[1] += v", "m[b] *= 2", "m.reshape(-1)[3] = 7", "m.ravel()[:2] = 1", "m.flatten()[0] = 9", "m.sort(0)"),
    *("m.fill(2)", "q @= q", "np.add(m, 1, out=p)", "np.sum(m, axis=0, out=v)", "np.greater(m, p, out=b)"),
    *("np.nan_to_num(odd, copy=False)", "np.dot(m, m.T, out=q)", "np.concatenate([w[2:], w[:2]], out=v)"),
]


@pytest.mark.parametrize("statement", ASSIGNMENTS)
def test_a_write_is_like_numpys(statement):
    ours, theirs = {name: np.array(x) for name, x in OPERANDS.items()}, copy.deepcopy(OPERANDS)
    exec(statement, {"np": np, **ours})
    exec(statement, {"np": numpy, **theirs})
    assert_alike(list(ours.values()), list(theirs.values()))


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        *(("j * 0.5", "float32"), ("np.sqrt(i)", "float32"), ("b * 1.5", "float32"), ("bytes.sum()", "int64")),
        *(
            ("i.sum()", "int64"),
            ("np.var(j)", "float32"),
            ("i * np.int64(2)", "int32"),
            ("np.where(b, j[0], 0)", "int64"),
        ),
    ],
)
def test_types_that_mxnet_would_cut_short(text, dtype):
    assert evaluate(text, arrays_for(text)).dtype == dtype


def test_the_default_type_can_be_float64():
    makers = "np.array([1]); np.zeros(1); np.arange(2); np.random.rand(1); i / 2; np.exp(i); i.mean(); np.eye(1)"
    for active, dtype in ((True, "float64"), (False, "float32")):
        npx.set_np(dtype=active)
        assert {evaluate(text, arrays_for(text)).dtype.name for text in makers.split("; ")} == {dtype}
    npx.reset_np()


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("m + n", mx.MXNetError, "do not broadcast"),
        ("m @ m", mx.MXNetError, "do not meet"),
        ("m.reshape(5, -1)", ValueError, r"12 values cannot take the shape \(5, -1\)"),
        ("m.reshape(0, -1)", ValueError, "cannot take the shape"),
        ("m.sum(2)", ValueError, "axis 2 is out of bounds"),
        ("m[3]", IndexError, "outside axis 0"),
        ("m[k]", IndexError, "outside axis 0"),
        ("np.take(m, k, 0).tolist()", mx.MXNetError, "index 3 at position 0 is outside"),
        ("m.squeeze(0)", ValueError, "length 1"),
        ("empty.max()", ValueError, "no values"),
        ("np.split(v, 3)", ValueError, "3 equal parts"),
        ("np.add(i, 0.5, out=i)", TypeError, "float32 cannot be written into an array of int32"),
        ("m & m", TypeError, "takes integers"),
        ("bool(v)", ValueError, "neither true nor false"),
        ("[0, 1][z]", TypeError, "Only an integer"),
        ("np.array([2**24 + 1])", mx.MXNetError, "cannot hold the integer"),
        ("np.zeros(2, order='F')", NotImplementedError, "row by row"),
        ("np.einsum('ij,jk', m, m)", ValueError, "lengths 4 and 3"),
        ("np.einsum('i->ii', v)", ValueError, "once"),
        ("np.linalg.eig(np.array([[0, 1], [-1, 0]]))", mx.MXNetError, "complex"),
        ("np.linalg.solve(q * 0, c).tolist()", mx.MXNetError, "singular"),
        ("npx.reshape(m, (-2, -2, -2))", ValueError, "do not fit"),
        ("npx.constraint_check(m > 0, 'too small')", ValueError, "too small"),
    ],
)
def test_a_mistake_is_named(text, error, words):
    with pytest.raises(error, match=words):
        evaluate(text, arrays_for(text))


def test_numpys_functions_call_ours_and_keep_the_gradient():
    x = np.array([1, 2])
    x.attach_grad()
    with mx.autograd.record():
        total = numpy.sum(numpy.concatenate([numpy.square(x), numpy.float32([1, 1]) * x])) + numpy.linalg.norm(x[:1])
    total.backward()
    assert type(x.grad) is np.ndarray and x.grad.tolist() == [4, 5]


def test_numpys_other_functions_compute_on_the_host():
    x, plain = np.array([[3, 1], [2, 5]]), numpy.ones((2, 2))
    assert_alike(numpy.maximum.accumulate(x), numpy.array([[3, 1], [3, 5]]))
    assert_alike(numpy.max(x, 0, None, True), numpy.array([[3, 5]]))
    assert numpy.fft.fft(x[0]).tolist() == [4, 2] and numpy.sum(x, where=x > 2) == 8
    assert numpy.linalg.svd(x[:1])[2].shape == (2, 2) and numpy.copy(x, "F").tolist() == x.tolist()
    assert_alike(numpy.pad(x[0], 1, "linear_ramp"), numpy.array([0, 3, 1, 0]))
    plain += x
    numpy.fmod(x, 2, out=x)
    assert (plain.tolist(), x.tolist()) == ([[4, 2], [3, 6]], [[1, 1], [0, 1]])
    with pytest.raises(ValueError, match="read-only"):
        numpy.fill_diagonal(x, 0)


def test_a_function_on_the_host_refuses_to_lose_a_gradient():
    x = np.array([1, 2])
    x.attach_grad()
    with mx.autograd.record():
        assert np.searchsorted(x, x).tolist() == [0, 1]
        with pytest.raises(mx.MXNetError, match="cumprod has no gradient"):
            np.cumprod(x)


def test_both_kinds_of_array_share_memory_and_gradients():
    x = nd.array([1, 2])
    x.attach_grad()
    x.as_np_ndarray()[0] = 3
    with mx.autograd.record():
        total = (x.as_np_ndarray() ** 2).sum().as_nd_ndarray()
    total.backward()
    assert (type(total), x.grad.asnumpy().tolist()) == (nd.NDArray, [6, 4])
    assert type(x + np.ones(2)) is type(np.exp(x)) is np.ndarray


def test_operators_that_are_made_of_others_take_np_arrays():
    x = np.array([[1, numpy.nan], [2, 3]])
    assert nd.nansum(x, axis=1).asnumpy().tolist() == [1, 5]


def test_higher_derivatives():
    x = np.array(3.0)
    x.attach_grad()
    with mx.autograd.record():
        (slope,) = mx.autograd.grad(np.where(x > 0, x**3, 0), [x], create_graph=True)
    slope.backward()
    assert (type(slope), slope.item(), x.grad.item()) == (np.ndarray, 27, 18)


def test_a_sparse_matrix_stays_sparse_in_a_product():
    rows, weight = nd.array([[0, 2], [0, 0]]).tostype("csr"), np.ones((2, 1))
    weight.attach_grad(stype="row_sparse")
    with mx.autograd.record():
        product = np.dot(rows, weight)
    product.backward()
    assert (product.tolist(), weight.grad.indices.asnumpy().tolist()) == ([[2], [0]], [1])


def test_python_protocols():
    x = np.array([[4, 1]], "int32")
    assert (operator.index(x[0, 1]), "abc"[x[0, 1]], 4 in x, 5 in x, x == "text", f"{x[0, 0]:03d}") == (
        1,
        "b",
        1,
        0,
        0,
        "004",
    )
    for other in (
        copy.deepcopy(x),
        pickle.loads(pickle.dumps(x)),
        x.copyto(mx.cpu(1)),
        x.detach(),
        next(iter(x))[None],
    ):
        assert (type(other), other.dtype, other.tolist()) == (np.ndarray, "int32", [[4, 1]])


def test_saved_arrays_come_back(tmp_path):
    arrays = {"scalar": np.array(2), "empty": np.zeros((0, 2)), "mask": np.array([1, 0]) > 0}
    npx.save(tmp_path / "named", arrays)
    npx.save(tmp_path / "one", arrays["scalar"])
    assert_alike(list(npx.load(tmp_path / "named").values()), list(arrays.values()))
    assert_alike(npx.load(tmp_path / "one"), [arrays["scalar"]])
