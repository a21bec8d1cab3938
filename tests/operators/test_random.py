import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import mxcy as mx
from mxcy import nd
from tests.cases import FLOATS

DISTRIBUTIONS = [
    ("uniform", (-1, 3), stats.uniform(-1, 4)),
    ("normal", (2, 3), stats.norm(2, 3)),
    ("gamma", (2, 3), stats.gamma(2, scale=3)),
    ("exponential", (4,), stats.expon(scale=4)),
    ("poisson", (4,), stats.poisson(4)),
    ("negative_binomial", (3, 0.25), stats.nbinom(3, 0.25)),
    ("generalized_negative_binomial", (6, 0.5), stats.nbinom(2, 0.25)),
    ("generalized_negative_binomial", (6, 0), stats.poisson(6)),
]


def assert_follows(values, distribution):
    points = distribution.ppf(np.linspace(0.01, 0.99, 30))
    found = (values.reshape(-1, 1) <= points).mean(0)
    np.testing.assert_allclose(found, distribution.cdf(points), atol=2.5 / np.sqrt(values.size))


@pytest.mark.parametrize(("name", "parameters", "distribution"), DISTRIBUTIONS)
def test_every_form_follows_its_distribution(name, parameters, distribution):
    function = getattr(nd.random, name)
    for dtype in FLOATS:
        drawn = function(*parameters, shape=(7, 3001), dtype=dtype)
        assert (drawn.shape, drawn.dtype) == ((7, 3001), np.dtype(dtype))
        assert_follows(drawn.asnumpy(), distribution)

    each = function(*(nd.array([1, value]) for value in parameters), shape=20000)
    assert each.shape == (2, 20000)
    assert_follows(each.asnumpy()[1], distribution)

    rates = [1 / parameters[0]] if name == "exponential" else parameters
    like = getattr(nd.random, f"{name}_like")(nd.zeros((4, 5000), dtype="float64"), *rates)
    assert (like.shape, like.dtype) == ((4, 5000), np.float64)
    assert_follows(like.asnumpy(), distribution)


@pytest.mark.parametrize("function", [nd.random.uniform, nd.random.normal])
def test_values_are_uncorrelated_within_and_between_calls(function):
    first, second = (stats.zscore(function(shape=100_000, dtype="float32").asnumpy()) for _ in range(2))
    for lag in (1, 2, 512, 1024, 16384):
        assert abs(np.mean(first[lag:] * first[:-lag])) < 0.02
        assert abs(np.corrcoef(first[lag:] ** 2, first[:-lag] ** 2)[0, 1]) < 0.02
    assert abs(np.mean(first * second)) < 0.02


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_rounding_never_reaches_the_upper_bound(dtype):
    high = 1 + 4 * float(np.finfo(dtype).eps)
    for bounds in ((1, high), (nd.array([1]), nd.array([high]))):
        values = nd.random.uniform(*bounds, shape=1000, dtype=dtype).asnumpy()
        assert values.min() == 1
        assert values.max() < high


def test_a_seed_repeats_the_values(lane):
    def draw(*seed, ctx=None):
        mx.random.seed(*seed)
        return [function(shape=5, ctx=ctx).asnumpy().tolist() for function in (mx.random.normal, mx.random.gamma)]

    assert draw(1) == draw(1) != draw(2)
    assert draw(1, ctx=mx.cpu(0)) != draw(1, ctx=mx.cpu(1))
    assert draw(1, mx.cpu(0), ctx=mx.cpu(0)) == draw(1, mx.cpu(1), ctx=mx.cpu(1))


def test_values_do_not_depend_on_the_thread_count():
    program = "import mxcy as mx; mx.random.seed(0); print(mx.random.normal(shape=99_999).asnumpy()[::997].tolist())"
    environment = os.environ | {"MXCY_NUM_THREADS": "1"}
    alone = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True)
    assert alone.stdout.strip() == str(mx.random.normal(shape=99_999).asnumpy()[::997].tolist())


def test_out_gives_the_shape_and_data_type():
    out = nd.zeros((3, 2), dtype="float64")
    assert nd.random.uniform(1, 2, out=out) is out
    assert out.asnumpy().min() >= 1
    assert nd.random.normal().shape == nd.random.randn().shape == (1,)
    assert nd.random.randn(2, 0, scale=3).shape == (2, 0)


def test_randint_is_exact_for_large_bounds():
    assert set(nd.random.randint(2**60, 2**60 + 3, 100, "int64").asnumpy().tolist()) == {2**60, 2**60 + 1, 2**60 + 2}
    assert_follows(nd.random.randint(-3, 9, 5000).asnumpy(), stats.randint(-3, 9))


def test_multinomial_draws_in_proportion():
    chances = np.array([[0, 0.1, 0.2, 0.7, 0], [0.5, 0, 0, 0, 0.5]])
    drawn, logarithms = (x.asnumpy() for x in nd.random.multinomial(nd.array(chances), 20000, get_prob=True))
    np.testing.assert_allclose([np.bincount(row, minlength=5) / 20000 for row in drawn], chances, rtol=0.06)
    np.testing.assert_allclose(np.exp(logarithms), np.take_along_axis(chances, drawn, 1), 1e-6)
    assert nd.random.multinomial(nd.array([[0, 5], [3, 0]])).asnumpy().tolist() == [1, 0]
    assert nd.random.multinomial(nd.array([0, 0, 1])).asnumpy().tolist() == [2]


def test_the_logarithms_of_a_multinomial_have_a_gradient():
    chances = nd.array([[0.2, 0.8], [0.5, 0.5]])
    chances.attach_grad()
    with mx.autograd.record():
        drawn, logarithms = nd.random.multinomial(chances, (2, 5), get_prob=True)
    logarithms.backward()
    counts = np.array([np.bincount(row.ravel(), minlength=2) for row in drawn.asnumpy()])
    np.testing.assert_allclose(chances.grad.asnumpy(), counts / chances.asnumpy(), 1e-5)


def test_shuffle_keeps_rows_whole():
    rows = np.arange(60).reshape(20, 3).tolist()
    shuffled = nd.random.shuffle(nd.array(rows)).asnumpy().tolist()
    assert shuffled != rows == sorted(shuffled)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: nd.random.uniform(2, 1), "low <= high"),
        (lambda: nd.random.normal(np.nan), "finite"),
        (lambda: nd.random.uniform(dtype="int32"), "floating-point"),
        (lambda: nd.random.gamma(nd.array([1, -4]), nd.ones(2)), "are -4.0, 1.0"),
        (lambda: nd.random.uniform(0, 1e6, dtype="float16"), "too large"),
        (lambda: nd.random.randint(5, 5), "no integers"),
        (lambda: nd.random.randint(0, 2**31 + 1), "wider dtype"),
        (lambda: nd.random.multinomial(nd.array([[1, 0], [0, 0]])), "row 1"),
        (lambda: nd.random.multinomial(nd.array([0] * 300 + [1]), dtype="uint8"), "position 300"),
    ],
)
def test_impossible_parameters_are_refused(draw, message):
    with pytest.raises(mx.MXNetError, match=message):
        draw().wait_to_read()


def test_symbols_draw_anew_in_each_run():
    x = mx.sym.var("x")
    parts = [
        mx.sym.random.uniform(shape=9),
        mx.sym.random.uniform(shape=9),
        mx.sym.random.normal(x, x),
        mx.sym.random.gamma_like(x),
    ]
    executor = mx.sym.load_json(mx.sym.Group(parts).tojson()).bind(mx.cpu(), {"x": nd.ones(9)})
    drawn = [tuple(out.asnumpy()) for _ in range(2) for out in executor.forward()]
    assert len(set(drawn)) == 8
