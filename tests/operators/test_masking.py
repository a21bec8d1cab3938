import pytest

import mxcy as mx
from tests.cases import Case, check_gradient, check_values, dense, eager, given, hybridized


def masked_squares(F, data, mask):
    return F.square(F.contrib.boolean_mask(data, mask))


CASES = [
    Case(masked_squares, dense(3, 2), given([2, 0, 1], "int32"), expect=lambda x, mask: x[mask != 0] ** 2),
    Case(masked_squares, dense(3, 2), given([0, 0, 0], "float32"), expect=lambda x, mask: x[:0]),
    Case("contrib.boolean_mask", dense(3, 2), given([0, 1], "bool"), axis=1, expect=lambda x, mask: x[:, mask]),
]


@pytest.mark.parametrize("run", [eager, hybridized])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_masking(case, run):
    check_values(case, run, "float32")
    check_gradient(case, run)


def test_a_mask_of_another_length_is_refused():
    with pytest.raises(mx.MXNetError, match="index has the shape"):
        mx.nd.contrib.boolean_mask(mx.nd.ones((3, 2)), mx.nd.ones(2))


def test_an_executor_follows_the_mask():
    data, mask = mx.sym.var("data"), mx.sym.var("mask")
    executor = masked_squares(mx.sym, data, mask).simple_bind(mx.cpu(), data=(3,), mask=(3,))
    for training, values, squares in ((True, [1, 0, 1], [1, 9]), (False, [0, 1, 0], [4])):
        outputs = executor.forward(training, data=mx.nd.array([1, 2, 3]), mask=mx.nd.array(values))
        executor.backward()
        assert outputs[0].asnumpy().tolist() == squares
        assert executor.grad_dict["data"].asnumpy().tolist() == [2 * x * on for x, on in zip((1, 2, 3), values)]
