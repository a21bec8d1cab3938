import numpy
import pytest
from scipy import stats

import mxcy as mx
from mxcy import np, npx

CONTINUOUS = {
    "beta": ((0.3, 2), stats.beta(0.3, 2)),
    "chisquare": ((3,), stats.chi2(3)),
    "exponential": ((2,), stats.expon(0, 2)),
    "gamma": ((2, 3), stats.gamma(2, 0, 3)),
    "gumbel": ((1, 2), stats.gumbel_r(1, 2)),
    "laplace": ((1, 2), stats.laplace(1, 2)),
    "logistic": ((1, 2), stats.logistic(1, 2)),
    "lognormal": ((1, 0.5), stats.lognorm(0.5, 0, numpy.e)),
    "normal": ((1, 2), stats.norm(1, 2)),
    "pareto": ((3,), stats.lomax(3)),
    "power": ((3,), stats.powerlaw(3)),
    "rayleigh": ((2,), stats.rayleigh(0, 2)),
    "uniform": ((-1, 3), stats.uniform(-1, 4)),
    "weibull": ((1.5,), stats.weibull_min(1.5)),
}


@pytest.mark.parametrize("as_arrays", [False, True])
@pytest.mark.parametrize("name", CONTINUOUS)
def test_values_follow_their_distribution(name, as_arrays):
    (first, *others), distribution = CONTINUOUS[name]
    draw, first = getattr(np.random, name), np.full(2, first) if as_arrays else first
    values = draw(first, *others, size=(2000, 2))
    assert (type(values), values.dtype, values.shape) == (np.ndarray, "float32", (2000, 2))
    assert draw(first, *others).shape == np.shape(first)
    assert stats.kstest(values.asnumpy().ravel(), distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("draw", "chances"),
    [
        (lambda: np.random.randint(3, size=3000), [1 / 3] * 3),
        (lambda: np.random.choice(3, 3000, p=[0.1, 0.2, 0.7]), [0.1, 0.2, 0.7]),
        (lambda: np.random.multinomial(1, np.array([0.1, 0.2, 0.7]), 3000).argmax(1), [0.1, 0.2, 0.7]),
        (lambda: npx.random.bernoulli(logit=numpy.log(3), size=3000), [0.25, 0.75]),
        (lambda: np.minimum(np.random.poisson(1, 3000), 1), [1 / numpy.e, 1 - 1 / numpy.e]),
        (lambda: np.stack([np.random.choice(2, 2, False, [0.2, 0.8])[0] for _ in range(300)]), [0.2, 0.8]),
    ],
)
def test_outcomes_have_their_chances(draw, chances):
    counts = numpy.bincount(draw().asnumpy().astype(int))
    assert stats.chisquare(counts, numpy.multiply(chances, counts.sum())).pvalue > 1e-3


def test_vectors_have_their_mean_and_covariance():
    values = np.random.multivariate_normal(np.array([1, -1]), np.array([[2, 1], [1, 1]]), 8000).asnumpy()
    numpy.testing.assert_allclose([values.mean(0), *numpy.cov(values.T)], [[1, -1], [2, 1], [1, 1]], atol=0.1)


def test_orders_hold_each_item_once():
    rows = np.arange(40).reshape(20, 2)
    np.random.shuffle(rows)
    for order in (rows[:, 0] / 2, np.random.permutation(20), np.random.choice(20, 20, replace=False)):
        assert sorted(order.tolist()) == list(range(20)) != order.tolist()


def test_a_seed_repeats_the_values():
    def drawn():
        npx.random.seed(3)
        return np.random.randn(2).tolist(), np.random.multinomial(99, [0.5, 0.5]).tolist()

    assert drawn() == drawn()


def test_a_gradient_reaches_the_parameters():
    loc, scale = np.zeros(3), np.full(3, 2)
    mx.autograd.mark_variables([loc, scale], [np.zeros(3), np.zeros(3)])
    with mx.autograd.record():
        values = np.random.normal(loc, scale)
    values.backward()
    assert (loc.grad.tolist(), scale.grad.tolist()) == ([1] * 3, (values / 2).tolist())


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda: np.random.normal(0, -1), "scale must be positive or zero"),
        (lambda: np.random.normal(np.zeros(3), size=(3, 1)), "do not broadcast to size"),
        (lambda: np.random.choice(2, 3, replace=False), "without replacement"),
        (lambda: np.random.choice(3, 2, False, [1, 0, 0]), "Fewer than 2"),
        (lambda: npx.random.bernoulli(1.5), "between 0 and 1"),
    ],
)
def test_impossible_parameters_are_refused(draw, words):
    with pytest.raises(ValueError, match=words):
        draw()
