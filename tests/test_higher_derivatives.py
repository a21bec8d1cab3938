"""Each derivative is compared with central differences of the one before, whose first the operators' tables check."""

import numpy as np
import pytest

from mxcy import MXNetError, autograd, gluon, init, nd

UNARY = """
    abs arccos arcsin arcsinh arctan arctanh cbrt cos cosh degrees erf erfinv exp expm1 gamma gammaln hard_sigmoid log
    log10 log1p log2 negative radians rcbrt reciprocal relu rsqrt sigmoid sin sinh softsign sqrt square tan tanh
""".split()  # noqa: SIM905
BINARY = ["add", "sub", "mul", "div", "power", "hypot", "maximum", "minimum", "mod"]
FUNCTIONS = {
    **{name: (getattr(nd, name), [(5,)]) for name in UNARY},
    **{name: (getattr(nd, f"broadcast_{name}"), [(2, 3), (3,)]) for name in BINARY},
    **{name: (lambda x, name=name: nd.LeakyReLU(x - 0.5, act_type=name), [(5,)]) for name in ("elu", "selu", "gelu")},
    "arccosh": (lambda x: nd.arccosh(x + 1), [(5,)]),
    "softrelu": (lambda x: nd.Activation(x, "softrelu"), [(5,)]),
    "scalars": (lambda x: 2**x + x**2.5 - 3 / x, [(5,)]),
    "clip": (lambda x: x.clip(0.3, 0.6), [(9,)]),
    "smooth_l1": (lambda x: nd.smooth_l1(x * 2, 1), [(9,)]),
    "dot": (nd.dot, [(2, 3), (3, 4)]),
    "transposed dot": (lambda a, b: nd.dot(a, b, True, True), [(3, 2, 2), (4, 3)]),
    "batch_dot": (lambda a: nd.batch_dot(a, a, transpose_b=True), [(2, 3, 2)]),
    "FullyConnected": (lambda *inputs: nd.FullyConnected(*inputs, num_hidden=3), [(2, 2, 2), (3, 4), (3,)]),
    "no flatten": (lambda x, w: nd.FullyConnected(x, w, None, 3, True, False), [(2, 2, 4), (3, 4)]),
    "LayerNorm": (nd.LayerNorm, [(2, 4), (4,), (4,)]),
    "cross_entropy": (lambda x: nd.contrib.cross_entropy(x, nd.array([2, -1, 0]), label_smoothing=0.1), [(3, 4)]),
    "det": (nd.linalg.det, [(3, 3)]),
    "moments": (lambda x: nd.moments(x, 0)[1], [(4, 2)]),
}


def derivative(function, values, directions, order):
    """The derivative along `directions`. The outer sine makes even a linear function have all of them."""
    arrays = [nd.array(each, dtype="float64") for each in values]
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        result = nd.sin(function(*arrays) / 4).sum()
        for _ in range(order):
            grads = autograd.grad(result, arrays, create_graph=True)
            result = sum((grad * nd.array(way, dtype="float64")).sum() for grad, way in zip(grads, directions))
    return result.asscalar()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_second_and_third_derivatives(name, rng):
    function, shapes = FUNCTIONS[name]
    values, directions = ([rng.uniform(0.2, 0.8, shape) for shape in shapes] for _ in range(2))
    for order in (2, 3):
        above, below = (
            derivative(function, [x + step * way for x, way in zip(values, directions)], directions, order - 1)
            for step in (1e-6, -1e-6)
        )
        np.testing.assert_allclose(derivative(function, values, directions, order), (above - below) / 2e-6, 1e-5, 1e-7)


def test_a_hybridized_block_within_its_inline_limit_has_second_derivatives():
    def curvatures():
        x = nd.array([[1, 2, 3], [0, -1, 1]])
        x.attach_grad()
        with autograd.record():
            (slope,) = autograd.grad(layer(x * x).sin(), [x], create_graph=True)
        slope.backward()
        return np.concatenate([x.grad.asnumpy(), layer.weight.grad().asnumpy()])

    layer = gluon.nn.Dense(2, "tanh")
    layer.initialize(init.Normal(0.3))
    expected = curvatures()
    layer.hybridize()
    np.testing.assert_allclose(curvatures(), expected, 1e-5, 1e-6)
    layer.hybridize(inline_limit=1)
    with pytest.raises(MXNetError, match="inline_limit"):
        curvatures()
