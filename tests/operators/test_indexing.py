import numpy as np
import pytest

import mxcy as mx
from tests.cases import FLOATS, INTEGERS, Case, dense, given, ids, table


def take(shape, indices, **attributes):
    def expect(x, at):
        return np.take(x, at.astype(int), **{"axis": 0, "mode": "clip"} | attributes)

    return Case("take", dense(*shape), indices, expect=expect, dtypes=("float16", "float32", "int64"), **attributes)


def pick(shape, index, axis=-1, keepdims=False, mode="clip"):
    def expect(x, at):
        at = at.astype(int) % x.shape[axis] if mode == "wrap" else at.astype(int).clip(0, x.shape[axis] - 1)
        picked = np.take_along_axis(x, at.reshape(x.sum(axis, keepdims=True).shape), axis)
        return picked if keepdims else picked.squeeze(axis)

    return Case("pick", dense(*shape), index, axis=axis, keepdims=keepdims, mode=mode, expect=expect)


def scatter(data, indices, shape):
    def expect(x, at):
        result = np.zeros(shape, x.dtype)
        result[tuple(at)] = x
        return result

    return Case("scatter_nd", dense(*data), given(indices, "int64"), shape=shape, expect=expect)


def one_hot(indices, depth, **attributes):
    def expect(at):
        return np.where(
            at[..., None] == np.arange(depth), attributes.get("on_value", 1), attributes.get("off_value", 0)
        )

    return Case("one_hot", indices, depth=depth, expect=expect, gradient=False, dtypes=["float32"], **attributes)


test_indexing = table(
    *(take((5, 3), ids(2, 4, below=5, dtype=dtype)) for dtype in FLOATS + INTEGERS),
    take((4,), given([-7, -1, 2, 4, 9], "int32")),
    take((4,), given([-7, -1, 2, 4, 9], "float32"), mode="wrap"),
    take((2, 5, 3), ids(4, below=5), axis=1, mode="raise"),
    take((2, 5, 3), ids(2, 2, below=3), axis=-1),
    take((4, 3), ids(0, below=4)),
    take((0, 3), ids(0, below=1)),
    take((50, 40), ids(4000, below=50)),
    take((40, 50, 2), ids(300, below=50), axis=1),
    pick((4, 3), ids(4, below=3, dtype="float32")),
    pick((4, 3), ids(4, 1, below=3)),
    pick((2, 4, 3), ids(2, 3, below=4), axis=1, keepdims=True),
    pick((3, 3), given([-1, 1, 4], "int64"), axis=0),
    pick((3, 3), given([-1, 1, 4], "int64"), mode="wrap"),
    pick((3,), given([2], "int32")),
    pick((0, 3), ids(0, below=3)),
    pick((5000, 3), ids(5000, below=3)),
    one_hot(given([[0, 2], [3, -1]], "float32"), 3),
    one_hot(ids(3000, below=9), 9),
    one_hot(ids(0, below=9), 9),
    *(one_hot(ids(5, below=4), 4, on_value=5, off_value=2, dtype=dtype) for dtype in FLOATS + INTEGERS),
    *(
        Case("gather_nd", dense(3, 4, 2), given(indices, "int32"), expect=lambda x, at: x[tuple(at)])
        for indices in ([[0, 2, 0]], [[0, -1, 0], [3, -4, 3]], [[[0], [1]], [[2], [3]], [[1], [0]]], [[], []])
    ),
    scatter((2, 4), [[2, 0]], (3, 4)),
    scatter((3,), [[0, -1, 1], [3, 0, 1]], (3, 4)),
    scatter((3, 2), [[1, 0, 1]], (3, 2)),
)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: mx.nd.take(x, mx.nd.array([0, 3]), mode="raise"),
        lambda x: mx.nd.take(x, mx.nd.array([0, -1]), mode="raise"),
        lambda x: mx.nd.take(x[:0], mx.nd.array([0])),
        lambda x: mx.nd.pick(x, mx.nd.array([0, 2, 0]), mode="raise"),
        lambda x: mx.nd.gather_nd(x, mx.nd.array([[0], [2]])),
        lambda x: mx.nd.gather_nd(x, mx.nd.array([[-4]])),
        lambda x: mx.nd.scatter_nd(x, mx.nd.array([[0, 1, 5e7]]), shape=(3, 2)),
    ],
)
def test_an_index_outside_the_axis_is_an_error(call, lane):
    with pytest.raises(mx.MXNetError, match="outside an axis"):
        call(mx.nd.ones((3, 2))).asnumpy()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, -1e30])
@pytest.mark.parametrize(
    "call",
    [
        mx.nd.take,
        mx.nd.pick,
        mx.nd.batch_take,
        lambda x, at: mx.nd.take(x, at, mode="wrap"),
        lambda x, at: mx.nd.one_hot(at, 2),
        lambda x, at: mx.nd.SequenceMask(x, at, True),
    ],
)
def test_a_value_that_no_integer_holds_is_no_index_in_any_mode(call, value):
    with pytest.raises(mx.MXNetError, match="at position 1 cannot be an index"):
        call(mx.nd.ones((2, 2)), mx.nd.array([0, value])).asnumpy()


@pytest.mark.parametrize(("name", "shape"), [("pick", (2,)), ("pick", (3, 2)), ("gather_nd", (3, 1))])
def test_indices_of_the_wrong_shape_are_refused(name, shape):
    with pytest.raises(mx.MXNetError, match="shape"):
        getattr(mx.nd, name)(mx.nd.ones((3, 2)), mx.nd.zeros(shape))


def test_ids_beyond_float32_stay_exact():
    big = 2**24 + 1
    values = mx.nd.zeros(big + 1, dtype="int8")
    values[big] = 7
    assert values.take(mx.nd.array([big - 1, big], dtype="int64")).asnumpy().tolist() == [0, 7]
    with pytest.raises(mx.MXNetError, match=f"cannot hold the index {big}"):
        values.astype("float32").argmax(0).asnumpy()


@pytest.mark.parametrize("name", ["take", "pick"])
def test_gradients_can_be_differentiated(name):
    x, at = mx.nd.array([[1, 2], [3, 4]]), mx.nd.array([1, 1])
    x.attach_grad()
    with mx.autograd.record():
        slope = mx.autograd.grad(getattr(mx.nd, name)(x, at) ** 3, [x], create_graph=True)[0]
    slope.backward()
    assert x.grad.asnumpy().tolist() == {"take": [[0, 0], [36, 48]], "pick": [[0, 12], [0, 24]]}[name]


def test_a_float16_gradient_is_summed_in_float32():
    x = mx.nd.ones((2, 1), dtype="float16")
    x.attach_grad()
    with mx.autograd.record():
        taken = x.take(mx.nd.zeros(4096))
    taken.backward()
    assert x.grad.asnumpy().tolist() == [[4096], [0]]
