"""The kernels whose scores stay in registers, against float64 on the CPU, at the sizes where they change their ways."""

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from tests.gpu.conftest import on_a_card

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")


def results(function, values, ctx, dtype):
    arrays = [nd.array(np.float32(each), ctx, dtype) for each in values]
    for array in arrays:
        array.attach_grad()
    with ctx, mx.autograd.record():
        out = function(*arrays)
    out.backward(nd.array(np.random.default_rng(1).normal(size=out.shape), ctx, "float32").astype(dtype))
    return [each.asnumpy() for each in (out, *(array.grad for array in arrays))]


def assert_as_exact_as_float32(function, *values):
    """One product of TF32 in the place of three would be off by 3e-4."""
    exact = results(function, values, mx.cpu(), "float64")
    for found, expected in zip(results(function, values, mx.gpu(), "float32"), exact, strict=True):
        assert np.linalg.norm(found - expected) <= 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("batch", "queries", "keys", "heads", "width", "value_width", "causal"),
    [
        (1, 130, 131, 1, 5, 3, True),
        (1, 18, 66, 1, 67, 33, False),
        (2, 9, 5, 2, 4, 68, True),
        pytest.param(40, 200, 200, 2, 32, 32, True, marks=on_a_card),
        pytest.param(3, 700, 1500, 4, 128, 64, False, marks=on_a_card),
    ],
)
def test_attention(warp_order, rng, batch, queries, keys, heads, width, value_width, causal):
    shapes = (queries, width), (keys, width), (keys, value_width)
    lengths = [keys - 1, *rng.integers(keys + 1, size=batch - 1)]
    assert_as_exact_as_float32(
        lambda *x: nd.contrib.attention(*x, nd.array(lengths), heads, causal, use_length=True),
        *(rng.normal(size=(batch, length, heads * features)) for length, features in shapes),
    )


def test_compiled_attention_adds_the_bias_of_each_pair(rng):
    def attention(F, query, key, value, bias):
        return F.batch_dot(F.softmax(F.batch_dot(query, key, transpose_b=True) + bias), value)

    block = mx.gluon.nn.HybridLambda(attention)
    block.hybridize()
    values = [rng.normal(size=(2, *shape)) for shape in ((20, 4), (70, 4), (70, 3), (20, 70))]
    found, expected = (block(*(nd.array(each, ctx) for each in values)).asnumpy() for ctx in (mx.gpu(), mx.cpu()))
    np.testing.assert_allclose(found, expected, 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("rows", "classes", "width", "smoothing"),
    [
        (17, 270, 3, 0.1),
        (270, 17, 33, 0),
        (5, 130, 68, 0.1),
        pytest.param(1000, 12_001, 64, 0, marks=on_a_card),
        pytest.param(40_000, 300, 128, 0.1, marks=on_a_card),
        pytest.param(7, 500_000, 30, 0.1, marks=on_a_card),
        pytest.param(600, 5001, 200, 0.1, marks=on_a_card),
    ],
)
def test_the_loss_of_a_product(warp_order, rng, rows, classes, width, smoothing):
    labels = np.where(np.arange(rows) % 9 == 1, -1, rng.integers(classes, size=rows))
    assert_as_exact_as_float32(
        lambda data, weight, bias: nd.contrib.linear_cross_entropy(
            data, weight, nd.array(labels), bias, False, smoothing
        ),
        rng.normal(size=(rows, width)),
        rng.normal(size=(classes, width)) * 2 * width**-0.5,
        rng.normal(size=classes),
    )


def test_the_values_of_padding_reach_no_gradient():
    data, weight = [[1, 2], [np.nan, np.inf]], [[1, 0], [0, 1], [1, 1]]
    assert_as_exact_as_float32(lambda *x: nd.contrib.linear_cross_entropy(*x, nd.array([2, -1])), data, weight)
