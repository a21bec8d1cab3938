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


@pytest.mark.parametrize("order", [0, 1])
def test_gammaln_and_its_gradient_are_accurate_everywhere_in_float32(rng, order):
    special = [0, -0.0, 1, 2, -1, -3, 1.4616321, np.inf, -np.inf, np.nan, 1e-45, -1e-30, 3e38, -1e20]
    values = np.concatenate([special, rng.uniform(-9, 9, 2000), 10 ** rng.uniform(-37, 37, 2000)]).astype("float32")
    x = mx.nd.array(values)
    x.attach_grad()
    with mx.autograd.record():
        out = mx.nd.gammaln(x)
    out.backward()
    with np.errstate(all="ignore"):
        expected = (scipy.special.gammaln, scipy.special.digamma)[order](values.astype(float)).astype("float32")
    np.testing.assert_allclose((out, x.grad)[order].asnumpy(), expected, 3e-7, (1e-10, 3e-7)[order])
