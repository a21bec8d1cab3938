"""Random arrays. Parameters are numbers, or arrays that broadcast to `size`. `mx.random.seed` makes them repeatable.

A gradient flows to the parameters of all continuous distributions but `gamma`, `beta` and `chisquare`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core import logbook
from mxcy._core.dispatch import draw_seed, invoke
from mxcy.context import Context, current_context
from mxcy.dense import NDArray
from mxcy.numpy._creation import arange
from mxcy.numpy._handles import apply
from mxcy.numpy._indexing import take
from mxcy.numpy._operands import (
    INT64,
    Array,
    ArrayLike,
    Lengths,
    as_array,
    as_real,
    context_of,
    converted,
    dtype_or_default,
    from_host,
    into,
    lengths_of,
    promoted,
    shaped,
    stretched,
)
from mxcy.numpy._sorting import argsort
from mxcy.numpy._ufuncs import exp, expm1, log, log1p, maximum, sqrt
from mxcy.numpy.linalg import eigh
from mxcy.ops.binary import is_number
from mxcy.ops.operator import OPERATORS
from mxcy.ops.random import Multinomial, RandInt, Shuffle
from mxcy.random import seed

__all__ = [
    "beta",
    "chisquare",
    "choice",
    "exponential",
    "gamma",
    "gumbel",
    "laplace",
    "logistic",
    "lognormal",
    "multinomial",
    "multivariate_normal",
    "normal",
    "pareto",
    "permutation",
    "poisson",
    "power",
    "rand",
    "randint",
    "randn",
    "rayleigh",
    "seed",
    "shuffle",
    "uniform",
    "weibull",
]

Size = Lengths | None
Kind = DTypeLike | None
Place = Context | None


class _Draw:
    """The shape, data type and context of a result, and its `parameters` as numbers or as arrays of that type."""

    def __init__(self, parameters: tuple[ArrayLike, ...], size: Size, dtype: Kind, ctx: Place, out: Array) -> None:
        self.ctx = ctx or context_of((out, *parameters)) or current_context()
        self.dtype = dtype_or_default(out.dtype if dtype is None and out is not None else dtype)
        self.parameters = [
            each if is_number(each) else converted(as_array(each, self.ctx).as_in_ctx(self.ctx), self.dtype)
            for each in parameters
        ]
        shapes = [each.shape for each in self.parameters if isinstance(each, NDArray)]
        self.are_numbers = not shapes
        size = out.shape if size is None and out is not None else size
        self.shape = np.broadcast_shapes(*shapes) if size is None else lengths_of(size)
        if shapes and np.broadcast_shapes(self.shape, *shapes) != self.shape:
            raise ValueError(f"Parameters of the shapes {shapes} do not broadcast to size={size}.")

    def sample(self, distribution: str, *parameters: ArrayLike) -> Array:
        if all(map(is_number, parameters)):
            return shaped(
                apply(OPERATORS[f"_random_{distribution}"](*parameters, self.shape, self.ctx, self.dtype)), self.shape
            )
        arrays = (stretched(each, self.shape or (1,)) for each in promoted(*parameters))
        return shaped(apply(OPERATORS[f"_sample_{distribution}"](None, self.dtype), *arrays), self.shape)

    def inside_unit_interval(self) -> Array:
        """Uniform values that are neither 0 nor 1, so that their logarithms are finite."""
        return maximum(self.sample("uniform", 0, 1), float(np.finfo(self.dtype).tiny))


def _positive(name: str, value: ArrayLike, or_zero: bool = False) -> ArrayLike:
    if is_number(value) and not (value > 0 or (or_zero and value == 0)):
        raise ValueError(f"{name} must be positive{' or zero' * or_zero}, not {value}.")
    return value


def uniform(
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    size: Size = None,
    dtype: Kind = None,
    ctx: Place = None,
    out: Array = None,
) -> Array:
    """Draw from the uniform distribution on [`low`, `high`)."""
    draw = _Draw((low, high), size, dtype, ctx, out)
    low, high = draw.parameters
    if draw.are_numbers and low <= high:
        return into(out, draw.sample("uniform", low, high))
    return into(out, draw.sample("uniform", 0, 1) * (high - low) + low)


def normal(
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    size: Size = None,
    dtype: Kind = None,
    ctx: Place = None,
    out: Array = None,
) -> Array:
    """Draw from the normal distribution with the mean `loc` and the standard deviation `scale`."""
    draw = _Draw((loc, _positive("scale", scale, True)), size, dtype, ctx, out)
    loc, scale = draw.parameters
    return into(
        out, draw.sample("normal", loc, scale) if draw.are_numbers else draw.sample("normal", 0, 1) * scale + loc
    )


def rand(*size: int, **kwargs: Any) -> Array:
    """Draw from [0, 1), in the shape that the arguments spell. Keywords are those of `uniform`."""
    return uniform(size=size, **kwargs)


def randn(*size: int, **kwargs: Any) -> Array:
    """Draw from the standard normal distribution, in the shape that the arguments spell. Keywords are `normal`'s."""
    return normal(size=size, **kwargs)


def lognormal(
    mean: ArrayLike = 0.0,
    sigma: ArrayLike = 1.0,
    size: Size = None,
    dtype: Kind = None,
    ctx: Place = None,
    out: Array = None,
) -> Array:
    """Draw values whose logarithms are normal, with `mean` and the standard deviation `sigma`."""
    return exp(normal(mean, sigma, size, dtype, ctx, out), out)


def gamma(
    shape: ArrayLike,
    scale: ArrayLike = 1.0,
    size: Size = None,
    dtype: Kind = None,
    ctx: Place = None,
    out: Array = None,
) -> Array:
    """Draw from the gamma distribution."""
    draw = _Draw((_positive("shape", shape), _positive("scale", scale)), size, dtype, ctx, out)
    return into(out, draw.sample("gamma", *draw.parameters))


def beta(a: ArrayLike, b: ArrayLike, size: Size = None, dtype: Kind = None, ctx: Place = None) -> Array:
    """Draw from the beta distribution."""
    draw = _Draw((_positive("a", a), _positive("b", b)), size, np.float64, ctx, None)
    # The logarithms of gamma values, which for a small shape would themselves be rounded to zero.
    first, second = (
        log(draw.sample("gamma", x + 1, 1)) + log(draw.inside_unit_interval()) / x for x in draw.parameters
    )
    return converted(1 / (1 + exp(second - first)), dtype_or_default(dtype))


def chisquare(df: ArrayLike, size: Size = None, dtype: Kind = None, ctx: Place = None) -> Array:
    """Draw from the chi-squared distribution with `df` degrees of freedom."""
    draw = _Draw((_positive("df", df),), size, dtype, ctx, None)
    return draw.sample("gamma", draw.parameters[0] / 2, 2)


def poisson(lam: ArrayLike = 1.0, size: Size = None, ctx: Place = None) -> Array:
    """Draw int64 counts with the mean `lam`."""
    draw = _Draw((lam,), size, np.float64, ctx, None)
    return converted(draw.sample("poisson", *draw.parameters), INT64)


def _inverting(parameters: tuple[ArrayLike, ...], size: Size, ctx: Place, out: Array) -> list[Any]:
    """Return uniform values for the inverse of a distribution function, and then the parameters."""
    draw = _Draw(parameters, size, None, ctx, out)
    return [draw.inside_unit_interval(), *draw.parameters]


def exponential(scale: ArrayLike = 1.0, size: Size = None, ctx: Place = None, out: Array = None) -> Array:
    """Draw from the exponential distribution with the mean `scale`."""
    share, scale = _inverting((_positive("scale", scale, True),), size, ctx, out)
    return into(out, -log1p(-share) * scale)


def rayleigh(scale: ArrayLike = 1.0, size: Size = None, ctx: Place = None, out: Array = None) -> Array:
    """Draw from the Rayleigh distribution with the mode `scale`."""
    share, scale = _inverting((_positive("scale", scale, True),), size, ctx, out)
    return into(out, sqrt(log1p(-share) * -2) * scale)


def weibull(a: ArrayLike, size: Size = None, ctx: Place = None, out: Array = None) -> Array:
    """Draw from the Weibull distribution with the shape `a`."""
    share, a = _inverting((_positive("a", a),), size, ctx, out)
    return into(out, (-log1p(-share)) ** (1 / a))


def pareto(a: ArrayLike, size: Size = None, ctx: Place = None, out: Array = None) -> Array:
    """Draw from the Pareto distribution of the second kind, which starts at 0, with the shape `a`."""
    share, a = _inverting((_positive("a", a),), size, ctx, out)
    return into(out, expm1(-log1p(-share) / a))


def power(a: ArrayLike, size: Size = None, ctx: Place = None, out: Array = None) -> Array:
    """Draw from [0, 1] with the density `a * x ** (a - 1)`."""
    share, a = _inverting((_positive("a", a),), size, ctx, out)
    return into(out, share ** (1 / a))


def gumbel(
    loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None, ctx: Place = None, out: Array = None
) -> Array:
    """Draw from the Gumbel distribution with the mode `loc`."""
    share, loc, scale = _inverting((loc, _positive("scale", scale, True)), size, ctx, out)
    return into(out, loc - log(-log(share)) * scale)


def logistic(
    loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None, ctx: Place = None, out: Array = None
) -> Array:
    """Draw from the logistic distribution with the mean `loc`."""
    share, loc, scale = _inverting((loc, _positive("scale", scale, True)), size, ctx, out)
    return into(out, loc + (log(share) - log1p(-share)) * scale)


def laplace(
    loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None, ctx: Place = None, out: Array = None
) -> Array:
    """Draw from the Laplace distribution with the mean `loc`."""
    draw = _Draw((loc, _positive("scale", scale, True)), size, None, ctx, out)
    loc, scale = draw.parameters
    return into(out, loc + log(draw.inside_unit_interval() / draw.inside_unit_interval()) * scale)


def multivariate_normal(
    mean: ArrayLike, cov: ArrayLike, size: Size = None, check_valid: None = None, tol: None = None
) -> Array:
    """Draw vectors with `mean` and the covariance matrix `cov`. Both may be batches, whose axes follow `size`."""
    if check_valid is not None or tol is not None:
        raise NotImplementedError("cov is not checked, so check_valid and tol must be None.")
    mean, cov = promoted(mean, cov, real=True)
    variances, directions = eigh(cov)
    shape = (*lengths_of(() if size is None else size), *np.broadcast_shapes(mean.shape, cov.shape[:-1]))
    spread = normal(size=shape, dtype=mean.dtype, ctx=mean.ctx) * sqrt(maximum(variances, 0))
    return mean + (directions @ spread[..., None])[..., 0]


def randint(
    low: int, high: int | None = None, size: Size = None, dtype: Kind = None, ctx: Place = None, out: Array = None
) -> Array:
    """Draw integers from `low` up to, but not including, `high`, or from 0 up to `low`. `dtype` is int64 by default."""
    draw = _Draw((), size, INT64 if dtype is None and out is None else dtype, ctx, out)
    bounds = map(int, (0, low) if high is None else (low, high))
    return into(out, shaped(apply(RandInt(*bounds, draw.shape, draw.ctx, draw.dtype)), draw.shape))


def multinomial(n: int, pvals: ArrayLike, size: Size = None) -> Array:
    """Count the outcomes of `n` trials. The last outcome has the probability that the others in `pvals` leave."""
    ctx, chances = context_of((pvals,)) or current_context(), np.asarray(pvals, np.float64)
    if 1 < (taken := chances[:-1].sum()) < 1 + 1e-5:  # By rounding to float32.
        chances = chances / taken
    logbook.spoil("multinomial draws on the host")
    return from_host(np.random.default_rng(draw_seed(ctx)).multinomial(n, chances, size), ctx)


def choice(
    a: ArrayLike, size: Size = None, replace: bool = True, p: ArrayLike = None, ctx: Place = None, out: Array = None
) -> Array:
    """Draw items of `a` along its first axis, or integers below `a`, in proportion to `p`."""
    ctx = ctx or context_of((a, p)) or current_context()
    items = None if is_number(a) else as_array(a, ctx).as_in_ctx(ctx)
    count, shape = int(a) if items is None else len(items), lengths_of(() if size is None else size)
    if count < 1 or (not replace and math.prod(shape) > count):
        raise ValueError(
            f"{math.prod(shape)} items cannot be drawn from {count}{' without replacement' * (not replace)}."
        )
    weights = None if p is None else as_real(as_array(p, ctx).as_in_ctx(ctx))
    if weights is not None and weights.shape != (count,):
        raise ValueError(f"p must have one value for each of {count} items, and has the shape {weights.shape}.")
    if weights is None:
        drawn = randint(count, size=shape, ctx=ctx) if replace else permutation(count, ctx)[: math.prod(shape)]
    elif replace:
        drawn = apply(Multinomial(shape, False, INT64), weights)
    elif int((weights > 0).sum()) < math.prod(shape):
        raise ValueError(f"Fewer than {math.prod(shape)} items have a probability above zero.")
    else:
        # Exponential clocks that run at these rates ring in the order of draws without replacement.
        drawn = argsort(exponential(size=count, ctx=ctx) / weights)[: math.prod(shape)]
    drawn = shaped(drawn, shape)
    return into(out, drawn if items is None else take(items, drawn, 0))


def permutation(x: ArrayLike, ctx: Place = None) -> Array:
    """Return the items along the first axis, or the integers below `x`, in a random order."""
    return apply(Shuffle(), arange(x, dtype=INT64, ctx=ctx) if is_number(x) else as_array(x, ctx))


def shuffle(x: Array) -> None:
    """Put the items along the first axis in a random order, in place."""
    invoke(Shuffle(), (x,), x)
