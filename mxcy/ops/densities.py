"""The densities of the distributions that `random` draws from, with their gradients."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from mxcy.ops.binary import EQUAL
from mxcy.ops.composite import Composite, shaped
from mxcy.ops.elementwise import BlockGrad, Where, full_like
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Value, register, subclass
from mxcy.ops.special import GammaLn
from mxcy.ops.unary import exp, log, square

_gammaln = GammaLn()


class Density(Composite):
    """`sample` has the shape of the parameters, or one more axis with several samples of each distribution."""

    logarithm: ClassVar[Callable[..., Value]]
    # How many of the last axes make up one sample.
    event_axes: ClassVar[int] = 0
    # Samples that are counts have no gradient.
    counts: ClassVar[bool] = False
    is_log: bool = False

    def shapes(self, sample: Shape, *others: Shape) -> None:
        *parameters, out = others
        same_shape(*parameters)
        split = len(sample) - self.event_axes
        out.require(*(sample[:split] or (1,)))
        several = parameters[0].dims is None or len(parameters[0]) < len(sample)
        for each in parameters:
            each.require(*(sample[: max(0, split - several)] + sample[split:] or (1,)))

    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(*types)

    def compose(self, sample: Value, *parameters: Value) -> Value:
        if parameters[0].ndim < sample.ndim:
            split = sample.ndim - self.event_axes
            parameters = tuple(shaped(x, (*sample.shape[: split - 1], 1, *sample.shape[split:])) for x in parameters)
        logarithms = type(self).logarithm(BlockGrad()(sample) if self.counts else sample, *parameters)
        return logarithms if self.is_log else exp(logarithms)


def _times_log(factor: Value, value: Value) -> Value:
    """Return factor * log(value), which is 0 where both are."""
    return factor * log(value + EQUAL(factor, 0) * EQUAL(value, 0))


def _within(inside: Value, logarithms: Value) -> Value:
    return Where()(inside, logarithms + full_like(inside, 0), full_like(inside, -math.inf))


def _failures(x: Value, k: Value, p: Value) -> Value:
    return _gammaln(x + k) - _gammaln(x + 1) - _gammaln(k) + k * log(p) + _times_log(x, 1 - p)


def _define(name: str, inputs: str, summary: str, logarithm: Callable[..., Value], **members: Any) -> None:
    members |= {"inputs": ("sample", *inputs.split()), "logarithm": logarithm}
    doc = f"Return the density at `sample` of {summary}.\n\nWith `is_log`, return its logarithm."
    register(f"_random_pdf_{name}", f"random_pdf_{name}")(subclass(Density, name, members | {"__doc__": doc}))


_define(
    "uniform",
    "low high",
    "the uniform distribution from `low` to `high`",
    lambda x, low, high: _within((x >= low) * (x <= high), -log(high - low)),
)
_define(
    "normal",
    "mu sigma",
    "the normal distribution with the mean `mu` and the deviation `sigma`",
    lambda x, mu, sigma: square((x - mu) / sigma) * -0.5 - log(sigma * math.sqrt(2 * math.pi)),
)
_define(
    "gamma",
    "alpha beta",
    "the gamma distribution with the shape `alpha` and the rate `beta`",
    lambda x, alpha, beta: alpha * log(beta) + _times_log(alpha - 1, x) - beta * x - _gammaln(alpha),
)
_define("exponential", "lam", "the exponential distribution with the rate `lam`", lambda x, lam: log(lam) - lam * x)
_define(
    "poisson",
    "lam",
    "the Poisson distribution with the mean `lam`",
    lambda x, lam: _times_log(x, lam) - _gammaln(x + 1) - lam,
    counts=True,
)
_define(
    "negative_binomial",
    "k p",
    "the number of failures before `k` successes of the probability `p`",
    _failures,
    counts=True,
)
_define(
    "generalized_negative_binomial",
    "mu alpha",
    "the negative binomial distribution with the mean `mu` and the dispersion `alpha`",
    lambda x, mu, alpha: _failures(x, 1 / alpha, 1 / (mu * alpha + 1)),
    counts=True,
)
_define(
    "dirichlet",
    "alpha",
    "the Dirichlet distribution with the concentrations `alpha`, along the last axis",
    lambda x, alpha: (_times_log(alpha - 1, x) - _gammaln(alpha)).sum(-1) + _gammaln(alpha.sum(-1)),
    event_axes=1,
)
