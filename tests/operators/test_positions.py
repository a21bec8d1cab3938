import numpy as np
import pytest

import mxcy as mx
from tests.cases import Case, csr, dense, given, table

POINTS = given([[1, 2, 0], [3, 0, 1]])
EXACT = {"dtypes": ("float32", "int32", "int64"), "gradient": False}


def assigned(data, key, values):
    data = data.copy()
    data[key] = values
    return data


test_positions = table(
    Case("shape_array", dense(2, 3), expect=lambda x: np.array(x.shape)),
    Case("size_array", csr(2, 3), expect=np.size),
    Case("contrib.index_array", dense(2, 3), expect=lambda x: np.stack(np.indices(x.shape), -1)),
    Case("contrib.index_array", dense(2, 3), axes=(-1,), expect=lambda x: np.indices(x.shape)[1][..., None]),
    Case(
        "contrib.arange_like", dense(2, 3), start=1, step=2, repeat=2, expect=lambda x: np.array([[1, 1, 3], [3, 5, 5]])
    ),
    Case("contrib.arange_like", dense(2, 3), axis=-1, expect=lambda x: np.arange(3)),
    Case("ravel_multi_index", POINTS, shape=(-1, 4), expect=lambda x: np.array([7, 8, 1]), **EXACT),
    Case("unravel_index", given([7, 8, 1]), shape=(3, 4), expect=lambda x: np.array(POINTS.values), **EXACT),
    Case("argmax_channel", dense(2, 3, 4), expect=lambda x: x.argmax(1)),
    Case("batch_take", dense(3, 2), given([1, -1, 5], "int32"), expect=lambda x, at: x[[0, 1, 2], [1, 0, 1]]),
    Case(
        "fill_element_0index",
        *(dense(2, 3), dense(2), given([2, 0], "float32")),
        expect=lambda x, values, at: assigned(x, ([0, 1], [2, 0]), values),
    ),
    Case(
        "_internal._scatter_set_nd",
        *(dense(3, 4, 2), dense(3, 2), given(POINTS.values, "int64")),
        shape=(3, 4, 2),
        expect=lambda x, values, at: assigned(x, tuple(at), values),
    ),
    Case("contrib.index_copy", dense(4, 2), given([3, 0, 3], "int32"), dense(3, 2), expect=assigned),
)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.nd.ravel_multi_index(mx.nd.array([[1], [4]]), (3, 4)), r"4.0 is not a whole number in \[0, 4\)"),
        (lambda: mx.nd.ravel_multi_index(mx.nd.array([[4096], [1]]), (-1, 4096)), "cannot hold the position 16777217"),
        (lambda: mx.nd.unravel_index(mx.nd.array([12]), (3, 4)), r"\[0, 12\)"),
        (lambda: mx.nd.contrib.index_copy(mx.nd.ones((2, 1)), mx.nd.array([2]), mx.nd.ones((1, 1))), "2"),
    ],
)
def test_positions_outside_the_shape_or_the_type_are_refused(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call().asnumpy()
