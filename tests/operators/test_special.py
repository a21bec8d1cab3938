import numpy as np
import pytest
import scipy.special

import mxcy as mx
from tests.cases import Case, dense, given, ids, positive, table


def cross_entropy(x, label):
    return -scipy.special.log_softmax(x, 1)[np.arange(len(x)), label].sum()


test_special = table(
    Case("gamma", given([-1.5, -0.5, 0.5, 4]), expect=scipy.special.gamma),
    Case("gammaln", positive(5), expect=scipy.special.gammaln),
    Case("erfinv", dense(5, low=-0.9, high=0.9), expect=scipy.special.erfinv),
    Case("hard_sigmoid", dense(9), alpha=0.7, beta=0.4, expect=lambda x: np.clip(0.7 * x + 0.4, 0, 1)),
    Case("contrib.quadratic", dense(5), a=2, b=-1, c=0.5, expect=lambda x: 2 * x * x - x + 0.5),
    Case("contrib.div_sqrt_dim", dense(2, 9), expect=lambda x: x / 3),
    Case("softmin", dense(3, 4), axis=0, temperature=2, expect=lambda x: scipy.special.softmax(-x / 2, 0)),
    Case("softmax_cross_entropy", dense(3, 4), ids(3, below=4), expect=cross_entropy),
)


@pytest.mark.parametrize(
    ("name", "attributes", "values", "slope"),
    [
        ("round_ste", {}, [-2, 0], 1),
        ("sign_ste", {}, [-1, 1], 1),
        ("gradientmultiplier", {"scalar": -3}, [-1.5, 0.25], -3),
    ],
)
def test_some_gradients_are_set_by_decree(name, attributes, values, slope):
    x = mx.nd.array([-1.5, 0.25])
    x.attach_grad()
    with mx.autograd.record():
        y = getattr(mx.nd.contrib, name)(x, **attributes)
    y.backward()
    assert (y.asnumpy().tolist(), x.grad.asnumpy().tolist()) == (values, [slope, slope])
